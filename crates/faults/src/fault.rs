//! One fault: what it does, to whom, and when.

use serde::{Deserialize, Serialize};

use crate::{Effect, SinceReady, SinceStart, TRIGGER_PATIENCE_NS, Trigger};

/// An effect that holds from `start_ns` until `end_ns`. By default it is a fault as planned.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fault<Time = SinceReady> {
    #[serde(flatten)]
    pub effect: Effect,
    pub start_ns: Time,
    pub end_ns: Time,
    /// From `start_ns` on, the fault waits for this. It then holds for its full length.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trigger: Option<Trigger>,
    /// The project file asks for exactly this, so neither the quiet period nor the bound on nodes
    /// that are down holds it back, and it waits for its trigger however long that takes.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub fixed: bool,
    /// A service that it touches may exit with an error meanwhile or just after, and then restarts.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub may_exit: bool,
    /// It waits for the fault before it in the plan, and is as late as that one's trigger was.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub follows: bool,
    /// It waits for its trigger from the very start, and only until the cluster is ready. It comes
    /// first in a plan, and its times give only its length.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub at_boot: bool,
}

/// A fault that has started, with the times at which it really starts and ends.
pub type AppliedFault = Fault<SinceStart>;

impl<Time> Fault<Time> {
    pub fn new(effect: Effect, start_ns: Time, end_ns: Time) -> Self {
        Self {
            effect,
            start_ns,
            end_ns,
            trigger: None,
            fixed: false,
            may_exit: false,
            follows: false,
            at_boot: false,
        }
    }

    /// Whether it waits for one place in the code.
    pub fn is_placed(&self) -> bool {
        self.trigger.as_ref().is_some_and(|it| !it.place.is_anywhere())
    }

    /// How long it waits for its trigger, before it starts without. `None` is for ever.
    pub fn patience_ns(&self) -> Option<u64> {
        let trigger = self.trigger.as_ref().filter(|_| !self.fixed && !self.at_boot)?;
        if self.is_placed() { trigger.patience_ns } else { Some(TRIGGER_PATIENCE_NS) }
    }

    /// Each place where it names a node.
    pub fn nodes_mut(&mut self) -> impl Iterator<Item = &mut String> {
        self.effect.nodes_mut().into_iter().chain(self.trigger.as_mut().map(|it| &mut it.node))
    }

    /// Every node that the effect or the trigger names.
    pub fn nodes(&self) -> Vec<&str> {
        let mut nodes = self.effect.nodes();
        let watched = self.trigger.as_ref().map(|trigger| trigger.node.as_str());
        nodes.extend(watched.filter(|node| !nodes.contains(node)));
        nodes
    }
}

impl AppliedFault {
    pub fn length_ns(&self) -> u64 {
        self.end_ns.ns_since(self.start_ns)
    }
}

impl Fault {
    pub fn length_ns(&self) -> u64 {
        self.end_ns.ns_since(self.start_ns)
    }

    /// The fault as it is if it starts at `start_ns`, and holds for its full length.
    pub fn applied_at(self, start_ns: SinceStart) -> AppliedFault {
        let end_ns = start_ns.saturating_add(self.length_ns());
        let Self { effect, trigger, fixed, may_exit, follows, at_boot, .. } = self;
        Fault { effect, start_ns, end_ns, trigger, fixed, may_exit, follows, at_boot }
    }

    /// The same fault, of the same length, with another start.
    pub fn moved_to(self, start_ns: SinceReady) -> Self {
        Self { start_ns, end_ns: start_ns + self.length_ns(), ..self }
    }

    /// The same fault, later by `delay_ns`.
    pub(crate) fn delayed(self, delay_ns: u64) -> Self {
        Self { start_ns: self.start_ns + delay_ns, end_ns: self.end_ns + delay_ns, ..self }
    }

    /// How much later than planned a trigger may make it start and end.
    pub(crate) fn slack_ns(&self) -> u64 {
        if self.trigger.is_some() && !self.is_placed() { TRIGGER_PATIENCE_NS } else { 0 }
    }

    pub fn latest_end_ns(&self) -> SinceReady {
        self.end_ns.saturating_add(self.slack_ns())
    }
}

/// Compose's default for `stop_grace_period`.
pub const GRACE_NS_DEFAULT: u64 = 10 * crate::SECOND;

/// A node, as the planner sees it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    pub name: String,
    /// The name that it shares with its replicas.
    pub replica_of: Option<String>,
    /// If false, it has no network or uses another node's. Only settings that name it put it in a
    /// network fault.
    pub has_links: bool,
    /// If false, the node gets no node, disk or clock fault. It is on the network like any other.
    pub node_faults: bool,
    /// It gets node, disk and clock faults only from settings that name it.
    pub is_spared: bool,
    pub rack: Option<String>,
    pub zone: Option<String>,
    /// How long `stop` waits before it kills.
    pub grace_ns: u64,
}

impl Target {
    /// A node that takes every fault, and stands in no rack or zone.
    pub fn new(name: &str) -> Self {
        let grace_ns = GRACE_NS_DEFAULT;
        Self {
            name: name.into(),
            replica_of: None,
            has_links: true,
            node_faults: true,
            is_spared: false,
            rack: None,
            zone: None,
            grace_ns,
        }
    }

    /// The nodes that partitions are about: the servers, or all if there are not two servers.
    pub fn cluster(targets: &[Self]) -> Vec<&Self> {
        let linked = targets.iter().filter(|it| it.has_links);
        let servers: Vec<_> = linked.clone().filter(|it| it.node_faults && !it.is_spared).collect();
        if servers.len() >= 2 { servers } else { linked.collect() }
    }
}
