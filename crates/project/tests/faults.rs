//! Fault settings, read from a file and followed through to the faults that are planned.

use std::collections::{BTreeMap, BTreeSet};

use elsewhen_faults::{
    CallKind, Durability, Fault, FaultKind, Mix, SinceReady, Trigger, TriggerEvent,
};
use elsewhen_project::{Project, ProjectError};

const SECOND: u64 = 1_000_000_000;

/// `extension` goes on line 8, from column 14.
fn load(extension: &str) -> Result<Project, ProjectError> {
    let text = format!(
        "x-node: &node {{image: host, command: run}}
services:
  db1: {{<<: *node, x-elsewhen: {{zone: east, rack: r1}}, stop_grace_period: 3s}}
  db2: {{<<: *node, x-elsewhen: {{zone: east, rack: r2}}}}
  db3: {{<<: *node, x-elsewhen: {{zone: west, rack: r3}}}}
  app: {{<<: *node, x-elsewhen: {{faults: false}}}}

x-elsewhen: {{{extension}}}"
    );
    Ok(elsewhen_project::parse(&text, "f", "/".as_ref(), &BTreeMap::new())?.project)
}

fn planned(project: &Project) -> Vec<Fault> {
    (0..200).flat_map(|seed| project.planner().plan(seed, 60 * SECOND)).collect()
}

fn in_words(extension: &str) -> Vec<String> {
    let faults = planned(&load(extension).unwrap());
    Vec::from_iter(BTreeSet::from_iter(faults.iter().map(|fault| fault.effect.to_string())))
}

#[test]
fn a_scheduled_fault_is_what_the_file_says_at_every_seed() {
    for (entry, words) in [
        ("partition, nodes: db1", "partition db1 | db2, db3, app"),
        ("partition, zones: [east], peers: [db3]", "partition db1, db2 | db3"),
        ("partition, groups: [[db3], {zones: east}]", "partition db3 | db1, db2"),
        ("partition, nodes: db2, peers: db1, one_way: true", "partition db2 | db1, one way"),
        ("delay, nodes: db1, delay: 250ms", "between db1 and any node, by 250ms"),
        ("delay, nodes: db1, delay: 1ms..2s, distribution: normal", "by 1ms to 2s (normal)"),
        ("delay, nodes: db1, delay: [1ms, 2s]", "by 1ms to 2s (uniform)"),
        ("loss, nodes: app, probability: 5%, burst: 3", "3 packets in a row at 5% of"),
        ("duplicate, racks: r1, probability: 0.05", "5% of packets between db1 and"),
        (
            "reorder, nodes: db1, probability: 1, delay: 5ms",
            "100% of packets between db1 and any node, by up to 5ms",
        ),
        ("clog, nodes: db1, peers: {zones: west}, direction: in", "from db3 to db1"),
        ("bandwidth, nodes: db1, rate: 1MiB/s", "1MiB/s"),
        ("reset, nodes: db1, port: 80, connections: 25 %", "on port 80, on 25% of connections"),
        ("corrupt, nodes: db1, probability: 200ppm", "0.02% of"),
        ("kill, zones: east, nodes: db3", "kill db1, db2, db3"),
        ("pause, scope: all", "pause db1, db2, db3"),
        ("stop, nodes: db1", "a kill after 3s"),
        ("stop, nodes: [db1, db2]", "a kill after 10s"),
        ("stop, nodes: db1, grace: 0s", "a kill after 0s"),
        ("thread-pause, nodes: db1, instructions: 12345", "12345 more instructions"),
        ("throttle, nodes: db1, speed: 0.07", "7% of full speed"),
        ("memory, nodes: db1, limit: 1.5 GiB, kills: true", "1.5GiB in all, then the largest"),
        ("memory, nodes: db1, headroom: 0", "0B more, then requests fail"),
        ("disk-slow, nodes: db1, stall: true, operations: fsync", "each fsync stalls"),
        ("disk-slow, nodes: db1, delay: 1s, path: /a/", "read or write or fsync under /a takes 1s"),
        ("disk-error, nodes: db1, operations: [write]", "each write fails, 100% of the time"),
        ("disk-full, nodes: db1, free: 4KiB", "4KiB free"),
        ("bit-rot, nodes: db1, bits: 1", "1 bit flips"),
        ("clock-jump, nodes: db1, offset: -1m30s", "90s back"),
        ("clock-drift, nodes: db1, drift: +2%", "2% fast"),
    ] {
        let all = in_words(&format!("schedule: [{{at: 1s, for: 2s, fault: {entry}}}]"));
        assert!(matches!(&all[..], [only] if only.contains(words)), "{entry}: {all:?}");
    }
}

