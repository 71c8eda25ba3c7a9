//! What one timeline shows: that its properties held, that one failed, or neither.

use serde::{Deserialize, Serialize};

use crate::Outcome;

/// A reason why a timeline, or a search, is no evidence that the system is right.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Doubt {
    pub kind: DoubtKind,
    /// What happened, and what to change.
    pub text: String,
}

/// A timeline that has several counts under the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DoubtKind {
    /// A limit of ours ended a guest, or the timeline.
    Limit,
    UnreadableAssertion,
    OutOfSteps,
    NeverStarted,
    NeverReady,
    ExitedAtOnce,
    /// A runner found no test, or skipped them all.
    NoTest,
    /// A test or a final check was still running at the end.
    Unfinished,
    NoWrite,
    /// A fault ended a test command, so the `finally_` command could not run.
    ChecksSkipped,
    NoFault,
    /// Its worker was killed from outside, as for lack of memory.
    WorkerKilled,
    WorkerCrashed,
}

/// What some timelines with a doubt mean for the search that they are part of.
#[derive(Clone, Copy, PartialEq)]
pub enum Gravity {
    /// It may hide the very failure that the search is for, so one is too many.
    HidesFailure,
    /// The search has no verdict if most of its timelines are such.
    LosesTimeline,
    /// Chance gives some of these in any search.
    Routine,
}

impl DoubtKind {
    pub fn gravity(self) -> Gravity {
        use DoubtKind::*;
        match self {
            Limit | UnreadableAssertion | OutOfSteps | Unfinished | WorkerCrashed => {
                Gravity::HidesFailure
            }
            NeverStarted | NeverReady | ExitedAtOnce | NoTest | NoWrite | WorkerKilled => {
                Gravity::LosesTimeline
            }
            ChecksSkipped | NoFault => Gravity::Routine,
        }
    }
}

#[derive(Debug, PartialEq)]
pub enum Verdict<'a> {
    Held,
    Failed,
    NotJudged(&'a Doubt),
}

impl Outcome {
    /// A branch that was cut off is judged on what it recorded.
    pub fn verdict(&self) -> Verdict<'_> {
        match self.doubts.iter().min_by_key(|doubt| doubt.kind) {
            _ if self.violations().next().is_some() => Verdict::Failed,
            Some(doubt) => Verdict::NotJudged(doubt),
            None => Verdict::Held,
        }
    }
}
