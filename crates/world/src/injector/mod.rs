//! Starts faults, at their times or on their triggers, and ends them.
//!
//! The injector changes links, disks and clocks itself. It only reads the supervisor, and answers
//! with a [`Takedown`] where a fault must stop a service.

mod effects;
mod links;
mod triggers;

use std::collections::BTreeMap;

pub use effects::Takedown;
use elsewhen_faults::{
    AppliedFault, Effect, Fault, SinceStart, TRIGGER_PATIENCE_NS, Trigger, TriggerEvent,
};
use elsewhen_linux::NodeId;
use elsewhen_project::Project;
pub use triggers::Source;
use triggers::{Triggers, Watch};

use crate::agenda::Agenda;
use crate::nodes::Nodes;
use crate::supervisor::Supervisor;
use crate::{LostWrite, WorldError};

/// At equal times they happen in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Task {
    End(FaultNumber),
    /// The grace period of a `stop` fault is over.
    EndGrace(NodeId),
    /// The index is into `Timeline::faults`.
    Inject(usize),
    /// A fault's trigger has not come, so it starts without.
    StopWaiting(Source),
}

/// Faults are numbered in the order in which they start.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct FaultNumber(usize);

pub struct Injector {
    agenda: Agenda<Task>,
    triggers: Triggers,
    applied: Vec<AppliedFault>,
    /// The faults that hold now each have the nodes that they touch.
    active: BTreeMap<FaultNumber, Vec<NodeId>>,
    /// An entry has the number of its node.
    aftermaths: Vec<effects::Aftermath>,
    lost_writes: Vec<LostWrite>,
    /// No fault starts before this time, because a guest or the user has asked for none.
    suspended_until_ns: u64,
    has_struck: bool,
    cuts: Vec<AppliedFault>,
}

/// A timeline may come from a file, or have been planned for another project.
pub fn check_targets(project: &Project, faults: &[Fault]) -> Result<(), WorldError> {
    for Fault { effect, trigger, .. } in faults {
        let is_known = |name: &&str| project.services.iter().any(|service| service.name == *name);
        let mut names = effect.nodes().into_iter().chain(trigger.iter().map(|it| &*it.node));
        if let Some(name) = names.find(|name| !is_known(name)) {
            return Err(WorldError::Input(format!("cannot {effect}: there is no service {name}")));
        }
    }
    Ok(())
}

fn target(nodes: &Nodes, name: &str) -> NodeId {
    nodes.named(name).expect("the faults' targets were checked")
}

fn is_on_links(effect: &Effect) -> bool {
    effect.victims().is_empty()
}

impl Injector {
    pub fn new(node_count: usize) -> Self {
        Self {
            agenda: Agenda::default(),
            triggers: Triggers::default(),
            applied: Vec::new(),
            active: BTreeMap::new(),
            aftermaths: vec![effects::Aftermath::default(); node_count],
            lost_writes: Vec::new(),
            suspended_until_ns: 0,
            has_struck: false,
            cuts: Vec::new(),
        }
    }

    pub fn applied(&self) -> &[AppliedFault] {
        &self.applied
    }

    pub fn lost_writes(&self) -> &[LostWrite] {
        &self.lost_writes
    }

    /// See [`crate::Outcome::cuts`].
    pub fn cuts(&self) -> &[AppliedFault] {
        &self.cuts
    }

    /// Whether a fault has met nodes that were up, while the system was at work.
    pub fn has_struck(&self) -> bool {
        self.has_struck
    }

    pub fn is_armed(&self, source: Source) -> bool {
        self.triggers.is_armed(source)
    }

    pub fn is_any_active(&self) -> bool {
        !self.active.is_empty()
    }

    /// When the faults so far are all over.
    pub fn last_end_ns(&self) -> u64 {
        self.applied.iter().map(|fault| fault.end_ns.0).max().unwrap_or(0)
    }

    /// When the nodes of the latest pause that holds now will have caught up.
    pub fn awake_ns(&self) -> Option<u64> {
        self.active.keys().rev().find_map(|number| match self.applied[number.0] {
            Fault { effect: Effect::Pause { catch_up_ns, .. }, end_ns, .. } => {
                Some(end_ns.saturating_add(catch_up_ns).0)
            }
            _ => None,
        })
    }

    pub fn next_due(&self) -> Option<u64> {
        self.agenda.next_due()
    }

    pub fn take_due(&mut self) -> Task {
        self.agenda.take_next()
    }

    /// Schedules the planned faults from the index `first` on, in place of any that were there.
    pub fn schedule(&mut self, planned: &[Fault], first: usize, ready_ns: SinceStart) {
        self.agenda.cancel_where(|task| matches!(task, Task::Inject(index) if *index >= first));
        for (index, fault) in planned.iter().enumerate().skip(first) {
            self.agenda.add(fault.start_ns.since_start(ready_ns).0, Task::Inject(index));
        }
    }

    pub fn suspend_until(&mut self, until_ns: u64) {
        self.suspended_until_ns = self.suspended_until_ns.max(until_ns);
    }

    /// Makes a fault wait for its trigger. One that has none is given back, to start now.
    pub fn arm(&mut self, source: Source, fault: Fault, nodes: &mut Nodes) -> Option<Fault> {
        let Some(Trigger { node, event, skip }) = &fault.trigger else { return Some(fault) };
        let (watch, skip) = ((target(nodes, node), *event), *skip);
        if !fault.fixed {
            self.agenda.add(nodes.after_ns(TRIGGER_PATIENCE_NS), Task::StopWaiting(source));
        }
        self.triggers.arm(source, fault, watch, skip);
        self.update_watch(watch, nodes);
        None
    }

