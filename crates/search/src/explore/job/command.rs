//! Searches the schedules of one command. Its build and its boot are run once, and all else branches
//! from snapshots after them.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use elsewhen_faults::{Effect, Fault, SinceStart};
use elsewhen_world::{Outcome, Point, Timeline, Turn};
use rand::Rng;
use rand_pcg::Pcg64Mcg;

use super::Job;
use super::attempt::Attempt;
use super::episodes::OBSERVED_FACTOR;
use super::span::Span;
use crate::guide::{Base, Candidate, CommandWork, STRETCH_NS, Schedules, Source, episode};
use crate::strategy::derive;
use crate::worker::{Goal, Halt, Look, Worker};

/// The first run leaves a snapshot each time that it has cost this much, or a tenth more.
const CHECKPOINT_EFFORT: u64 = 50_000_000;
/// A command that fails so often with no thread held is taken to be broken.
const BROKEN_RUNS: u64 = 6;
/// The first hold at a point outlasts CPython's switch interval of 5 ms.
const FIRST_HOLD_NS: std::ops::Range<u64> = 6_000_000..14_000_000;
const HOLD_NS_MIN: u64 = 20_000;
/// A runner may fail a test that has passed, as for a leak. So one try in this many runs to its end.
const WHOLE_ONE_IN: u32 = 20;
/// A branch translates the code of the tests, and watching translates all code and reads its symbols.
const TRY_EFFORT: u64 = 15_000_000;
const WATCH_EFFORT: u64 = 200_000_000;
const WAIT: Duration = Duration::from_millis(5);

