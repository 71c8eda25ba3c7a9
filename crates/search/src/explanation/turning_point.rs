//! Finds the moment from which the failure no longer needs luck, by reruns with the same faults.

use std::sync::Arc;

use elsewhen_faults::AppliedFault;
use elsewhen_world::{Point, Timeline};

use super::{Step, with_new_luck};
use crate::SearchError;
use crate::experiments::{Experiments, Rerun, Verdict};
use crate::strategy::derive;

const SAMPLES: usize = 6;
const SAMPLES_MAX: usize = 18;
/// With fewer failures among the first samples, the failure is rare.
const RARE: usize = 2;
/// With so many from the start, luck hardly matters.
const USUAL: usize = 5;
/// A rise this close to a fault is the luck of what that fault hit.
const FAULT_LUCK_NS: u64 = 10_000;
/// A rise is narrowed down to this span.
const SPAN_NS_MIN: u64 = 1_000;
const FIRST_DISTANCE_NS: u64 = 100_000;
const DISTANCE_FACTOR: u64 = 6;
/// A rerun may fail this much later than the finding, and later still if it starts long before.
const LATENESS_NS: u64 = 200_000_000;
/// Most systems have settled this long after a fault.
const AFTERMATH_NS: u64 = 3_000_000_000;
/// Luck may build up in several steps, so the reruns that lack it start this long before a rise.
const BUILD_UP_NS: u64 = 1_000_000_000;

#[derive(Default)]
pub struct TurningPoint {
    /// `None` if the faults alone make the failure likely, or if the time ran out.
    pub rise: Option<Rise>,
    pub passing: Option<Passing>,
    /// The reruns from long after the faults and well before the rise, if there is such a moment.
    settled: Option<Tally>,
}

pub struct Rise {
    pub before: Tally,
    pub after: Tally,
}

/// The reruns from one moment.
#[derive(Clone, Copy)]
pub struct Tally {
    pub time_ns: u64,
    pub failures: usize,
    pub samples: usize,
}

/// What the reruns from one moment are to tell.
#[derive(Clone, Copy)]
enum Question {
    HowOften,
    /// Do more than a third fail? A thread that is preempted at the wrong place may still be lucky.
    IsLikely,
    IsCertain,
}

impl Question {
    /// `None` while it takes more samples.
    fn answer(self, Tally { failures, samples, .. }: Tally) -> Option<bool> {
        let passes = samples - failures;
        match self {
            Self::HowOften => (samples >= SAMPLES).then_some(failures >= USUAL),
            Self::IsCertain => (passes > 0 || samples >= SAMPLES).then_some(passes == 0),
            // This is a sequential test, since one wrong answer leads a bisection astray for good.
            Self::IsLikely => {
                let is_plain = 2 * failures >= passes + 6 || passes >= 2 * failures + 4;
                (is_plain || samples >= SAMPLES_MAX).then_some(2 * failures > passes)
            }
        }
    }
}

/// The timeline that is nearest to the finding's, and passes.
pub struct Passing {
    pub timeline: Arc<Timeline>,
    pub from_ns: u64,
    /// It lacks the last fault. Otherwise only its luck differs.
    pub lacks_fault: bool,
}

impl TurningPoint {
    pub fn rise_ns(&self) -> Option<u64> {
        self.rise.as_ref().map(|it| it.before.time_ns)
    }

    /// A rare failure keeps any fault that shifts its luck, since shrinking cannot find it again.
    /// So the story says when the failure was still unlikely long after the faults.
    pub fn doubt(&self) -> Option<Step> {
        let Tally { time_ns, failures, samples } = self.settled?;
        (failures == 0 && samples > 0).then(|| Step {
            time_ns,
            text: format!(
                "All {samples} reruns from here passed, so the faults above may only have set the timing."
            ),
            fault: None,
            stack: Vec::new(),
        })
    }

    fn settled_ns(&self, faults: &[AppliedFault]) -> Option<u64> {
        let healed_ns = faults.iter().map(|it| it.end_ns.0).max()?;
        self.rise_ns()?.checked_sub(BUILD_UP_NS).filter(|&ns| ns > healed_ns + AFTERMATH_NS)
    }

    /// Also keeps the latest rerun that passes.
    fn sample(
        &mut self,
        experiments: &mut Experiments,
        time_ns: u64,
        question: Question,
    ) -> Result<Tally, SearchError> {
        let (from, failed_ns) =
            (Point::at(time_ns), experiments.finding.property.sighting.time_ns.0);
        let late_ns = failed_ns + LATENESS_NS + failed_ns.saturating_sub(time_ns) / 2;
        let until_ns = experiments.stuck_ns().unwrap_or(late_ns);
        let mut tally = Tally { time_ns, failures: 0, samples: 0 };
        while question.answer(tally).is_none() && !experiments.is_spent() {
            let rerun = |index| {
                let timeline =
                    with_new_luck(experiments, from, derive(time_ns, index as u64)).into();
                Rerun { timeline, from, until_ns }
            };
            let reruns =
                Vec::from_iter((tally.samples..).take(experiments.resources.jobs).map(rerun));
            for (verdict, Rerun { timeline, .. }) in
                experiments.rerun(&reruns, false)?.into_iter().zip(reruns)
            {
                let Some(Verdict { has_failed, .. }) = verdict else { continue };
                (tally.samples, tally.failures) =
                    (tally.samples + 1, tally.failures + usize::from(has_failed));
                if !has_failed && self.passing.as_ref().is_none_or(|it| it.from_ns < time_ns) {
                    self.passing = Some(Passing { timeline, from_ns: time_ns, lacks_fault: false });
                }
            }
        }
        Ok(tally)
    }

