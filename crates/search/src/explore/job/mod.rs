//! One core's part of a search: a worker, and the copies that are made for branches.

mod attempt;
mod guided;

use std::sync::Arc;

use elsewhen_world::{Point, Timeline};

use super::Search;
use super::shared::{Shared, Ticket};
use crate::guide::{Account, GuidedWork, Rehearsal};
use crate::snapshots::{FORK_EFFORT, Snapshots};
use crate::worker::{Death, Goal, Halt, Worker};
use crate::{Ending, Origin, SearchError};
use attempt::Attempt;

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
    /// The last timeline that it ran from scratch and that became ready, and when it did.
    booted: Option<(Arc<Timeline>, u64)>,
    rehearsal: Option<Rehearsal>,
}

impl<'a> Job<'a> {
    pub fn work(search: &'a Search, shared: &'a Shared, snapshots: &'a Snapshots) {
        let (origin, deaths_in_a_row, booted, rehearsal) = Default::default();
        let mut job =
            Self { search, shared, snapshots, origin, deaths_in_a_row, booted, rehearsal };
        let mut root = None;
        while !shared.is_spent(&shared.lock()) {
            match job.step(&mut root) {
                Ok(()) => {}
                Err(Halt::Cancelled) => break,
                Err(Halt::Died(death)) => job.record_death(&death),
                Err(Halt::Error(SearchError::Internal(cause))) => job.fail(&cause),
                Err(Halt::Error(input)) => shared.end(Ending::Error(input)),
            }
        }
    }

    /// The first worker runs timelines from scratch, so the copies made of it start warm.
    fn step(&mut self, root: &mut Option<Worker>) -> Result<(), Halt> {
        let (root, work) = match root {
            // Branches of a cluster that has never been ready would only hide how often it is not.
            Some(root) if root.is_alive() && self.booted.is_none() => (root, None),
            Some(root) if root.is_alive() => (root, self.shared.lock().guide.next_work()),
            _ => (root.insert(Worker::start(&self.search.setup, &self.shared.stop)?), None),
        };
        match work {
            Some(work) => self.run_guided(root, work),
            None => self.go_broad(root),
        }
    }

    fn locate(&self, message: &str) -> String {
        self.origin.map_or(message.into(), |origin| format!("{origin}: {message}"))
    }

    fn fail(&self, cause: &str) {
        self.shared.end(Ending::Error(SearchError::Internal(self.locate(cause))));
    }

    fn record_death(&mut self, death: &Death) {
        self.shared.lock().report.lose(&self.locate(&death.message), death.was_killed);
        self.deaths_in_a_row += 1;
        if self.deaths_in_a_row == DEATHS_IN_A_ROW_MAX {
            self.fail(&format!("{}\nthat is {DEATHS_IN_A_ROW_MAX} in a row", death.message));
        }
    }

    fn next_broad(&self) -> Option<(Ticket<'a>, Timeline)> {
        let state = &mut *self.shared.lock();
        let ticket = self.shared.ticket(state)?;
        if let Some(first) = state.first.take() {
            return Some((ticket, first));
        }
        let (project, index) = (&self.search.setup.project, state.broad_index);
        state.broad_index += 1;
        Some((ticket, self.search.strategy.timeline(project, index, &mut state.steering)))
    }

    fn go_broad(&mut self, root: &mut Worker) -> Result<(), Halt> {
        let Some((ticket, timeline)) = self.next_broad() else { return Ok(()) };
        let timeline = Arc::new(timeline);
        self.origin = Some(self.search.origin(&timeline));
        root.begin(&timeline)?;
        let attempt = Attempt::new(ticket, timeline.clone(), Account::Broad, Goal::END);
        let outcome = self.run(root, attempt)?;
        if let Some(ready_ns) = outcome.ready_ns {
            self.booted = Some((timeline.clone(), ready_ns.0));
        }
        let is_slow_to_boot =
            outcome.boot_effort > (outcome.effort / BOOT_SHARE).max(2 * FORK_EFFORT);
        match outcome.ready_ns.filter(|_| is_slow_to_boot && self.search.strategy.branches()) {
            Some(ready_ns) => self.share_boot(root, &timeline, ready_ns.0),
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
        if self.shared.is_spent(&self.shared.lock()) {
            return Ok(());
        }
        let (snapshot, cost) = self.snapshots.reach(root, booted, Point::at(ready_ns))?;
        self.shared.lock().guide.spend(Account::Broad, cost);
        let mut spent = 0;
        while spent < 2 * BOOT_SHARE * snapshot.effort
            && !snapshot.is_over
            && let Some((ticket, Timeline { seed, faults, .. })) = self.next_broad()
        {
            let plain = Timeline { faults, ..Timeline::clone(booted) };
            let project = &self.search.setup.project;
            let timeline =
                Arc::new(snapshot.branch(project, &plain, seed, |_, ahead| ahead.into()));
            let attempt = Attempt::new(ticket, timeline, Account::Broad, Goal::END);
            spent += self.branch(root, &snapshot, attempt)?;
            while let Some(work) = self.due_work() {
                self.run_guided(root, work)?;
            }
        }
        Ok(())
    }

    fn due_work(&self) -> Option<GuidedWork> {
        let mut state = self.shared.lock();
        if self.shared.is_spent(&state) { None } else { state.guide.next_work() }
    }

    fn ticket(&self) -> Option<Ticket<'a>> {
        self.shared.ticket(&mut self.shared.lock())
    }
}
