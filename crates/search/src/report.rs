//! What a search has seen so far.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::time::Duration;

use elsewhen_faults::Coverage;
use elsewhen_world::{Doubt, DoubtKind, Observation, Outcome, Sighting};
use serde::{Deserialize, Serialize};

use crate::{Failure, ProgramReach, SearchError, SearchStatistics, SnapshotCosts, Tally, failures};

/// Guests choose the text of warnings, and could fill memory with them over a long search.
const WARNINGS_MAX: usize = 100;
/// Names with ids in them could do the same. One that fails is kept in any case.
const PROPERTIES_MAX: usize = 200_000;

/// A resumed search adds to the report of the earlier ones, but for the fields that are skipped.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Report {
    pub timelines: u64,
    /// This many of `timelines` share their start with another.
    pub branches: u64,
    /// This many of `timelines` ran a second time, from scratch, to the same digest.
    pub audits: u64,
    pub instructions: u64,
    pub simulated_seconds: f64,
    /// Distinct code edges that guests took.
    pub edges: u64,
    /// A guided search may branch from this many states.
    pub states: u64,
    /// The places in the code at which it has seen a system call that a fault could be aimed at.
    #[serde(default)]
    pub sites: u64,
    #[serde(default)]
    pub sites_tried: u64,
    #[serde(default)]
    pub tactics: Vec<Tactic>,
    #[serde(default)]
    pub programs: Vec<ProgramReach>,
    /// Every timeline's observation, merged.
    pub properties: BTreeMap<String, Observation>,
    /// For each property, the timelines that checked it. `None` up to machine revision 2.
    #[serde(default)]
    pub(crate) checks: Option<BTreeMap<String, u64>>,
    #[serde(default)]
    pub tally: Tally,
    /// What ended the search, if an error did.
    #[serde(default)]
    pub error: Option<String>,
    /// For each entry of the project's `known`, the timelines that met it.
    #[serde(default)]
    pub known: BTreeMap<String, u64>,
    /// See [`Outcome::restarts`].
    #[serde(default)]
    pub restarts: BTreeMap<String, u64>,
    /// For each test, the timelines in which it gave up on a request that an outage had failed.
    #[serde(default)]
    pub untested: BTreeMap<String, u64>,
    /// A runner has shown that tests ran.
    #[serde(default)]
    pub has_tests: bool,
    /// Only the search of one command has this.
    #[serde(default)]
    pub command: Option<CommandReport>,
    /// Failures are in the order in which they were found.
    pub failures: Vec<Failure>,
    pub unsupported: BTreeSet<String>,
    pub warnings: BTreeSet<String>,
    /// For each property, the timelines in which its checker ran out of steps.
    #[serde(default)]
    pub undecided: BTreeMap<String, u64>,
    /// Timelines in which no fault could start.
    pub never_ready: u64,
    /// A timeline in which every thread was blocked before the cluster was ready, and who waited for what.
    pub blocked: Option<(Origin, Vec<String>)>,
    /// Only partitions that took effect count. It has no goals if the project has no partitions.
    pub coverage: Coverage,
    #[serde(default)]
    #[serde(rename = "course")]
    pub statistics: SearchStatistics,
    /// The timelines that showed the failure of [`crate::Until::Recurrences`].
    #[serde(skip)]
    pub recurrences: u64,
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

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CommandReport {
    /// How many distinct ones it ran under.
    pub schedules: u64,
    /// It failed in so many runs with no thread held, and passed in none.
    pub failed_runs: Option<u64>,
    /// Real time until the search could start from the tests.
    pub boot_time: Duration,
}

