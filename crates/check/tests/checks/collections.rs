use elsewhen_check::ModelName::{Bank, Counter, Set, SetFull};
use elsewhen_check::{Spec, Verdict};
use rand::Rng;
use rand_pcg::Pcg64Mcg;
use serde_json::{Value, json};

use crate::brute::{self, Request, Subject};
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
fn a_set_needs_a_read() {
    for model in [Set, SetFull] {
        assert!(matches!(adds().check_whole(&Spec::of(model)).verdict(), Verdict::Unknown(_)));
    }
}

#[test]
fn only_the_last_read_of_a_whole_test_must_have_later_adds() {
    let story = read(adds(), json!([1])).ok("add", json!(8), json!(8));
    let whole = story.check_whole(&Spec::of(Set));
    assert!(matches!(whole.verdict(), Verdict::Broken(it) if it.text.contains("without 8")));
    assert_eq!(*story.check_growing(&Spec::of(Set)).verdict(), Verdict::Holds);
    assert_eq!(*story.check_cut_off(&Spec::of(Set)).verdict(), Verdict::Holds);
    assert_eq!(story.anomaly(SetFull), None);
}

#[test]
fn an_element_may_still_come_after_a_cut() {
    for spec in [Set, SetFull].map(Spec::of) {
        let late = read(adds(), json!([]));
        assert!(matches!(late.check_growing(&spec).verdict(), Verdict::Broken(_)));
        assert!(matches!(late.check_cut_off(&spec).verdict(), Verdict::Unknown(_)));
        assert_eq!(*read(late, json!([1])).check_cut_off(&spec).verdict(), Verdict::Holds);
    }
}

/// The numbers that were added. It is read as a counter if `SUMS`, and otherwise as a set.
#[derive(Clone, Default)]
struct Added<const SUMS: bool>(Vec<i64>);

impl<const SUMS: bool> Subject for Added<SUMS> {
    fn draw(&self, random: &mut Pcg64Mcg, unique: usize) -> Request {
        if random.random() { ("add", json!(unique as i64 - 10)) } else { ("read", Value::Null) }
    }

    fn apply(&mut self, (f, input): &Request) -> Option<Value> {
        self.0.extend(input.as_i64());
        Some(match *f {
            "add" => input.clone(),
            _ if SUMS => json!(self.0.iter().sum::<i64>()),
            _ => json!(self.0),
        })
    }
}

/// How much has moved from the first of two accounts to the second.
#[derive(Clone, Default)]
struct Moved(i64);

impl Subject for Moved {
    fn draw(&self, random: &mut Pcg64Mcg, _: usize) -> Request {
        let amount = random.random_range(-5..=5);
        if amount % 2 == 0 { ("read", Value::Null) } else { ("transfer", json!(amount)) }
    }

    fn apply(&mut self, (_, amount): &Request) -> Option<Value> {
        self.0 = Some(self.0 + amount.as_i64().unwrap_or(0)).filter(|it| (0..=9).contains(it))?;
        Some(json!([9 - self.0, self.0]))
    }
}

#[test]
fn a_sound_run_may_be_cut_off_anywhere() {
    brute::accept_cut_off::<Added<true>>(&Spec::of(Counter));
    brute::accept_cut_off::<Added<false>>(&Spec::of(Set));
    brute::accept_cut_off::<Added<false>>(&Spec::of(SetFull));
    brute::accept_cut_off::<Moved>(&Spec::of(Bank));
}
