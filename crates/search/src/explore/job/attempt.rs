//! Runs one timeline, and adds what it shows to the guide and the report.

use std::sync::Arc;
use std::time::Instant;

use elsewhen_world::{FeatureHit, Outcome, Timeline};

use super::Job;
use crate::explore::shared::{Ticket, changed};
use crate::explore::{Search, Until};
use crate::finding::{Confirmed, FaultAblation};
use crate::guide::{Account, Discoveries};
use crate::snapshots::Snapshot;
use crate::worker::{Goal, Halt, Worker};
use crate::{Ending, Failure, Sample, SearchError, experiments};

pub struct Attempt<'a> {
    ticket: Ticket<'a>,
    timeline: Arc<Timeline>,
    account: Account,
    /// Where it ends. If it has shown something new by then, it goes on to `extension`, again and again.
    goal: Goal,
    extension: Goal,
    /// Takes a copy of what it shows on the way to `goal`.
    listener: Option<&'a mut Vec<FeatureHit>>,
}

impl<'a> Attempt<'a> {
    pub fn new(ticket: Ticket<'a>, timeline: Arc<Timeline>, account: Account, goal: Goal) -> Self {
        Self { ticket, timeline, account, extension: goal.clone(), goal, listener: None }
    }

    pub fn with_extension(self, extension: Goal) -> Self {
        Self { extension, ..self }
    }

    pub fn with_listener(self, listener: &'a mut Vec<FeatureHit>) -> Self {
        Self { listener: Some(listener), ..self }
    }
}

impl Job<'_> {
    /// Returns what it cost.
    pub(super) fn branch(
        &mut self,
        root: &mut Worker,
        snapshot: &Arc<Snapshot>,
        attempt: Attempt,
    ) -> Result<u64, Halt> {
        let (timeline, snapshots) = (attempt.timeline.clone(), self.snapshots);
        self.origin = Some(self.search.origin(&timeline));
        self.shared.lock().guide.spend(attempt.account, snapshot.start_effort());
        let outcome =
            snapshots.with_branch(root, snapshot, &timeline, |it| self.run(it, attempt))?;
        Ok(outcome.effort - snapshot.effort + snapshot.start_effort())
    }

    /// Runs a timeline that `worker` has been given, and adds it to the report.
    pub(super) fn run(
        &mut self,
        worker: &mut Worker,
        mut attempt: Attempt,
    ) -> Result<Outcome, Halt> {
        let (start, origin) = (Instant::now(), self.search.origin(&attempt.timeline));
        let outcome = self.run_while_new(worker, &mut attempt);
        self.shared.lock().report.pace.add(origin, start.elapsed(), outcome.is_ok());
        let mut outcome = outcome?;
        let failures = self.keep_failures(worker, &attempt, &mut outcome)?;
        self.deaths_in_a_row = 0;

        let mut state = self.shared.lock();
        state.guide.spend(attempt.account, outcome.effort - outcome.inherited.effort);
        state.guide.spending.broad_timelines += u64::from(attempt.account == Account::Broad);
        let is_found = match &self.search.until {
            Until::BudgetSpent => false,
            Until::AnyFailure => !failures.is_empty(),
            Until::FailureOf(name) => failures.iter().any(|failure| failure.property == *name),
            Until::Recurrences(failure, times) => {
                state.report.recurrences += u64::from(failure.recurrence_in(&outcome).is_some());
                state.report.recurrences >= *times
            }
        };
        let (edges, states) = (state.report.edges, state.report.states);
        let now = Sample { seconds: self.shared.elapsed().as_secs_f64(), edges, states };
        let failed_ns = failures.first().map(|failure| failure.sighting.time_ns.0);
        state.report.statistics.add(&attempt.timeline, &outcome, failed_ns, now);
        state.report.failures.extend(failures);
        state.report.add(Some(origin), &outcome);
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

    fn run_while_new(&self, worker: &mut Worker, attempt: &mut Attempt) -> Result<Outcome, Halt> {
        let mut goal = attempt.goal.clone();
        let mut discoveries = Discoveries::new();
        loop {
            let segment = worker.run(goal)?;
            if let Some(listener) = attempt.listener.take() {
                listener.clone_from(&segment.hits);
            }
            let mut state = self.shared.lock();
            if let Some(path) = state.opened.add(segment.opened, &self.search.folder) {
                return Err(changed(&path).into());
            }
            let Attempt { timeline, account, .. } = &*attempt;
            let is_new = state.guide.learn(timeline, *account, segment.hits, &mut discoveries);
            state.count_archive();
            drop(state);
            goal = attempt.extension.clone();
            if segment.is_over || !is_new {
                let mut outcome = worker.cut_off()?;
                // A finding is a whole timeline.
                if !outcome.is_over
                    && self.keeps_findings()
                    && !self.shared.lock().report.new_failures(&outcome).is_empty()
                {
                    outcome = experiments::run(worker, timeline, Goal::END)?;
                }
                let faults = &outcome.faults[outcome.inherited.faults..];
                self.shared.lock().guide.archive.kind_weights.credit(faults, &discoveries);
                return Ok(outcome);
            }
        }
    }

    fn keeps_findings(&self) -> bool {
        !matches!(self.search.until, Until::Recurrences(..))
    }

    fn keep_failures(
        &self,
        worker: &mut Worker,
        Attempt { ticket, timeline, .. }: &Attempt,
        outcome: &mut Outcome,
    ) -> Result<Vec<Failure>, Halt> {
        if !self.keeps_findings() || !outcome.is_over {
            return Ok(Vec::new());
        }
        let first_seen = self.shared.elapsed();
        let new = self.shared.wait_for_turn(ticket, outcome).report.new_failures(outcome);
        let Some(last_ns) = new.iter().map(|(_, sighting)| sighting.time_ns.0).max() else {
            return Ok(Vec::new());
        };
        // A file that went missing under the guests is no failure of theirs.
        self.shared.require_unchanged_inputs(self.search)?;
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
        if confirmed.outcome.digest != outcome.digest {
            // A wild pointer reached another guest. The failure is its author's.
            *outcome =
                Outcome { inherited: outcome.inherited.clone(), ..confirmed.outcome.clone() };
        }
        let new = self.shared.lock().report.new_failures(outcome);
        let mut experiments = FaultAblation::new(worker, timeline, outcome);
        let keep = |(name, sighting): (&str, &_)| {
            let fault_kinds = Some(experiments.kinds_for(name, sighting));
            let finding =
                confirmed.finding(name, sighting, fault_kinds.clone()).write_in(folder, "")?;
            let (property, sighting) = (name.into(), Clone::clone(sighting));
            let timeline_index = ticket.index;
            Ok(Failure {
                property,
                sighting,
                fault_kinds,
                finding,
                timeline_index,
                first_seen,
                count: 0,
            })
        };
        new.into_iter().map(keep).collect()
    }
}
