//! Worker processes. A machine needs a process to itself, with one thread and no signal handlers.
//!
//! The coordinator holds a [`Worker`] and the process runs [`serve`]. They exchange lines of JSON
//! over a socket: a [`Setup`], then requests, each answered. A worker can be told to fork. The copy
//! is a worker like any other, with a socket of its own and the coordinator for its parent.

mod audit;
mod confine;
mod fork;
mod handle;
mod look;
mod process;

use std::io::{self, Write};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use elsewhen_faults::SinceStart;
use elsewhen_inputs::{Fingerprint, HostPath};
use elsewhen_project::Project;
use elsewhen_world::{
    Baseline, BaselinePlan, FeatureHit, Occurrence, Options, Point, Situation, TestProgress,
    Timeline,
};
use serde::{Deserialize, Serialize};

use crate::{FailedProperty, Recording, SearchError};
pub use handle::{Death, Halt, Worker};
pub use look::Look;
pub use process::serve;

/// The one argument that a worker is started with.
pub const WORKER_COMMAND: &str = "worker";

/// What all the workers of a command have in common.
#[derive(Clone, Serialize, Deserialize)]
pub struct Setup {
    pub project: Project,
    pub options: Options,
    /// Without one, guests see the host's files.
    pub recording: Option<Recording>,
}

/// Each answer is a `Result` with a `SearchError`. [`Worker`] has a method for each.
#[derive(Serialize, Deserialize)]
enum Request {
    Baseline(BaselinePlan),
    LogSites,
    Begin { timeline: Timeline, keeps_lines: bool },
    RunWithLog { timeline: Timeline, failed_ns: u64 },
    // The rest need a timeline that has begun.
    Fork,
    Follow(Timeline),
    Run(Goal),
    ObserveAccesses,
    TakeLines,
    Outcome,
    CutOff,
    Weigh,
    Programs,
    SaveInputs { folder: PathBuf },
    Audit,
    Look(Look),
}

/// Where a run stops, if the timeline does not end first.
#[derive(Clone, Serialize, Deserialize)]
pub enum Goal {
    Point(Point),
    /// At this time, or once the timeline has cost about this much.
    Time(u64, u64),
    /// Just after the cluster has become ready.
    Ready,
    /// After about this much more.
    Effort(u64),
    /// Soon after this failure has shown, and at this time at the latest.
    Recurrence(Box<FailedProperty>, u64),
    /// Once so many tests have passed since an outage, or else the suite has ended.
    TestsAfterOutage(usize),
    /// Once the tests with these hashes have passed, or else a test has failed.
    Passes(Vec<u64>),
}

impl Goal {
    pub const END: Self = Self::Point(Point::NEVER);
}

/// Where a run stopped, and what it showed on the way.
#[derive(Serialize, Deserialize)]
pub struct Segment {
    pub point: Point,
    pub ready_ns: Option<SinceStart>,
    /// Since the start of the timeline.
    pub effort: u64,
    pub boot_effort: u64,
    pub is_over: bool,
    // Each of these is as the method of `Simulation` with its name has it.
    pub waking_ns: Option<std::ops::Range<u64>>,
    pub healed_ns: Option<u64>,
    pub checks: u64,
    pub has_own_failure: bool,
    pub has_tests_left: bool,
    pub test_progress: TestProgress,
    pub hits: Vec<FeatureHit>,
    pub occurrences: Vec<(Occurrence, Situation)>,
    pub opened: Vec<(HostPath, Fingerprint)>,
}

/// The host memory that a worker takes.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Weight {
    /// This counts memory as if none were shared with the process that it was forked from.
    pub own_bytes: u64,
    /// The part of that which no fork shares.
    pub unshared_bytes: u64,
    /// The programs and files that it shares with that process for good.
    pub input_bytes: u64,
}

/// Reads a field of a process's `status` or `smaps_rollup`.
fn bytes_in(text: &str, field: &str) -> Option<u64> {
    let value = text.lines().find_map(|line| line.strip_prefix(field))?;
    value.trim_end_matches("kB").trim().parse::<u64>().ok().map(|kibibytes| 1024 * kibibytes)
}

fn send(mut socket: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    socket.write_all(&line)
}

/// Whether this host lets a worker start.
pub fn try_worker(setup: &Setup) -> Result<(), SearchError> {
    Worker::start(setup, &Default::default()).map(drop).map_err(crate::experiments::interrupted)
}

/// Runs the project's first timeline in a worker. Setting `cancel` abandons it.
pub fn baseline(
    setup: &Setup,
    plan: BaselinePlan,
    cancel: &Arc<AtomicBool>,
) -> Result<Baseline, SearchError> {
    Worker::start(setup, cancel)
        .and_then(|mut it| it.baseline(plan))
        .map_err(crate::experiments::interrupted)
}
