//! `elsewhen flaky`. The guide's test covers Go.

use crate::test_dir::{ROOT, Ran, Running, TestDir, eventually, property};

const CANARY: &str = "canary-in-the-environment";

fn flaky(dir: &TestDir, arguments: &str) -> Ran {
    let mut command = dir.command(&format!("flaky --seed 1 --jobs 1 --summary s.json {arguments}"));
    command.env("PATH", "/usr/bin:/bin").env("TOKEN", CANARY).output().unwrap().into()
}

#[test]
fn a_race_is_found_explained_replayed_and_fixed() {
    let dir = TestDir::with("projects/tickets.c");
    dir.shell("cc -g -pthread -o program tickets.c");
    let found = flaky(&dir, "--timelines 30 --out out -- ./program");
    found.exits(1).prints("FAILED       tickets differ").prints("Meanwhile").never_says(CANARY);
    found.prints("`draw` (tickets.c:1");
    let finding = dir.finding_in("s.json");
    dir.run(&format!("replay {finding}")).exits(1).tells("The replay is exact");
    dir.run("report out --format markdown").exits(0).never_says(CANARY);
    assert!(!dir.read("out/report.html").contains(CANARY));
    assert_eq!(dir.shell("find out -perm /077"), "");

    let against = format!("replay {finding} --jobs 1 --against -- ./program");
    dir.run(&against).exits(1).prints("Not fixed");
    dir.shell("cc -g -pthread -DMENDED -o program tickets.c");
    dir.run(&against).exits(0).prints("Fixed");
    flaky(&dir, "--timelines 50 -- ./program").exits(0).prints("distinct schedules");
    assert!(dir.json("s.json")["schedules"].as_u64().unwrap() > 10);
}

#[test]
fn the_command_has_the_folder_and_the_environment_of_its_shell() {
    let dir = TestDir::new();
    dir.write("test.sh", format!("echo 1..1; [ $TOKEN = {CANARY} ] && echo ok 1 - it sees both"));
    flaky(&dir, "--timelines 3 -- sh test.sh").exits(0);
    assert_eq!(property(&dir.json("s.json"), "it sees both")["status"], "passed");
}

#[test]
fn a_file_that_changes_during_the_search_stays_as_it_was_first_read() {
    let dir = TestDir::new();
    dir.write("result", "ok 1 - it reads the old version\n");
    let command = "flaky --jobs 1 --for 1h --out out --summary s.json -- \
                   sh -c 'echo 1..1; seq 100000 | sort >/dev/null; cat result'";
    let log = std::fs::File::create(dir.path("log")).unwrap();
    let search = Running(dir.command(command).env("PATH", "/usr/bin").stderr(log).spawn().unwrap());
    eventually(|| dir.read("log").contains(" timelines,"));
    dir.write("result", "not ok 1 - it reads the old version\n");
    drop(search);
    assert!(!dir.read("s.json").contains("changed or vanished"));
    assert_eq!(property(&dir.json("s.json"), "it reads the old version")["status"], "passed");
}

#[test]
fn a_command_that_tests_nothing_or_always_fails_is_no_pass() {
    let dir = TestDir::new();
    flaky(&dir, "-- no-such-program").exits(2).tells("no-such-program");
    flaky(&dir, "-- true").exits(3).tells("showed no test");
    flaky(&dir, "-- echo 'running 0 tests'").exits(3).tells("ran no test");
    let broken = flaky(&dir, "-- sh -c 'echo the reason; exit 4'");
    broken.exits(1).prints("failed in all 6 runs").prints("| the reason");
}

#[test]
#[ignore = "needs Java"]
fn a_story_names_the_line_of_java_at_which_a_thread_was_held() {
    let dir = TestDir::new();
    dir.shell(&format!("javac -d . '{ROOT}/benches/flaky/java-lock-order/Flaky.java'"));
    let found = flaky(&dir, "--timelines 40 -- java Flaky 1");
    found.exits(1).prints("in `Flaky$Account.pay` (Flaky.java:");
}
