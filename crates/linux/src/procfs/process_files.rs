//! The files in /proc that describe a process or a thread. Which pages are resident is the host's
//! business, so every such figure is 0.

use std::ops::Range;

use elsewhen_cpu::{ADDRESS_LIMIT, Backing, PAGE_BYTES, Protection, Region};

use super::node_files::cgroup_files;
use crate::base::clock::TICK_NS;
use crate::base::credentials::Ids;
use crate::base::id::Pid;
use crate::base::stop::*;
use crate::fs::inode::{MEMORY_DEVICE, PROC_DEVICE, SYS_DEVICE};
use crate::memory::space::{AddressSpace, Label};
use crate::node::Node;
use crate::process::Process;
use crate::process::thread::Thread;
use crate::signal::Action;

pub type ProcessFile = fn(&Subject) -> Vec<u8>;

pub const PROCESS_FILES: [(&str, ProcessFile); 11] = [
    ("cgroup", |_| b"0::/\n".to_vec()),
    ("cmdline", |subject| subject.memory(|space| space.arguments.clone())),
    ("environ", |subject| subject.memory(|space| space.environment.clone())),
    ("limits", |subject| subject.process.limits.describe().into()),
    ("maps", |subject| subject.maps(|_| String::new())),
    ("mountinfo", |subject| subject.mounts(true)),
    ("mounts", |subject| subject.mounts(false)),
    ("smaps", |subject| subject.maps(usage)),
    ("stat", |subject| subject.stat()),
    ("statm", |subject| format!("{} 0 0 0 0 0 0\n", subject.mapped_bytes() / PAGE_BYTES).into()),
    ("status", |subject| subject.status()),
];

pub struct Subject<'a> {
    node: &'a Node,
    id: Pid,
    process: &'a Process,
    /// A process that has ended has none.
    thread: Option<&'a Thread>,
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

    fn state(&self) -> &'static str {
        match self.thread {
            None => "Z (zombie)",
            Some(_) if self.process.stopped => "T (stopped)",
            Some(_) if self.node.queue.contains(self.id) => "R (running)",
            Some(_) => "S (sleeping)",
        }
    }

    fn mapped_bytes(&self) -> u64 {
        self.thread.map_or(0, |thread| thread.space.borrow().mapped_bytes())
    }

    fn memory(&self, range: fn(&AddressSpace) -> Range<u64>) -> Vec<u8> {
        let Some(space) = self.thread.map(|thread| thread.space.borrow()) else {
            return Vec::new();
        };
        let range = range(&space);
        let mut bytes = vec![0; (range.end - range.start) as usize];
        space.memory.read(range.start, &mut bytes).map(|()| bytes).unwrap_or_default()
    }

    fn maps(&self, details: fn(&Region<Label>) -> String) -> Vec<u8> {
        let Some(space) = self.thread.map(|thread| thread.space.borrow()) else {
            return Vec::new();
        };
        let regions = space.memory.regions(0..ADDRESS_LIMIT);
        regions.flat_map(|region| [map_line(region), details(region).into()]).flatten().collect()
    }

    fn mounts(&self, in_detail: bool) -> Vec<u8> {
        let mounts = &self.node.mounts;
        let mut all = vec![
            (
                b"/".to_vec(),
                mounts.root.device,
                "ext4",
                if self.node.spec.is_read_only { "ro" } else { "rw" },
            ),
            (b"/proc".to_vec(), PROC_DEVICE, "proc", "ro"),
            (b"/sys".to_vec(), SYS_DEVICE, "sysfs", "ro"),
            (b"/dev".to_vec(), MEMORY_DEVICE, "tmpfs", "rw"),
        ];
        all.extend(mounts.points().map(|point| {
            let mode = if mounts.is_read_only(&point.root) { "ro" } else { "rw" };
            let kind = if point.root.is_on_disk() { "ext4" } else { "tmpfs" };
            (mounts.path_of(&point.parent, &point.name), point.root.device, kind, mode)
        }));
        if !cgroup_files(self.node.spec.limits).is_empty() {
            all.push((b"/sys/fs/cgroup".to_vec(), SYS_DEVICE, "cgroup2", "ro"));
        }
        let lines = (1..).zip(all).map(|(id, (path, device, kind, mode))| {
            let path = String::from_utf8_lossy(&path).replace('\\', "\\134").replace(' ', "\\040");
            match in_detail {
                true => format!("{id} 1 0:{device} / {path} {mode} - {kind} {kind} {mode}\n"),
                false => format!("{kind} {path} {kind} {mode} 0 0\n"),
            }
        });
        lines.collect::<String>().into()
    }

    fn stat(&self) -> Vec<u8> {
        let process = self.process;
        let own_ns =
            self.thread.filter(|_| self.id != process.pid).map(|thread| thread.processor_ns);
        // By the numbers that proc(5) gives them.
        let mut fields = [0; 53];
        for (number, value) in [
            (4, process.parent.into()),
            (5, process.group.into()),
            (6, process.session.into()),
            (8, -1),
            (14, (own_ns.unwrap_or(process.processor_ns) / TICK_NS) as i64),
            (16, (process.children_processor_ns / TICK_NS) as i64),
            (18, i64::from(20 + process.settings.nice)),
            (19, process.settings.nice.into()),
            (20, process.threads.len().max(1) as i64),
            (22, (process.started_ns / TICK_NS) as i64),
            (23, self.mapped_bytes() as i64),
            (25, i64::MAX),
            (28, self.thread.map_or(0, |thread| thread.space.borrow().layout.stack_top) as i64),
            (38, process.exit_signal.into()),
        ] {
            fields[number] = value;
        }
        let numbers: Vec<_> = fields[4..].iter().map(i64::to_string).collect();
        let rest = format!(") {} {}\n", &self.state()[..1], numbers.join(" "));
        [format!("{} (", self.id).as_bytes(), self.name(), rest.as_bytes()].concat()
    }

    fn status(&self) -> Vec<u8> {
        let (process, held) = (self.process, self.process.credentials.capabilities);
        let ids =
            |Ids { real, effective, saved }| format!("{real}\t{effective}\t{saved}\t{effective}");
        let of_thread = |get: fn(&Thread) -> u64| format!("{:016x}", self.thread.map_or(0, get));
        let fields = [
            ("Umask", format!("{:04o}", process.fs.umask.get())),
            ("State", self.state().into()),
            ("Tgid", process.pid.to_string()),
            ("Pid", self.id.to_string()),
            ("PPid", process.parent.to_string()),
            ("TracerPid", "0".into()),
            ("Uid", ids(process.credentials.user)),
            ("Gid", ids(process.credentials.group)),
            ("Groups", process.credentials.groups.iter().map(|gid| format!("{gid} ")).collect()),
            ("VmSize", format!("{:>8} kB", self.mapped_bytes() >> 10)),
            ("VmRSS", format!("{:>8} kB", 0)),
            ("Threads", process.threads.len().max(1).to_string()),
            ("SigPnd", of_thread(|thread| thread.pending.set.0)),
            ("ShdPnd", format!("{:016x}", process.pending.set.0)),
            ("SigBlk", of_thread(|thread| thread.blocked.0)),
            ("SigIgn", format!("{:016x}", process.actions.matching(Action::is_ignore).0)),
            ("SigCgt", format!("{:016x}", process.actions.matching(Action::has_handler).0)),
            ("CapInh", format!("{:016x}", held.inheritable)),
            ("CapPrm", format!("{:016x}", held.permitted)),
            ("CapEff", format!("{:016x}", held.effective)),
            ("CapBnd", format!("{:016x}", held.bounding)),
            ("CapAmb", format!("{:016x}", held.ambient)),
        ];
        let lines: String =
            fields.iter().map(|(name, value)| format!("{name}:\t{value}\n")).collect();
        [b"Name:\t", self.name(), b"\n", lines.as_bytes()].concat()
    }
}

