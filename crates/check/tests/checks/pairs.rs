//! Histories of Jepsen's independent tests, when the spec does not say that they are.

use elsewhen_check::ModelName::{CasRegister, Counter, Kv, Mutex, Set};
use elsewhen_check::{Checker, History, Spec, Verdict};
use serde_json::{Value, json};

use crate::story::{STEPS, Story};

#[test]
fn pairs_are_refused_and_not_failed() {
    let cas = json!(["cas", [1, [3, 4]], [1, [3, 4]]]);
    for (model, operations) in [
        (CasRegister, json!([["write", [1, 3], [1, 3]], ["read", [2, null], [2, null]]])),
        (CasRegister, json!([["write", [1, 3], [1, 3]], cas])),
        (Kv, json!([["put", ["a", "x"], ["a", "x"]], ["get", ["b", null], ["b", ""]]])),
        (Mutex, json!([["acquire", [1, null], [1, null]], ["acquire", [2, null], [2, null]]])),
        (Set, json!([["add", [1, 3], [1, 3]], ["read", [1, null], [1, [3]]]])),
        (Counter, json!([["add", [1, 3], [1, 3]]])),
    ] {
        let story = operations.as_array().unwrap().iter().fold(Story::default(), |story, it| {
            story.ok(it[0].as_str().unwrap(), it[1].clone(), it[2].clone())
        });
        let spec = Spec::of(model);
        let history = History::parse(&story.text(), &spec).unwrap();
        let cause = Checker::new(&spec, STEPS).advance(&history).unwrap_err().cause;
        assert!(cause.contains("[key value]"), "{cause}");
        assert_eq!(cause.contains("--independent"), model.has_keys());
        if model.has_keys() {
            assert_eq!(story.witness_by(&Spec { splits_keys: true, ..spec }), None);
        }
    }
}

#[test]
fn a_register_that_holds_pairs_or_only_swaps_can_still_fail() {
    let same = |story: Story, f, value: Value| story.ok(f, value.clone(), value);
    let pairs =
        same(Story::default(), "write", json!([1, 3])).ok("read", Value::Null, json!([2, 3]));
    let swaps = same(same(Story::default(), "cas", json!([null, 1])), "cas", json!([2, 3]));
    for story in [pairs, swaps] {
        assert!(matches!(story.check_whole(&Spec::of(CasRegister)).verdict(), Verdict::Broken(_)));
    }
}
