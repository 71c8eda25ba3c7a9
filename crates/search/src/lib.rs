//! Runs many timelines, and keeps the failures.
//!
//! A [`Strategy`] proposes timelines. [`Search::run`] hands them to worker processes, each of which
//! owns one machine, and adds the outcomes up in a [`Report`]. A failure becomes a [`Finding`] only
//! after a fresh process has run it again from the recorded inputs, to the same digest.
//!
//! A worker is this same program, started with [`WORKER_COMMAND`], which must call [`serve`].

#![allow(clippy::disallowed_methods, reason = "this crate steers simulations from outside")]

mod coordinator;
mod finding;
mod report;
mod steering;
mod strategy;
mod worker;

use elsewhen_world::WorldError;
use serde::{Deserialize, Serialize};

pub use coordinator::{Search, Until};
pub use finding::{FailedProperty, Finding, Log, Recording, lost_before};
pub use report::{Ending, Failure, Pace, Report, Tally};
pub use strategy::Strategy;
pub use worker::{WORKER_COMMAND, serve};

/// The longest timeline: a year.
pub const DURATION_NS_MAX: u64 = 365 * 24 * 3600 * 1_000_000_000;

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
