//! Each of examples/servers boots, serves, survives a kill, branches and repeats exactly.

use serde_json::json;

use crate::test_dir::{EXAMPLES, Ran, TestDir, property};

fn example(name: &str) -> String {
    format!("{}/servers/{name}.yaml", shlex::try_quote(EXAMPLES).unwrap())
}

fn survives(name: &str, victim: &str, seconds: u32) {
    let dir = TestDir::new();
    let kill = format!("{{fault: kill, nodes: [{victim}], at: 500ms, for: 500ms}}");
    dir.write("kill.yaml", format!("x-elsewhen: {{schedule: [{kill}]}}"));
    let flags = "-f kill.yaml --seed 1 --jobs 1 --timelines 2 --summary s.json";
    dir.run(&format!("explore {} {flags} --duration {seconds}s", example(name))).exits(0);
    let summary = dir.json("s.json");
    assert_eq!(property(&summary, "a server serves again after an outage")["status"], "passed");
    // An audit runs a timeline or a branch again from scratch, and compares the digests.
    assert_eq!([&summary["search"]["branches"], &summary["search"]["audits"]], [1, 2]);
    assert_eq!(summary["unsupported"], json!([]));
}

#[test]
#[ignore = "needs servers"]
fn memcached() {
    survives("memcached", "cache", 5);
}

#[test]
#[ignore = "needs servers"]
fn nats() {
    survives("nats", "nats1", 20);
}

#[test]
#[ignore = "needs servers"]
fn node() {
    survives("node", "web", 5);
}

#[test]
#[ignore = "needs servers"]
fn postgres() {
    survives("postgres", "primary", 13);
}

#[test]
#[ignore = "needs servers"]
fn sqlite() {
    survives("sqlite", "db", 5);
}

#[test]
#[ignore = "needs servers"]
fn zookeeper() {
    survives("zookeeper", "zk1", 9);
}

#[test]
#[ignore = "needs servers"]
fn the_bank_loses_updates_only_at_read_committed() {
    let (dir, run) =
        (TestDir::new(), format!("run {} --faults none --duration 10s", example("postgres-bank")));
    let at = |level| Ran::from(dir.command(&run).env("ISOLATION", level).output().unwrap());
    at("read-committed").exits(1).prints("wrong total");
    at("serializable").exits(0).never_says("not reached");
}
