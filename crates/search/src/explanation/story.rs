//! Tells what each fault hit, and what luck added.

use std::sync::Arc;

use elsewhen_faults::{AppliedFault, CallKind, Effect, TriggerEvent};
use elsewhen_world::{Point, Preemption, Race, Record, RecordedCall, Verb};

use super::turning_point::Rise;
use super::wording::{call, function, length, node, own_frames, place, who};
use super::{Namer, Step};
use crate::experiments::Experiments;
use crate::worker::{Goal, Halt, Look};
use crate::{Finding, SearchError};

/// A finding that has not been shrunk may have hundreds.
const FAULTS_TOLD_MAX: usize = 8;
/// Nodes run this far ahead of each other, and a scheduler starves a thread for about as long.
const SLACK_NS: u64 = 3_000_000;
/// A message that waits for longer is late.
const LATE_NS: u64 = 50_000_000;
/// Accesses are watched for at most this much effort, since that is slow.
const WATCHED_EFFORT_MAX: u64 = 600_000_000;
const RIVALS_NAMED: usize = 3;

pub(super) fn of_faults(
    finding: &Finding,
    record: &Record,
    namer: Namer,
) -> Result<Vec<Step>, Halt> {
    let faults = Vec::from_iter(
        finding.faults.iter().filter(|it| it.start_ns <= finding.property.sighting.time_ns),
    );
    let mut steps = Vec::new();
    for fault in &faults[faults.len().saturating_sub(FAULTS_TOLD_MAX)..] {
        steps.push(tell_fault(finding, fault, record, namer)?);
        steps.extend(tell_late_message(finding, fault, record, namer)?);
    }
    Ok(steps)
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
            && it.time_ns <= time_ns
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

fn hold_of<'a>(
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

fn late_message(finding: &Finding, receive: &RecordedCall) -> String {
    let (reader, age) =
        (node(finding, receive.actor.node), length(receive.time_ns - receive.sent_ns.unwrap_or(0)));
    let sender = receive.peer.map_or("a peer", |peer| node(finding, peer));
    format!(
        "{reader} read a late message: {} bytes that {sender} had sent {age} earlier to {}",
        receive.bytes, receive.object
    )
}

/// Watches the accesses around each hold and around the rise, and tells of the races in them.
pub(super) fn add_luck(
    experiments: &mut Experiments,
    rise: Option<&Rise>,
    story: &mut Vec<Step>,
) -> Result<(), SearchError> {
    let (finding, timeline) =
        (experiments.finding.clone(), Arc::new(experiments.finding.timeline.clone()));
    let mut watch =
        |span_ns: [u64; 2],
         tell: &(dyn Fn(&Record, Namer) -> Result<Option<Step>, Halt> + Sync)| {
            experiments.on_branch(
                &timeline,
                Point::at(span_ns[0].saturating_sub(SLACK_NS)),
                |worker| {
                    worker.look::<()>(Look::RecordRaces)?;
                    let effort = worker.run(Goal::Effort(0))?.effort;
                    worker.run(Goal::Time(span_ns[1] + SLACK_NS, effort + WATCHED_EFFORT_MAX))?;
                    let record = worker.look(Look::TakeRecord)?;
                    tell(&record, &mut |ids| worker.look(Look::NameStacks(ids.into())))
                },
            )
        };
    let is_hold = |it: &&AppliedFault| {
        matches!(it.effect, Effect::ThreadPause { jitter: None, .. })
            && it.start_ns.0 < finding.symptom_ns()
    };
    let mut has_race = false;
    for fault in finding.faults.iter().filter(is_hold).rev().take(2) {
        let told = watch([fault.start_ns.0, fault.end_ns.0], &|record, namer| {
            let Some(held) = hold_of(&finding, fault, record).filter(|it| !it.races.is_empty())
            else {
                return Ok(None);
            };
            let time_ns = held.end_ns.unwrap_or(held.start_ns);
            Ok(Some(Step {
                time_ns,
                text: tell_races(held, namer)?,
                fault: None,
                stack: Vec::new(),
            }))
        })?;
        has_race |= told.is_some();
        story.extend(told);
    }
    let has_message = story.iter().any(|step| step.fault.is_none());
    if let Some(rise) = rise.filter(|_| !has_race && !has_message) {
        let jitter_ns = finding.faults.iter().filter_map(|it| match &it.effect {
            Effect::ThreadPause { jitter: Some(jitter), .. } => Some(jitter.delay_ns_max),
            _ => None,
        });
        let (reach_ns, time_ns) = (jitter_ns.max().unwrap_or(0), rise.after.time_ns);
        let span_ns =
            [time_ns.saturating_sub(reach_ns), (time_ns + reach_ns).min(finding.symptom_ns())];
        story.extend(watch(span_ns, &|record, namer| {
            tell_rise(&finding, rise, record, namer).map(Some)
        })?);
    }
    Ok(())
}

/// Says what the other threads did meanwhile. The rivals that are nearest to the preemption come first.
fn tell_races(preemption: &Preemption, namer: Namer) -> Result<String, Halt> {
    let mut races = Vec::from_iter(&preemption.races);
    races.sort_by_key(|it| (!it.is_after, it.distance));
    let ids = Vec::from_iter(races.iter().flat_map(|it| [it.own_code, it.rival_code]));
    let named = namer(&ids)?;
    let name = |frames: &[elsewhen_world::Frame]| {
        frames.iter().find_map(function).unwrap_or("code with no symbols".into())
    };
    let (Race { rival, rival_writes, is_after, .. }, mut rivals) = (races[0], Vec::new());
    for (race, pair) in races.iter().zip(named.chunks(2)) {
        let is_new = |it: &String| !rivals.contains(it) && rivals.len() < RIVALS_NAMED;
        rivals.extend(Some(name(&pair[1])).filter(is_new).filter(|_| race.rival == *rival));
    }
    Ok(format!(
        "Meanwhile {} ran {}. It {} memory that {} {} in {}.",
        who(rival),
        rivals.join(" and "),
        if *rival_writes { "changed" } else { "read" },
        who(&preemption.actor),
        if *is_after { "then used" } else { "had just used" },
        name(&named[0]),
    ))
}

fn tell_rise(
    finding: &Finding,
    Rise { before, after }: &Rise,
    record: &Record,
    namer: Namer,
) -> Result<Step, Halt> {
    let evidence = match after.samples {
        0 => String::new(),
        samples => format!(
            " From here on, {} of {samples} reruns failed. From just before, {} of {} did.",
            after.failures, before.failures, before.samples
        ),
    };
    let step = |time_ns, text: String, stack| {
        Ok(Step { time_ns, text: text + &evidence, fault: None, stack })
    };
    let draw = record.calls.iter().find(|it| {
        it.verb == Verb::DrawRandom
            && it.time_ns.abs_diff(after.time_ns) <= after.time_ns - before.time_ns + 2_000
    });
    if let (None, Some(preemption)) = (draw, likeliest_preemption(record, after.time_ns)) {
        let stack = own_frames(namer(&[preemption.stack])?.remove(0), false);
        let lasts =
            length(preemption.end_ns.unwrap_or(after.time_ns).saturating_sub(preemption.start_ns));
        let (who, node, races) = (
            who(&preemption.actor),
            node(finding, preemption.actor.node),
            tell_races(preemption, namer)?,
        );
        return step(
            preemption.start_ns,
            format!("On {node}, {who} was preempted for {lasts}{}. {races}", place(&stack)),
            stack,
        );
    }
    let last = draw.or(record
        .calls
        .iter()
        .rfind(|it| it.time_ns <= after.time_ns && matches!(it.verb, Verb::Call(_))));
    let Some(last) = last else {
        return step(
            after.time_ns,
            "The timing of threads and messages settled it.".into(),
            Vec::new(),
        );
    };
    let (stack, actor) = (own_frames(namer(&[last.stack])?.remove(0), true), who(&last.actor));
    let (node, place) = (node(finding, last.actor.node), place(&stack));
    let text = match last.verb {
        Verb::DrawRandom => format!("On {node}, {actor} drew a random number{place}."),
        _ if last.sent_ns.is_some_and(|ns| ns + LATE_NS < last.time_ns) => {
            format!("{}{place}.", late_message(finding, last))
        }
        _ => format!("The timing settled it just after {} on {node}{place}.", call(finding, last)),
    };
    step(after.time_ns, text, stack)
}

/// One with races on both sides has split what should have been one step. Among equals, the nearest
/// in time and then in the code is taken.
fn likeliest_preemption(record: &Record, time_ns: u64) -> Option<&Preemption> {
    let candidates = record
        .preemptions
        .iter()
        .filter(|it| !it.races.is_empty() && it.start_ns <= time_ns + 1_000);
    candidates.min_by_key(|it| {
        let nearest = |is_after| {
            it.races.iter().filter(|race| race.is_after == is_after).map(|race| race.distance).min()
        };
        let since_ns = time_ns.saturating_sub(it.end_ns.unwrap_or(time_ns));
        let distance: usize = [false, true].map(|side| nearest(side).unwrap_or(1_000)).iter().sum();
        (since_ns / SLACK_NS, distance)
    })
}
