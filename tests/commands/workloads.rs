//! The built-in clients, against the real servers.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::test_dir::{Ran, Running, TestDir};

const NOBODY: u32 = 65534;

fn project(server: &str, workload: &str, settings: &str) -> TestDir {
    let dir = TestDir::new();
    let compose = format!(
        "services:
           db: {{image: host, command: '{server}'}}
           client:
             image: host
             command: elsewhen workload {workload}
             x-elsewhen: {{faults: false}}\n\
         x-elsewhen: {{ready: message, {settings}}}"
    );
    dir.write("compose.yaml", compose);
    dir
}

#[test]
#[ignore = "needs servers"]
fn redis_keeps_registers_and_sets_through_a_kill_only_if_it_logs_them() {
    let kills = "schedule: [{fault: kill, at: 3s, for: 1s}, {fault: kill, at: 6s, for: 1s}]";
    for model in ["cas-register", "set"] {
        for (logs, status) in [("yes", 0), ("no", 1)] {
            let server = format!(
                "redis-server --protected-mode no --dir /tmp --appendfsync always --appendonly {logs}"
            );
            let workload = format!("redis --endpoints db:6379 --model {model} --rate 100");
            let dir = project(&server, &workload, &format!("check: {model}, {kills}"));
            dir.run("run . --duration 10s").exits(status).never_says("not reached");
        }
    }
}

fn etcd(flags: &str, settings: &str) -> TestDir {
    let server = "etcd --data-dir /data --listen-client-urls http://0.0.0.0:2379 \
                  --advertise-client-urls http://db:2379";
    project(
        server,
        &format!("etcd --endpoints db:2379 --rate 60 {flags}"),
        &format!("check: etcd, {settings}"),
    )
}

#[test]
#[ignore = "needs servers"]
fn each_mix_gives_a_valid_history_on_etcd() {
    for (mix, sign) in [
        ("put", r#""f":"txn""#),
        ("lease", r#""f":"grant""#),
        ("delete", r#""f":"delete""#),
        ("kubernetes", r#""if":["#),
        ("create-delete", r#""then":[{"delete""#),
        ("read", r#""f":"events""#),
    ] {
        let dir = etcd(&format!("--mix {mix}"), "schedule: [{fault: pause, at: 2s, for: 1500ms}]");
        let ran = dir.run("run . --duration 7s --show-history");
        ran.exits(0).prints("passed       the etcd history is linearizable").prints(sign);
    }
}

/// About one timeline in 40 shows it, so 800 miss it less than once in a hundred million builds.
#[test]
#[ignore = "needs servers"]
fn a_paused_etcd_leader_serves_a_stale_read() {
    let (dir, examples) = (TestDir::new(), shlex::try_quote(crate::test_dir::EXAMPLES).unwrap());
    let limits = "--duration 7s --strategy random --seed 1 --timelines 800 --until-failure";
    let ran = dir.run(&format!("explore {examples}/etcd/stale-read.yaml {limits}"));
    ran.exits(1).prints("FAILED       the etcd history is linearizable");
    assert!(["stale read", "revision went back"].iter().any(|it| ran.stdout.contains(it)));
}

#[test]
#[ignore = "needs servers"]
fn an_etcd_that_loses_its_disk_is_not_linearizable() {
    let dir = etcd("--mix put", "schedule: [{fault: disk-loss, at: 2s, for: 1s}]");
    dir.run("run . --duration 8s").exits(1).prints("FAILED       the etcd history is linearizable");
}

/// PostgreSQL refuses to run as root.
fn postgres_tool(dir: &TestDir, name: &str) -> Command {
    let versions =
        fs::read_dir("/usr/lib/postgresql").expect("this test needs the package postgresql");
    let newest: PathBuf = versions.map(|entry| entry.unwrap().path()).max().unwrap();
    let mut command = Command::new(newest.join("bin").join(name));
    if rustix::process::geteuid().is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    command
        .args(["-D", "data"])
        .current_dir(dir.path(""))
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    command
}

/// Runs the workload on the host until it has written some thousand lines, and checks them.
fn check_postgres(port: u16, model: &str, isolation: &str, flags: &str) -> Ran {
    let dir = TestDir::new();
    let arguments = format!(
        "workload postgres --endpoints 127.0.0.1:{port} --rate 100000 \
         --model {model} --isolation {isolation}"
    );
    let workload = Running(
        dir.command(&arguments).env("ANTITHESIS_OUTPUT_DIR", dir.path("")).spawn().unwrap(),
    );
    let lines =
        || fs::read_to_string(dir.path("history.jsonl")).unwrap_or_default().lines().count();
    assert!((0..1_200).any(|_| {
        std::thread::sleep(Duration::from_millis(100));
        lines() > 2_000
    }));
    drop(workload);
    dir.run(&format!("check history.jsonl --model {model} {flags}"))
}

#[test]
#[ignore = "needs servers"]
fn postgres_loses_updates_only_at_read_committed() {
    let dir = TestDir::new();
    fs::set_permissions(dir.path(""), fs::Permissions::from_mode(0o777)).unwrap();
    let mut initdb = postgres_tool(&dir, "initdb");
    assert!(
        initdb
            .args(["--no-sync", "--no-locale", "--auth=trust", "--username=postgres"])
            .status()
            .unwrap()
            .success()
    );
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let mut server = postgres_tool(&dir, "postgres");
    server.args([
        "-h",
        "127.0.0.1",
        "-p",
        &port.to_string(),
        "-k",
        "",
        "-F",
        "--deadlock_timeout=5ms",
    ]);
    let _server = Running(server.spawn().unwrap());

    check_postgres(port, "bank", "serializable", "--total 1000").exits(0);
    check_postgres(port, "bank", "read-committed", "--total 1000").exits(1).prints("wrong total");
    check_postgres(port, "list-append", "serializable", "--level serializable").exits(0);
    check_postgres(port, "list-append", "repeatable-read", "--level snapshot-isolation").exits(0);
    check_postgres(port, "list-append", "read-committed", "--level read-committed").exits(0);
    check_postgres(port, "list-append", "read-committed", "--level serializable").exits(1);
}
