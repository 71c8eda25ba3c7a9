//! The changes to modes, owners, times and extended attributes that are not yet durable.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::rc::{Rc, Weak};

use super::fate::{Fate, Risk};
use super::horizon::Stamp;
use crate::api::event::Loss;
use crate::fs::inode::{Attributes, Inode};
use crate::fs::mounts::Mounts;

/// Past this, the oldest changes are committed.
const CHANGES_MAX: usize = 2_000;

struct Change {
    stamp: Stamp,
    inode: Weak<Inode>,
    old: Attributes,
    old_extended: BTreeMap<Vec<u8>, Vec<u8>>,
}

#[derive(Default)]
pub struct AttributeLog {
    changes: VecDeque<Change>,
}

impl AttributeLog {
    pub fn stamps(&self) -> impl Iterator<Item = Stamp> {
        self.changes.iter().map(|change| change.stamp)
    }

    /// Notes a change that is about to be made. Returns the one that had to make room, if any did.
    pub fn record(&mut self, stamp: Stamp, inode: &Rc<Inode>) -> Option<Stamp> {
        let (old, old_extended) =
            (inode.attributes.get(), inode.extended_attributes.borrow().clone());
        self.changes.push_back(Change { stamp, inode: Rc::downgrade(inode), old, old_extended });
        let is_full = self.changes.len() > CHANGES_MAX;
        is_full.then(|| self.changes.pop_front().expect("it is full").stamp)
    }

    pub fn commit_while(&mut self, is_durable: impl Fn(Stamp) -> bool) {
        let count = self.stamps().take_while(|&stamp| is_durable(stamp)).count();
        self.changes.drain(..count);
    }

    /// Commits the changes to `inode` that came before sequence number `before`.
    pub fn sync(&mut self, inode: &Rc<Inode>, before: u64) {
        let inode = Rc::as_ptr(inode);
        self.changes.retain(|it| it.inode.as_ptr() != inode || it.stamp.sequence >= before);
    }

    pub fn cut(&mut self, mounts: &Mounts, fate: &Fate, risk: &Risk) -> Vec<Loss> {
        let (mut losses, mut kept) = (Vec::new(), BTreeSet::new());
        for Change { stamp, inode, old, old_extended } in self.changes.iter().rev() {
            let Some(inode) = inode.upgrade() else { continue };
            // An inode is written whole, so a change that is kept holds every one before it.
            if !risk.to_metadata(*stamp) || fate.commits(*stamp) || kept.contains(&inode.id) {
                kept.insert(inode.id);
                continue;
            }
            inode.attributes.update(|new| Attributes { links: new.links, ..*old });
            inode.extended_attributes.replace(old_extended.clone());
            if inode.attributes.get().links > 0 {
                losses.push(Loss {
                    time_ns: stamp.time_ns,
                    path: String::from_utf8_lossy(&mounts.path_of_directory(&inode)).into(),
                    what: "a change of its attributes was lost".into(),
                });
            }
        }
        self.changes.retain(|change| !risk.reaches(change.stamp));
        losses
    }
}
