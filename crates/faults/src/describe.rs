//! Each effect in plain words. They start with the kind's name, so that logs are easy to search.

use std::fmt::{self, Display, Formatter};

use crate::{
    Direction, DiskAccess, DiskOperation, Distribution, Effect, Jitter, MemoryLimit, Odds, Traffic,
    Unit,
};

impl Display for Effect {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{} ", self.kind())?;
        let nodes = self.victims().join(", ");
        match self {
            Self::Partition { groups, one_way, ring_reach } => {
                write_partition(f, groups, *one_way, *ring_reach)
            }
            Self::Delay { traffic, distribution, delay_ns_min, delay_ns_max } => {
                write!(f, "of packets {traffic}, by {}", time(*delay_ns_min))?;
                if delay_ns_min < delay_ns_max {
                    write!(f, " to {} ({})", time(*delay_ns_max), spread(*distribution))?;
                }
                Ok(())
            }
            Self::Loss { traffic, odds, burst_packets: burst @ 2.. } => {
                write!(f, "of {burst} packets in a row at {} of packets {traffic}", share(*odds))
            }
            Self::Loss { traffic, odds, .. } => {
                write!(f, "of {} of packets {traffic}", share(*odds))
            }
            Self::Duplicate { traffic, odds } | Self::Corrupt { traffic, odds } => {
                write!(f, "{} of packets {traffic}", share(*odds))
            }
            Self::Reorder { traffic, odds, delay_ns_max } => {
                write!(f, "{} of packets {traffic}, by up to {}", share(*odds), time(*delay_ns_max))
            }
            Self::Clog { traffic } => write!(f, "that holds packets {traffic}"),
            Self::Bandwidth { traffic, bytes_per_second } => {
                write!(f, "of {} {traffic}", Unit::BytesPerSecond.show(*bytes_per_second))
            }
            Self::Reset { traffic } => write!(f, "of connections {traffic}"),
            Self::Kill { .. } | Self::Pause { catch_up_ns: 0, .. } => f.write_str(&nodes),
            Self::Pause { catch_up_ns, .. } => {
                write!(f, "{nodes}, whose input then trickles in for up to {}", time(*catch_up_ns))
            }
            Self::Stop { grace_ns, .. } => {
                write!(f, "{nodes}: SIGTERM, then a kill after {}", time(*grace_ns))
            }
            Self::Power { .. } => write!(f, "cut on {nodes}"),
            Self::Command { command, .. } => write!(f, "on {nodes}: {}", command.run),
            Self::ThreadPause {
                jitter: Some(Jitter { odds, delay_ns_max, addresses }), ..
            } => {
                write!(f, "on {nodes}: threads freeze for up to {}, at ", time(*delay_ns_max))?;
                match addresses.len() {
                    0 => write!(
                        f,
                        "{} of the places where they use the disk or the network",
                        Unit::PartsPerMillion.show(odds.0)
                    ),
                    1 => write!(f, "one place where they share memory"),
                    count => write!(f, "{count} places where they share memory"),
                }
            }
            Self::ThreadPause { after_instructions: 0, .. } => {
                write!(f, "on {nodes}: one thread freezes")
            }
            Self::ThreadPause { after_instructions: count, .. } => {
                write!(
                    f,
                    "on {nodes}: one thread freezes, after the node has run {count} more instructions"
                )
            }
            Self::Throttle { percent, .. } => write!(f, "{nodes} to {percent}% of full speed"),
            Self::Memory { limit, kills, .. } => write_memory(f, &nodes, *limit, *kills),
            Self::DiskSlow { access, delay_ns: Some(delay_ns), .. } => {
                write!(f, "on {nodes}: each {access} takes {} longer", time(*delay_ns))
            }
            Self::DiskSlow { access, .. } => write!(f, "on {nodes}: each {access} stalls"),
            Self::DiskError { access, odds, .. } => {
                write!(f, "on {nodes}: each {access} fails, {} of the time", share(*odds))
            }
            Self::DiskFull { path, free_bytes, .. } => {
                write!(f, "on {nodes}: {} free{}", Unit::Bytes.show(*free_bytes), under(path))
            }
            Self::DiskLoss { .. } => write!(f, "on {nodes}: a power cut, then a new disk"),
            Self::BitRot { path, bits: 1, .. } => {
                write!(f, "on {nodes}: 1 bit flips{}", under(path))
            }
            Self::BitRot { path, bits, .. } => {
                write!(f, "on {nodes}: {bits} bits flip{}", under(path))
            }
            Self::ClockJump { offset_ns, .. } => {
                let way = if *offset_ns < 0 { "back" } else { "ahead" };
                write!(f, "on {nodes}: {} {way}", time(offset_ns.unsigned_abs()))
            }
            Self::ClockDrift { parts_per_million: drift, .. } => {
                let way = if *drift < 0 { "slow" } else { "fast" };
                write!(f, "on {nodes}: {} {way}", Unit::PartsPerMillion.show(drift.unsigned_abs()))
            }
        }
    }
}

fn write_partition(
    f: &mut Formatter<'_>,
    groups: &[Vec<String>],
    one_way: bool,
    ring_reach: u32,
) -> fmt::Result {
    let sides: Vec<_> = groups.iter().map(|group| group.join(", ")).collect();
    f.write_str(&sides.join(" | "))?;
    if ring_reach > 0 {
        write!(f, ", in a ring: each reaches {ring_reach} to either side")?;
    }
    if one_way {
        f.write_str(", one way: packets from left to right are dropped")?;
    }
    Ok(())
}

fn write_memory(
    f: &mut Formatter<'_>,
    nodes: &str,
    limit: MemoryLimit,
    kills: bool,
) -> fmt::Result {
    let (bytes, counted) = match limit {
        MemoryLimit::TotalBytes(bytes) => (bytes, "in all"),
        MemoryLimit::HeadroomBytes(bytes) => (bytes, "more"),
    };
    let beyond = if kills { "the largest process is killed" } else { "requests fail" };
    write!(f, "limit on {nodes}: {} {counted}, then {beyond}", Unit::Bytes.show(bytes))
}

impl Display for Traffic {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let nodes = self.nodes.join(", ");
        let peers = if self.peers.is_empty() { "any node".into() } else { self.peers.join(", ") };
        match self.direction {
            Direction::Both => write!(f, "between {nodes} and {peers}")?,
            Direction::Out => write!(f, "from {nodes} to {peers}")?,
            Direction::In => write!(f, "from {peers} to {nodes}")?,
        }
        if let Some(port) = self.connections.port {
            write!(f, ", on port {port}")?;
        }
        if self.connections.share < Odds::CERTAIN {
            write!(f, ", on {} of connections", share(self.connections.share))?;
        }
        Ok(())
    }
}

impl Display for DiskAccess {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let names = self.operations.iter().map(|operation| match operation {
            DiskOperation::Read => "read",
            DiskOperation::Write => "write",
            DiskOperation::Fsync => "fsync",
        });
        write!(f, "{}{}", names.collect::<Vec<_>>().join(" or "), under(&self.path))
    }
}

fn spread(distribution: Distribution) -> &'static str {
    match distribution {
        Distribution::Uniform => "uniform",
        Distribution::Normal => "normal",
        Distribution::Exponential => "exponential",
        Distribution::Pareto => "Pareto",
    }
}

fn under(path: &str) -> String {
    if path == "/" { String::new() } else { format!(" under {path}") }
}

fn time(ns: u64) -> String {
    Unit::Nanoseconds.show(ns)
}

fn share(odds: Odds) -> String {
    Unit::PartsPerMillion.show(odds.0)
}
