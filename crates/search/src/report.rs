//! What a search has seen so far.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use elsewhen_faults::Coverage;
use elsewhen_world::{Observation, Outcome, Sighting};
use serde::{Deserialize, Serialize};

use crate::{Course, SearchError, SnapshotCosts};

/// Guests choose the text of warnings, and could fill memory with them over a long search.
const WARNINGS_MAX: usize = 100;
/// Beyond this many distinct failures of one property, others get no finding.
const FINDINGS_PER_PROPERTY_MAX: usize = 20;

/// A resumed search adds to the report of the earlier ones, but for the fields that are skipped.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Report {
    pub timelines: u64,
    /// Those of `timelines` that share their start with another.
    pub branches: u64,
    /// Those of `timelines` that ran a second time, from scratch, to the same digest.
    pub audits: u64,
    pub instructions: u64,
    pub simulated_seconds: f64,
    /// Distinct code edges that guests took.
    pub edges: u64,
    /// Those that a guided search may branch from.
    pub states: u64,
    /// Every timeline's observation, merged.
    pub properties: BTreeMap<String, Observation>,
    /// In the order in which they were found.
    pub failures: Vec<Failure>,
    pub unsupported: BTreeSet<String>,
    pub warnings: BTreeSet<String>,
    /// For each property, the timelines in which its checker ran out of steps.
    #[serde(default)]
    pub undecided: BTreeMap<String, u64>,
    /// Timelines in which no fault could start.
    pub never_ready: u64,
    /// A timeline in which every thread was blocked for good, and who waited for what.
    pub blocked: Option<(Origin, Vec<String>)>,
    /// By the partitions that took effect. It has no goals if the project has no partitions.
    pub coverage: Coverage,
    #[serde(default)]
    pub course: Course,
    /// What became of the workers that died, and so of their timelines.
    #[serde(skip)]
    pub losses: Vec<String>,
    /// The first loss that was a worker's own doing.
    #[serde(skip)]
    pub crash: Option<String>,
    #[serde(skip)]
    pub pace: Pace,
    #[serde(skip)]
    pub snapshots: SnapshotCosts,
    /// Real time, times the number of jobs.
    #[serde(skip)]
    pub worker_time: Duration,
    /// Set when the search stops short of its budget.
    #[serde(skip)]
    pub ending: Option<Ending>,
}

/// One way in which a property fails, and the first timeline to show it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Failure {
    pub property: String,
    pub sighting: Sighting,
    pub finding: PathBuf,
    /// Counts from 0, in the strategy's order.
    pub timeline_index: u64,
    /// In real time, from the start of the search.
    pub first_seen: Duration,
    /// The timelines that showed it. A branch that only inherits it does not count.
    pub count: u64,
}

impl Failure {
    pub fn is(&self, property: &str, sighting: &Sighting) -> bool {
        self.property == property && self.sighting.is_like(sighting)
    }
}

/// Names a timeline in a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Origin {
    pub seed: u64,
    /// `elsewhen run` repeats it from the seed.
    pub is_plain: bool,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = if self.is_plain { "at" } else { "in a variation of" };
        write!(f, "{place} seed {}", self.seed)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Ending {
    /// The failure that was asked for turned up.
    Found,
    Interrupted,
    Error(SearchError),
}

/// How much real time timelines took.
#[derive(Clone, Debug, Default)]
pub struct Pace {
    finished_max: Duration,
    abandoned_max: Option<(Duration, Origin)>,
}

impl Pace {
    pub(crate) fn add(&mut self, origin: Origin, took: Duration, finished: bool) {
        if finished {
            self.finished_max = self.finished_max.max(took);
        } else {
            self.abandoned_max = self.abandoned_max.max(Some((took, origin)));
        }
    }

    /// A timeline that the search's end cut off after far longer than any other needed. It may
    /// hide a livelock, so it must not vanish with the others that were cut off.
    pub fn straggler(&self) -> Option<(Duration, Origin)> {
        let usual = (self.finished_max * 4).max(Duration::from_secs(5));
        self.abandoned_max.filter(|&(took, _)| took > usual)
    }
}

