//! From a finding to its cause: shrinking, the story, and the curve, within one limit of time.

use std::time::{Duration, Instant};

use elsewhen_world::Timeline;

use crate::{Analysis, Experiments, Explanation, Finding, SearchError, Shrunk, Work, shrink};

/// Each part may take this much of the time that those before it have left.
const SHRINKING_PERCENT: u32 = 55;
const STORY_PERCENT: u32 = 75;
const CURVE_PERCENT: u32 = 40;
/// The curve is the least telling part, and would take all the time that it gets.
const FUTURES_MAX: u64 = 300;
/// Beyond this, it gets no more time than a share of what the other parts took.
const CURVE_TIME_MIN: Duration = Duration::from_secs(5);

/// A search gives one part in this many of its time to explanations at most, and a minute to each.
const SEARCH_SHARE: u32 = 5;
const TIME_PER_FINDING: Duration = Duration::from_secs(60);

/// How much of a search's `time` is for explaining so many findings.
pub fn explaining_time(time: Duration, findings: usize) -> Duration {
    (time / SEARCH_SHARE).min(TIME_PER_FINDING * findings as u32)
}

pub enum Stage<'a> {
    Shrinking(&'a Timeline),
    Measuring(&'a Work),
}

pub struct Explained {
    pub shrunk: Shrunk,
    pub explanation: Explanation,
}

/// Keeps its results beside the smallest finding, to which the experiments go on.
pub fn explain(
    experiments: &mut Experiments,
    progress: &mut dyn FnMut(Stage),
) -> Result<Explained, SearchError> {
    let start = Instant::now();
    let Finding { project, timeline, shrunk_from, .. } = &*experiments.finding;
    // Each run of one command from its start would pay for its build again.
    let is_command = project.is_one_command();
    let shrunk = match shrunk_from.is_some() || is_command && timeline.faults.len() < 2 {
        true => Shrunk { is_smaller: false, is_complete: true },
        false => experiments.with_share(SHRINKING_PERCENT, |it| {
            shrink(it, &mut |best| progress(Stage::Shrinking(best)))
        })?,
    };
    let explanation = tell_story(experiments)?;
    let unwritten = |experiments: &Experiments, cause| {
        SearchError::Internal(format!(
            "cannot write beside {}: {cause}",
            experiments.path.display()
        ))
    };
    explanation.write_beside(&experiments.path).map_err(|cause| unwritten(experiments, cause))?;
    if !is_command && !experiments.is_spent() && !experiments.has_stopped() {
        experiments.deadline =
            experiments.deadline.min(Instant::now() + CURVE_TIME_MIN.max(start.elapsed()));
        let measure = |it: &mut _| {
            Analysis::make(it, FUTURES_MAX, &mut |work| progress(Stage::Measuring(work)))
        };
        let analysis = experiments.with_share(CURVE_PERCENT, measure)?;
        analysis.write_beside(&experiments.path).map_err(|cause| unwritten(experiments, cause))?;
    }
    Ok(Explained { shrunk, explanation })
}

/// It leaves some of the time for the curve.
pub fn tell_story(experiments: &mut Experiments) -> Result<Explanation, SearchError> {
    experiments.with_share(STORY_PERCENT, Explanation::make)
}
