//! Runs one timeline, and adds what it shows to the guide and the report.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use elsewhen_world::{Feature, Outcome, Sighting, Timeline, built_in};

use super::Job;
use super::span::Span;
use crate::explore::Until;
use crate::explore::shared::{Ticket, changed};
use crate::guide::Source;
use crate::snapshots::{FORK_EFFORT, Snapshot};
use crate::unreached::Program;
use crate::worker::{Goal, Halt, Segment, Worker};
use crate::{Ending, Sample};

/// The end of a pause.
pub struct Waking {
    pub snapshot: Arc<Snapshot>,
    pub awake_ns: u64,
    /// How many kinds of line were logged in the pause.
    pub reactions: u64,
}

pub struct Attempt<'a> {
    pub ticket: Ticket<'a>,
    pub timeline: Arc<Timeline>,
    /// The timeline before it was given an early end, which branches must not inherit.
    pub open: Arc<Timeline>,
    source: Source,
    pub span: Span,
    /// Takes the end of the episode's pause.
    pub waking: Option<&'a mut Option<Waking>>,
    /// The kinds of line that it has logged.
    pub lines: u64,
    pub has_news: bool,
    gain: f64,
}

impl<'a> Attempt<'a> {
    pub fn new(ticket: Ticket<'a>, timeline: Arc<Timeline>, source: Source, span: Span) -> Self {
        let (open, waking) = (timeline.clone(), None);
        Self { ticket, timeline, open, source, span, waking, lines: 0, has_news: false, gain: 0.0 }
    }

    /// Makes an episode of it, which ends where `segment` did.
    pub fn end_at(&mut self, segment: &Segment) {
        let end_ns = segment.ready_ns.map(|ns| Timeline::future_from(segment.point, Some(ns)));
        self.timeline = Arc::new(Timeline {
            end_ns: self.open.end_ns.or(end_ns),
            ..Timeline::clone(&self.open)
        });
    }
}

/// Other services may rely on a boot with no faults. So after a fault there, the timeline counts
/// only if the cluster becomes ready, or the victim itself cannot start again.
fn is_collateral(outcome: &Outcome) -> bool {
    let Some(fault) = outcome.faults.first().filter(|fault| fault.at_boot) else { return false };
    let is_own = |(name, sighting): (&str, &Sighting)| {
        name == built_in::EXITS && fault.effect.victims().contains(&sighting.node)
    };
    outcome.violations().next().is_none() && outcome.ready_ns.is_none()
        || !outcome.violations().all(is_own)
}

impl Job<'_> {
    pub(super) fn run_from_scratch(
        &mut self,
        root: &mut Worker,
        attempt: Attempt,
    ) -> Result<Outcome, Halt> {
        self.origin = Some(self.search.origin(&attempt.timeline));
        root.begin(&attempt.timeline)?;
        self.run(root, attempt, 0)
    }

    pub(super) fn run_from(
        &mut self,
        root: &mut Worker,
        snapshot: &Arc<Snapshot>,
        attempt: Attempt,
    ) -> Result<Outcome, Halt> {
        let (timeline, snapshots) = (attempt.timeline.clone(), self.snapshots);
        self.origin = Some(self.search.origin(&timeline));
        self.effort += snapshot.start_effort();
        snapshots
            .with_branch(root, snapshot, &timeline, |it| self.run(it, attempt, snapshot.effort))
    }

    /// Runs a timeline that `worker` has been given, and adds it to the report.
    pub(super) fn run(
        &mut self,
        worker: &mut Worker,
        mut attempt: Attempt,
        start_effort: u64,
    ) -> Result<Outcome, Halt> {
        let start = Instant::now();
        let outcome = self.run_span(worker, &mut attempt, start_effort);
        let mut origin = self.search.origin(&attempt.timeline);
        origin.is_plain &= attempt.source == Source::Broad;
        self.shared.lock().report.pace.add(origin, start.elapsed(), outcome.is_ok());
        let mut outcome = outcome?;
        (self.effort, self.gain) =
            (self.effort + outcome.effort.saturating_sub(start_effort), self.gain + attempt.gain);
        let wants_programs = self.search.is_resumable && self.shared.lock().programs.is_none();
        if wants_programs && outcome.ready_ns.is_some() {
            let programs = worker.programs()?.into_iter().map(Program::new).collect();
            self.shared.lock().programs = Some(programs);
        }
        if is_collateral(&outcome) {
            return Ok(outcome);
        }
        let dismissed = self.dismiss(worker, &attempt.timeline, &outcome)?;
        let failures = self.keep_failures(worker, &attempt, &mut outcome, &dismissed)?;
        dismissed.remove_from(&mut outcome);
        self.deaths_in_a_row = 0;

        let mut state = self.shared.lock();
        state.guide.spending.add(&attempt.timeline, &outcome, attempt.source == Source::Broad);
        let is_found = match &self.search.until {
            Until::BudgetSpent => false,
            Until::AnyFailure => !failures.is_empty(),
            Until::FailureOf(name) => failures.iter().any(|failure| failure.property == *name),
            Until::Recurrences(failure, times) => {
                state.report.recurrences += u64::from(failure.recurrence_in(&outcome).is_some());
                state.report.recurrences >= *times
            }
        };
        state.count_archive();
        let (edges, states) = (state.report.edges, state.report.states);
        let now = Sample { seconds: self.shared.elapsed().as_secs_f64(), edges, states };
        let failed_ns = failures.first().map(|failure| failure.sighting.time_ns.0);
        state.report.statistics.add(&attempt.timeline, &outcome, failed_ns, now);
        state.report.failures.extend(failures);
        state.report.add(Some(origin), &outcome);
        let is_stuck_in_boot =
            self.search.timelines_max.is_none() && state.report.tally.is_never_ready();
        if is_stuck_in_boot
            || self.search.setup.project.is_one_command() && !state.count_schedule(&outcome)
        {
            self.shared.stop.store(true, Relaxed);
        }
        let is_audit_due = state.is_audit_due(&outcome, start_effort > FORK_EFFORT);
        drop((state, attempt));
        if is_found {
            self.shared.end(Ending::Found);
        } else if is_audit_due {
            if self.search.strategy.branches() {
                self.snapshots.make_room_to_repeat(worker.weigh()?);
            }
            worker.audit()?;
            self.shared.lock().report.audits += 1;
        }
        Ok(outcome)
    }

    pub(super) fn advance(
        &self,
        worker: &mut Worker,
        attempt: &mut Attempt,
        goal: Goal,
    ) -> Result<Segment, Halt> {
        let mut segment = worker.run(goal)?;
        let mut state = self.shared.lock();
        if let Some(path) =
            state.opened.add(std::mem::take(&mut segment.opened), &self.search.folder)
        {
            return Err(changed(&path).into());
        }
        attempt.lines +=
            segment.hits.iter().filter(|hit| matches!(hit.feature, Feature::Line(_))).count()
                as u64;
        let news = state.guide.learn(&attempt.open, attempt.source, &mut segment);
        (attempt.has_news, attempt.gain) = (news.is_worth_going_on, attempt.gain + news.gain);
        Ok(segment)
    }
}
