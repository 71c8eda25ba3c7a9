//! Experiments on one finding: variations of its timeline, from snapshots, on all cores, for a limited time.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use elsewhen_world::{Options, Outcome, Point, Timeline};

use crate::snapshots::Snapshots;
use crate::worker::{Goal, Halt, Worker};
use crate::{Finding, Resources, SearchError, Setup};

const TICK: Duration = Duration::from_millis(20);
const SECOND: u64 = 1_000_000_000;
/// A timeline that takes more, about a second of a core, allows too few whole tries.
const WHOLE_EFFORT_MAX: u64 = 1_000_000_000;
/// A variation of a costly timeline may fail this much later at least.
const LATENESS_NS: u64 = 3 * SECOND;
/// A costly variation that is stuck for this long is taken to be stuck for good.
const STUCK_NS: u64 = 45 * SECOND;
/// The way to a costly rerun leaves snapshots this far apart, for those that start a little earlier.
const CHECKPOINT_NS: u64 = 2 * SECOND;
const CHECKPOINTS_MAX: u64 = 12;
/// Work that is under way when the time is up may go on for this long, or for a few whole timelines.
const GRACE: Duration = Duration::from_secs(30);

/// Its workers die with the thread that made it.
pub struct Experiments {
    pub finding: Arc<Finding>,
    /// Where the finding is kept.
    pub path: PathBuf,
    pub work: Work,
    pub(crate) setup: Setup,
    pub(crate) resources: Resources,
    pub(crate) snapshots: Arc<Snapshots>,
    /// No new work starts after this.
    pub(crate) deadline: Instant,
    pub(crate) interrupt: Arc<AtomicBool>,
    outcome: Outcome,
    workers: Vec<Worker>,
    stop: Arc<AtomicBool>,
    grace: Duration,
}

/// The work that experiments took.
#[derive(Clone, Copy, Default)]
pub struct Work {
    pub timelines: u64,
    pub instructions: u64,
    pub simulated_ns: u64,
}

/// A variation of the finding's timeline.
pub(crate) struct Rerun {
    pub timeline: Arc<Timeline>,
    /// A snapshot is left here, for other reruns with the same past.
    pub from: Point,
    /// It counts only if it fails by then.
    pub until_ns: u64,
}

pub(crate) struct Verdict {
    pub outcome: Outcome,
    /// Whether it has shown the finding's failure.
    pub has_failed: bool,
}

impl Work {
    pub(crate) fn add(&mut self, (instructions, simulated_ns): (u64, u64)) {
        self.timelines += 1;
        self.instructions += instructions;
        self.simulated_ns += simulated_ns;
    }
}

impl Experiments {
    /// First proves that the finding at `path` replays. `time` starts after that.
    pub fn open(
        path: &Path,
        options: Options,
        resources: Resources,
        time: Duration,
        interrupt: Arc<AtomicBool>,
    ) -> Result<Self, SearchError> {
        let finding = Arc::new(Finding::read(path)?);
        let (setup, stop) = (finding.setup_for_variations(path, options)?, Arc::default());
        let start_worker = |_| Worker::start(&setup, &stop).map_err(interrupted);
        let (workers, start) =
            ((0..resources.jobs).map(start_worker).collect::<Result<_, _>>()?, Instant::now());
        let mut experiments = Self {
            finding: finding.clone(),
            path: path.into(),
            work: Work::default(),
            setup,
            resources,
            snapshots: Snapshots::new(resources.memory_bytes, resources.jobs).into(),
            deadline: start + Duration::from_nanos(crate::DURATION_NS_MAX),
            interrupt,
            outcome: Outcome::default(),
            workers,
            stop,
            grace: GRACE,
        };
        experiments.outcome = experiments.run_whole(&finding.timeline)?;
        finding.require_same(path, &experiments.outcome)?;
        (experiments.grace, experiments.deadline) =
            (GRACE.max(4 * start.elapsed()), Instant::now() + time);
        Ok(experiments)
    }