/// What one way of searching has had.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tactic {
    pub name: String,
    pub turns: u64,
    pub effort: u64,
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
    /// What a command that runs one timeline has seen.
    pub fn of_timeline(outcome: &Outcome) -> Self {
        let mut report = Self::default();
        report.add(None, outcome);
        report
    }

    pub(crate) fn add(&mut self, origin: Option<Origin>, outcome: &Outcome) {
        let ((instructions, simulated_ns), inherited) = (outcome.own_work(), &outcome.inherited);
        self.timelines += 1;
        self.branches += u64::from(inherited.effort > 0);
        self.instructions += instructions;
        self.simulated_seconds += simulated_ns as f64 / 1e9;
        self.tally.add(origin, outcome);
        self.add_properties(outcome);
        failures::count(&mut self.failures, outcome);
        let ones = |names: &BTreeSet<String>| {
            names.iter().map(|name| (name.clone(), 1)).collect::<Vec<_>>()
        };
        add_counts(&mut self.undecided, ones(&outcome.undecided));
        self.has_tests |= outcome.suite.has_tests;
        add_counts(&mut self.untested, ones(&outcome.suite.untested));
        add_counts(&mut self.known, ones(&(&outcome.known - &inherited.known)));
        let own = |(name, count): (&String, &u64)| {
            (name.clone(), count - inherited.restarts.get(name).unwrap_or(&0))
        };
        add_counts(&mut self.restarts, outcome.restarts.iter().map(own));
        self.coverage.add(&outcome.cuts[inherited.cuts..]);
        self.unsupported.extend(outcome.unsupported.iter().cloned());
        let room = WARNINGS_MAX.saturating_sub(self.warnings.len());
        self.warnings.extend(outcome.warnings.iter().take(room).cloned());
        self.never_ready += u64::from(outcome.is_over && outcome.ready_ns.is_none());
        if let Some(origin) = origin.filter(|_| !outcome.blocked.is_empty()) {
            self.blocked.get_or_insert_with(|| (origin, outcome.blocked.clone()));
        }
    }

    fn add_properties(&mut self, outcome: &Outcome) {
        let checks = self.checks.get_or_insert_default();
        for (name, seen) in &outcome.properties {
            let room = PROPERTIES_MAX * if seen.violation().is_some() { 2 } else { 1 };
            if self.properties.len() >= room && !self.properties.contains_key(name) {
                continue;
            }
            self.properties
                .entry(name.clone())
                .or_insert(Observation::declared(seen.kind))
                .merge(seen);
            if seen.is_checked() {
                *checks.entry(name.clone()).or_default() += 1;
            }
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
            match self
                .failures
                .iter_mut()
                .find(|it| it.is(&theirs.property, &theirs.sighting, &theirs.fault_kinds))
            {
                Some(ours) => ours.count += theirs.count,
                None => self.failures.push(theirs),
            }
        }
        for theirs in other.tactics {
            match self.tactics.iter_mut().find(|it| it.name == theirs.name) {
                Some(ours) => {
                    (ours.turns, ours.effort) =
                        (ours.turns + theirs.turns, ours.effort + theirs.effort)
                }
                None => self.tactics.push(theirs),
            }
        }
        // Shards learn each other's sites and edges, so the one that has seen most speaks for all.
        (self.sites, self.sites_tried) =
            (self.sites.max(other.sites), self.sites_tried.max(other.sites_tried));
        let unreached =
            |programs: &[ProgramReach]| programs.iter().map(|it| it.unreached).sum::<usize>();
        if self.programs.is_empty()
            || (1..unreached(&self.programs)).contains(&unreached(&other.programs))
        {
            self.programs = other.programs;
        }
        self.tally.absorb(other.tally);
        self.error = self.error.take().or(other.error);
        if let Some(checks) = other.checks {
            add_counts(self.checks.get_or_insert_default(), checks);
        }
        add_counts(&mut self.undecided, other.undecided);
        add_counts(&mut self.known, other.known);
        add_counts(&mut self.untested, other.untested);
        self.has_tests |= other.has_tests;
        if let Some(theirs) = other.command {
            self.command.get_or_insert_default().schedules += theirs.schedules;
        }
        add_counts(&mut self.restarts, other.restarts);
        self.unsupported.extend(other.unsupported);
        self.warnings.extend(other.warnings);
        self.blocked = self.blocked.take().or(other.blocked);
        self.coverage.absorb(&other.coverage);
        self.statistics.absorb(other.statistics);
    }

    pub fn failures_of<'a>(&'a self, property: &'a str) -> impl Iterator<Item = &'a Failure> {
        self.failures.iter().filter(move |failure| failure.property == property)
    }

    /// The failures in `outcome` that have no finding yet.
    pub(crate) fn new_failures<'a>(&self, outcome: &'a Outcome) -> Vec<(&'a str, &'a Sighting)> {
        failures::new_in(&self.failures, outcome)
    }

    /// A worker has died, and its timeline with it.
    pub(crate) fn lose(&mut self, message: &str, was_killed: bool) {
        let (kind, advice) = match was_killed {
            true => (DoubtKind::WorkerKilled, "if memory ran out, lower --jobs or --memory"),
            false => (DoubtKind::WorkerCrashed, "this is a bug in Elsewhen"),
        };
        self.tally.add_doubt(
            Doubt { kind, text: format!("a timeline was lost {message}; {advice}") },
            None,
            1,
        );
    }

    pub fn lost(&self) -> u64 {
        self.tally.count(|kind| matches!(kind, DoubtKind::WorkerKilled | DoubtKind::WorkerCrashed))
    }

    /// The first reason stands, except that nothing hides an error.
    pub(crate) fn end(&mut self, ending: Ending) {
        match (&self.ending, &ending) {
            (Some(Ending::Error(_)), _) => {}
            (None, _) | (_, Ending::Error(_)) => self.ending = Some(ending),
            _ => {}
        }
        if let Some(Ending::Error(error)) = &self.ending {
            self.error = Some(error.to_string());
        }
    }
}

fn add_counts(sums: &mut BTreeMap<String, u64>, counts: impl IntoIterator<Item = (String, u64)>) {
    for (name, count) in counts.into_iter().filter(|it| it.1 > 0) {
        *sums.entry(name).or_default() += count;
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
