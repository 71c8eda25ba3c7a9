//! Reads the results of tests from what test runners print and write.
//!
//! [`Event::of`] tells what one line means as it is printed. Most runners give a failure's message
//! only later, so [`Results::of_output`] reads a whole run. Each format has a module.

mod cargo;
mod go;
mod junit;
mod node;
mod pytest;
mod requests;
mod results;
mod surefire;
mod tap;
mod unittest;

use std::borrow::Cow;

pub use go::is_test_program;
pub use pytest::is_failure_mark;
pub use requests::is_failed_request;
pub use results::{Failure, Results};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Event<'a> {
    /// The runner has started, and its tests come next.
    Begin,
    Passed(&'a str),
    /// The message is empty if the line has none.
    Failed(&'a str, &'a str),
    /// The result of a file, a class or a package. It counts where its tests are not named.
    Group {
        name: &'a str,
        has_passed: bool,
    },
    /// So many tests ran.
    Total(u64),
}

/// Finds the message of the test that the line with this index names as failed.
type MessageFinder = fn(lines: &[&str], index: usize, name: &str) -> Vec<String>;

type LineReader = fn(&str) -> Option<Event>;

const FORMATS: [(LineReader, MessageFinder); 7] = [
    (pytest::event, pytest::message),
    (go::event, go::message),
    (cargo::event, cargo::message),
    (surefire::event, surefire::message),
    (unittest::event, unittest::message),
    (tap::event, tap::message),
    (node::event, node::message),
];

impl<'a> Event<'a> {
    /// The line must be [`plain`].
    pub fn of(line: &'a str) -> Option<Self> {
        Self::with_finder(line).map(|it| it.0)
    }

    fn with_finder(line: &'a str) -> Option<(Self, MessageFinder)> {
        FORMATS.iter().find_map(|&(event, finder)| Some((event(line.trim_end())?, finder)))
    }

    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed(..) | Self::Group { has_passed: false, .. })
    }
}

/// A line without its colours.
pub fn plain(line: &str) -> Cow<'_, str> {
    match line.contains('\x1b') {
        true => anstream::adapter::strip_str(line).to_string().into(),
        false => line.into(),
    }
}

fn before<'a>(text: &'a str, mark: &str) -> &'a str {
    text.split_once(mark).map_or(text, |it| it.0)
}

/// The number that ends just before `word`, as in "3 passed".
fn count_before(text: &str, word: &str) -> Option<u64> {
    text.split_once(word)?.0.rsplit(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

/// The lines after `index` that are blank or lie deeper than it.
fn nested<'a>(lines: &'a [&str], index: usize) -> impl Iterator<Item = &'a str> {
    let depth = indent(lines[index]);
    let is_inside = move |line: &&str| line.trim().is_empty() || indent(line) > depth;
    lines[index + 1..].iter().copied().take_while(is_inside)
}
