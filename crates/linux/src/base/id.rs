//! The numbers by which nodes, tasks, faults and kernel objects are known.

use std::cell::Cell;
use std::rc::Rc;

/// Nodes are numbered from 0, in the order in which they were added.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(pub usize);

/// The caller's name for a fault, for as long as it holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FaultId(pub usize);

/// A process's or a thread's number on its node.
pub type Pid = i32;

/// The kernel plays `init`, as under Compose's `init: true`: it launches programs and reaps orphans.
pub const INIT: Pid = 1;

/// A thread or a process, anywhere in the cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TaskId {
    pub node: NodeId,
    pub id: Pid,
}

/// Numbers inodes, open files, devices and address spaces. All clones count together, so no number
/// is used twice in a cluster.
#[derive(Clone)]
pub struct Serials(Rc<Cell<u64>>);

impl Default for Serials {
    /// The numbers up to 15 are kept for the devices that every node has.
    fn default() -> Self {
        Self(Rc::new(Cell::new(15)))
    }
}

impl Serials {
    pub fn next(&self) -> u64 {
        self.0.update(|last| last + 1);
        self.0.get()
    }
}
