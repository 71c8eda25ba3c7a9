//! Asynchronous I/O feels the disk's faults and its power cuts, while its caller goes on.

use std::collections::BTreeSet;

use super::power::cut_every_second;
use super::{alone, guest};

fn second_round(fault: &str) -> String {
    let trial = alone(guest("aio.py probe"), fault);
    let lines = trial.lines_of("a");
    assert_eq!((lines[0], lines[lines.len() - 1]), ("0.0 0.0 0.0", "0.0 0.0 0.0"), "{lines:?}");
    lines[1].into()
}

#[test]
#[ignore = "needs Python"]
fn a_request_is_slowed_stalled_or_failed() {
    for (fault, expected) in [
        ("disk-slow, stall: false, delay: 200ms, operations: [read, write]", "0.2 0.0 0.2"),
        ("disk-slow, stall: true, operations: [fsync]", "0.0 1.5 0.0"),
        ("disk-error, probability: 1, operations: [write, fsync, read]", "EIO EIO EIO"),
    ] {
        assert_eq!(second_round(fault), expected, "{fault}");
    }
}

#[test]
#[ignore = "needs Python"]
fn a_write_is_durable_only_if_a_sync_began_after_it_completed() {
    let trial = cut_every_second("aio.py survive", "standard", 12);
    let seen: BTreeSet<_> = trial.lines_of("a").into_iter().collect();
    for lost in ["completed lost", "raced lost"] {
        assert!(seen.contains(lost), "{seen:?}");
    }
    for kept in ["synced", "dsync"] {
        assert_eq!(seen.iter().filter(|it| it.starts_with(kept)).count(), 1, "{seen:?}");
        assert!(seen.contains(&*format!("{kept} new")), "{seen:?}");
    }
}
