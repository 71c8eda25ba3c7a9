//! Tells what luck added to the faults: a race, a random number or the timing of a message.

use std::collections::BTreeSet;
use std::sync::Arc;

use elsewhen_faults::{AppliedFault, Effect};
use elsewhen_world::{Frame, Point, Preemption, Race, Record, Verb};

use super::faults::{LATE_NS, SLACK_NS, hold_of, late_message};
use super::turning_point::{Rise, TurningPoint};
use super::wording::{call, function, length, node, own_frames, place, who};
use super::{Namer, Step};
use crate::experiments::Experiments;
use crate::worker::{Goal, Halt, Look};
use crate::{Finding, SearchError};

/// A thread that is preempted in the step that begins at a rise has stopped by then.
const PREEMPTION_NS: u64 = 2_000;
/// A call ends a step, so a draw is stamped up to this long after the rise that it makes.
const DRAW_NS: u64 = 10_000;
/// Accesses are watched for at most this much effort, since that is slow.
const WATCHED_EFFORT_MAX: u64 = 600_000_000;
const RIVALS_NAMED: usize = 3;
const HOLDS_TOLD: usize = 2;
/// A preemption with no race on one side counts as if it had one this far away.
const FAR: usize = 3_000;
/// One that is this long before or after the rise counts as twice as far.
const AGE_NS: u64 = 200_000;

/// Makes a step of what a watched stretch shows, if it shows anything.
type Teller<'a> = &'a (dyn Fn(&Record, Namer) -> Result<Option<Step>, Halt> + Sync);

