//! Starts the timeline's faults, at their times or on their triggers, and heals them.

mod links;
mod nodes;

use std::collections::BTreeMap;

use elsewhen_faults::{Effect, Fault, TRIGGER_PATIENCE_NS, Trigger, TriggerEvent};
use elsewhen_linux::NodeId;
use elsewhen_project::Project;

use super::services::Phase;
use super::{Action, Simulation};
use crate::{LostWrite, Timeline, WorldError};

/// Stands for the index of a fault that a script, and not the timeline, asks for.
pub const SCRIPTED: usize = usize::MAX;

#[derive(Default)]
pub struct Injections {
    /// The faults that have started, with the times at which they really start and end.
    pub applied: Vec<Fault>,
    /// Those of `applied` that hold now, each with the nodes that it touches.
    active: BTreeMap<usize, Vec<NodeId>>,
    /// Those of the timeline's faults that wait for their trigger.
    armed: BTreeMap<usize, Armed>,
    pub lost_writes: Vec<LostWrite>,
    /// A guest has asked for no faults before this.
    pub quiet_until_ns: u64,
    /// One has met nodes that were up, while the system was at work.
    pub has_struck: bool,
    /// See [`crate::Outcome::cuts`].
    pub cuts: Vec<Fault>,
}

struct Armed {
    fault: Fault,
    point: (NodeId, TriggerEvent),
    skip: u32,
}

impl Injections {
    pub fn is_armed(&self, index: usize) -> bool {
        self.armed.contains_key(&index)
    }

    pub fn is_any_active(&self) -> bool {
        !self.active.is_empty()
    }

    /// When the faults so far are all over.
    pub fn last_end_ns(&self) -> u64 {
        self.applied.iter().map(|fault| fault.end_ns).max().unwrap_or(0)
    }

    fn active_on(&self, node: NodeId) -> impl Iterator<Item = &Fault> {
        let active = self.active.iter().filter(move |(_, nodes)| nodes.contains(&node));
        active.map(|(&index, _)| &self.applied[index])
    }

    /// When the nodes of the latest pause that holds now will have caught up.
    pub fn awake_ns(&self) -> Option<u64> {
        self.active.keys().rev().find_map(|&index| match self.applied[index] {
            Fault { effect: Effect::Pause { catch_up_ns, .. }, end_ns, .. } => {
                Some(end_ns.saturating_add(catch_up_ns))
            }
            _ => None,
        })
    }
}

/// A timeline may come from a file, or have been planned for another project.
pub fn check_targets(project: &Project, timeline: &Timeline) -> Result<(), WorldError> {
    for Fault { effect, trigger, .. } in &timeline.faults {
        let is_known = |name: &&str| project.services.iter().any(|service| service.name == *name);
        let mut names = effect.nodes().into_iter().chain(trigger.iter().map(|it| &*it.node));
        if let Some(name) = names.find(|name| !is_known(name)) {
            return Err(WorldError::Input(format!("cannot {effect}: there is no service {name}")));
        }
    }
    Ok(())
}

