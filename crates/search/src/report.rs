//! What a search has seen so far.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use elsewhen_faults::Coverage;
use elsewhen_world::{Observation, Outcome, Sighting};

use crate::SearchError;

/// Guests choose the text of warnings, and could fill memory with them over a long search.
const WARNINGS_MAX: usize = 100;

#[derive(Debug, Default)]
pub struct Report {
    pub timelines: u64,
    pub instructions: u64,
    pub simulated_seconds: f64,
    pub properties: BTreeMap<String, Tally>,
    /// The first timeline to break each property.
    pub failures: BTreeMap<String, Failure>,
    pub unsupported: BTreeSet<String>,
    pub warnings: BTreeSet<String>,
    /// Timelines in which no fault could start.
    pub never_ready: u64,
    /// A seed at which every thread was blocked for good, and who waited for what.
    pub blocked: Option<(u64, Vec<String>)>,
    /// By the partitions that took effect. It has no goals if the project has no partitions.
    pub coverage: Coverage,
    pub pace: Pace,
    /// Set when the search stops short of its budget.
    pub ending: Option<Ending>,
}

#[derive(Debug)]
pub struct Tally {
    /// Every timeline's observation, merged.
    pub seen: Observation,
    pub failing_timelines: u64,
}

#[derive(Debug)]
pub struct Failure {
    pub finding: PathBuf,
    pub sighting: Sighting,
    /// Counts from 0, in the strategy's order.
    pub timeline_index: u64,
}

#[derive(Debug, PartialEq)]
pub enum Ending {
    /// The failure that was asked for turned up.
    Found,
    Interrupted,
    Error(SearchError),
}

/// How much real time timelines took.
#[derive(Debug, Default)]
pub struct Pace {
    finished_max: Duration,
    /// With its seed.
    abandoned_max: Option<(Duration, u64)>,
}

impl Pace {
    pub(crate) fn add(&mut self, seed: u64, took: Duration, finished: bool) {
        if finished {
            self.finished_max = self.finished_max.max(took);
        } else {
            self.abandoned_max = self.abandoned_max.max(Some((took, seed)));
        }
    }

    /// A timeline that the search's end cut off after far longer than any other needed, and its
    /// seed. It may hide a livelock, so it must not vanish with the others that were cut off.
    pub fn straggler(&self) -> Option<(Duration, u64)> {
        let usual = (self.finished_max * 4).max(Duration::from_secs(5));
        self.abandoned_max.filter(|&(took, _)| took > usual)
    }
}

impl Report {
    pub(crate) fn add(&mut self, seed: u64, outcome: &Outcome) {
        self.timelines += 1;
        self.instructions += outcome.instructions;
        self.simulated_seconds += outcome.simulated_ns as f64 / 1e9;
        for (name, seen) in &outcome.properties {
            let tally = (self.properties.entry(name.clone()))
                .and_modify(|tally| tally.seen.merge(seen))
                .or_insert_with(|| Tally { seen: seen.clone(), failing_timelines: 0 });
            tally.failing_timelines += u64::from(seen.violation().is_some());
        }
        self.coverage.add(&outcome.faults);
        self.unsupported.extend(outcome.unsupported.iter().cloned());
        let room = WARNINGS_MAX.saturating_sub(self.warnings.len());
        self.warnings.extend(outcome.warnings.iter().take(room).cloned());
        self.never_ready += u64::from(outcome.ready_ns.is_none());
        if !outcome.blocked.is_empty() {
            self.blocked.get_or_insert_with(|| (seed, outcome.blocked.clone()));
        }
    }

    /// The properties that `outcome` breaks and that have no finding yet.
    pub(crate) fn new_failures<'a>(&self, outcome: &'a Outcome) -> Vec<(&'a str, &'a Sighting)> {
        let unknown =
            outcome.properties.iter().filter(|(name, _)| !self.failures.contains_key(*name));
        unknown.filter_map(|(name, seen)| Some((name.as_str(), seen.violation()?))).collect()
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
        let mut pace = Pace::default();
        pace.add(1, Duration::from_secs(3), true);
        pace.add(2, Duration::from_secs(10), false);
        assert_eq!(pace.straggler(), None);
        pace.add(3, Duration::from_secs(60), false);
        assert_eq!(pace.straggler(), Some((Duration::from_secs(60), 3)));
    }
}
