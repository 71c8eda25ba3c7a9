//! `go test`, with and without `-v`, and the programs that it builds.

use crate::{Event, before, indent, nested};

/// Its package then gets an "ok" that may look like any other.
pub const NO_TESTS: &str = "testing: warning: no tests to run";

/// Without `-v` such a program prints nothing as it begins, so only its arguments show it.
pub fn is_test_program<T: AsRef<[u8]>>(arguments: &[T]) -> bool {
    arguments.first().is_some_and(|program| program.as_ref().ends_with(b".test"))
        || arguments.iter().any(|argument| argument.as_ref().starts_with(b"-test."))
}

pub fn event(line: &str) -> Option<Event<'_>> {
    let text = line.trim_start();
    if let Some(rest) = text.strip_prefix("--- PASS: ") {
        Some(Event::Passed(before(rest, " (")))
    } else if let Some(rest) = text.strip_prefix("--- FAIL: ") {
        Some(Event::Failed(before(rest, " ("), ""))
    } else if line.starts_with("=== RUN ") {
        Some(Event::Begin)
    } else if line == NO_TESTS || line.starts_with("?   \t") && line.ends_with("[no test files]") {
        Some(Event::Total(0))
    } else if let Some(rest) = line.strip_prefix("ok  \t") {
        let has_run = !rest.contains("(cached)") && !rest.contains("[no tests to run]");
        let name = before(rest, "\t");
        Some(if has_run { Event::Group { name, has_passed: true } } else { Event::Total(0) })
    } else {
        let name = line.strip_prefix("FAIL\t")?.split(['\t', ' ']).next()?;
        Some(Event::Group { name, has_passed: false })
    }
}

/// The last thing that a test has logged, or its panic.
pub fn message(lines: &[&str], index: usize, name: &str) -> Vec<String> {
    let is_panic = |line: &&&str| line.starts_with("panic: ") || line.starts_with("fatal error: ");
    if lines[index].starts_with("FAIL\t") {
        let earlier = lines[..index].iter().rev().take_while(|line| !line.starts_with("FAIL\t"));
        let is_error = |line: &&&str| line.contains(".go:") && indent(line) == 0;
        let line = earlier.clone().filter(is_panic).last().or(earlier.filter(is_error).last());
        return Vec::from_iter(line.map(|it| it.to_string()));
    }
    let after = lines[index + 1..].iter().find(|line| !line.trim_start().starts_with("--- "));
    if let Some(panic) = after.filter(is_panic) {
        return vec![before(panic, " [recovered").into()];
    }
    let is_own = |line: &&str| !line.trim_start().starts_with("--- ");
    let mut logged = Vec::from_iter(nested(lines, index).take_while(is_own));
    if logged.is_empty() {
        // With `-v`, the log comes as it is written, under the name of its test.
        let mut is_of_test = false;
        for line in &lines[..index] {
            match line.strip_prefix("=== ") {
                Some(heading) => is_of_test = heading.split_whitespace().nth(1) == Some(name),
                None if is_of_test && indent(line) > 0 && is_own(line) => logged.push(line),
                None => {}
            }
        }
    }
    let depth = logged.first().map_or(0, |line| indent(line));
    let last = logged.iter().rposition(|line| indent(line) == depth).unwrap_or(0);
    logged[last..].iter().map(|line| line.to_string()).collect()
}
