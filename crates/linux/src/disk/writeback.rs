//! Write-back that ext4 starts ahead of its time. Nobody waits for it, so it makes nothing durable
//! by itself, but the next commit holds the pages.

use std::ops::Range;

use elsewhen_faults::Durability;

use super::{Integrity, Journal, Stamp};
use crate::NodeId;
use crate::fs::inode::Inode;
use crate::task::Task;

/// A truncation to nothing, which ext4 takes for the start of a replacement.
#[derive(Clone, Copy)]
pub struct Emptied {
    pub stamp: Stamp,
    /// It cannot be taken back, so the replacement must not be either.
    pub is_durable: bool,
}

impl Journal {
    fn write_back(&mut self, inode: &Inode, range: Range<u64>, node: NodeId, now_ns: u64) {
        if self.horizon.durability == Durability::Strict {
            return;
        }
        self.update_log(inode, range.clone(), now_ns);
        let stamp = self.stamp(node, inode.device, now_ns);
        let Some(log) = self.files.get_mut(&inode.id) else { return };
        let allocates = log.has_delayed_pages();
        log.write_back(&range, stamp);
        if allocates {
            self.dirty_inode(inode, Integrity::Data, stamp);
        }
    }

    /// `auto_da_alloc`, which leaves a file alone if all of its pages have their blocks.
    pub(super) fn allocate_delayed_pages(&mut self, inode: &Inode, node: NodeId, now_ns: u64) {
        self.update_log(inode, 0..u64::MAX, now_ns);
        if self.files.get(&inode.id).is_some_and(|log| log.has_delayed_pages()) {
            self.write_back(inode, 0..u64::MAX, node, now_ns);
        }
    }

    /// The last descriptor of an open file is gone.
    pub fn close(&mut self, inode: &Inode, now_ns: u64) {
        let emptied = self.files.get_mut(&inode.id).and_then(|log| log.emptied.take());
        let Some(Emptied { stamp: Stamp { node, .. }, is_durable }) = emptied else { return };
        if self.unpowered.contains(&node) {
            return;
        }
        self.allocate_delayed_pages(inode, node, now_ns);
        if is_durable {
            let stamp = self.stamp(node, inode.device, now_ns);
            self.horizon.commit(stamp);
        }
    }
}

impl Task<'_, '_> {
    pub fn start_writeback(&mut self, inode: &Inode, range: Range<u64>) {
        self.cluster.journal.write_back(inode, range, self.node.id, self.node.time_ns);
    }
}
