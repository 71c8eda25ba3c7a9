use elsewhen_faults::{Effect, Fault, FaultKind, Mix};
use serde_json::{Value, json};

use crate::clusters::{data_centre, every_kind, plans};

/// One effect of each kind, in its stored form and in words.
fn examples() -> Vec<(Value, &'static str)> {
    let traffic = json!({
        "nodes": ["a"], "peers": [], "direction": "out", "connections": {"port": null, "share": 1_000_000}
    });
    let narrow = json!({
        "nodes": ["a"], "peers": ["b"], "direction": "in", "connections": {"port": 80, "share": 500_000}
    });
    let access = json!({"path": "/data", "operations": ["write", "fsync"]});
    let stored = json!([
        {"kind": "partition", "groups": [["a"], ["b", "c"]], "one_way": true, "ring_reach": 0},
        {"kind": "delay", "traffic": traffic, "distribution": "pareto",
            "delay_ns_min": 250_000, "delay_ns_max": 1_500_000_000},
        {"kind": "loss", "traffic": traffic, "odds": 50_000, "burst_packets": 1},
        {"kind": "duplicate", "traffic": traffic, "odds": 125},
        {"kind": "reorder", "traffic": traffic, "odds": 50_000, "delay_ns_max": 2_000_000},
        {"kind": "clog", "traffic": narrow},
        {"kind": "bandwidth", "traffic": traffic, "bytes_per_second": 1536},
        {"kind": "reset", "traffic": traffic},
        {"kind": "corrupt", "traffic": traffic, "odds": 1_000_000},
        {"kind": "kill", "nodes": ["a", "b"]},
        {"kind": "stop", "nodes": ["a"], "grace_ns": 10_000_000_000u64},
        {"kind": "power", "nodes": ["a"]},
        {"kind": "pause", "nodes": ["a"], "catch_up_ns": 0},
        {"kind": "thread-pause", "nodes": ["a"], "after_instructions": 77},
        {"kind": "throttle", "nodes": ["a"], "percent": 10},
        {"kind": "memory", "nodes": ["a"], "limit": {"headroom_bytes": 1 << 20}, "kills": false},
        {"kind": "disk-slow", "nodes": ["a"], "access": access, "delay_ns": null},
        {"kind": "disk-error", "nodes": ["a"], "access": access, "odds": 500_000},
        {"kind": "disk-full", "nodes": ["a"], "path": "/", "free_bytes": 0},
        {"kind": "disk-loss", "nodes": ["a"]},
        {"kind": "bit-rot", "nodes": ["a"], "path": "/data", "bits": 3},
        {"kind": "clock-jump", "nodes": ["a"], "offset_ns": -90_000_000_000i64},
        {"kind": "clock-drift", "nodes": ["a"], "parts_per_million": 200},
        {"kind": "command", "nodes": ["a"], "run": "drain", "undo": "resume"}
    ]);
    let words = [
        "partition a | b, c, one way: packets from left to right are dropped",
        "delay of packets from a to any node, by 250us to 1.5s (Pareto)",
        "loss of 5% of packets from a to any node",
        "duplicate 0.0125% of packets from a to any node",
        "reorder 5% of packets from a to any node, by up to 2ms",
        "clog that holds packets from b to a, on port 80, on 50% of connections",
        "bandwidth of 1.5KiB/s from a to any node",
        "reset of connections from a to any node",
        "corrupt 100% of packets from a to any node",
        "kill a, b",
        "stop a: SIGTERM, then a kill after 10s",
        "power cut on a",
        "pause a",
        "thread-pause on a: one thread freezes, after the node has run 77 more instructions",
        "throttle a to 10% of full speed",
        "memory limit on a: 1MiB more, then requests fail",
        "disk-slow on a: each write or fsync under /data stalls",
        "disk-error on a: each write or fsync under /data fails, 50% of the time",
        "disk-full on a: 0B free",
        "disk-loss on a: a power cut, then a new disk",
        "bit-rot on a: 3 bits flip under /data",
        "clock-jump on a: 90s back",
        "clock-drift on a: 0.02% fast",
        "command on a: drain",
    ];
    stored.as_array().unwrap().iter().cloned().zip(words).collect()
}

