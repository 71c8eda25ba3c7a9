//! `cargo test`, and cargo-nextest.

use crate::{Event, count_before};

pub fn event(line: &str) -> Option<Event<'_>> {
    let test = |result| line.strip_prefix("test ")?.strip_suffix(result);
    if let Some(name) = test(" ... ok") {
        Some(Event::Passed(name))
    } else if let Some(name) = test(" ... FAILED").or(line.strip_suffix(" --- FAILED")) {
        Some(Event::Failed(name, ""))
    } else if let Some(counts) = line.strip_prefix("test result: ") {
        Some(Event::Total(count_before(counts, " passed")? + count_before(counts, " failed")?))
    } else if line.strip_prefix("running ").is_some_and(counts_tests) {
        Some(Event::Begin)
    } else {
        nextest(line.trim_start())
    }
}

fn counts_tests(text: &str) -> bool {
    text.split_once(" test").is_some_and(|(number, _)| number.parse::<u64>().is_ok())
}

/// Its lines are such as "PASS [   0.013s] (1/2) crate tests::name".
fn nextest(line: &str) -> Option<Event<'_>> {
    if line.strip_prefix("Starting ").is_some_and(|it| counts_tests(it) && it.contains(" across "))
    {
        return Some(Event::Begin);
    }
    let (status, rest) = line.split_once(" [")?;
    let (time, rest) = rest.split_once("s] ")?;
    time.trim().parse::<f64>().ok()?;
    let name = rest.rsplit(' ').next()?;
    match status {
        "PASS" | "LEAK" => Some(Event::Passed(name)),
        "FAIL" | "TIMEOUT" | "SIGABRT" | "SIGSEGV" => Some(Event::Failed(name, "")),
        "Summary" => Some(Event::Total(count_before(rest, " test")?)),
        _ => None,
    }
}

/// The first panic in the test's output, which may be that of a thread which it started.
pub fn message(lines: &[&str], index: usize, name: &str) -> Vec<String> {
    let (heading, own) = (format!("---- {name} stdout ----"), format!("thread '{name}'"));
    let lines = Vec::from_iter(lines.iter().map(|line| line.trim()));
    let start = lines.iter().position(|line| *line == heading);
    let start = start.or(lines.iter().position(|line| line.starts_with(&own))).unwrap_or(index);
    let section = lines[start..].iter().skip_while(|line| **line == heading);
    let is_other = |line: &&&str| !line.starts_with("thread '") && !line.starts_with("Error: ");
    let mut section = section.take_while(|line| !line.starts_with("---- ")).skip_while(is_other);
    let first =
        section.next().map(|line| line.split_once(" panicked at ").map_or(*line, |it| it.1));
    let goes_on = |line: &&str| {
        !line.is_empty() && !line.starts_with("note: ") && !line.starts_with("stack backtrace")
    };
    first.into_iter().chain(section.copied().take_while(goes_on)).map(String::from).collect()
}
