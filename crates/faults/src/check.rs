//! What the simulator takes for granted in an effect, which an edited finding may lack.

use std::collections::BTreeSet;

use crate::{DiskAccess, Effect, Jitter, MemoryLimit, Odds, Parameter, Traffic};

type Checked = Result<(), String>;

impl Effect {
    /// The error names the field. Whether the nodes exist is for the caller to check.
    pub fn check(&self) -> Checked {
        match (self, self.traffic()) {
            (Self::Partition { groups, ring_reach, .. }, _) => check_groups(groups, *ring_reach)?,
            (_, Some(traffic)) => check_traffic(traffic)?,
            _ => check_names("nodes", self.victims())?,
        }
        self.check_parameters()
    }

    fn check_parameters(&self) -> Checked {
        match self {
            Self::Delay { delay_ns_min, delay_ns_max, .. } => {
                if delay_ns_min > delay_ns_max {
                    return Err("`delay_ns_min` is above `delay_ns_max`".into());
                }
                within("delay_ns_max", *delay_ns_max, Parameter::DelayNs)
            }
            Self::Loss { odds, burst_packets, .. } => check_odds(*odds).and(within(
                "burst_packets",
                *burst_packets,
                Parameter::BurstPackets,
            )),
            Self::Duplicate { odds, .. } | Self::Corrupt { odds, .. } => check_odds(*odds),
            Self::Reorder { odds, delay_ns_max, .. } => {
                check_odds(*odds).and(within("delay_ns_max", *delay_ns_max, Parameter::DelayNs))
            }
            Self::Bandwidth { bytes_per_second, .. } => {
                within("bytes_per_second", *bytes_per_second, Parameter::BytesPerSecond)
            }
            Self::Pause { catch_up_ns, .. } => {
                within("catch_up_ns", *catch_up_ns, Parameter::CatchUpNs)
            }
            Self::Stop { grace_ns, .. } => within("grace_ns", *grace_ns, Parameter::GraceNs),
            Self::ThreadPause { jitter: Some(Jitter { odds, delay_ns_max, .. }), .. } => {
                within("odds", odds.0, Parameter::ProbabilityPpm)?;
                within("delay_ns_max", *delay_ns_max, Parameter::DelayNs)
            }
            Self::ThreadPause { after_instructions, .. } => {
                within("after_instructions", *after_instructions, Parameter::AfterInstructions)
            }
            Self::Throttle { percent, .. } => within("percent", *percent, Parameter::SpeedPercent),
            Self::Memory { limit, .. } => match *limit {
                MemoryLimit::TotalBytes(bytes) => within("limit", bytes, Parameter::LimitBytes),
                MemoryLimit::HeadroomBytes(bytes) => {
                    within("limit", bytes, Parameter::HeadroomBytes)
                }
            },
            Self::DiskSlow { access, delay_ns, .. } => check_access(access).and(within(
                "delay_ns",
                delay_ns.unwrap_or(0),
                Parameter::DelayNs,
            )),
            Self::DiskError { access, odds, .. } => check_access(access).and(check_odds(*odds)),
            Self::DiskFull { path, free_bytes, .. } => {
                check_path(path).and(within("free_bytes", *free_bytes, Parameter::FreeBytes))
            }
            Self::BitRot { path, bits, .. } => {
                check_path(path).and(within("bits", *bits, Parameter::Bits))
            }
            Self::ClockJump { offset_ns, .. } => {
                within("offset_ns", *offset_ns, Parameter::OffsetNs)
            }
            Self::ClockDrift { parts_per_million, .. } => {
                within("parts_per_million", *parts_per_million, Parameter::DriftPpm)
            }
            Self::Partition { .. }
            | Self::Clog { .. }
            | Self::Reset { .. }
            | Self::Command { .. }
            | Self::Kill { .. }
            | Self::Power { .. }
            | Self::DiskLoss { .. } => Ok(()),
        }
    }
}

fn within(field: &str, value: impl Into<i128>, parameter: Parameter) -> Checked {
    let limits = parameter.limits();
    require(limits.contains(value), || {
        format!("`{field}` must be from {} to {}", limits.min, limits.max)
    })
}

fn require(holds: bool, cause: impl FnOnce() -> String) -> Checked {
    if holds { Ok(()) } else { Err(cause()) }
}

fn check_odds(odds: Odds) -> Checked {
    within("odds", odds.0, Parameter::ProbabilityPpm)
}

fn check_names(field: &str, names: &[String]) -> Checked {
    require(!names.is_empty(), || format!("`{field}` is empty"))?;
    let mut seen = BTreeSet::new();
    let twice = names.iter().find(|&name| !seen.insert(name));
    twice.map_or(Ok(()), |name| Err(format!("`{field}` names `{name}` twice")))
}

fn check_groups(groups: &[Vec<String>], ring_reach: u32) -> Checked {
    require(groups.len() >= 2 && groups.iter().all(|group| !group.is_empty()), || {
        "`groups` needs two groups or more, none of them empty".into()
    })?;
    require((ring_reach as usize) < groups.len() / 2, || {
        "`ring_reach` is so long that nothing is cut".into()
    })?;
    check_names("groups", &groups.concat())
}

fn check_traffic(Traffic { nodes, peers, connections, .. }: &Traffic) -> Checked {
    check_names("nodes", nodes)?;
    if !peers.is_empty() {
        check_names("peers", peers)?;
    }
    require(connections.port != Some(0), || "`port` must be from 1 to 65535".into())?;
    within("share", connections.share.0, Parameter::SharePpm)
}

fn check_access(access: &DiskAccess) -> Checked {
    require(!access.operations.is_empty(), || "`operations` is empty".into())?;
    check_path(&access.path)
}

fn check_path(path: &str) -> Checked {
    let is_plain = |part: &str| !matches!(part, "" | "." | "..") && !part.contains('\0');
    let inside = path.strip_prefix('/');
    require(inside.is_some_and(|rest| rest.is_empty() || rest.split('/').all(is_plain)), || {
        "`path` must be absolute, with no `.`, `..` or spare slash".into()
    })
}
