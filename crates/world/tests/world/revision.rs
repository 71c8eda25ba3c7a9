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
        "dc499312f3a49cd7be9cd11c5f0534ca",
        "3238f114aae1ac9b2c6267310796a8ff",
        "3879053da3ee34b3133a4a526733d5a3",
        "cfc171e15d705e9783cd93ca43e15d08",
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