#[test]
fn a_schedule_stands_alone_unless_faults_are_listed_too() {
    let schedule = "schedule: [{fault: power, nodes: [db1], at: 5s, for: 2s, on: before-fsync}]";
    let alone = planned(&load(schedule).unwrap());
    let trigger = Some(Trigger::new("db1", TriggerEvent::Before(CallKind::Fsync)));
    let plain = Fault::new(alone[0].effect.clone(), SinceReady(5 * SECOND), SinceReady(7 * SECOND));
    assert_eq!(alone, vec![Fault { trigger, fixed: true, ..plain }; 200]);
    let both = in_words(&format!("{schedule}, faults: {{kill: {{nodes: db2}}}}"));
    assert_eq!(both, ["kill db2", "power cut on db1"]);
}

#[test]
fn the_seed_draws_what_a_schedule_leaves_open() {
    let schedule = "schedule: [{fault: kill, at: 1s..3s, for: 1s}]";
    assert_eq!(in_words(schedule), ["kill db1", "kill db2", "kill db3"]);
    let starts =
        planned(&load(schedule).unwrap()).into_iter().map(|fault| fault.start_ns.0 / SECOND);
    assert_eq!(BTreeSet::from_iter(starts), [1, 2].into());
}

#[test]
fn drawn_faults_keep_to_their_settings() {
    assert_eq!(
        in_words("faults: {kill: {zones: east}}"),
        ["kill db1", "kill db1, db2", "kill db2"]
    );
    assert_eq!(in_words("faults: {kill: {scope: zone}}"), ["kill db1, db2", "kill db3"]);
    assert_eq!(in_words("faults: {kill: {scope: zone}}, max_down: 1"), ["kill db3"]);
    assert_eq!(in_words("faults: {partition: {groups: [[db1], [app]]}}"), ["partition db1 | app"]);
    let settings = "for: 2s..3s, on: [after-send, time], may_exit: true";
    let faults = planned(&load(&format!("faults: {{disk-full: {{{settings}}}}}")).unwrap());
    let lengths = 2 * SECOND..=3 * SECOND;
    assert!(faults.iter().all(|f| f.may_exit && lengths.contains(&(f.end_ns - f.start_ns))));
    let events = faults.iter().map(|fault| Some(fault.trigger.as_ref()?.event));
    assert_eq!(
        BTreeSet::from_iter(events),
        [None, Some(TriggerEvent::After(CallKind::Send))].into()
    );
}

#[test]
fn the_default_kinds_can_be_added_to_and_changed() {
    let mix =
        load("faults: {kill: {nodes: db1}, default: true, loss: 0, memory: }").unwrap().faults;
    use FaultKind::{BitRot, Clog, Kill, Loss, Memory};
    assert_eq!([Kill, Clog, Loss, Memory, BitRot].map(|kind| mix.weight(kind)), [3, 1, 0, 1, 0]);
    assert_eq!(load("faults: [default]").unwrap().faults, load("").unwrap().faults);
}

#[test]
fn a_list_from_the_command_line_keeps_the_settings_of_its_kinds() {
    let project = load(
        "faults: {kill: {weight: 0, nodes: db2}, delay: 1},
         schedule: [{fault: pause, nodes: db1, at: 1s, for: 1s}]",
    );
    let chosen = |list| {
        let mut project = project.as_ref().unwrap().clone();
        project.choose_faults(&Mix::parse_list(list).unwrap());
        planned(&project)
    };
    assert_eq!(chosen("none"), []);
    let words = chosen("kill").into_iter().map(|fault| fault.effect.to_string());
    assert_eq!(BTreeSet::from_iter(words), ["kill db2".to_owned()].into());
    assert_eq!(chosen("pause").iter().filter(|fault| fault.fixed).count(), 200);
}

#[test]
fn project_wide_settings_and_their_stored_form() {
    let project = load(
        "durability: strict, max_down: 2, quiet: 10s, faults: {loss: {probability: 1%..2%}},
         schedule: [{fault: clock-jump, at: 1s, for: 1s, offset: -5s..5s, on: [time, after-send]}]",
    );
    let project = project.unwrap();
    assert_eq!((project.durability, project.down_max), (Durability::Strict, Some(2)));
    assert_eq!(project.quiet_from_ns(60 * SECOND), 50 * SECOND);
    assert_eq!(load("quiet: 10%").unwrap().quiet_from_ns(60 * SECOND), 54 * SECOND);
    let stored = serde_json::to_string(&project).unwrap();
    assert_eq!(serde_json::from_str::<Project>(&stored).unwrap(), project);
}

