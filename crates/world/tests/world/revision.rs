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
    3,
    [
        "08d7552f0ea491309cd84ae136c2fba6",
        "79be8905dbcd5431ffb2218d01f95be3",
        "44b57b5ad63df5fcdda951c6f4bc8c1d",
        "2f3d3b284de80767432f52b2c3c55253",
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
