//! A search that has tested nothing does not pass, in any output.

use crate::test_dir::{IDLE, Running, SETUP, TEMPLATE, TestDir, always, eventually, property};

/// The terminal, the summary, the three reports and `doctor` all give this reason.
#[track_caller]
fn has_no_verdict(dir: &TestDir, flags: &str, reason: &str) {
    dir.explore(&format!("--strategy random --timelines 6 {flags}"))
        .exits(3)
        .tells(reason)
        .never_says("passed ");
    let summary = dir.json("s.json");
    assert!(summary["no_verdict"][0].as_str().unwrap().contains(reason), "{summary}");
    assert_eq!(summary["properties"], serde_json::json!([]));
    dir.run("report out --format junit").prints(r#"errors="1""#).prints("<error ").prints(reason);
    dir.run("report out --format markdown").prints("no verdict").prints(reason);
    assert!(dir.read("out/report.html").contains("<h1>No verdict</h1>"));
    dir.run(&format!("run . {flags}")).exits(3).tells(reason);
    dir.run(&format!("doctor . {flags}")).exits(1).prints(reason);
}

#[test]
fn a_cluster_that_is_never_ready() {
    let dir = TestDir::with_services(&[("db", IDLE, "healthcheck: {test: 'false'}")], "");
    has_no_verdict(&dir, "", "the healthcheck of db never passed");
    let dir = TestDir::with_services(&[("db", IDLE, "")], "x-elsewhen: {ready: message}");
    has_no_verdict(&dir, "", "no program sent the SDK");
}

#[test]
fn a_service_that_never_starts() {
    let waiting =
        ("report", "exit 1", "depends_on: {db: {condition: service_completed_successfully}}");
    let dir = TestDir::with_services(&[("db", SETUP, ""), waiting], "x-elsewhen: {ready: message}");
    has_no_verdict(&dir, "", "report never started");
}

#[test]
fn a_server_that_goes_into_the_background() {
    let dir = TestDir::with_services(&[("db", "sleep 999 &", ""), ("app", IDLE, "")], "");
    has_no_verdict(&dir, "", "went into the background");
}

#[test]
fn services_that_all_exit_at_once() {
    has_no_verdict(&TestDir::with_script("echo done"), "", "every service exited at once");
    let silent = TestDir::with_services(&[("a", "true", "")], "x-elsewhen: {faults: none}");
    has_no_verdict(&silent, "", "every service exited at once");
    let test = TestDir::with_services(&[("a", "true", "x-elsewhen: {role: test}")], "");
    test.explore("--faults none --timelines 3").exits(0);
}

#[test]
fn tests_that_end_before_any_fault() {
    let dir =
        TestDir::with_services(&[("db", IDLE, ""), ("suite", "true", "depends_on: [db]")], "");
    has_no_verdict(&dir, "", "no fault struck while the system was at work");
    assert_eq!(dir.json("s.json")["coverage"]["partitions"], 0);
    dir.explore("--faults none --timelines 3").exits(0);
}

#[test]
fn a_boot_that_fills_the_duration() {
    let keys = "volumes: [/data], healthcheck: {test: 'true', interval: 50s}";
    let script = "test -e /data/seen && exit 1; touch /data/seen; sync; sleep infinity";
    let dir = TestDir::with_services(&[("db", script, keys)], "");
    has_no_verdict(&dir, "--duration 60s", "ready only in the quiet end");
    dir.explore("--faults kill --timelines 1").exits(1).prints("db exited with status 1");
}

#[test]
fn a_suite_that_outlasts_the_duration() {
    let suite = ("suite", "sleep 200; echo wrong >&2; exit 1", "depends_on: [db]");
    let dir = TestDir::with_services(&[("db", IDLE, ""), suite], "");
    has_no_verdict(&dir, "--duration 60s", "suite had not finished");
    dir.explore("--timelines 1").exits(1).prints("suite exited with status 1: wrong");
}

#[test]
fn a_history_without_a_successful_write() {
    let entry =
        |kind, f| format!(r#"{{"process": 0, "type": "{kind}", "f": "{f}", "value": null}}"#);
    let entries = [
        entry("invoke", "write"),
        entry("fail", "write"),
        entry("invoke", "read"),
        entry("ok", "read"),
    ];
    let script =
        format!("echo '{}' > $ANTITHESIS_OUTPUT_DIR/history.jsonl; {IDLE}", entries.join("\n"));
    let dir = TestDir::with_services(&[("a", &script, "")], "x-elsewhen: {check: cas-register}");
    has_no_verdict(&dir, "", "no successful write");
}

#[test]
fn an_assertion_that_cannot_be_read() {
    let script = always("p", false, "1").replace("false", "False") + "; " + IDLE;
    has_no_verdict(&TestDir::with_script(&script), "", "an assertion that cannot be read");
}

#[test]
#[ignore = "is slow"]
fn a_final_check_that_is_cut_off_only_where_it_would_fail() {
    let db = "test -e /s/booted && touch /s/stuck; touch /s/booted; sync; sleep infinity";
    let client = format!("volumes: [{TEMPLATE}, 's:/s']");
    let dir = TestDir::with_services(
        &[("db", db, "volumes: ['s:/s']"), ("client", SETUP, &client)],
        "volumes: {s: }",
    );
    let check = "for _ in $(seq 30); do test -e /s/stuck || exit 0; sleep 1; done; exit 1";
    dir.add_commands(&[("parallel_driver_idle", "sleep 5"), ("eventually_free", check)]);
    let flags = "--strategy random --timelines 30 --faults kill,clock-jump,pause,delay";
    dir.explore(&format!("{flags} --duration 60s"))
        .exits(3)
        .tells("t/eventually_free had not finished");
    assert!(dir.json("s.json")["outcomes"]["held"].as_u64() > Some(0));
    dir.explore(flags).exits(1).prints("FAILED       t/eventually_free");
}

#[test]
fn each_property_counts_the_timelines_that_checked_it() {
    let dir = TestDir::with_services(&[("a", SETUP, &format!("volumes: [{TEMPLATE}]"))], "");
    dir.add_commands(&[("singleton_driver_work", "sleep 10"), ("finally_compare", "true")]);
    let ran = dir.explore("--strategy random --timelines 20 --faults kill,clock-jump");
    let summary = dir.json("s.json");
    let checked =
        property(&summary, "t/finally_compare exits with status 0")["checked"].as_u64().unwrap();
    assert!((1..20).contains(&checked), "{summary}");
    assert_eq!(property(&summary, "no threads deadlock")["checked"], 20);
    let count = format!("checked in {checked} of 20 timelines");
    ran.exits(0).prints(&count).tells("the final checks never ran");
    dir.run("report out --format junit").prints(&count).prints(r#"errors="0""#);
    dir.run("report out --format markdown").prints(&count);
}

#[test]
#[ignore = "is slow"]
fn a_file_that_changes_during_a_search() {
    let dir = TestDir::with_services(&[("a", "cat /f; sleep 5", "volumes: ['./f:/f']")], "");
    dir.write("f", "one");
    let search = dir.command("explore . --jobs 1 --store store --out out --summary s.json").spawn();
    let search = Running(search.unwrap());
    eventually(|| dir.path("out/run.state.json").exists());
    dir.write("f", "two");
    drop(search);
    assert!(
        dir.json("s.json")["no_verdict"][0].as_str().unwrap().contains("/f changed or vanished")
    );
    dir.run("report out --format junit").prints("<error ");
}

#[test]
fn a_failure_behind_a_pending_call_is_found_and_replays() {
    let dir = TestDir::with("projects/pending");
    dir.shell("cc -O1 -o pending/program pending/main.c");
    let flags = "--seed 1 --jobs 1 --timelines 500 --until-failure --summary s.json";
    dir.run(&format!("explore pending {flags}")).exits(1).prints("not linearizable");
    dir.run(&format!("replay {}", dir.finding_in("s.json"))).exits(1).tells("The replay is exact");
}

#[test]
fn a_false_assertion_survives_its_details_and_its_neighbours() {
    let head = r#"{"antithesis_assert": {"display_type": "Always", "details": "#;
    let script = format!(
        r#"exec >> $ANTITHESIS_SDK_LOCAL_OUTPUT
        (printf '{head}1,'; sleep 0.2; printf '"message": "split", "condition": false}}}}'; sleep 1; echo) &
        sleep 0.1; echo '{{"event": 1}}'; sleep 0.4
        printf '%s' '{head}["\udcff", NaN, "'; head -c 3000000 /dev/zero | tr '\0' x
        echo '"], "message": "long", "condition": false}}}}'; wait"#
    );
    let ran = TestDir::with_script(&script).run("run . --faults none");
    ran.exits(1).prints("FAILED       split").prints("FAILED       long");
}

#[test]
fn a_hook_that_fails_and_a_command_that_is_missing_are_errors() {
    let dir = TestDir::with_services(
        &[("a", IDLE, "post_start: [command: sh -c 'sleep 5; exit 4']")],
        "",
    );
    dir.explore("--timelines 3").exits(2).tells("`post_start` command").tells("status 4");
    let dir = TestDir::with_script(IDLE);
    for step in [r#""nonesuch" fails"#, r#""nonesuch | grep x" fails"#, r#""nonesuch" starts"#] {
        let steps = format!("Given the project \".\"\nThen {step} on \"one\"\nAnd 1s passes\n");
        dir.write("a.feature", format!("Feature: f\nScenario: s\n{steps}"));
        dir.run("test a.feature --seeds 1").exits(2).tells("a.feature:4").tells("not found");
    }
}

#[test]
fn a_scenario_whose_cluster_is_never_ready_is_an_error_in_junit() {
    let dir = TestDir::with_services(&[("db", IDLE, "healthcheck: {test: 'false'}")], "");
    dir.write(
        "a.feature",
        "Feature: f\nScenario: s\nGiven the project \".\"\nThen \"true\" succeeds on \"db\"\n",
    );
    dir.run("test a.feature --seeds 1 --junit j.xml").exits(3).tells("never ready");
    assert!(dir.read("j.xml").contains("<error "));
}
