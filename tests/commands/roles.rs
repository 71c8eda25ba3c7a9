//! What a first timeline shows of each service, and which faults that brings it.

use serde_json::json;

use crate::test_dir::{IDLE, SETUP, TEMPLATE, TestDir};

fn shop(suite_keys: &str) -> TestDir {
    let db = ("db", IDLE, "depends_on: {migrate: {condition: service_completed_successfully}}");
    let keys = format!("depends_on: [db], {suite_keys}");
    let suite = ("suite", "echo begins; sleep 30; echo ends", keys.as_str());
    TestDir::with_services(&[("migrate", "true", ""), db, suite], "")
}

#[test]
fn a_suite_runs_once_to_its_end_while_the_server_takes_the_faults() {
    let dir = shop("");
    for seed in 1..=8 {
        let ran = dir.run(&format!("run . --seed {seed} --faults kill --summary s.json"));
        ran.exits(0).prints("fault: kill db").tells("suite (test, network faults only)");
        assert_eq!(["begins", "ends"].map(|line| ran.stdout.matches(line).count()), [1, 1]);
    }
    assert_eq!(
        dir.json("s.json")["roles"],
        json!({"migrate": "job", "db": "server", "suite": "test"})
    );
}

#[test]
fn a_port_makes_a_server_only_if_others_can_call_it() {
    let perl = |code: &str| {
        format!("perl -MIO::Socket::INET -e '$s = IO::Socket::INET->new({code}; sleep'")
    };
    let scripts = [
        ("tcp", perl("Listen => 1, LocalPort => 80)")),
        ("udp", perl("Proto => udp, LocalPort => 53)")),
        ("private", perl(r#"Listen => 1, LocalAddr => "127.0.0.1:80")"#)),
        ("sender", perl("Proto => udp); send $s, 1, 0, pack_sockaddr_in(53, inet_aton(udp))")),
        ("caller", perl(r#"PeerAddr => "10.0.0.200:80", Blocking => 0)"#)),
    ];
    let services =
        scripts.each_ref().map(|it| (it.0, it.1.as_str(), "x-elsewhen: {faults: false}"));
    let dir = TestDir::with_services(&services, "");
    dir.run("run . --faults none --summary s.json").exits(0);
    assert_eq!(
        dir.json("s.json")["roles"],
        json!({"tcp": "server", "udp": "server", "private": "test", "sender": "test", "caller": "test"})
    );
}

#[test]
fn a_suite_that_outlasts_the_first_timeline_is_named_and_can_be_declared() {
    let run = |keys: &str| {
        let keys = format!("depends_on: [db], {keys}");
        TestDir::with_services(&[("db", IDLE, ""), ("suite", "sleep 1500; exit 1", &keys)], "")
            .run("run . --faults none")
    };
    run("").tells("suite neither listened nor ended");
    run("x-elsewhen: {role: test}").exits(1).prints("suite exited with status 1");
}

#[test]
fn the_project_can_ask_for_faults_on_a_test() {
    for keys in ["x-elsewhen: {faults: true}", "x-elsewhen: {role: server}"] {
        let ran = shop(keys).run("run . --seed 1 --faults kill");
        ran.never_says("network faults only");
    }
    let dir = shop("");
    dir.write(
        "more.yaml",
        "x-elsewhen: {schedule: [{fault: kill, nodes: suite, at: 1s, for: 1s}]}",
    );
    dir.run("run . -f more.yaml").exits(0).prints("suite restarted");
    shop("x-elsewhen: {role: client}").run("run .").exits(2).tells("server");
}

#[test]
fn a_container_with_test_commands_keeps_its_files() {
    let dir = TestDir::with_services(
        &[("client", SETUP, &format!("volumes: [{TEMPLATE}]")), ("db", IDLE, "")],
        "",
    );
    dir.add_commands(&[
        ("first_write", "echo 7 > /n"),
        ("parallel_driver_read", "sleep 3; grep -q 7 /n"),
    ]);
    dir.explore("--faults power --strategy random --timelines 6").exits(0);
}

#[test]
fn a_job_that_is_over_is_no_side_of_a_partition() {
    let after = "depends_on: {init: {condition: service_completed_successfully}}";
    let dir =
        TestDir::with_services(&[("init", "true", ""), ("a", IDLE, after), ("b", IDLE, after)], "");
    dir.explore("--faults partition --timelines 5").exits(0);
    assert_eq!(dir.json("s.json")["coverage"]["nodes"], json!(["a", "b"]));
}

#[test]
fn faults_wait_for_a_setup_message_that_the_first_timeline_has_seen() {
    let dir = TestDir::with_script(&format!("sleep 30; {SETUP}"));
    for seed in 1..=4 {
        dir.run(&format!("run . --seed {seed} --summary s.json")).exits(0);
        assert!(dir.json("s.json")["faults"][0]["start"].as_f64() >= Some(30.0));
    }
}

#[test]
fn a_timeline_reaches_a_late_entry_of_its_schedule() {
    let late = "x-elsewhen: {schedule: [{fault: kill, at: 5m, for: 10s}]}";
    TestDir::with_services(&[("db", IDLE, "")], late).run("run .").exits(0).prints("db restarted");
}
