//! samples/format-1 is what `explore` wrote for samples/source. It is never edited or written
//! again: users keep such files, and every later release must open them whole.

use std::fs;

use elsewhen_search::{Analysis, Explanation, Finding, Saved};
use serde_json::Value;

use crate::test_dir::TestDir;

pub const SAMPLE: &str = "format-1/no-service-crashes-or-exits-non-zero.json";

/// Later releases may add fields.
fn keeps(now: &Value, then: &Value) -> bool {
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => {
            then.iter().all(|(key, then)| now.get(key).is_some_and(|now| keeps(now, then)))
        }
        (Value::Array(now), Value::Array(then)) => {
            now.len() == then.len() && now.iter().zip(then).all(|(now, then)| keeps(now, then))
        }
        _ => now == then,
    }
}

#[test]
fn format_1_opens_whole() {
    let dir = TestDir::with("samples/format-1");
    let mut opened = serde_json::to_value(Finding::read(&dir.path(SAMPLE)).unwrap()).unwrap();
    assert!(keeps(&opened, &dir.json(SAMPLE)));
    opened["project"]["services"][0].as_object_mut().unwrap().remove("volumes");
    assert!(!keeps(&opened, &dir.json(SAMPLE)));
}

#[test]
fn an_analysis_of_format_1_opens_whole() {
    let dir = TestDir::with("samples/format-1");
    let finding = Finding::read(&dir.path(SAMPLE)).unwrap();
    let opened = Analysis::read_beside(&finding, &dir.path(SAMPLE)).unwrap().unwrap();
    let stored = dir.json(&SAMPLE.replace(".json", ".cause.json"));
    assert!(keeps(&serde_json::to_value(opened).unwrap(), &stored));
}

/// This sample has every part: a story, a twin, a lost file and a hang.
#[test]
fn an_explanation_of_format_1_opens_whole() {
    let dir = TestDir::with("samples/explanation-1");
    let path = dir.path("explanation-1/deadlock.json");
    let opened = Explanation::read_beside(&Finding::read(&path).unwrap(), &path).unwrap().unwrap();
    let stored = dir.json("explanation-1/deadlock.why.json");
    assert!(keeps(&serde_json::to_value(opened).unwrap(), &stored));
}

#[test]
fn a_search_state_of_format_1_opens_whole() {
    let mut stored =
        TestDir::with("samples/format-1").json("format-1/run.state.json")["search"].take();
    let opened: Saved = serde_json::from_value(stored.clone()).unwrap();
    // These only steer a search, which starts afresh on a new machine revision.
    stored["archive"].as_object_mut().unwrap().remove("favour");
    stored["spending"].as_object_mut().unwrap().retain(|key, _| key.contains("broad"));
    assert!(keeps(&serde_json::to_value(opened).unwrap(), &stored));
}

#[test]
fn a_run_folder_of_format_1_keeps_its_verdict() {
    let ran = TestDir::with("samples/format-1").run("report format-1 --format junit");
    ran.prints("<failure ").never_says("<error ");
}

#[test]
fn format_1_shows_its_failure_on_a_later_revision() {
    let dir = TestDir::with("samples/format-1");
    dir.edit_json(SAMPLE, |finding| finding["machine_revision"] = 0.into());
    dir.run(&format!("replay {SAMPLE}")).exits(1).prints("exited with status 1");
}

#[test]
fn a_finding_survives_a_windows_editor() {
    let dir = TestDir::with("samples/format-1");
    let text = fs::read_to_string(dir.path(SAMPLE)).unwrap();
    dir.write("saved.json", format!("\u{feff}{}", text.replace('\n', "\r\n")));
    let [saved, original] =
        ["saved.json", SAMPLE].map(|name| Finding::read(&dir.path(name)).unwrap());
    assert_eq!(saved, original);
}
