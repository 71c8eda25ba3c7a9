//! Runs many timelines, keeps the failures, and explains them.
//!
//! [`Search::run`] hands the timelines of a [`Strategy`] to worker processes, and adds the outcomes
//! up in a [`Report`]. A guided search also parks workers as snapshots, and branches from them. A
//! failure becomes a [`Finding`] only after a fresh process has run it again from the recorded
//! inputs, to the same digest. Through [`Experiments`], a finding can be
//! [shrunk](shrink) and [explained](explain).
//!
//! [`judge`] gives the verdict on a report, whether that is of one timeline or of many.
//!
//! A worker is this same program, started with [`WORKER_COMMAND`], which must call [`serve`].

#![allow(clippy::disallowed_methods, reason = "this crate steers simulations from outside")]

mod cause;
mod experiments;
mod explain;
mod explanation;
mod explore;
mod failures;
mod files;
mod finding;
mod fix;
mod guide;
mod judge;
mod query;
mod report;
mod rewind;
mod run_folder;
mod sample;
mod shrink;
mod snapshots;
mod statistics;
mod steering;
mod strategy;
mod unreached;
mod worker;

use std::sync::{Mutex, MutexGuard};

use elsewhen_world::WorldError;
use serde::{Deserialize, Serialize};

pub use cause::{Analysis, Cause, Curve, Probe};
pub use experiments::{Experiments, Work};
pub use explain::{Explained, Stage, explain, explaining_time, tell_story};
pub use explanation::{Explanation, Hang, LostFile, Step, ThreadGroup, Twin};
pub use explore::{PeerStates, Resumption, STATE_FILE, Saved, Search, Until};
pub use failures::{Failure, FaultKinds};
pub use files::{create_private_folder, replace};
pub use finding::{FailedProperty, Finding, INPUTS_FOLDER, Log, Recording, lost_before};
pub use fix::{CHANCE_MAX, Control, FixResult, FixTest, Trial};
pub use judge::{Conclusion, Judgement, Scope, Status, Tally, judge};
pub use query::{Query, Question, Replayed};
pub use report::{CommandReport, Ending, Origin, Pace, Report, Tactic};
pub use rewind::{Arrival, Rewinder, StartPoint, Stops, require_before_end};
pub use run_folder::{Kept, Run, SHARDS_FOLDER};
pub use shrink::{Shrunk, shrink};
pub use snapshots::SnapshotCosts;
pub use statistics::{Sample, SearchStatistics, TreeNode};
pub use strategy::{Seeds, Strategy};
pub use unreached::ProgramReach;
pub use worker::{Setup, WORKER_COMMAND, baseline, serve, try_worker};

/// The longest timeline: a year.
pub const DURATION_NS_MAX: u64 = 365 * 24 * 3600 * 1_000_000_000;

/// What a command may use of the host.
#[derive(Clone, Copy)]
pub struct Resources {
    pub jobs: usize,
    /// Snapshots are dropped to keep all workers within this.
    pub memory_bytes: u64,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("a panic ends the process")
}

/// Each message is complete on its own, cause included.
#[derive(Clone, Debug, PartialEq, thiserror::Error, Serialize, Deserialize)]
pub enum SearchError {
    /// The user can mend it.
    #[error("{0}")]
    Input(String),
    /// Our own fault, or the host's.
    #[error("{0}")]
    Internal(String),
}

impl From<WorldError> for SearchError {
    fn from(error: WorldError) -> Self {
        match error {
            WorldError::Input(message) => Self::Input(message),
            WorldError::Host(message) => Self::Internal(message),
        }
    }
}