impl Simulation<'_> {
    pub(super) fn become_ready(&mut self) {
        if self.ready_ns.is_some() {
            return;
        }
        self.ready_ns = Some(self.kernel.now_ns());
        self.boot_effort = self.kernel.effort();
        self.note("the cluster is ready".into());
        self.schedule_faults_from(0);
        self.schedule_command();
        self.schedule_recovery();
    }

    /// `ANTITHESIS_STOP_FAULTS`.
    pub(super) fn grant_quiet(&mut self, node: NodeId, length_ns: u64) -> Result<(), WorldError> {
        let until_ns = self.kernel.now_ns().saturating_add(length_ns);
        self.faults.quiet_until_ns = self.faults.quiet_until_ns.max(until_ns);
        self.note_on(
            node,
            &format!("asks for {:?} with no faults", std::time::Duration::from_nanos(length_ns)),
        );
        self.heal()
    }

    /// Ends every fault now, and brings back the services that they took down.
    pub fn heal(&mut self) -> Result<(), WorldError> {
        self.heal_where(|_| true)
    }

    /// `is_meant` is given the nodes that a fault touches.
    pub(super) fn heal_where(
        &mut self,
        is_meant: impl Fn(&[NodeId]) -> bool,
    ) -> Result<(), WorldError> {
        while let Some((&number, _)) = self.faults.active.iter().find(|(_, nodes)| is_meant(nodes))
        {
            self.cancel(Action::EndFault(number));
            self.faults.applied[number].end_ns = self.kernel.now_ns();
            self.end_fault(number)?;
        }
        for node in self.nodes() {
            if self.containers[node.0].is_stopping && is_meant(&[node]) {
                self.end_grace(node)?;
            }
        }
        Ok(())
    }

    /// Calls off those of the faults that wait for their triggers which `is_dropped` picks.
    pub fn disarm(&mut self, is_dropped: impl Fn(&Fault) -> bool) {
        let dropped = self.faults.armed.extract_if(.., |_, armed| is_dropped(&armed.fault));
        for (_, Armed { point, .. }) in dropped.collect::<Vec<_>>() {
            self.update_watch(point);
        }
    }

    pub(super) fn schedule_faults_from(&mut self, first: usize) {
        let Some(ready_ns) = self.ready_ns else { return };
        self.agenda.retain(|(_, action)| !matches!(action, Action::FaultIsDue(it) if *it >= first));
        for (index, fault) in self.timeline.faults.iter().enumerate().skip(first) {
            self.agenda
                .insert((ready_ns.saturating_add(fault.start_ns), Action::FaultIsDue(index)));
        }
    }

    fn target(&self, name: &str) -> NodeId {
        self.node_named(name).expect("the faults' targets were checked")
    }

    pub(super) fn fault_is_due(&mut self, index: usize) -> Result<(), WorldError> {
        self.launch_fault(index, self.timeline.faults[index].clone())
    }

    pub(super) fn launch_fault(&mut self, index: usize, fault: Fault) -> Result<(), WorldError> {
        let Some(Trigger { node, event, skip }) = fault.trigger.clone() else {
            return self.start_fault(&fault, false);
        };
        let node = self.target(&node);
        if !fault.fixed {
            self.schedule(TRIGGER_PATIENCE_NS, Action::StopWaiting(index));
        }
        self.faults.armed.insert(index, Armed { fault, point: (node, event), skip });
        self.kernel.watch(node, event, true);
        Ok(())
    }

    pub(super) fn stop_waiting(&mut self, index: usize) -> Result<(), WorldError> {
        let Some(Armed { fault, point, .. }) = self.faults.armed.remove(&index) else {
            return Ok(());
        };
        self.update_watch(point);
        self.start_fault(&fault, false)
    }

    fn update_watch(&mut self, point @ (node, event): (NodeId, TriggerEvent)) {
        self.kernel.watch(node, event, self.faults.armed.values().any(|it| it.point == point));
    }

    pub(super) fn triggered(
        &mut self,
        node: NodeId,
        event: TriggerEvent,
    ) -> Result<(), WorldError> {
        let due = self.faults.armed.extract_if(.., |_, Armed { point, skip, .. }| {
            *point == (node, event) && skip.checked_sub(1).map(|left| *skip = left).is_none()
        });
        let due: Vec<_> = due.map(|(_, armed)| armed.fault).collect();
        self.update_watch((node, event));
        due.iter().try_for_each(|fault| self.start_fault(fault, true))
    }

    /// A fault does not happen if it has nothing to hit, or no time before the quiet period.
    fn start_fault(&mut self, planned: &Fault, is_triggered: bool) -> Result<(), WorldError> {
        let start_ns = self.kernel.now_ns();
        let mut end_ns = start_ns.saturating_add(planned.end_ns.saturating_sub(planned.start_ns));
        if !planned.fixed {
            end_ns = end_ns.min(self.quiet_from_ns());
        }
        let is_on_links = planned.effect.victims().is_empty();
        let nodes = match is_on_links {
            true => self.ends_of_links(&planned.effect),
            false => self.victims_of(planned),
        };
        let is_forbidden = start_ns < self.faults.quiet_until_ns || self.composer.forbids_faults();
        if end_ns <= start_ns || nodes.is_empty() || is_forbidden {
            return Ok(());
        }

        let trigger = planned.trigger.clone().filter(|_| is_triggered);
        let cause = trigger.as_ref().map(|it| format!(", {} on {}", it.event, it.node));
        let number = self.faults.applied.len();
        self.faults.applied.push(Fault { start_ns, end_ns, trigger, ..planned.clone() });
        self.faults.active.insert(number, nodes.clone());
        self.agenda.insert((end_ns, Action::EndFault(number)));
        self.note(format!("fault: {}{}", planned.effect, cause.unwrap_or_default()));
        self.count_strike(number, &nodes);
        if is_on_links {
            self.update_links(number);
            return Ok(());
        }
        nodes.into_iter().try_for_each(|node| self.afflict(node, number))
    }

    /// Call it before the fault takes effect.
    fn count_strike(&mut self, number: usize, nodes: &[NodeId]) {
        let mut fault = self.faults.applied[number].clone();
        let is_up = |node: NodeId| matches!(self.containers[node.0].phase, Phase::Running(_));
        let meets_live_nodes = match fault.effect.victims().is_empty() {
            true => {
                self.links_of(&fault.effect).into_iter().any(|(from, to)| is_up(from) && is_up(to))
            }
            false => nodes.iter().copied().any(is_up),
        };
        if !meets_live_nodes || !self.is_at_work() {
            return;
        }
        if let Effect::Partition { groups, .. } = &mut fault.effect {
            groups.iter_mut().for_each(|group| group.retain(|name| is_up(self.target(name))));
            self.faults.cuts.push(fault);
        }
        self.faults.has_struck = true;
    }

    pub(super) fn end_fault(&mut self, number: usize) -> Result<(), WorldError> {
        let nodes = self.faults.active.remove(&number).expect("a fault ends once");
        let effect = &self.faults.applied[number].effect;
        let is_on_links = effect.victims().is_empty();
        self.note(format!("fault over: {effect}"));
        if is_on_links {
            self.update_links(number);
        }
        nodes.into_iter().try_for_each(|node| self.relieve(node, number))
    }
}
