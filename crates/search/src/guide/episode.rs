//! Where an episode starts, which faults it has, and for how long it runs after them.

use std::collections::BTreeSet;
use std::sync::Arc;

use elsewhen_faults::{
    Action, CallKind, Effect, Fault, FaultKind, Future, Place, Settings, SinceReady, Trigger,
    TriggerEvent,
};
use elsewhen_project::Project;
use elsewhen_world::{Occurrence, Point, SiteKind, Timeline};
use rand::Rng;
use rand_pcg::Pcg64Mcg;

use super::sites::Way;
use super::state::{Family, Key, State};
use crate::snapshots::{self, Snapshot};
use crate::strategy::SEED_SHIFT;

/// How far before a state a branch may start: 16 µs to 4 s, in powers of four.
const LEAD_EXPONENTS: std::ops::RangeInclusive<u32> = 7..=16;
/// A fault that is aimed just after a state comes within about a second.
const DELAY_EXPONENTS: std::ops::RangeInclusive<u32> = 8..=30;
/// An episode runs on for 30 ms to 4 s after its faults, and then waits for the system to settle.
const TAIL_EXPONENTS: [u32; 20] =
    [25, 25, 25, 25, 26, 26, 26, 26, 27, 27, 27, 27, 28, 28, 28, 28, 29, 29, 30, 31];
/// Later writes may cover a loss, so most tails stay short.
const LONG_TAIL_ONE_IN: u32 = 3;
const LONG_TAIL_SHARES: std::ops::Range<f64> = 0.1..0.6;
const BACKOFF_NS_MAX: u64 = 5_000_000_000;
const LONG_ABSENCE_NS: u64 = 30_000_000_000;
const HOLD_OFFSET_EXPONENTS: std::ops::Range<f64> = 5.0..17.0;

pub fn seed(random: &mut Pcg64Mcg) -> u64 {
    random.random::<u64>() >> SEED_SHIFT
}

/// How far an episode runs after its faults have healed.
#[derive(Clone, Copy)]
pub struct Tail {
    pub length_ns: u64,
    /// Some then go on for this share of their cost so far.
    pub effort_share: Option<f64>,
}

impl Tail {
    pub fn draw(timeline: &Timeline, random: &mut Pcg64Mcg) -> Self {
        let length_ns = tail_ns(timeline, random);
        let is_long = random.random_ratio(1, LONG_TAIL_ONE_IN);
        Self { length_ns, effort_share: is_long.then(|| random.random_range(LONG_TAIL_SHARES)) }
    }
}

/// Peers that retry with backoff need up to as long to get back in touch as they were apart.
fn tail_ns(timeline: &Timeline, random: &mut Pcg64Mcg) -> u64 {
    let shortest_ns = 1 << TAIL_EXPONENTS[random.random_range(0..TAIL_EXPONENTS.len())];
    let last = timeline.faults.iter().rfind(|fault| !fault.fixed);
    let apart_ns = last
        .filter(|it| it.effect.kind().is_network() && random.random())
        .map_or(0, |it| it.length_ns());
    random.random_range(shortest_ns..2 * shortest_ns) + apart_ns.min(BACKOFF_NS_MAX)
}

/// Some branches from one point near an interesting state.
pub struct Visit {
    pub key: Key,
    pub timeline: Arc<Timeline>,
    pub point: Point,
    node: usize,
    /// From `point` to the state, if that lies ahead.
    lead_ns: u64,
}

impl Visit {
    pub fn new(key: Key, State { timeline, facts }: State, random: &mut Pcg64Mcg) -> Self {
        let early_percent = match key.0 {
            Family::Values(_) | Family::Score(_) => 10,
            _ => 25,
        };
        let point = match random.random_range(0..100) {
            percent if percent < early_percent => {
                // On a grid, so that visits to neighbouring states share a snapshot.
                let grid_ns = 1 << (2 * random.random_range(LEAD_EXPONENTS));
                Point::at((facts.at.time_ns / grid_ns).saturating_sub(1) * grid_ns)
            }
            percent if percent < early_percent + 20 => facts.at,
            _ => facts.after,
        };
        let lead_ns = facts.after.time_ns.saturating_sub(point.time_ns);
        Self { key, timeline, point, node: facts.node, lead_ns }
    }

    /// The first fault comes at about the state's time, on its node.
    pub fn branch(
        &self,
        project: &Project,
        snapshot: &Snapshot,
        has_faults: bool,
        random: &mut Pcg64Mcg,
    ) -> Timeline {
        let delay_ns = match random.random_range(0..3) {
            0 | 1 if self.lead_ns > 0 => random.random_range(0..=self.lead_ns + self.lead_ns / 2),
            0 => 0,
            _ => {
                let longest_ns = 1 << random.random_range(DELAY_EXPONENTS);
                self.lead_ns + random.random_range(0..longest_ns)
            }
        };
        let node = &project.services[self.node].name;
        snapshot.branch(project, &self.timeline, seed(random), |future, _| {
            if has_faults { future.sequence(node, delay_ns) } else { Vec::new() }
        })
    }
}

