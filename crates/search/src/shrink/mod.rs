//! Looks for the fewest and shortest faults with which a finding's property still fails.

mod changes;

use std::sync::atomic::Ordering::Relaxed;

use elsewhen_faults::SinceStart;
use elsewhen_world::{Outcome, Point, Timeline};

use self::changes::{Change, Subset};
use crate::experiments::{self, Experiments, Rerun};
use crate::finding::Confirmed;
use crate::strategy::derive;
use crate::worker::{Goal, Worker};
use crate::{Finding, SearchError};

/// A change moves all that follows it, so a smaller timeline may need some luck to fail as well.
/// Each round gives a change this many tries.
const TRIES: [u64; 4] = [1, 6, 24, 72];
/// The finding's own faults are tried with this many new seeds, to learn how much luck they need.
const LUCK_SAMPLES: u64 = 6;
const SHORTENING_TRIES: [u64; 2] = [1, 4];
const DROPPING_PERCENT: u32 = 75;
const HASTENING_PERCENT: u32 = 50;
const HASTENED_FAULTS_MAX: usize = 3;
const NARROWING_PERCENT: u32 = 60;
/// Nodes run a little ahead of each other.
const SETTLING_NS: u64 = 10_000_000;
/// A costly timeline becomes an episode, which ends this long after its failure.
const EPISODE_TAIL_NS: u64 = 1_000_000_000;

pub struct Shrunk {
    /// If so, the experiments have gone on to the smaller finding.
    pub is_smaller: bool,
    /// This is false if the time ran out first.
    pub is_complete: bool,
}

struct Shrinker<'a> {
    /// Each timeline that has failed is smaller than the one before.
    failed: Vec<Timeline>,
    /// When the cluster becomes ready in the last.
    ready_ns: SinceStart,
    tries: u64,
    progress: &'a mut dyn FnMut(&Timeline),
}

/// Writes the smaller finding beside the original. Calls `progress` with each smaller timeline.
pub fn shrink(
    experiments: &mut Experiments,
    progress: &mut dyn FnMut(&Timeline),
) -> Result<Shrunk, SearchError> {
    let original = experiments.finding.clone();
    let mut shrinker =
        Shrinker { failed: Vec::new(), ready_ns: SinceStart::ZERO, tries: 0, progress };
    shrinker.adopt(experiments, original.timeline.clone(), experiments.outcome());
    let has_dropped = experiments.with_share(DROPPING_PERCENT, |it| {
        if it.is_costly() {
            it.with_share(HASTENING_PERCENT, |it| shrinker.drop_early_faults(it))?;
        }
        shrinker.drop_faults(it)?;
        while shrinker.join_faults(it)? {
            shrinker.drop_faults(it)?;
        }
        Ok::<_, SearchError>(!it.is_spent())
    })?;
    experiments.with_share(NARROWING_PERCENT, |it| shrinker.narrow_jitter(it))?;
    shrinker.shorten_faults(experiments)?;
    shrinker.drop_turns(experiments)?;
    let is_complete = has_dropped && !experiments.is_spent();

    // A second Ctrl-C abandons this too.
    let was_interrupted = experiments.interrupt.swap(false, Relaxed);
    let is_new = |it: &&Timeline| {
        (&it.faults, &it.turns) != (&original.timeline.faults, &original.timeline.turns)
    };
    let mut confirmations =
        shrinker.failed.iter().rev().filter(is_new).map(|it| confirm(experiments, it));
    let confirmed = confirmations.find_map(Result::transpose).transpose()?;
    experiments.interrupt.fetch_or(was_interrupted, Relaxed);
    let Some((finding, outcome)) = confirmed else {
        return Ok(Shrunk { is_smaller: false, is_complete });
    };
    let path = finding.write_in(&Finding::folder_of(&experiments.path), "-shrunk")?;
    experiments.turn_to(finding, path, outcome);
    Ok(Shrunk { is_smaller: true, is_complete })
}

/// `None` if the timeline only seemed to fail, as one that was slow may seem to hang.
fn confirm(
    experiments: &Experiments,
    timeline: &Timeline,
) -> Result<Option<(Finding, Outcome)>, SearchError> {
    let (original, setup) = (&experiments.finding, &experiments.setup);
    let folder = Finding::folder_of(&experiments.path);
    let confirm = |mut worker| {
        let outcome = experiments::run(&mut worker, timeline, Goal::END)?;
        let Some(sighting) = original.failure_in(&outcome) else { return Ok(None) };
        let confirmed =
            Confirmed::new(&mut worker, setup, &folder, timeline, &outcome, sighting.time_ns.0)?;
        let finding =
            confirmed.finding(&original.property.name, sighting, original.fault_kinds.clone());
        let shrunk_from = original.shrunk_from.clone().or(Some(original.digest.clone()));
        Ok(Some((Finding { shrunk_from, ..finding }, outcome)))
    };
    Worker::start(setup, &experiments.interrupt).and_then(confirm).map_err(experiments::interrupted)
}

