//! Findings replay only while a machine revision keeps its timelines.
//!
//! `golden/tour` is built from `golden/tour.c` and committed, because the digests depend on its
//! every byte. It needs nothing else of the host. The faults are stored as a finding stores them,
//! since the planner may change.

use elsewhen_world::MACHINE_REVISION;

use crate::story::try_tell;

const SECONDS: u64 = 20;
const COMPOSE: &str = "
x-node: &node {image: host, volumes: ['./golden:/golden'], command: /golden/tour}
services: {a: *node, b: *node, c: *node}
";

const RECORDED: (u32, [&str; 5]) = (
    2,
    [
        "55fa7181b892bffc1b8ee64139bf2fb6",
        "79be8905dbcd5431ffb2218d01f95be3",
        "18f7fc1bc07ca55fd6dcac916a39c087",
        "6af01338251bf73b7a716ee614778760",
        "00e00c92f451addbba1702fafa3b99ed",
    ],
);

#[test]
fn timelines_change_only_with_the_revision() {
    let plans: Vec<_> = include_str!("golden/faults.jsonl").lines().collect();
    let digests = <[_; 5]>::try_from(plans).unwrap().map(|plan| {
        let faults = serde_json::from_str(plan).unwrap();
        let story = try_tell(COMPOSE, SECONDS, faults).unwrap();
        assert!(story.lines_of("a").len() > 20 && story.exit_failure().is_none());
        story.outcome.digest
    });
    assert_eq!(
        (MACHINE_REVISION, digests.each_ref().map(String::as_str)),
        RECORDED,
        "guests can tell the difference: raise MACHINE_REVISION, then record the new digests"
    );
}