impl Job<'_> {
    pub(super) fn search_command(&mut self, root: &mut Worker) -> Result<(), Halt> {
        let mut guard = self.shared.lock();
        let state = &mut *guard;
        let holds = self.search.setup.project.hold_ns_max != Some(0);
        let work = match &mut state.schedules {
            Some(schedules) => schedules.next_work(&mut state.guide.spending.bandit, holds),
            None if std::mem::replace(&mut state.is_booting, true) => None,
            None => {
                drop(guard);
                let result = self.run_first(root);
                self.shared.lock().is_booting = false;
                return result;
            }
        };
        drop(guard);
        let Some((grant, work, mut random)) = work else {
            std::thread::sleep(WAIT);
            return Ok(());
        };
        self.effort = 0;
        let result = match work {
            CommandWork::Reseed(base, from_ns) => self.reseed(root, &base, from_ns, &mut random),
            CommandWork::Watch(base, from_ns) => self.watch(root, &base, from_ns),
            CommandWork::Hold(candidate) => self.hold(root, &candidate, &mut random),
        };
        let mut state = self.shared.lock();
        state.guide.settle(grant, self.effort + TRY_EFFORT, 0.0);
        state.count_archive();
        result
    }

    fn run_first(&mut self, root: &mut Worker) -> Result<(), Halt> {
        let Some(ticket) = self.ticket() else { return Ok(()) };
        let (strategy, index) = (&self.search.strategy, ticket.index);
        let timeline =
            Timeline::new(derive(strategy.seed(), index), strategy.duration_ns(), Vec::new());
        let timeline = Arc::new(timeline);
        let mut attempt = Attempt::new(ticket, timeline.clone(), Source::Broad, Span::Whole);
        let start = Instant::now();
        root.begin(&timeline)?;
        let mut segment = self.advance(root, &mut attempt, Goal::Effort(CHECKPOINT_EFFORT))?;
        while !segment.is_over {
            let cost = CHECKPOINT_EFFORT.max(segment.effort / 10);
            self.snapshots.park(root, &timeline, &segment, cost)?;
            segment = self.advance(root, &mut attempt, Goal::Effort(cost))?;
        }
        let outcome = root.outcome()?;
        let failed_runs = self.count_failed_runs(&mut root.fork()?, &timeline, &outcome)?;
        let mut state = self.shared.lock();
        let report = state.report.command.get_or_insert_default();
        (report.failed_runs, report.boot_time) = (failed_runs, start.elapsed());
        drop(state);
        let outcome = self.run(root, attempt, 0)?;
        if failed_runs.is_some() || !outcome.doubts.is_empty() {
            self.shared.stop.store(true, Relaxed);
            return Ok(());
        }
        let course = outcome.suite.course.clone().unwrap_or_default();
        for time_ns in [course.program_ns, course.tests_ns] {
            self.reach(root, &timeline, Point::at(time_ns))?;
        }
        let mut state = self.shared.lock();
        state.schedules = Some(Schedules::new(&timeline, &outcome));
        state.report.command.iter_mut().for_each(|it| it.boot_time = start.elapsed());
        Ok(())
    }

    /// `None` as soon as a run passes.
    fn count_failed_runs(
        &mut self,
        spare: &mut Worker,
        timeline: &Arc<Timeline>,
        first: &Outcome,
    ) -> Result<Option<u64>, Halt> {
        let at = Point::at(first.suite.course.as_ref().map_or(0, |it| it.program_ns));
        let (mut runs, mut has_failed) = (1, first.violations().next().is_some());
        while has_failed && runs < BROKEN_RUNS {
            let mut worker = self.snapshots.take(spare, timeline, at)?;
            let turn = Turn { at, seed: derive(timeline.seed, runs) };
            worker.follow(&timeline.branch(turn, first.ready_ns, Vec::new()))?;
            worker.run(Goal::END)?;
            (runs, has_failed) = (runs + 1, worker.outcome()?.violations().next().is_some());
        }
        Ok(has_failed.then_some(runs))
    }

    fn reseed(
        &mut self,
        root: &mut Worker,
        base: &Base,
        from_ns: u64,
        random: &mut Pcg64Mcg,
    ) -> Result<(), Halt> {
        let turn = Turn { at: Point::at(from_ns), seed: episode::seed(random) };
        let all = Vec::from_iter(base.course.passes.iter().map(|pass| pass.1));
        self.try_schedule(root, (base, from_ns), (turn, None), all, random)
    }

    /// The seed changes only once the thread has come to its point, so the way there stays the same.
    fn hold(
        &mut self,
        root: &mut Worker,
        candidate: &Candidate,
        random: &mut Pcg64Mcg,
    ) -> Result<(), Halt> {
        let Candidate { base, from_ns, point, tries } = candidate;
        let project = &self.search.setup.project;
        let longest_ns = project.hold_ns_max.unwrap_or_default();
        let length_ns = match (tries, random.random_range(0..6)) {
            (0, _) if !point.is_contested => random.random_range(longest_ns / 2..=longest_ns),
            (0, 0..4) => random.random_range(FIRST_HOLD_NS).min(longest_ns),
            (_, 0 | 1 | 4) => random.random_range(longest_ns / 2..=longest_ns),
            _ => {
                let shortest_ns = HOLD_NS_MIN.min(longest_ns) as f64;
                (shortest_ns * (longest_ns as f64 / shortest_ns).powf(random.random())) as u64
            }
        };
        let nodes = vec![project.services[0].name.clone()];
        let effect = Effect::ThreadPause { nodes, after_instructions: point.offset, jitter: None };
        let start_ns = SinceStart(point.time_ns);
        let hold =
            Fault::new(effect, start_ns, SinceStart(point.step_ns + point.offset + length_ns));
        let turn = Turn { at: Point::at(point.step_ns + 1), seed: episode::seed(random) };
        self.try_schedule(
            root,
            (base, point.time_ns.min(*from_ns)),
            (turn, Some(hold)),
            base.tests_after(point.step_ns),
            random,
        )
    }

    fn try_schedule(
        &mut self,
        root: &mut Worker,
        (base, from_ns): (&Base, u64),
        (turn, hold): (Turn, Option<Fault<SinceStart>>),
        tests: Vec<u64>,
        random: &mut Pcg64Mcg,
    ) -> Result<(), Halt> {
        let snapshot = self.reach(root, &base.timeline, Point::at(from_ns))?;
        let Some(ticket) = self.ticket().filter(|_| !snapshot.is_over) else { return Ok(()) };
        let ready_ns = snapshot.ready_ns.unwrap_or_default();
        let planned = hold.map(|it| {
            Fault::new(
                it.effect,
                it.start_ns.since_ready(ready_ns),
                it.end_ns.since_ready(ready_ns),
            )
        });
        let timeline = base.timeline.branch(turn, snapshot.ready_ns, Vec::from_iter(planned));
        let is_whole = tests.is_empty() || random.random_ratio(1, WHOLE_ONE_IN);
        let (timeline, span) =
            (Arc::new(timeline), if is_whole { Span::Whole } else { Span::Passes(tests) });
        let outcome = self.run_from(
            root,
            &snapshot,
            Attempt::new(ticket, timeline.clone(), Source::Episode(1), span),
        )?;
        self.shared.lock().schedules.iter_mut().for_each(|it| it.add(&timeline, &outcome));
        Ok(())
    }

    /// This is no new timeline, but a closer look at one that has been run.
    fn watch(&mut self, root: &mut Worker, base: &Base, from_ns: u64) -> Result<(), Halt> {
        let snapshot = self.reach(root, &base.timeline, Point::at(from_ns))?;
        let mut worker = self.snapshots.take(root, &base.timeline, snapshot.point)?;
        worker.look::<()>(Look::SeekHoldPoints(base.course.runners.clone()))?;
        let segment = worker.run(Goal::Time(base.end_ns, snapshot.effort + STRETCH_NS))?;
        let points: Vec<elsewhen_world::HoldPoint> = worker.look(Look::TakeHoldPoints)?;
        self.effort += OBSERVED_FACTOR * (segment.effort - snapshot.effort) + WATCH_EFFORT;
        self.shared
            .lock()
            .schedules
            .iter_mut()
            .for_each(|it| it.add_points(base, from_ns, Vec::clone(&points)));
        Ok(())
    }
}
