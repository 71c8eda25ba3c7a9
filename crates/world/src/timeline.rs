//! What fixes a timeline, and which part of that fixes its past at some point.

use elsewhen_faults::{Fault, SinceReady, SinceStart};
use elsewhen_linux::Point;
use serde::{Deserialize, Serialize};

/// With the project and the inputs, this fixes everything that happens.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Timeline {
    pub seed: u64,
    pub duration_ns: u64,
    pub faults: Vec<Fault>,
    /// These are in the order of their points.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub turns: Vec<Turn>,
    /// An episode goes into overtime here, or once its faults are over, and is then judged.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub end_ns: Option<SinceReady>,
    /// A frozen suite goes on soon after the servers have recovered, and not hours later.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub settles_briefly: bool,
}

/// Where a timeline branched off another. From here on, all chance comes from a new seed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Turn {
    #[serde(flatten)]
    pub at: Point,
    pub seed: u64,
}

/// The part of a timeline that has had an effect by some point. Equal pasts give equal states.
#[derive(PartialEq)]
pub struct Past<'a> {
    seed: u64,
    duration_ns: u64,
    end_ns: Option<SinceReady>,
    settles_briefly: bool,
    pub turns: &'a [Turn],
    pub faults: &'a [Fault],
}

impl Timeline {
    pub fn new(seed: u64, duration_ns: u64, faults: Vec<Fault>) -> Self {
        Self { seed, duration_ns, faults, turns: Vec::new(), end_ns: None, settles_briefly: false }
    }

    /// The time from which planned faults can have had no effect by `point`.
    pub fn future_from(point: Point, ready_ns: Option<SinceStart>) -> SinceReady {
        ready_ns.map_or(SinceReady::ZERO, |ns| SinceStart(point.future_ns()).since_ready(ns))
    }

    /// `ready_ns` is when the cluster became ready, if it has by `point`.
    pub fn past(&self, point: Point, ready_ns: Option<SinceStart>) -> Past<'_> {
        let turns = &self.turns[..self.turns.partition_point(|turn| turn.at < point)];
        let future_ns = Self::future_from(point, ready_ns);
        let last = self.faults.iter().rposition(|it| it.at_boot || it.start_ns < future_ns);
        let faults = &self.faults[..last.map_or(0, |index| index + 1)];
        let end_ns = self.end_ns.filter(|&ns| ns < future_ns);
        let settles_briefly = self.settles_briefly && !faults.is_empty();
        Past {
            seed: self.seed,
            duration_ns: self.duration_ns,
            end_ns,
            settles_briefly,
            turns,
            faults,
        }
    }

    /// This timeline up to `turn`, and then one with these faults, which must lie ahead.
    pub fn branch(&self, turn: Turn, ready_ns: Option<SinceStart>, future: Vec<Fault>) -> Self {
        let past = self.past(turn.at, ready_ns);
        let faults = past.faults.iter().cloned().chain(future).collect();
        Self { faults, turns: [past.turns, &[turn]].concat(), ..*self }
    }
}
