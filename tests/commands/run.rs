use std::fs::File;
use std::io::{BufRead, BufReader};

use crate::test_dir::{BALANCE, Ran, TestDir, property};

#[test]
fn lines_carry_their_time_and_node() {
    let ran = TestDir::with_script("sleep 2; echo out; echo err >&2").run("run . --faults none");
    ran.exits(0);
    for text in ["out", "err"] {
        let line = ran.stdout.lines().find(|line| line.ends_with(&format!("s one | {text}")));
        assert!(line.unwrap().trim_start().starts_with("2.0"), "{}", ran.stdout);
    }
}

#[test]
fn a_seed_gives_one_timeline() {
    let dir = TestDir::with("projects/ledger");
    let first = dir.run("run ledger --seed 5 --duration 20s --summary first.json");
    let again = dir.run("run ledger --seed 5 --duration 20s --summary again.json --shake 3");
    dir.run("run ledger --seed 6 --duration 20s --summary other.json");
    assert_eq!(first.stdout, again.stdout);
    let summary = dir.json("first.json");
    assert_eq!(summary, dir.json("again.json"));
    assert_ne!(summary["digest"], dir.json("other.json")["digest"]);
    assert_eq!((&summary["timelines"], &summary["simulated_seconds"]), (&1.into(), &20.0.into()));
    assert_eq!(summary["faults"][0]["name"], "kill");
    assert_eq!(summary["faults"][0]["nodes"][0], "ledger");
}

#[test]
fn faults_can_be_turned_off() {
    let dir = TestDir::with("projects/ledger");
    dir.run("run ledger --faults none --summary s.json").exits(0).never_says("fault:");
    assert_eq!(property(&dir.json("s.json"), BALANCE)["status"], "passed");
}

#[test]
fn a_failing_service_fails_the_run() {
    TestDir::with_script("exit 9").run("run .").exits(1).prints("FAILED").prints("status 9");
}

#[test]
fn one_timeline_need_not_reach_everything() {
    let dir = TestDir::with("projects/kinds");
    let ran = Ran::from(dir.command("run kinds").env("SAFE", "yes").output().unwrap());
    ran.exits(0).prints("not reached  unmet: never true").never_says("FAILED");
}

#[test]
fn guests_cannot_drive_the_terminal() {
    let ran = TestDir::with_script(r"printf '\033[2J\rgone\302\233\n'").run("run . --faults none");
    ran.exits(0).prints(r"\u{1b}[2J\rgone\u{9b}");
    assert!(ran.stdout.chars().all(|c| c == '\n' || !c.is_control()));
}

#[test]
fn a_closed_pipe_changes_no_verdict() {
    let dir = TestDir::with_script("seq 100000; exit 1");
    let mut child = dir.command("run . --faults none").spawn().unwrap();
    BufReader::new(child.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
    Ran::from(child.wait_with_output().unwrap()).exits(1).never_says("error");
}

#[test]
fn a_full_disk_is_an_error() {
    let dir = TestDir::with_script("true");
    let full = File::options().write(true).open("/dev/full").unwrap();
    let output = dir.command("run .").stdout(full).output().unwrap();
    Ran::from(output).exits(3).tells("cannot write standard output");
}
