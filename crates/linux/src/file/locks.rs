//! Advisory locks on one inode.

use std::ops::Range;

use crate::base::id::TaskId;

#[derive(Clone, Copy, PartialEq)]
pub enum Owner {
    /// A classic `fcntl` lock.
    Process(TaskId),
    /// An `F_OFD_*` lock, by open file.
    OpenFile(u64),
    /// A `flock`, by open file. These never meet the other two kinds.
    Flock(u64),
}

#[derive(Clone)]
pub struct Lock {
    pub owner: Owner,
    pub range: Range<u64>,
    pub exclusive: bool,
}

pub const WHOLE_FILE: Range<u64> = 0..u64::MAX;

#[derive(Default)]
pub struct Locks(Vec<Lock>);

impl Locks {
    pub fn held(&self) -> &[Lock] {
        &self.0
    }

    pub fn conflict(&self, wanted: &Lock) -> Option<Lock> {
        let is_flock = |lock: &Lock| matches!(lock.owner, Owner::Flock(_));
        let conflicts = |held: &&Lock| {
            held.owner != wanted.owner
                && is_flock(held) == is_flock(wanted)
                && (held.exclusive || wanted.exclusive)
                && held.range.start < wanted.range.end
                && wanted.range.start < held.range.end
        };
        self.0.iter().find(conflicts).cloned()
    }

    /// Takes a lock that has no conflict, joining it to its owner's neighbours of the same kind.
    pub fn take(&mut self, mut lock: Lock) {
        self.release(lock.owner, lock.range.clone());
        self.0.retain(|held| {
            let joins = held.owner == lock.owner
                && held.exclusive == lock.exclusive
                && (held.range.end == lock.range.start || held.range.start == lock.range.end);
            if joins {
                lock.range =
                    held.range.start.min(lock.range.start)..held.range.end.max(lock.range.end);
            }
            !joins
        });
        self.0.push(lock);
    }

    /// Says whether the owner held anything.
    pub fn release(&mut self, owner: Owner, range: Range<u64>) -> bool {
        let own: Vec<_> = self.0.extract_if(.., |held| held.owner == owner).collect();
        for held in &own {
            let before = held.range.start..held.range.end.min(range.start);
            let after = held.range.start.max(range.end)..held.range.end;
            let kept = [before, after].into_iter().filter(|part| !part.is_empty());
            self.0.extend(kept.map(|range| Lock { range, ..*held }));
        }
        !own.is_empty()
    }
}
