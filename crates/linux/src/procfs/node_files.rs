//! The files in /proc and /sys that describe a node.

use elsewhen_net::Network;
use elsewhen_net::host::{BUFFER_BYTES, EPHEMERAL_PORTS, SOMAXCONN};
use rand::Rng;

use super::{activity, cgroup, descriptors, memory, processors};
use crate::base::identity::{AIO_EVENTS_MAX, KERNEL_RELEASE, KERNEL_VERSION};
use crate::base::stop::*;
use crate::node::Node;

/// What the text of these files comes from.
pub struct Reader<'a> {
    pub node: &'a mut Node,
    pub network: &'a Network,
}

pub type NodeFile = fn(&mut Reader) -> String;

pub const FIXED_FILES: &[(&str, &str)] = &[
    ("/proc/sys/net/ipv4/tcp_fastopen", "0\n"),
    ("/proc/sys/net/ipv6/bindv6only", "0\n"),
    ("/proc/sys/net/ipv6/conf/all/disable_ipv6", "0\n"),
];

const FILES: &[(&str, NodeFile)] = &[
    ("/proc/net/if_inet6", describe_ipv6_addresses),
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
    ("/proc/sys/net/core/somaxconn", |_| format!("{SOMAXCONN}\n")),
    ("/proc/sys/net/core/rmem_max", |_| format!("{BUFFER_BYTES}\n")),
    ("/proc/sys/net/core/wmem_max", |_| format!("{BUFFER_BYTES}\n")),
    ("/proc/sys/net/ipv4/ip_local_port_range", |_| {
        format!("{}\t{}\n", EPHEMERAL_PORTS.start(), EPHEMERAL_PORTS.end())
    }),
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

fn describe_ipv6_addresses(reader: &mut Reader) -> String {
    let lines = reader.network.interfaces(reader.node.host).iter().filter_map(|it| {
        let (bits, prefix) = (it.ipv6?.addr().to_bits(), it.ipv6?.prefix_len());
        let scope = if it.is_loopback() { 0x10 } else { 0 };
        Some(format!("{bits:032x} {:02x} {prefix:02x} {scope:02x} 80 {:>8}\n", it.index, it.name))
    });
    lines.collect()
}

fn uuid(bits: u128) -> String {
    format!("{}\n", uuid::Builder::from_random_bytes(bits.to_le_bytes()).into_uuid())
}
