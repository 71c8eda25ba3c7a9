//! Aims a fault at a call, so that it strikes there in a changed timeline too.

use std::sync::Arc;

use elsewhen_faults::{AppliedFault, CallKind, Fault, Place, SinceStart, Trigger, TriggerEvent};
use elsewhen_world::{Point, Record, RecordedCall, Timeline, Verb};

use super::changes::{Change, EPISODE_TAIL_NS, due_ns, overtime_ns};
use crate::SearchError;
use crate::experiments::Experiments;
use crate::worker::{Goal, Look};

/// Work on the disk that is older was hardly cut short by a fault.
const RECENT_NS: u64 = 200_000_000;
/// A trigger is armed this long before its call, since nodes run a little ahead of each other.
const LEAD_NS: u64 = 2_000_000;
/// A record ends after this much effort, which is a few seconds of a core.
const RECORDED_EFFORT_MAX: u64 = 3_000_000_000;
const OCCURRENCES_MAX: usize = 12;

/// There are none once the time is up or the user interrupts, so that shrinking keeps what it has.
fn record_calls(
    experiments: &mut Experiments,
    timeline: &Timeline,
    [from_ns, until_ns]: [u64; 2],
) -> Result<Vec<RecordedCall>, SearchError> {
    if experiments.is_spent() {
        return Ok(Vec::new());
    }
    let calls = experiments.on_branch(&Arc::new(timeline.clone()), Point::at(from_ns), |worker| {
        worker.look::<()>(Look::StartRecording)?;
        let effort = worker.run(Goal::Effort(0))?.effort;
        worker.run(Goal::Time(until_ns, effort + RECORDED_EFFORT_MAX))?;
        Ok(worker.look::<Record>(Look::TakeRecord)?.calls)
    });
    if experiments.has_stopped() { Ok(Vec::new()) } else { calls }
}

/// `None` unless the fault with this index has no site, and struck a node soon after its work on the disk.
pub fn at_last_call(
    experiments: &mut Experiments,
    timeline: &Timeline,
    index: usize,
    applied: &[AppliedFault],
    ready_ns: SinceStart,
) -> Result<Option<Change>, SearchError> {
    let fault = &timeline.faults[index];
    let is_free = !fault.is_placed() && !fault.follows && !fault.fixed && !fault.at_boot;
    let start_ns = SinceStart(due_ns(fault, ready_ns));
    let struck = applied.iter().find(|it| it.effect == fault.effect && it.start_ns >= start_ns);
    let struck = struck.filter(|_| is_free && !fault.effect.kind().is_network());
    let Some(SinceStart(struck_ns)) = struck.map(|it| it.start_ns) else { return Ok(None) };
    // Faults stay in the order of their starts.
    let [first_ns, last_ns] = [index.wrapping_sub(1), index + 1]
        .map(|neighbour| timeline.faults.get(neighbour).map(|it| due_ns(it, ready_ns)));
    let from_ns = struck_ns.saturating_sub(RECENT_NS).max(first_ns.unwrap_or(0)).max(ready_ns.0);
    let calls = record_calls(experiments, timeline, [from_ns, struck_ns + LEAD_NS])?;
    let services = &experiments.finding.project.services;
    let aimed = calls.iter().rev().filter(|it| it.time_ns <= struck_ns).find_map(|call| {
        let node = &services[call.actor.node].name;
        let Verb::Call(kind) = call.verb else { return None };
        let place = Place { site: call.site, ..Place::default() };
        let trigger = Some(Trigger { place, ..Trigger::new(node, TriggerEvent::After(kind)) });
        let start_ns = call.time_ns.saturating_sub(LEAD_NS).max(from_ns);
        let start_ns = SinceStart(start_ns.min(last_ns.unwrap_or(start_ns))).since_ready(ready_ns);
        (!kind.is_network() && kind != CallKind::Lock && fault.effect.victims().contains(node))
            .then(|| Fault { trigger, ..fault.clone().moved_to(start_ns) })
    });
    Ok(aimed.map(|aimed| {
        let (mut timeline, changed_ns) =
            (timeline.clone(), due_ns(&aimed, ready_ns).min(start_ns.0));
        timeline.faults[index] = aimed;
        Change::at(timeline, changed_ns)
    }))
}

/// The last fault alone, at some of the times that a replica reaches its site when no fault has
/// come. A rare site would else be missed by most tries.
pub fn at_occurrences(
    experiments: &mut Experiments,
    timeline: &Timeline,
    ready_ns: SinceStart,
) -> Result<Vec<Change>, SearchError> {
    let [first, .., last] = &timeline.faults[..] else { return Ok(Vec::new()) };
    let is_free = !last.follows && !last.fixed && !first.at_boot;
    let at_call = |it: &&Trigger| is_free && it.event.call().is_some() && it.place.site.is_some();
    let Some(trigger) = last.trigger.as_ref().filter(at_call) else { return Ok(Vec::new()) };
    let span_ns = [first, last].map(|it| due_ns(it, ready_ns));
    let mut calm = Timeline { faults: Vec::new(), ..timeline.clone() };
    calm.turns.retain(|turn| turn.at.time_ns <= span_ns[0]);
    let mut calls = record_calls(experiments, &calm, span_ns)?;
    let project = &experiments.finding.project;
    let (pool, node) = (project.planner().victims(last.effect.kind()), |index: usize| {
        &project.services[index].name
    });
    calls.retain(|it| it.site == trigger.place.site && pool.contains(node(it.actor.node)));
    let tail_ns = overtime_ns(timeline).ns_since(last.end_ns).max(EPISODE_TAIL_NS);
    let alone = |call: &RecordedCall| {
        let start_ns = call.time_ns.saturating_sub(LEAD_NS).max(span_ns[0]);
        let mut fault = last.clone().moved_to(SinceStart(start_ns).since_ready(ready_ns));
        let pair = [&trigger.node, node(call.actor.node)];
        for name in fault.nodes_mut() {
            if let Some(side) = pair.iter().position(|it| *it == name) {
                name.clone_from(pair[1 - side]);
            }
        }
        let end_ns = Some(fault.end_ns + tail_ns);
        Change::at(Timeline { faults: vec![fault], end_ns, ..calm.clone() }, start_ns)
    };
    Ok(calls.iter().step_by(calls.len().div_ceil(OCCURRENCES_MAX).max(1)).map(alone).collect())
}
