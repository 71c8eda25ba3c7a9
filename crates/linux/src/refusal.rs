//! What the simulator has refused a guest, so that a failure which follows is not the guest's.

use crate::cluster::Cluster;
use crate::task::Task;
use crate::{NodeId, Pid};

pub const PROCESSES: &str = "over 355 processes in one cluster";
pub const THREADS: &str = "over 16,384 threads and processes on one node";
pub const FILE_BYTES: &str = "over 2 GiB of written files in one cluster";
pub const FILES: &str = "over a million files in one cluster";
pub const MEMORY: &str = "over 8 GiB of memory in one process";
pub const ADDRESSES: &str = "over 128 GiB of addresses in one process";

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
    /// A mapping for which the process's addresses have no room.
    Addresses,
    /// Something that has run out for other processes too.
    Resource,
}

impl RefusalKind {
    pub(crate) fn of_call(what: &str, errno: i32) -> Self {
        match what {
            PROCESSES | THREADS | FILE_BYTES | FILES => Self::Resource,
            ADDRESSES => Self::Addresses,
            _ => Self::Call(errno),
        }
    }
}

impl Cluster<'_> {
    /// Keeps only the latest refusal of each thing on each node.
    pub fn refuse(&mut self, refusal: Refusal) {
        self.unsupported.insert(refusal.what.clone());
        self.refusals.retain(|it| it.node != refusal.node || it.what != refusal.what);
        if self.refusals.len() < REFUSALS_MAX || refusal.kind == RefusalKind::Resource {
            self.refusals.push(refusal);
        }
    }

    /// A process that ends well has done without what it was refused.
    pub fn forget_refusals(&mut self, node: NodeId, pid: Pid) {
        self.refusals
            .retain(|it| (it.node, it.pid) != (node, pid) || it.kind == RefusalKind::Resource);
    }
}

impl Task<'_, '_> {
    pub fn refuse(&mut self, what: String, kind: RefusalKind) {
        let (node, pid, time_ns) = (self.node.id, self.pid, self.now_ns());
        self.cluster.refuse(Refusal { what, kind, node, pid, time_ns });
    }
}
