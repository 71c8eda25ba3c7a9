//! Fault settings and partition coverage, from the project file to the summary.

use serde_json::{Value, json};

use crate::test_dir::TestDir;

/// Four servers and a client, which all sleep for `seconds`.
fn sleepers(seconds: u32, extension: &str) -> TestDir {
    let dir = TestDir::new();
    let compose = format!(
        "x-node: &node {{image: host, command: sleep {seconds}}}
services: {{a: *node, b: *node, c: *node, d: *node, app: {{<<: *node, x-elsewhen: {{faults: false}}}}}}
x-elsewhen: {{{extension}}}"
    );
    dir.write("compose.yaml", compose);
    dir
}

fn faults_under(dir: &TestDir, flags: &str) -> Vec<Value> {
    dir.run(&format!("run . {flags} --summary s.json")).exits(0);
    dir.json("s.json")["faults"].as_array().unwrap().clone()
}

#[test]
fn a_schedule_happens_at_every_seed_unless_the_flag_leaves_it_out() {
    let dir = sleepers(100, "schedule: [{fault: pause, nodes: b, at: 5s, for: 2s}]");
    for flags in ["--seed 1", "--seed 2"] {
        let [fault] = &faults_under(&dir, flags)[..] else { panic!("not one fault") };
        assert_eq!((&fault["name"], &fault["nodes"]), (&json!("pause"), &json!(["b"])));
        assert_eq!(["start", "end"].map(|key| fault[key].as_f64().unwrap().round()), [5.0, 7.0]);
    }
    assert!(faults_under(&dir, "--faults none").is_empty());
}

#[test]
fn the_flag_keeps_the_projects_settings_and_its_quiet_period() {
    let dir = sleepers(100, "quiet: 50s, faults: {partition: 9, kill: {nodes: c}}");
    for seed in 0..5 {
        let faults = faults_under(&dir, &format!("--faults kill --seed {seed} --duration 60s"));
        assert!(!faults.is_empty());
        for fault in faults {
            assert_eq!((&fault["name"], &fault["nodes"]), (&json!("kill"), &json!(["c"])));
            assert!(fault["end"].as_f64().unwrap() <= 10.0, "{fault}");
        }
    }
}

#[test]
fn faults_that_cannot_happen_leave_no_verdict() {
    let late = sleepers(1, "schedule: [{fault: kill, at: 2m, for: 1s}]");
    let ran = late.run("run . --duration 60s");
    ran.exits(3).tells("the scheduled `kill` at 120s is past the --duration");
    let ran = sleepers(1, "quiet: 1m").run("run . --duration 60s");
    ran.exits(3).tells("`quiet` fills the whole --duration");
    let alone = TestDir::with_script("sleep infinity");
    alone.run("run . --faults partition").exits(3).tells("needs a node at each end");
    alone.run("run .").exits(0).never_says("warning");
}

#[test]
fn a_bad_setting_exits_2_with_its_place() {
    let dir = sleepers(1, "faults: {power: {nodes: [appp]}}");
    dir.run("explore .").exits(2).tells("compose.yaml:3:39: ").tells("the nearest is `app`");
}

#[test]
fn explore_covers_every_goal_and_the_workers_change_nothing() {
    let dir = sleepers(100, "faults: [partition]");
    let [alone, together] = [1, 4].map(|jobs| {
        let flags = "--strategy random --seed 1 --timelines 30 --summary s.json";
        let ran = dir.run(&format!("explore . {flags} --jobs {jobs}"));
        ran.exits(0).prints("Coverage of 4 nodes").prints("6 of 6 goals; 8 random partitions");
        dir.json("s.json")
    });
    assert_eq!(alone["instructions"], together["instructions"]);
    assert_eq!(alone["coverage"], together["coverage"]);
    let goals = alone["coverage"]["goals"].as_array().unwrap();
    let meaning = "Put 2 given nodes each on a side of their own";
    let goal = json!({"goal": "split:2", "meaning": meaning, "covered": 6, "total": 6, "tests": 8});
    assert_eq!(goals[0], goal);
    assert!(goals.len() == 5 && goals.iter().all(|goal| goal["covered"] == goal["total"]));
}

#[test]
fn a_partition_that_never_happens_covers_nothing() {
    let dir = sleepers(
        10,
        "schedule: [{fault: partition, nodes: a, at: 1s, for: 1s},
                    {fault: partition, nodes: b, at: 20s, for: 1s}]",
    );
    dir.run("explore . --strategy random --timelines 2 --summary s.json")
        .exits(0)
        .prints("3 of 6 goals");
    assert_eq!(dir.json("s.json")["coverage"]["partitions"], 2);
    dir.run("explore . --timelines 2 --faults kill").exits(0).never_says("Coverage");
}

#[test]
fn a_finding_lists_the_lost_writes_and_its_replay_shows_them_by_file() {
    let dir = TestDir::new();
    dir.write(
        "compose.yaml",
        "services:
  db:
    image: host
    volumes: [/data]
    command: [sh, -c, 'if [ -e /data/started ]; then exit 1; fi; touch /data/started; sync;
        for n in $$(seq 60); do echo $$n > /data/$$n; done; sleep 100']
x-elsewhen: {durability: strict, schedule: [{fault: power, at: 1s, for: 1s}]}",
    );
    let found = dir.run("explore . --seed 1 --timelines 1 --out out");
    found.exits(1);
    let finding = dir.json("out/no-service-crashes-or-exits-non-zero.json");
    let lost = finding["lost_writes"].as_array().unwrap();
    assert!(lost.len() > 10, "{lost:?}");
    let first = &lost[0];
    let [path, what] = ["path", "what"].map(|key| first[key].as_str().unwrap());
    let replay = &dir.paste(&found)[0];
    replay.exits(1).prints("(and 50 more files)").prints(&format!("s db {path}: {what}"));
    assert_eq!(replay.stdout.matches("s db /data").count(), 10);
}
