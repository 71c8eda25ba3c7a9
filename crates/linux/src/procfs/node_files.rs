//! The files in /proc and /sys that describe a node.

use elsewhen_cpu::{FAMILY, FEATURE_FLAGS, MODEL, MODEL_NAME, PROCESSORS, STEPPING, VENDOR};
use elsewhen_net::Network;
use elsewhen_net::host::{BUFFER_BYTES, EPHEMERAL_PORTS, SOMAXCONN};
use rand::Rng;

use crate::api::spec::NodeLimits;
use crate::base::clock::{Clock, SECOND_NS, TICK_NS};
use crate::base::id::Pid;
use crate::base::identity::{FREE_MEMORY_BYTES, KERNEL_RELEASE, KERNEL_VERSION, MEMORY_BYTES};
use crate::node::Node;

/// What the text of these files comes from.
pub struct Reader<'a> {
    pub node: &'a mut Node,
    pub network: &'a Network,
    pub pid: Pid,
}

pub type NodeFile = fn(&mut Reader) -> String;

pub const FIXED_FILES: [(&str, &str); 25] = [
    ("/proc/filesystems", "nodev\tsysfs\nnodev\tproc\n\text4\n"),
    (
        "/proc/cgroups",
        "#subsys_name\thierarchy\tnum_cgroups\tenabled\ncpuset\t0\t1\t1\ncpu\t0\t1\t1\ncpuacct\t0\t1\t1\nblkio\t0\t1\t1\nmemory\t0\t1\t1\npids\t0\t1\t1\n",
    ),
    ("/proc/sys/fs/file-max", "9223372036854775807\n"),
    ("/proc/sys/fs/inotify/max_queued_events", "16384\n"),
    ("/proc/sys/kernel/threads-max", "16384\n"),
    ("/proc/sys/net/ipv4/tcp_fastopen", "0\n"),
    ("/proc/sys/net/ipv6/bindv6only", "0\n"),
    ("/proc/sys/net/ipv6/conf/all/disable_ipv6", "0\n"),
    ("/proc/sys/vm/max_map_count", "1048576\n"),
    ("/proc/sys/vm/swappiness", "0\n"),
    ("/proc/cmdline", "\n"),
    ("/proc/sys/crypto/fips_enabled", "0\n"),
    ("/proc/sys/fs/nr_open", "1048576\n"),
    ("/proc/sys/fs/pipe-max-size", "1048576\n"),
    ("/proc/sys/kernel/cap_last_cap", "40\n"),
    ("/proc/sys/kernel/ngroups_max", "65536\n"),
    ("/proc/sys/kernel/ostype", "Linux\n"),
    ("/proc/sys/kernel/pid_max", "4194304\n"),
    ("/proc/sys/vm/overcommit_memory", "1\n"),
    ("/sys/devices/system/clocksource/clocksource0/current_clocksource", "tsc\n"),
    ("/sys/devices/system/cpu/online", "0-1\n"),
    ("/sys/devices/system/cpu/possible", "0-1\n"),
    ("/sys/devices/system/cpu/present", "0-1\n"),
    ("/sys/kernel/mm/transparent_hugepage/enabled", "always madvise [never]\n"),
    ("/sys/kernel/mm/transparent_hugepage/hpage_pmd_size", "2097152\n"),
];

pub const NODE_FILES: [(&str, NodeFile); 15] = [
    ("/proc/cpuinfo", |_| (0..PROCESSORS).map(describe_processor).collect()),
    ("/proc/meminfo", |_| describe_memory()),
    ("/proc/net/if_inet6", describe_ipv6_addresses),
    ("/proc/stat", describe_activity),
    ("/proc/loadavg", |reader| {
        format!("0.00 0.00 0.00 1/{} {}\n", reader.node.threads.len(), reader.pid)
    }),
    ("/proc/uptime", |reader| {
        let ticks = reader.node.read_clock(Clock::Monotonic) / TICK_NS;
        format!("{0}.{1:02} {0}.{1:02}\n", ticks / 100, ticks % 100)
    }),
    ("/proc/version", |_| format!("Linux version {KERNEL_RELEASE} {KERNEL_VERSION}\n")),
    ("/proc/sys/kernel/hostname", |reader| format!("{}\n", reader.node.hostname)),
    ("/proc/sys/kernel/osrelease", |_| format!("{KERNEL_RELEASE}\n")),
    ("/proc/sys/kernel/random/boot_id", |reader| uuid(reader.node.boot_id)),
    ("/proc/sys/kernel/random/uuid", |reader| uuid(reader.node.entropy.random())),
    ("/proc/sys/net/core/somaxconn", |_| format!("{SOMAXCONN}\n")),
    ("/proc/sys/net/core/rmem_max", |_| format!("{BUFFER_BYTES}\n")),
    ("/proc/sys/net/core/wmem_max", |_| format!("{BUFFER_BYTES}\n")),
    ("/proc/sys/net/ipv4/ip_local_port_range", |_| {
        format!("{}\t{}\n", EPHEMERAL_PORTS.start(), EPHEMERAL_PORTS.end())
    }),
];

