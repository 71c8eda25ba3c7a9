//! What the simulator has refused a guest, so that a failure which follows is not the guest's.

use std::collections::BTreeSet;

use crate::base::id::{NodeId, Pid};

pub const PROCESSES: &str = "over 4,096 processes in one cluster";
pub const THREADS: &str = "over 16,384 threads and processes on one node";
pub const FILE_BYTES: &str = "over 2 GiB of written files in one cluster";
pub const FILES: &str = "over a million files in one cluster";
pub const MEMORY: &str = "over 8 GiB of memory in one process";

/// Guests choose the flags that name a refusal, so the list needs a bound.
const REFUSALS_MAX: usize = 256;

#[derive(Clone, Debug)]
pub struct Refusal {
    /// As [`crate::Kernel::unsupported`] lists it.
    pub what: String,
    pub kind: RefusalKind,
    pub node: NodeId,
    pub pid: Pid,
    pub time_ns: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub enum RefusalKind {
    /// A call or a flag, with the errno that the guest got.
    Call(i32),
    /// A file that Linux would have, with its path.
    File(String),
    Instruction,
    /// Something that has run out for other processes too.
    Resource,
}

impl RefusalKind {
    pub(crate) fn of_call(what: &str, errno: i32) -> Self {
        match what {
            PROCESSES | THREADS | FILE_BYTES | FILES => Self::Resource,
            _ => Self::Call(errno),
        }
    }
}

#[derive(Default)]
pub(crate) struct Refusals {
    /// The name of everything that was ever refused.
    pub unsupported: BTreeSet<String>,
    /// Those that may still be to blame for a failure, oldest first.
    pub latest: Vec<Refusal>,
}

impl Refusals {
    /// Keeps only the latest refusal of each thing on each node.
    pub fn add(&mut self, refusal: Refusal) {
        self.unsupported.insert(refusal.what.clone());
        self.latest.retain(|it| it.node != refusal.node || it.what != refusal.what);
        if self.latest.len() < REFUSALS_MAX || refusal.kind == RefusalKind::Resource {
            self.latest.push(refusal);
        }
    }

    /// Forgets what the chosen processes were refused. What has run out stays out for the others.
    pub fn forget(&mut self, is_chosen: impl Fn(NodeId, Pid) -> bool) {
        self.latest.retain(|it| !is_chosen(it.node, it.pid) || it.kind == RefusalKind::Resource);
    }
}
