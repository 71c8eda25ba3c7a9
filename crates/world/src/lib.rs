//! Runs a project on the simulated computer, one timeline at a time.
//!
//! A [`Machine`] keeps what timelines can share without noticing: translated code and the files
//! read from the host. [`Machine::run`] plays the part of Compose and of the fault injector, and
//! sums a timeline up as an [`Outcome`]. A search uses [`Machine::start`], whose [`Simulation`] can
//! pause at any [`Point`] and take another future.
//!
//! A simulation is made of parts that own their state. Each uses only those listed after it:
//!
//! | Module | Job |
//! |---|---|
//! | `simulation` | Runs the event loop, and passes what one part returns to the next |
//! | `judge` | Decides whether the system recovered, and whether anything was tested |
//! | `suite` | Reads the results of ordinary tests, and hides outages from them |
//! | `drivers` | Run healthchecks, test templates, scripts and the debug shell |
//! | `status` | Shows the next three parts to the ones above, read-only |
//! | `phases` | Knows when boot, the quiet end and overtime begin and end |
//! | `injector` | Starts and ends faults |
//! | `supervisor` | Starts, stops and restarts services, and judges their exits |
//! | `monitor` | Reads what guests write |
//! | `evidence` | Keeps properties, histories and doubts |
//! | `nodes` | Holds the kernel, the clock and the log |

mod agenda;
mod baseline;
mod details;
mod drivers;
mod evidence;
mod exec;
mod features;
mod injector;
mod judge;
mod machine;
mod monitor;
mod nodes;
mod phases;
mod properties;
mod simulation;
mod status;
mod suite;
mod supervisor;
mod survey;
mod timeline;
mod transcript;
mod verdict;

use std::collections::{BTreeMap, BTreeSet};

pub use baseline::{BASELINE_SEEDS, Baseline, BaselinePlan};
pub use details::{Details, Uptime};
pub use drivers::{Pipes, STEP_NOTE, ShellCommand};
pub use elsewhen_check::{Excerpted, Stamp};
pub use elsewhen_cpu::{SharedPages, is_bytecode};
use elsewhen_faults::{AppliedFault, FaultKind, SinceStart};
pub use elsewhen_linux::{
    Actor, Branching, Browser, Direction, Found, Frame, Hit, HoldPoint, InTest, NodeId,
    OUTPUT_FOLDER, Occurrence, Patience, Pid, Point, Position, Preemption, ProcessEntry,
    ProcessState, Race, Reason, Record, RecordedCall, Scan, SiteKind, StackId, Steps, Support,
    Target, ThreadSketch, ThreadState, Verb, demangle, is_plumbing, system_calls,
};
use elsewhen_linux::{Kernel, KernelError};
pub use exec::{Console, Exec, Executed};
pub use features::{Feature, FeatureHit};
pub use injector::Situation;
pub use machine::{Machine, Options};
pub use phases::{PHASE_NS_MAX, READY_NOTE};
pub use properties::identity::blank;
pub use properties::{Observation, PropertyKind, Sighting, built_in};
use serde::{Deserialize, Serialize};
pub use simulation::Simulation;
pub use suite::{Course, Outage, SuiteOutcome, TestProgress};
pub use survey::survey;
pub use timeline::{Past, Timeline, Turn};
pub use verdict::{Doubt, DoubtKind, Gravity, Verdict};

/// Rises whenever a guest could tell the difference. Equal revisions give equal timelines.
pub const MACHINE_REVISION: u32 = 8;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LogLine {
    pub time_ns: u64,
    /// `None` marks a note of the simulator's own, such as the start of a fault.
    pub node: Option<String>,
    pub text: String,
}

/// Something that a guest wrote and a fault took away.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LostWrite {
    /// When it was written.
    pub time_ns: u64,
    pub node: String,
    pub path: String,
    /// In plain words, such as "bytes 0 to 512 were not written".
    pub what: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    pub digest: String,
    pub instructions: u64,
    pub simulated_ns: u64,
    pub properties: BTreeMap<String, Observation>,
    /// The faults that took effect.
    pub faults: Vec<AppliedFault>,
    pub lost_writes: Vec<LostWrite>,
    pub unsupported: BTreeSet<String>,
    /// A guest has faulted far from all its mappings. With fast addressing, another run of this
    /// timeline might instead reach another guest there.
    #[serde(default)]
    pub has_wild_pointer: bool,
    /// Who waits for what, if every thread was blocked for good before the cluster was ready, or
    /// under `exec`.
    pub blocked: Vec<String>,
    pub doubts: Vec<Doubt>,
    /// The entries of the project's `known` that it met.
    pub known: BTreeSet<String>,
    /// For each service, how often a fault made it exit with an error that its restart policy covers.
    pub restarts: BTreeMap<String, u64>,
    /// The partitions that struck while the system was at work, with only the nodes that were up.
    pub cuts: Vec<AppliedFault>,
    pub warnings: Vec<String>,
    /// The properties whose checker ran out of steps.
    pub undecided: BTreeSet<String>,
    pub suite: SuiteOutcome,
    /// A hash of the order in which threads ran.
    pub schedule: u64,
    pub ready_ns: Option<SinceStart>,
    /// What it has cost the host, in instructions or their like.
    pub effort: u64,
    /// The part of that which came before the cluster was ready.
    pub boot_effort: u64,
    /// An outcome that is not over shows the timeline so far.
    pub is_over: bool,
    /// Where the timeline last turned. All before that belongs to another timeline too.
    pub inherited: Inherited,
    /// Empty without [`Simulation::keep_details`].
    pub details: Details,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Inherited {
    pub instructions: u64,
    pub simulated_ns: u64,
    pub effort: u64,
    /// How many faults had started.
    pub faults: usize,
    pub cuts: usize,
    /// In how many ways each property had failed.
    pub failures: BTreeMap<String, usize>,
    pub known: BTreeSet<String>,
    pub restarts: BTreeMap<String, u64>,
}

impl Outcome {
    /// Each distinct failure, with its property.
    pub fn violations(&self) -> impl Iterator<Item = (&str, &Sighting)> {
        self.properties
            .iter()
            .flat_map(|(name, seen)| seen.violations().map(move |it| (&**name, it)))
    }

    /// The kinds of the faults that had started by this time.
    pub fn fault_kinds_by(&self, time_ns: SinceStart) -> BTreeSet<FaultKind> {
        self.faults.iter().filter(|it| it.start_ns <= time_ns).map(|it| it.effect.kind()).collect()
    }

    /// The instructions and the simulated time that it shares with no other timeline.
    pub fn own_work(&self) -> (u64, u64) {
        let Inherited { instructions, simulated_ns, .. } = self.inherited;
        (self.instructions - instructions, self.simulated_ns.saturating_sub(simulated_ns))
    }

    /// The part that the kernel knows.
    fn of(kernel: &Kernel) -> Self {
        Self {
            digest: kernel.digest(),
            instructions: kernel.instructions(),
            simulated_ns: kernel.now_ns(),
            effort: kernel.effort(),
            schedule: kernel.schedule(),
            unsupported: kernel.unsupported().clone(),
            has_wild_pointer: kernel.has_wild_pointer(),
            ..Self::default()
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
pub enum WorldError {
    /// The project cannot run as it is written.
    #[error("{0}")]
    Input(String),
    /// The host or the simulator failed, so the timeline has no verdict.
    #[error("{0}")]
    Host(String),
}

impl From<KernelError> for WorldError {
    fn from(error: KernelError) -> Self {
        match error {
            KernelError::Refused(cause) => Self::Input(cause),
            KernelError::Host(cause) => Self::Host(cause),
        }
    }
}
