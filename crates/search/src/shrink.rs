//! Looks for the fewest and shortest faults with which a finding's property still fails.

use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;

use elsewhen_faults::SinceStart;
use elsewhen_world::{Outcome, Point, Timeline, Turn};

use crate::experiments::{self, Experiments, Work};
use crate::finding::Confirmed;
use crate::strategy::derive;
use crate::worker::{Goal, Worker};
use crate::{Finding, SearchError};

/// A change moves all that follows it, so a smaller timeline may need some luck to fail as well.
/// Each round gives a change this many tries.
const TRIES: [u64; 4] = [1, 4, 16, 64];
/// A fault is short enough once an eighth off its length is too much.
const CUTS: [(u64, u64); 4] = [(1, 1_000), (1, 16), (1, 2), (7, 8)];
const LENGTH_NS_MIN: u64 = 1_000;

/// A smaller timeline, and the time from which luck may help it to fail, if any.
type Change = (Timeline, Option<u64>);

pub struct Shrunk {
    pub finding: Finding,
    pub outcome: Outcome,
    /// `None` if nothing smaller fails.
    pub path: Option<PathBuf>,
    /// This is false if the time ran out first.
    pub is_complete: bool,
    pub work: Work,
}

struct Shrinker<'a, 'b> {
    experiments: &'a mut Experiments<'b>,
    best: Timeline,
    /// When the cluster becomes ready in `best`.
    ready_ns: SinceStart,
    tries: u64,
    work: Work,
    progress: &'a mut dyn FnMut(&Timeline),
}

/// Writes the smaller finding in `folder`. Calls `progress` with each smaller timeline.
pub fn shrink(
    mut experiments: Experiments,
    folder: &Path,
    progress: &mut dyn FnMut(&Timeline),
) -> Result<Shrunk, SearchError> {
    let (original, outcome) = (experiments.finding, experiments.outcome().clone());
    let (best, work) = (original.timeline.clone(), Work::default());
    let mut shrinker = Shrinker {
        experiments: &mut experiments,
        best,
        ready_ns: SinceStart::ZERO,
        tries: 0,
        work,
        progress,
    };
    shrinker.adopt(original.timeline.clone(), &outcome);
    for tries in TRIES {
        shrinker.tries = tries;
        while shrinker.drop_faults()? | shrinker.drop_turns()? {}
        shrinker.shorten_faults()?;
    }
    let Shrinker { best, work, .. } = shrinker;
    let is_complete = !experiments.is_spent();
    if best == original.timeline {
        return Ok(Shrunk { finding: original.clone(), outcome, path: None, is_complete, work });
    }

    // A second Ctrl-C abandons this too.
    experiments.interrupt.store(false, Relaxed);
    let (setup, name) = (&experiments.setup, &original.property.name);
    let confirm = |mut worker| {
        let outcome = experiments::run(&mut worker, &best, Goal::END)?;
        let sighting = original.failure_in(&outcome).ok_or_else(|| {
            SearchError::Internal("a timeline failed once, and not again: a bug in Elsewhen".into())
        })?;
        let confirmed =
            Confirmed::new(&mut worker, setup, folder, &best, &outcome, sighting.time_ns.0)?;
        // It is the same failure, so it stays in the same group of a report.
        Ok((confirmed.finding(name, sighting, original.fault_kinds.clone()), outcome))
    };
    let confirmed = Worker::start(setup, &experiments.interrupt).and_then(confirm);
    let (finding, outcome) = confirmed.map_err(experiments::interrupted)?;
    let path = Some(finding.write_in(folder, "-shrunk")?);
    Ok(Shrunk { finding, outcome, path, is_complete, work })
}

impl Shrinker<'_, '_> {
    /// What comes after the failure plays no part in it.
    fn adopt(&mut self, mut timeline: Timeline, outcome: &Outcome) {
        let failed_ns = self.experiments.finding.failure_in(outcome).expect("it fails").time_ns;
        // Nodes run a little ahead of each other.
        let end = Point::at(failed_ns.0 + 10_000_000);
        let past = timeline.past(end, outcome.ready_ns);
        let (faults, turns) = (past.faults.len(), past.turns.len());
        timeline.faults.truncate(faults);
        timeline.turns.truncate(turns);
        (self.best, self.ready_ns) = (timeline, outcome.ready_ns.unwrap_or_default());
        (self.progress)(&self.best);
    }

