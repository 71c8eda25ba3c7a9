//! The `spec` reporter of Node's test runner.

use crate::tap::OF_SUBTESTS;
use crate::{Event, nested};

pub fn event(line: &str) -> Option<Event<'_>> {
    if let Some(count) = line.strip_prefix("ℹ pass ") {
        return count.parse().ok().map(Event::Total);
    }
    let (mark, rest) = line.trim_start().strip_suffix("ms)")?.split_once(' ')?;
    let name = rest.rsplit_once(" (")?.0;
    match mark {
        "✔" => Some(Event::Passed(name)),
        "✖" => Some(Event::Failed(name, "")),
        _ => None,
    }
}

/// The summary at the end repeats each test with its error, but no group of tests.
pub fn message(lines: &[&str], _: usize, name: &str) -> Vec<String> {
    let last = lines.iter().rposition(|line| event(line) == Some(Event::Failed(name, "")));
    let error = last.into_iter().flat_map(|index| nested(lines, index));
    let error = error.take_while(|line| !line.trim_start().starts_with("at "));
    let error = Vec::from_iter(error.filter(|line| !line.trim().is_empty()).map(String::from));
    if error.is_empty() { vec![OF_SUBTESTS.into()] } else { error }
}
