//! `debug` without gdb, and the detail that `replay` can add.

use std::fs::File;
use std::io::{Read, Write};

use rustix::pty::{self, OpenptFlags};

use crate::desk::{Desk, EXAMPLES, Ran};

const FINDING: &str = "out/no-service-crashes-or-exits-non-zero.json";

/// `clock` counts seconds in a file, and is killed for a while. `watch` fails when it comes back.
fn with_outage() -> Desk {
    let desk = Desk::new();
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
    desk.write("compose.yaml", compose);
    desk.run("explore . --seed 1 --timelines 1 --duration 8s --out out").exits(1);
    desk
}

fn debug(desk: &Desk, flags: &str) -> Ran {
    desk.run(&format!("debug {FINDING} {flags}"))
}

#[test]
fn a_command_sees_its_moment_and_changes_nothing() {
    let (desk, before) = (with_outage(), |desk: &Desk| desk.read(FINDING));
    let finding = before(&desk);
    assert_eq!(debug(&desk, "--at 2.5s --node clock -- cat /data/count").exits(0).stdout, "2\n");
    assert_eq!(debug(&desk, "--before 4s -- cat /data/count").exits(0).stdout, "1\n");
    debug(&desk, "--at 1s -- sh -c 'rm /data/starts; hostname >&2; exit 7'")
        .exits(7)
        .tells("watch");
    // Neither the service's end, nor the timeline's, nor a later fault cuts a command short.
    debug(&desk, "-- sh -c 'sleep 60; cat /data/count'")
        .exits(0)
        .prints("9")
        .tells("watch exited with status 1");
    debug(&desk, "--at 1s --node clock -- sleep 5").exits(0);
    assert_eq!(before(&desk), finding);
    desk.run(&format!("replay {FINDING}")).exits(1).tells("The replay is exact");
}

#[test]
fn a_bad_moment_or_node_is_named() {
    let desk = with_outage();
    for action in ["-- true", "--core core", "--gdb"] {
        debug(&desk, &format!("--at 9s {action}")).exits(2).tells("9s is past the end");
        debug(&desk, &format!("--before 9s {action}")).exits(2).tells("before the start");
        debug(&desk, &format!("--node nobody {action}"))
            .exits(2)
            .tells("no node `nobody`; choose from clock, watch");
        debug(&desk, &format!("--at 4s --node clock {action}"))
            .exits(2)
            .tells("clock is down at that moment: a fault");
    }
    debug(&desk, "-- missing").exits(2).tells("not found");
    let early = Desk::with_script("sleep 1; exit 1");
    early.run("explore . --timelines 1 --faults none --out out").exits(1);
    for action in ["-- true", "--core core"] {
        debug(&early, &format!("--at 2s {action}")).exits(2).tells("the timeline ends at 1.");
    }
}

#[test]
fn files_are_copied_out_and_replace_nothing() {
    let desk = with_outage();
    debug(&desk, "--at 2.5s --copy /data/count").exits(0);
    debug(&desk, "--at 1.5s --copy /data/count").exits(2).tells("exists");
    assert_eq!(desk.read("count"), "2\n");
    debug(&desk, "--at 4s --node clock --copy /data --to then").exits(0).tells("clock is down");
    assert_eq!([desk.read("then/count"), desk.read("then/starts")], ["3\n", "up\n"]);
    debug(&desk, "--copy /data/none").exits(2).tells("no such file");
}

#[test]
fn other_faults_show_whether_it_still_fails() {
    let desk = with_outage();
    debug(&desk, "--without kill").exits(0).prints("does not fail").never_says("fault: ");
    debug(&desk, "--at 3s --faults none").exits(0).never_says("clock started");
    debug(&desk, "--at 4s --faults none").exits(1).prints("still fails, at 5.");
    debug(&desk, "--at 4s --heal").exits(1).prints("still fails, at 4.");
    debug(&desk, "--without pause --seed 5").exits(1).prints("still fails");
    debug(&desk, "--faults kill,pause --seed 2").prints("fault: ").never_says("3.500000s");
}

#[test]
fn a_shell_has_a_terminal_and_time_waits_for_the_user() {
    let desk = with_outage();
    let master =
        pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
    pty::unlockpt(&master).unwrap();
    let slave = pty::ioctl_tiocgptpeer(
        &master,
        OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC,
    )
    .unwrap();
    let mut command = desk.command(&format!("debug {FINDING} --at 1.2s --node clock"));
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
fn etcdctl_runs_before_a_failure_and_tshark_reads_the_packets() {
    let (desk, example) = (Desk::new(), shlex::try_quote(EXAMPLES).unwrap() + "/etcd");
    desk.write("fail.yaml", "services: {late: {image: host, command: sh -c 'sleep 5; exit 1'}}");
    desk.run(&format!(
        "explore {example} -f fail.yaml --timelines 1 --faults none --duration 6s --out out"
    ))
    .exits(1);
    desk.write(
        "script",
        "etcdctl put greeting hello\netcdctl --endpoints etcd2:2379 get greeting\n",
    );
    let mut shell = desk.command(&format!("debug {FINDING} --node etcd1"));
    Ran::from(shell.stdin(File::open(desk.path("script")).unwrap()).output().unwrap())
        .exits(0)
        .prints("OK\ngreeting\nhello\n");

    desk.run(&format!("replay {FINDING} --pcap packets")).exits(1).tells("The replay is exact");
    let tshark = |flags| {
        desk.shell(&format!(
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
    let desk = with_outage();
    let (plain, traced) =
        (desk.run(&format!("replay {FINDING}")), desk.run(&format!("replay {FINDING} --strace")));
    traced.exits(1).tells("The replay is exact");
    traced
        .prints(r#"clock > [2] write(1, "up\n", 3) = 3"#)
        .prints(r#"openat(-100, "/data/count", "#)
        .prints("= -1 ENOENT");
    let rest = traced.stdout.lines().filter(|line| !line.contains(" > ["));
    assert!(rest.eq(plain.stdout.lines()));
    desk.run(&format!("replay {FINDING} --pcap {FINDING}")).exits(2).tells("that is the finding");
}
