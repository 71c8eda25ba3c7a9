//! Runs a timeline for as long as is worth it.

use elsewhen_faults::{Fault, FaultKind, SinceStart};
use elsewhen_world::{Outcome, Point, Timeline, built_in};
use rand::Rng;
use rand_pcg::Pcg64Mcg;

use super::Job;
use super::attempt::{Attempt, Waking};
use crate::experiments;
use crate::guide::episode::Tail;
use crate::snapshots::fork_effort;
use crate::worker::{Goal, Halt, Segment, Worker};

/// A long timeline leaves a snapshot behind each time it has run for the cost of this many.
const FORKS_PER_CHECKPOINT: u64 = 8;
/// An episode leaves one at its turn if the way there cost more than this many.
const FORKS_PER_REPLAY: u64 = 4;
/// A timeline that has taken more, about a second of a core, ends as soon as it has a new failure.
const COSTLY_EFFORT: u64 = 1_000_000_000;
/// How much later than planned an episode's faults may end, before it is given up.
const LATENESS_NS: u64 = 1_000_000_000;
const EXTENSIONS_MAX: u32 = 4;
const EXTENSION_NS: u64 = 700_000_000;
/// An episode that is slow to settle gets this many times its cost, if that is a known failure.
const SETTLING_FACTOR: u64 = 4;
/// If so many tests pass after an outage, the rest of the suite and its second run are mostly left out.
const TESTS_AFTER_OUTAGE: usize = 2;
/// A suite that has ended is noticed within this time.
const SUITE_STEP_NS: u64 = 2_000_000_000;
const WHOLE_SUITE_ONE_IN: u32 = 6;

/// How far a timeline runs.
#[derive(Clone)]
pub enum Span {
    Whole,
    /// Until the cluster is ready, and then for this much effort.
    AfterBoot(u64),
    /// It has a fault in its first boot, and gets this much effort to recover.
    Boot(u64),
    /// It goes on from there while it shows something new, and is then cut off.
    Stretch(Goal),
    /// Until its faults are over and the system has settled. `lot` lies between 0 and 1.
    Episode {
        tail: Tail,
        lot: f64,
    },
    /// Until the suites have ended.
    FirstRun,
    /// Until the tests that an outage has met are over. The flag lets the suite finish in any case.
    Outage(bool),
    /// Until the tests with these hashes have passed.
    Passes(Vec<u64>),
}

impl Span {
    pub fn episode(timeline: &Timeline, random: &mut Pcg64Mcg) -> Self {
        if timeline.settles_briefly {
            return Self::Outage(random.random_ratio(1, WHOLE_SUITE_ONE_IN));
        }
        Self::Episode { tail: Tail::draw(timeline, random), lot: random.random() }
    }
}

