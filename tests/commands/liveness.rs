//! Failures that need no assertion: no recovery, a logged panic, a deadlock.

use crate::test_dir::{IDLE, SETUP, TEMPLATE, TestDir};

const RECOVERY: &str = "FAILED       every server is up and healthy once faults heal";
const COMPLETION: &str = "FAILED       tests and final checks finish once faults heal";
const KILL: &str = "x-elsewhen: {schedule: [{fault: kill, nodes: db, at: 5s, for: 1s}]}";

/// A server that does `again` after a restart.
fn restarted(again: &str, keys: &str) -> TestDir {
    let script = format!("if test -e /booted; then {again}; fi; touch /booted /ok; {IDLE}");
    TestDir::with_services(&[("db", &script, keys)], KILL)
}

#[test]
fn a_server_must_come_back() {
    restarted("exit 0", "")
        .run("run .")
        .exits(1)
        .prints(RECOVERY)
        .prints("status 0, and stays down");
    for status in [0, 1] {
        let looping = restarted(&format!("sleep 12; exit {status}"), "restart: always");
        looping.run("run .").exits(1).prints(RECOVERY).prints("keeps exiting");
    }
}

#[test]
fn a_server_must_be_healthy_again_however_seldom_it_is_checked() {
    let check =
        "healthcheck: {test: test -e /ok, interval: 1h, start_period: 2s, start_interval: 1s}";
    for flags in ["", "--duration 20s"] {
        let run = |again| restarted(again, check).run(&format!("run . {flags}"));
        run("rm /ok; sleep infinity").exits(1).prints(RECOVERY).prints("fails its healthcheck");
        run("rm /ok; sleep 200").exits(0);
    }
}

#[test]
fn a_server_that_sickens_by_itself_fails_with_no_fault() {
    let check = "healthcheck: {test: test ! -e /sick, interval: 1s}";
    let dir = TestDir::with_services(&[("db", "sleep 3; touch /sick; sleep infinity", check)], "");
    dir.explore("--timelines 1").exits(1).prints(RECOVERY).prints("with no fault at all");
    assert_eq!(dir.json(&dir.finding_in("s.json"))["faults"], serde_json::json!([]));
}

#[test]
fn a_test_or_a_final_check_that_hangs_after_healing_fails() {
    let db = (
        "db",
        "test -e /s/booted && touch /s/stuck; touch /s/booted; sleep infinity",
        "volumes: ['s:/s']",
    );
    let (wait, more) =
        ("while test -e /s/stuck; do sleep 20; done", format!("volumes: {{s: }}\n{KILL}"));
    let suite = TestDir::with_services(
        &[db, ("suite", &format!("sleep 10; {wait}"), "volumes: ['s:/s']")],
        &more,
    );
    suite.run("run .").exits(1).prints(COMPLETION).prints("suite still runs after 600 s");
    let dir = TestDir::with_services(
        &[db, ("client", SETUP, &format!("volumes: [{TEMPLATE}, 's:/s']"))],
        &more,
    );
    dir.add_commands(&[("parallel_driver_idle", "sleep 5"), ("eventually_free", wait)]);
    dir.run("run .").exits(1).prints(COMPLETION).prints("t/eventually_free still runs");
}

#[test]
#[ignore = "needs Python"]
fn a_thread_that_dies_of_a_bug_fails_though_its_process_lives() {
    let run = |work: &str| {
        let program = format!(
            "import socket, threading, time\nthreading.Thread(target=lambda: {work}).start()\ntime.sleep(9999)"
        );
        TestDir::with_script(&format!("python3 -sS -c '{program}'")).run("run . --faults none")
    };
    run("[][3]")
        .exits(1)
        .prints("FAILED       no panic or fatal error is logged")
        .prints("logged: IndexError");
    run("socket.create_connection((\"localhost\", 1))").exits(0).prints("ConnectionRefusedError");
}

#[test]
fn a_panic_that_a_test_runner_expects_is_no_failure() {
    let panic = "echo \"thread 'a' panicked at a.rs:1:1:\"; echo on purpose; sleep 5";
    TestDir::with_script(panic).run("run . --faults none").exits(1);
    let result = "echo 'test a - should panic ... ok'";
    TestDir::with_script(&format!("echo running 1 test; {panic}; {result}"))
        .run("run . --faults none")
        .exits(0);
}

#[test]
fn a_cycle_of_mutexes_is_a_deadlock_and_no_other_wait_is() {
    let dir = TestDir::with("projects/locks");
    dir.shell("cc -O1 -pthread -o locks/program locks/locks.c");
    for (way, status) in [("cycle", 1), ("twice", 1), ("timed", 0), ("queue", 0), ("idle", 0)] {
        let service =
            format!("image: host, volumes: ['./locks:/app'], command: /app/program {way}");
        dir.write("compose.yaml", format!("services: {{one: {{{service}}}}}"));
        let ran = dir.run("run . --faults none");
        ran.exits(status).never_says("warning");
        assert_eq!(ran.stdout.contains("waits for a mutex that thread"), status == 1, "{way}");
    }
}

#[test]
fn a_cycle_of_file_locks_is_a_deadlock_unless_a_wait_has_a_timeout() {
    for (flags, status) in [("", 1), ("-w 5", 0)] {
        let take =
            |first, second| format!("flock /{first} sh -c 'sleep 1; flock {flags} /{second} true'");
        let dir =
            TestDir::with_script(&format!("{} & {} & {IDLE}", take('a', 'b'), take('b', 'a')));
        let ran = dir.run("run . --faults none");
        assert_eq!(ran.exits(status).stdout.contains("waits for a file lock"), status == 1);
    }
}

#[test]
fn an_idle_wait_is_neither_a_failure_nor_a_warning() {
    let dir = TestDir::with_script("mkfifo /tmp/never; exec cat /tmp/never");
    dir.explore("--faults pause --timelines 3").exits(0).never_says("warning").never_says("wait");
}