    /// Gives the fault to start without its trigger, if it still waits.
    pub fn stop_waiting(&mut self, source: Source, nodes: &mut Nodes) -> Option<Fault> {
        let (fault, watch) = self.triggers.disarm(source)?;
        self.update_watch(watch, nodes);
        Some(Fault { trigger: None, ..fault })
    }

    /// Gives the faults that this event sets off.
    pub fn fire(&mut self, node: NodeId, event: TriggerEvent, nodes: &mut Nodes) -> Vec<Fault> {
        let due = self.triggers.fire((node, event));
        self.update_watch((node, event), nodes);
        due
    }

    pub fn disarm(&mut self, is_dropped: impl Fn(&Fault) -> bool, nodes: &mut Nodes) {
        for watch in self.triggers.disarm_where(is_dropped) {
            self.update_watch(watch, nodes);
        }
    }

    fn update_watch(&self, watch @ (node, event): Watch, nodes: &mut Nodes) {
        nodes.kernel_mut().watch(node, event, self.triggers.is_watched(watch));
    }

    /// Starts a fault now, and gives the nodes to [`apply`](Self::apply) it to. A fault does not
    /// happen if it has nothing to hit, or no time before the quiet end.
    pub fn start(
        &mut self,
        planned: Fault,
        quiet_from_ns: u64,
        supervisor: &Supervisor,
        nodes: &mut Nodes,
    ) -> Option<(FaultNumber, Vec<NodeId>)> {
        let mut fault = planned.applied_at(SinceStart(nodes.now_ns()));
        if !fault.fixed {
            fault.end_ns = fault.end_ns.min(SinceStart(quiet_from_ns));
        }
        let touched = match is_on_links(&fault.effect) {
            true => links::ends(&fault.effect, supervisor, nodes),
            false => self.victims_of(&fault, supervisor, nodes),
        };
        if fault.length_ns() == 0 || touched.is_empty() || nodes.now_ns() < self.suspended_until_ns
        {
            return None;
        }

        let number = FaultNumber(self.applied.len());
        let cause = fault.trigger.as_ref().map(|it| format!(", {} on {}", it.event, it.node));
        nodes.note(format!("fault: {}{}", fault.effect, cause.unwrap_or_default()));
        self.count_strike(&fault, &touched, supervisor, nodes);
        self.active.insert(number, touched.clone());
        self.agenda.add(fault.end_ns.0, Task::End(number));
        self.applied.push(fault);
        if is_on_links(&self.applied[number.0].effect) {
            self.update_links(number, nodes);
            return None;
        }
        Some((number, touched))
    }

    /// This must come before the fault takes effect, because it looks at which nodes are up.
    fn count_strike(
        &mut self,
        fault: &AppliedFault,
        touched: &[NodeId],
        supervisor: &Supervisor,
        nodes: &Nodes,
    ) {
        let is_up = |node| supervisor.container(node).is_running();
        let meets_live_nodes = match is_on_links(&fault.effect) {
            true => {
                links::of(&fault.effect, nodes).into_iter().any(|it| is_up(it.0) && is_up(it.1))
            }
            false => touched.iter().copied().any(is_up),
        };
        if !meets_live_nodes || !supervisor.is_at_work() {
            return;
        }
        let mut cut = fault.clone();
        if let Effect::Partition { groups, .. } = &mut cut.effect {
            groups.iter_mut().for_each(|group| group.retain(|name| is_up(target(nodes, name))));
            self.cuts.push(cut);
        }
        self.has_struck = true;
    }

    /// Brings forward the end of the first active fault that touches a node which `is_healed` picks.
    /// The caller must then [`end`](Self::end) it.
    pub fn cut_short(
        &mut self,
        is_healed: impl Fn(NodeId) -> bool,
        now_ns: u64,
    ) -> Option<FaultNumber> {
        let (&number, _) =
            self.active.iter().find(|(_, touched)| touched.iter().copied().any(&is_healed))?;
        self.agenda.cancel(Task::End(number));
        self.applied[number.0].end_ns = SinceStart(now_ns);
        Some(number)
    }

    /// Ends a fault, and gives the nodes to [`undo`](Self::undo) it on.
    pub fn end(&mut self, number: FaultNumber, nodes: &mut Nodes) -> Vec<NodeId> {
        let touched = self.active.remove(&number).expect("a fault ends once");
        let effect = &self.applied[number.0].effect;
        nodes.note(format!("fault over: {effect}"));
        if is_on_links(effect) {
            self.update_links(number, nodes);
        }
        touched
    }

    pub fn node_stopped(&mut self, node: NodeId) {
        self.agenda.cancel(Task::EndGrace(node));
    }
}

#[cfg(test)]
mod tests {
    use elsewhen_faults::SinceReady;

    use super::*;

    #[test]
    fn a_new_plan_replaces_only_the_faults_that_lie_ahead() {
        let kill = |start_ns| {
            Fault::new(Effect::Kill { nodes: Vec::new() }, SinceReady(start_ns), SinceReady(99))
        };
        let mut injector = Injector::new(0);
        injector.schedule(&[kill(1), kill(2), kill(3)], 0, SinceStart(100));
        injector.schedule(&[kill(1), kill(7)], 1, SinceStart(100));
        let due = std::iter::from_fn(|| injector.next_due().inspect(|_| _ = injector.take_due()));
        assert_eq!(due.collect::<Vec<_>>(), [101, 107]);
    }
}