/// Watches the accesses around each hold and around the rise, and tells of the races in them.
pub(super) fn add(
    experiments: &mut Experiments,
    turning_point: &TurningPoint,
    story: &mut Vec<Step>,
) -> Result<(), SearchError> {
    let rise = turning_point.rise.as_ref();
    let (finding, timeline) =
        (experiments.finding.clone(), Arc::new(experiments.finding.timeline.clone()));
    let mut watch = |span_ns: [u64; 2], tell: Teller| {
        experiments.on_branch(&timeline, Point::at(span_ns[0].saturating_sub(SLACK_NS)), |worker| {
            worker.look::<()>(Look::RecordRaces)?;
            let effort = worker.run(Goal::Effort(0))?.effort;
            worker.run(Goal::Time(span_ns[1] + SLACK_NS, effort + WATCHED_EFFORT_MAX))?;
            let record = worker.look(Look::TakeRecord)?;
            tell(&record, &mut |ids| worker.look(Look::NameStacks(ids.into())))
        })
    };
    let is_hold = |it: &&AppliedFault| {
        matches!(it.effect, Effect::ThreadPause { jitter: None, .. })
            && it.start_ns.0 < finding.symptom_ns()
    };
    let mut has_race = false;
    // Any hold has some race, which says nothing if the hold only set the timing.
    let holds_told = if turning_point.doubt().is_some() { 0 } else { HOLDS_TOLD };
    for fault in finding.faults.iter().filter(is_hold).rev().take(holds_told) {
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
    if has_race || story.iter().any(|step| step.fault.is_none()) {
        return Ok(());
    }
    let jitter = finding.faults.iter().rev().find_map(|it| match &it.effect {
        Effect::ThreadPause { jitter: Some(jitter), .. } => {
            Some((jitter.delay_ns_max, it.end_ns.0))
        }
        _ => None,
    });
    let reach_ns = jitter.map_or(0, |it| it.0);
    // Jitter that has been shrunk ends soon after the hold that matters.
    let jitter_end_ns = jitter.map(|it| it.1.min(finding.symptom_ns()));
    if let Some(time_ns) = rise.map(|it| it.after.time_ns).or(jitter_end_ns) {
        let span_ns =
            [time_ns.saturating_sub(2 * reach_ns), (time_ns + reach_ns).min(finding.symptom_ns())];
        story.extend(watch(span_ns, &|record, namer| {
            tell_luck(&finding, time_ns, rise, record, namer)
        })?);
    }
    Ok(())
}

/// Says what the other threads did meanwhile. The rivals that are nearest to the preemption come first.
fn tell_races(preemption: &Preemption, namer: Namer) -> Result<String, Halt> {
    let mut races = Vec::from_iter(&preemption.races);
    races.sort_by_key(|it| (!it.is_after, !it.rival_writes, it.is_atomic, it.distance));
    let ids = Vec::from_iter(races.iter().flat_map(|it| [it.own_code, it.rival_code]));
    // A lock may be inlined into the code that takes it.
    let own_only = |frames: Vec<Frame>| own_frames(frames, false);
    let named = Vec::from_iter(namer(&ids)?.into_iter().map(own_only));
    let (Race { rival, rival_writes, is_after, .. }, mut seen) = (races[0], BTreeSet::new());
    let own = races
        .iter()
        .zip(named.chunks(2))
        .filter(|it| it.0.rival == *rival)
        .filter_map(|it| it.1[1].first());
    let rivals = Vec::from_iter(
        own.filter(|it| seen.insert((&it.function, &it.source)))
            .filter_map(function)
            .take(RIVALS_NAMED),
    );
    let ran = if rivals.is_empty() {
        String::new()
    } else {
        format!(" ran {}. It", rivals.join(" and "))
    };
    Ok(format!(
        "Meanwhile {}{ran} {} memory that {} {}{}.",
        who(rival),
        if *rival_writes { "changed" } else { "read" },
        who(&preemption.actor),
        if *is_after { "then used" } else { "had just used" },
        place(&named[0][..named[0].len().min(1)]),
    ))
}

/// Tells what happened at `time_ns`, which settled the failure.
fn tell_luck(
    finding: &Finding,
    time_ns: u64,
    rise: Option<&Rise>,
    record: &Record,
    namer: Namer,
) -> Result<Option<Step>, Halt> {
    // Counts that hardly differ would claim a proof that the reruns do not give.
    let is_plain = |Rise { before, after }: &&Rise| {
        after.samples > 0 && after.failures * before.samples >= 2 * before.failures * after.samples
    };
    let evidence = rise.filter(is_plain).map(|Rise { before, after }| {
        format!(
            " From there on {} of {} reruns failed, and from just before {} of {}.",
            after.failures, after.samples, before.failures, before.samples
        )
    });
    let step = |time_ns, text: String, stack| {
        Ok(Some(Step {
            time_ns,
            text: text + evidence.as_deref().unwrap_or(""),
            fault: None,
            stack,
        }))
    };
    let is_in_rise =
        |ns: u64| rise.is_some_and(|it| (it.before.time_ns..=time_ns + DRAW_NS).contains(&ns));
    let draw = record.calls.iter().find(|it| it.verb == Verb::DrawRandom && is_in_rise(it.time_ns));
    if let (None, Some(preemption)) = (draw, likeliest_preemption(record, time_ns)) {
        let stack = own_frames(namer(&[preemption.stack])?.remove(0), false);
        let lasts =
            length(preemption.end_ns.unwrap_or(time_ns).saturating_sub(preemption.start_ns));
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
        .rfind(|it| it.time_ns <= time_ns && matches!(it.verb, Verb::Call(_))));
    let last = match (rise, last) {
        (None, _) => return Ok(None),
        (_, None) => {
            return step(
                time_ns,
                "The timing of threads and messages settled it.".into(),
                Vec::new(),
            );
        }
        (_, Some(last)) => last,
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
    step(time_ns, text, stack)
}

/// One with races close by on both sides has split what should have been one step.
fn likeliest_preemption(record: &Record, time_ns: u64) -> Option<&Preemption> {
    // Jitter draws a hold some time before it strikes.
    let is_settled = |it: &Preemption| it.is_held || it.start_ns <= time_ns + PREEMPTION_NS;
    let candidates = record.preemptions.iter().filter(|it| !it.races.is_empty() && is_settled(it));
    candidates.min_by_key(|it| {
        let nearest = |is_after| {
            it.races.iter().filter(|race| race.is_after == is_after).map(|race| race.distance).min()
        };
        let distance: usize = [false, true].map(|side| nearest(side).unwrap_or(FAR)).iter().sum();
        let age_ns = time_ns.abs_diff(time_ns.min(it.end_ns.unwrap_or(time_ns)).max(it.start_ns));
        (distance as u64 + 10) * (age_ns + AGE_NS)
    })
}
