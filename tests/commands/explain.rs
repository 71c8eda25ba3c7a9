//! `shrink`, `cause` and `--focus`.

use serde_json::{Value, json};

use crate::test_dir::TestDir;

fn names(list: &Value, key: &str) -> Vec<String> {
    list.as_array()
        .unwrap()
        .iter()
        .filter_map(|entry| entry[key].as_str())
        .map(Into::into)
        .collect()
}

#[test]
#[ignore = "is slow"]
fn a_pause_and_then_a_delay_are_found_shrunk_named_and_found_again() {
    let dir = TestDir::with_bug("sequence-pause-then-delay");
    let random = "explore bug --strategy random --summary s.json";
    dir.run(&format!("{random} --seed 1 --timelines 20000 --until-failure")).exits(1);
    let found = dir.finding_in("s.json");
    assert!(dir.json(&found)["faults"].as_array().unwrap().len() > 2);

    let ran = dir.run(&format!("shrink {found} --jobs 1 --for 10m --summary s.json"));
    ran.exits(1).prints("still fails with 2 faults");
    assert_eq!(names(&dir.json("s.json")["faults"], "name"), ["pause", "delay"]);
    dir.paste(&ran)[0].exits(1).tells("The replay is exact");

    let shrunk = dir.finding_in("s.json");
    let ran =
        dir.run(&format!("cause {shrunk} --jobs 1 --for 10m --timelines 4000 --summary s.json"));
    ran.exits(1).prints("▲ pause").prints("▲ delay");
    assert_eq!(names(&dir.json("s.json")["causes"], "fault"), ["delay", "pause"]);

    let failures = |flags: &str| {
        dir.run(&format!("{random} --seed 2 --timelines 1000 {flags}"));
        dir.json("s.json")["findings"][0]["count"].as_u64().unwrap_or(0)
    };
    let (plain, focused) = (failures(""), failures(&format!("--focus {shrunk}")));
    assert!(focused >= 20 * plain.max(1), "{focused} against {plain}");
}

#[test]
fn focus_leaves_out_faults_that_a_slow_boot_put_after_the_failure() {
    const SECOND: u64 = 1_000_000_000;
    // The cluster is ready after about 30 s, and the service fails after 40 s.
    let script = "sleep 30; touch /tmp/up; sleep 10; exit 1";
    let check = "healthcheck: {test: [CMD, test, -e, /tmp/up], interval: 1s, retries: 99}";
    let dir = TestDir::with_services(&[("one", script, check)], "");
    dir.run("explore . --seed 1 --timelines 1 --summary s.json").exits(1);
    let found = dir.finding_in("s.json");
    let fault = |kind, start: u64| {
        let (start_ns, end_ns) = (start * SECOND, (start + 1) * SECOND);
        json!({"kind": kind, "nodes": ["one"], "start_ns": start_ns, "end_ns": end_ns})
    };
    let focus = || dir.run(&format!("explore . --timelines 1 --focus {found}"));

    dir.edit_json(&found, |finding| {
        finding["timeline"]["faults"] = json!([fault("pause", 5), fault("kill", 20)]);
    });
    focus().tells("Focusing on pause.");

    // A long log loses the line that says when the cluster was ready.
    dir.edit_json(&found, |finding| {
        finding["logs"]["lines"] = json!([]);
        finding["faults"] = json!([fault("pause", 35), fault("kill", 50)]);
    });
    focus().tells("Focusing on pause.");
}

#[test]
#[ignore = "is slow"]
fn a_failure_by_chance_is_placed_in_time_and_needs_no_fault() {
    let dir = TestDir::with_script(
        "sleep 3; n=$(od -An -N1 -tu1 /dev/urandom); echo tossed; sleep 3; [ $n -gt 25 ]",
    );
    let flags = "--seed 1 --faults clock-jump --timelines 200 --until-failure --summary s.json";
    dir.run(&format!("explore . --strategy random {flags}")).exits(1);
    let found = dir.finding_in("s.json");

    dir.run(&format!("cause {found} --jobs 1 --timelines 600 --summary s.json"))
        .exits(1)
        .prints("chance");
    let rise = &dir.json("s.json")["causes"][0];
    assert!(rise["fault"].is_null() && rise["after"] == 1.0, "{rise}");
    assert!((3.0..3.5).contains(&rise["time"].as_f64().unwrap()), "{rise}");

    dir.run(&format!("shrink {found} --jobs 1 --summary s.json")).exits(1).prints("with 0 faults");
    let shrunk = dir.finding_in("s.json");
    dir.run(&format!("explore . --focus {shrunk}")).exits(2).tells("it has no fault");
}

#[test]
fn a_failure_by_chance_names_the_fault_that_was_playing_out() {
    let dir = TestDir::with_script("sleep 3; [ $(od -An -N1 -tu1 /dev/urandom) -gt 25 ]");
    let schedule = "\nx-elsewhen: {schedule: [{fault: throttle, at: 1s, for: 4s}]}";
    dir.write("compose.yaml", dir.read("compose.yaml") + schedule);
    dir.run("explore . --seed 1 --timelines 200 --until-failure --summary s.json").exits(1);

    let found = dir.finding_in("s.json");
    dir.run(&format!("cause {found} --jobs 1 --timelines 600 --summary s.json"))
        .prints("chance, during: throttle");
    assert_eq!(dir.json("s.json")["causes"][0]["during"][0], "throttle");
}

#[test]
fn a_finding_that_does_not_replay_is_not_explained() {
    let (dir, path) = TestDir::with_finding();
    dir.edit_json(path, |finding| finding["digest"] = "0".repeat(32).into());
    for command in ["shrink", "cause"] {
        dir.run(&format!("{command} {path}")).exits(3).tells("this is not the timeline");
        dir.run(&format!("{command} absent.json")).exits(2).tells("absent.json");
    }
}