/// `^` marks the place that the message must give.
#[test]
fn a_mistake_is_named_with_its_place() {
    for (marked, cause) in [
        ("faults: [kill, ^powr]", "unknown fault `powr`; the nearest is `power`"),
        ("faults: {^kil: 1}", "the nearest is `kill`"),
        ("faults: [^{kill: 1}]", "a map and not a list"),
        ("faults: {kill: ^-1}", "whole number"),
        ("faults: {kill: {^node: db1}}", "unknown setting `node`; the nearest is `nodes`"),
        (
            "faults: {kill: {^path: /data}}",
            "choose from weight, for, on, in, file, skip, nodes, racks, zones, scope, may_exit)",
        ),
        ("faults: {kill: {nodes: [^bd1]}}", "unknown node `bd1`; the nearest is `db1`"),
        ("faults: {kill: {racks: ^R2}}", "unknown rack `R2`; the nearest is `r2`"),
        ("faults: {kill: {zones: ^wset}}", "unknown zone `wset`; the nearest is `west`"),
        ("faults: {kill: {nodes: ^app}}", "has `faults: false`"),
        ("faults: {kill: {nodes: ^[]}}", "the list is empty"),
        ("faults: {kill: {^nodes: }}", "no value"),
        ("faults: {kill: {scope: ^racks}}", "unknown scope `racks`; the nearest is `rack`"),
        ("faults: {kill: {on: ^before_fsync}}", "the nearest is `before-fsync`"),
        ("faults: {kill: {for: ^5}}", "with a unit"),
        ("faults: {kill: {for: ^0s}}", "from 1ns to 365d"),
        ("faults: {kill: {for: ^5s..1s}}", "lower end"),
        ("faults: {kill: {for: ^[1s, 2s, 3s]}}", "a range such as"),
        ("faults: {kill: ^{scope: all}}, max_down: 2", "more nodes down at once than `max_down`"),
        ("faults: {loss: {probability: ^5}}", "from 0% to 100% (without `%`"),
        ("faults: {loss: {probability: ^-1%}}", "from 0% to 100%"),
        ("faults: {loss: {probability: ^1e99}}", "from 0% to 100%"),
        ("faults: {loss: {probability: ^NaN}}", "a fraction such as"),
        ("faults: {loss: {probability: ^0.0000001}}", "whole millionths"),
        ("faults: {loss: {port: ^70000}}", "from 1 to 65535"),
        ("faults: {loss: {peers: ^db9}}", "unknown node `db9`"),
        ("faults: {loss: ^{nodes: db1, peers: db1}}", "a node at each end"),
        ("faults: {bandwidth: {rate: ^10Mb}}", "bytes a second"),
        ("faults: {throttle: {speed: ^0%}}", "from 1% to 100%"),
        ("faults: {clock-drift: {drift: ^51%}}", "from -50% to 50%"),
        ("faults: {clock-jump: {offset: ^-11y}}", "from -3653d to 3653d"),
        ("faults: {disk-full: {path: ^data}}", "absolute path"),
        ("faults: {memory: {limit: 1MiB, headroom: ^1MiB}}", "not both"),
        (
            "faults: {partition: {shape: ^ring}}",
            "unknown shape `ring`; the nearest is `majorities-ring`",
        ),
        ("faults: {partition: ^{shape: majorities-ring}}", "at least 4 nodes"),
        ("faults: {partition: ^{shape: zone, nodes: app}}", "has a `zone`"),
        ("faults: {partition: {sides: ^3}}", "needs `shape: random`"),
        ("faults: {partition: {groups: ^[[db1]]}}", "two groups"),
        ("faults: {partition: {groups: [[db1], ^[db1]]}}", "`db1` is in two groups"),
        ("schedule: [^{at: 1s}]", "`fault` is missing"),
        ("schedule: [^{fault: kill, at: 1s}]", "`for` is missing"),
        ("schedule: [{fault: ^crash, at: 1s}]", "unknown fault `crash`"),
        ("schedule: [{fault: kill, ^weight: 2}]", "unknown setting `weight`"),
        ("schedule: [^{fault: kill, at: 300d, for: 300d}]", "after 365 days"),
        (
            "schedule: [^{fault: partition, at: 1s, for: 1s, zones: east, peers: [db1, db2]}]",
            "other side",
        ),
        ("durability: ^strikt", "the nearest is `strict`"),
        ("^max-down: 1", "the nearest is `max_down`"),
        ("quiet: ^101%", "from 0% to 100%"),
        ("quiet: ^10", "a duration or a share"),
    ] {
        let message = load(&marked.replace('^', "")).expect_err(marked).to_string();
        let place = format!("f:8:{}: x-elsewhen", 14 + marked.find('^').unwrap());
        assert!(message.starts_with(&place) && message.contains(cause), "{marked}: {message}");
    }
    let long = format!("schedule: [{}]", "{fault: kill, at: 1s, for: 1s}, ".repeat(1_001));
    assert!(load(&long).unwrap_err().to_string().contains("limit of 1000 entries"));
}
