//! What each kind of fault does, with every setting decided.

use std::collections::BTreeSet;

use elsewhen_net::{Connections, Distribution, Odds};
use serde::{Deserialize, Serialize};

use crate::FaultKind;

/// Holds that come soon after calls on the disk or the network, in any thread.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Jitter {
    /// The odds that a site gets holds at all.
    pub odds: Odds,
    pub delay_ns_max: u64,
    /// If there are any, the holds come at these instructions and at no call.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub addresses: BTreeSet<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Effect {
    /// Nodes in different groups cannot talk. A node in no group reaches everyone.
    Partition {
        groups: Vec<Vec<String>>,
        /// Only packets from an earlier group to a later one are dropped.
        #[serde(default)]
        one_way: bool,
        /// The groups stand in a ring, and those up to this many places apart still talk.
        #[serde(default)]
        ring_reach: u32,
    },
    Delay {
        traffic: Traffic,
        distribution: Distribution,
        delay_ns_min: u64,
        delay_ns_max: u64,
    },
    /// Each packet has these odds of starting a run of `burst_packets` losses.
    Loss {
        traffic: Traffic,
        odds: Odds,
        burst_packets: u32,
    },
    Duplicate {
        traffic: Traffic,
        odds: Odds,
    },
    Reorder {
        traffic: Traffic,
        odds: Odds,
        delay_ns_max: u64,
    },
    Clog {
        traffic: Traffic,
    },
    Bandwidth {
        traffic: Traffic,
        bytes_per_second: u64,
    },
    Reset {
        traffic: Traffic,
    },
    Corrupt {
        traffic: Traffic,
        odds: Odds,
    },

    /// Ends every process. Each node restarts, with all that it wrote, when the fault ends.
    Kill {
        nodes: Vec<String>,
    },
    /// Sends SIGTERM, and kills what is left after the grace period.
    Stop {
        nodes: Vec<String>,
        grace_ns: u64,
    },
    /// As `Kill`, but peers hear nothing and what was not durable is at risk.
    Power {
        nodes: Vec<String>,
    },
    /// Freezes the processes. The network stack keeps answering.
    Pause {
        nodes: Vec<String>,
        /// The TCP data that came meanwhile reaches them piece by piece, over at most this long.
        #[serde(default)]
        catch_up_ns: u64,
    },
    /// Freezes whichever thread runs once the node has run this many more instructions.
    ThreadPause {
        nodes: Vec<String>,
        after_instructions: u64,
        /// In place of that, threads are held again and again for as long as the fault lasts.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        jitter: Option<Jitter>,
    },
    /// Leaves the processor this much of its speed, from 1 to 100.
    Throttle {
        nodes: Vec<String>,
        percent: u32,
    },
    /// Past the limit, a request for memory fails, or with `kills`, the largest process dies.
    Memory {
        nodes: Vec<String>,
        limit: MemoryLimit,
        kills: bool,
    },

    /// Each access takes this much longer. With no delay, it stalls until the fault ends.
    DiskSlow {
        nodes: Vec<String>,
        access: DiskAccess,
        delay_ns: Option<u64>,
    },
    DiskError {
        nodes: Vec<String>,
        access: DiskAccess,
        odds: Odds,
    },
    /// Files under `path` can grow by `free_bytes` in all.
    DiskFull {
        nodes: Vec<String>,
        path: String,
        free_bytes: u64,
    },
    /// As `Power`, and the node comes back with a new disk.
    DiskLoss {
        nodes: Vec<String>,
    },
    /// Flips bits, for good, in files under `path` that guests wrote.
    BitRot {
        nodes: Vec<String>,
        path: String,
        bits: u32,
    },

    /// Steps the wall clock, and steps it back when the fault ends.
    ClockJump {
        nodes: Vec<String>,
        offset_ns: i64,
    },
    /// Both clocks run fast or slow. When the fault ends, the wall clock is set right.
    ClockDrift {
        nodes: Vec<String>,
        parts_per_million: i32,
    },

    /// Runs a command of the project's own on each node that is up.
    Command {
        nodes: Vec<String>,
        #[serde(flatten)]
        command: Command,
    },
}

