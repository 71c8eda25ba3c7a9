//! The results of one whole run.

use std::collections::BTreeSet;

use crate::{Event, go, junit, tap};

const MESSAGE_LINES_MAX: usize = 8;
const MESSAGE_CHARACTERS_MAX: usize = 600;
/// Finding a message may read all the output, so only so many failures get one.
const MESSAGES_MAX: usize = 100;

#[derive(Debug, Default, PartialEq)]
pub struct Results {
    /// Tests, or else their groups if the runner names no test that passes.
    pub passed: BTreeSet<String>,
    /// They are in the order in which they ran, as far as the runner shows that.
    pub failed: Vec<Failure>,
    /// Whether `passed` has tests, and not groups.
    pub names_tests: bool,
    /// A runner has shown itself, even if it ran nothing.
    pub has_runner: bool,
    pub has_tests: bool,
}

#[derive(Debug, PartialEq)]
pub struct Failure {
    pub name: String,
    /// It is one line, and may be empty.
    pub message: String,
}

impl Failure {
    pub(crate) fn new<T: AsRef<str>>(name: &str, lines: impl IntoIterator<Item = T>) -> Self {
        let words = |line: T| Vec::from_iter(line.as_ref().split_whitespace()).join(" ");
        let lines = lines.into_iter().map(words).filter(|line| !line.is_empty());
        let text = Vec::from_iter(lines.take(MESSAGE_LINES_MAX)).join(" ");
        Self { name: name.into(), message: text.chars().take(MESSAGE_CHARACTERS_MAX).collect() }
    }
}

fn of_group(name: &str) -> String {
    format!("the tests in {name}")
}

impl Results {
    /// The lines must be [`plain`](crate::plain).
    pub fn of_output(lines: &[&str]) -> Self {
        let (mut results, mut groups) = (Self::default(), Self::default());
        let mut seen = BTreeSet::new();
        for (index, line) in lines.iter().enumerate() {
            let Some((event, find_message)) = Event::with_finder(line) else { continue };
            // Any program may print a line that looks like one test's result.
            results.has_runner |= !matches!(event, Event::Passed(_) | Event::Failed(..));
            let mut failure = |name, inline: &str| {
                let is_wanted = seen.insert(name) && seen.len() <= MESSAGES_MAX;
                let found = if is_wanted { find_message(lines, index, name) } else { Vec::new() };
                Some(Failure::new(name, found))
                    .filter(|it| !it.message.is_empty())
                    .unwrap_or_else(|| Failure::new(name, [inline]))
            };
            match event {
                Event::Begin => {}
                Event::Total(count) => results.has_tests |= count > 0,
                Event::Passed(name) => _ = results.passed.insert(name.into()),
                Event::Failed(name, inline) => results.add(failure(name, inline)),
                Event::Group { name, has_passed: true } => _ = groups.passed.insert(of_group(name)),
                Event::Group { name, .. } => {
                    groups.add(Failure { name: of_group(name), ..failure(name, "") })
                }
            }
        }
        results.names_tests = !results.passed.is_empty();
        let is_idle = groups.passed.len() == 1 && lines.contains(&go::NO_TESTS);
        if !results.names_tests && !is_idle {
            results.passed = groups.passed;
        }
        if results.failed.is_empty() {
            results.failed = groups.failed;
        }
        results.finished()
    }

    /// Files that are no JUnit XML are passed over.
    pub fn of_reports<'a>(files: impl IntoIterator<Item = &'a str>) -> Self {
        let mut results = Self::default();
        files.into_iter().for_each(|text| junit::read(text, &mut results));
        results.names_tests = !results.passed.is_empty();
        results.finished()
    }

    /// A runner may name a failed test twice, and give its message only once.
    pub(crate) fn add(&mut self, failure: Failure) {
        match self.failed.iter_mut().find(|it| it.name == failure.name) {
            Some(known) if known.message.is_empty() => *known = failure,
            Some(_) => {}
            None => self.failed.push(failure),
        }
    }

    /// A test that fails only because its subtest does is left out.
    fn finished(mut self) -> Self {
        let names = Vec::from_iter(self.failed.iter().map(|it| it.name.clone()));
        self.passed.retain(|name| !names.contains(name));
        let is_parent = |name: &str| {
            names.iter().any(|it| it.strip_prefix(name).is_some_and(|rest| rest.starts_with('/')))
        };
        self.failed.retain(|it| !is_parent(&it.name));
        if self.failed.iter().any(|it| !it.message.is_empty()) {
            self.failed.retain(|it| it.message != tap::OF_SUBTESTS);
        }
        self.has_tests |= !self.passed.is_empty() || !self.failed.is_empty();
        self
    }
}
