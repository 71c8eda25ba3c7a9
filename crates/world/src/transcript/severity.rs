//! Picks the complaint from a program's last lines, by the levels that they give themselves.

use itertools::Itertools;

const GRAVE: [&str; 6] = ["ERROR", "FATAL", "PANIC", "CRITICAL", "SEVERE", "EMERG"];
const ROUTINE: [&str; 8] = ["LOG", "INFO", "NOTICE", "DEBUG", "HINT", "DETAIL", "CONTEXT", "TRACE"];

#[derive(PartialEq)]
enum Severity {
    Routine,
    Grave,
}

/// A level is a word in capitals, or any word that follows `level`.
fn severity(line: &str) -> Option<Severity> {
    let words = line.split(|it: char| !it.is_alphanumeric()).filter(|it| !it.is_empty());
    std::iter::once("").chain(words).tuple_windows().find_map(|(before, word)| {
        let names = |it: &&str| *it == word || before == "level" && it.eq_ignore_ascii_case(word);
        let grave = GRAVE.iter().any(names).then_some(Severity::Grave);
        grave.or(ROUTINE.iter().any(names).then_some(Severity::Routine))
    })
}

/// A server often logs its shutdown after the error, in the same words whatever that was.
pub(super) fn complaint<'a>(lines: &[&'a str]) -> Option<&'a str> {
    let telling = lines.iter().rfind(|it| severity(it) != Some(Severity::Routine));
    telling.filter(|it| severity(it) == Some(Severity::Grave)).or(lines.last()).copied()
}
