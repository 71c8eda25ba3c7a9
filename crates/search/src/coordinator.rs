//! Shares timelines out among workers. A thread minds each worker; the caller's watches the clock.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, MutexGuard};
use std::thread;
use std::time::{Duration, Instant};

use elsewhen_faults::Coverage;
use elsewhen_project::Project;
use elsewhen_world::{MACHINE_REVISION, Options, Outcome, Timeline};

use crate::finding::{self, FailedProperty, Finding};
use crate::steering::Steering;
use crate::worker::{Halt, Worker};
use crate::{Ending, Failure, Log, Recording, Report, SearchError, Strategy};

const TICK: Duration = Duration::from_millis(20);
/// `timeout` and some CI runners send one request to stop as two signals.
const INTERRUPT_ECHO: Duration = Duration::from_millis(500);

pub struct Search {
    pub project: Project,
    pub strategy: Strategy,
    pub options: Options,
    /// Without one, guests see the host's files.
    pub recording: Option<Recording>,
    pub jobs: usize,
    pub timelines_max: Option<u64>,
    pub time_max: Option<Duration>,
    pub until: Until,
    /// Where findings go. It must exist.
    pub folder: PathBuf,
}

/// What ends a search before its budget does.
pub enum Until {
    BudgetSpent,
    AnyFailure,
    FailureOf(String),
}

struct Shared {
    state: Mutex<State>,
    timeline_ended: Condvar,
    /// Abandons running timelines. A failure that has been seen is still confirmed and kept.
    stop: AtomicBool,
    /// Abandons confirmations too.
    abort: AtomicBool,
}

struct State {
    next_index: u64,
    steering: Steering,
    running: BTreeSet<u64>,
    report: Report,
}

impl Shared {
    fn new(project: &Project) -> Self {
        let mut report = Report::default();
        if project.has_partitions() {
            report.coverage = Coverage::new(&project.targets());
        }
        let steering = Steering::new(project);
        Self {
            state: Mutex::new(State { next_index: 0, steering, running: BTreeSet::new(), report }),
            timeline_ended: Condvar::new(),
            stop: AtomicBool::new(false),
            abort: AtomicBool::new(false),
        }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no thread panics with the lock")
    }

    fn end(&self, ending: Ending) {
        self.lock().report.end(ending);
        self.stop.store(true, Relaxed);
    }
}

impl Search {
    /// Calls `progress` many times a second. Setting `interrupt` stops the search; setting it again
    /// also drops a failure that is still being confirmed. No worker outlives the call.
    pub fn run(&self, interrupt: &AtomicBool, progress: &mut dyn FnMut(&Report)) -> Report {
        let (shared, start) = (Shared::new(&self.project), Instant::now());
        let jobs = (self.jobs as u64).min(self.timelines_max.unwrap_or(u64::MAX));
        let mut interrupted_at = None;
        thread::scope(|scope| {
            let threads: Vec<_> = (0..jobs).map(|_| scope.spawn(|| self.work(&shared))).collect();
            while !threads.iter().all(|thread| thread.is_finished()) {
                thread::sleep(TICK);
                if interrupt.swap(false, Relaxed) {
                    shared.end(Ending::Interrupted);
                    let since = interrupted_at.get_or_insert_with(Instant::now).elapsed();
                    shared.abort.fetch_or(since > INTERRUPT_ECHO, Relaxed);
                }
                if self.time_max.is_some_and(|limit| start.elapsed() >= limit) {
                    shared.stop.store(true, Relaxed);
                }
                progress(&shared.lock().report);
            }
        });
        std::mem::take(&mut shared.lock().report)
    }

    fn work(&self, shared: &Shared) {
        let mut worker = match Worker::start(&self.project, &self.options, self.recording.clone()) {
            Ok(worker) => worker,
            Err(error) => return shared.end(Ending::Error(error)),
        };
        while let Some((index, timeline)) = self.take_next(shared) {
            if let Err(Halt::Error(error)) =
                self.try_timeline(shared, &mut worker, index, &timeline)
            {
                shared.end(Ending::Error(match error {
                    SearchError::Internal(cause) => {
                        SearchError::Internal(format!("at seed {}: {cause}", timeline.seed))
                    }
                    input => input,
                }));
            }
            shared.lock().running.remove(&index);
            shared.timeline_ended.notify_all();
        }
    }

    fn take_next(&self, shared: &Shared) -> Option<(u64, Timeline)> {
        let mut state = shared.lock();
        let index = state.next_index;
        if shared.stop.load(Relaxed) || self.timelines_max.is_some_and(|max| index >= max) {
            return None;
        }
        state.next_index += 1;
        state.running.insert(index);
        Some((index, self.strategy.timeline(&self.project, index, &mut state.steering)))
    }

