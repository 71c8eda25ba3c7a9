//! Carries out the guide's episodes, each from a snapshot.

use std::collections::BTreeSet;
use std::sync::Arc;

use elsewhen_faults::{Action, FaultKind};
use elsewhen_world::{Point, Timeline};
use rand::Rng;
use rand::seq::IndexedRandom;
use rand_pcg::Pcg64Mcg;

use super::Job;
use super::attempt::{Attempt, Waking};
use super::span::Span;
use crate::guide::episode::{self, Visit};
use crate::guide::{HUB_FACTOR, Source, Way};
use crate::snapshots::Snapshot;
use crate::worker::{Goal, Halt, Worker};

/// A snapshot repays its making this many times over before the job moves on.
const VISIT_EFFORT_FACTOR: u64 = 3;
/// The shortest branches cost this many halvings of a whole timeline.
const HALVINGS_MAX: u32 = 6;
/// A whole timeline that takes more, about a second of a core, makes for shorter branches.
const COSTLY_EFFORT: u64 = 1_000_000_000;
/// The wakings of a pause may cost this many times what the pause did.
const WAKING_EFFORT_FACTOR: u64 = 2;
/// A pause earns all of that if the other nodes log this many kinds of line in it.
const REACTIONS_MAX: u64 = 16;
/// A waking runs on for at least this long, and one in n for n times as long.
const AFTERMATH_NS: f64 = 4e6;
const BOOTS_TO_RECOVER: u64 = 3;
/// Breakpoints make a worker translate all its code again.
const TRANSLATION_EFFORT_MAX: u64 = 150_000_000;
const OBSERVED_EFFORT: u64 = 20_000_000;
/// How much slower a guest runs while its accesses are watched.
pub const OBSERVED_FACTOR: u64 = 16;

