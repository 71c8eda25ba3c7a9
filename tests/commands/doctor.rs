//! `doctor`, and shell completions.

use std::process::Command;

use crate::test_dir::{Ran, TestDir};

#[test]
fn a_sound_machine_and_project_pass() {
    let dir = TestDir::with("projects/ledger");
    dir.run("doctor").exits(0).prints("demo is ready").never_says("STOP");
    dir.run("doctor ledger").exits(0).prints("ledger is ready");
}

#[test]
fn what_would_stop_a_project_is_named() {
    let dir = TestDir::with_script("echo no licence key; exit 4");
    dir.run("doctor .").exits(1).prints("exited with status 4").prints("| no licence key");
    let service = "{image: host, command: sleep 999, healthcheck: {test: 'false'}}";
    dir.write("compose.yaml", format!("services: {{one: {service}}}"));
    dir.run("doctor .").exits(1).prints("never ready");
    dir.write("compose.yaml", "services: {one: {image: host, command: nonesuch}}");
    dir.run("doctor .").exits(2).tells("nonesuch");
}

#[test]
fn a_limit_on_address_space_is_named() {
    let mut shell = Command::new("sh");
    shell.args(["-c", "ulimit -v 50000000; exec \"$0\" doctor", env!("CARGO_BIN_EXE_elsewhen")]);
    Ran::from(shell.output().unwrap()).exits(3).prints("ulimit -v unlimited");
}

#[test]
fn bash_completes_a_command_and_a_flag() {
    let dir = TestDir::new();
    dir.write("completions", &dir.run("completions bash").exits(0).stdout);
    let complete = |before: &str, word: &str| {
        dir.shell(&format!(
            "set +eu; . ./completions; COMP_WORDS=(elsewhen {before} {word})
             COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); _elsewhen elsewhen {word} x; echo ${{COMPREPLY[*]}}"
        ))
    };
    assert_eq!([complete("", "doc"), complete("explore", "--unt")], ["doctor", "--until-failure"]);
}