    fn try_timeline(
        &self,
        shared: &Shared,
        worker: &mut Worker,
        index: u64,
        timeline: &Timeline,
    ) -> Result<(), Halt> {
        let start = Instant::now();
        let outcome = worker.run(timeline, &shared.stop);
        shared.lock().report.pace.add(timeline.seed, start.elapsed(), outcome.is_ok());
        let outcome = outcome?;
        // A new failure waits for all earlier timelines, so that the same search always keeps the
        // same finding, however its workers race.
        let must_wait = |state: &mut State| {
            state.running.first() != Some(&index) && !state.report.new_failures(&outcome).is_empty()
        };
        let state = shared.timeline_ended.wait_while(shared.lock(), must_wait);
        let new = state.expect("no thread panics with the lock").report.new_failures(&outcome);
        let mut failures = Vec::new();
        if let Some(last_ns) = new.iter().map(|(_, sighting)| sighting.time_ns).max() {
            let (inputs, log) = self.confirm(worker, timeline, &outcome, last_ns, &shared.abort)?;
            for (name, sighting) in new {
                let kind = outcome.properties[name].kind;
                let property =
                    FailedProperty { name: name.into(), kind, sighting: sighting.clone() };
                let finding = self.finding(property, timeline, &outcome, &inputs, &log);
                let (finding, sighting) = (finding.write_in(&self.folder)?, sighting.clone());
                failures.push((name.into(), Failure { finding, sighting, timeline_index: index }));
            }
        }
        let mut state = shared.lock();
        state.report.add(timeline.seed, &outcome);
        state.report.failures.extend(failures);
        let found = match &self.until {
            Until::BudgetSpent => false,
            Until::AnyFailure => !state.report.failures.is_empty(),
            Until::FailureOf(name) => state.report.failures.contains_key(name),
        };
        drop(state);
        if found {
            shared.end(Ending::Found);
        }
        Ok(())
    }

    /// Records the inputs, and runs the timeline from them just as `replay` will. Returns their
    /// manifest and the log.
    fn confirm(
        &self,
        worker: &mut Worker,
        timeline: &Timeline,
        outcome: &Outcome,
        failed_ns: u64,
        abort: &AtomicBool,
    ) -> Result<(String, Log), SearchError> {
        let folder = self.folder.join(finding::INPUTS_FOLDER);
        let rerun = worker.save_inputs(&folder, abort).and_then(|manifest| {
            let recording = Recording { folder, manifest: manifest.clone() };
            let mut fresh = Worker::start(&self.project, &self.options, Some(recording))?;
            Ok((manifest, fresh.run_with_log(timeline, failed_ns, abort)?))
        });
        match rerun {
            Ok((manifest, (again, log))) => {
                require_repeat(outcome, &again).map(|()| (manifest, log))
            }
            Err(Halt::Cancelled) => Err(SearchError::Internal(
                "a property failed, but the search was stopped before it could confirm that".into(),
            )),
            Err(Halt::Error(error)) => Err(error),
        }
    }

    fn finding(
        &self,
        property: FailedProperty,
        timeline: &Timeline,
        outcome: &Outcome,
        inputs: &str,
        log: &Log,
    ) -> Finding {
        let lost_writes = finding::lost_before(outcome, property.sighting.time_ns);
        Finding {
            format: finding::FORMAT,
            machine_revision: MACHINE_REVISION,
            property,
            digest: outcome.digest.clone(),
            inputs: inputs.into(),
            timeline: timeline.clone(),
            faults: outcome.faults.clone(),
            lost_writes,
            project: self.project.clone(),
            logs: log.clone(),
        }
    }
}

fn require_repeat(first: &Outcome, again: &Outcome) -> Result<(), SearchError> {
    if first.digest == again.digest && first.properties == again.properties {
        return Ok(());
    }
    Err(SearchError::Internal(format!(
        "a property failed, but the timeline did not repeat (digest {}, then {})\n\
         this is a bug in Elsewhen, and says nothing about your system",
        first.digest, again.digest
    )))
}

#[cfg(test)]
mod tests {
    use elsewhen_world::{Observation, PropertyKind};

    use super::*;

    #[test]
    fn a_failure_that_does_not_repeat_is_our_error() {
        let first = Outcome { digest: "a".into(), ..Outcome::default() };
        assert_eq!(require_repeat(&first, &first), Ok(()));
        let properties = [("p".into(), Observation::declared(PropertyKind::Always))].into();
        for again in [Outcome::default(), Outcome { properties, ..first.clone() }] {
            assert!(matches!(require_repeat(&first, &again), Err(SearchError::Internal(_))));
        }
    }
}
