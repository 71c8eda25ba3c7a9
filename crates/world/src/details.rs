//! What helps people to read a timeline, and a search has no use for.

use std::collections::BTreeMap;

use elsewhen_check::Excerpted;
use elsewhen_linux::Frame;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Details {
    /// Uptimes are in the order of their starts.
    pub uptimes: Vec<Uptime>,
    /// Each crash that is a failure has its stack here, under its time.
    pub stacks: BTreeMap<u64, Vec<Frame>>,
    /// For each property that a history broke, the operations around its witness.
    pub histories: BTreeMap<String, Vec<Excerpted>>,
}

/// The span from one start of a service until it stopped.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Uptime {
    pub node: String,
    pub start_ns: u64,
    /// `None` if it outlasted the timeline.
    pub end_ns: Option<u64>,
}
