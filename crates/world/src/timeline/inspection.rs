//! What a debugger does with a simulation, all without changing it.

use elsewhen_linux::{Direction, Hit, Kernel, NodeId, Point, Scan};

use super::Simulation;
use crate::{Details, WorldError};

impl<'a> Simulation<'a> {
    /// Call it before the first step. The outcome then has its details, and the log its stacks.
    pub fn keep_details(&mut self) {
        self.kernel.keep_stacks();
        self.keeps_details = true;
    }

    pub(super) fn details(&self) -> Details {
        if self.keeps_details { self.details.clone() } else { Details::default() }
    }

    /// For a look at processes, files, system calls and packets.
    pub fn kernel(&mut self) -> &mut Kernel<'a> {
        &mut self.kernel
    }

    /// Just after the step in which a property failed at this time.
    pub fn failed_at(&self, property: &str, time_ns: u64) -> Option<Point> {
        self.properties.point_of(property, time_ns)
    }

    /// Whether a fault has met nodes that were up, while the system was at work.
    pub fn has_struck(&self) -> bool {
        self.faults.has_struck
    }

    pub(crate) fn setup_message_ns(&self) -> Option<u64> {
        self.setup_message_ns
    }

    /// How long after readiness the `first_` command ended.
    pub(crate) fn first_command_ns(&self) -> u64 {
        self.composer.first_ended_ns.saturating_sub(self.ready_ns.unwrap_or(0))
    }

    pub(crate) fn conduct_of(&self, node: NodeId) -> super::Conduct {
        self.containers[node.0].conduct()
    }

    /// After a hit that was reached going forward, the simulation can only be looked at.
    pub fn scan(&mut self, scan: Scan) -> Result<Option<Hit>, WorldError> {
        let (end, direction) = (scan.range.end.point, scan.direction);
        self.kernel.start_scan(scan);
        let ran = self.run_to(Point { step: end.step.saturating_add(1), ..end });
        let hit = self.kernel.hit();
        if hit.is_some() && direction == Direction::Forward { Ok(hit) } else { ran.map(|()| hit) }
    }

    /// Refuses a node on which nothing runs.
    pub fn require_up(&self, node: NodeId) -> Result<(), WorldError> {
        use super::services::Phase::*;
        let why = match self.containers[node.0].phase {
            Running(_) => return Ok(()),
            Waiting => "it has yet to start",
            Restarting => "it has exited, and has yet to restart",
            Killed => "a fault has taken it down",
            Exited { .. } => "it has exited",
            Abandoned => "it never starts",
        };
        Err(WorldError::Input(format!("{} is down at that moment: {why}", self.name_of(node))))
    }
}
