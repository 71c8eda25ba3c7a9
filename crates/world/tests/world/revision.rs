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
    1,
    [
        "dc499312f3a49cd7be9cd11c5f0534ca",
        "3238f114aae1ac9b2c6267310796a8ff",
        "3879053da3ee34b3133a4a526733d5a3",
        "cfc171e15d705e9783cd93ca43e15d08",
        "ab2def804572e51dbfb76599a5396cb8",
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