    /// It leaves a snapshot where the first fault or turn comes.
    pub(crate) fn run_whole(&mut self, timeline: &Timeline) -> Result<Outcome, SearchError> {
        let ready_ns = self.finding.ready_ns().unwrap_or_default();
        let first_fault = timeline
            .faults
            .first()
            .map(|it| if it.at_boot { 0 } else { it.start_ns.since_start(ready_ns).0 });
        let starts = first_fault.into_iter().chain(timeline.turns.first().map(|it| it.at.time_ns));
        let from = Point::at(starts.min().unwrap_or(ready_ns.0));
        self.on_branch(&timeline.clone().into(), from, |worker| {
            worker.run(Goal::END)?;
            worker.outcome()
        })
    }

    /// Lends `work` a worker that has run `timeline` to `from`. It runs even if the time is up.
    pub(crate) fn on_branch<R: Send>(
        &mut self,
        timeline: &Arc<Timeline>,
        from: Point,
        work: impl Fn(&mut Worker) -> Result<R, Halt> + Sync,
    ) -> Result<R, SearchError> {
        let (snapshots, deadline) = (self.snapshots.clone(), self.deadline);
        self.deadline = deadline.max(Instant::now() + Duration::from_secs(1));
        let branch = |root: &mut Worker, (): &()| work(&mut snapshots.take(root, timeline, from)?);
        let results = self.each(&[()], branch, |_| false);
        self.deadline = deadline;
        results?.pop().flatten().ok_or(interrupted(Halt::Cancelled))
    }

    /// Goes on with a finding that was made from this one.
    pub(crate) fn turn_to(&mut self, finding: Finding, path: PathBuf, outcome: Outcome) {
        (self.finding, self.path, self.outcome) = (finding.into(), path, outcome);
    }

    /// The outcome of the finding's own timeline.
    pub fn outcome(&self) -> &Outcome {
        &self.outcome
    }

    pub(crate) fn is_costly(&self) -> bool {
        self.outcome.effort > WHOLE_EFFORT_MAX
    }

    /// If the failure is a hang that is costly to wait out, the time by which it is plain enough.
    pub(crate) fn stuck_ns(&self) -> Option<u64> {
        self.finding.hung_from_ns().filter(|_| self.is_costly()).map(|ns| ns + STUCK_NS)
    }

    /// If timelines are costly, a variation has only until this time to fail.
    pub fn horizon_ns(&self) -> Option<u64> {
        let failed_ns = self.finding.property.sighting.time_ns.0;
        let late_ns = failed_ns + LATENESS_NS.max(failed_ns / 16);
        self.stuck_ns().or(self.is_costly().then_some(late_ns))
    }

    /// Gives a judge of whether a variation, which had until some time, has shown the failure.
    pub(crate) fn judge(&self) -> impl Fn(&Outcome, u64) -> bool + Sync + use<> {
        let (finding, is_hang) = (self.finding.clone(), self.stuck_ns().is_some());
        move |outcome, until_ns| {
            let is_stuck = is_hang && !outcome.is_over && outcome.simulated_ns + SECOND >= until_ns;
            is_stuck || finding.failure_in(outcome).is_some()
        }
    }

