//! The value at which a register starts.

use elsewhen_check::{ModelName, Spec, Verdict};
use rand::SeedableRng;
use rand_pcg::Pcg64Mcg;
use serde_json::{Value, json};

use crate::brute;
use crate::linear::Register;
use crate::story::Story;

fn spec(initial: Option<&str>) -> Spec {
    Spec { initial: initial.map(|it| it.parse().unwrap()), ..Spec::of(ModelName::CasRegister) }
}

/// Operations in a row, such as `ok write 1, fail cas [1,2]`, each perhaps with a key after it.
fn story(text: &str) -> Story {
    text.split(", ").fold(Story::default(), |story, operation| {
        let words: Vec<_> = operation.split(' ').collect();
        let value: Value = words[2].parse().unwrap();
        let mut story = story.ends(words[0], words[1], value.clone(), value);
        story.0.iter_mut().rev().take(2).for_each(|entry| entry["key"] = json!(words.get(3)));
        story
    })
}

fn holds(story: &Story, initial: Option<&str>) -> bool {
    *story.check_whole(&spec(initial)).verdict() == Verdict::Holds
}

#[test]
fn a_file_starts_at_what_no_write_explains() {
    for (text, start) in [
        ("ok read 0, ok read 0, ok write 1, ok read 1", "0"),
        ("ok cas [7,8], ok read 8", "7"),
        ("info write 1, ok read \"x\", ok read 1", "\"x\""),
        ("fail cas [3,0], ok read 0", "0"),
        ("info cas [0,3], ok read 3", "0"),
        ("ok write 1 a, ok read 0 b, ok read 0 c", "0"),
    ] {
        let checker = story(text).check_whole(&spec(None));
        assert_eq!(*checker.verdict(), Verdict::Holds, "{text}");
        assert!(checker.assumption().unwrap().contains(&format!("as {start},")), "{text}");
    }
    let overlapping = Story::default().add(0, "invoke", "read", Value::Null);
    let overlapping = overlapping.ok("write", json!(1), json!(1)).add(0, "ok", "read", json!(0));
    assert!(holds(&overlapping, None) && !holds(&overlapping, Some("nil")));
}

#[test]
fn sound_runs_from_zero_never_fail_and_are_rarely_in_doubt() {
    let mut doubts = 0;
    for seed in 0..2_000 {
        let (ops, _) = brute::run::<Register<5>>(&mut Pcg64Mcg::seed_from_u64(seed), 12, 0);
        let text = brute::story(&ops).text().replace("null", "0");
        let story = Story(text.lines().map(|line| line.parse().unwrap()).collect());
        assert!(holds(&story, Some("0")));
        match story.check_whole(&spec(None)).verdict() {
            Verdict::Holds => {}
            Verdict::Unknown(reason) => doubts += u32::from(reason.contains("--initial")),
            Verdict::Broken(witness) => panic!("{}\n{text}", witness.text),
        }
    }
    assert!((1..60).contains(&doubts), "{doubts}");
}

#[test]
fn an_unknown_start_excuses_no_other_read() {
    for text in [
        "ok read 0, ok read 1",
        "ok read null, ok read 0",
        "ok read 0, ok read null",
        "ok write 1, ok read 0",
        "ok read 0, ok write 1, ok read 0",
        "fail write 1, ok read 1",
        "fail cas [null,1], ok read 1",
        "info write 1, ok read 1, ok write 2, ok read 1",
        "ok read null a, ok write 1 a, ok read 1 b",
    ] {
        let checker = story(text).check_whole(&spec(None));
        assert!(matches!(checker.verdict(), Verdict::Broken(_)), "{text}");
    }
}

#[test]
fn a_recorded_register_starts_as_nil_unless_it_is_told() {
    let story = story("ok read 0");
    assert!(matches!(story.check_growing(&spec(None)).verdict(), Verdict::Broken(_)));
    assert!(matches!(story.check_cut_off(&spec(None)).verdict(), Verdict::Broken(_)));
    let is_valid = |initial| story.witness_by(&spec(Some(initial))).is_none();
    assert_eq!(["0", "0N", "nil", "null", "1"].map(is_valid), [true, true, false, false, false]);
}

#[test]
fn a_stored_spec_opens_with_or_without_a_start() {
    let old = json!({"model": "cas-register", "level": "strict-serializable", "total": null,
        "allows_negative": false, "splits_keys": false});
    assert_eq!(serde_json::from_value::<Spec>(old.clone()).unwrap(), spec(None));
    assert_eq!(json!(spec(None)), old);
    for spec in ["nil", "[1 :a]", "\"0\""].map(|it| spec(Some(it))) {
        assert_eq!(serde_json::from_value::<Spec>(json!(spec)).unwrap(), spec);
    }
}
