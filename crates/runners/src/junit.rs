//! JUnit XML, which most runners can write.

use roxmltree::{Document, Node};

use crate::{Failure, Results};

pub fn read(text: &str, results: &mut Results) {
    let Ok(document) = Document::parse(text) else { return };
    if !["testsuite", "testsuites"].contains(&document.root_element().tag_name().name()) {
        return;
    }
    results.has_runner = true;
    for case in document.descendants().filter(|it| it.has_tag_name("testcase")) {
        let parts = ["classname", "name"].iter().filter_map(|it| case.attribute(*it));
        let name = Vec::from_iter(parts.filter(|it| !it.is_empty())).join(".");
        let child = |tag| case.children().find(|it| it.has_tag_name(tag));
        match child("failure").or(child("error")) {
            Some(failure) => results.add(Failure::new(&name, message(failure).lines())),
            None if child("skipped").is_some() => {}
            None => _ = results.passed.insert(name),
        }
    }
}

/// The type of an exception says much, where its message is only "Read timed out".
fn message(failure: Node) -> String {
    let message = failure.attribute("message").or(failure.text()).unwrap_or_default();
    match failure.attribute("type").filter(|it| !it.is_empty() && !message.contains(it)) {
        Some(kind) => format!("{kind}: {message}"),
        None => message.into(),
    }
}
