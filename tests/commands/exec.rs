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
fn a_signal_adds_128_and_is_reported() {
    let dir = TestDir::new();
    dir.run("exec -- sh -c 'kill -TERM $$'").exits(143).tells("sh died of SIGTERM");
    dir.run("exec -- sh -c 'kill -SEGV $$'").exits(139).tells("died of SIGSEGV at instruction");
    dir.run("exec -- sh -c 'exit 143'").exits(143).never_says("died");
}

#[test]
fn a_program_has_a_home_and_leads_no_session() {
    let dir = TestDir::new();
    let ran = dir.run("exec -- sh -c 'echo $HOME; cut -d\" \" -f1,5,6 /proc/$$/stat'");
    assert_eq!(ran.exits(0).stdout, "/root\n2 2 1\n");
    dir.run("exec -e HOME=/elsewhere -- sh -c 'echo $HOME'").exits(0).prints("/elsewhere");
}

#[test]
fn only_what_is_named_in_the_hosts_tmp_is_there() {
    let [programs, data, _other] = [(); 3].map(|()| tempfile::tempdir_in("/tmp").unwrap());
    let (program, file) = (programs.path().join("show"), data.path().join("text"));
    std::os::unix::fs::symlink("/bin/sh", &program).unwrap();
    std::fs::write(&file, "named\n").unwrap();
    let arguments = format!(
        "{} -c 'cat $0; ls -A /tmp | wc -l; rm -r ${{0%/*}}' {}",
        program.display(),
        file.display()
    );
    let mut command = TestDir::new().command(&format!("exec -- {arguments}"));
    let ran = Ran::from(command.current_dir("/usr").output().unwrap());
    assert_eq!(ran.exits(0).stdout, "named\n2\n");
    assert!(file.exists());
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
