//! The parts that start commands beside the services, and learn of their ends.

mod composer;
mod health;
mod script;
mod shell;

pub use composer::{Composer, Unfinished};
use elsewhen_faults::Fault;
use elsewhen_linux::{Ending, Kernel, NodeId};
use elsewhen_project::Project;
use elsewhen_random::Purpose;
use health::HealthChecks;
pub use script::STEP_NOTE;
use script::ScriptRunner;
use shell::Shell;
pub use shell::{Pipes, ShellCommand};

use crate::WorldError;
use crate::evidence::Evidence;
use crate::nodes::{Nodes, ProcessId};
use crate::status::Status;

/// A driver may start and kill its own commands, and record what they show. For all else it
/// returns a [`Request`].
pub trait Driver {
    fn next_due(&self) -> Option<u64>;

    /// Does the task that [`next_due`](Self::next_due) announced.
    fn run_due(&mut self, nodes: &mut Nodes, status: Status, evidence: &mut Evidence) -> Reply;

    /// Goes on after its request to heal or to inject has been met.
    fn resume(&mut self, _nodes: &mut Nodes, _status: Status, _evidence: &mut Evidence) -> Reply {
        Ok(None)
    }

    fn owns(&self, process: ProcessId) -> bool;

    /// A process that it [`owns`](Self::owns) has ended.
    fn process_ended(
        &mut self,
        process: ProcessId,
        ending: Ending,
        nodes: &mut Nodes,
        status: Status,
        evidence: &mut Evidence,
    ) -> Reply;

    /// All processes on the node are gone, and their ends will not be reported.
    fn node_stopped(&mut self, node: NodeId);
}

pub type Reply = Result<Option<Request>, WorldError>;

/// What a driver needs the other parts to do.
pub enum Request {
    CountCheck {
        node: NodeId,
        has_passed: bool,
    },
    /// A final check has started, and gets the whole limit of overtime.
    RenewOvertime,
    /// The final check has ended, so only the servers' recovery is left to wait for.
    ProbeRecovery,
    /// Ends the faults that touch these nodes, or all faults if there are none. The driver is
    /// then resumed.
    Heal(Vec<NodeId>),
    /// Starts or arms these faults. The driver is then resumed.
    Inject(Vec<Fault>),
}

/// At equal times, drivers run in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum DriverId {
    Health,
    Composer,
    Script,
    Shell,
}

impl DriverId {
    pub const ALL: [Self; 4] = [Self::Health, Self::Composer, Self::Script, Self::Shell];
}

pub struct Drivers<'a> {
    pub health: HealthChecks,
    pub composer: Composer<'a>,
    pub script: ScriptRunner<'a>,
    pub shell: Shell<'a>,
}

impl<'a> Drivers<'a> {
    pub fn new(project: &'a Project, kernel: &Kernel) -> Self {
        Self {
            health: HealthChecks::default(),
            composer: Composer::new(project, kernel.stream(Purpose::Commands)),
            script: ScriptRunner::new(&project.script, kernel.stream(Purpose::Commands)),
            shell: Shell::default(),
        }
    }

    fn get(&self, id: DriverId) -> &dyn Driver {
        match id {
            DriverId::Health => &self.health,
            DriverId::Composer => &self.composer,
            DriverId::Script => &self.script,
            DriverId::Shell => &self.shell,
        }
    }

    pub fn get_mut(&mut self, id: DriverId) -> &mut dyn Driver {
        match id {
            DriverId::Health => &mut self.health,
            DriverId::Composer => &mut self.composer,
            DriverId::Script => &mut self.script,
            DriverId::Shell => &mut self.shell,
        }
    }

    pub fn next_due(&self) -> Option<(u64, DriverId)> {
        DriverId::ALL.into_iter().filter_map(|id| Some((self.get(id).next_due()?, id))).min()
    }

    /// The shell is asked first, because it keeps its process's number after that has ended.
    pub fn owner_of(&self, process: ProcessId) -> Option<DriverId> {
        DriverId::ALL.into_iter().rfind(|&id| self.get(id).owns(process))
    }

    pub fn node_stopped(&mut self, node: NodeId) {
        DriverId::ALL.into_iter().for_each(|id| self.get_mut(id).node_stopped(node));
    }
}
