//! What timelines saw of a property, and the verdict on it.

pub mod built_in;
pub mod identity;
pub mod members;
pub mod sdk;
pub mod store;

use std::fmt;

use elsewhen_faults::SinceStart;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum PropertyKind {
    Always,
    AlwaysOrUnreachable,
    Sometimes,
    Reachable,
    Unreachable,
}

impl fmt::Display for PropertyKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}"))
    }
}

/// One moment at which a guest evaluated a property.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sighting {
    pub time_ns: SinceStart,
    pub node: String,
    pub details: serde_json::Value,
    pub location: Option<String>,
    /// Tells apart failures of one property that have different causes, such as two crashes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signature: Option<String>,
    /// The signature without the words that may be mere data, such as a key in quotes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub family: Option<String>,
    /// A hash of the stack, or of an assertion's place. It tells them apart further, within one build.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call_path: Option<String>,
}

impl Sighting {
    /// Whether two sightings of one property show the same failure.
    pub fn is_like(&self, other: &Self) -> bool {
        self.signature == other.signature && self.has_call_path_of(other)
    }

    /// Whether `other` shows this failure again, perhaps with other data. A sighting from machine
    /// revision 2 or before has no family, so any failure of its property does.
    pub fn recurs_in(&self, other: &Self) -> bool {
        self.family.is_none() || self.family == other.family && self.has_call_path_of(other)
    }

    fn has_call_path_of(&self, other: &Self) -> bool {
        self.call_path
            .as_ref()
            .zip(other.call_path.as_ref())
            .is_none_or(|(ours, theirs)| ours == theirs)
    }

    /// Its details and its signature, as the project's `known` entries are matched against them.
    pub fn description(&self) -> String {
        let details = self.details.as_str().map_or_else(|| self.details.to_string(), String::from);
        format!("{details}\n{}", self.signature.as_deref().unwrap_or_default())
    }
}

/// Reaching a `Reachable` counts as true, and reaching an `Unreachable` as false. A property that
/// was only declared has neither sighting.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Observation {
    pub kind: PropertyKind,
    pub first_true: Option<Sighting>,
    pub first_false: Option<Sighting>,
    /// One timeline also keeps the first sighting of each other way in which it failed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub later_false: Vec<Sighting>,
    /// It failed in a way that the project knows of.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_known_failure: bool,
}

impl Observation {
    pub fn declared(kind: PropertyKind) -> Self {
        Self {
            kind,
            first_true: None,
            first_false: None,
            later_false: Vec::new(),
            has_known_failure: false,
        }
    }

    /// The sighting that fails the property, whatever other timelines show.
    pub fn violation(&self) -> Option<&Sighting> {
        use PropertyKind::{Reachable, Sometimes};
        self.first_false.as_ref().filter(|_| !matches!(self.kind, Sometimes | Reachable))
    }

    /// Gives one sighting of each distinct failure.
    pub fn violations(&self) -> impl Iterator<Item = &Sighting> {
        self.violation().into_iter().chain(&self.later_false)
    }

    /// Whether a timeline with this observation put the property to the test.
    pub fn is_checked(&self) -> bool {
        self.kind == PropertyKind::Unreachable
            || self.first_true.is_some()
            || self.first_false.is_some()
            || self.has_known_failure
    }

    /// Adds what another timeline saw of the same property.
    pub fn merge(&mut self, other: &Self) {
        if self.kind != other.kind {
            // One name for two kinds: the other's false may be harmless, or a real violation.
            if other.violation().is_some() && self.violation().is_none() {
                *self = other.clone();
            }
            return;
        }
        self.has_known_failure |= other.has_known_failure;
        self.first_true = self.first_true.take().or_else(|| other.first_true.clone());
        self.first_false = self.first_false.take().or_else(|| other.first_false.clone());
    }

    /// The verdict, once every timeline has been merged.
    pub fn passes(&self) -> bool {
        use PropertyKind::{AlwaysOrUnreachable, Unreachable};
        let may_be_unreached = matches!(self.kind, AlwaysOrUnreachable | Unreachable);
        self.violation().is_none() && (may_be_unreached || self.first_true.is_some())
    }
}

#[cfg(test)]
mod tests {
    use super::PropertyKind::*;
    use super::*;

    fn seen(kind: PropertyKind, held: bool, failed: bool) -> Observation {
        let [first_true, first_false] = [held, failed].map(|it| it.then(Sighting::default));
        Observation { first_true, first_false, ..Observation::declared(kind) }
    }

    #[test]
    fn each_kind_has_its_verdicts() {
        // Never reached, only true, only false, both.
        let table = [
            (Always, [false, true, false, false]),
            (AlwaysOrUnreachable, [true, true, false, false]),
            (Sometimes, [false, true, false, true]),
            (Reachable, [false, true, false, true]),
            (Unreachable, [true, true, false, false]),
        ];
        for (kind, expected) in table {
            let cases = [(false, false), (true, false), (false, true), (true, true)];
            assert_eq!(cases.map(|(held, failed)| seen(kind, held, failed).passes()), expected);
        }
    }

    #[test]
    fn one_timeline_is_enough_for_a_sometimes_and_against_an_always() {
        for (kind, expected) in [(Sometimes, true), (Always, false)] {
            let mut merged = seen(kind, false, true);
            merged.merge(&seen(kind, true, false));
            assert_eq!(merged.passes(), expected);
        }
    }

    #[test]
    fn a_false_sometimes_does_not_fail_an_always_of_the_same_name() {
        let mut merged = seen(Always, true, false);
        merged.merge(&seen(Sometimes, false, true));
        assert!(merged.passes());
    }
}
