//! Looks for the fewest and shortest faults with which a finding's property still fails.

mod aim;
mod changes;
mod subsets;

use std::sync::atomic::Ordering::Relaxed;

use elsewhen_faults::{AppliedFault, SinceStart};
use elsewhen_world::{Outcome, Point, Timeline};

use self::changes::{Change, EPISODE_TAIL_NS, overtime_ns};
use self::subsets::Subset;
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
const AIMING_PERCENT: u32 = 60;
const HASTENING_PERCENT: u32 = 50;
/// If the time for dropping ran out with more left, shorter faults would tell a reader nothing.
const SHORTENED_FAULTS_MAX: usize = 8;
const NARROWING_PERCENT: u32 = 60;
/// Nodes run a little ahead of each other.
const SETTLING_NS: u64 = 10_000_000;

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
    /// Its faults, as they struck.
    applied: Vec<AppliedFault>,
    tries: u64,
    progress: &'a mut dyn FnMut(&Timeline),
}

/// Writes the smaller finding beside the original. Calls `progress` with each smaller timeline.
pub fn shrink(
    experiments: &mut Experiments,
    progress: &mut dyn FnMut(&Timeline),
) -> Result<Shrunk, SearchError> {
    let original = experiments.finding.clone();
    let (failed, ready_ns, applied, tries) = Default::default();
    let mut shrinker = Shrinker { failed, ready_ns, applied, tries, progress };
    shrinker.adopt(experiments, original.timeline.clone(), experiments.outcome());
    let has_dropped = experiments.with_share(DROPPING_PERCENT, |it| {
        if it.is_costly() {
            shrinker.drop_late_faults(it)?;
            it.with_share(AIMING_PERCENT, |it| shrinker.aim_last_fault(it))?;
            it.with_share(HASTENING_PERCENT, |it| shrinker.drop_early_faults(it))?;
        }
        shrinker.drop_faults(it)?;
        if shrinker.best().faults.len() > 2 && shrinker.aim_all(it)? {
            shrinker.drop_faults(it)?;
        }
        while shrinker.join_faults(it)? {
            shrinker.drop_faults(it)?;
        }
        Ok::<_, SearchError>(!it.is_spent())
    })?;
    if has_dropped || shrinker.best().faults.len() <= SHORTENED_FAULTS_MAX {
        experiments.with_share(NARROWING_PERCENT, |it| shrinker.narrow_jitter(it))?;
        shrinker.shorten_faults(experiments)?;
        shrinker.drop_turns(experiments)?;
    }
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
        self.applied.clone_from(&outcome.faults);
        if experiments.is_costly() && outcome.ready_ns.is_some() && experiments.stuck_ns().is_none()
        {
            let end_ns = SinceStart(failed_ns + EPISODE_TAIL_NS).since_ready(self.ready_ns);
            timeline.end_ns.get_or_insert(end_ns);
        }
        (self.progress)(&timeline);
        self.failed.push(timeline);
    }

    /// Damage may lie unseen until the end, so this bisects to the fault that did it. That needs no luck.
    fn drop_late_faults(&mut self, experiments: &mut Experiments) -> Result<(), SearchError> {
        self.tries = 1;
        let mut too_few = 0;
        while too_few + 1 < self.best().faults.len() && !experiments.is_spent() {
            let count = too_few.midpoint(self.best().faults.len());
            let prefix = Change::prefix(self.best(), count, self.ready_ns);
            if !self.try_changes(experiments, vec![prefix])? {
                too_few = count;
            }
        }
        Ok(())
    }

    fn aim(&mut self, experiments: &mut Experiments, index: usize) -> Result<bool, SearchError> {
        self.tries = 1;
        let change =
            aim::at_last_call(experiments, self.best(), index, &self.applied, self.ready_ns)?;
        self.try_changes(experiments, change.into_iter().collect())
    }

    /// A fault may only be needed because it shifts a later one into its window. The latest go
    /// first, since each change shifts those after it.
    fn aim_all(&mut self, experiments: &mut Experiments) -> Result<bool, SearchError> {
        let mut has_aimed = false;
        for index in (1..self.best().faults.len()).rev() {
            if index < self.best().faults.len() {
                has_aimed |= self.aim(experiments, index)?;
            }
        }
        Ok(has_aimed)
    }

    fn aim_last_fault(&mut self, experiments: &mut Experiments) -> Result<(), SearchError> {
        let faults = &self.best().faults;
        if faults.last().is_some_and(|it| it.effect.kind().restarts()) {
            self.aim(experiments, faults.len() - 1)?;
        }
        self.tries = TRIES[1];
        let changes = aim::at_occurrences(experiments, self.best(), self.ready_ns)?;
        self.try_changes(experiments, changes).map(drop)
    }

    /// The last few faults are the likeliest to matter, and are far cheaper to try early on.
    fn drop_early_faults(&mut self, experiments: &mut Experiments) -> Result<(), SearchError> {
        self.tries = TRIES[2];
        loop {
            let (best, ready_ns) = (self.best(), self.ready_ns);
            let changes = subsets::last_few(&best.faults).into_iter().filter_map(|kept| {
                Some(Change::keeping(best, &kept, ready_ns).hastened()?.ending_sooner(best))
            });
            if !self.try_changes(experiments, changes.collect())? {
                return Ok(());
            }
        }
    }

    fn drop_faults(&mut self, experiments: &mut Experiments) -> Result<(), SearchError> {
        for tries in TRIES {
            self.tries = tries;
            let subsets = subsets::likeliest_subsets(self.best(), self.ready_ns);
            // Many single faults, each with many tries, would use up the time for the rest.
            let count = (TRIES[3] * 2 / tries).max(4) as usize;
            let is_dropped = self.try_subsets(experiments, &subsets[..count.min(subsets.len())])?;
            let mut size = self.best().faults.len().div_ceil(2);
            while size > 0
                && (self.best().faults.len() > 1 || is_dropped && self.best().faults.len() == 1)
            {
                if !self.try_subsets(
                    experiments,
                    &subsets::complements(self.best().faults.len(), size),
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
        let mut changes =
            Change::joinings(self.best(), &experiments.finding.project.faults, self.ready_ns);
        changes.extend(Change::closings(self.best(), self.ready_ns));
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
        let reruns = (1..=LUCK_SAMPLES).map(|number| self.rerun(experiments, &unchanged, number));
        let verdicts = experiments.rerun(&Vec::from_iter(reruns), false)?;
        Ok(verdicts.iter().flatten().filter(|it| it.has_failed).count() as u64 >= LUCK_SAMPLES - 1)
    }

    fn try_subsets(
        &mut self,
        experiments: &mut Experiments,
        subsets: &[Subset],
    ) -> Result<bool, SearchError> {
        let changes = subsets.iter().map(|kept| {
            let change = Change::keeping(self.best(), kept, self.ready_ns);
            if experiments.is_costly() { change.ending_sooner(self.best()) } else { change }
        });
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
        let reruns = attempts.map(|(change, number)| self.rerun(experiments, change, number));
        let reruns = Vec::from_iter(reruns);
        let verdicts = experiments.rerun(&reruns, true)?;
        let first = (reruns.into_iter().zip(verdicts))
            .find_map(|(rerun, verdict)| Some((rerun, verdict.filter(|it| it.has_failed)?)));
        let Some((rerun, verdict)) = first else { return Ok(false) };
        self.adopt(experiments, Timeline::clone(&rerun.timeline), &verdict.outcome);
        Ok(true)
    }

    /// A try that ends sooner than the finding must also fail that much sooner.
    fn rerun(&self, experiments: &Experiments, change: &Change, number: u64) -> Rerun {
        let seed = derive(experiments.work.timelines, number);
        let (timeline, from) = change.attempt(&experiments.finding.project, number, seed);
        let earliness_ns = overtime_ns(&self.failed[0]).ns_since(overtime_ns(&timeline));
        let until_ns =
            experiments.horizon_ns().map_or(u64::MAX, |ns| ns.saturating_sub(earliness_ns));
        Rerun { timeline: timeline.into(), from, until_ns }
    }
}
