//! Finds lines with a mistyped keyword. The parser takes such a line for a description, so the
//! scenario would pass without that step.

use std::collections::BTreeMap;

use gherkin::Feature;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// The line opens a feature, a rule or examples. Any prose may follow it.
    Title,
    /// The line opens a scenario or a background.
    Opening,
    Step,
}

/// The first line that is neither Gherkin nor plausibly prose, with its number.
pub fn find<'a>(text: &'a str, feature: &Feature) -> Option<(usize, &'a str)> {
    let (kinds, mut last, mut fence) = (kinds(feature), Kind::Title, None);
    (1..).zip(text.lines().map(str::trim)).find(|&(number, line)| {
        let mark = ["\"\"\"", "```"].into_iter().find(|mark| line.starts_with(mark));
        if fence.is_some() || mark.is_some() {
            fence = if fence == mark { None } else { fence.or(mark) };
            return false;
        }
        if let Some(&kind) = kinds.get(&number) {
            last = kind;
            return false;
        }
        let Some(word) =
            line.split_whitespace().next().filter(|it| !it.starts_with(['#', '@', '|']))
        else {
            return false;
        };
        let resembles = |keywords: &[&str]| {
            let is_near = |keyword: &&str| {
                word.len() >= keyword.len() && strsim::osa_distance(word, keyword) <= 1
            };
            keywords.iter().any(is_near) && !["They", "Them", "then", "when"].contains(&word)
        };
        last == Kind::Step
            || last == Kind::Opening && resembles(&["Given", "When", "Then"])
            || line.contains(':')
                && ["Scenario:", "Background:", "Examples:"]
                    .iter()
                    .any(|it| strsim::osa_distance(word, it) <= 1)
    })
}

/// Finds the line to name in a parse error. The parser stops at `line`, but that may be sound and
/// only follow the faulty one.
pub fn blame(text: &str, line: usize) -> (usize, &str) {
    let mut lines: Vec<_> =
        (1..=line).zip(text.lines().map(str::trim)).filter(|it| !it.1.is_empty()).collect();
    lines.pop_if(|last| {
        last.0 == line && last.1.starts_with(['"', '`', '|']) && !last.1.ends_with('|')
    });
    lines.pop().unwrap_or((line, "the end of the file"))
}

fn kinds(feature: &Feature) -> BTreeMap<usize, Kind> {
    let rules = || feature.rules.iter();
    let scenarios = || feature.scenarios.iter().chain(rules().flat_map(|rule| &rule.scenarios));
    let backgrounds = feature.background.iter().chain(rules().flat_map(|rule| &rule.background));
    let examples = scenarios().flat_map(|it| &it.examples).map(|it| it.position);
    let titles = examples.chain(rules().map(|it| it.position)).chain([feature.position]);
    let mut kinds: BTreeMap<_, _> = titles.map(|at| (at.line, Kind::Title)).collect();
    for (at, steps) in scenarios()
        .map(|it| (it.position, &it.steps))
        .chain(backgrounds.map(|it| (it.position, &it.steps)))
    {
        kinds.insert(at.line, Kind::Opening);
        kinds.extend(steps.iter().map(|step| (step.position.line, Kind::Step)));
    }
    kinds
}
