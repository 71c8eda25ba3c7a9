//! Guests that take all they can, and a host that runs short.

use std::process::Command;

use crate::test_dir::{DATE, Ran, TestDir};

fn greedy(what: &str, keys: &str) -> TestDir {
    let dir = TestDir::with("projects/greedy");
    dir.shell("cc -O1 -pthread -o greedy/greedy greedy/greedy.c");
    let service = format!("image: host, volumes: ['./greedy:/app'], command: /app/greedy {what}");
    dir.write("compose.yaml", format!("services: {{one: {{{service}, {keys}}}}}"));
    dir
}

fn meets(what: &str, expected: &str) {
    greedy(what, "").run("run . --faults none").exits(0).prints(expected);
}

#[test]
#[ignore = "is slow"]
fn processes_threads_and_descriptors_meet_an_errno() {
    meets("processes", "4095, then EAGAIN");
    meets("threads", "16382, then EAGAIN");
    meets("descriptors", "65533, then EMFILE");
}

#[test]
#[ignore = "is slow"]
fn files_meet_an_errno_and_the_limit_is_listed() {
    let ran = greedy("disk", "").run("run . --faults none");
    ran.exits(0).prints("2048, then ENOSPC").tells("over 2 GiB of written files");
    greedy("files", "")
        .run("run . --faults none")
        .exits(0)
        .prints("then ENOSPC")
        .tells("a million files");
}

#[test]
fn a_fork_bomb_ends() {
    let dir = TestDir::with_script("exec bash -c 'b() { b | b & }; b; sleep 0.2'");
    dir.run("run . --faults none").prints("Resource temporarily unavailable").prints("digest");
}

#[test]
fn an_endless_loop_fails_a_property() {
    let ran = greedy("loop", "").run("run . --faults none --duration 365d");
    ran.exits(1).prints("no program runs away").prints("30 s with no system call");
}

#[test]
#[ignore = "is slow"]
fn a_flood_of_output_meets_a_limit_that_is_named() {
    for (flood, cause) in [("yes", "lines of output"), ("head -c 2G /dev/zero", "bytes of output")]
    {
        let ran = TestDir::with_script(flood).run("explore . --faults none --timelines 1");
        ran.exits(3).tells("a limit of Elsewhen's").tells(cause);
    }
}

#[test]
fn a_leak_fails_a_property_under_a_memory_limit() {
    greedy("memory", "mem_limit: 100m")
        .run("run . --faults none")
        .exits(1)
        .prints("the limit is 100 MiB");
}

#[test]
fn a_leak_that_would_exhaust_the_host_is_given_up() {
    let dir = greedy("memory", "");
    for command in ["run .", "explore . --jobs 1 --timelines 1"] {
        let mut command = dir.command(&format!("{command} --faults none"));
        let ran = Ran::from(command.env("ELSEWHEN_MEMORY_RESERVE", "1PB").output().unwrap());
        ran.exits(3).tells("this machine is out of memory");
    }
}

#[test]
fn deeply_nested_folders_leave_the_simulator_standing() {
    let nest =
        "for (1..200000) { mkdir 'n'; rename 'd', 'n/d'; rename 'n', 'd' or die } print 'deep'";
    let dir = TestDir::with_script("cd /dev/shm; perl /app/nest.pl");
    dir.write("nest.pl", nest);
    dir.write("more.yaml", "services: {one: {volumes: ['.:/app']}}");
    dir.run("run . -f more.yaml --faults none").exits(0).prints("| deep");
}

/// A limit on the size of files stands in for a full disk: writes fail part of the way through.
#[test]
fn a_full_host_disk_leaves_earlier_findings_and_the_report_whole() {
    let (dir, finding) = TestDir::with_finding();
    let before = ["out/report.html", "out/run.state.json", finding].map(|name| dir.read(name));
    let names = dir.list("out");
    let cramped = |arguments: &str| {
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("trap '' XFSZ; ulimit -f 1; exec \"$0\" {arguments}")]);
        shell.env("ELSEWHEN_DATE", DATE);
        Ran::from(
            shell.arg(env!("CARGO_BIN_EXE_elsewhen")).current_dir(dir.path("")).output().unwrap(),
        )
    };
    cramped("report out").exits(2).tells("File too large");
    cramped("explore ledger --duration 20s --timelines 5 --out out").tells("File too large");
    assert_eq!(
        ["out/report.html", "out/run.state.json", finding].map(|name| dir.read(name)),
        before
    );
    assert_eq!(dir.list("out"), names);
    dir.run(&format!("replay {finding}")).exits(1).tells("The replay is exact");
}
