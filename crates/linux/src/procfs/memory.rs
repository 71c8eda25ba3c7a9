//! The files that describe a node's memory. As in a container, they are about the whole machine,
//! and only the control group shows a limit.

use elsewhen_cpu::PAGE_BYTES;

use super::node_files::{NodeFile, Reader, counters, sizes};

pub const FILES: &[(&str, NodeFile)] = &[
    ("/proc/meminfo", describe_memory),
    ("/proc/vmstat", describe_pages),
    ("/sys/devices/system/node/node0/meminfo", |Reader { node, .. }| {
        let (total, free) = (node.machine_bytes(), node.free_bytes());
        let lines = sizes(&[("MemTotal", total), ("MemFree", free), ("MemUsed", total - free)], "");
        lines.lines().map(|line| format!("Node 0 {line}\n")).collect()
    }),
];

fn describe_memory(Reader { node, .. }: &mut Reader) -> String {
    let (total, free, held) = (node.machine_bytes(), node.free_bytes(), node.held_bytes());
    let pages = ["Total", "Free", "Rsvd", "Surp"]
        .map(|it| format!("HugePages_{:<9}{:>5}\n", format!("{it}:"), 0));
    [
        sizes(&[("MemTotal", total), ("MemFree", free), ("MemAvailable", free)], "Buffers Cached SwapCached"),
        sizes(&[("Active", held)], "Inactive"),
        sizes(
            &[("Active(anon)", held)],
            "Inactive(anon) Active(file) Inactive(file) Unevictable Mlocked SwapTotal SwapFree Dirty \
             Writeback",
        ),
        sizes(&[("AnonPages", held)], "Mapped Shmem KReclaimable Slab SReclaimable SUnreclaim KernelStack PageTables"),
        sizes(
            &[("CommitLimit", total / 2), ("Committed_AS", node.memory_in_use()), ("VmallocTotal", (32 << 40) - 1024)],
            "VmallocUsed VmallocChunk AnonHugePages",
        ),
        pages.concat(),
        sizes(&[("Hugepagesize", 2 << 20)], "Hugetlb"),
    ]
    .concat()
}

fn describe_pages(Reader { node, .. }: &mut Reader) -> String {
    let held = node.held_bytes() / PAGE_BYTES;
    let counted = [
        ("nr_free_pages", node.free_bytes() / PAGE_BYTES),
        ("nr_active_anon", held),
        ("nr_anon_pages", held),
        ("pgpgout", node.activity.usage.disk_writes.bytes >> 10),
        ("pgfault", node.activity.peak_bytes / PAGE_BYTES),
        ("oom_kill", node.activity.memory_kills),
    ];
    let zeros = "nr_inactive_anon nr_inactive_file nr_active_file nr_mapped nr_file_pages nr_dirty \
                 nr_writeback nr_shmem pgpgin pswpin pswpout pgmajfault";
    counters(&counted, zeros)
}
