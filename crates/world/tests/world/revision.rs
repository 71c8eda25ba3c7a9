//! Findings replay only while a machine revision keeps its timelines.
//!
//! `golden/tour` is built from `golden/tour.c` and committed, because the digests depend on its
//! every byte. It needs nothing else of the host.

use elsewhen_faults::{Mix, Planner, Target};
use elsewhen_world::MACHINE_REVISION;

use crate::story::{SECOND, try_tell};

const SECONDS: u64 = 20;
const COMPOSE: &str = "
x-node: &node {image: host, volumes: ['./golden:/golden'], command: /golden/tour}
services: {a: *node, b: *node, c: *node}
";

const RECORDED: (u32, [&str; 4]) = (
    1,
    [
        "0a504f76ddba9d793e7408de0e7d92c1",
        "58b45531c51dda15a05634c8bc467325",
        "dd53a72057fcc4c2287728ecead20ca8",
        "320e824eab2c3083fc51c36875e72f11",
    ],
);

#[test]
fn timelines_change_only_with_the_revision() {
    let targets = ["a", "b", "c"].map(Target::new);
    let digests = [0, 1, 2, 3].map(|seed| {
        let faults = Planner::new(&Mix::default(), targets.to_vec()).plan(seed, SECONDS * SECOND);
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
