//! The model of docs/disk.md: what a power cut must keep, and that it takes all that it may.

use std::collections::{BTreeMap, BTreeSet};

use super::{cluster, guest, shell};
use crate::story::Story;

const CUTS: u64 = 80;
const DURABLE: [&str; 6] = ["fsync", "fdatasync", "o_sync", "rwf_dsync", "msync", "committed"];

fn cut_every_second(program: &str, durability: &str) -> Story {
    let cuts = (1..=CUTS).map(|at| format!("{{fault: power, at: {at}s, for: 1ms}}"));
    let schedule = cuts.collect::<Vec<_>>().join(", ");
    let extension = format!("durability: {durability}, schedule: [{schedule}]");
    let story = cluster(&[guest(program)], &extension, CUTS + 1);
    assert_eq!(story.exit_failure(), None, "{:?}", story.lines_of("a").last());
    story
}

/// Each of the program's changes, with all the states in which the cuts left it.
fn assert_survivors(durability: &str, expected: [(&str, &str); 7]) {
    let story = cut_every_second("survivors.py", durability);
    let mut seen = BTreeMap::<_, BTreeSet<_>>::new();
    for line in story.lines_of("a") {
        let (change, state) = line.split_once(' ').unwrap();
        seen.entry(change).or_default().insert(state);
    }
    let expected = DURABLE.map(|change| (change, "new")).into_iter().chain(expected);
    assert_eq!(
        seen,
        expected.map(|(change, states)| (change, states.split(' ').collect())).collect()
    );
}

#[test]
fn the_strict_model_keeps_only_what_posix_promises() {
    assert_survivors(
        "strict",
        [
            ("overwrite", "old mixed new"),
            ("store", "old mixed new"),
            ("append", "empty prefix torn holes new"),
            ("created", "absent new"),
            ("renamed", "old new"),
            ("replaced", "old empty torn holes new"),
            ("order", "kept broken"),
        ],
    );
}

#[test]
fn the_standard_model_keeps_appends_and_names_in_order() {
    assert_survivors(
        "standard",
        [
            ("overwrite", "old mixed new"),
            ("store", "old mixed new"),
            ("append", "empty prefix torn new"),
            ("created", "new"),
            ("renamed", "old new"),
            ("replaced", "old empty torn new"),
            ("order", "kept"),
        ],
    );
}

#[test]
fn the_gentle_model_keeps_whole_changes_in_order() {
    assert_survivors(
        "gentle",
        [
            ("overwrite", "old new"),
            ("store", "old new"),
            ("append", "empty prefix new"),
            ("created", "new"),
            ("renamed", "old new"),
            ("replaced", "old new"),
            ("order", "kept"),
        ],
    );
}

#[test]
fn random_changes_end_in_a_state_that_a_disk_could_hold() {
    for durability in ["strict", "standard", "gentle"] {
        let story = cut_every_second("shuffle.py", durability);
        assert_eq!(story.lines_of("a").len() as u64, CUTS);
        assert!(story.lines_of("a").contains(&"file damaged"));
    }
}

#[test]
fn old_writes_are_durable_except_in_the_strict_model() {
    let script = "cat f* 2>&- | wc -l; for n in $$(seq 20); do echo > f$$n; done; sleep 100";
    for (durability, keeps_all) in [("standard", true), ("strict", false)] {
        let extension =
            format!("durability: {durability}, schedule: [{{fault: power, at: 36s, for: 1s}}]");
        let story = cluster(&[shell(script)], &extension, 38);
        assert_eq!(story.lines_of("a")[1] == "20", keeps_all);
        assert_eq!(story.outcome.lost_writes.is_empty(), keeps_all);
    }
}

#[test]
fn the_outcome_lists_what_was_lost_even_after_a_kill() {
    let script =
        "touch log; sync; wc -c < log; for n in $$(seq 50); do echo abc >> log; done; sleep 9";
    let schedule = "schedule: [{fault: kill, at: 1s, for: 2s}, {fault: power, at: 2s, for: 2s}]";
    let story = cluster(&[shell(script)], schedule, 5);
    assert_eq!(story.times_of("restarted"), [4.0]);
    let kept: usize = story.lines_of("a")[1].parse().unwrap();
    let lost = story.outcome.lost_writes.iter().map(|it| format!("{}: {}", it.path, it.what));
    let expected = (kept..200)
        .step_by(4)
        .map(|start| format!("/data/log: the write of bytes {start} to {} was lost", start + 4));
    assert!(kept < 200);
    assert_eq!(lost.collect::<Vec<_>>(), expected.collect::<Vec<_>>());
}
