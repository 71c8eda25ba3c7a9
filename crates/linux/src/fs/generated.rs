//! What the inodes of /proc and /sys stand for. `procfs` gives them their entries and their text.

use crate::base::id::Pid;

#[derive(Clone, Copy)]
pub enum ProcDirectory {
    Root,
    /// Of a process or of a thread.
    Task(Pid),
    Threads(Pid),
    Descriptors(Pid),
}

#[derive(Clone, Copy)]
pub enum ProcFile {
    Fixed(&'static str),
    /// It is known by its path.
    OfNode(&'static str),
    /// It is known by its name in the task's folder.
    OfTask(&'static str, Pid),
    Name(Pid),
    CoreDumpFilter(Pid),
    OomScoreAdjustment(Pid),
}

impl ProcFile {
    pub fn is_writable(self) -> bool {
        matches!(self, Self::Name(_) | Self::CoreDumpFilter(_) | Self::OomScoreAdjustment(_))
    }
}
