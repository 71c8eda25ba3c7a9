//! The files in /proc and /sys that describe a node.

use elsewhen_net::Network;
use rand::Rng;

use super::{activity, cgroup, descriptors, memory, processors};
use crate::base::id::Pid;
use crate::base::identity::{AIO_EVENTS_MAX, KERNEL_RELEASE, KERNEL_VERSION};
use crate::base::stop::*;
use crate::node::Node;
use crate::node::neighbours::Neighbours;

/// What the text of these files comes from.
pub struct Reader<'a> {
    pub node: &'a mut Node,
    pub neighbours: Neighbours<'a>,
    pub network: &'a Network,
}

impl Reader<'_> {
    pub fn home_of(&self, id: Pid) -> &Node {
        self.neighbours.home_of(self.node, id)
    }
}

pub type NodeFile = fn(&mut Reader) -> String;

const FILES: &[(&str, NodeFile)] = &[
    ("/proc/elsewhen/faults", |Reader { node, .. }| {
        if node.time_ns < node.faults_over_ns { "on\n" } else { "over\n" }.into()
    }),
    ("/proc/locks", |reader| descriptors::locks(reader.node)),
    ("/proc/version", |_| format!("Linux version {KERNEL_RELEASE} {KERNEL_VERSION}\n")),
    ("/proc/sys/fs/aio-max-nr", |_| format!("{AIO_EVENTS_MAX}\n")),
    ("/proc/sys/fs/aio-nr", |reader| format!("{}\n", reader.node.aio.events_asked())),
    ("/proc/sys/fs/file-nr", |reader| {
        format!("{}\t0\t{}\n", descriptors::open_files(reader.node).len(), i64::MAX)
    }),
    ("/proc/sys/kernel/hostname", |reader| format!("{}\n", reader.node.hostname)),
    ("/proc/sys/kernel/osrelease", |_| format!("{KERNEL_RELEASE}\n")),
    ("/proc/sys/kernel/version", |_| format!("{KERNEL_VERSION}\n")),
    ("/proc/sys/kernel/random/boot_id", |reader| uuid(reader.node.boot_id)),
    ("/proc/sys/kernel/random/uuid", |reader| uuid(reader.node.entropy.random())),
];

/// The node's memory is counted before these are read.
const MEMORY_FILES: [&[(&str, NodeFile)]; 2] = [memory::FILES, cgroup::MEMORY_FILES];

pub fn all() -> impl Iterator<Item = &'static (&'static str, NodeFile)> {
    let others = [FILES, activity::FILES, processors::FILES, cgroup::FILES];
    others.into_iter().chain(MEMORY_FILES).flatten()
}

pub fn text(reader: &mut Reader, path: &str) -> Outcome<String> {
    if MEMORY_FILES.into_iter().flatten().any(|file| file.0 == path) {
        reader.node.measure_all()?;
    }
    let (_, generate) = all().find(|file| file.0 == path).ok_or(ENOENT)?;
    Ok(generate(reader))
}

/// A line for each name and its number, then one with zero for each of the words in `zeros`.
pub fn counters(counted: &[(&str, u64)], zeros: &str) -> String {
    let all = counted.iter().copied().chain(zeros.split_whitespace().map(|name| (name, 0)));
    all.map(|(name, count)| format!("{name} {count}\n")).collect()
}

/// The same for sizes, which are given in bytes and shown in kibibytes.
pub fn sizes(counted: &[(&str, u64)], zeros: &str) -> String {
    let all = counted.iter().copied().chain(zeros.split_whitespace().map(|name| (name, 0)));
    all.map(|(name, bytes)| format!("{:<15} {:>8} kB\n", format!("{name}:"), bytes >> 10)).collect()
}

fn uuid(bits: u128) -> String {
    format!("{}\n", uuid::Builder::from_random_bytes(bits.to_le_bytes()).into_uuid())
}
