//! What the inodes of /proc and /sys stand for. `procfs` gives them their entries and their text.

use crate::base::id::Pid;

#[derive(Clone, Copy)]
pub enum ProcDirectory {
    Root,
    /// Of a process or of a thread.
    Task(Pid),
    /// The same, but inside `task`, and so with no such folder of its own.
    Thread(Pid),
    Threads(Pid),
    Descriptors(Pid),
    DescriptorDetails(Pid),
}

#[derive(Clone, Copy)]
pub enum ProcFile {
    Fixed(&'static str),
    /// It is known by its path.
    OfNode(&'static str),
    /// A processor's number, and the file's name in its folder or in `topology` there.
    OfProcessor(u32, &'static str),
    /// A processor's number, the index of one of its caches, and the file's name.
    OfCache(u32, u32, &'static str),
    /// It is known by its name in the task's folder.
    OfTask(&'static str, Pid),
    OfDescriptor(Pid, i32),
    Name(Pid),
    CoreDumpFilter(Pid),
    OomScoreAdjustment(Pid),
    OfNetwork(NetworkFile),
}

/// Each is known by its path in its folder.
#[derive(Clone, Copy)]
pub enum NetworkFile {
    Table(&'static str),
    Setting(&'static str),
    /// With the interface's place among the node's.
    OfInterface(usize, &'static str),
}

impl ProcFile {
    pub fn is_writable(self) -> bool {
        matches!(self, Self::Name(_) | Self::CoreDumpFilter(_) | Self::OomScoreAdjustment(_))
    }
}
