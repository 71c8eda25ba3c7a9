//! Tells what each fault hit.

use elsewhen_faults::{AppliedFault, CallKind, Effect, TriggerEvent};
use elsewhen_world::{Preemption, Record, RecordedCall, Verb};

use super::wording::{call, length, node, own_frames, place, who};
use super::{Namer, Step};
use crate::Finding;
use crate::worker::Halt;

/// A finding that has not been shrunk may have hundreds.
const FAULTS_TOLD_MAX: usize = 8;
/// Nodes run this far ahead of each other, and a scheduler starves a thread for about as long.
pub const SLACK_NS: u64 = 3_000_000;
/// Work on the disk that is older was hardly cut short by a crash.
const RECENT_NS: u64 = 100_000_000;
/// A message that waits for longer is late.
pub const LATE_NS: u64 = 50_000_000;

fn before_failure(finding: &Finding) -> Vec<&AppliedFault> {
    finding.faults.iter().filter(|it| it.start_ns <= finding.property.sighting.time_ns).collect()
}

/// `None` if the story tells every fault.
pub(super) fn tell_omission(finding: &Finding) -> Option<Step> {
    let (_, untold) = choose(before_failure(finding));
    untold.first().map(|first| Step {
        time_ns: first.start_ns.0,
        text: format!("This story leaves out {} of the faults. The first came here.", untold.len()),
        fault: None,
        stack: Vec::new(),
    })
}

pub(super) fn tell(finding: &Finding, record: &Record, namer: Namer) -> Result<Vec<Step>, Halt> {
    let ((told, _), mut steps) = (choose(before_failure(finding)), Vec::new());
    for fault in told {
        steps.push(tell_fault(finding, fault, record, namer)?);
        steps.extend(tell_late_message(finding, fault, record, namer)?);
    }
    Ok(steps)
}

/// Parts the faults to tell from the rest. Grave and late ones are likelier to matter.
fn choose(mut faults: Vec<&AppliedFault>) -> (Vec<&AppliedFault>, Vec<&AppliedFault>) {
    faults.sort_by_key(|it| it.effect.kind().is_grave());
    let mut told = faults.split_off(faults.len().saturating_sub(FAULTS_TOLD_MAX));
    told.sort_by_key(|it| it.start_ns);
    faults.sort_by_key(|it| it.start_ns);
    (told, faults)
}

fn tell_fault(
    finding: &Finding,
    fault: &AppliedFault,
    record: &Record,
    namer: Namer,
) -> Result<Step, Halt> {
    let (time_ns, lasts, victims) =
        (fault.start_ns.0, length(fault.length_ns()), fault.effect.victims().join(", "));
    let step = |text, stack| Step { time_ns, text, fault: Some(fault.effect.kind()), stack };
    if let Some(held) = hold_of(finding, fault, record) {
        let stack = own_frames(namer(&[held.stack])?.remove(0), false);
        let (who, node) = (who(&held.actor), node(finding, held.actor.node));
        return Ok(step(format!("On {node}, {who} was held for {lasts}{}.", place(&stack)), stack));
    }
    if let Effect::ThreadPause { jitter: Some(_), .. } = fault.effect {
        return Ok(step(
            format!("For {lasts}, threads on {victims} were held briefly, again and again."),
            Vec::new(),
        ));
    }
    let mut text = match &fault.effect {
        Effect::Kill { .. } => format!("A kill ended {victims}"),
        Effect::Power { .. } => format!("{victims} lost power"),
        Effect::Stop { .. } => format!("{victims} got the signal to stop"),
        Effect::Pause { .. } => format!("A pause froze {victims} for {lasts}"),
        effect => format!("For {lasts} there was a fault: {effect}"),
    };
    let before = || record.calls.iter().rev().filter(|it| it.time_ns <= time_ns + SLACK_NS);
    let trigger = before().find(|it| {
        let is_its_own = |trigger: &elsewhen_faults::Trigger| {
            it.verb == Verb::Trigger(trigger.event) && trigger.node == node(finding, it.actor.node)
        };
        fault.trigger.as_ref().is_some_and(is_its_own)
    });
    let last_change = before().find(|it| {
        let is_victim =
            fault.effect.victims().iter().any(|name| name == node(finding, it.actor.node));
        let is_change =
            matches!(it.verb, Verb::Call(kind) if !kind.is_network() && kind != CallKind::Lock);
        is_victim
            && is_change
            && (time_ns.saturating_sub(RECENT_NS)..=time_ns).contains(&it.time_ns)
            && matches!(fault.effect, Effect::Kill { .. } | Effect::Power { .. })
    });
    let calls = [trigger, last_change.filter(|it| trigger.is_none_or(|own| own.stack != it.stack))];
    let mut stacks = namer(&calls.map(|it| it.map_or(0, |it| it.stack)))?
        .into_iter()
        .map(|it| own_frames(it, true));
    let [at_trigger, at_change] = [(); 2].map(|()| stacks.next().unwrap_or_default());
    let is_placed = fault.is_placed() || fault.effect.takes_down();
    if let Some(trigger @ RecordedCall { verb: Verb::Trigger(event), .. }) =
        trigger.filter(|_| is_placed)
    {
        let when = match event {
            TriggerEvent::Before(_) => format!(" just before {}", call(finding, trigger)),
            TriggerEvent::After(_) => format!(" just after {}", call(finding, trigger)),
            TriggerEvent::Reach => String::new(),
        };
        let whose = if victims == node(finding, trigger.actor.node) {
            String::new()
        } else {
            format!(" on {}", node(finding, trigger.actor.node))
        };
        text += &format!(",{when}{whose}{}", place(&at_trigger));
    }
    if let Some(change) = calls[1] {
        let (age, node) = (length(time_ns - change.time_ns), node(finding, change.actor.node));
        text += &format!(
            ". The last work on the disk of {node}, {age} earlier, was {}{}",
            call(finding, change),
            place(&at_change)
        );
    }
    Ok(step(text + ".", if trigger.is_some() { at_trigger } else { at_change }))
}

