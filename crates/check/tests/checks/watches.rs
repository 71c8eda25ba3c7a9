use elsewhen_check::{ModelName, Spec, Verdict};
use serde_json::{Value, json};

use crate::etcd::{kv, put, two_puts};
use crate::story::Story;

/// Revision 4 puts a = 3 and b = 1, and revision 5 puts c = 1.
fn writes() -> Story {
    let steps = json!([{"put": {"key": "a", "value": "3"}}, {"put": {"key": "b", "value": "1"}}]);
    put(two_puts().ok("txn", json!({"then": steps}), json!({"revision": 4})), "c", "1", 5)
}

fn event(key: &str, value: &str, revision: i64) -> Value {
    json!({"key": key, "value": value, "revision": revision, "is_create": value == "1"})
}

fn with(mut event: Value, field: &str, value: Value) -> Value {
    event[field] = value;
    event
}

/// The properties that fail when a watch of a and b hears lists of events and numbers of progress.
fn failures(story: Story, start: i64, heard: &Value) -> Vec<String> {
    let opened = story.add(0, "info", "watch", json!({"key": "a", "end": "c", "revision": start}));
    let hear = |story: Story, it: &Value| {
        story.add(0, "info", if it.is_array() { "events" } else { "progress" }, it.clone())
    };
    let (story, spec) =
        (heard.as_array().unwrap().iter().fold(opened, hear), Spec::of(ModelName::Etcd));
    let [whole, grown] = [story.check_whole(&spec), story.check_growing(&spec)].map(|checker| {
        let failed = checker.properties().iter().filter(|(_, verdict)| *verdict != Verdict::Holds);
        failed.map(|(name, _)| name.clone()).collect::<Vec<_>>()
    });
    assert_eq!(whole, grown);
    whole
}

#[test]
fn each_guarantee_fails_alone() {
    let [a1, a2, a3, b1] = [("a", "1", 2), ("a", "2", 3), ("a", "3", 4), ("b", "1", 4)]
        .map(|it| event(it.0, it.1, it.2));
    let previous = |kv| with(a2.clone(), "previous", kv);
    for (start, heard, word) in [
        (1, json!([[a1, previous(kv("1", 2, 1))], 3, [a3, b1], 5]), None),
        (0, json!([3, [a3, b1]]), None),
        (9, json!([5]), None),
        (4, json!([[a3, b1], [event("c", "1", 5)]]), Some("filter")),
        (2, json!([[a2], [a1]]), Some("ordered")),
        (2, json!([[a1], [a1]]), Some("unique")),
        (4, json!([[a3], [b1]]), Some("atomic")),
        (2, json!([3, [a1, a2]]), Some("bookmarkable")),
        (2, json!([[a1, a2], 2]), Some("bookmarkable")),
        (2, json!([[a2]]), Some("resumable")),
        (3, json!([[a1, a2]]), Some("resumable")),
        (2, json!([[a1], [a3, b1]]), Some("reliable")),
        (0, json!([[a1], 3]), Some("reliable")),
        (0, json!([[event("a", "2", 2)]]), Some("reliable")),
        (0, json!([[event("a", "9", 6)]]), Some("reliable")),
        (0, json!([[with(a2.clone(), "is_create", json!(true))]]), Some("create")),
        (0, json!([[with(a1.clone(), "is_create", json!(false))]]), Some("create")),
        (0, json!([[previous(kv("2", 2, 1))]]), Some("previous")),
        (0, json!([[previous(kv("1", 2, 2))]]), Some("previous")),
    ] {
        let failed = failures(writes(), start, &heard);
        let is_right =
            failed.len() == word.iter().count() && word.is_none_or(|it| failed[0].contains(it));
        assert!(is_right, "{heard}: {failed:?}");
    }
}

#[test]
fn a_watch_that_misleads_the_search_takes_the_blame() {
    let unanswered = json!({"key": "b", "value": "1"});
    let story = put(two_puts().ends("info", "put", unanswered, Value::Null), "c", "1", 5);
    assert_eq!(failures(story.clone(), 4, &json!([[event("b", "1", 4)]])), [""; 0]);
    let deleted = json!([[{"key": "a", "revision": 4}]]);
    assert_eq!(failures(story, 4, &deleted), ["etcd's watches are reliable"]);
}
