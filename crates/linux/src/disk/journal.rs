//! The changes that are not yet durable, and what a power cut does to them.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use elsewhen_faults::Durability;

use super::attributes::AttributeLog;
use super::data::FileLog;
use super::drive::Drive;
use super::fate::{Fate, Risk, Uncommitted};
use super::horizon::{COMMIT_INTERVAL_NS, Horizon, Stamp};
use super::names::NameLog;
use super::usage::Usage;
use crate::api::event::Loss;
use crate::base::id::NodeId;
use crate::base::stop::*;
use crate::fs::inode::Inode;
use crate::fs::mounts::Mounts;

/// POSIX's two kinds of sync.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Integrity {
    /// The bytes, and the metadata that reading them needs, as `fdatasync` gives.
    Data,
    /// All metadata too, as `fsync` gives.
    File,
}

#[derive(Default)]
pub struct Journal {
    pub(super) horizon: Horizon,
    /// By inode number.
    pub(super) files: BTreeMap<u64, FileLog>,
    pub(super) names: NameLog,
    pub(super) attributes: AttributeLog,
    /// By inode number, the last change that each kind of sync must commit. ext4 keeps these as
    /// `i_sync_tid` and `i_datasync_tid`.
    pub(super) last_changes: BTreeMap<(u64, Integrity), Stamp>,
    pub(super) usage: Usage,
    pub(super) unpowered: BTreeSet<NodeId>,
    pub(super) last_sequence: u64,
    pub(super) swept_ns: u64,
}

impl Journal {
    pub fn set_durability(&mut self, durability: Durability) {
        self.horizon.durability = durability;
    }

    pub(super) fn stamp(&mut self, node: NodeId, device: u64, time_ns: u64) -> Stamp {
        self.last_sequence += 1;
        Stamp { node, device, time_ns, sequence: self.last_sequence }
    }

    pub(super) fn log_of(&mut self, inode: &Rc<Inode>, path: &[u8]) -> &mut FileLog {
        let log = self.files.entry(inode.id).or_insert_with(|| FileLog::new(inode));
        path.clone_into(&mut log.path);
        log
    }

    /// Notes a change to an inode. A change that data integrity needs, file integrity needs too.
    pub(super) fn dirty_inode(&mut self, inode: &Inode, needed_for: Integrity, stamp: Stamp) {
        self.last_changes.insert((inode.id, Integrity::File), stamp);
        if needed_for == Integrity::Data {
            self.last_changes.insert((inode.id, Integrity::Data), stamp);
        }
    }

    /// Turns stores through shared mappings into changes. They may be as old as the last sweep.
    pub(super) fn notice_stores(&mut self) {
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
        self.usage.forget_dropped();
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
    pub fn cut(
        &mut self,
        drive: &mut Drive,
        mounts: &Mounts,
        now_ns: u64,
        live_devices: &BTreeSet<u64>,
    ) -> Outcome<Vec<Loss>> {
        self.notice_stores();
        // A volume's cache is lost with the last node to hold it, whichever of them wrote to it.
        let devices = mounts.devices().filter(|it| !live_devices.contains(it)).collect();
        let Self { horizon, unpowered, .. } = self;
        let risk = Risk { horizon, now_ns, unpowered, devices };

        let metadata = self.names.stamps().chain(self.attributes.stamps());
        let metadata = metadata.filter(|&it| risk.to_metadata(it)).map(|it| it.sequence).collect();
        let mut pending = Uncommitted { metadata, ..Uncommitted::default() };
        self.files.values().for_each(|log| log.list_uncommitted(&risk, &mut pending));
        let mut fate = Fate::draw(horizon.durability, pending, &mut drive.random);

        let mut losses = self.names.cut(mounts, &mut fate, &risk);
        losses.extend(self.attributes.cut(mounts, &fate, &risk));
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
