//! Experiments on one finding: variations of its timeline, on all cores, for a limited time.

use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use elsewhen_world::{Options, Outcome, Timeline};

use crate::worker::{Goal, Halt, Worker};
use crate::{Finding, Resources, SearchError, Setup};

const TICK: Duration = Duration::from_millis(20);
/// A timeline that takes more, about two seconds of a core, allows too few whole tries.
const WHOLE_EFFORT_MAX: u64 = 1_000_000_000;

/// Its workers die with the thread that made it.
pub struct Experiments<'a> {
    pub finding: &'a Finding,
    pub(crate) setup: Setup,
    pub(crate) resources: Resources,
    outcome: Outcome,
    workers: Vec<Worker>,
    stop: Arc<AtomicBool>,
    deadline: Instant,
    pub(crate) interrupt: Arc<AtomicBool>,
}

/// The work that experiments took.
#[derive(Clone, Copy, Default)]
pub struct Work {
    pub timelines: u64,
    pub instructions: u64,
    pub simulated_ns: u64,
}

impl Work {
    pub(crate) fn add(&mut self, (instructions, simulated_ns): (u64, u64)) {
        self.timelines += 1;
        self.instructions += instructions;
        self.simulated_ns += simulated_ns;
    }
}

impl<'a> Experiments<'a> {
    /// First proves that the finding, which was read from `path`, replays. `time` starts after that.
    pub fn open(
        finding: &'a Finding,
        path: &Path,
        options: Options,
        resources: Resources,
        time: Duration,
        interrupt: Arc<AtomicBool>,
    ) -> Result<Self, SearchError> {
        let setup = finding.setup_for_variations(path, options)?;
        let (outcome, stop) = (Outcome::default(), Arc::default());
        let start = |_| Worker::start(&setup, &stop).map_err(interrupted);
        let workers = (0..resources.jobs).map(start).collect::<Result<_, _>>()?;
        let deadline = Instant::now() + Duration::from_nanos(crate::DURATION_NS_MAX);
        let mut experiments =
            Self { finding, setup, resources, outcome, workers, stop, deadline, interrupt };
        let whole = |worker: &mut Worker, (): &()| run(worker, &finding.timeline, Goal::END);
        // Each worker runs the timeline once, which warms them all.
        let outcomes = experiments.each(&vec![(); resources.jobs], whole, |_| false)?;
        experiments.outcome =
            outcomes.into_iter().flatten().next().ok_or(interrupted(Halt::Cancelled))?;
        finding.require_same(path, &experiments.outcome)?;
        experiments.deadline = Instant::now() + time;
        Ok(experiments)
    }

    /// The outcome of the finding's own timeline.
    pub fn outcome(&self) -> &Outcome {
        &self.outcome
    }

    /// If timelines are costly, a variation has only until this time to fail.
    pub fn horizon_ns(&self) -> Option<u64> {
        let failed_ns = self.finding.property.sighting.time_ns.0;
        let is_costly = self.outcome.effort > WHOLE_EFFORT_MAX;
        Some(failed_ns + failed_ns / 16).filter(|&ns| is_costly && ns < self.outcome.simulated_ns)
    }

    /// How far a variation runs.
    pub(crate) fn goal(&self) -> Goal {
        Goal::Recurrence(
            self.finding.property.clone().into(),
            self.horizon_ns().unwrap_or(u64::MAX),
        )
    }

    pub(crate) fn is_spent(&self) -> bool {
        self.interrupt.load(Relaxed) || Instant::now() >= self.deadline
    }

    /// Does `work` for each item in turn, on all workers, and returns the results in order. Those
    /// are `None` that the time cut off, or that had not started when one `is_enough`.
    pub(crate) fn each<T: Sync, R: Send>(
        &mut self,
        items: &[T],
        work: impl Fn(&mut Worker, &T) -> Result<R, Halt> + Sync,
        is_enough: impl Fn(&R) -> bool + Sync,
    ) -> Result<Vec<Option<R>>, SearchError> {
        let (next, (sender, results)) = (AtomicUsize::new(0), mpsc::channel());
        let mut done: Vec<_> = items.iter().map(|_| None).collect();
        let mut workers = std::mem::take(&mut self.workers);
        let mut error = None;
        thread::scope(|scope| {
            for worker in &mut workers {
                let (sender, next, work, is_enough) = (sender.clone(), &next, &work, &is_enough);
                let stop = &self.stop;
                scope.spawn(move || {
                    while let index = next.fetch_add(1, Relaxed)
                        && let Some(item) = items.get(index).filter(|_| !stop.load(Relaxed))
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
                self.stop.fetch_or(self.is_spent(), Relaxed);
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
