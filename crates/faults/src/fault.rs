//! One fault: what it does, to whom, and when.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{FaultKind, MILLISECOND};

/// A node, as the planner sees it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Target {
    pub name: String,
    /// If false, the node is never killed or paused. It is on the network like any other.
    pub node_faults: bool,
}

/// An effect that holds from `start_ns` until `end_ns`, both counted from when the cluster is ready.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fault {
    #[serde(flatten)]
    pub effect: Effect,
    pub start_ns: u64,
    pub end_ns: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Effect {
    /// Nodes in different groups cannot talk. A node in no group reaches everyone.
    Partition { groups: Vec<Vec<String>> },
    /// Slows all of the node's links, both ways.
    Delay { node: String, delay_ns_min: u64, delay_ns_max: u64 },
    /// Ends every process on the node. It restarts, with its files, when the fault ends.
    Kill { node: String },
    /// Freezes the node's processes. Its network stack keeps answering.
    Pause { node: String },
}

impl Effect {
    pub fn kind(&self) -> FaultKind {
        match self {
            Self::Partition { .. } => FaultKind::Partition,
            Self::Delay { .. } => FaultKind::Delay,
            Self::Kill { .. } => FaultKind::Kill,
            Self::Pause { .. } => FaultKind::Pause,
        }
    }

    /// Every node that the effect names.
    pub fn nodes(&self) -> Vec<&str> {
        match self {
            Self::Partition { groups } => groups.iter().flatten().map(String::as_str).collect(),
            Self::Delay { node, .. } | Self::Kill { node } | Self::Pause { node } => vec![node],
        }
    }

    /// Whether both stop the same node, and so must not hold at once.
    pub(crate) fn excludes(&self, other: &Self) -> bool {
        use Effect::{Kill, Pause};
        matches!(
            (self, other),
            (Kill { node: a } | Pause { node: a }, Kill { node: b } | Pause { node: b }) if a == b
        )
    }
}

impl fmt::Display for Effect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Partition { groups } => {
                let sides: Vec<_> = groups.iter().map(|group| group.join(", ")).collect();
                write!(f, "partition [{}]", sides.join("] from ["))
            }
            Self::Delay { node, delay_ns_min, delay_ns_max } => {
                let [min, max] = [delay_ns_min, delay_ns_max].map(|&ns| milliseconds(ns));
                write!(f, "delay the traffic of {node} by {min} to {max} ms")
            }
            Self::Kill { node } => write!(f, "kill {node}"),
            Self::Pause { node } => write!(f, "pause {node}"),
        }
    }
}

fn milliseconds(ns: u64) -> String {
    let exact = format!("{}.{:06}", ns / MILLISECOND, ns % MILLISECOND);
    exact.trim_end_matches('0').trim_end_matches('.').into()
}
