//! A read-only view of how the cluster stands, for the drivers and the judge of recovery.

use elsewhen_linux::NodeId;

use crate::injector::{Injector, Source};
use crate::phases::Phases;
use crate::supervisor::{Container, Supervisor};

#[derive(Clone, Copy)]
pub struct Status<'s> {
    supervisor: &'s Supervisor<'s>,
    injector: &'s Injector,
    phases: &'s Phases,
}

impl<'s> Status<'s> {
    pub fn new(supervisor: &'s Supervisor, injector: &'s Injector, phases: &'s Phases) -> Self {
        Self { supervisor, injector, phases }
    }

    pub fn phases(self) -> &'s Phases {
        self.phases
    }

    pub fn container(self, node: NodeId) -> &'s Container<'s> {
        self.supervisor.container(node)
    }

    pub fn containers(self) -> impl Iterator<Item = (NodeId, &'s Container<'s>)> {
        self.supervisor.containers()
    }

    pub fn is_paused(self, node: NodeId) -> bool {
        self.injector.is_paused(node)
    }

    pub fn is_damaged(self, node: NodeId) -> bool {
        self.injector.is_damaged(node)
    }

    /// Whether a fault gives the node's commands cause to fail.
    pub fn is_excused(self, node: NodeId, now_ns: u64) -> bool {
        self.injector.may_exit(node, now_ns) || self.is_damaged(node)
    }

    pub fn has_active_fault(self) -> bool {
        self.injector.is_any_active()
    }

    /// When the faults so far are all over.
    pub fn faults_end_ns(self) -> u64 {
        self.injector.last_end_ns()
    }

    /// Whether a fault of the script's still waits for its trigger.
    pub fn has_armed_script_fault(self) -> bool {
        self.injector.is_armed(Source::Script)
    }
}
