use std::fs;

use crate::test_dir::{BALANCE, Ran, TestDir, property};

#[test]
fn a_moved_folder_replays_after_its_files_have_changed() {
    let (dir, path) = TestDir::with_finding();
    let before = dir.run(&format!("replay {path}"));
    before.exits(1).prints("ledger | balanced: false");

    let elsewhere = TestDir::new();
    fs::rename(dir.path("out"), elsewhere.path("copy")).unwrap();
    dir.write("ledger/app/ledger.sh", "echo changed");
    let path = "copy/the-books-balance.json";
    assert_eq!(elsewhere.run(&format!("replay {path}")).exits(1).stdout, before.stdout);
    drop(dir);
    let after = elsewhere.run(&format!("replay {path} --summary s.json --shake 9"));
    assert_eq!(after.exits(1).stdout, before.stdout);
    let summary = elsewhere.json("s.json");
    assert_eq!(summary["digest"], elsewhere.json(path)["digest"]);
    assert_eq!(property(&summary, BALANCE)["finding"], elsewhere.path(path).to_str().unwrap());
}

#[test]
fn another_timeline_is_never_called_the_same() {
    for (pointer, value) in
        [("/digest", "0".repeat(64).into()), ("/timeline/faults", serde_json::json!([]))]
    {
        let (dir, path) = TestDir::with_finding();
        dir.edit_json(path, |finding| *finding.pointer_mut(pointer).unwrap() = value);
        dir.run(&format!("replay {path}"))
            .exits(3)
            .tells("this is not the timeline")
            .never_says("exact");
    }
}

#[test]
fn another_vendors_processor_is_named_only_if_the_replay_differs() {
    let (dir, path) = TestDir::with_finding();
    let (replay, own) = (format!("replay {path}"), dir.json(path)["host_processor"].clone());
    let vendor = own["vendor"].as_str().unwrap();
    dir.edit_json(path, |finding| finding["host_processor"]["vendor"] = "AnotherMaker".into());
    dir.run(&replay).exits(1).tells("The replay is exact").never_says("AnotherMaker");
    dir.edit_json(path, |finding| finding["digest"] = "0".repeat(32).into());
    dir.run(&replay).exits(3).tells("another vendor's").tells("AnotherMaker").tells(vendor);
    dir.edit_json(path, |finding| finding["host_processor"] = own.clone());
    dir.run(&replay).exits(3).tells("a bug in Elsewhen").never_says("vendor");
}

#[test]
fn the_named_property_must_be_the_one_that_fails() {
    let (dir, path) = TestDir::with_finding();
    dir.edit_json(path, |finding| finding["property"]["name"] = "another".into());
    dir.run(&format!("replay {path}")).exits(2).tells("does not break `another`");
}

#[test]
fn damaged_or_missing_inputs_are_named() {
    let (dir, path) = TestDir::with_finding();
    let manifest = dir.json(path)["inputs"].as_str().unwrap().to_owned();
    dir.write(&format!("out/inputs/{manifest}"), "{}");
    dir.run(&format!("replay {path}")).exits(2).tells(&manifest).tells("damaged");
    fs::remove_dir_all(dir.path("out/inputs")).unwrap();
    dir.run(&format!("replay {path}")).exits(2).tells("needs the `inputs` folder");
}

#[test]
fn against_tells_a_fix_from_none() {
    let (dir, path) = TestDir::with_finding();
    let arguments = format!("replay {path} --against ledger --timelines 10 --summary s.json");
    let unfixed = dir.run(&arguments);
    unfixed.exits(1).prints("Not fixed");
    dir.paste(&unfixed)[0].exits(1).tells("The replay is exact");

    let fixed = Ran::from(dir.command(&arguments).env("RECOVER", "yes").output().unwrap());
    fixed.exits(0).prints("held in 10 timelines");
    assert_eq!(property(&dir.json("s.json"), BALANCE)["status"], "passed");
}

#[test]
#[ignore = "is slow"]
fn against_searches_when_the_timing_has_moved() {
    let (dir, path) = TestDir::with_finding();
    // The one kill now lands between two moves.
    let kill = serde_json::json!({
        "kind": "kill", "nodes": ["ledger"], "start_ns": 2_500_000_000u64, "end_ns": 4_000_000_000u64
    });
    dir.edit_json(path, |finding| finding["timeline"]["faults"] = [kill].into());
    dir.run(&format!("replay {path} --against ledger --timelines 1")).exits(3).never_says("FAILED");
    dir.run(&format!("replay {path} --against ledger")).exits(1).prints("Not fixed");
}

#[test]
#[ignore = "is slow"]
fn against_claims_no_fix_that_luck_could_give() {
    let dir = TestDir::with_script("echo tossing; test $(od -An -N1 -tu1 /dev/urandom) -ge 4");
    let search = "explore . --faults none --strategy random --seed 1 --jobs 1 --timelines 2000";
    dir.run(&format!("{search} --until-failure --summary s.json")).exits(1);
    let against = format!("replay {} --against . --summary s.json", dir.finding_in("s.json"));
    // The old build would often pass 20 timelines too.
    let compose = dir.read("compose.yaml");
    dir.write("compose.yaml", compose.replace("-N1 -tu1", "-N4 -tu4"));
    dir.run(&format!("{against} --timelines 20")).exits(3).tells("no verdict on the fix");
    dir.run(&against).exits(0).prints("Fixed: the chance");
    assert!(dir.json("s.json")["control"]["chance"].as_f64().unwrap() < 0.001);
    // The same odds from other bits, as after a rebuild.
    dir.write("compose.yaml", compose.replace("-N1", "-j1 -N1"));
    dir.run(&against).exits(1).prints("Not fixed");
}

#[test]
fn removing_the_check_is_no_fix() {
    let (dir, path) = TestDir::with_finding();
    dir.write("ledger/app/ledger.sh", "sleep 100");
    dir.run(&format!("replay {path} --against ledger --timelines 3"))
        .exits(3)
        .tells("no timeline checked");
}

#[test]
fn against_needs_the_nodes_that_the_faults_name() {
    let (dir, path) = TestDir::with_finding();
    dir.write("other.yaml", "services: {one: {image: host, command: sleep 1}}");
    dir.run(&format!("replay {path} --against other.yaml"))
        .exits(2)
        .tells("other.yaml has no service `ledger`");
}

#[test]
fn another_revision_looks_for_the_failure_again() {
    let (dir, path) = TestDir::with_finding();
    fs::remove_dir_all(dir.path("ledger")).unwrap();
    dir.edit_json(path, |finding| finding["machine_revision"] = 0.into());
    let found = dir.run(&format!("replay {path}"));
    found.exits(1).tells("machine revision 0").prints("a new timeline").never_says("is exact");
    dir.paste(&found)[0].exits(1).tells("The replay is exact");

    dir.edit_json(path, |finding| finding["timeline"]["faults"] = serde_json::json!([]));
    dir.run(&format!("replay {path} --timelines 3")).exits(3).tells("did not fail again");
}
