//! A search that goes on in the folder of an earlier one.

use std::fs;

use crate::test_dir::TestDir;

const EXPLORE: &str = "explore ledger --seed 1 --jobs 1 --duration 20s --summary s.json";

fn after_a_search() -> TestDir {
    let dir = TestDir::with("projects/ledger");
    dir.run(&format!("{EXPLORE} --timelines 40 --out out")).exits(1);
    dir
}

#[test]
fn a_moved_folder_resumes_with_its_findings_and_states() {
    let dir = after_a_search();
    let before = dir.json("s.json");
    fs::rename(dir.path("out"), dir.path("moved")).unwrap();
    let ran = dir.run(&format!("{EXPLORE} --timelines 1 --out moved"));
    ran.exits(1).tells("after 40 timelines and 1 finding");
    let after = dir.json("s.json");
    assert_eq!(after["timelines"], 41);
    assert!(after["search"]["states"].as_u64() >= before["search"]["states"].as_u64());
    assert_eq!(after["findings"][0]["first_seen"], before["findings"][0]["first_seen"]);
    assert_eq!(
        dir.list("moved"),
        ["inputs", "report.html", "run.state.json", "the-books-balance.json"]
    );
    dir.paste(&ran)[0].exits(1).tells("The replay is exact");
}

#[test]
fn a_resumed_search_repeats_no_seed() {
    let dir = TestDir::with("projects/ledger");
    let search = |flags: &str| {
        dir.run(&format!("{EXPLORE} --strategy random {flags}"));
        dir.json("s.json")["instructions"].clone()
    };
    search("--timelines 5 --out halves");
    assert_eq!(search("--timelines 5 --out halves"), search("--timelines 10"));
}

#[test]
fn old_verdicts_do_not_outlive_a_changed_program() {
    let dir = after_a_search();
    dir.write("ledger/app/ledger.sh", "sleep 100");
    let ran = dir.run(&format!("{EXPLORE} --timelines 3 --out out"));
    ran.exits(0).tells("starting afresh").tells("ledger.sh has changed");
    dir.run("replay out/the-books-balance.json").exits(1).tells("The replay is exact");
}

#[test]
fn a_change_that_keeps_the_size_and_the_time_is_noticed() {
    let dir = after_a_search();
    let path = dir.path("ledger/app/ledger.sh");
    let before = fs::metadata(&path).unwrap();
    dir.write("ledger/app/ledger.sh", format!("{:1$}", "sleep 100", before.len() as usize));
    fs::File::open(&path).unwrap().set_modified(before.modified().unwrap()).unwrap();
    let ran = dir.run(&format!("{EXPLORE} --timelines 3 --out out"));
    ran.exits(0).tells("starting afresh").tells("ledger.sh has changed");
}

#[test]
fn a_damaged_state_is_named_and_kept() {
    let dir = after_a_search();
    dir.write("out/run.state.json", "{\"format\": 1");
    dir.run(&format!("{EXPLORE} --timelines 1 --out out")).tells("run.state.json is damaged");
    assert_eq!(fs::read(dir.path("out/run.earlier.json")).unwrap(), b"{\"format\": 1");
}