impl Shrinker<'_> {
    fn best(&self) -> &Timeline {
        self.failed.last().expect("the original is there")
    }

    /// What comes after the failure plays no part in it.
    fn adopt(&mut self, experiments: &Experiments, mut timeline: Timeline, outcome: &Outcome) {
        let failed_ns =
            experiments.finding.failure_in(outcome).map_or(outcome.simulated_ns, |it| it.time_ns.0);
        let past = timeline.past(Point::at(failed_ns + SETTLING_NS), outcome.ready_ns);
        let (faults, turns) = (past.faults.len(), past.turns.len());
        timeline.faults.truncate(faults);
        timeline.turns.truncate(turns);
        self.ready_ns = outcome.ready_ns.unwrap_or_default();
        if experiments.is_costly() && outcome.ready_ns.is_some() && experiments.stuck_ns().is_none()
        {
            timeline
                .end_ns
                .get_or_insert(SinceStart(failed_ns + EPISODE_TAIL_NS).since_ready(self.ready_ns));
        }
        (self.progress)(&timeline);
        self.failed.push(timeline);
    }

    /// The last few faults are the likeliest to matter, and are far cheaper to try early on.
    fn drop_early_faults(&mut self, experiments: &mut Experiments) -> Result<(), SearchError> {
        self.tries = TRIES[2];
        loop {
            let count = self.best().faults.len();
            let last = |kept| Subset::from_iter(count - kept..count);
            let changes = (1..count.min(HASTENED_FAULTS_MAX + 1))
                .filter_map(|it| Change::keeping(self.best(), &last(it), self.ready_ns).hastened());
            if !self.try_changes(experiments, changes.collect())? {
                return Ok(());
            }
        }
    }

    fn drop_faults(&mut self, experiments: &mut Experiments) -> Result<(), SearchError> {
        for tries in TRIES {
            self.tries = tries;
            let subsets = changes::likeliest_subsets(self.best(), self.ready_ns);
            // Many single faults, each with many tries, would use up the time for the rest.
            let count = (TRIES[3] * 2 / tries).max(4) as usize;
            let is_dropped = self.try_subsets(experiments, &subsets[..count.min(subsets.len())])?;
            let mut size = self.best().faults.len().div_ceil(2);
            while size > 0
                && (self.best().faults.len() > 1 || is_dropped && self.best().faults.len() == 1)
            {
                if !self.try_subsets(
                    experiments,
                    &changes::complements(self.best().faults.len(), size),
                )? {
                    size = if size == 1 { 0 } else { size.div_ceil(2) };
                }
            }
            if self.best().faults.is_empty()
                || tries == TRIES[1] && self.needs_little_luck(experiments)?
            {
                break;
            }
        }
        Ok(())
    }

    fn join_faults(&mut self, experiments: &mut Experiments) -> Result<bool, SearchError> {
        self.tries = TRIES[2];
        let changes =
            Change::joinings(self.best(), &experiments.finding.project.faults, self.ready_ns);
        self.try_changes(experiments, changes)
    }

    fn narrow_jitter(&mut self, experiments: &mut Experiments) -> Result<(), SearchError> {
        self.tries = TRIES[1];
        while self.try_changes(experiments, Change::narrowings(self.best(), self.ready_ns))? {}
        Ok(())
    }

    /// If it fails at most seeds, then a change that has passed a few times has removed something needed.
    fn needs_little_luck(&mut self, experiments: &mut Experiments) -> Result<bool, SearchError> {
        let unchanged = Change::none(self.best(), self.ready_ns);
        let reruns =
            Vec::from_iter((1..=LUCK_SAMPLES).map(|number| rerun(experiments, &unchanged, number)));
        let (outcomes, fails) = (experiments.rerun(&reruns, false)?, experiments.judge());
        Ok(outcomes.iter().flatten().filter(|it| fails(it)).count() as u64 >= LUCK_SAMPLES - 1)
    }

    fn try_subsets(
        &mut self,
        experiments: &mut Experiments,
        subsets: &[Subset],
    ) -> Result<bool, SearchError> {
        let changes = subsets.iter().map(|kept| Change::keeping(self.best(), kept, self.ready_ns));
        self.try_changes(experiments, changes.collect())
    }

    fn shorten_faults(&mut self, experiments: &mut Experiments) -> Result<(), SearchError> {
        for tries in SHORTENING_TRIES {
            self.tries = tries;
            for index in (0..self.best().faults.len()).rev() {
                while index < self.best().faults.len()
                    && self.try_changes(
                        experiments,
                        Change::shortenings(self.best(), index, self.ready_ns),
                    )?
                {}
            }
        }
        Ok(())
    }

    /// Luck would only add turns back.
    fn drop_turns(&mut self, experiments: &mut Experiments) -> Result<(), SearchError> {
        self.tries = 1;
        let changes = |best: &Timeline| {
            (0..best.turns.len()).rev().map(|it| Change::without_turn(best, it)).collect()
        };
        while self.try_changes(experiments, changes(self.best()))? {}
        Ok(())
    }

    /// Adopts the first that fails.
    fn try_changes(
        &mut self,
        experiments: &mut Experiments,
        changes: Vec<Change>,
    ) -> Result<bool, SearchError> {
        let attempts =
            (0..self.tries).flat_map(|number| changes.iter().map(move |change| (change, number)));
        let reruns =
            Vec::from_iter(attempts.map(|(change, number)| rerun(experiments, change, number)));
        let (outcomes, fails) = (experiments.rerun(&reruns, true)?, experiments.judge());
        let first = reruns
            .into_iter()
            .zip(outcomes)
            .find_map(|(rerun, outcome)| Some((rerun, outcome.filter(&fails)?)));
        Ok(first
            .map(|(rerun, outcome)| {
                self.adopt(experiments, Timeline::clone(&rerun.timeline), &outcome)
            })
            .is_some())
    }
}

fn rerun(experiments: &Experiments, change: &Change, number: u64) -> Rerun {
    let (timeline, from) = change.attempt(
        &experiments.finding.project,
        number,
        derive(experiments.work.timelines, number),
    );
    let earliness_ns = if experiments.stuck_ns().is_some() { 0 } else { change.earliness_ns };
    let until_ns = experiments.horizon_ns().map_or(u64::MAX, |ns| ns.saturating_sub(earliness_ns));
    Rerun { timeline: timeline.into(), from, until_ns }
}
