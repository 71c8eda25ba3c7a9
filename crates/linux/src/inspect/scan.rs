//! What a debugger asks of a run, and where the run stops.

use std::collections::BTreeSet;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::api::point::Point;
use crate::base::id::Pid;

/// Just before an instruction: the step that starts at `point` has run `offset` of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    pub point: Point,
    pub offset: u64,
}

impl From<Point> for Position {
    fn from(point: Point) -> Self {
        Self { point, offset: 0 }
    }
}

/// The processes of a node that fit. An address space outlasts neither `exec` nor a restart.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Target {
    pub node: usize,
    pub pid: Option<Pid>,
    pub space: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Direction {
    /// Stops at the first hit, or else at the end of the range.
    Forward,
    /// Runs through the range, and gives its last hit.
    Backward,
}

/// Whose every instruction is a hit.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Steps {
    Nobody,
    /// Other threads then have no hits.
    Thread(Pid),
    Anybody,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scan {
    pub target: Target,
    pub range: Range<Position>,
    pub direction: Direction,
    pub steps: Steps,
    pub breakpoints: BTreeSet<u64>,
    /// A change in these bytes is a hit: going forward just after it, and backward just before.
    pub watches: Vec<Range<u64>>,
    /// So is a read of these by an instruction, unless it goes through the stack pointer.
    pub read_watches: Vec<Range<u64>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hit {
    pub position: Position,
    /// It fits only the process that was hit.
    pub target: Target,
    pub tid: Pid,
    pub reason: Reason,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Reason {
    Arrived,
    Breakpoint,
    /// The address of the watch.
    Changed(u64),
    Read(u64),
    /// It is about to die of this signal.
    Crashed(u8),
}
