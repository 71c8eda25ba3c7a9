//! The changes to one file's bytes that are not yet durable.

mod cut;

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::rc::{Rc, Weak};

use elsewhen_cpu::PAGE_BYTES;

use super::Stamp;
use crate::fs::contents::{Contents, Extents};
use crate::fs::inode::Inode;
use crate::fs::layers::pages_of;
use crate::stop::*;
use crate::{Loss, NodeId};

/// Past either limit the oldest changes are written back, as Linux does when too much is dirty.
const CHANGES_MAX: usize = 10_000;
const DIRTY_BYTES_MAX: u64 = 64 << 20;

#[derive(Clone)]
pub enum Edit {
    Write(Range<u64>),
    Zero(Range<u64>),
    Resize(u64),
}

impl Edit {
    /// The bytes that it replaces or removes.
    fn range(&self) -> Range<u64> {
        match self {
            Self::Write(range) | Self::Zero(range) => range.clone(),
            Self::Resize(len) => *len..u64::MAX,
        }
    }
}

struct Change {
    stamp: Stamp,
    edit: Edit,
    old_len: u64,
    old: Extents,
}

impl Change {
    fn bytes(&self) -> u64 {
        match &self.edit {
            Edit::Write(range) => range.end - range.start,
            _ => self.old.len() as u64 * PAGE_BYTES,
        }
    }
}

pub struct FileLog {
    inode: Weak<Inode>,
    /// The name by which it was last written.
    pub path: Vec<u8>,
    changes: VecDeque<Change>,
    dirty_bytes: u64,
    /// The last node to map it shared and writable.
    pub mapper: Option<NodeId>,
    /// The pages that a failed sync marked clean without writing, with what the disk has instead.
    unwritten: BTreeMap<u64, (Stamp, Extents)>,
}

impl FileLog {
    pub fn new(inode: &Rc<Inode>) -> Self {
        Self {
            inode: Rc::downgrade(inode),
            path: Vec::new(),
            changes: VecDeque::new(),
            dirty_bytes: 0,
            mapper: None,
            unwritten: BTreeMap::new(),
        }
    }

    pub fn stamps(&self) -> impl Iterator<Item = Stamp> {
        self.changes.iter().map(|change| change.stamp)
    }

    pub fn is_needed(&self) -> bool {
        self.inode.strong_count() > 0
            && (!self.changes.is_empty() || self.mapper.is_some() || !self.unwritten.is_empty())
    }

    /// Notes an edit that is about to be made. Returns the last change that had to make room.
    pub fn record(&mut self, stamp: Stamp, edit: Edit, contents: &Contents) -> Option<Stamp> {
        let old = contents.save(edit.range());
        self.push(Change { stamp, edit, old_len: contents.len(), old })
    }

    fn push(&mut self, change: Change) -> Option<Stamp> {
        if !self.unwritten.is_empty() {
            // A page that is dirty again will be written whole.
            let pages = pages_of(&change.edit.range());
            self.unwritten.retain(|page, _| !pages.contains(page));
        }
        self.dirty_bytes += change.bytes();
        self.changes.push_back(change);
        let mut evicted = None;
        while self.changes.len() > CHANGES_MAX || self.dirty_bytes > DIRTY_BYTES_MAX {
            evicted = self.commit_oldest();
        }
        evicted
    }

    fn commit_oldest(&mut self) -> Option<Stamp> {
        let change = self.changes.pop_front()?;
        self.dirty_bytes -= change.bytes();
        Some(change.stamp)
    }

    pub fn commit_while(&mut self, is_durable: impl Fn(Stamp) -> bool) {
        while self.changes.front().is_some_and(|change| is_durable(change.stamp)) {
            self.commit_oldest();
        }
    }

    /// Records the stores that guests made in `range` through mappings, a page at a time.
    pub fn notice_stores(
        &mut self,
        range: Range<u64>,
        time_ns: u64,
        next_sequence: &mut u64,
    ) -> Option<Stamp> {
        let (node, inode) = (self.mapper?, self.inode.upgrade()?);
        let mut contents = inode.contents()?.borrow_mut();
        let mut evicted = None;
        for (range, old) in contents.take_stores(range) {
            let stamp = Stamp { node, time_ns, sequence: *next_sequence };
            *next_sequence += 1;
            let change = Change { stamp, edit: Edit::Write(range), old_len: contents.len(), old };
            evicted = self.push(change).or(evicted);
        }
        evicted
    }

    /// As Linux does when write-back fails: the dirty pages count as clean, and stay in the cache.
    pub fn abandon_dirty_pages(&mut self, contents: &mut Contents) -> Outcome<()> {
        let written = self.rewind(contents)?;
        let mut pages = BTreeMap::new();
        for change in &self.changes {
            match &change.edit {
                Edit::Write(range) => pages.extend(pages_of(range).map(|page| {
                    let on_disk = contents.save(page * PAGE_BYTES..(page + 1) * PAGE_BYTES);
                    (page, (change.stamp, on_disk))
                })),
                Edit::Zero(_) | Edit::Resize(_) => {}
            }
        }
        self.unwritten.extend(pages);
        for (change, bytes) in self.changes.iter().zip(written) {
            match &change.edit {
                Edit::Write(range) => contents.write(range.start, &bytes)?,
                Edit::Zero(range) => contents.zero(range.clone())?,
                Edit::Resize(len) => contents.set_len(*len)?,
            }
        }
        self.commit_while(|_| true);
        Ok(())
    }

    pub fn evict_unwritten_pages(&mut self, node: NodeId) -> Outcome<Vec<Loss>> {
        let Some(inode) = self.inode.upgrade() else { return Ok(Vec::new()) };
        let mut contents = inode.contents().expect("only a file has a log").borrow_mut();
        let evicted = self.unwritten.extract_if(.., |_, (stamp, _)| stamp.node == node);
        let mut losses = Vec::new();
        for (page, (stamp, on_disk)) in evicted.collect::<Vec<_>>() {
            let Range { start, end } =
                page * PAGE_BYTES..contents.len().min((page + 1) * PAGE_BYTES);
            if start < end && contents.save(start..end) != on_disk {
                contents.restore(start..end, &on_disk)?;
                let what = format!("bytes {start} to {end} were dropped by a failed sync");
                losses.push(self.loss(stamp, what));
            }
        }
        Ok(losses)
    }

    /// Takes every change back, and returns what each of them wrote.
    fn rewind(&self, contents: &mut Contents) -> Outcome<Vec<Vec<u8>>> {
        let mut written = vec![Vec::new(); self.changes.len()];
        for (change, bytes) in self.changes.iter().zip(&mut written).rev() {
            if let Edit::Write(range) = &change.edit {
                *bytes = contents.read(range.start, range.end - range.start);
            }
            contents.set_len(change.old_len)?;
            contents.restore(change.edit.range(), &change.old)?;
        }
        Ok(written)
    }

    fn loss(&self, stamp: Stamp, what: String) -> Loss {
        Loss { time_ns: stamp.time_ns, path: String::from_utf8_lossy(&self.path).into(), what }
    }
}
