//! Applies the timeline's faults, and heals them.

use elsewhen_faults::{Effect, Fault};
use elsewhen_linux::{LinkFaults, NodeId};
use elsewhen_project::Project;

use super::services::Phase;
use super::{Action, Simulation};
use crate::{Timeline, WorldError};

/// A timeline may come from a file, or have been planned for another project.
pub fn check_targets(project: &Project, timeline: &Timeline) -> Result<(), WorldError> {
    for Fault { effect, .. } in &timeline.faults {
        let is_known = |name: &&str| project.services.iter().any(|service| service.name == *name);
        if let Some(name) = effect.nodes().iter().find(|name| !is_known(name)) {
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
        self.note("the cluster is ready".into());
        for (index, fault) in self.timeline.faults.iter().enumerate() {
            self.schedule(fault.start_ns, Action::StartFault(index));
        }
    }

    fn target(&self, name: &str) -> NodeId {
        self.node_named(name).expect("the faults' targets were checked")
    }

    /// A fault that has nothing to hit, or no time before the quiet period, does not happen.
    pub(super) fn start_fault(&mut self, index: usize) -> Result<(), WorldError> {
        let Fault { effect, start_ns, end_ns, .. } = &self.timeline.faults[index];
        let length_ns = end_ns.saturating_sub(*start_ns);
        let start_ns = self.kernel.now_ns();
        let quiet_ns = self.project.quiet_from_ns(self.timeline.duration_ns);
        let end_ns = start_ns.saturating_add(length_ns).min(quiet_ns);
        let has_target = match effect {
            Effect::Kill { nodes } | Effect::Pause { nodes } => {
                let node = &nodes[0];
                let container = &self.containers[self.target(node).0];
                matches!(container.phase, Phase::Running(_)) && !container.paused
            }
            _ => true,
        };
        if end_ns <= start_ns || !has_target {
            return Ok(());
        }
        self.active.insert(self.applied.len());
        self.agenda.insert((end_ns, Action::EndFault(self.applied.len())));
        self.applied.push(Fault::new(effect.clone(), start_ns, end_ns));
        match effect {
            Effect::Kill { nodes } => self.stop(self.target(&nodes[0]), Phase::Killed)?,
            Effect::Pause { nodes } => self.set_paused(self.target(&nodes[0]), true),
            _ => self.update_links(),
        }
        self.note(format!("fault: {effect}"));
        Ok(())
    }

    pub(super) fn end_fault(&mut self, index: usize) -> Result<(), WorldError> {
        self.active.remove(&index);
        let effect = self.applied[index].effect.clone();
        self.note(format!("fault over: {effect}"));
        match &effect {
            Effect::Kill { nodes } => self.start(self.target(&nodes[0]))?,
            Effect::Pause { nodes } => self.set_paused(self.target(&nodes[0]), false),
            _ => self.update_links(),
        }
        Ok(())
    }

    fn set_paused(&mut self, node: NodeId, paused: bool) {
        self.containers[node.0].paused = paused;
        self.kernel.set_paused(node, paused);
    }

    fn update_links(&mut self) {
        for from in self.nodes() {
            for to in self.nodes().filter(|&to| to != from) {
                let effects = self.active.iter().map(|&index| &self.applied[index].effect);
                let link = link_under(effects, self.name_of(from), self.name_of(to));
                self.kernel.set_link(from, to, link);
            }
        }
    }
}

/// Any partition cuts the link, and delays add up.
fn link_under<'a>(effects: impl Iterator<Item = &'a Effect>, from: &str, to: &str) -> LinkFaults {
    let mut link = LinkFaults::default();
    for effect in effects {
        match effect {
            Effect::Partition { groups, .. } => {
                let side = |name| groups.iter().position(|group| group.iter().any(|n| n == name));
                link.cut |= side(from).zip(side(to)).is_some_and(|(a, b)| a != b);
            }
            Effect::Delay { delay_ns_min, delay_ns_max, .. } if effect.touches_link(from, to) => {
                link.delay_ns_min = link.delay_ns_min.saturating_add(*delay_ns_min);
                link.delay_ns_max = link.delay_ns_max.saturating_add(*delay_ns_max);
            }
            _ => {}
        }
    }
    link
}
