use std::fs::File;

use crate::test_dir::{Ran, TestDir};

#[test]
fn streams_and_status_pass_through() {
    let dir = TestDir::new();
    dir.write("input", "typed\n");
    let mut command = dir.command("exec -e A=b=c -- sh -c 'cat; echo $A$HIDDEN >&2; exit 7'");
    command.env("HIDDEN", "of the host").stdin(File::open(dir.path("input")).unwrap());
    let ran = Ran::from(command.output().unwrap());
    ran.exits(7);
    assert_eq!((ran.stdout.as_str(), ran.stderr.as_str()), ("typed\n", "b=c\n"));
}

#[test]
fn a_signal_adds_128() {
    TestDir::new().run("exec -- sh -c 'kill -TERM $$'").exits(143);
}

#[test]
fn the_seed_fixes_random_numbers() {
    let dir = TestDir::new();
    let random = |seed| {
        dir.run(&format!("exec --seed {seed} -- od -N16 /dev/urandom")).exits(0).stdout.clone()
    };
    assert_eq!(random(1), random(1));
    assert_ne!(random(1), random(2));
}

#[test]
fn our_own_errors_exit_125() {
    let dir = TestDir::new();
    dir.run("exec -- no-such-program").exits(125).tells("no-such-program");
    dir.run("exec -e NAME -- true").exits(125).tells("NAME=VALUE");
    dir.run("exec -- sh -c 'mkfifo /tmp/pipe; cat /tmp/pipe'").exits(125).tells("blocked for good");
}
