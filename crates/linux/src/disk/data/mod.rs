//! The changes to one file's bytes that are not yet durable.

mod cut;
mod ext4;
mod posix;

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::rc::{Rc, Weak};

use elsewhen_cpu::PAGE_BYTES;

use super::horizon::Stamp;
use crate::api::event::Loss;
use crate::base::id::NodeId;
use crate::base::stop::*;
use crate::file::contents::{Contents, Extents};
use crate::file::layers::pages_of;
use crate::fs::inode::Inode;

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
    /// The pages that it is the first to write, for which the disk has no block yet.
    new_pages: Vec<Range<u64>>,
    /// When its pages were sent to the disk, if that was ahead of their time.
    written_back: Option<Stamp>,
}

impl Change {
    fn new(stamp: Stamp, edit: Edit, old: Extents, contents: &Contents) -> Self {
        let new_pages = match &edit {
            Edit::Write(range) => contents.unwritten_pages(range),
            Edit::Zero(_) | Edit::Resize(_) => Vec::new(),
        };
        Self { stamp, edit, old_len: contents.len(), old, new_pages, written_back: None }
    }

    fn fills(&self, page: u64) -> bool {
        self.new_pages.iter().any(|pages| pages.contains(&page))
    }

    fn removes_bytes(&self) -> bool {
        match self.edit {
            Edit::Write(_) => false,
            Edit::Zero(_) => true,
            Edit::Resize(len) => len < self.old_len,
        }
    }

    fn bytes(&self) -> u64 {
        match &self.edit {
            Edit::Write(range) => range.end - range.start,
            _ => self.old.len() as u64 * PAGE_BYTES,
        }
    }
}

/// A truncation to nothing, which ext4 takes for the start of a replacement.
#[derive(Clone, Copy)]
pub struct Emptied {
    pub stamp: Stamp,
    /// It cannot be taken back, so the replacement must not be either.
    pub is_durable: bool,
}

pub struct FileLog {
    inode: Weak<Inode>,
    /// The name by which it was last written.
    pub path: Vec<u8>,
    changes: VecDeque<Change>,
    dirty_bytes: u64,
    /// The last node to map it shared and writable.
    pub mapper: Option<NodeId>,
    /// Its truncation to nothing, until the next close.
    pub emptied: Option<Emptied>,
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
            emptied: None,
            unwritten: BTreeMap::new(),
        }
    }

    pub fn stamps(&self) -> impl DoubleEndedIterator<Item = Stamp> {
        self.changes.iter().map(|change| change.stamp)
    }

    pub fn is_needed(&self) -> bool {
        let is_watched = self.mapper.is_some() || self.emptied.is_some();
        self.inode.strong_count() > 0
            && (!self.changes.is_empty() || is_watched || !self.unwritten.is_empty())
    }

    /// Whether writing it back would allocate blocks.
    pub fn has_delayed_pages(&self) -> bool {
        let mut dirty = self.changes.iter().rev().take_while(|it| it.written_back.is_none());
        dirty.any(|change| !change.new_pages.is_empty())
    }

    /// Sends the changes to the disk, up to the last one that touches `range`.
    pub fn write_back(&mut self, range: &Range<u64>, stamp: Stamp) {
        let is_outside = |change: &&mut Change| {
            let Range { start, end } = change.edit.range();
            end <= range.start || range.end <= start
        };
        let dirty = self.changes.iter_mut().rev().take_while(|it| it.written_back.is_none());
        dirty.skip_while(is_outside).for_each(|change| change.written_back = Some(stamp));
    }

    /// Notes an edit that is about to be made. Returns the last change that had to make room.
    pub fn record(&mut self, stamp: Stamp, edit: Edit, contents: &Contents) -> Option<Stamp> {
        let old = contents.save(edit.range());
        self.push(Change::new(stamp, edit, old, contents))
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
        last_sequence: &mut u64,
    ) -> Option<Stamp> {
        let (node, inode) = (self.mapper?, self.inode.upgrade()?);
        let mut contents = inode.contents()?.borrow_mut();
        let mut evicted = None;
        for (range, old) in contents.take_stores(range) {
            *last_sequence += 1;
            let stamp = Stamp { node, device: inode.device, time_ns, sequence: *last_sequence };
            let change = Change::new(stamp, Edit::Write(range.clone()), old, &contents);
            contents.holes.remove(pages_of(&range));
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
                Edit::Zero(range) => contents.punch(range.clone())?,
                Edit::Resize(len) => contents.set_len(*len)?,
            }
        }
        self.commit_while(|_| true);
        Ok(())
    }

    pub fn evict_unwritten_pages(
        &mut self,
        is_chosen: impl Fn(Stamp) -> bool,
    ) -> Outcome<Vec<Loss>> {
        let Some(inode) = self.inode.upgrade() else { return Ok(Vec::new()) };
        let mut contents = inode.contents().expect("only a file has a log").borrow_mut();
        let evicted = self.unwritten.extract_if(.., |_, (stamp, _)| is_chosen(*stamp));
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
            change.new_pages.iter().for_each(|pages| contents.holes.add(pages.clone()));
        }
        Ok(written)
    }

    fn loss(&self, stamp: Stamp, what: String) -> Loss {
        Loss { time_ns: stamp.time_ns, path: String::from_utf8_lossy(&self.path).into(), what }
    }
}
