//! What a verdict needs to know of the guests. None of it changes a timeline.

use super::Kernel;
use crate::api::refusal::Refusal;
use crate::base::id::{INIT, NodeId, Pid};
use crate::fs::inode::Kind;
use crate::node::deadlock::Deadlock;

impl Kernel<'_> {
    /// The refusals that may be to blame for a failure, oldest first.
    pub fn refusals(&self) -> &[Refusal] {
        &self.cluster.refusals.latest
    }

    pub fn deadlock_of(&self, node: NodeId, tid: Pid) -> Option<Deadlock> {
        self.nodes[node].deadlock_of(&self.cluster.waits, tid)
    }

    /// Whether a thread has run for seconds since its last system call.
    pub fn is_computing(&self, node: NodeId) -> bool {
        self.nodes[node].is_computing()
    }

    /// Whether a process has outlived its parent, as a daemon does.
    pub fn has_daemon(&self, node: NodeId) -> bool {
        let mut processes = self.nodes[node].processes.values();
        processes.any(|it| it.parent == INIT && !it.launched && !it.has_ended())
    }

    /// Whether a process has a TCP or UDP port on which any peer can reach it.
    pub fn is_listening(&self, node: NodeId) -> bool {
        let network = &self.cluster.network;
        let mut descriptors =
            self.nodes[node].processes.values().flat_map(|it| it.descriptors.iter());
        descriptors.any(|(_, descriptor)| {
            matches!(descriptor.file.inode.kind, Kind::Socket(socket) if network.is_serving(socket))
        })
    }
}