impl Job<'_> {
    pub(super) fn run_span(
        &self,
        worker: &mut Worker,
        attempt: &mut Attempt,
        start_effort: u64,
    ) -> Result<Outcome, Halt> {
        let (mut segment, is_judged) = match attempt.span.clone() {
            Span::Whole if !self.shared.lock().guide.is_guided() => {
                (self.advance(worker, attempt, Goal::END)?, true)
            }
            Span::Whole => (self.run_with_checkpoints(worker, attempt, u64::MAX)?, true),
            Span::AfterBoot(effort) => (self.run_with_checkpoints(worker, attempt, effort)?, false),
            Span::FirstRun => (self.run_with_checkpoints(worker, attempt, u64::MAX)?, true),
            Span::Boot(effort) => {
                worker.run(Goal::Effort(effort))?;
                return worker.cut_off();
            }
            Span::Stretch(goal) => {
                let segment = self.advance(worker, attempt, goal)?;
                let more = segment.effort - start_effort;
                (self.run_while_new(worker, attempt, segment, more)?, false)
            }
            Span::Episode { tail, lot } => {
                self.run_episode(worker, attempt, tail, lot, start_effort)?
            }
            Span::Outage(is_whole) => {
                self.run_to_turn(worker, attempt, start_effort)?;
                let segment =
                    self.advance(worker, attempt, Goal::TestsAfterOutage(TESTS_AFTER_OUTAGE))?;
                let is_judged = is_whole || segment.test_progress.has_failure;
                (segment, is_judged)
            }
            Span::Passes(tests) => match self.advance(worker, attempt, Goal::Passes(tests))? {
                segment if !segment.test_progress.has_failure => (segment, false),
                _ => (self.advance(worker, attempt, Goal::END)?, true),
            },
        };
        if !segment.is_over && (is_judged || segment.has_own_failure) {
            segment = self.settle(worker, attempt, segment, start_effort)?;
        }
        let outcome = worker.cut_off()?;
        // A finding is a timeline that has an end.
        if !outcome.is_over
            && self.keeps_findings()
            && !self.shared.lock().report.new_failures(&outcome).is_empty()
        {
            if attempt.timeline.end_ns.is_none() {
                attempt.end_at(&segment);
            }
            return experiments::run(worker, &attempt.timeline, Goal::END);
        }
        Ok(outcome)
    }

    fn run_while_new(
        &self,
        worker: &mut Worker,
        attempt: &mut Attempt,
        mut segment: Segment,
        more: u64,
    ) -> Result<Segment, Halt> {
        while attempt.has_news && !segment.is_over && !segment.has_own_failure {
            segment = self.advance(worker, attempt, Goal::Effort(more.max(1)))?;
        }
        Ok(segment)
    }

    /// Episodes can then start anywhere along it, with little to replay.
    fn run_with_checkpoints(
        &self,
        worker: &mut Worker,
        attempt: &mut Attempt,
        effort_max: u64,
    ) -> Result<Segment, Halt> {
        let mut segment = self.advance(worker, attempt, Goal::Ready)?;
        let mut cost = segment.effort;
        loop {
            let has_failed = segment.has_own_failure && segment.effort > COSTLY_EFFORT;
            let is_done =
                matches!(attempt.span, Span::FirstRun) && segment.test_progress.is_first_run_over;
            if segment.is_over
                || is_done
                || segment.effort - segment.boot_effort >= effort_max
                || has_failed
            {
                return Ok(segment);
            }
            let fork = fork_effort(segment.boot_effort);
            if cost >= FORKS_PER_REPLAY * fork {
                self.snapshots.park(worker, &attempt.open, &segment, cost)?;
            }
            cost = FORKS_PER_CHECKPOINT * fork.max(segment.effort >> 9);
            let goal = match attempt.span {
                Span::FirstRun => {
                    Goal::Time(segment.point.time_ns + SUITE_STEP_NS, segment.effort + cost / 2)
                }
                _ => Goal::Effort(cost.min(effort_max)),
            };
            let before = segment.effort;
            segment = self.advance(worker, attempt, goal)?;
            if matches!(attempt.span, Span::FirstRun) {
                cost = segment.effort - before;
            }
        }
    }

    fn run_to_turn(
        &self,
        worker: &mut Worker,
        attempt: &mut Attempt,
        start_effort: u64,
    ) -> Result<(Point, Segment), Halt> {
        let turn = attempt.timeline.turns.last().expect("an episode is a branch").at;
        let segment = self.advance(worker, attempt, Goal::Point(turn))?;
        let (step, replayed) =
            (self.shared.lock().guide.fork_effort(), segment.effort - start_effort);
        if replayed > FORKS_PER_REPLAY * step && !segment.is_over {
            self.snapshots.park(worker, &attempt.open, &segment, replayed)?;
        }
        Ok((turn, segment))
    }

    /// Also says whether the episode should now be judged as a whole timeline would.
    fn run_episode(
        &self,
        worker: &mut Worker,
        attempt: &mut Attempt,
        tail: Tail,
        lot: f64,
        start_effort: u64,
    ) -> Result<(Segment, bool), Halt> {
        let (turn, mut segment) = self.run_to_turn(worker, attempt, start_effort)?;
        if segment.ready_ns.is_none() {
            segment = self.advance(worker, attempt, Goal::Ready)?;
        }
        let turn_effort = segment.effort;
        let planned = attempt
            .timeline
            .faults
            .iter()
            .filter(|fault| !fault.fixed)
            .map(Fault::latest_end_ns)
            .max();
        let planned =
            planned.zip(segment.ready_ns).map(|(end_ns, ready_ns)| end_ns.since_start(ready_ns));
        let SinceStart(end_ns) = planned.unwrap_or_default().max(SinceStart(turn.time_ns));
        attempt.lines = 0;
        // Threads may spin for as long as the one that they wait for is held.
        let most =
            segment.effort + self.shared.lock().guide.timeline_effort().max(COSTLY_EFFORT) / 2;
        let is_held = |fault: &Fault| fault.effect.kind() == FaultKind::ThreadPause;
        let most = if attempt.timeline.faults.iter().any(is_held) { most } else { u64::MAX };
        let is_pause = |fault: &&Fault| fault.effect.kind() == FaultKind::Pause && !fault.fixed;
        let pause_end_ns = attempt.timeline.faults.iter().rfind(is_pause).map(|it| it.end_ns);
        if let (Some(waking), Some(pause_end_ns), Some(ready_ns)) =
            (attempt.waking.take(), pause_end_ns, segment.ready_ns)
        {
            segment = self.advance(
                worker,
                attempt,
                Goal::Time(pause_end_ns.since_start(ready_ns).0, most),
            )?;
            if let Some(span_ns) = segment.waking_ns.clone().filter(|_| segment.effort < most) {
                segment = self.advance(worker, attempt, Goal::Point(Point::at(span_ns.start)))?;
                let snapshot = self.snapshots.park(worker, &attempt.open, &segment, 0)?;
                *waking =
                    Some(Waking { snapshot, awake_ns: span_ns.end, reactions: attempt.lines })
                        .filter(|_| !segment.is_over);
            }
        }
        segment = self.advance(worker, attempt, Goal::Time(end_ns, most))?;
        if segment.point.time_ns < end_ns {
            return Ok((segment, false));
        }
        let checks = segment.checks;
        let mut until_ns = segment.point.time_ns + tail.length_ns;
        while !segment.is_over && !segment.has_own_failure {
            segment = self.advance(worker, attempt, Goal::Point(Point::at(until_ns)))?;
            match segment.healed_ns {
                Some(_) => break,
                None if until_ns > end_ns + LATENESS_NS => return Ok((segment, false)),
                None => until_ns += LATENESS_NS / 4,
            }
        }
        // A recovery that shows something new is followed to its end, for the sites in it.
        for _ in 0..EXTENSIONS_MAX {
            if !attempt.has_news || segment.is_over || segment.has_own_failure {
                break;
            }
            let until_ns = segment.point.time_ns + EXTENSION_NS;
            segment = self.advance(worker, attempt, Goal::Point(Point::at(until_ns)))?;
        }
        if let Some(share) = tail.effort_share {
            segment = self.run_on(worker, attempt, segment, share, turn_effort)?;
        }
        // A test that has yet to say anything must finish. One that checks as it goes gets to finish in
        // as many episodes as keeps the cost of the two sorts alike.
        let share = (segment.effort - start_effort) as f64
            / self.shared.lock().guide.timeline_effort() as f64;
        let is_judged = !segment.has_tests_left || segment.checks == checks || lot < share;
        Ok((segment, is_judged))
    }

    /// Runs a healed system for `share` of what its episode has cost, since damage may lie unseen until
    /// a timer fires or another node leads. A slow restart comes first.
    fn run_on(
        &self,
        worker: &mut Worker,
        attempt: &mut Attempt,
        mut segment: Segment,
        share: f64,
        turn_effort: u64,
    ) -> Result<Segment, Halt> {
        let goes_on = |it: &Segment| !it.is_over && !it.has_own_failure;
        let last = attempt.timeline.faults.iter().rfind(|fault| !fault.fixed);
        let is_slow_to_restart = segment.boot_effort > COSTLY_EFFORT
            && last.is_some_and(|fault| fault.effect.kind().restarts());
        if let (Some(healed_ns), Some(boot_ns)) = (segment.healed_ns, segment.ready_ns)
            && is_slow_to_restart
            && goes_on(&segment)
        {
            segment = self.advance(worker, attempt, Goal::Time(healed_ns + boot_ns.0, u64::MAX))?;
        }
        if goes_on(&segment) {
            let effort = share * (segment.effort - turn_effort) as f64;
            segment = self.advance(worker, attempt, Goal::Effort(effort as u64 + 1))?;
        }
        Ok(segment)
    }

    /// Ends the episode here, and waits for the servers, the clients and the tests.
    fn settle(
        &self,
        worker: &mut Worker,
        attempt: &mut Attempt,
        mut segment: Segment,
        start_effort: u64,
    ) -> Result<Segment, Halt> {
        attempt.end_at(&segment);
        worker.follow(&attempt.timeline)?;
        let (boot_effort, failed) = (segment.boot_effort, [built_in::RECOVERY, built_in::SERVICE]);
        let is_known =
            self.shared.lock().report.failures.iter().any(|it| failed.contains(&&*it.property));
        let goal = match is_known && !segment.has_tests_left {
            true => Goal::Effort(SETTLING_FACTOR * (segment.effort - start_effort + boot_effort)),
            false => Goal::END,
        };
        segment = self.advance(worker, attempt, goal)?;
        Ok(segment)
    }
}