pub fn hold_of<'a>(
    finding: &Finding,
    fault: &AppliedFault,
    record: &'a Record,
) -> Option<&'a Preemption> {
    let Effect::ThreadPause { nodes, jitter: None, .. } = &fault.effect else { return None };
    record.preemptions.iter().find(|it| {
        let lasts = it.end_ns.is_none_or(|ns| ns >= fault.end_ns.0);
        let span_ns = fault.start_ns.0.saturating_sub(SLACK_NS)..fault.end_ns.0;
        it.is_held
            && lasts
            && span_ns.contains(&it.start_ns)
            && nodes.iter().any(|name| name == node(finding, it.actor.node))
    })
}

/// A node that wakes acts on what it reads. The last stale message before the failure is the likeliest to have misled it.
fn tell_late_message(
    finding: &Finding,
    fault: &AppliedFault,
    record: &Record,
    namer: Namer,
) -> Result<Option<Step>, Halt> {
    let Effect::Pause { nodes, .. } = &fault.effect else { return Ok(None) };
    let is_late = |it: &&RecordedCall| {
        let is_own = nodes.iter().any(|name| name == node(finding, it.actor.node));
        let is_stale =
            it.sent_ns.is_some_and(|ns| ns < fault.end_ns.0 && ns + LATE_NS < it.time_ns);
        is_own && is_stale && (fault.end_ns.0..=finding.symptom_ns()).contains(&it.time_ns)
    };
    let late = Vec::from_iter(record.calls.iter().filter(is_late));
    let is_from_server = |it: &&&RecordedCall| {
        it.peer.is_some_and(|peer| node(finding, peer) != finding.property.sighting.node)
    };
    let Some(last) = late.iter().rfind(is_from_server).or(late.last()) else { return Ok(None) };
    let stack = own_frames(namer(&[last.stack])?.remove(0), true);
    let others = if late.len() > 1 {
        format!(" It was the last of {} that came late.", late.len())
    } else {
        String::new()
    };
    Ok(Some(Step {
        time_ns: last.time_ns,
        text: format!("{}{}.{others}", late_message(finding, last), place(&stack)),
        fault: None,
        stack,
    }))
}

pub fn late_message(finding: &Finding, receive: &RecordedCall) -> String {
    let (reader, age) =
        (node(finding, receive.actor.node), length(receive.time_ns - receive.sent_ns.unwrap_or(0)));
    let sender = receive.peer.map_or("a peer", |peer| node(finding, peer));
    format!(
        "{reader} read a late message: {} bytes that {sender} had sent {age} earlier to {}",
        receive.bytes, receive.object
    )
}

#[cfg(test)]
mod tests {
    use elsewhen_faults::SinceStart;

    use super::*;

    #[test]
    fn slight_faults_are_the_first_to_be_left_out() {
        let fault = |start_ns| {
            let effect = match start_ns {
                0 => Effect::Kill { nodes: Vec::new() },
                _ => Effect::Throttle { nodes: Vec::new(), percent: 50 },
            };
            AppliedFault::new(effect, SinceStart(start_ns), SinceStart(start_ns + 1))
        };
        let faults = Vec::from_iter((0..10).map(fault));
        let starts = |it: Vec<&AppliedFault>| Vec::from_iter(it.iter().map(|it| it.start_ns.0));
        let (told, untold) = choose(faults.iter().collect());
        assert_eq!((starts(told), starts(untold)), (vec![0, 3, 4, 5, 6, 7, 8, 9], vec![1, 2]));
    }
}
