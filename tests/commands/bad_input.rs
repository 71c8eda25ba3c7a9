//! Each refusal exits 2 and names the file or flag, the place and the cause.

use std::fs;

use serde_json::json;

use crate::sample::SAMPLE;
use crate::test_dir::TestDir;

#[test]
fn flags() {
    let dir = TestDir::with_script("true");
    dir.write("file", "");
    for (arguments, cause) in [
        ("run . --duration 60", "write a time such as"),
        ("run . --duration 0s", "longer than zero"),
        ("run . --duration 1000years", "the limit is 365 days"),
        ("run . --faults partiton", "the nearest is `partition`"),
        ("explore . --faults kill,disk_slow", "the nearest is `disk-slow`"),
        ("run . --seed x", "--seed"),
        ("run . --summary missing/s.json", "missing/s.json: its folder does not exist"),
        ("run . --summary .", "it is a folder"),
        ("explore . --jobs 0", "--jobs"),
        ("explore . --jobs 5000", "1..=1024"),
        ("explore . --timelines 0", "--timelines"),
        ("explore . --for soon", "--for"),
        ("explore . --strategy clever", "guided, random"),
        ("explore . --out file/out", "cannot keep findings in file/out"),
    ] {
        dir.run(arguments).exits(2).tells(cause);
    }
}

#[test]
fn projects() {
    let dir = TestDir::new();
    dir.write("bad.yaml", "services:\n  one:\n    image: host\n    restart: often\n    command: x");
    dir.write("absent.yaml", "services: {one: {image: host, command: no-such-program}}");
    for command in ["run", "explore"] {
        dir.run(&format!("{command} nowhere")).exits(2).tells("nowhere");
        dir.run(&format!("{command} bad.yaml")).exits(2).tells("bad.yaml:4:14");
        dir.run(&format!("{command} absent.yaml"))
            .exits(2)
            .tells("service one")
            .tells("no-such-program");
    }
    assert!(!dir.path("elsewhen-runs").exists());
}

#[test]
fn files_that_are_no_finding() {
    let dir = TestDir::new();
    dir.run("replay absent.json").exits(2).tells("absent.json: No such file");
    dir.run("replay .").exits(2).tells("it is a folder");
    dir.run("replay /dev/zero").exits(2).tells("at most 256 MiB");
    for (contents, cause) in [
        (&b""[..], "line 1 column 0"),
        (b"{\n  \"format\": 1,\n  oops", "line 3 column 3"),
        (b"{\"timelines\": 3}", "missing field `format`"),
        (b"{\"format\": 2, \"new\": true}", "`format` is 2"),
        (b"\xff\xfe{\0}\0", "not UTF-8"),
    ] {
        dir.write("f.json", contents);
        dir.run("replay f.json").exits(2).tells("f.json: ").tells(cause);
    }
}

#[test]
fn edited_findings() {
    let dir = TestDir::with("samples/format-1");
    let original = fs::read(dir.path(SAMPLE)).unwrap();
    for (pointer, value, cause) in [
        ("/timeline/seed", json!("seven"), "expected u64 at line 1"),
        ("/timeline/duration_ns", json!(u64::MAX), "timeline.duration_ns"),
        ("/timeline/faults/0/end_ns", json!(0), "timeline.faults[0]: `end_ns`"),
        ("/timeline/faults/0/kind", json!("\u{1b}[2J"), r"unknown variant `\u{1b}[2J`"),
        (
            "/timeline/faults/0",
            json!({"kind": "throttle", "nodes": ["db"], "percent": 0, "start_ns": 0, "end_ns": 1}),
            "timeline.faults[0]: `percent` must be from 1 to 100",
        ),
        (
            "/timeline/faults/0",
            json!({"kind": "kill", "nodes": ["db"], "start_ns": 0, "end_ns": 1, "trigger": {"node": "gone", "event": "after-send"}}),
            "the project has no service `gone`",
        ),
        ("/project/services", json!([]), "project.services: "),
        ("/project/services/1/argv", json!([]), "project.services[1]: `argv` is empty"),
        ("/project/services/0/name", json!("renamed"), "the project has no service `db`"),
        ("/inputs", json!("../../outside"), "its name is not a hash"),
    ] {
        dir.write(SAMPLE, &original);
        dir.edit_json(SAMPLE, |finding| *finding.pointer_mut(pointer).unwrap() = value);
        dir.run(&format!("replay {SAMPLE}")).exits(2).tells(cause);
    }
}
