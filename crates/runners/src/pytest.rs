//! pytest, at any verbosity, and with xdist.

use crate::{Event, before, count_before, plain};

pub fn event(line: &str) -> Option<Event<'_>> {
    if line.trim_start_matches("collecting ... ").starts_with("collected ")
        && line.contains(" item")
    {
        return Some(Event::Begin);
    }
    // xdist puts the worker and the progress first.
    let text = line.strip_prefix("[gw").and_then(|it| it.split_once("%] ")).map_or(line, |it| it.1);
    let (first, rest) = text.split_once(' ')?;
    match first {
        "PASSED" if is_test(rest) => Some(Event::Passed(rest)),
        "FAILED" | "ERROR" if is_test(rest) => {
            let (name, message) = rest.split_once(" - ").unwrap_or((rest, ""));
            Some(Event::Failed(name, message))
        }
        _ if is_test(text) => verbose(text),
        _ if first.ends_with(".py") && rest.ends_with("%]") => {
            let marks = before(rest, " ");
            let is_clean = marks.contains('.') && marks.chars().all(|mark| ".sxX".contains(mark));
            is_clean.then_some(Event::Group { name: first, has_passed: true })
        }
        _ => totals(line),
    }
}

/// Without `-v`, each test gets one letter as it ends, and no line.
pub fn is_failure_mark(written: &[u8]) -> bool {
    written.len() < 20 && matches!(&*plain(&String::from_utf8_lossy(written)), "F" | "E")
}

fn is_test(text: &str) -> bool {
    before(text, " ").contains(".py::")
}

fn verbose(line: &str) -> Option<Event<'_>> {
    let text = match line.ends_with("%]") {
        true => line.rsplit_once('[')?.0.trim_end(),
        false => line,
    };
    match text.rsplit_once(' ')? {
        (name, "PASSED") => Some(Event::Passed(name)),
        (name, "FAILED" | "ERROR") => Some(Event::Failed(name, "")),
        _ => None,
    }
}

/// Such as "2 failed, 3 passed in 0.03s".
fn totals(line: &str) -> Option<Event<'_>> {
    const WORDS: [&str; 9] = [
        "passed",
        "failed",
        "skipped",
        "deselected",
        "xfailed",
        "xpassed",
        "warning",
        "error",
        "rerun",
    ];
    let (counts, time) = line.trim_matches(['=', ' ']).rsplit_once(" in ")?;
    before(time, " ").strip_suffix('s')?.parse::<f64>().ok()?;
    let is_count = |part: &str| {
        part.split_once(' ').is_some_and(|(number, word)| {
            number.parse::<u64>().is_ok() && WORDS.iter().any(|it| word.contains(it))
        })
    };
    (counts == "no tests ran" || counts.split(", ").all(is_count)).then(|| {
        Event::Total([" passed", " failed"].iter().filter_map(|it| count_before(counts, it)).sum())
    })
}

/// The last run of lines that are marked `E`, in the section that has the test's name.
pub fn message(lines: &[&str], _: usize, name: &str) -> Vec<String> {
    let title = name.split_once("::").map_or(name, |it| it.1).replace("::", ".");
    let heading = |line: &&str| {
        let text = line.strip_prefix('_')?.trim_matches('_').trim();
        let has_words = line.ends_with('_') && text.contains(char::is_alphanumeric);
        has_words.then(|| text == title || text.ends_with(&format!(" of {title}")))
    };
    let section = lines.iter().skip_while(|line| heading(line) != Some(true)).skip(1);
    let section = section.take_while(|line| heading(line).is_none() && !line.starts_with("=="));
    let section = Vec::from_iter(section);
    let mut marked = section.split(|line| !line.starts_with("E ")).filter(|run| !run.is_empty());
    let is_plain = |line: &&str| !line.trim_start().starts_with(['+', '-', '?']);
    let last = marked.next_back().unwrap_or_default();
    last.iter().map(|line| &line[1..]).filter(is_plain).map(String::from).collect()
}
