//! One core's part of a search: a worker, and the copies that are made for branches.

use std::sync::Arc;
use std::time::Instant;

use elsewhen_world::{Outcome, Point, Timeline};

use super::shared::{Shared, Ticket};
use super::{Search, Until};
use crate::finding::Confirmed;
use crate::guide::{Discoveries, Key, Visit};
use crate::snapshots::{FORK_EFFORT, Snapshot, Snapshots};
use crate::worker::{Death, Goal, Halt, Worker};
use crate::{Ending, Failure, Origin, SearchError};

/// A snapshot repays its making this many times over before the job moves on.
const VISIT_EFFORT_FACTOR: u64 = 4;
/// Broad timelines share a boot if it would otherwise take more than one part in this many.
const BOOT_SHARE: u64 = 10;
const DEATHS_IN_A_ROW_MAX: u32 = 10;

pub struct Job<'a> {
    search: &'a Search,
    shared: &'a Shared,
    snapshots: &'a Snapshots,
    /// What it last worked on, for messages.
    origin: Option<Origin>,
    deaths_in_a_row: u32,
}

/// One timeline to run.
struct Attempt<'a> {
    ticket: Ticket<'a>,
    timeline: Arc<Timeline>,
    /// The state that it branches from. A broad timeline has none.
    key: Option<Key>,
    /// The effort after which it ends, unless it shows something new.
    horizon: u64,
}

impl<'a> Job<'a> {
    pub fn work(search: &'a Search, shared: &'a Shared, snapshots: &'a Snapshots) {
        let mut job = Self { search, shared, snapshots, origin: None, deaths_in_a_row: 0 };
        let mut root = None;
        while !shared.is_spent(&shared.lock()) {
            match job.step(&mut root) {
                Ok(()) => {}
                Err(Halt::Cancelled) => break,
                Err(Halt::Died(death)) => job.mourn(&death),
                Err(Halt::Error(SearchError::Internal(cause))) => job.fail(&cause),
                Err(Halt::Error(input)) => shared.end(Ending::Error(input)),
            }
        }
    }

    /// The first worker runs timelines from scratch, so the copies made of it start warm.
    fn step(&mut self, root: &mut Option<Worker>) -> Result<(), Halt> {
        let (root, visit) = match root {
            Some(root) if root.is_alive() => (root, self.shared.lock().guide.next_visit()),
            _ => (root.insert(Worker::start(&self.search.setup, &self.shared.stop)?), None),
        };
        match visit {
            Some(visit) => self.visit(root, visit),
            None => self.go_broad(root),
        }
    }

    fn locate(&self, message: &str) -> String {
        self.origin.map_or(message.into(), |origin| format!("{origin}: {message}"))
    }

    fn fail(&self, cause: &str) {
        self.shared.end(Ending::Error(SearchError::Internal(self.locate(cause))));
    }

    fn mourn(&mut self, death: &Death) {
        self.shared.lock().report.lose(self.locate(&death.message), death.was_killed);
        self.deaths_in_a_row += 1;
        if self.deaths_in_a_row == DEATHS_IN_A_ROW_MAX {
            self.fail(&format!("{}\nthat is {DEATHS_IN_A_ROW_MAX} in a row", death.message));
        }
    }

    fn next_broad(&self) -> Option<(Ticket<'a>, Timeline)> {
        let state = &mut *self.shared.lock();
        let ticket = self.shared.ticket(state)?;
        let (project, index) = (&self.search.setup.project, state.broad_index);
        state.broad_index += 1;
        Some((ticket, self.search.strategy.timeline(project, index, &mut state.steering)))
    }

    fn go_broad(&mut self, root: &mut Worker) -> Result<(), Halt> {
        let Some((ticket, timeline)) = self.next_broad() else { return Ok(()) };
        let timeline = Arc::new(timeline);
        self.origin = Some(self.search.strategy.origin(&timeline));
        root.begin(&timeline)?;
        let attempt = Attempt { ticket, timeline: timeline.clone(), key: None, horizon: u64::MAX };
        let outcome = self.run(root, attempt)?;
        let is_slow_to_boot =
            outcome.boot_effort > (outcome.effort / BOOT_SHARE).max(2 * FORK_EFFORT);
        match outcome.ready_ns.filter(|_| is_slow_to_boot && self.search.strategy.branches()) {
            Some(ready_ns) => self.share_boot(root, &timeline, ready_ns),
            None => Ok(()),
        }
    }

    /// Runs the next broad timelines from where `booted` became ready. They do not all share one
    /// boot, since programs draw ids and seeds as they start.
    fn share_boot(
        &mut self,
        root: &mut Worker,
        booted: &Arc<Timeline>,
        ready_ns: u64,
    ) -> Result<(), Halt> {
        let (snapshot, cost) = self.snapshots.reach(root, booted, Point::at(ready_ns))?;
        self.shared.lock().guide.spend(None, cost);
        let mut spent = 0;
        while spent < 2 * BOOT_SHARE * snapshot.effort
            && !snapshot.is_over
            && let Some((ticket, Timeline { seed, faults, .. })) = self.next_broad()
        {
            let plain = Timeline { faults, ..Timeline::clone(booted) };
            let project = &self.search.setup.project;
            let timeline =
                Arc::new(snapshot.branch(project, &plain, seed, |_, ahead| ahead.into()));
            let attempt = Attempt { ticket, timeline, key: None, horizon: u64::MAX };
            spent += self.branch(root, &snapshot, attempt)?;
            while let Some(visit) = self.due_visit() {
                self.visit(root, visit)?;
            }
        }
        Ok(())
    }

    fn due_visit(&self) -> Option<Visit> {
        let mut state = self.shared.lock();
        if self.shared.is_spent(&state) { None } else { state.guide.next_visit() }
    }

