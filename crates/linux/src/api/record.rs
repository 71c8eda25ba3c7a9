//! What the kernel can record of a stretch of a timeline, to explain a failure.

use elsewhen_faults::{CallKind, TriggerEvent};
use serde::{Deserialize, Serialize};

use crate::base::id::Pid;

/// A hash. [`crate::Kernel::name_stacks`] gives its frames.
pub type StackId = u64;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Record {
    pub calls: Vec<RecordedCall>,
    pub preemptions: Vec<Preemption>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Actor {
    pub node: usize,
    pub pid: Pid,
    pub tid: Pid,
    pub name: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Verb {
    /// It has succeeded.
    Call(CallKind),
    /// It has opened a file or asked about it, with or without success.
    LookUp,
    DrawRandom,
    /// It has set off a fault.
    Trigger(TriggerEvent),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RecordedCall {
    pub time_ns: u64,
    pub actor: Actor,
    pub verb: Verb,
    /// A path as the program gave it, or a port.
    pub object: String,
    /// The node at the other end of a connection.
    pub peer: Option<usize>,
    pub bytes: u64,
    /// For a receive, when the peer sent the first of those bytes.
    pub sent_ns: Option<u64>,
    /// The name by which a fault can be aimed at it.
    pub site: Option<u64>,
    pub stack: StackId,
}

/// A thread could have run on, and another of its node ran instead.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Preemption {
    pub actor: Actor,
    pub start_ns: u64,
    /// `None` if it has not run since.
    pub end_ns: Option<u64>,
    /// It was kept from running even if the node was idle.
    pub is_held: bool,
    pub stack: StackId,
    pub races: Vec<Race>,
}

/// A preempted thread and another used the same memory, and one of them wrote.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Race {
    pub own_code: StackId,
    /// How many of the thread's accesses lie between its own and the preemption.
    pub distance: usize,
    /// Its own access came after the preemption.
    pub is_after: bool,
    pub rival: Actor,
    pub rival_code: StackId,
    pub rival_writes: bool,
    /// Either access was atomic, so the memory may be only a lock.
    pub is_atomic: bool,
}

/// A thread as it stands.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ThreadSketch {
    pub actor: Actor,
    /// Such as "waits in futex for the futex at 0x10".
    pub state: String,
    pub stack: StackId,
}
