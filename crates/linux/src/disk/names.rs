//! The changes to directories that are not yet durable.
//!
//! A change never lands without those that it depends on. So whatever is lost can be taken back
//! without touching what is kept, and the tree stays a tree.

use std::collections::VecDeque;

use elsewhen_faults::Durability;

use super::fate::{Fate, Risk};
use super::horizon::Stamp;
use crate::api::event::Loss;
use crate::fs::inode::Inode;
use crate::fs::mounts::Mounts;
use crate::fs::place::Slot;

/// Past this, the oldest changes are committed.
const CHANGES_MAX: usize = 2_000;

impl Slot {
    fn names(&self, inode: &Inode) -> bool {
        self.old.iter().chain(&self.new).any(|each| each.id == inode.id)
    }

    fn take_back(&self) {
        for (inode, step) in [(&self.old, 1), (&self.new, -1)] {
            if let Some(inode) = inode {
                let mut attributes = inode.attributes.get();
                attributes.links = attributes.links.saturating_add_signed(step);
                inode.attributes.set(attributes);
            }
        }
        self.directory.set_child(&self.name, self.old.clone());
    }
}

/// One system call, which lands whole or not at all. A rename has two slots: source, then target.
struct Change {
    stamp: Stamp,
    slots: Vec<Slot>,
}

impl Change {
    fn moves_directory(&self) -> bool {
        let moved = self.slots.iter().filter_map(|slot| slot.new.as_ref());
        self.slots.len() > 1 && moved.into_iter().any(|inode| inode.is_directory())
    }

    fn depends_on(&self, earlier: &Self, is_strict: bool) -> bool {
        // POSIX lets a synced entry vanish with its directory, but a rename must not lose a file.
        let needs_parent = !is_strict || self.slots.len() > 1;
        let depends = |slot: &Slot, before: &Slot| {
            slot.directory.id == before.directory.id && slot.name == before.name
                || slot.old.iter().chain(&slot.new).any(|inode| before.names(inode))
                || needs_parent && before.names(&slot.directory)
                || slot.old.as_ref().is_some_and(|gone| gone.id == before.directory.id)
        };
        self.slots.iter().any(|slot| earlier.slots.iter().any(|before| depends(slot, before)))
            || self.moves_directory() && earlier.moves_directory()
    }

    /// Whether syncing `inode` must make it durable.
    fn concerns(&self, inode: &Inode, is_strict: bool) -> bool {
        self.slots
            .iter()
            .any(|slot| slot.directory.id == inode.id || !is_strict && slot.names(inode))
    }

    fn describe(&self, mounts: &Mounts) -> Loss {
        let path = |slot: &Slot| {
            String::from_utf8_lossy(&mounts.path_of(&slot.directory, &slot.name)).into_owned()
        };
        let last = self.slots.last().expect("a change has a slot");
        let what = match &self.slots[..] {
            [source, _] => format!("the rename from {} was lost", path(source)),
            _ if last.new.is_some() => "its creation was lost".into(),
            _ => "its removal was lost".into(),
        };
        Loss { time_ns: self.stamp.time_ns, path: path(last), what }
    }
}

#[derive(Default)]
pub struct NameLog {
    changes: VecDeque<Change>,
}

impl NameLog {
    pub fn stamps(&self) -> impl Iterator<Item = Stamp> {
        self.changes.iter().map(|change| change.stamp)
    }

    /// Returns the change that had to make room, if one did.
    pub fn record(&mut self, stamp: Stamp, slots: Vec<Slot>) -> Option<Stamp> {
        self.changes.push_back(Change { stamp, slots });
        let is_full = self.changes.len() > CHANGES_MAX;
        is_full.then(|| self.changes.pop_front().expect("it is full").stamp)
    }

    pub fn commit_while(&mut self, is_durable: impl Fn(Stamp) -> bool) {
        let count = self.stamps().take_while(|&stamp| is_durable(stamp)).count();
        self.changes.drain(..count);
    }

    pub fn is_dirty(&self, inode: &Inode, is_strict: bool) -> bool {
        self.changes.iter().any(|change| change.concerns(inode, is_strict))
    }

    /// Commits the chosen changes, and all that they depend on.
    pub fn commit(&mut self, is_chosen: impl Fn(Stamp) -> bool) {
        self.remove(self.with_dependencies(false, |change| is_chosen(change.stamp)));
    }

    /// Commits only what POSIX promises of a sync that began at sequence number `before`.
    pub fn sync_entries(&mut self, directory: &Inode, before: u64) {
        self.remove(self.with_dependencies(true, |change| {
            change.stamp.sequence < before && change.concerns(directory, true)
        }));
    }

    pub fn cut(&mut self, mounts: &Mounts, fate: &mut Fate, risk: &Risk) -> Vec<Loss> {
        let is_strict = fate.durability == Durability::Strict;
        let kept = self.with_dependencies(is_strict, |&Change { stamp, .. }| {
            !risk.to_metadata(stamp)
                || if is_strict { fate.lands(stamp) } else { fate.commits(stamp) }
        });
        let lost = || self.changes.iter().zip(&kept).filter(|(_, kept)| !**kept).map(|(it, _)| it);
        let losses = lost().map(|change| change.describe(mounts)).collect();
        lost().rev().flat_map(|change| &change.slots).for_each(Slot::take_back);

        self.remove(kept.iter().map(|kept| !kept).collect());
        self.remove(self.with_dependencies(is_strict, |change| risk.reaches(change.stamp)));
        losses
    }

    /// Marks the chosen changes, and all that they depend on.
    fn with_dependencies(
        &self,
        is_strict: bool,
        mut is_chosen: impl FnMut(&Change) -> bool,
    ) -> Vec<bool> {
        let mut marks = vec![false; self.changes.len()];
        let mut later: Vec<&Change> = Vec::new();
        for (index, change) in self.changes.iter().enumerate().rev() {
            if is_chosen(change) || later.iter().any(|it| it.depends_on(change, is_strict)) {
                marks[index] = true;
                later.push(change);
            }
        }
        marks
    }

    fn remove(&mut self, marks: Vec<bool>) {
        let mut marks = marks.into_iter();
        self.changes.retain(|_| marks.next() == Some(false));
    }
}