    /// Goes back from the failure in growing steps, since late reruns are cheap, and then bisects.
    fn narrow(
        &mut self,
        experiments: &mut Experiments,
        mut before: Tally,
    ) -> Result<(), SearchError> {
        let (end_ns, question) = (
            experiments.finding.symptom_ns(),
            if before.failures < RARE { Question::IsLikely } else { Question::IsCertain },
        );
        let (mut after, mut distance_ns) =
            (Tally { time_ns: end_ns, failures: 0, samples: 0 }, FIRST_DISTANCE_NS);
        while after.time_ns > before.time_ns + SPAN_NS_MIN {
            let middle_ns =
                before.time_ns.midpoint(after.time_ns).max(end_ns.saturating_sub(distance_ns));
            let middle = self.sample(experiments, middle_ns, question)?;
            if experiments.is_spent() {
                break;
            }
            *(if question.answer(middle) == Some(true) { &mut after } else { &mut before }) =
                middle;
            distance_ns = distance_ns.saturating_mul(DISTANCE_FACTOR);
        }
        let mut crashes = experiments.finding.faults.iter().filter(|it| it.effect.takes_down());
        let is_of_fault = crashes.any(|it| it.start_ns.0.abs_diff(after.time_ns) < FAULT_LUCK_NS);
        self.rise =
            Some(Rise { before, after }).filter(|_| after.time_ns > before.time_ns && !is_of_fault);
        Ok(())
    }

    fn try_without_last_fault(
        &mut self,
        experiments: &mut Experiments,
        from_ns: u64,
    ) -> Result<(), SearchError> {
        let mut timeline = experiments.finding.timeline.clone();
        let from_ns = if timeline.faults.pop().is_some_and(|it| it.at_boot) { 0 } else { from_ns };
        let until_ns = experiments.horizon_ns().unwrap_or(u64::MAX);
        let rerun = [Rerun { timeline: timeline.into(), from: Point::at(from_ns), until_ns }];
        if experiments.rerun(&rerun, false)?.pop().flatten().is_some_and(|it| !it.has_failed) {
            self.passing =
                Some(Passing { timeline: rerun[0].timeline.clone(), from_ns, lacks_fault: true });
        }
        Ok(())
    }
}

pub fn find(experiments: &mut Experiments) -> Result<TurningPoint, SearchError> {
    let (finding, mut found) = (experiments.finding.clone(), TurningPoint::default());
    let ready_ns = experiments.outcome().ready_ns.unwrap_or_default();
    let last_fault = finding.timeline.faults.last().filter(|it| !it.at_boot);
    let last_due_ns = last_fault.map(|it| it.start_ns.since_start(ready_ns).0);
    let program_ns = experiments.outcome().suite.course.as_ref().map_or(0, |it| it.program_ns);
    // A hold in one command is aimed at an exact instruction, which a new seed would not come to.
    let held_ns = finding
        .timeline
        .turns
        .last()
        .filter(|_| finding.project.is_one_command())
        .map(|it| it.at.time_ns);
    let start_ns =
        held_ns.or(last_due_ns).filter(|&ns| ns < finding.symptom_ns()).unwrap_or(program_ns);
    let first = found.sample(experiments, start_ns, Question::HowOften)?;
    // What follows a hidden outage is the suite's own timing, and its failure shows only at its end.
    let is_hidden = experiments.outcome().suite.outage.is_some();
    if Question::HowOften.answer(first) != Some(true)
        && experiments.stuck_ns().is_none()
        && !is_hidden
    {
        found.narrow(experiments, first)?;
    }
    if let Some(time_ns) = found.settled_ns(&finding.faults) {
        found.settled = Some(found.sample(experiments, time_ns, Question::HowOften)?);
    }
    if found.passing.is_none() && !finding.timeline.faults.is_empty() {
        found.try_without_last_fault(experiments, last_due_ns.unwrap_or(0))?;
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    use elsewhen_faults::{Effect, SinceStart};

    use super::*;

    #[test]
    fn faults_are_doubted_only_if_every_rerun_passed_long_after_them() {
        let kill = Effect::Kill { nodes: Vec::new() };
        let faults = [AppliedFault::new(kill, SinceStart(0), SinceStart(1))];
        let is_doubted = |(time_ns, failures)| {
            let before = Tally { time_ns, failures, samples: 4 };
            let rise = Some(Rise { before, after: before });
            let found = TurningPoint { rise, ..TurningPoint::default() };
            let settled = found.settled_ns(&faults).map(|time_ns| Tally { time_ns, ..before });
            TurningPoint { settled, ..found }.doubt().is_some()
        };
        let late_ns = 2 * AFTERMATH_NS;
        assert_eq!([(late_ns, 0), (late_ns, 1), (5, 0)].map(is_doubted), [true, false, false]);
    }

    #[test]
    fn two_stray_failures_do_not_make_a_failure_likely() {
        let answer = |(failures, samples)| {
            Question::IsLikely.answer(Tally { time_ns: 0, failures, samples })
        };
        assert_eq!(
            [(2, 2), (2, 6), (2, 10), (0, 4), (3, 3), (7, 18)].map(answer),
            [None, None, Some(false), Some(false), Some(true), Some(true)]
        );
    }
}