fn map_line(region: &Region<Label>) -> Vec<u8> {
    let letters = [(Protection::READ, 'r'), (Protection::WRITE, 'w'), (Protection::EXECUTE, 'x')];
    let letters =
        letters.map(|(flag, letter)| if region.protection.contains(flag) { letter } else { '-' });
    let (sharing, offset) = match region.backing {
        Backing::Zero => ('p', 0),
        Backing::Private { offset, .. } => ('p', offset),
        Backing::Shared { offset, .. } => ('s', offset),
    };
    let (inode, name): (_, &[u8]) = match &region.label {
        Label::Anonymous | Label::Unforked | Label::Wiped | Label::GrowsDown => (0, b""),
        Label::Heap => (0, b"[heap]"),
        Label::Stack => (0, b"[stack]"),
        Label::Vdso => (0, b"[vdso]"),
        Label::Vvar => (0, b"[vvar]"),
        Label::File(file) => (file.inode, &file.path),
    };
    let (start, end, letters) = (region.start, region.end, String::from_iter(letters));
    let numbers = format!("{start:08x}-{end:08x} {letters}{sharing} {offset:08x} 00:00 {inode} ");
    let width = if name.is_empty() { 0 } else { 73 };
    [format!("{numbers:width$}").as_bytes(), name, b"\n"].concat()
}

fn usage(region: &Region<Label>) -> String {
    let names =
        ["Rss", "Pss", "Shared_Clean", "Shared_Dirty", "Private_Clean", "Private_Dirty", "Swap"];
    let all = [("Size", (region.end - region.start) >> 10)]
        .into_iter()
        .chain(names.map(|name| (name, 0)));
    all.map(|(name, size)| format!("{:<16}{size:>8} kB\n", format!("{name}:"))).collect()
}
