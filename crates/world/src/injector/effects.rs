//! Node, disk and clock faults: what each does to a service, and when the service comes back.

use std::collections::BTreeMap;

use elsewhen_faults::{AppliedFault, Command, Effect};
use elsewhen_linux::{FaultId, Loss, NodeId};

use super::{FaultNumber, Injector, Task, target};
use crate::nodes::Nodes;
use crate::supervisor::{Container, Exposure, State, Supervisor};
use crate::{LostWrite, WorldError};

/// The latest writes are kept, since a failure most likely hangs on them. A busy log must not crowd
/// out the one write to another file.
const LOSSES_PER_FILE_MAX: usize = 10;
const LOSSES_PER_FAULT_MAX: usize = 200;
const LOSSES_MAX: usize = 1_000;
/// `may_exit` covers an exit for this long after its fault.
const MAY_EXIT_NS: u64 = 10_000_000_000;

/// How a fault needs a service to be stopped.
pub enum Takedown {
    Kill,
    /// The service gets its stop signal, and is killed when its grace period is over.
    Terminate,
}

/// What faults that have ended still mean for a node.
#[derive(Clone, Copy, Default)]
pub struct Aftermath {
    /// Until this time, a fault still gives the service cause to exit.
    may_exit_until_ns: Option<u64>,
    /// A fault has damaged its files for good, and the project allows it to exit for that.
    is_damaged: bool,
}

fn cuts_power(AppliedFault { effect, .. }: &AppliedFault) -> bool {
    matches!(effect, Effect::Power { .. } | Effect::DiskLoss { .. })
}

fn is_pause(fault: &AppliedFault) -> bool {
    matches!(fault.effect, Effect::Pause { .. })
}

fn is_outage(fault: &AppliedFault) -> bool {
    fault.effect.takes_down() && !is_pause(fault)
}

/// Whether a service that ends under it stays down until it is over.
fn excuses_exit(fault: &AppliedFault) -> bool {
    is_outage(fault) || fault.may_exit || matches!(fault.effect, Effect::Memory { kills: true, .. })
}

impl Injector {
    fn active_on(&self, node: NodeId) -> impl Iterator<Item = &AppliedFault> {
        let active = self.active.iter().filter(move |(_, touched)| touched.contains(&node));
        active.map(|(number, _)| &self.applied[number.0])
    }

    pub fn is_paused(&self, node: NodeId) -> bool {
        self.active_on(node).any(is_pause)
    }

    pub fn has_outage(&self, node: NodeId) -> bool {
        self.active_on(node).any(is_outage)
    }

    /// Whether a service that has just ended must stay down until a fault is over.
    pub fn delays_restart(&self, node: NodeId) -> bool {
        self.active_on(node).any(excuses_exit)
    }

    pub fn is_damaged(&self, node: NodeId) -> bool {
        self.aftermaths[node.0].is_damaged
    }

    /// Whether a fault with `may_exit` holds on the node, or has just ended.
    pub fn may_exit(&self, node: NodeId, now_ns: u64) -> bool {
        self.active_on(node).any(|fault| fault.may_exit)
            || self.aftermaths[node.0].may_exit_until_ns.is_some_and(|ns| now_ns <= ns)
    }

    pub fn excuse_exits(&mut self, node: NodeId, now_ns: u64) {
        self.aftermaths[node.0].may_exit_until_ns = Some(now_ns + MAY_EXIT_NS);
    }

    pub fn exposure(&self, node: NodeId, now_ns: u64) -> Exposure {
        Exposure {
            has_fault_started: !self.applied.is_empty(),
            faults_end_ns: self.last_end_ns(),
            may_exit: self.may_exit(node, now_ns),
            is_damaged: self.is_damaged(node),
        }
    }

    /// A service that has not started or is over has nothing to take down.
    pub(super) fn victims_of(
        &self,
        fault: &AppliedFault,
        supervisor: &Supervisor,
        nodes: &Nodes,
    ) -> Vec<NodeId> {
        let mut victims: Vec<_> =
            fault.effect.victims().iter().map(|name| target(nodes, name)).collect();
        victims.sort();
        victims.dedup();
        if !fault.effect.takes_down() {
            return victims;
        }
        victims.retain(|&node| supervisor.container(node).is_in_service());
        let would_be_down = supervisor.containers().filter(|&(node, container)| {
            let is_down = container.state() == State::Killed || container.is_stopping();
            is_down || self.is_paused(node) || victims.contains(&node)
        });
        let count = would_be_down.count();
        let is_too_many = nodes.project().down_max.is_some_and(|limit| count > limit as usize);
        if is_too_many && !fault.fixed { Vec::new() } else { victims }
    }

