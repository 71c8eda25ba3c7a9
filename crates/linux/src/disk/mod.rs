//! What has reached the disk, as opposed to what has been written.
//!
//! Files always hold what guests see: the page cache. The [`Journal`] remembers how to take back
//! each change that is not yet durable, and a power cut takes some of them back. It serves the
//! whole cluster, since nodes may share a volume. docs/disk.md states the three models.
//!
//! The standard model is ext4 as Linux 6.1 mounts it by default. Its rules come from fs/ext4:
//!
//! - Metadata joins the one running transaction, so what survives is a prefix of it
//!   (`jbd2_journal_commit_transaction` in fs/jbd2/commit.c).
//! - A sync writes the file's pages, and commits only if the inode has changed since the last
//!   commit (`ext4_sync_file` and `ext4_fsync_journal` in fsync.c). For `fdatasync`, only a change
//!   of its size or of its blocks counts (`ext4_do_update_inode` in inode.c).
//! - A new page gets its block, and counts towards the size on disk, only when it is written back.
//!   So a file grows by whole pages and whole writes (`mpage_map_and_submit_extent` in inode.c).
//! - An append to a page that has a block changes the size on disk at once (`ext4_da_write_end` in
//!   inode.c), and so does a truncation (`ext4_setattr`). The model lands such an append whole.
//! - A rename over another file first writes the new pages back (`ext4_rename` in namei.c). So does
//!   the first close after a truncation to nothing (`ext4_truncate` in inode.c, and
//!   `ext4_release_file` in file.c).

pub mod access;
mod attributes;
mod data;
pub mod direct;
mod fate;
mod flush;
mod horizon;
mod names;
pub mod rot;
mod writeback;

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use elsewhen_faults::Durability;

use self::attributes::AttributeLog;
use self::data::FileLog;
use self::fate::{Fate, Risk, Uncommitted};
pub use self::flush::{Flush, Integrity, Scope};
use self::horizon::{COMMIT_INTERVAL_NS, Horizon, Stamp};
use self::names::NameLog;
pub use self::names::Slot;
use crate::fs::inode::Inode;
use crate::node::Node;
use crate::stop::*;
use crate::{Loss, NodeId};

#[derive(Default)]
pub struct Journal {
    horizon: Horizon,
    /// By inode number.
    files: BTreeMap<u64, FileLog>,
    names: NameLog,
    attributes: AttributeLog,
    /// By inode number, the last change that each kind of sync must commit. ext4 keeps these as
    /// `i_sync_tid` and `i_datasync_tid`.
    last_changes: BTreeMap<(u64, Integrity), Stamp>,
    unpowered: BTreeSet<NodeId>,
    last_sequence: u64,
    swept_ns: u64,
}

impl Journal {
    pub fn set_durability(&mut self, durability: Durability) {
        self.horizon.durability = durability;
    }

    fn stamp(&mut self, node: NodeId, device: u64, time_ns: u64) -> Stamp {
        self.last_sequence += 1;
        Stamp { node, device, time_ns, sequence: self.last_sequence }
    }

    fn log_of(&mut self, inode: &Rc<Inode>, path: &[u8]) -> &mut FileLog {
        let log = self.files.entry(inode.id).or_insert_with(|| FileLog::new(inode));
        path.clone_into(&mut log.path);
        log
    }

    /// Notes a change to an inode. A change that data integrity needs, file integrity needs too.
    fn dirty_inode(&mut self, inode: &Inode, needed_for: Integrity, stamp: Stamp) {
        self.last_changes.insert((inode.id, Integrity::File), stamp);
        if needed_for == Integrity::Data {
            self.last_changes.insert((inode.id, Integrity::Data), stamp);
        }
    }

    /// Turns stores through shared mappings into changes. They may be as old as the last sweep.
    fn notice_stores(&mut self) {
        for log in self.files.values_mut() {
            let evicted = log.notice_stores(0..u64::MAX, self.swept_ns, &mut self.last_sequence);
            self.horizon.follow(evicted);
        }
    }

    /// Now and then, forgets what has become durable with age.
    pub fn sweep(&mut self, now_ns: u64) {
        if now_ns < self.swept_ns + COMMIT_INTERVAL_NS {
            return;
        }
        self.notice_stores();
        self.swept_ns = now_ns;
        let horizon = &self.horizon;
        let is_committed = |stamp| horizon.keeps_metadata(stamp, now_ns);
        self.names.commit_while(is_committed);
        self.attributes.commit_while(is_committed);
        let is_standard = horizon.durability == Durability::Standard;
        self.last_changes.retain(|_, stamp| is_standard && !is_committed(*stamp));
        self.files.retain(|_, log| {
            log.commit_while(|stamp| horizon.keeps_data(stamp, now_ns));
            log.is_needed()
        });
    }

    /// Comes before the node's processes end, so that closing their files writes nothing back.
    pub fn power_off(&mut self, node: NodeId) {
        self.unpowered.insert(node);
    }

    pub fn power_on(&mut self, node: NodeId) {
        self.unpowered.remove(&node);
    }

    /// Leaves on the disk only what a power cut at this moment might, and says what is gone.
    /// Changes on `live_devices` stay as they are, and stay at risk.
    pub fn cut(&mut self, node: &mut Node, live_devices: &BTreeSet<u64>) -> Outcome<Vec<Loss>> {
        self.notice_stores();
        // A volume's cache is lost with the last node to hold it, whichever of them wrote to it.
        let devices = node.mounts.devices().filter(|it| !live_devices.contains(it)).collect();
        let Self { horizon, unpowered, .. } = self;
        let risk = Risk { horizon, now_ns: node.time_ns, unpowered, devices };

        let metadata = self.names.stamps().chain(self.attributes.stamps());
        let metadata = metadata.filter(|&it| risk.to_metadata(it)).map(|it| it.sequence).collect();
        let mut pending = Uncommitted { metadata, ..Uncommitted::default() };
        self.files.values().for_each(|log| log.list_uncommitted(&risk, &mut pending));
        let mut fate = Fate::draw(horizon.durability, pending, &mut node.disk);

        let mut losses = self.names.cut(&node.mounts, &mut fate, &risk);
        losses.extend(self.attributes.cut(&node.mounts, &fate, &risk));
        for log in self.files.values_mut() {
            if log.stamps().any(|stamp| risk.reaches(stamp)) {
                losses.extend(log.cut(&mut fate, &risk)?);
            }
            log.emptied.take_if(|emptied| risk.reaches(emptied.stamp));
            losses.extend(log.evict_unwritten_pages(|stamp| risk.reaches(stamp))?);
        }
        self.last_changes.retain(|_, stamp| !risk.reaches(*stamp));
        losses.sort_by_key(|loss| loss.time_ns);
        Ok(losses)
    }

    /// Drops from the cache the pages that a node's failed syncs never wrote.
    pub fn evict_unwritten_pages(&mut self, node: NodeId) -> Outcome<Vec<Loss>> {
        let mut losses = Vec::new();
        for log in self.files.values_mut() {
            losses.extend(log.evict_unwritten_pages(|stamp| stamp.node == node)?);
        }
        Ok(losses)
    }
}
