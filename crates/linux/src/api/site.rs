//! The places in a program at which a search may aim a fault.

use elsewhen_faults::CallKind;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum SiteKind {
    Call(CallKind),
    /// An atomic instruction, such as locks are made of.
    Atomic,
    /// An access to memory that another thread uses too, where one of them writes.
    Conflict,
}

/// One time that a thread came to a site. All names are hashes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Occurrence {
    pub kind: SiteKind,
    /// See [`elsewhen_faults::Place::site`].
    pub site: u64,
    /// The file, the port or the stretch of code, which neighbouring sites share.
    pub object: u64,
    /// What the thread did before. It tells the uses of a site apart where a stack cannot, as in an
    /// interpreter. For a sync it has a bit for each kind of change that is at risk.
    pub variant: u64,
    pub node: usize,
    /// A trigger that is armed at this time catches it.
    pub time_ns: u64,
    /// The node was sending to its peers clearly more than any other, as a leader does.
    pub is_hub: bool,
    /// Only a project with a suite has this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub in_test: Option<InTest>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct InTest {
    /// It rises from one test of the suite to the next.
    pub number: u32,
    /// The test was waiting for an answer.
    pub is_awaited: bool,
    /// The thread was turning from one file or port to another. What it had done at the first then
    /// stands without what it was to do at the second.
    pub is_switch: bool,
}

/// An exact moment of one timeline at which a thread might be held.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct HoldPoint {
    /// A quantum begins then, so a fault that starts at this time disturbs nothing.
    pub time_ns: u64,
    /// The node runs so many instructions from there.
    pub offset: u64,
    /// The step that has the point begins at this time.
    pub step_ns: u64,
    /// Another thread is known to want the same memory. If not, only a timeout may tell.
    pub is_contested: bool,
    /// The more likely a hold is to change something, the higher this is.
    pub promise: f64,
}
