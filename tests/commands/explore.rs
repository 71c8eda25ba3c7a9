use std::fs;

use crate::test_dir::{BALANCE, Ran, TestDir, property};

#[test]
fn all_five_kinds_are_judged_over_all_timelines() {
    let dir = TestDir::with("projects/kinds");
    let ran = dir.run("explore kinds --jobs 1 --seed 1 --timelines 20 --summary s.json");
    ran.exits(1).prints("never true in 20 timelines").prints("6 of 15 properties failed");
    let summary = dir.json("s.json");
    assert_eq!(summary["timelines"], 20);
    for entry in summary["properties"].as_array().unwrap() {
        let name = entry["name"].as_str().unwrap();
        let broken = name.starts_with("broken");
        assert_eq!(entry["status"] == "failed", broken || name.starts_with("unmet"), "{name}");
        assert_eq!(entry["finding"].is_string(), broken, "{name}");
        if let Some(path) = entry["finding"].as_str() {
            assert!(path.starts_with(dir.path("elsewhen-runs").to_str().unwrap()), "{path}");
            assert_eq!(dir.json(path)["property"]["name"], name);
        }
    }
}

#[test]
fn each_failure_comes_with_a_command_that_replays_it() {
    let dir = TestDir::with("projects/kinds");
    let replays =
        dir.paste(&dir.run(r#"explore kinds --jobs 1 --seed 1 --timelines 20 --out "it's $here""#));
    assert_eq!(replays.len(), 3);
    for replay in replays {
        replay.exits(1).tells("The replay is exact");
    }
}

#[test]
fn a_sound_project_passes_and_leaves_no_finding() {
    let dir = TestDir::with("projects/ledger");
    let flags = "--strategy random --timelines 12 --duration 20s --out out --summary s.json";
    let mut command = dir.command(&format!("explore ledger {flags}"));
    Ran::from(command.env("RECOVER", "yes").output().unwrap()).exits(0).tells("12 timelines");
    let summary = dir.json("s.json");
    assert_eq!(property(&summary, BALANCE)["status"], "passed");
    assert_eq!(summary["simulated_seconds"], 240.0);
    assert_eq!(dir.list("out"), ["report.html", "run.state.json"]);
}

#[test]
fn the_number_of_workers_changes_no_result_of_a_random_search() {
    let dir = TestDir::with("projects/ledger");
    let [alone, together] = [1, 5].map(|jobs| {
        let flags =
            format!("--seed 3 --timelines 20 --duration 20s --jobs {jobs} --summary s.json");
        dir.run(&format!("explore ledger --strategy random {flags} --out out")).exits(1);
        fs::remove_file(dir.path("out/run.state.json")).unwrap();
        let summary = dir.json("s.json");
        (property(&summary, BALANCE)["finding"].as_str().unwrap().to_owned(), summary)
    });
    assert_ne!(alone.0, together.0, "the second finding must not replace the first");
    assert_eq!(dir.json(&alone.0)["digest"], dir.json(&together.0)["digest"]);
    assert_eq!(alone.1["instructions"], together.1["instructions"]);
}

#[test]
fn run_repeats_a_seed_that_explore_tried() {
    let (dir, path) = TestDir::with_finding();
    let finding = dir.json(path);
    let ran = dir.run(&format!("run ledger --duration 20s --seed {}", finding["timeline"]["seed"]));
    ran.exits(1).prints(finding["digest"].as_str().unwrap());
}

#[test]
fn a_finding_holds_its_log_and_nothing_is_left_half_written() {
    let (dir, path) = TestDir::with_finding();
    assert!(dir.json(path)["logs"]["lines"].to_string().contains("balanced: false"));
    assert_eq!(
        dir.list("out"),
        ["inputs", "report.html", "run.state.json", "the-books-balance.json"]
    );
}

#[test]
fn stopping_at_a_failure_blames_nothing_unreached() {
    let ran =
        TestDir::with("projects/kinds").run("explore kinds --jobs 1 --seed 1 --until-failure");
    ran.exits(1).prints("FAILED       broken: reached").prints("not reached  unmet: never true");
}

#[test]
fn a_cluster_that_is_never_ready_has_no_verdict() {
    let dir = TestDir::new();
    dir.write(
        "compose.yaml",
        "services: {one: {image: host, command: sleep 5}}\nx-elsewhen: {ready: message}",
    );
    dir.run("explore . --strategy random --timelines 3")
        .exits(3)
        .tells("was never ready")
        .tells("in 3 of 3 timelines");
    dir.run("explore . --jobs 1").exits(3).tells("in 30 of 30 timelines");
}

#[test]
fn unsupported_calls_are_listed() {
    let dir = TestDir::with_script(
        "perl -e 'syscall(154, 0, 0, 0); syscall(425, 0, 0); syscall(999); \
         syscall(72, 1, 1025); syscall(72, 1, 9999); syscall(16, 1, 0x9408, 0); print 1'",
    );
    dir.run("explore . --timelines 1 --faults none --summary s.json")
        .exits(0)
        .tells("does not support");
    // A container refuses io_uring too, and Linux has no call 999 or command 9999.
    // Only Btrfs takes that `ioctl`.
    assert_eq!(
        dir.json("s.json")["unsupported"],
        serde_json::json!(["fcntl(F_GETLEASE)", "modify_ldt"])
    );
}

#[test]
#[ignore = "is slow"]
fn no_finished_timeline_is_no_verdict() {
    let dir = TestDir::with_script("while :; do :; done");
    dir.run("explore . --for 200ms --duration 100h --faults none").exits(3).tells("no verdict");
}
