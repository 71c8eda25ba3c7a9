//! `debug` without gdb, and the detail that `replay` can add.

use std::fs::File;
use std::io::{Read, Write};

use rustix::pty::{self, OpenptFlags};

use crate::test_dir::{EXAMPLES, Ran, TestDir};

const FINDING: &str = "out/no-service-crashes-or-exits-non-zero.json";

/// `clock` counts seconds in a file, and is killed for a while. `watch` fails when it comes back.
fn with_outage() -> TestDir {
    let dir = TestDir::new();
    let compose = "services:
  clock:
    image: host
    volumes: ['data:/data']
    command: [sh, -c, 'echo up >>/data/starts; for n in 0 1 2 3 4 5 6 7 8 9; do echo $$n >/data/count; sleep 1; done']
  watch:
    image: host
    volumes: ['data:/data']
    command: [sh, -c, 'until [ $$(wc -l </data/starts) = 2 ]; do sleep 0.5; done 2>/dev/null; exit 1']
volumes: {data: }
x-elsewhen: {schedule: [{fault: kill, nodes: [clock], at: 3500ms, for: 2s}]}";
    dir.write("compose.yaml", compose);
    dir.run("explore . --seed 1 --timelines 1 --duration 8s --out out").exits(1);
    dir
}

fn debug(dir: &TestDir, flags: &str) -> Ran {
    dir.run(&format!("debug {FINDING} {flags}"))
}

#[test]
fn a_command_sees_its_moment_and_changes_nothing() {
    let (dir, before) = (with_outage(), |dir: &TestDir| dir.read(FINDING));
    let finding = before(&dir);
    assert_eq!(debug(&dir, "--at 2.5s --node clock -- cat /data/count").exits(0).stdout, "2\n");
    assert_eq!(debug(&dir, "--before 4s -- cat /data/count").exits(0).stdout, "1\n");
    debug(&dir, "--at 1s -- sh -c 'rm /data/starts; hostname >&2; exit 7'").exits(7).tells("watch");
    // Neither the service's end, nor the timeline's, nor a later fault cuts a command short.
    debug(&dir, "-- sh -c 'sleep 60; cat /data/count'")
        .exits(0)
        .prints("9")
        .tells("watch exited with status 1");
    debug(&dir, "--at 1s --node clock -- sleep 5").exits(0);
    assert_eq!(before(&dir), finding);
    dir.run(&format!("replay {FINDING}")).exits(1).tells("The replay is exact");
}

#[test]
fn a_bad_moment_or_node_is_named() {
    let dir = with_outage();
    for action in ["-- true", "--core core", "--gdb"] {
        debug(&dir, &format!("--at 9s {action}")).exits(2).tells("9s is past the end");
        debug(&dir, &format!("--before 9s {action}")).exits(2).tells("before the start");
        debug(&dir, &format!("--node nobody {action}"))
            .exits(2)
            .tells("no node `nobody`; choose from clock, watch");
        debug(&dir, &format!("--at 4s --node clock {action}"))
            .exits(2)
            .tells("clock is down at that moment: a fault");
    }
    debug(&dir, "-- missing").exits(2).tells("not found");
    let early = TestDir::with_script("sleep 1; exit 1");
    early.run("explore . --timelines 1 --faults none --out out").exits(1);
    for action in ["-- true", "--core core"] {
        debug(&early, &format!("--at 2s {action}")).exits(2).tells("the timeline ends at 1.");
    }
}

#[test]
fn files_are_copied_out_and_replace_nothing() {
    let dir = with_outage();
    debug(&dir, "--at 2.5s --copy /data/count").exits(0);
    debug(&dir, "--at 1.5s --copy /data/count").exits(2).tells("exists");
    assert_eq!(dir.read("count"), "2\n");
    debug(&dir, "--at 4s --node clock --copy /data --to then").exits(0).tells("clock is down");
    assert_eq!([dir.read("then/count"), dir.read("then/starts")], ["3\n", "up\n"]);
    debug(&dir, "--copy /data/none").exits(2).tells("no such file");
}

#[test]
fn other_faults_show_whether_it_still_fails() {
    let dir = with_outage();
    debug(&dir, "--without kill").exits(0).prints("does not fail").never_says("fault: ");
    debug(&dir, "--at 3s --faults none").exits(0).never_says("clock started");
    debug(&dir, "--at 4s --faults none").exits(1).prints("still fails, at 5.");
    debug(&dir, "--at 4s --heal").exits(1).prints("still fails, at 4.");
    debug(&dir, "--without pause --seed 5").exits(1).prints("still fails");
    debug(&dir, "--faults kill,pause --seed 2").prints("fault: ").never_says("3.500000s");
}