    fn visit(&mut self, root: &mut Worker, mut visit: Visit) -> Result<(), Halt> {
        self.origin = Some(self.search.strategy.origin(&visit.timeline));
        let (snapshot, cost) = self.snapshots.reach(root, &visit.timeline, visit.point)?;
        let penalty = if snapshot.is_over { 8 * FORK_EFFORT } else { 0 };
        self.shared.lock().guide.spend(Some(visit.key), cost + penalty);
        let mut spent = 0;
        while spent <= VISIT_EFFORT_FACTOR * cost && !snapshot.is_over {
            let Some(ticket) = self.shared.ticket(&mut self.shared.lock()) else { break };
            let (timeline, horizon) = visit.branch(&self.search.setup.project, &snapshot);
            let (timeline, key) = (Arc::new(timeline), Some(visit.key));
            spent += self.branch(root, &snapshot, Attempt { ticket, timeline, key, horizon })?;
        }
        Ok(())
    }

    /// Returns what it cost.
    fn branch(
        &mut self,
        root: &mut Worker,
        snapshot: &Arc<Snapshot>,
        attempt: Attempt,
    ) -> Result<u64, Halt> {
        let (timeline, snapshots) = (attempt.timeline.clone(), self.snapshots);
        self.origin = Some(self.search.strategy.origin(&timeline));
        self.shared.lock().guide.spend(attempt.key, snapshot.start_effort());
        let outcome =
            snapshots.with_branch(root, snapshot, &timeline, |it| self.run(it, attempt))?;
        Ok(outcome.effort - snapshot.effort + snapshot.start_effort())
    }

    /// Runs a timeline that `worker` has been given, and adds it to the report.
    fn run(&mut self, worker: &mut Worker, attempt: Attempt) -> Result<Outcome, Halt> {
        let (start, origin) = (Instant::now(), self.search.strategy.origin(&attempt.timeline));
        let outcome = self.run_while_new(worker, &attempt);
        self.shared.lock().report.pace.add(origin, start.elapsed(), outcome.is_ok());
        let outcome = outcome?;
        let failures = self.keep_failures(worker, &attempt, &outcome)?;
        self.deaths_in_a_row = 0;

        let mut state = self.shared.lock();
        state.guide.spend(attempt.key, outcome.effort - outcome.inherited.effort);
        state.guide.spending.broad_timelines += u64::from(attempt.key.is_none());
        let is_found = failures.iter().any(|failure| match &self.search.until {
            Until::BudgetSpent => false,
            Until::AnyFailure => true,
            Until::FailureOf(name) => failure.property == *name,
        });
        state.report.failures.extend(failures);
        state.report.add(origin, &outcome);
        let is_audit_due = state.is_audit_due(&outcome, !attempt.timeline.turns.is_empty());
        drop((state, attempt));
        if is_found {
            self.shared.end(Ending::Found);
        } else if is_audit_due {
            if self.search.strategy.branches() {
                self.snapshots.make_room_for(worker.weigh()?);
            }
            worker.audit()?;
            self.shared.lock().report.audits += 1;
        }
        Ok(outcome)
    }

    fn run_while_new(&self, worker: &mut Worker, attempt: &Attempt) -> Result<Outcome, Halt> {
        let mut goal =
            if attempt.horizon == u64::MAX { Goal::END } else { Goal::Effort(attempt.horizon) };
        let mut discoveries = Discoveries::new();
        loop {
            let stride = worker.run(goal)?;
            let mut state = self.shared.lock();
            state.opened.extend(stride.opened);
            let Attempt { timeline, key, .. } = attempt;
            let is_new = state.guide.learn(timeline, *key, stride.signals, &mut discoveries);
            (state.report.edges, state.report.states) =
                (state.guide.archive.edges.len() as u64, state.guide.archive.len() as u64);
            drop(state);
            goal = Goal::Effort(attempt.horizon);
            if stride.is_over || !is_new {
                let outcome = worker.outcome()?;
                // A finding is a whole timeline.
                if outcome.is_over || self.shared.lock().report.new_failures(&outcome).is_empty() {
                    let faults = &outcome.faults[outcome.inherited.faults..];
                    self.shared.lock().guide.archive.favour.credit(faults, &discoveries);
                    return Ok(outcome);
                }
                goal = Goal::END;
            }
        }
    }

    fn keep_failures(
        &self,
        worker: &mut Worker,
        Attempt { ticket, timeline, .. }: &Attempt,
        outcome: &Outcome,
    ) -> Result<Vec<Failure>, Halt> {
        let first_seen = self.shared.elapsed();
        let new = self.shared.wait_for_turn(ticket, outcome).report.new_failures(outcome);
        let Some(last_ns) = new.iter().map(|(_, sighting)| sighting.time_ns).max() else {
            return Ok(Vec::new());
        };
        let Search { setup, folder, .. } = self.search;
        worker.cancel = self.shared.abort.clone();
        let confirmed = Confirmed::new(worker, setup, folder, timeline, outcome, last_ns);
        worker.cancel = self.shared.stop.clone();
        let confirmed = confirmed.map_err(|halt| match halt {
            Halt::Cancelled => Halt::Error(SearchError::Internal(
                "a property failed, but the search was stopped before it could confirm that".into(),
            )),
            other => other,
        })?;
        let keep = |(name, sighting): (&str, &_)| {
            let finding = confirmed.finding(name).write_in(folder, "")?;
            let (property, sighting) = (name.into(), Clone::clone(sighting));
            let timeline_index = ticket.index;
            Ok(Failure { property, sighting, finding, timeline_index, first_seen, count: 0 })
        };
        new.into_iter().map(keep).collect()
    }
}
