//! The adapter workload, and the variables that a seed chooses.

use std::collections::BTreeSet;

use crate::test_dir::{EXAMPLES, IDLE, Ran, TestDir};

/// Runs the example for Redis through two power cuts.
fn redis(appendfsync: &str) -> Ran {
    let dir = TestDir::new();
    let schedule = "schedule: [{fault: power, at: 2s, for: 1s}, {fault: power, at: 6s, for: 1s}]";
    dir.write("over.yaml", format!("x-elsewhen: {{{schedule}}}"));
    let project = shlex::try_quote(EXAMPLES).unwrap() + "/redis-adapter";
    let mut run = dir.command(&format!("run {project} -f over.yaml --seed 1 --duration 12s"));
    Ran::from(run.env("APPENDFSYNC", appendfsync).output().unwrap())
}

#[test]
#[ignore = "needs Redis and Python"]
fn an_adapter_shows_whether_writes_survive_a_power_cut() {
    redis("always").exits(0).prints("the cas-register history").never_says("not reached");
    redis("no").exits(1).prints("FAILED       the cas-register history");
}

#[test]
fn a_server_that_is_up_and_refuses_every_write_fails() {
    let outcome = |after_restart: &str| {
        let server = format!("[ -e /shared/seen ] && {after_restart}; : > /shared/seen; {IDLE}");
        let client = "exec elsewhen workload adapter --model counter --clients 1 sh /app/adapter";
        let services = [
            ("db", &*server, "volumes: ['shared:/shared']"),
            (
                "client",
                client,
                "volumes: ['.:/app', 'shared:/shared'], x-elsewhen: {faults: false}",
            ),
        ];
        let more = "volumes: {shared: {}}
x-elsewhen: {ready: message, check: counter, schedule: [{fault: kill, nodes: db, at: 2s, for: 1s}]}";
        let dir = TestDir::with_services(&services, more);
        dir.write(
            "adapter",
            r#"sum=0; while read line; do
                [ -e /shared/stuck ] && echo '{"type": "fail", "error": "busy"}' && continue
                case $line in *add*) add=${line##*:}; sum=$((sum + ${add%?}));; esac
                echo '{"type": "ok", "value": '$sum'}'
            done"#,
        );
        dir.run("run . --seed 1 --duration 6s")
    };
    outcome(": > /shared/stuck").exits(1).prints("FAILED       clients are served again");
    outcome(":").exits(0).prints("passed       clients are served again");
}

fn answering(answer: &str) -> TestDir {
    let client = "exec elsewhen workload adapter --model unique-ids --clients 2 sh /app/adapter";
    let services = [("client", client, "volumes: ['.:/app'], x-elsewhen: {faults: false}")];
    let dir = TestDir::with_services(&services, "x-elsewhen: {ready: message, check: unique-ids}");
    dir.write("adapter", format!("while read line; do n=$((n + 1)); echo {answer}; done"));
    dir
}

#[test]
fn an_adapters_answers_are_judged_and_one_that_is_no_answer_is_named() {
    let run = |answer| answering(answer).run("run . --duration 3s --faults none");
    run(r#"'{"type": "ok", "value": "'$ELSEWHEN_CLIENT-$n'"}'"#).exits(0);
    run(r#"'{"type": "ok", "value": '$n'}'"#)
        .exits(1)
        .prints("FAILED       no id is generated twice");
    run("connected").exits(1).prints("connected");
}

#[test]
fn the_seed_chooses_a_varied_variable_unless_the_environment_sets_it() {
    let dir = TestDir::new();
    dir.write(
        "compose.yaml",
        "services: {one: {image: host, command: 'echo limit=${LIMIT}'}}
x-elsewhen: {faults: none, vary: {LIMIT: [1, 20, 300]}}",
    );
    let limits = |set: &[(&str, &str)]| {
        let limit = |seed| {
            let mut run = dir.command(&format!("run . --seed {seed} --duration 1s"));
            let stdout = Ran::from(run.envs(set.iter().copied()).output().unwrap()).stdout;
            stdout.split_once("limit=").unwrap().1.lines().next().unwrap().parse::<u32>().unwrap()
        };
        BTreeSet::from_iter((0..16).map(limit))
    };
    assert_eq!([limits(&[]), limits(&[("LIMIT", "7")])], [[1, 20, 300].into(), [7].into()]);
}

#[test]
fn every_endpoint_is_read_once_faults_are_over_and_before_any_write() {
    let client = "exec elsewhen workload adapter --model counter --endpoints a,b,c sh /app/adapter";
    let services = [("client", client, "volumes: ['.:/app'], x-elsewhen: {faults: false}")];
    let dir = TestDir::with_services(&services, "x-elsewhen: {ready: message, faults: none}");
    dir.write(
        "adapter",
        r#"while read line; do
            read faults < /proc/elsewhen/faults
            case $line in *add*) verb=add;; *) verb=read;; esac
            [ $faults = over ] && echo "asked to $verb $ELSEWHEN_ENDPOINT" >&2
            echo '{"type": "ok", "value": 0}'
        done"#,
    );
    let log = dir.run("run . --seed 1 --duration 8s").stdout;
    let asked = Vec::from_iter(log.lines().filter_map(|it| Some(it.split_once("asked to ")?.1)));
    assert_eq!(
        BTreeSet::from_iter(asked[..3].iter().copied()),
        ["read a", "read b", "read c"].into()
    );
    assert!(asked[3].starts_with("add"), "{asked:?}");
}
