//! Which changes are durable without anyone having synced their own file.

use std::collections::BTreeMap;

use elsewhen_faults::Durability;

use crate::base::clock::SECOND_NS;
use crate::base::id::NodeId;

/// ext4 commits its journal this often.
pub const COMMIT_INTERVAL_NS: u64 = 5 * SECOND_NS;
/// Linux writes a page back once it has been dirty for 30 s, and looks every 5 s.
const WRITEBACK_NS: u64 = 35 * SECOND_NS;

/// Who made a change, on which file system, and when.
#[derive(Clone, Copy)]
pub struct Stamp {
    pub node: NodeId,
    pub device: u64,
    pub time_ns: u64,
    pub sequence: u64,
}

/// The sequence numbers that syncs have reached. A node has one journal for all of its file
/// systems, and a sync on a shared volume also covers what other nodes did there.
#[derive(Default)]
struct Marks {
    by_node: BTreeMap<NodeId, u64>,
    by_device: BTreeMap<u64, u64>,
}

impl Marks {
    fn raise(&mut self, to: Stamp) {
        for mark in
            [self.by_node.entry(to.node).or_default(), self.by_device.entry(to.device).or_default()]
        {
            *mark = to.sequence.max(*mark);
        }
    }

    fn cover(&self, stamp: Stamp) -> bool {
        let marks = [self.by_node.get(&stamp.node), self.by_device.get(&stamp.device)];
        marks.into_iter().flatten().any(|&mark| stamp.sequence <= mark)
    }
}

#[derive(Default)]
pub struct Horizon {
    pub durability: Durability,
    /// Metadata is durable up to these.
    committed: Marks,
    /// Everything is durable up to these.
    synced: Marks,
}

impl Horizon {
    pub fn keeps_metadata(&self, stamp: Stamp, now_ns: u64) -> bool {
        self.has_aged(stamp, COMMIT_INTERVAL_NS, now_ns)
            || self.committed.cover(stamp)
            || self.synced.cover(stamp)
    }

    pub fn keeps_data(&self, stamp: Stamp, now_ns: u64) -> bool {
        self.has_aged(stamp, WRITEBACK_NS, now_ns) || self.synced.cover(stamp)
    }

    fn has_aged(&self, stamp: Stamp, lifetime_ns: u64, now_ns: u64) -> bool {
        let age_ns = now_ns.saturating_sub(stamp.time_ns);
        match self.durability {
            Durability::Strict => false,
            Durability::Standard => age_ns >= lifetime_ns,
            Durability::Gentle => age_ns >= COMMIT_INTERVAL_NS,
        }
    }

    /// A change became durable, and with it all that the model orders before it.
    pub fn commit(&mut self, through: Stamp) {
        match self.durability {
            Durability::Strict => {}
            Durability::Standard => self.committed.raise(through),
            Durability::Gentle => self.synced.raise(through),
        }
    }

    /// Commits through a change that became durable because its log was full.
    pub fn follow(&mut self, evicted: Option<Stamp>) {
        if let Some(stamp) = evicted {
            self.commit(stamp);
        }
    }

    pub fn sync(&mut self, through: Stamp) {
        self.synced.raise(through);
    }
}
