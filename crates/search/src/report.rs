//! What a search has seen so far.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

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
