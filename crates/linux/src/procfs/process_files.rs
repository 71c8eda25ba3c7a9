//! The files in /proc that describe a process or a thread.

use std::cell::Ref;
use std::ops::Range;

use super::{mappings, mounts, status};
use crate::base::id::Pid;
use crate::base::stop::*;
use crate::memory::space::AddressSpace;
use crate::node::Node;
use crate::process::Process;
use crate::process::footprint::Footprint;
use crate::process::thread::Thread;
use crate::process::usage::{Switches, Usage};

pub type ProcessFile = fn(&Subject) -> Vec<u8>;

const ALL_IDS: &[u8] = b"         0          0 4294967295\n";
const NO_ID: &[u8] = b"4294967295";

pub const PROCESS_FILES: &[(&str, ProcessFile)] = &[
    ("auxv", |subject| subject.space().map_or(Vec::new(), |space| space.auxiliary.to_vec())),
    ("cgroup", |_| b"0::/\n".to_vec()),
    ("children", |subject| subject.children()),
    ("cmdline", |subject| subject.memory(|space| space.arguments.clone())),
    ("cpuset", |_| b"/\n".to_vec()),
    ("environ", |subject| subject.memory(|space| space.environment.clone())),
    ("gid_map", |_| ALL_IDS.to_vec()),
    ("io", |subject| subject.transfers()),
    ("limits", |subject| subject.process.limits.describe().into()),
    ("loginuid", |_| NO_ID.to_vec()),
    ("maps", mappings::maps),
    ("mountinfo", |subject| mounts::in_detail(subject.node).into()),
    ("mounts", |subject| mounts::in_brief(subject.node).into()),
    ("schedstat", |subject| {
        let Switches { voluntary, involuntary } = subject.switches();
        format!("{} 0 {}\n", subject.processor_ns(), 1 + voluntary + involuntary).into()
    }),
    ("sessionid", |_| NO_ID.to_vec()),
    ("setgroups", |_| b"allow\n".to_vec()),
    ("uid_map", |_| ALL_IDS.to_vec()),
    ("wchan", |_| b"0".to_vec()),
];

/// The process's memory is counted before these are read.
pub const MEMORY_FILES: &[(&str, ProcessFile)] = &[
    ("oom_score", |subject| {
        let badness =
            subject.node.badness(subject.process.pid, subject.footprint().anonymous_bytes);
        format!("{}\n", badness.map_or(0, |badness| (1000 + badness) * 2 / 3)).into()
    }),
    ("smaps", mappings::smaps),
    ("smaps_rollup", mappings::rollup),
    ("stat", status::stat),
    ("statm", status::statm),
    ("status", status::status),
];

pub struct Subject<'a> {
    pub node: &'a Node,
    pub id: Pid,
    pub process: &'a Process,
    /// A process that has ended has none.
    pub thread: Option<&'a Thread>,
}

impl<'a> Subject<'a> {
    pub fn find(node: &'a Node, id: Pid) -> Outcome<Self> {
        let process = node.process_of(id)?;
        let thread = node.threads.get(&id).or_else(|| node.threads.get(process.threads.first()?));
        Ok(Self { node, id, process, thread })
    }

    pub fn name(&self) -> &'a [u8] {
        self.thread.map_or(b"defunct", |thread| &thread.name)
    }

    pub fn state(&self) -> &'static str {
        match self.thread {
            None => "Z (zombie)",
            Some(_) if self.process.stopped => "T (stopped)",
            Some(_) if self.node.queue.contains(self.id) => "R (running)",
            Some(_) => "S (sleeping)",
        }
    }

    pub fn space(&self) -> Option<Ref<'a, AddressSpace>> {
        self.thread.map(|thread| thread.space.borrow())
    }

    pub fn footprint(&self) -> &'a Footprint {
        &self.process.footprint
    }

    /// The first thread stands for its whole process.
    pub fn processor_ns(&self) -> u64 {
        let other = self.thread.filter(|_| self.id != self.process.pid);
        other.map_or(self.process.processor_ns, |thread| thread.processor_ns)
    }

    pub fn switches(&self) -> Switches {
        self.thread.map_or(self.process.usage.switches, |thread| thread.switches)
    }

    fn memory(&self, range: fn(&AddressSpace) -> Range<u64>) -> Vec<u8> {
        let Some(space) = self.space() else { return Vec::new() };
        let range = range(&space);
        let mut bytes = vec![0; (range.end - range.start) as usize];
        space.memory.read(range.start, &mut bytes).map(|()| bytes).unwrap_or_default()
    }

    /// They all belong to the first thread.
    fn children(&self) -> Vec<u8> {
        let children = self.node.processes.values().filter(|process| process.parent == self.id);
        children.flat_map(|child| format!("{} ", child.pid).into_bytes()).collect()
    }

    fn transfers(&self) -> Vec<u8> {
        let Usage { reads, writes, disk_writes, .. } = self.process.usage;
        format!(
            "rchar: {}\nwchar: {}\nsyscr: {}\nsyscw: {}\nread_bytes: 0\nwrite_bytes: {}\n\
             cancelled_write_bytes: 0\n",
            reads.bytes, writes.bytes, reads.calls, writes.calls, disk_writes.bytes
        )
        .into()
    }
}