    /// Gives the verdicts as [`each`](Self::each) does.
    pub(crate) fn rerun(
        &mut self,
        reruns: &[Rerun],
        stops_at_failure: bool,
    ) -> Result<Vec<Option<Verdict>>, SearchError> {
        let (snapshots, finding, fails) =
            (self.snapshots.clone(), self.finding.clone(), self.judge());
        let is_costly = self.is_costly();
        let run = |root: &mut Worker, Rerun { timeline, from, until_ns }: &Rerun| {
            let gap_ns = snapshots.distance_ns(timeline, *from).unwrap_or(from.time_ns);
            for stops in
                (1..(gap_ns / CHECKPOINT_NS).min(CHECKPOINTS_MAX)).rev().filter(|_| is_costly)
            {
                let step_ns = CHECKPOINT_NS.max(gap_ns / CHECKPOINTS_MAX);
                snapshots.reach(root, timeline, Point::at(from.time_ns - stops * step_ns))?;
            }
            let (snapshot, _) = snapshots.reach(root, timeline, *from)?;
            snapshots.with_branch(root, &snapshot, timeline, |worker| {
                worker.run(Goal::Recurrence(finding.property.clone().into(), *until_ns))?;
                let outcome = worker.cut_off()?;
                Ok(Verdict { has_failed: fails(&outcome, *until_ns), outcome })
            })
        };
        let verdicts = self.each(reruns, run, |it| stops_at_failure && it.has_failed)?;
        verdicts.iter().flatten().for_each(|it| self.work.add(it.outcome.own_work()));
        Ok(verdicts)
    }

    pub(crate) fn is_spent(&self) -> bool {
        self.interrupt.load(Relaxed) || Instant::now() >= self.deadline
    }

    /// Whether its workers have been stopped for good.
    pub(crate) fn has_stopped(&self) -> bool {
        self.stop.load(Relaxed)
    }

    /// Lets `part` have this many percent of the time that is left.
    pub(crate) fn with_share<R>(&mut self, percent: u32, part: impl FnOnce(&mut Self) -> R) -> R {
        let (deadline, now) = (self.deadline, Instant::now());
        self.deadline = deadline.min(now + deadline.saturating_duration_since(now) * percent / 100);
        let result = part(self);
        self.deadline = deadline;
        result
    }

    /// Does `work` for each item in turn, on all workers, and returns the results in order. Those
    /// are `None` that had not started when the time was up, or when one `is_enough`.
    pub(crate) fn each<T: Sync, R: Send>(
        &mut self,
        items: &[T],
        work: impl Fn(&mut Worker, &T) -> Result<R, Halt> + Sync,
        is_enough: impl Fn(&R) -> bool + Sync,
    ) -> Result<Vec<Option<R>>, SearchError> {
        let (next, (sender, results)) = (AtomicUsize::new(0), mpsc::channel());
        let mut done: Vec<_> = items.iter().map(|_| None).collect();
        let mut workers = std::mem::take(&mut self.workers);
        let (mut error, deadline) = (None, self.deadline);
        thread::scope(|scope| {
            for worker in &mut workers {
                let (sender, next, work, is_enough) = (sender.clone(), &next, &work, &is_enough);
                let may_start = || !self.stop.load(Relaxed) && Instant::now() < deadline;
                scope.spawn(move || {
                    while let index = next.fetch_add(1, Relaxed)
                        && let Some(item) = items.get(index).filter(|_| may_start())
                    {
                        let result = work(worker, item);
                        if result.as_ref().map_or(true, is_enough) {
                            next.store(items.len(), Relaxed);
                        }
                        sender.send((index, result)).expect("the receiver waits");
                    }
                });
            }
            drop(sender);
            loop {
                self.stop.fetch_or(
                    self.interrupt.load(Relaxed) || Instant::now() >= deadline + self.grace,
                    Relaxed,
                );
                match results.recv_timeout(TICK) {
                    Ok((index, Ok(result))) => done[index] = Some(result),
                    Ok((_, Err(halt))) => error = error.take().or(halt.into_error()),
                    Err(mpsc::RecvTimeoutError::Timeout) => {}
                    Err(mpsc::RecvTimeoutError::Disconnected) => break,
                }
            }
        });
        self.workers = workers;
        error.map_or(Ok(done), Err)
    }
}

/// Runs a timeline from scratch.
pub fn run(worker: &mut Worker, timeline: &Timeline, goal: Goal) -> Result<Outcome, Halt> {
    worker.begin(timeline)?;
    worker.run(goal)?;
    worker.outcome()
}

pub fn interrupted(halt: Halt) -> SearchError {
    halt.into_error()
        .unwrap_or(SearchError::Internal("interrupted before there was a result".into()))
}
