//! The faults that hold on a node, and what they add up to.

use elsewhen_faults::{DiskAccess, DiskOperation, Effect, MemoryLimit};

use super::Node;
use crate::FaultId;
use crate::cluster::Cluster;
use crate::wait::{ANY, Key};

/// The monotonic clock must keep going forward, however many drifts add up.
const DRIFT_PPM_MAX: i64 = 900_000;

/// Whether `path` is `folder` or lies inside it.
pub fn is_under(path: &[u8], folder: &str) -> bool {
    let rest = path.strip_prefix(folder.trim_end_matches('/').as_bytes());
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(b"/"))
}

fn covers(access: &DiskAccess, operation: DiskOperation, path: Option<&[u8]>) -> bool {
    access.operations.contains(&operation) && path.is_none_or(|path| is_under(path, &access.path))
}

impl Node {
    /// The node counts down the effect's allowances of instructions and of disk in its own copy.
    pub fn begin_fault(&mut self, cluster: &mut Cluster, id: FaultId, mut effect: Effect) {
        if let Effect::Memory { limit, .. } = &mut effect
            && let MemoryLimit::HeadroomBytes(bytes) = *limit
        {
            *limit = MemoryLimit::TotalBytes(self.memory_in_use().saturating_add(bytes));
        }
        if let Effect::Pause { catch_up_ns: 1.., .. } = effect {
            cluster.network.withhold_input(self.time_ns, self.host);
        }
        self.faults.push((id, effect));
        self.follow_faults(cluster);
        // A node that is already past its limit has nothing to refuse, but may lose a process.
        let _ = self.claim_memory(cluster, 0);
    }

    pub fn end_fault(&mut self, cluster: &mut Cluster, id: FaultId) {
        for (_, effect) in self.faults.extract_if(.., |(each, _)| *each == id) {
            if let Effect::Pause { catch_up_ns: span_ns @ 1.., .. } = effect {
                cluster.network.release_input(self.time_ns, self.host, span_ns);
            }
        }
        self.queue.release(id);
        self.follow_faults(cluster);
    }

    fn follow_faults(&mut self, cluster: &mut Cluster) {
        let (mut drift_ppm, mut jump_ns) = (0, 0_i64);
        if self.paused {
            self.queue.wake_in_any_order();
        }
        (self.paused, self.speed_percent) = (false, self.spec.limits.speed_percent());
        for (_, effect) in &self.faults {
            match *effect {
                Effect::Pause { .. } => self.paused = true,
                Effect::Throttle { percent, .. } => {
                    self.speed_percent = self.speed_percent.min(percent.into());
                }
                Effect::ClockDrift { parts_per_million: ppm, .. } => drift_ppm += i64::from(ppm),
                Effect::ClockJump { offset_ns, .. } => jump_ns = jump_ns.saturating_add(offset_ns),
                _ => {}
            }
        }
        self.adjust_clocks(cluster, drift_ppm.clamp(-DRIFT_PPM_MAX, DRIFT_PPM_MAX), jump_ns);
        cluster.waits.wake(Key::Disk(self.id), ANY);
    }

    /// Each thread pause that has yet to strike, with the instructions until it does.
    pub(super) fn thread_pauses(&mut self) -> impl Iterator<Item = (FaultId, &mut u64)> {
        self.faults.iter_mut().filter_map(|(id, effect)| match effect {
            Effect::ThreadPause { after_instructions, .. } => Some((*id, after_instructions)),
            _ => None,
        })
    }

    /// Each limit in bytes, with whether it kills.
    pub fn memory_limits(&self) -> impl Iterator<Item = (u64, bool)> {
        self.faults.iter().filter_map(|(_, effect)| match *effect {
            Effect::Memory { limit: MemoryLimit::TotalBytes(bytes), kills, .. } => {
                Some((bytes, kills))
            }
            _ => None,
        })
    }

    /// How much longer an access takes; `None` if it stalls. No `path` means the whole disk.
    pub fn disk_delay_ns(&self, operation: DiskOperation, path: Option<&[u8]>) -> Option<u64> {
        self.faults.iter().try_fold(0_u64, |sum_ns, (_, effect)| match effect {
            Effect::DiskSlow { access, delay_ns, .. } if covers(access, operation, path) => {
                Some(sum_ns.saturating_add((*delay_ns)?))
            }
            _ => Some(sum_ns),
        })
    }

    pub fn disk_fails(&mut self, operation: DiskOperation, path: &[u8]) -> bool {
        self.faults.iter().any(|(_, effect)| {
            matches!(effect, Effect::DiskError { access, odds, .. }
                if covers(access, operation, Some(path)) && odds.draw(&mut self.disk))
        })
    }

    pub fn free_disk_bytes(&self, of: &[u8]) -> u64 {
        let limits = self.faults.iter().filter_map(|(_, effect)| match effect {
            Effect::DiskFull { path, free_bytes, .. } if is_under(of, path) => Some(*free_bytes),
            _ => None,
        });
        limits.min().unwrap_or(u64::MAX)
    }

    /// A negative count gives room back.
    pub fn use_disk(&mut self, of: &[u8], bytes: i64) {
        for (_, effect) in &mut self.faults {
            if let Effect::DiskFull { path, free_bytes, .. } = effect
                && is_under(of, path)
            {
                *free_bytes = free_bytes.saturating_add_signed(-bytes);
            }
        }
    }
}
