//! Spots the points at which a fault may be waiting to start.

use elsewhen_faults::{Place, TriggerEvent};

use crate::api::event::Event;
use crate::api::record::Verb;
use crate::inspect::debugger::Debugger;
use crate::sites::SiteCall;
use crate::task::Task;

/// This attempt as a site, if it is one and anybody is looking.
#[inline]
pub(super) fn site_call(task: &Task, debugger: &mut Debugger) -> Option<SiteCall> {
    let is_logged = debugger.sites.log.as_ref().is_some_and(|log| log.watches(task.node.id));
    let is_awaited = !task.node.watched.is_empty() || task.node.has_jitter_at_calls();
    let is_noted = debugger.recorder.is_some() || debugger.notes.contains_key(&task.node.id);
    let call = (is_logged || is_awaited || is_noted).then(|| SiteCall::of(task))??;
    if is_logged && call.is_beginning && !task.call.has_triggered {
        debugger.sites.record(task, &call);
    }
    Some(call)
}

/// The thread has been stopped before an instruction. Says whether a fault wanted that.
pub(super) fn reach_instruction(task: &mut Task, debugger: &mut Debugger) -> bool {
    let address = task.thread().context.rip;
    task.node.jitter_at(task.tid, address)
        | reach_trigger(task, debugger, TriggerEvent::Reach, None)
}

/// Tells the kernel's caller if it asked for this event here, and says whether it did.
pub(super) fn reach_trigger(
    task: &mut Task,
    debugger: &mut Debugger,
    event: TriggerEvent,
    call: Option<&SiteCall>,
) -> bool {
    let (sites, rip) = (&mut debugger.sites, task.thread().context.rip);
    let is_here = |place: &&Place| match call {
        Some(call) => sites.is_at(place, task, call),
        None => sites.addresses_of(place, task).contains(&rip),
    };
    let wanted = task.node.watched.iter().filter(|it| it.0 == event).map(|it| &it.1);
    let places = Vec::from_iter(wanted.filter(is_here).cloned());
    for place in &places {
        let is_described = debugger.keeps_stacks && place.site.is_some();
        let described =
            if is_described { sites.describe(place, task, call) } else { place.clone() };
        task.node.watched.remove(&(event, place.clone()));
        task.node.queue.triggered = Some(task.tid);
        task.cluster.events.push_back(Event::Triggered {
            node: task.node.id,
            event,
            place: place.clone(),
            described,
        });
    }
    if let Some(recorder) = debugger.recorder.as_mut().filter(|_| !places.is_empty()) {
        let noted = recorder.calls.describe(task, Verb::Trigger(event), call, &mut recorder.stacks);
        recorder.calls.push(noted);
    }
    !places.is_empty()
}
