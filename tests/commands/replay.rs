use std::fs;

use crate::desk::{BALANCE, Desk, Ran, property};

#[test]
fn a_moved_folder_replays_after_its_files_have_changed() {
    let (desk, path) = Desk::with_finding();
    let before = desk.run(&format!("replay {path}"));
    before.exits(1).prints("ledger | balanced: false");

    let elsewhere = Desk::new();
    fs::rename(desk.path("out"), elsewhere.path("copy")).unwrap();
    desk.write("ledger/app/ledger.sh", "echo changed");
    let path = "copy/the-books-balance.json";
    assert_eq!(elsewhere.run(&format!("replay {path}")).exits(1).stdout, before.stdout);
    drop(desk);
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
        let (desk, path) = Desk::with_finding();
        desk.edit_json(path, |finding| *finding.pointer_mut(pointer).unwrap() = value);
        desk.run(&format!("replay {path}"))
            .exits(3)
            .tells("this is not the timeline")
            .never_says("exact");
    }
}

#[test]
fn the_named_property_must_be_the_one_that_fails() {
    let (desk, path) = Desk::with_finding();
    desk.edit_json(path, |finding| finding["property"]["name"] = "another".into());
    desk.run(&format!("replay {path}")).exits(2).tells("does not break `another`");
}

#[test]
fn damaged_or_missing_inputs_are_named() {
    let (desk, path) = Desk::with_finding();
    let manifest = desk.json(path)["inputs"].as_str().unwrap().to_owned();
    desk.write(&format!("out/inputs/{manifest}"), "{}");
    desk.run(&format!("replay {path}")).exits(2).tells(&manifest).tells("damaged");
    fs::remove_dir_all(desk.path("out/inputs")).unwrap();
    desk.run(&format!("replay {path}")).exits(2).tells("needs the `inputs` folder");
}

#[test]
fn against_tells_a_fix_from_none() {
    let (desk, path) = Desk::with_finding();
    let arguments = format!("replay {path} --against ledger --timelines 10 --summary s.json");
    let unfixed = desk.run(&arguments);
    unfixed.exits(1).prints("Not fixed");
    desk.paste(&unfixed)[0].exits(1).tells("The replay is exact");

    let fixed = Ran::from(desk.command(&arguments).env("RECOVER", "yes").output().unwrap());
    fixed.exits(0).prints("held in 10 timelines");
    assert_eq!(property(&desk.json("s.json"), BALANCE)["status"], "passed");
}

#[test]
fn against_searches_when_the_timing_has_moved() {
    let (desk, path) = Desk::with_finding();
    // The one kill now lands between two moves.
    let kill = serde_json::json!({
        "kind": "kill", "nodes": ["ledger"], "start_ns": 2_500_000_000u64, "end_ns": 4_000_000_000u64
    });
    desk.edit_json(path, |finding| finding["timeline"]["faults"] = [kill].into());
    desk.run(&format!("replay {path} --against ledger --timelines 1"))
        .exits(3)
        .never_says("FAILED");
    desk.run(&format!("replay {path} --against ledger")).exits(1).prints("Not fixed");
}

#[test]
fn against_claims_no_fix_that_luck_could_give() {
    let desk = Desk::with_script("echo tossing; test $(od -An -N1 -tu1 /dev/urandom) -ge 4");
    let search = "explore . --faults none --strategy random --seed 1 --jobs 1 --timelines 2000";
    desk.run(&format!("{search} --until-failure --summary s.json")).exits(1);
    let against = format!("replay {} --against . --summary s.json", desk.finding_in("s.json"));
    // The old build would often pass 20 timelines too.
    let compose = desk.read("compose.yaml");
    desk.write("compose.yaml", compose.replace("-N1 -tu1", "-N4 -tu4"));
    desk.run(&format!("{against} --timelines 20")).exits(3).tells("no verdict on the fix");
    desk.run(&against).exits(0).prints("Fixed: the chance");
    assert!(desk.json("s.json")["control"]["chance"].as_f64().unwrap() < 0.001);
    // The same odds from other bits, as after a rebuild.
    desk.write("compose.yaml", compose.replace("-N1", "-j1 -N1"));
    desk.run(&against).exits(1).prints("Not fixed");
}

#[test]
fn removing_the_check_is_no_fix() {
    let (desk, path) = Desk::with_finding();
    desk.write("ledger/app/ledger.sh", "sleep 100");
    desk.run(&format!("replay {path} --against ledger --timelines 3"))
        .exits(3)
        .tells("no timeline checked");
}

#[test]
fn against_needs_the_nodes_that_the_faults_name() {
    let (desk, path) = Desk::with_finding();
    desk.write("other.yaml", "services: {one: {image: host, command: sleep 1}}");
    desk.run(&format!("replay {path} --against other.yaml"))
        .exits(2)
        .tells("other.yaml has no service `ledger`");
}

#[test]
fn another_revision_looks_for_the_failure_again() {
    let (desk, path) = Desk::with_finding();
    fs::remove_dir_all(desk.path("ledger")).unwrap();
    desk.edit_json(path, |finding| finding["machine_revision"] = 0.into());
    let found = desk.run(&format!("replay {path}"));
    found.exits(1).tells("machine revision 0").prints("a new timeline").never_says("is exact");
    desk.paste(&found)[0].exits(1).tells("The replay is exact");

    desk.edit_json(path, |finding| finding["timeline"]["faults"] = serde_json::json!([]));
    desk.run(&format!("replay {path} --timelines 3")).exits(3).tells("did not fail again");
}