impl Report {
    pub(crate) fn add(&mut self, origin: Origin, outcome: &Outcome) {
        let (instructions, simulated_ns) = outcome.own_work();
        self.timelines += 1;
        self.branches += u64::from(outcome.inherited.effort > 0);
        self.instructions += instructions;
        self.simulated_seconds += simulated_ns as f64 / 1e9;
        for (name, seen) in &outcome.properties {
            (self.properties.entry(name.clone()))
                .and_modify(|merged| merged.merge(seen))
                .or_insert_with(|| seen.clone());
            if let Some(sighting) = seen.violation()
                && let Some(failure) = self.failures.iter_mut().find(|it| it.is(name, sighting))
                && (failure.count == 0 || !outcome.inherited.failures.contains(name))
            {
                failure.count += 1;
            }
        }
        outcome.undecided.iter().for_each(|it| *self.undecided.entry(it.clone()).or_default() += 1);
        self.coverage.add(&outcome.faults[outcome.inherited.faults..]);
        self.unsupported.extend(outcome.unsupported.iter().cloned());
        let room = WARNINGS_MAX.saturating_sub(self.warnings.len());
        self.warnings.extend(outcome.warnings.iter().take(room).cloned());
        self.never_ready += u64::from(outcome.is_over && outcome.ready_ns.is_none());
        if !outcome.blocked.is_empty() {
            self.blocked.get_or_insert_with(|| (origin, outcome.blocked.clone()));
        }
    }

    /// Adds what another shard has seen.
    pub(crate) fn absorb(&mut self, other: Self) {
        self.timelines += other.timelines;
        self.branches += other.branches;
        self.audits += other.audits;
        self.instructions += other.instructions;
        self.simulated_seconds += other.simulated_seconds;
        self.never_ready += other.never_ready;
        for (name, seen) in other.properties {
            self.properties.entry(name).and_modify(|merged| merged.merge(&seen)).or_insert(seen);
        }
        for theirs in other.failures {
            match self.failures.iter_mut().find(|it| it.is(&theirs.property, &theirs.sighting)) {
                Some(ours) => ours.count += theirs.count,
                None => self.failures.push(theirs),
            }
        }
        for (name, count) in other.undecided {
            *self.undecided.entry(name).or_default() += count;
        }
        self.unsupported.extend(other.unsupported);
        self.warnings.extend(other.warnings);
        self.blocked = self.blocked.take().or(other.blocked);
        self.coverage.absorb(&other.coverage);
        self.course.absorb(other.course);
    }

    pub fn failures_of<'a>(&'a self, property: &'a str) -> impl Iterator<Item = &'a Failure> {
        self.failures.iter().filter(move |failure| failure.property == property)
    }

    /// The failures in `outcome` that have no finding yet.
    pub(crate) fn new_failures<'a>(&self, outcome: &'a Outcome) -> Vec<(&'a str, &'a Sighting)> {
        let is_new = |&(name, sighting): &(&str, &Sighting)| {
            self.failures_of(name).count() < FINDINGS_PER_PROPERTY_MAX
                && !self.failures.iter().any(|failure| failure.is(name, sighting))
        };
        let seen = outcome.properties.iter();
        seen.filter_map(|(name, seen)| Some((&**name, seen.violation()?))).filter(is_new).collect()
    }

    pub(crate) fn lose(&mut self, message: String, was_killed: bool) {
        if !was_killed {
            self.crash.get_or_insert_with(|| message.clone());
        }
        self.losses.push(message);
    }

    /// The first reason stands, except that nothing hides an error.
    pub(crate) fn end(&mut self, ending: Ending) {
        match (&self.ending, &ending) {
            (Some(Ending::Error(_)), _) => {}
            (None, _) | (_, Ending::Error(_)) => self.ending = Some(ending),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_unusually_long_timeline_is_a_straggler() {
        let (mut pace, at) = (Pace::default(), |seed| Origin { seed, is_plain: true });
        pace.add(at(1), Duration::from_secs(3), true);
        pace.add(at(2), Duration::from_secs(10), false);
        assert_eq!(pace.straggler(), None);
        pace.add(at(3), Duration::from_secs(60), false);
        assert_eq!(pace.straggler(), Some((Duration::from_secs(60), at(3))));
    }
}
