//! Write-back that ext4 starts ahead of its time. Nobody waits for it, so it makes nothing durable
//! by itself, but the next commit holds the pages.

use std::ops::Range;

use elsewhen_faults::Durability;

use super::data::Emptied;
use super::horizon::Stamp;
use super::journal::{Integrity, Journal};
use crate::base::id::NodeId;
use crate::fs::inode::Inode;

impl Journal {
    pub(super) fn write_back(
        &mut self,
        inode: &Inode,
        range: Range<u64>,
        node: NodeId,
        now_ns: u64,
    ) {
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