#[test]
fn a_shell_has_a_terminal_and_time_waits_for_the_user() {
    let dir = with_outage();
    let master =
        pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
    pty::unlockpt(&master).unwrap();
    let slave = pty::ioctl_tiocgptpeer(
        &master,
        OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC,
    )
    .unwrap();
    let mut command = dir.command(&format!("debug {FINDING} --at 1.2s --node clock"));
    let mut child = command.stdin(slave.try_clone().unwrap()).stdout(slave).spawn().unwrap();
    drop(command);
    let mut terminal = File::from(master);
    let mut converse = |keys: &str, expected: &str| {
        terminal.write_all(keys.as_bytes()).unwrap();
        let mut screen = Vec::new();
        while !screen.ends_with(expected.as_bytes()) {
            let mut byte = [0];
            terminal
                .read_exact(&mut byte)
                .unwrap_or_else(|_| panic!("no {expected:?} in {}", screen.escape_ascii()));
            screen.extend(byte);
        }
    };
    converse("", "# ");
    std::thread::sleep(std::time::Duration::from_secs(1));
    converse("echo count=$(cat /data/count) $(tty); exit 4\r", "count=1 /dev/pts/0");
    assert_eq!(child.wait().unwrap().code(), Some(4));
}

#[test]
#[ignore = "needs etcd and tshark"]
fn etcdctl_runs_before_a_failure_and_tshark_reads_the_packets() {
    let (dir, example) = (TestDir::new(), shlex::try_quote(EXAMPLES).unwrap() + "/etcd");
    dir.write("fail.yaml", "services: {late: {image: host, command: sh -c 'sleep 5; exit 1'}}");
    dir.run(&format!(
        "explore {example} -f fail.yaml --timelines 1 --faults none --duration 6s --out out"
    ))
    .exits(1);
    dir.write(
        "script",
        "etcdctl put greeting hello\netcdctl --endpoints etcd2:2379 get greeting\n",
    );
    let mut shell = dir.command(&format!("debug {FINDING} --node etcd1"));
    Ran::from(shell.stdin(File::open(dir.path("script")).unwrap()).output().unwrap())
        .exits(0)
        .prints("OK\ngreeting\nhello\n");

    dir.run(&format!("replay {FINDING} --pcap packets")).exits(1).tells("The replay is exact");
    let tshark = |flags| {
        dir.shell(&format!(
            "tshark -n -r packets -o tcp.check_checksum:TRUE -d tcp.port==2380,http {flags}"
        ))
    };
    assert!(
        tshark("-Y http.request -T fields -e frame.interface_name -e http.request.uri")
            .contains("etcd2\t/raft/stream/")
    );
    assert_eq!(
        tshark(
            "-Y 'tcp.checksum.status != 1 || tcp.analysis.lost_segment || tcp.analysis.ack_lost_segment'"
        ),
        ""
    );
}

#[test]
fn strace_adds_lines_and_keeps_the_digest() {
    let dir = with_outage();
    let (plain, traced) =
        (dir.run(&format!("replay {FINDING}")), dir.run(&format!("replay {FINDING} --strace")));
    traced.exits(1).tells("The replay is exact");
    traced
        .prints(r#"clock > [1] write(1, "up\n", 3) = 3"#)
        .prints(r#"openat(-100, "/data/count", "#)
        .prints("= -1 ENOENT");
    let rest = traced.stdout.lines().filter(|line| !line.contains(" > ["));
    assert!(rest.eq(plain.stdout.lines()));
    dir.run(&format!("replay {FINDING} --pcap {FINDING}")).exits(2).tells("that is the finding");
}

#[test]
fn the_services_own_output_shows_beside_a_commands() {
    let dir = TestDir::with_script(
        "trap 'echo THREAD DUMP' USR1; for i in 1 2 3 4 5 6; do sleep 1; done; exit 1",
    );
    dir.explore("--faults none --until-failure").exits(1);
    let debug = |flags| {
        dir.run(&format!(
            "debug {} --at 1.5s {flags} -- sh -c 'kill -USR1 1; sleep 2; echo done'",
            dir.finding_in("s.json")
        ))
    };
    assert_eq!(debug("").tells("one | THREAD DUMP").stdout, "done\n");
    debug("--quiet").never_says("THREAD DUMP");
}
