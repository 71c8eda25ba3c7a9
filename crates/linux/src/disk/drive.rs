//! One node's drive: the faults that make it slow, full or failing.

use std::ops::Range;

use elsewhen_faults::{DiskAccess, DiskOperation, Effect};
use elsewhen_random::{Purpose, Seed, Stream};
use rand::Rng;

use crate::base::id::{FaultId, NodeId};
use crate::fs::place::is_under;

const TRANSFER_NS: Range<u64> = 20_000..400_000;

fn covers(access: &DiskAccess, operation: DiskOperation, path: Option<&[u8]>) -> bool {
    access.operations.contains(&operation) && path.is_none_or(|path| is_under(path, &access.path))
}

pub struct Drive {
    pub node: NodeId,
    /// The stream behind its latency, its errors, and what a power cut takes.
    pub random: Stream,
    faults: Vec<(FaultId, Effect)>,
}

impl Drive {
    pub fn new(node: NodeId, seed: &Seed) -> Self {
        Self { node, random: seed.stream(Purpose::Disk { node: node.0 }), faults: Vec::new() }
    }

    /// Ignores an effect that is not about disks.
    pub fn begin_fault(&mut self, id: FaultId, effect: &Effect) {
        if let Effect::DiskSlow { .. } | Effect::DiskError { .. } | Effect::DiskFull { .. } = effect
        {
            self.faults.push((id, effect.clone()));
        }
    }

    pub fn end_fault(&mut self, id: FaultId) {
        self.faults.retain(|(each, _)| *each != id);
    }

    /// How much longer an access takes; `None` if it stalls. No `path` means the whole disk.
    pub fn delay_ns(&self, operation: DiskOperation, path: Option<&[u8]>) -> Option<u64> {
        self.faults.iter().try_fold(0_u64, |sum_ns, (_, effect)| match effect {
            Effect::DiskSlow { access, delay_ns, .. } if covers(access, operation, path) => {
                Some(sum_ns.saturating_add((*delay_ns)?))
            }
            _ => Some(sum_ns),
        })
    }

    /// What an asynchronous read or write takes, if no fault slows it.
    pub fn transfer_ns(&mut self) -> u64 {
        self.random.random_range(TRANSFER_NS)
    }

    pub fn fails(&mut self, operation: DiskOperation, path: &[u8]) -> bool {
        self.faults.iter().any(|(_, effect)| {
            matches!(effect, Effect::DiskError { access, odds, .. }
                if covers(access, operation, Some(path)) && odds.draw(&mut self.random))
        })
    }

    pub fn free_bytes(&self, of: &[u8]) -> u64 {
        let limits = self.faults.iter().filter_map(|(_, effect)| match effect {
            Effect::DiskFull { path, free_bytes, .. } if is_under(of, path) => Some(*free_bytes),
            _ => None,
        });
        limits.min().unwrap_or(u64::MAX)
    }

    /// A negative count gives room back.
    pub fn use_bytes(&mut self, of: &[u8], bytes: i64) {
        for (_, effect) in &mut self.faults {
            if let Effect::DiskFull { path, free_bytes, .. } = effect
                && is_under(of, path)
            {
                *free_bytes = free_bytes.saturating_add_signed(-bytes);
            }
        }
    }
}
