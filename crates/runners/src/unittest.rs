//! Python's `unittest`.

use crate::{Event, before, indent};

pub fn event(line: &str) -> Option<Event<'_>> {
    let name = |text| Some(before(text, " (")).filter(|it| it.starts_with("test") && *it != text);
    if let Some(text) = line.strip_prefix("FAIL: ").or(line.strip_prefix("ERROR: ")) {
        Some(Event::Failed(name(text)?, ""))
    } else if let Some(text) = line.strip_suffix(" ... ok") {
        name(text).map(Event::Passed)
    } else {
        let (count, rest) = line.strip_prefix("Ran ")?.split_once(" test")?;
        rest.contains(" in ").then_some(Event::Total(count.parse().ok()?))
    }
}

/// What follows the last traceback of the test's section.
pub fn message(lines: &[&str], index: usize, _: &str) -> Vec<String> {
    let is_rule = |line: &str| line.starts_with("=====") || line.starts_with("-----");
    let section = Vec::from_iter(lines.iter().skip(index + 2).take_while(|line| !is_rule(line)));
    let last =
        section.iter().rposition(|line| line.starts_with("Traceback ")).map_or(0, |it| it + 1);
    let exception = section[last..].iter().skip_while(|line| indent(line) > 0);
    exception.map(|line| line.to_string()).collect()
}
