//! Finds the kinds of fault that a failure needs, by running its timeline without the others.

use std::collections::BTreeMap;

use elsewhen_world::{Outcome, Sighting, Timeline};

use crate::worker::{Goal, Worker};
use crate::{FaultKinds, experiments};

/// All the failures of one timeline share this budget, a few seconds of a core.
const EFFORT_MAX: u64 = 4_000_000_000;

pub struct FaultAblation<'a> {
    /// `None` once it has failed us. What is known by then is still true.
    worker: Option<Worker>,
    timeline: &'a Timeline,
    outcome: &'a Outcome,
    /// Each outcome is filed under the kinds that were kept.
    results: BTreeMap<FaultKinds, Outcome>,
    effort: u64,
}

impl<'a> FaultAblation<'a> {
    /// `worker` has just run the timeline, so a copy of it sees the same host files.
    pub fn new(worker: &mut Worker, timeline: &'a Timeline, outcome: &'a Outcome) -> Self {
        let is_worthwhile = !outcome.faults.is_empty() && outcome.effort <= EFFORT_MAX;
        let worker = is_worthwhile.then(|| worker.fork().ok()).flatten();
        Self { worker, timeline, outcome, results: BTreeMap::new(), effort: 0 }
    }

    /// Kinds that are enough for it. Removing a fault moves all that follows, so a failure that
    /// takes luck may seem to need more than it does.
    pub fn kinds_for(&mut self, property: &str, failure: &Sighting) -> FaultKinds {
        let mut needed = self.outcome.fault_kinds_by(failure.time_ns);
        let faults = self.outcome.faults.iter().rev().filter(|it| it.start_ns <= failure.time_ns);
        let alone = faults.map(|fault| FaultKinds::from([fault.effect.kind()]));
        for kinds in [FaultKinds::new()].into_iter().chain(alone) {
            if kinds == needed || self.fails_with(&kinds, property, failure) {
                return kinds;
            }
        }
        for kind in needed.clone() {
            let rest = &needed - &FaultKinds::from([kind]);
            if self.fails_with(&rest, property, failure) {
                needed = rest;
            }
        }
        needed
    }

    fn fails_with(&mut self, kinds: &FaultKinds, property: &str, failure: &Sighting) -> bool {
        if !self.results.contains_key(kinds)
            && self.effort + self.outcome.effort <= EFFORT_MAX
            && let Some(worker) = &mut self.worker
        {
            let mut timeline = self.timeline.clone();
            timeline.faults.retain(|fault| kinds.contains(&fault.effect.kind()));
            match experiments::run(worker, &timeline, Goal::END) {
                Ok(outcome) => {
                    self.effort += outcome.effort;
                    self.results.insert(kinds.clone(), outcome);
                }
                Err(_) => self.worker = None,
            }
        }
        let seen = self.results.get(kinds).and_then(|outcome| outcome.properties.get(property));
        seen.is_some_and(|seen| seen.violations().any(|it| failure.recurs_in(it)))
    }
}