    /// Applies a fault to one of its nodes. The caller carries out any takedown, and then calls
    /// [`apply_damage`](Self::apply_damage).
    pub fn apply(
        &mut self,
        (number, node): (FaultNumber, NodeId),
        container: &Container,
        quiet_from_ns: u64,
        nodes: &mut Nodes,
    ) -> Result<Option<Takedown>, WorldError> {
        let fault = self.applied[number.0].clone();
        if cuts_power(&fault) {
            let losses = nodes.kernel_mut().cut_power(node)?;
            if let Effect::Power { .. } = fault.effect {
                self.record_losses(node, losses, nodes);
            }
        }
        match &fault.effect {
            Effect::Stop { .. } if !container.is_running() => return Ok(Some(Takedown::Kill)),
            Effect::Stop { .. } if container.is_stopping() => {}
            Effect::Stop { grace_ns, .. } => {
                let latest_ns = if fault.fixed { u64::MAX } else { quiet_from_ns };
                let due_ns = fault.start_ns.saturating_add(*grace_ns).0.min(latest_ns);
                self.agenda.add(due_ns, Task::EndGrace(node));
                return Ok(Some(Takedown::Terminate));
            }
            _ if is_outage(&fault) => return Ok(Some(Takedown::Kill)),
            Effect::BitRot { path, bits, .. } => {
                let losses = nodes.kernel_mut().rot(node, path, *bits)?;
                self.record_losses(node, losses, nodes);
            }
            Effect::Command { command, .. } if container.is_running() => {
                self.run_command(node, &command.run, nodes)?
            }
            effect => nodes.kernel_mut().begin_fault(node, FaultId(number.0), effect),
        }
        Ok(None)
    }

    /// Applies what outlasts the fault. A disk can be replaced only once its node is down.
    pub fn apply_damage(
        &mut self,
        (number, node): (FaultNumber, NodeId),
        supervisor: &Supervisor,
        nodes: &mut Nodes,
    ) -> Result<(), WorldError> {
        let fault = &self.applied[number.0];
        if let Effect::DiskLoss { .. } = fault.effect {
            let others =
                nodes.ids().filter(|&it| it != node && !supervisor.container(it).is_over());
            nodes.kernel_mut().replace_disk(node, &others.collect::<Vec<_>>())?;
        }
        let lasts = matches!(fault.effect, Effect::BitRot { .. } | Effect::DiskLoss { .. });
        self.aftermaths[node.0].is_damaged |= lasts && fault.may_exit;
        Ok(())
    }

    /// Undoes a fault on one of its nodes. Says whether the fault may have kept the service down.
    pub fn undo(
        &mut self,
        (number, node): (FaultNumber, NodeId),
        container: &Container,
        nodes: &mut Nodes,
    ) -> Result<bool, WorldError> {
        let fault = self.applied[number.0].clone();
        if let Effect::Command { command: Command { undo: Some(undo), .. }, .. } = &fault.effect
            && container.is_running()
        {
            self.run_command(node, undo, nodes)?;
        }
        nodes.kernel_mut().end_fault(node, FaultId(number.0));
        if let Effect::DiskError { .. } = fault.effect {
            let losses = nodes.kernel_mut().evict_unwritten_pages(node)?;
            self.record_losses(node, losses, nodes);
        }
        if cuts_power(&fault) && !self.active_on(node).any(cuts_power) {
            nodes.kernel_mut().restore_power(node);
        }
        if fault.may_exit {
            self.excuse_exits(node, nodes.now_ns());
        }
        Ok(excuses_exit(&fault))
    }

    fn record_losses(&mut self, node: NodeId, losses: Vec<Loss>, nodes: &mut Nodes) {
        let Some(Loss { path, what, .. }) = losses.last() else { return };
        let name = nodes.name(node);
        let others = match losses.len() - 1 {
            0 => String::new(),
            count => format!(", and {count} more"),
        };
        nodes.note(format!("on the disk of {name}, {path}: {what}{others}"));
        let mut counts = BTreeMap::<String, usize>::new();
        let has_room = |loss: &Loss| {
            let count = counts.entry(loss.path.clone()).or_default();
            *count += 1;
            *count <= LOSSES_PER_FILE_MAX
        };
        let latest =
            Vec::from_iter(losses.into_iter().rev().filter(has_room).take(LOSSES_PER_FAULT_MAX));
        for Loss { time_ns, path, what } in latest.into_iter().rev() {
            self.lost_writes.push(LostWrite { time_ns, node: name.into(), path, what });
        }
        self.lost_writes.drain(..self.lost_writes.len().saturating_sub(LOSSES_MAX));
    }
}
