//! Ctrl-C, and the deaths of workers and of their coordinator.

use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStderr};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use crate::test_dir::{BALANCE, Ran, TestDir, property};

/// A long search that has made its first finding.
struct Searching {
    child: Child,
    stderr: BufReader<ChildStderr>,
    workers: Vec<Pid>,
}

impl Searching {
    fn start(dir: &TestDir, flags: &str) -> Self {
        let mut command =
            dir.command(&format!("explore ledger --seed 1 --jobs 2 --summary s.json {flags}"));
        let mut child = command.process_group(0).spawn().unwrap();
        let mut stderr = BufReader::new(child.stderr.take().unwrap());
        assert!(stderr.by_ref().lines().any(|line| line.unwrap().starts_with("Found a failure")));
        let threads = fs::read_dir(format!("/proc/{}/task", child.id())).unwrap();
        let children =
            threads.map(|thread| fs::read_to_string(thread.unwrap().path().join("children")));
        let children = children.collect::<Result<String, _>>().unwrap();
        let pids = children.split_whitespace().map(|pid| Pid::from_raw(pid.parse().unwrap()));
        let workers: Vec<_> = pids.flatten().collect();
        assert!(workers.len() >= 2);
        Self { child, stderr, workers }
    }

    /// Workers share the pipe, so it ends only when they all have.
    fn finish(mut self) -> Ran {
        let mut stderr = Vec::new();
        self.stderr.read_to_end(&mut stderr).unwrap();
        std::process::Output { stderr, ..self.child.wait_with_output().unwrap() }.into()
    }
}

#[test]
fn ctrl_c_keeps_what_was_found() {
    let dir = TestDir::with("projects/ledger");
    let searching = Searching::start(&dir, "--for 5m");
    let workers = searching.workers.clone();
    // A terminal signals the whole foreground group.
    kill_process_group(Pid::from_child(&searching.child), Signal::INT).unwrap();
    let ran = searching.finish();
    ran.exits(1).tells("Interrupted").never_says("error:");
    assert_eq!(property(&dir.json("s.json"), BALANCE)["status"], "failed");
    dir.paste(&ran)[0].exits(1).tells("The replay is exact");
    assert!(workers.into_iter().all(|pid| rustix::process::test_kill_process(pid).is_err()));
}

#[test]
#[ignore = "is slow"]
fn a_dead_worker_loses_only_its_own_timeline() {
    let dir = TestDir::with("projects/ledger");
    let searching = Searching::start(&dir, "--strategy random --timelines 200");
    kill_process(searching.workers[0], Signal::KILL).unwrap();
    let ran = searching.finish();
    ran.exits(1).tells("at seed ").tells("a worker died (signal: 9");
    let summary = dir.json("s.json");
    assert_eq!(summary["search"]["lost"], 1);
    assert!(summary["timelines"].as_u64().unwrap() >= 199);
    dir.paste(&ran)[0].exits(1);
}

#[test]
fn two_searches_never_share_a_folder() {
    let dir = TestDir::with("projects/ledger");
    let mut searching = Searching::start(&dir, "--for 5m --out out");
    let second = dir.run("explore ledger --timelines 1 --out out");
    searching.child.kill().unwrap();
    searching.finish();
    second.exits(2).tells("another search is using");
}

#[test]
fn workers_are_confined_and_die_with_their_coordinator() {
    let dir = TestDir::with("projects/ledger");
    let mut searching = Searching::start(&dir, "--for 5m --strategy random --out out");
    let filters = |pid: Pid| {
        let status = fs::read_to_string(format!("/proc/{}/status", pid.as_raw_nonzero())).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix("Seccomp_filters:"));
        line.unwrap().trim().parse::<u32>().unwrap()
    };
    let added = filters(searching.workers[0]) - filters(Pid::from_child(&searching.child));
    searching.child.kill().unwrap();
    // A worker that lived to see its socket close would complain of that.
    searching.finish().never_says("error");
    assert_eq!(added, 1);
    dir.run("replay out/the-books-balance.json").exits(1).tells("The replay is exact");
    dir.run("report out").exits(0).never_says("left out");
}
