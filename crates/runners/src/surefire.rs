//! Maven's Surefire and Failsafe.

use crate::{Event, before};

pub fn event(line: &str) -> Option<Event<'_>> {
    let levels = ["[INFO] ", "[WARNING] ", "[ERROR] "];
    let text = levels.iter().find_map(|level| line.strip_prefix(level))?;
    if let Some(counts) = text.strip_prefix("Tests run: ") {
        let count = |rest: &str| before(rest, ",").parse::<u64>().ok();
        let ran = count(counts)?.saturating_sub(count(counts.split_once("Skipped: ")?.1)?);
        Some(match counts.rsplit_once("- in ") {
            Some((_, name)) if ran > 0 => Event::Group { name, has_passed: !text.contains("<<<") },
            _ => Event::Total(ran),
        })
    } else if text.ends_with("<<< FAILURE!") || text.ends_with("<<< ERROR!") {
        Some(Event::Failed(before(text, " "), ""))
    } else if text == "No tests to run." || text == "Tests are skipped." {
        Some(Event::Total(0))
    } else {
        text.strip_prefix("Running ").filter(|class| !class.contains(' ')).map(|_| Event::Begin)
    }
}

/// The exception, without its stack.
pub fn message(lines: &[&str], index: usize, _: &str) -> Vec<String> {
    let goes_on = |line: &&&str| !line.starts_with("\tat ") && !line.starts_with('[');
    lines[index + 1..].iter().take_while(goes_on).map(|line| line.to_string()).collect()
}