    fn drop_faults(&mut self) -> Result<bool, SearchError> {
        self.drop_parts(
            |timeline| timeline.faults.len(),
            |best, part, ready_ns| {
                let mut smaller = best.clone();
                let first = smaller.faults.drain(part).next().expect("the part is not empty");
                (smaller, Some(first.start_ns.since_start(ready_ns).0))
            },
        )
    }

    /// Luck would only add turns back.
    fn drop_turns(&mut self) -> Result<bool, SearchError> {
        self.drop_parts(
            |timeline| timeline.turns.len(),
            |best, part, _| {
                let mut smaller = best.clone();
                smaller.turns.drain(part);
                (smaller, None)
            },
        )
    }

    /// Tries to do without all, then without each half, each quarter, and so on.
    fn drop_parts(
        &mut self,
        count: fn(&Timeline) -> usize,
        without: fn(&Timeline, std::ops::Range<usize>, SinceStart) -> Change,
    ) -> Result<bool, SearchError> {
        let before = count(&self.best);
        let mut size = before;
        while size > 0 {
            let total = count(&self.best);
            let parts = (0..total).step_by(size).map(|first| first..total.min(first + size));
            let changes = parts.map(|part| without(&self.best, part, self.ready_ns)).collect();
            if !self.try_changes(changes)? {
                size = if size == 1 { 0 } else { size.div_ceil(2) };
            }
        }
        Ok(count(&self.best) < before)
    }

    fn shorten_faults(&mut self) -> Result<(), SearchError> {
        for index in 0..self.best.faults.len() {
            while let Some(fault) = self.best.faults.get(index) {
                let length_ns = fault.length_ns();
                let lengths = CUTS.map(|(kept, whole)| length_ns / whole * kept).into_iter();
                let shorter = |length_ns| {
                    let mut smaller = self.best.clone();
                    smaller.faults[index].end_ns = fault.start_ns + length_ns;
                    (smaller, Some(fault.start_ns.since_start(self.ready_ns).0 + length_ns))
                };
                if !self
                    .try_changes(lengths.filter(|&ns| ns >= LENGTH_NS_MIN).map(shorter).collect())?
                {
                    break;
                }
            }
        }
        Ok(())
    }

    /// Adopts the first that fails.
    fn try_changes(&mut self, changes: Vec<Change>) -> Result<bool, SearchError> {
        let mut candidates = Vec::new();
        for attempt in 0..self.tries {
            candidates.extend(changes.iter().filter_map(|(timeline, changed_ns)| match attempt {
                0 => Some(timeline.clone()),
                _ => Some(reseeded(timeline, (*changed_ns)?, derive(self.work.timelines, attempt))),
            }));
        }
        let (finding, goal) = (self.experiments.finding, self.experiments.goal());
        let run = |worker: &mut _, timeline: &_| experiments::run(worker, timeline, goal.clone());
        let fails = |outcome: &Outcome| finding.failure_in(outcome).is_some();
        let outcomes = self.experiments.each(&candidates, run, fails)?;
        for outcome in outcomes.iter().flatten() {
            self.work.add((outcome.instructions, outcome.simulated_ns));
        }
        let mut results = candidates.into_iter().zip(outcomes);
        let first =
            results.find_map(|(timeline, outcome)| Some((timeline, outcome.filter(fails)?)));
        Ok(first.map(|(timeline, outcome)| self.adopt(timeline, &outcome)).is_some())
    }
}

fn reseeded(timeline: &Timeline, from_ns: u64, seed: u64) -> Timeline {
    let (mut lucky, at) = (timeline.clone(), Point::at(from_ns));
    lucky.turns.retain(|turn| turn.at != at);
    lucky.turns.insert(lucky.turns.partition_point(|turn| turn.at < at), Turn { at, seed });
    lucky
}
