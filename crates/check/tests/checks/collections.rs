use elsewhen_check::ModelName::{Bank, Counter, Set, SetFull};
use elsewhen_check::{Spec, Verdict};
use serde_json::{Value, json};

use crate::story::Story;

fn read(story: Story, value: Value) -> Story {
    story.ok("read", Value::Null, value)
}

/// 1 is added, 2 may be, and 4 is not.
fn adds() -> Story {
    let add = |story: Story, (kind, n)| story.ends(kind, "add", json!(n), json!(n));
    [("ok", 1), ("info", 2), ("fail", 4)].into_iter().fold(Story::default(), add)
}

#[test]
fn a_bank_keeps_its_total_and_its_accounts() {
    let start = read(Story::default(), json!({"a": 5, "b": 5}));
    for (balances, anomaly) in [
        (json!({"a": 0, "b": 10}), None),
        (json!({"a": 5, "b": 6}), Some("wrong total")),
        (json!({"a": -1, "b": 11}), Some("negative balance")),
        (json!({"a": 10}), Some("wrong accounts")),
        (json!({"a": 10, "b": null}), Some("nil balance")),
    ] {
        assert_eq!(read(start.clone(), balances).anomaly(Bank), anomaly);
    }
    let overdrawn = read(Story::default(), json!([-1, 11]));
    let spec = |total| Spec { total: Some(total), allows_negative: true, ..Spec::of(Bank) };
    assert_eq!([10, 11].map(|total| overdrawn.witness_by(&spec(total)).is_some()), [false, true]);
}

#[test]
fn a_counter_lies_between_the_sure_adds_and_the_possible_ones() {
    let anomalies = [0, 1, 3, 4].map(|value| read(adds(), json!(value)).anomaly(Counter));
    assert_eq!(anomalies, [Some("read too low"), None, None, Some("read too high")]);
    let overlapping = adds().add(0, "invoke", "add", json!(-5));
    let is_valid = |value| read(overlapping.clone(), json!(value)).anomaly(Counter).is_none();
    assert_eq!([-5, -4, 3].map(is_valid), [false, true, true]);
}

#[test]
fn sets_keep_what_was_added_and_nothing_else() {
    const LOST: Option<&str> = Some("lost element");
    const STRAY: Option<&str> = Some("unexpected element");
    for (reads, anomalies) in [
        (json!([[1]]), [None, None]),
        (json!([[], [1, 2]]), [None, None]),
        (json!([[1], [2]]), [LOST, LOST]),
        (json!([[1, 2], [1]]), [None, LOST]),
        (json!([[1, 4]]), [STRAY, STRAY]),
        (json!([[1, 9], [1]]), [None, STRAY]),
        (json!([[1, 1]]), [None, Some("duplicate element")]),
    ] {
        let story = reads.as_array().unwrap().iter().cloned().fold(adds(), read);
        assert_eq!([Set, SetFull].map(|model| story.anomaly(model)), anomalies, "{reads}");
    }
}

#[test]
fn a_set_owes_nothing_to_a_later_add_and_needs_a_read() {
    for model in [Set, SetFull] {
        assert_eq!(read(adds(), json!([1])).ok("add", json!(8), json!(8)).anomaly(model), None);
        assert!(matches!(adds().check_whole(&Spec::of(model)).verdict(), Verdict::Unknown(_)));
    }
}