/// Findings hold this JSON, so it must always open.
#[test]
fn each_kind_has_a_stored_form_and_plain_words() {
    assert_eq!(examples().len(), FaultKind::ALL.len());
    for ((stored, words), kind) in examples().into_iter().zip(FaultKind::ALL) {
        let effect: Effect = serde_json::from_value(stored.clone()).unwrap();
        assert_eq!((effect.kind(), effect.check(), &*effect.to_string()), (kind, Ok(()), words));
        assert_eq!(json!(effect), stored);
        assert_eq!(kind.name().parse(), Ok(kind));
    }
}

#[test]
fn planned_faults_survive_being_stored() {
    let faults = plans(&every_kind(), data_centre())[..100].concat();
    assert_eq!(serde_json::from_str::<Vec<Fault>>(&json!(faults).to_string()).unwrap(), faults);
}

#[test]
fn an_edited_effect_is_refused_by_its_field() {
    for (kind, pointer, value, cause) in [
        ("partition", "/groups", json!([["a"]]), "two groups"),
        ("partition", "/groups", json!([["a"], ["a"]]), "`a` twice"),
        ("partition", "/ring_reach", json!(1), "`ring_reach`"),
        ("delay", "/delay_ns_min", json!(u64::MAX), "`delay_ns_min` is above"),
        ("delay", "/delay_ns_max", json!(u64::MAX), "`delay_ns_max` must"),
        ("loss", "/odds", json!(1_000_001), "`odds` must be from 0 to 1000000"),
        ("loss", "/burst_packets", json!(0), "`burst_packets`"),
        ("reorder", "/delay_ns_max", json!(u64::MAX), "`delay_ns_max`"),
        ("clog", "/traffic/nodes", json!([]), "`nodes` is empty"),
        ("clog", "/traffic/connections/share", json!(2_000_000), "`share`"),
        ("bandwidth", "/bytes_per_second", json!(0), "`bytes_per_second`"),
        ("kill", "/nodes", json!(["a", "a"]), "twice"),
        ("stop", "/grace_ns", json!(u64::MAX), "`grace_ns`"),
        ("thread-pause", "/after_instructions", json!(u64::MAX), "`after_instructions`"),
        ("throttle", "/percent", json!(0), "`percent` must be from 1 to 100"),
        ("memory", "/limit", json!({"total_bytes": u64::MAX}), "`limit`"),
        ("disk-slow", "/delay_ns", json!(u64::MAX), "`delay_ns`"),
        ("disk-error", "/access/operations", json!([]), "`operations`"),
        ("disk-error", "/access/path", json!("/a/../b"), "`path`"),
        ("disk-full", "/path", json!("data"), "`path`"),
        ("bit-rot", "/bits", json!(u32::MAX), "`bits`"),
        ("clock-jump", "/offset_ns", json!(i64::MIN), "`offset_ns`"),
        ("clock-drift", "/parts_per_million", json!(-500_001), "from -500000 to 500000"),
    ] {
        let (mut stored, _) = examples().into_iter().find(|(it, _)| it["kind"] == kind).unwrap();
        *stored.pointer_mut(pointer).unwrap() = value;
        let message = serde_json::from_value::<Effect>(stored).unwrap().check().unwrap_err();
        assert!(message.contains(cause), "{kind} {pointer}: {message}");
    }
}

#[test]
fn lists_of_names() {
    let kinds = |list| Vec::from_iter(Mix::parse_list(list).unwrap().iter().map(|(kind, _)| kind));
    assert_eq!(kinds(" kill , partition"), [FaultKind::Partition, FaultKind::Kill]);
    assert_eq!(
        [kinds("none").len(), kinds("default").len(), kinds("bit-rot,default").len()],
        [0, 17, 18]
    );
    for (list, cause) in [
        ("kill,partiton", "the nearest is `partition`"),
        ("Disk_Slow", "the nearest is `disk-slow`"),
        ("packet-loss", "the nearest is `loss`"),
        ("kill,", "a fault name is missing"),
        ("kill,none", "stands alone"),
    ] {
        let message = Mix::parse_list(list).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}
