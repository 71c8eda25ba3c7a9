//! The steps that a runner knows.

use std::collections::BTreeMap;

use regex::{Regex, RegexBuilder};

use crate::{Scenario, Step};

/// An argument is quoted text, which may hold more quotes, or else one word. A number may have its
/// unit after it.
const ARGUMENT: &str = r#"".*?"|[\d.]+ (?:milli)?(?:second|minute|hour)s?|[^\s"]+?"#;

/// In a pattern, `{name}` is an argument, `(a|b)` a choice and `[a]` optional. Case and the amount
/// of space do not matter. The first pattern that fits is taken.
pub struct Vocabulary<T>(Vec<(&'static str, Regex, T)>);

/// A step's arguments by name, without their quotes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Arguments(BTreeMap<String, String>);

impl Arguments {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// Splits an argument at its commas. The list is empty if the argument is absent.
    pub fn list(&self, name: &str) -> Vec<String> {
        let items = self.get(name).unwrap_or_default().split(',').map(str::trim);
        items.filter(|item| !item.is_empty()).map(String::from).collect()
    }
}

impl std::ops::Index<&str> for Arguments {
    type Output = str;

    fn index(&self, name: &str) -> &str {
        self.get(name).expect("the pattern always has this argument")
    }
}

impl<T: Copy> Vocabulary<T> {
    pub fn new(steps: impl IntoIterator<Item = (&'static str, T)>) -> Self {
        Self(
            steps
                .into_iter()
                .map(|(pattern, meaning)| (pattern, compile(pattern), meaning))
                .collect(),
        )
    }

    pub fn patterns(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|(pattern, ..)| pattern.replace('\\', ""))
    }

    /// Finds the step's meaning and arguments. The error for an unknown step suggests the nearest
    /// known one.
    pub fn understand(&self, scenario: &Scenario, step: &Step) -> Result<(T, Arguments), String> {
        let found = self.0.iter().find_map(|(_, regex, meaning)| {
            let captures = regex.captures(&step.text)?;
            let argument =
                |name: &str| Some((name.into(), unquoted(captures.name(name)?.as_str()).into()));
            Some((
                *meaning,
                Arguments(regex.capture_names().flatten().filter_map(argument).collect()),
            ))
        });
        found.ok_or_else(|| {
            let (text, nearest) = (&step.text, self.nearest(&step.text));
            scenario.error(
                step.line,
                format_args!("unknown step: {text:.300}\nthe nearest is: {nearest}"),
            )
        })
    }

    fn nearest(&self, text: &str) -> String {
        let words = |text: &str, marks: &[char]| {
            text.split(marks).step_by(2).collect::<String>().to_lowercase()
        };
        let written: String = words(text, &['"']).chars().take(300).collect();
        let forms = self.0.iter().flat_map(|(pattern, ..)| forms(&mut pattern.chars()));
        forms
            .min_by_key(|form| strsim::osa_distance(&written, &words(form, &['{', '}'])))
            .unwrap_or_default()
    }
}

/// Every way to write a pattern, up to the bracket that closes it.
fn forms(pattern: &mut std::str::Chars) -> Vec<String> {
    let (mut finished, mut growing) = (Vec::new(), vec![String::new()]);
    while let Some(character) = pattern.next().filter(|it| !matches!(it, ')' | ']')) {
        let endings = match character {
            '|' => {
                finished.append(&mut growing);
                growing.push(String::new());
                continue;
            }
            '(' => forms(pattern),
            '[' => [vec![String::new()], forms(pattern)].concat(),
            '\\' => vec![pattern.next().into_iter().collect()],
            plain => vec![plain.into()],
        };
        growing = growing
            .iter()
            .flat_map(|start| endings.iter().map(move |end| format!("{start}{end}")))
            .collect();
    }
    [finished, growing].concat()
}

fn compile(pattern: &str) -> Regex {
    let parts = [
        ("[", "(?:"),
        ("]", ")?"),
        (", ", r",\s*"),
        (" ", r"\s+"),
        ("{", "(?<"),
        ("}", &format!(">{ARGUMENT})")),
    ];
    let source =
        parts.iter().fold(pattern.to_owned(), |source, (from, to)| source.replace(from, to));
    let regex = RegexBuilder::new(&format!("^(?:{source})$"))
        .case_insensitive(true)
        .dot_matches_new_line(true)
        .build();
    regex.expect("the pattern is valid")
}

/// Strips up to two pairs of quotes, since a placeholder may be quoted both in its step and in its
/// table.
fn unquoted(argument: &str) -> &str {
    let inside = |text| str::strip_prefix(text, '"')?.strip_suffix('"');
    let once = inside(argument).unwrap_or(argument);
    inside(once).filter(|twice| !twice.contains('"')).unwrap_or(once)
}
