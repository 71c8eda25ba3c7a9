//! Signs that a timeline has got somewhere. A search decides which of them are new.

use std::collections::BTreeSet;

use elsewhen_linux::Point;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

/// A program that floods its log or its reports gives no more than this many between two turns.
const SIGNALS_MAX: usize = 20_000;
/// The kind of a log line lies in its start.
const WORDS_MAX: usize = 24;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Signal {
    pub sign: Sign,
    /// The index of its service.
    pub node: usize,
    /// The last point from which it is sure, or nearly so, and at which nothing has followed it.
    pub at: Point,
    /// The first point at which it has happened.
    pub after: Point,
}

/// All names are hashes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Sign {
    /// Code edges that are new to this host process, or rare.
    Edges(Vec<u64>),
    /// A kind of log line.
    Line(u64),
    /// An assertion, with its outcome.
    Assertion(u64),
    /// A combination of values that a program reports under one name.
    Values { source: u64, values: u64 },
    /// A number that a program wants to be high.
    Score { source: u64, score: f64 },
}

/// Keeps the first sighting of each sign.
#[derive(Default)]
pub(crate) struct Signals {
    seen: BTreeSet<(u64, u64)>,
    pub pending: Vec<Signal>,
}

impl Signals {
    pub fn add(&mut self, signal: Signal) {
        let name = match signal.sign {
            Sign::Edges(_) => return self.pending.push(signal),
            Sign::Score { source, score } => return self.add_score(source, score, signal),
            Sign::Line(kind) => (0, kind),
            Sign::Assertion(outcome) => (1, outcome),
            Sign::Values { source, values } => (source, values),
        };
        if self.seen.len() < SIGNALS_MAX && self.seen.insert(name) {
            self.pending.push(signal);
        }
    }

    /// Only the best of each source waits to be taken.
    fn add_score(&mut self, source: u64, score: f64, signal: Signal) {
        let has_room = self.pending.len() < SIGNALS_MAX;
        let rival = self.pending.iter_mut().rev().find_map(|other| match other.sign {
            Sign::Score { source: theirs, score } if theirs == source => Some((other, score)),
            _ => None,
        });
        match rival {
            Some((other, best)) if score > best => *other = signal,
            Some(_) => {}
            None if has_room => self.pending.push(signal),
            None => {}
        }
    }

    /// What a timeline shows again after a turn, it shows in a new way.
    pub fn turn(&mut self) {
        self.seen.clear();
    }
}

pub(crate) fn name(text: &str) -> u64 {
    xxh3_64(text.as_bytes())
}

/// The words of a line that are no number, id, day or month.
pub(crate) fn plain_words(line: &str) -> impl Iterator<Item = &str> {
    const DATES: &str =
        "Mon Tue Wed Thu Fri Sat Sun Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec";
    let varies = |word: &str| {
        let case_changes = word
            .as_bytes()
            .windows(2)
            .filter(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase());
        word.len() > 32
            || word.chars().any(char::is_numeric)
            || word.bytes().all(|byte| byte.is_ascii_hexdigit())
            || 4 * case_changes.count() > word.len()
            || word.len() == 3 && DATES.contains(word)
    };
    line.split(|c: char| !c.is_alphanumeric()).filter(move |word| !varies(word))
}

pub(crate) fn line_kind(line: &str) -> u64 {
    let mut kind = Xxh3::new();
    for word in plain_words(line).take(WORDS_MAX) {
        kind.update(word.as_bytes());
        kind.update(b" ");
    }
    kind.digest()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_and_ids_do_not_make_a_new_kind_of_line() {
        let kind =
            line_kind("Jan 1 00:00:01.5 node 8e9e05c5 became leader at term 2 [1 2] xKqPzTb");
        assert_eq!(kind, line_kind("Dec 31 23:59:59 node deadbeef became leader at term 10 [] 7a"));
        assert_ne!(kind, line_kind("Jan 1 00:00:01.5 node 8e9e05c5 became follower at term 2"));
    }

    #[test]
    fn a_sign_counts_once_in_a_turn_and_only_the_best_score_waits() {
        let (at, mut signals) = (Point::default(), Signals::default());
        let signal = |sign| Signal { sign, node: 0, at, after: at };
        let score = |score| Sign::Score { source: 9, score };
        for sign in [Sign::Line(1), score(1.0), Sign::Line(1), score(3.0), score(2.0)] {
            signals.add(signal(sign));
        }
        signals.turn();
        signals.add(signal(Sign::Line(1)));
        assert_eq!(signals.pending, [Sign::Line(1), score(3.0), Sign::Line(1)].map(signal));
    }
}
