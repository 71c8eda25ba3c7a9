//! What has reached the disk, as opposed to what has been written.
//!
//! Files always hold what guests see: the page cache. The [`Journal`] remembers how to take back
//! each change that is not yet durable, and a power cut takes some of them back. It serves the
//! whole cluster, since nodes may share a volume. docs/disk.md states the model.

pub mod access;
mod data;
mod fate;
mod flush;
mod names;
pub mod rot;

use std::collections::BTreeMap;
use std::rc::Rc;

use elsewhen_faults::Durability;

use self::data::FileLog;
use self::fate::Fate;
pub use self::flush::{Flush, Scope};
use self::names::NameLog;
pub use self::names::Slot;
use crate::clock::SECOND_NS;
use crate::fs::inode::Inode;
use crate::node::Node;
use crate::stop::*;
use crate::{Loss, NodeId};

/// ext4 commits its journal this often.
const COMMIT_INTERVAL_NS: u64 = 5 * SECOND_NS;
/// Linux writes a page back once it has been dirty for 30 s, and looks every 5 s.
const WRITEBACK_NS: u64 = 35 * SECOND_NS;

/// Who made a change, and when.
#[derive(Clone, Copy)]
struct Stamp {
    node: NodeId,
    time_ns: u64,
    sequence: u64,
}

/// Which changes are durable without anyone having synced their file.
#[derive(Default)]
struct Horizon {
    durability: Durability,
    /// For each node, the sequence number before which all that it did is durable.
    synced_before: BTreeMap<NodeId, u64>,
}

impl Horizon {
    fn has_passed(&self, stamp: Stamp, lifetime_ns: u64, now_ns: u64) -> bool {
        let lifetime_ns = match self.durability {
            Durability::Strict => u64::MAX,
            Durability::Standard => lifetime_ns,
            Durability::Gentle => COMMIT_INTERVAL_NS,
        };
        now_ns.saturating_sub(stamp.time_ns) >= lifetime_ns
            || self.synced_before.get(&stamp.node).is_some_and(|&limit| stamp.sequence < limit)
    }

    fn raise(&mut self, node: NodeId, sequence: u64) {
        let limit = self.synced_before.entry(node).or_default();
        *limit = sequence.max(*limit);
    }

    /// A change became durable because its log was full. Order may take earlier ones with it.
    fn follow(&mut self, evicted: Option<Stamp>) {
        if let Some(stamp) = evicted.filter(|_| self.durability == Durability::Gentle) {
            self.raise(stamp.node, stamp.sequence);
        }
    }
}

#[derive(Default)]
pub struct Journal {
    horizon: Horizon,
    /// By inode number.
    files: BTreeMap<u64, FileLog>,
    names: NameLog,
    next_sequence: u64,
    swept_ns: u64,
}

impl Journal {
    pub fn set_durability(&mut self, durability: Durability) {
        self.horizon.durability = durability;
    }

    fn stamp(&mut self, node: &Node) -> Stamp {
        self.next_sequence += 1;
        Stamp { node: node.id, time_ns: node.time_ns, sequence: self.next_sequence - 1 }
    }

    fn log_of(&mut self, inode: &Rc<Inode>, path: &[u8]) -> &mut FileLog {
        let log = self.files.entry(inode.id).or_insert_with(|| FileLog::new(inode));
        path.clone_into(&mut log.path);
        log
    }

    /// Turns stores through shared mappings into changes. They may be as old as the last sweep.
    fn notice_stores(&mut self) {
        for log in self.files.values_mut() {
            let evicted = log.notice_stores(0..u64::MAX, self.swept_ns, &mut self.next_sequence);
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
        self.names.commit_while(|stamp| horizon.has_passed(stamp, COMMIT_INTERVAL_NS, now_ns));
        self.files.retain(|_, log| {
            log.commit_while(|stamp| horizon.has_passed(stamp, WRITEBACK_NS, now_ns));
            log.is_needed()
        });
    }

    /// Leaves on the disk only what a power cut at this moment might, and says what is gone.
    pub fn cut(&mut self, node: &mut Node) -> Outcome<Vec<Loss>> {
        self.notice_stores();
        let (id, now_ns, horizon) = (node.id, node.time_ns, &self.horizon);
        let at_risk = |lifetime_ns| {
            move |stamp: Stamp| stamp.node == id && !horizon.has_passed(stamp, lifetime_ns, now_ns)
        };
        let (name_at_risk, data_at_risk) = (at_risk(COMMIT_INTERVAL_NS), at_risk(WRITEBACK_NS));
        let data = self.files.values().flat_map(FileLog::stamps).filter(|&it| data_at_risk(it));
        let pending = self.names.stamps().filter(|&it| name_at_risk(it)).chain(data);
        let mut fate = Fate::draw(horizon.durability, pending.collect(), &mut node.disk);

        let mut losses = self.names.cut(id, &node.mounts, &mut fate, name_at_risk);
        for log in self.files.values_mut().filter(|log| log.stamps().any(|it| it.node == id)) {
            losses.extend(log.cut(&mut fate, data_at_risk)?);
        }
        losses.extend(self.evict_unwritten_pages(id)?);
        losses.sort_by_key(|loss| loss.time_ns);
        Ok(losses)
    }

    /// Drops from the cache the pages that a node's failed syncs never wrote.
    pub fn evict_unwritten_pages(&mut self, node: NodeId) -> Outcome<Vec<Loss>> {
        let mut losses = Vec::new();
        for log in self.files.values_mut() {
            losses.extend(log.evict_unwritten_pages(node)?);
        }
        Ok(losses)
    }
}
