//! Node, disk and clock faults: what each does to a service, and when the service comes back.

use elsewhen_faults::{Effect, Fault};
use elsewhen_linux::{FaultId, Loss, NodeId};

use crate::timeline::services::Phase;
use crate::timeline::{Action, Simulation};
use crate::{LostWrite, WorldError};

/// The latest writes are kept, since a failure most likely hangs on them.
const LOSSES_PER_FAULT_MAX: usize = 100;
const LOSSES_MAX: usize = 1_000;
/// `may_exit` covers an exit for this long after its fault.
const MAY_EXIT_NS: u64 = 10_000_000_000;

fn cuts_power(Fault { effect, .. }: &Fault) -> bool {
    matches!(effect, Effect::Power { .. } | Effect::DiskLoss { .. })
}

fn is_pause(fault: &Fault) -> bool {
    matches!(fault.effect, Effect::Pause { .. })
}

fn is_outage(fault: &Fault) -> bool {
    fault.effect.takes_down() && !is_pause(fault)
}

/// Whether a service that ends under it stays down until it is over.
fn excuses_exit(fault: &Fault) -> bool {
    is_outage(fault) || fault.may_exit || matches!(fault.effect, Effect::Memory { kills: true, .. })
}

impl Simulation<'_> {
    pub(in crate::timeline) fn is_paused(&self, node: NodeId) -> bool {
        self.faults.active_on(node).any(is_pause)
    }

    /// A service that has not started or is over has nothing to take down.
    pub(super) fn victims_of(&self, fault: &Fault) -> Vec<NodeId> {
        let mut victims: Vec<_> = fault.effect.victims().iter().map(|it| self.target(it)).collect();
        victims.sort();
        victims.dedup();
        if !fault.effect.takes_down() {
            return victims;
        }
        victims.retain(|node| self.containers[node.0].is_in_service());
        let would_be_down = self.nodes().filter(|&node| {
            let container = &self.containers[node.0];
            let is_down = container.phase == Phase::Killed || container.is_stopping;
            is_down || self.is_paused(node) || victims.contains(&node)
        });
        let count = would_be_down.count();
        let is_too_many = self.project.down_max.is_some_and(|limit| count > limit as usize);
        if is_too_many && !fault.fixed { Vec::new() } else { victims }
    }

    pub(super) fn afflict(&mut self, node: NodeId, number: usize) -> Result<(), WorldError> {
        let fault = self.faults.applied[number].clone();
        if cuts_power(&fault) {
            let losses = self.kernel.cut_power(node)?;
            if let Effect::Power { .. } = fault.effect {
                self.record_losses(node, losses);
            }
        }
        match &fault.effect {
            Effect::Stop { grace_ns, .. } => self.begin_stop(node, *grace_ns, &fault)?,
            _ if is_outage(&fault) => self.stop(node, Phase::Killed)?,
            Effect::BitRot { path, bits, .. } => {
                let losses = self.kernel.rot(node, path, *bits)?;
                self.record_losses(node, losses);
            }
            effect => self.kernel.begin_fault(node, FaultId(number), effect),
        }
        if let Effect::DiskLoss { .. } = fault.effect {
            let others = self.nodes().filter(|&it| it != node && !self.containers[it.0].is_over());
            self.kernel.replace_disk(node, &others.collect::<Vec<_>>())?;
        }
        let lasts = matches!(fault.effect, Effect::BitRot { .. } | Effect::DiskLoss { .. });
        self.containers[node.0].is_damaged |= lasts && fault.may_exit;
        Ok(())
    }

    fn begin_stop(&mut self, node: NodeId, grace_ns: u64, fault: &Fault) -> Result<(), WorldError> {
        let container = &mut self.containers[node.0];
        let Phase::Running(pid) = container.phase else { return self.stop(node, Phase::Killed) };
        if !std::mem::replace(&mut container.is_stopping, true) {
            let signal = self.project.services[node.0].stop_signal;
            self.kernel.signal(node, pid, signal.unwrap_or(libc::SIGTERM as u8));
            let latest_ns = if fault.fixed { u64::MAX } else { self.quiet_from_ns() };
            let due_ns = fault.start_ns.saturating_add(grace_ns).min(latest_ns);
            self.agenda.insert((due_ns, Action::EndGrace(node)));
        }
        Ok(())
    }

    pub(in crate::timeline) fn end_grace(&mut self, node: NodeId) -> Result<(), WorldError> {
        self.stop(node, Phase::Killed)?;
        self.note(format!("{} is killed, as its grace period is over", self.name_of(node)));
        self.revive(node)
    }

    pub(super) fn relieve(&mut self, node: NodeId, number: usize) -> Result<(), WorldError> {
        let fault = self.faults.applied[number].clone();
        self.kernel.end_fault(node, FaultId(number));
        if let Effect::DiskError { .. } = fault.effect {
            let losses = self.kernel.evict_unwritten_pages(node)?;
            self.record_losses(node, losses);
        }
        if cuts_power(&fault) && !self.faults.active_on(node).any(cuts_power) {
            self.kernel.restore_power(node);
        }
        if fault.may_exit {
            self.excuse_exits(node);
        }
        if excuses_exit(&fault) { self.revive(node) } else { Ok(()) }
    }

    fn revive(&mut self, node: NodeId) -> Result<(), WorldError> {
        let is_held_down = self.faults.active_on(node).any(is_outage);
        if self.containers[node.0].phase == Phase::Killed && !is_held_down {
            self.start(node)?;
        }
        Ok(())
    }

    pub(in crate::timeline) fn excuse_exits(&mut self, node: NodeId) {
        self.containers[node.0].may_exit_until_ns = Some(self.kernel.now_ns() + MAY_EXIT_NS);
    }

    pub(in crate::timeline) fn is_near_may_exit(&self, node: NodeId) -> bool {
        self.faults.active_on(node).any(|fault| fault.may_exit)
            || self.containers[node.0]
                .may_exit_until_ns
                .is_some_and(|ns| self.kernel.now_ns() <= ns)
    }

    /// Whether a fault gives the node's commands cause to fail.
    pub(in crate::timeline) fn is_excused(&self, node: NodeId) -> bool {
        self.is_near_may_exit(node) || self.containers[node.0].is_damaged
    }

    /// A fault has made the service end. It comes back once no such fault holds.
    pub(in crate::timeline) fn await_revival(&mut self, node: NodeId) -> Result<(), WorldError> {
        let was_stopped = self.containers[node.0].is_stopping;
        self.stop(node, Phase::Killed)?;
        let is_held_down = self.faults.active_on(node).any(excuses_exit);
        match is_held_down {
            true => {}
            false if was_stopped => self.start(node)?,
            false => self.restart_later(node),
        }
        Ok(())
    }

    fn record_losses(&mut self, node: NodeId, losses: Vec<Loss>) {
        let Some(Loss { path, what, .. }) = losses.last() else { return };
        let name = self.name_of(node).to_owned();
        let others = match losses.len() - 1 {
            0 => String::new(),
            count => format!(", and {count} more"),
        };
        self.note(format!("on the disk of {name}, {path}: {what}{others}"));
        let skipped = losses.len().saturating_sub(LOSSES_PER_FAULT_MAX);
        let all = &mut self.faults.lost_writes;
        for Loss { time_ns, path, what } in losses.into_iter().skip(skipped) {
            all.push(LostWrite { time_ns, node: name.clone(), path, what });
        }
        all.drain(..all.len().saturating_sub(LOSSES_MAX));
    }
}
