//! Aims a crash at the call that it followed by luck, so that it strikes there in a changed timeline too.

use std::sync::Arc;

use elsewhen_faults::{
    AppliedFault, CallKind, Effect, Fault, Place, SinceStart, Trigger, TriggerEvent,
};
use elsewhen_world::{Point, Record, Timeline, Verb};

use super::changes::{Change, due_ns};
use crate::SearchError;
use crate::experiments::Experiments;
use crate::worker::{Goal, Look};

/// Work on the disk that is older was hardly cut short by the crash.
const RECENT_NS: u64 = 200_000_000;
/// The trigger is armed this long before its call, since nodes run a little ahead of each other.
const LEAD_NS: u64 = 2_000_000;

/// `None` unless the timeline's last fault is a crash at no site, soon after work on the disk.
pub fn at_last_call(
    experiments: &mut Experiments,
    timeline: &Timeline,
    applied: &[AppliedFault],
    ready_ns: SinceStart,
) -> Result<Option<Change>, SearchError> {
    let Some((crash, earlier)) = timeline.faults.split_last() else { return Ok(None) };
    let is_crash = matches!(crash.effect, Effect::Kill { .. } | Effect::Power { .. });
    let is_free = !crash.is_placed() && !crash.follows && !crash.fixed;
    let start_ns = SinceStart(due_ns(crash, ready_ns));
    let struck = applied.iter().find(|it| it.effect == crash.effect && it.start_ns >= start_ns);
    let Some(SinceStart(crash_ns)) = struck.filter(|_| is_crash && is_free).map(|it| it.start_ns)
    else {
        return Ok(None);
    };
    // Faults stay in the order of their starts.
    let first_ns = earlier.last().map_or(ready_ns.0, |it| due_ns(it, ready_ns));
    let from_ns = crash_ns.saturating_sub(RECENT_NS).max(first_ns);
    let record: Record =
        experiments.on_branch(&Arc::new(timeline.clone()), Point::at(from_ns), |worker| {
            worker.look::<()>(Look::StartRecording)?;
            worker.run(Goal::Point(Point::at(crash_ns + LEAD_NS)))?;
            worker.look(Look::TakeRecord)
        })?;
    let services = &experiments.finding.project.services;
    let aimed = record.calls.iter().rev().find_map(|call| {
        let node = &services[call.actor.node].name;
        let Verb::Call(kind) = call.verb else { return None };
        let place = Place { site: Some(call.site?), ..Place::default() };
        let trigger = Some(Trigger { place, ..Trigger::new(node, TriggerEvent::After(kind)) });
        let start_ns = SinceStart(call.time_ns.saturating_sub(LEAD_NS).max(from_ns));
        (kind != CallKind::Lock
            && call.time_ns <= crash_ns
            && crash.effect.victims().contains(node))
        .then(|| Fault { trigger, ..crash.clone().moved_to(start_ns.since_ready(ready_ns)) })
    });
    Ok(aimed.map(|fault| {
        let changed_ns = due_ns(&fault, ready_ns);
        let faults = earlier.iter().cloned().chain([fault]).collect();
        Change::at(Timeline { faults, ..timeline.clone() }, changed_ns)
    }))
}