/// Only a node with a limit has a control group. Runtimes size their heaps and pools by it.
pub fn cgroup_files(limits: NodeLimits) -> &'static [(&'static str, NodeFile)] {
    fn or_max(limit: Option<u64>) -> String {
        limit.map_or("max".into(), |limit| limit.to_string())
    }
    const FILES: [(&str, NodeFile); 4] = [
        ("/sys/fs/cgroup/cgroup.controllers", |_| "cpu memory\n".into()),
        ("/sys/fs/cgroup/cpu.max", |reader| {
            format!(
                "{} 100000\n",
                or_max(reader.node.spec.limits.processor_percent.map(|it| it * 1000))
            )
        }),
        ("/sys/fs/cgroup/memory.max", |reader| or_max(reader.node.spec.limits.memory_bytes) + "\n"),
        ("/sys/fs/cgroup/memory.current", |_| "0\n".into()),
    ];
    if limits == NodeLimits::default() { &[] } else { &FILES }
}

/// `path` is one of `NODE_FILES` or of the node's `cgroup_files`.
pub fn text(reader: &mut Reader, path: &str) -> String {
    let mut files = NODE_FILES.iter().chain(cgroup_files(reader.node.spec.limits));
    files.find(|file| file.0 == path).map_or(String::new(), |(_, generate)| generate(reader))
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

fn describe_processor(number: u32) -> String {
    format!(
        "processor\t: {number}\nvendor_id\t: {VENDOR}\ncpu family\t: {FAMILY}\nmodel\t\t: {MODEL}\n\
         model name\t: {MODEL_NAME}\nstepping\t: {STEPPING}\ncpu MHz\t\t: 1000.000\n\
         physical id\t: 0\nsiblings\t: {PROCESSORS}\ncore id\t\t: {number}\n\
         cpu cores\t: {PROCESSORS}\nflags\t\t: {FEATURE_FLAGS}\n\n"
    )
}

fn describe_memory() -> String {
    let sizes = [
        ("MemTotal", MEMORY_BYTES),
        ("MemFree", FREE_MEMORY_BYTES),
        ("MemAvailable", FREE_MEMORY_BYTES),
    ];
    let empty =
        ["Buffers", "Cached", "SwapCached", "SwapTotal", "SwapFree", "Shmem", "SReclaimable"];
    let all =
        sizes.into_iter().chain(empty.map(|name| (name, 0))).chain([("Hugepagesize", 2 << 20)]);
    all.map(|(name, bytes)| format!("{:<16}{:>8} kB\n", format!("{name}:"), bytes >> 10)).collect()
}

fn describe_activity(reader: &mut Reader) -> String {
    let uptime_ns = reader.node.read_clock(Clock::Monotonic);
    let (busy, all) = (reader.node.busy_ns / TICK_NS, uptime_ns / TICK_NS);
    let line = |name: &str, busy: u64, all: u64| {
        format!("{name} {busy} 0 0 {} 0 0 0 0 0 0\n", all.saturating_sub(busy))
    };
    let processors = (0..PROCESSORS)
        .map(|number| line(&format!("cpu{number}"), if number == 0 { busy } else { 0 }, all));
    let boot_seconds = reader.node.clocks.reading_of(Clock::Real, 0) / SECOND_NS;
    let total = line("cpu ", busy, all * u64::from(PROCESSORS));
    format!("{total}{}btime {boot_seconds}\n", processors.collect::<String>())
}