/// Both are for `sh -c`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Command {
    pub run: String,
    /// This runs when the fault ends.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undo: Option<String>,
}

/// The packets between any of `nodes` and any of `peers`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Traffic {
    pub nodes: Vec<String>,
    /// If empty, every other node.
    pub peers: Vec<String>,
    pub direction: Direction,
    pub connections: Connections,
}

/// The direction of traffic, as a fault's `nodes` see it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Direction {
    Both,
    Out,
    In,
}

/// It counts a node's private writable mappings, touched or not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MemoryLimit {
    TotalBytes(u64),
    /// On top of what the node has when the fault starts.
    HeadroomBytes(u64),
}

/// Some operations on the files under a path.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DiskAccess {
    /// Absolute; `/` is the whole disk.
    pub path: String,
    pub operations: Vec<DiskOperation>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DiskOperation {
    Read,
    Write,
    Fsync,
}

/// How much of what was never synced a power cut may take.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Durability {
    /// Only what POSIX promises.
    Strict,
    /// What Linux's journalling file systems promise.
    #[default]
    Standard,
    /// Changes reach the disk whole and in order.
    Gentle,
}

/// The shorter way round a ring of `size` places.
pub(crate) fn places_apart(a: usize, b: usize, size: usize) -> usize {
    a.abs_diff(b).min(size - a.abs_diff(b))
}

impl Effect {
    pub fn kind(&self) -> FaultKind {
        match self {
            Self::Partition { .. } => FaultKind::Partition,
            Self::Delay { .. } => FaultKind::Delay,
            Self::Loss { .. } => FaultKind::Loss,
            Self::Duplicate { .. } => FaultKind::Duplicate,
            Self::Reorder { .. } => FaultKind::Reorder,
            Self::Clog { .. } => FaultKind::Clog,
            Self::Bandwidth { .. } => FaultKind::Bandwidth,
            Self::Reset { .. } => FaultKind::Reset,
            Self::Corrupt { .. } => FaultKind::Corrupt,
            Self::Kill { .. } => FaultKind::Kill,
            Self::Stop { .. } => FaultKind::Stop,
            Self::Power { .. } => FaultKind::Power,
            Self::Pause { .. } => FaultKind::Pause,
            Self::ThreadPause { .. } => FaultKind::ThreadPause,
            Self::Throttle { .. } => FaultKind::Throttle,
            Self::Memory { .. } => FaultKind::Memory,
            Self::DiskSlow { .. } => FaultKind::DiskSlow,
            Self::DiskError { .. } => FaultKind::DiskError,
            Self::DiskFull { .. } => FaultKind::DiskFull,
            Self::DiskLoss { .. } => FaultKind::DiskLoss,
            Self::BitRot { .. } => FaultKind::BitRot,
            Self::ClockJump { .. } => FaultKind::ClockJump,
            Self::ClockDrift { .. } => FaultKind::ClockDrift,
            Self::Command { .. } => FaultKind::Command,
        }
    }

    /// The packets that a network fault other than a partition touches.
    pub fn traffic(&self) -> Option<&Traffic> {
        match self {
            Self::Delay { traffic, .. }
            | Self::Loss { traffic, .. }
            | Self::Duplicate { traffic, .. }
            | Self::Reorder { traffic, .. }
            | Self::Clog { traffic }
            | Self::Bandwidth { traffic, .. }
            | Self::Reset { traffic }
            | Self::Corrupt { traffic, .. } => Some(traffic),
            _ => None,
        }
    }