impl Job<'_> {
    pub(super) fn reach(
        &mut self,
        root: &mut Worker,
        timeline: &Arc<Timeline>,
        point: Point,
    ) -> Result<Arc<Snapshot>, Halt> {
        self.origin = Some(self.search.origin(timeline));
        let (snapshot, cost) = self.snapshots.reach(root, timeline, point)?;
        self.effort += cost;
        Ok(snapshot)
    }

    /// Each boot gets about the same effort, so one that is far to replay is taken less often. Of its
    /// ways, those that need little replay are favoured more.
    pub(super) fn choose<'w>(&self, ways: &'w [Way], random: &mut Pcg64Mcg) -> &'w Way {
        let state = self.shared.lock();
        let [near_ns, boot_ns] = [8 * state.guide.fork_effort(), state.guide.spending.boot_effort]
            .map(|effort| state.guide.time_for(effort));
        let quiet_ns = state.guide.quiet_ns as f64;
        drop(state);
        let priced = Vec::from_iter(ways.iter().map(|way| {
            let time_ns = way.occurrence.time_ns;
            let distance_ns = self.snapshots.distance_ns(&way.timeline, Point::at(time_ns));
            (way, distance_ns.unwrap_or(time_ns + boot_ns) as f64 + near_ns as f64 + 1.0)
        }));
        let of_boot = |seed| priced.iter().filter(move |it| it.0.timeline.seed == seed);
        let nearness = |&seed: &u64| of_boot(seed).map(|it| it.1.recip()).fold(0.0, f64::max);
        let seeds = Vec::from_iter(BTreeSet::from_iter(ways.iter().map(|way| way.timeline.seed)));
        let seed = *seeds.choose_weighted(random, nearness).expect("a site has a way");
        let weight = |&&(way, cost_ns): &&(&Way, f64)| {
            // A way near the quiet end leaves no time for a long fault.
            let since_ready_ns = way.occurrence.time_ns.saturating_sub(way.ready_ns.0);
            let time_left = 1.0 - (since_ready_ns as f64 / quiet_ns).min(0.9);
            (time_left / cost_ns).powi(2) * if way.occurrence.is_hub { HUB_FACTOR } else { 1.0 }
        };
        Vec::from_iter(of_boot(seed)).choose_weighted(random, weight).expect("a boot has a way").0
    }

    /// The last snapshot before the site.
    fn reach_site(&mut self, root: &mut Worker, way: &Way) -> Result<Arc<Snapshot>, Halt> {
        let point = Point::at(way.occurrence.time_ns);
        let nearest = self.snapshots.nearest(&way.timeline, point);
        nearest.map_or_else(|| self.reach(root, &way.timeline, point), Ok)
    }

    pub(super) fn visit(
        &mut self,
        root: &mut Worker,
        visit: &Visit,
        has_faults: bool,
        random: &mut Pcg64Mcg,
    ) -> Result<(), Halt> {
        let snapshot = self.reach(root, &visit.timeline, visit.point)?;
        let whole_effort = self.shared.lock().guide.timeline_effort();
        let budget = self.effort
            + (VISIT_EFFORT_FACTOR * self.effort).min(whole_effort.max(COSTLY_EFFORT) / 4);
        while self.effort <= budget
            && !snapshot.is_over
            && let Some(ticket) = self.ticket()
        {
            let timeline = visit.branch(&self.search.setup.project, &snapshot, has_faults, random);
            let halvings =
                random.random_range(0..=HALVINGS_MAX) + 2 * u32::from(whole_effort > COSTLY_EFFORT);
            let span = match has_faults {
                true => Span::episode(&timeline, random),
                // Some properties are only checked at the end, so some branches go all the way.
                false if halvings == 0 => Span::Whole,
                false => Span::Stretch(Goal::Effort(
                    (whole_effort >> halvings).max(snapshot.start_effort()),
                )),
            };
            self.run_from(
                root,
                &snapshot,
                Attempt::new(ticket, timeline.into(), Source::State(visit.key), span),
            )?;
        }
        let penalty = if snapshot.is_over { whole_effort } else { 0 };
        self.shared.lock().guide.archive.charge(visit.key, self.effort + penalty);
        Ok(())
    }

    pub(super) fn strike(
        &mut self,
        root: &mut Worker,
        way: &Way,
        (action, addresses): (Action, BTreeSet<u64>),
        random: &mut Pcg64Mcg,
    ) -> Result<(), Halt> {
        let has_breakpoints = !addresses.is_empty();
        let Some(timeline) =
            episode::strike(&self.search.setup.project, way, action, addresses, random)
        else {
            return Ok(());
        };
        let (snapshot, before) = (self.reach_site(root, way)?, self.effort);
        if has_breakpoints {
            let boot_effort = self.shared.lock().guide.spending.boot_effort;
            self.effort += (boot_effort / 2).min(TRANSLATION_EFFORT_MAX);
        }
        let Some(ticket) = self.ticket().filter(|_| !snapshot.is_over) else { return Ok(()) };
        let (timeline, mut waking) = (Arc::new(timeline), None);
        let mut attempt = Attempt::new(
            ticket,
            timeline.clone(),
            Source::Episode(way.depth + 1),
            Span::episode(&timeline, random),
        );
        if matches!(action, Action::Single(FaultKind::Pause) | Action::DelayAndPause) {
            attempt.waking = Some(&mut waking);
        }
        self.run_from(root, &snapshot, attempt)?;
        let cost = self.effort - before;
        waking.map_or(Ok(()), |waking| self.wake(root, &timeline, waking, cost, random))
    }

    pub(super) fn strike_repeatedly(
        &mut self,
        root: &mut Worker,
        way: &Way,
        has_faults: bool,
        random: &mut Pcg64Mcg,
    ) -> Result<(), Halt> {
        let (project, snapshot) = (&self.search.setup.project, self.reach_site(root, way)?);
        let Some(ticket) = self.ticket().filter(|_| !snapshot.is_over) else { return Ok(()) };
        let node = &project.services[way.occurrence.node].name;
        let timeline =
            snapshot.branch(project, &way.timeline, episode::seed(random), |future, _| {
                if has_faults { future.sequence(node, 0) } else { Vec::new() }
            });
        let span = Span::episode(&timeline, random);
        let attempt = Attempt::new(ticket, timeline.into(), Source::Episode(1), span);
        self.run_from(root, &snapshot, attempt).map(drop)
    }

    /// No snapshot lies before such a site, and no later episode builds on what this one leaves.
    pub(super) fn strike_boot(
        &mut self,
        root: &mut Worker,
        way: &Way,
        action: Action,
        random: &mut Pcg64Mcg,
    ) -> Result<(), Halt> {
        let timeline = episode::strike_boot(&self.search.setup.project, way, action, random);
        let Some((timeline, ticket)) = timeline.zip(self.ticket()) else { return Ok(()) };
        let effort = BOOTS_TO_RECOVER * self.shared.lock().guide.spending.boot_effort;
        let span = Span::Boot(effort.max(COSTLY_EFFORT / 16));
        self.run_from_scratch(root, Attempt::new(ticket, timeline.into(), Source::Episode(1), span))
            .map(drop)
    }

    /// A node that wakes acts on old beliefs. What goes wrong depends on the order in which it hears
    /// the news, and that is far cheaper to vary than the pause.
    fn wake(
        &mut self,
        root: &mut Worker,
        timeline: &Timeline,
        waking: Waking,
        cost: u64,
        random: &mut Pcg64Mcg,
    ) -> Result<(), Halt> {
        let Waking { snapshot, awake_ns, reactions } = waking;
        let share = reactions.min(REACTIONS_MAX).pow(2);
        let budget = self.effort + WAKING_EFFORT_FACTOR * cost * share / REACTIONS_MAX.pow(2);
        while self.effort + snapshot.start_effort() < budget
            && let Some(ticket) = self.ticket()
        {
            let project = &self.search.setup.project;
            let timeline =
                snapshot.branch(project, timeline, episode::seed(random), |_, _| Vec::new());
            let end_ns = awake_ns.saturating_add((AFTERMATH_NS / random.random::<f64>()) as u64);
            let span = Span::Stretch(Goal::Point(Point::at(end_ns)));
            self.run_from(
                root,
                &snapshot,
                Attempt::new(ticket, timeline.into(), Source::Episode(u32::MAX), span),
            )?;
        }
        Ok(())
    }

    /// This is no new timeline, but a closer look at one that has been run.
    pub(super) fn observe(&mut self, root: &mut Worker, way: &Way) -> Result<(), Halt> {
        let snapshot = self.reach_site(root, way)?;
        let mut worker = self.snapshots.take(root, &way.timeline, snapshot.point)?;
        let lead_ns = self.shared.lock().guide.time_for(OBSERVED_EFFORT / 16);
        let start =
            worker.run(Goal::Point(Point::at(way.occurrence.time_ns.saturating_sub(lead_ns))))?;
        worker.observe_accesses()?;
        let mut segment = worker.run(Goal::Effort(OBSERVED_EFFORT))?;
        self.effort +=
            OBSERVED_FACTOR * (segment.effort - start.effort) + 8 * snapshot.start_effort();
        let count = self.shared.lock().guide.learn_sites(
            &way.timeline,
            Source::Episode(way.depth),
            &mut segment,
        ) as f64;
        self.gain += count / (count + 100.0);
        Ok(())
    }
}