/// A crash comes after the call that leaves a trace, or before the one that would make it durable.
fn event_for(action: Action, kind: SiteKind, random: &mut Pcg64Mcg) -> TriggerEvent {
    let SiteKind::Call(call) = kind else { return TriggerEvent::Reach };
    let is_before = match (action, call) {
        // A connection that does not block has yet to succeed when its call returns.
        (_, CallKind::Connect) | (Action::Single(FaultKind::Power), CallKind::Fsync) => true,
        (Action::Single(FaultKind::Kill | FaultKind::Power), _) => false,
        (Action::Single(FaultKind::DiskError | FaultKind::DiskFull | FaultKind::Reset), _) => true,
        (Action::Single(FaultKind::Pause) | Action::DelayAndPause | Action::HoldAndPause, _) => {
            false
        }
        _ => random.random(),
    };
    if is_before { TriggerEvent::Before(call) } else { TriggerEvent::After(call) }
}

fn trigger_for(project: &Project, way: &Way, action: Action, random: &mut Pcg64Mcg) -> Trigger {
    let Occurrence { site, node, kind, in_test, .. } = way.occurrence;
    let event = match kind {
        // The thread has then done all of one thing, and nothing of the next.
        SiteKind::Call(call)
            if in_test.is_some_and(|it| it.is_switch) && random.random_ratio(3, 4) =>
        {
            TriggerEvent::Before(call)
        }
        _ => event_for(action, kind, random),
    };
    Trigger {
        place: Place { site: Some(site), ..Place::default() },
        ..Trigger::new(&project.services[node].name, event)
    }
}

/// The way's boot, with the action at its site. The timeline ends once the cluster has recovered.
pub fn strike_boot(
    project: &Project,
    way: &Way,
    action: Action,
    random: &mut Pcg64Mcg,
) -> Option<Timeline> {
    let Timeline { seed: boot_seed, duration_ns, .. } = *way.timeline;
    let skip = if random.random_ratio(1, 4) { random.random_range(1..4) } else { 0 };
    let trigger = Trigger { skip, ..trigger_for(project, way, action, random) };
    let planner = project.planner();
    let fault =
        planner.future(seed(random), SinceReady::ZERO, duration_ns).act(action, trigger)?.pop()?;
    let timeline = Timeline::new(boot_seed, duration_ns, vec![Fault { at_boot: true, ..fault }]);
    Some(Timeline { end_ns: Some(SinceReady::ZERO), ..timeline })
}

/// Restarts are what a suite's episodes cost, while an absence is cheap and must outlast timeouts.
fn fit_to_suite(fault: &mut Fault, node: &str, is_long: bool) {
    match &mut fault.effect {
        Effect::Kill { nodes } | Effect::Power { nodes } => nodes.retain(|it| it == node),
        Effect::Pause { .. } | Effect::Partition { .. } if is_long => {
            fault.end_ns = fault.end_ns + LONG_ABSENCE_NS
        }
        _ => {}
    }
}

/// The way's timeline until just before its site, and then the action there. `None` if the
/// project's settings rule that out.
pub fn strike(
    project: &Project,
    way: &Way,
    action: Action,
    addresses: BTreeSet<u64>,
    random: &mut Pcg64Mcg,
) -> Option<Timeline> {
    let trigger = trigger_for(project, way, action, random);
    let offset = match trigger.event {
        // A thread is held just before its access, or just after.
        TriggerEvent::Reach => random.random_range(0..2),
        // The work that a call sets off is often the delicate part, on whichever thread.
        TriggerEvent::After(_) => 2_f64.powf(random.random_range(HOLD_OFFSET_EXPONENTS)) as u64,
        TriggerEvent::Before(_) => 0,
    };
    let is_long = project.hides_outages() && random.random();
    let choose = |future: &mut Future, _: &[Fault]| {
        let mut faults = future.act(action, trigger).unwrap_or_default();
        if project.hides_outages() {
            let is_plain = |it: &&mut Fault| {
                project.faults.iter().any(|(kind, settings)| {
                    kind == it.effect.kind() && *settings == Settings::weighing(settings.weight)
                })
            };
            faults.iter_mut().filter(is_plain).for_each(|fault| {
                fit_to_suite(fault, &project.services[way.occurrence.node].name, is_long)
            });
        }
        match faults.first_mut().map(|it| &mut it.effect) {
            Some(Effect::ThreadPause { jitter: Some(jitter), .. }) => jitter.addresses = addresses,
            Some(Effect::ThreadPause { after_instructions: count @ 0, .. }) => *count = offset,
            _ => {}
        }
        faults
    };
    let (point, ready_ns) = (Point::at(way.occurrence.time_ns), Some(way.ready_ns));
    let timeline =
        snapshots::branch(project, (&way.timeline, point, ready_ns), seed(random), choose);
    let past = timeline.past(point, ready_ns).faults.len();
    timeline.faults[past..].iter().any(|fault| !fault.fixed).then_some(timeline)
}
