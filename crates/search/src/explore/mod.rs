//! A search. A thread minds each job; the caller's thread watches the clock.

mod job;
mod opened;
mod peers;
mod saved;
mod shared;

use std::path::PathBuf;
use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use elsewhen_world::Timeline;

use crate::explain::explaining_time;
use crate::snapshots::Snapshots;
use crate::{Ending, FailedProperty, Failure, Origin, Report, Resources, Scope, Setup, Strategy};
use job::Job;
pub use peers::PeerStates;
pub use saved::{Resumption, STATE_FILE, Saved};
use shared::Shared;

const TICK: Duration = Duration::from_millis(5);
const SAVE_PERIOD: Duration = Duration::from_secs(30);
/// Other shards learn only from what is saved.
const SHARD_SAVE_PERIOD: Duration = Duration::from_secs(5);
const BOOT_TIME_MAX: Duration = Duration::from_secs(1_800);
/// `timeout` and some CI runners send one request to stop as two signals.
const INTERRUPT_ECHO: Duration = Duration::from_millis(500);

pub struct Search {
    pub setup: Setup,
    pub strategy: Strategy,
    /// A timeline to run before those of the strategy.
    pub first: Option<Timeline>,
    pub resources: Resources,
    /// Beyond those of a search that this one resumes.
    pub timelines_max: Option<u64>,
    pub time_max: Option<Duration>,
    /// It ends early enough to leave [some time](explaining_time) for explaining its new findings.
    pub leaves_time_to_explain: bool,
    pub until: Until,
    pub scope: Scope,
    /// Where findings go. It must exist.
    pub folder: PathBuf,
    /// Keeps a state in the folder, from which a later search can [resume](Self::resume).
    pub is_resumable: bool,
    /// Only a shard of a larger search has peers.
    pub peer_states: Option<PeerStates>,
}

/// What ends a search before its budget does.
pub enum Until {
    BudgetSpent,
    AnyFailure,
    FailureOf(String),
    /// This failure has shown in so many timelines. Such a search only counts, and keeps no finding.
    Recurrences(Box<FailedProperty>, u64),
}

impl Search {
    /// The caller must set a limit. The search keeps no state, and has no other shards.
    pub fn new(setup: Setup, strategy: Strategy, resources: Resources, folder: PathBuf) -> Self {
        Self {
            setup,
            strategy,
            first: None,
            resources,
            timelines_max: None,
            time_max: None,
            leaves_time_to_explain: false,
            until: Until::BudgetSpent,
            scope: Scope::Sample,
            folder,
            is_resumable: false,
            peer_states: None,
        }
    }

    /// Calls `progress` many times a second. Setting `interrupt` stops the search; setting it again
    /// also drops a failure that is still being confirmed. No worker outlives the call.
    pub fn run(
        &self,
        earlier: Option<Saved>,
        interrupt: &AtomicBool,
        progress: &mut dyn FnMut(&Report),
    ) -> Report {
        let jobs =
            (self.resources.jobs as u64).min(self.timelines_max.unwrap_or(u64::MAX)) as usize;
        let (shared, start) = (Shared::new(self, earlier), Instant::now());
        let statistics = |is_whole| {
            let statistics = &mut shared.lock().report.statistics;
            (statistics.jobs, statistics.is_whole) = (jobs, is_whole);
        };
        statistics(false);
        let snapshots = Snapshots::new(self.resources.memory_bytes, jobs);
        // Workers die with the thread that started them, and another job may still need them.
        let all_done = Barrier::new(jobs);
        let (mut interrupted_at, mut saved_at, mut saved_findings) = (None, start, 0);
        let save_period = if self.peer_states.is_some() { SHARD_SAVE_PERIOD } else { SAVE_PERIOD };
        let old_findings = shared.lock().report.failures.len();
        let mut findings = old_findings;
        self.adopt_peer_states(&shared);
        thread::scope(|scope| {
            let work = || {
                Job::work(self, &shared, &snapshots);
                all_done.wait();
            };
            let threads: Vec<_> = (0..jobs).map(|_| scope.spawn(work)).collect();
            while !threads.iter().all(|thread| thread.is_finished()) {
                thread::sleep(TICK);
                if interrupt.swap(false, Relaxed) {
                    shared.end(Ending::Interrupted);
                    let since = interrupted_at.get_or_insert_with(Instant::now).elapsed();
                    shared.abort.fetch_or(since > INTERRUPT_ECHO, Relaxed);
                }
                let unexplained =
                    if self.leaves_time_to_explain { findings - old_findings } else { 0 };
                if self.time_max.is_some_and(|limit| {
                    start.elapsed() + explaining_time(limit, unexplained)
                        >= limit + self.boot_time(&shared)
                }) {
                    shared.stop.store(true, Relaxed);
                }
                self.adopt_peer_states(&shared);
                let state = shared.lock();
                progress(&state.report);
                findings = state.report.failures.len();
                drop(state);
                if saved_at.elapsed() > save_period || findings > saved_findings {
                    self.save(&shared);
                    (saved_at, saved_findings) = (Instant::now(), findings);
                }
            }
        });
        if let Err(error) = shared.require_unchanged_inputs(self) {
            shared.end(Ending::Error(error));
        }
        let is_whole = shared.lock().report.ending.is_none();
        statistics(is_whole);
        self.save(&shared);
        let mut report = std::mem::take(&mut shared.lock().report);
        report.snapshots = snapshots.costs();
        report.worker_time = start.elapsed() * jobs as u32;
        report
    }

    /// A new search that need not find these failures again. Its report has them too.
    pub(crate) fn run_after(
        &self,
        failures: Vec<Failure>,
        interrupt: &AtomicBool,
        progress: &mut dyn FnMut(&Report),
    ) -> Report {
        let mut saved = Saved::default();
        saved.report.failures = failures;
        self.run(Some(saved), interrupt, progress)
    }

    /// The build and the boot of one command do not count toward the search's time.
    fn boot_time(&self, shared: &Shared) -> Duration {
        let state = shared.lock();
        match &state.report.command {
            _ if state.is_booting => BOOT_TIME_MAX,
            command => command.as_ref().map_or(Duration::ZERO, |it| it.boot_time),
        }
    }

    fn origin(&self, timeline: &Timeline) -> Origin {
        let origin = self.strategy.origin(timeline);
        Origin { is_plain: origin.is_plain && self.first.as_ref() != Some(timeline), ..origin }
    }

    /// A state that cannot be kept costs no finding, so the search goes on.
    fn save(&self, shared: &Shared) {
        if let Some(saved) = self.is_resumable.then(|| shared.to_saved(self)).flatten()
            && let Err(cause) = saved.write_in(&self.folder)
        {
            let warning =
                format!("cannot keep {STATE_FILE}, so this run cannot be resumed: {cause}");
            shared.lock().report.warnings.insert(warning);
        }
    }
}