    /// The nodes that a node, disk or clock fault hits. A network fault has none.
    pub fn victims(&self) -> &[String] {
        match self {
            Self::Kill { nodes }
            | Self::Stop { nodes, .. }
            | Self::Power { nodes }
            | Self::Pause { nodes, .. }
            | Self::ThreadPause { nodes, .. }
            | Self::Throttle { nodes, .. }
            | Self::Memory { nodes, .. }
            | Self::DiskSlow { nodes, .. }
            | Self::DiskError { nodes, .. }
            | Self::DiskFull { nodes, .. }
            | Self::DiskLoss { nodes }
            | Self::BitRot { nodes, .. }
            | Self::ClockJump { nodes, .. }
            | Self::ClockDrift { nodes, .. }
            | Self::Command { nodes, .. } => nodes,
            _ => &[],
        }
    }

    /// Every node that the effect names.
    pub fn nodes(&self) -> Vec<&str> {
        let names: Vec<_> = match (self, self.traffic()) {
            (Self::Partition { groups, .. }, _) => groups.iter().flatten().collect(),
            (_, Some(Traffic { nodes, peers, .. })) => {
                nodes.iter().chain(peers.iter().filter(|peer| !nodes.contains(peer))).collect()
            }
            _ => self.victims().iter().collect(),
        };
        names.into_iter().map(String::as_str).collect()
    }

    /// Each place where it names a node.
    pub fn nodes_mut(&mut self) -> Vec<&mut String> {
        match self {
            Self::Partition { groups, .. } => groups.iter_mut().flatten().collect(),
            Self::Delay { traffic, .. }
            | Self::Loss { traffic, .. }
            | Self::Duplicate { traffic, .. }
            | Self::Reorder { traffic, .. }
            | Self::Clog { traffic }
            | Self::Bandwidth { traffic, .. }
            | Self::Reset { traffic }
            | Self::Corrupt { traffic, .. } => {
                traffic.nodes.iter_mut().chain(&mut traffic.peers).collect()
            }
            Self::Kill { nodes }
            | Self::Stop { nodes, .. }
            | Self::Power { nodes }
            | Self::Pause { nodes, .. }
            | Self::ThreadPause { nodes, .. }
            | Self::Throttle { nodes, .. }
            | Self::Memory { nodes, .. }
            | Self::DiskSlow { nodes, .. }
            | Self::DiskError { nodes, .. }
            | Self::DiskFull { nodes, .. }
            | Self::DiskLoss { nodes }
            | Self::BitRot { nodes, .. }
            | Self::ClockJump { nodes, .. }
            | Self::ClockDrift { nodes, .. }
            | Self::Command { nodes, .. } => nodes.iter_mut().collect(),
        }
    }

    /// Whether its victims run nothing while it holds.
    pub fn takes_down(&self) -> bool {
        self.kind().takes_down()
    }

    /// Whether it touches the packets that `from` sends to `to`.
    pub fn touches_link(&self, from: &str, to: &str) -> bool {
        let has = |names: &[String], name: &str| names.iter().any(|each| each == name);
        if let Self::Partition { groups, one_way, ring_reach } = self {
            let place = |name| groups.iter().position(|group| has(group, name));
            let Some((from, to)) = place(from).zip(place(to)) else { return false };
            let apart = places_apart(from, to, groups.len());
            return apart > *ring_reach as usize && (!one_way || from < to);
        }
        let Some(Traffic { nodes, peers, direction, .. }) = self.traffic() else { return false };
        let joins = |node, peer| has(nodes, node) && (peers.is_empty() || has(peers, peer));
        match direction {
            Direction::Both => joins(from, to) || joins(to, from),
            Direction::Out => joins(from, to),
            Direction::In => joins(to, from),
        }
    }

    /// Whether both take the same node down, or do the same to it, and so are not planned at once.
    pub(crate) fn excludes(&self, other: &Self) -> bool {
        (self.kind() == other.kind() || self.takes_down() && other.takes_down())
            && self.victims().iter().any(|node| other.victims().contains(node))
    }
}
