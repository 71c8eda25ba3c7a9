//! Private pages that are kept outside a process's host mappings: those that it shares with its
//! forks, and those of a process that is parked.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::rc::{Rc, Weak};

use rangemap::RangeMap;

use super::PAGE_BYTES;
use super::pages::{memory_file, read_inside};

pub(super) type Page = [u8; PAGE_BYTES as usize];

/// Pages as they were at a fork. Each process maps them privately, so the host copies on write.
pub(super) struct Snapshot {
    pub file: File,
    /// For each page, whether it holds anything but zeros.
    filled: Vec<bool>,
}

thread_local! {
    /// The snapshots that this host process has made since it was itself forked.
    static RECENT: RefCell<Vec<Weak<Snapshot>>> = RefCell::default();
}

impl Snapshot {
    pub fn new() -> io::Result<Self> {
        Ok(Self { file: memory_file()?, filled: Vec::new() })
    }

    pub fn len(&self) -> u64 {
        self.filled.len() as u64 * PAGE_BYTES
    }

    pub fn append(&mut self, pages: &[Page]) -> io::Result<()> {
        self.filled.extend(pages.iter().map(|page| is_filled(page)));
        self.file.write_all(pages.as_flattened())
    }

    pub fn recent_bytes() -> u64 {
        RECENT.with_borrow(|all| all.iter().filter_map(Weak::upgrade).map(|it| it.len()).sum())
    }

    pub fn forget_recent() {
        RECENT.take();
    }
}

pub(super) fn is_filled(page: &[u8]) -> bool {
    page != [0; PAGE_BYTES as usize]
}

/// A copy comes before the snapshot, and both come before a region's backing.
#[derive(Clone, Default)]
pub(super) struct Saved {
    /// Only pages that are absent from the host have these.
    copies: BTreeMap<u64, Rc<Page>>,
    snapshot: Option<Rc<Snapshot>>,
    /// What to add to an address, for its offset in the snapshot.
    offsets: RangeMap<u64, u64>,
}

impl Saved {
    pub fn keep(&mut self, address: u64, page: &Page) {
        self.copies.insert(address, Rc::new(*page));
    }

    pub fn copy_mut(&mut self, address: u64) -> Option<&mut Page> {
        self.copies.get_mut(&address).map(Rc::make_mut)
    }

    pub fn copies(&self, range: Range<u64>) -> impl Iterator<Item = (u64, &Page)> {
        self.copies.range(range).map(|(&address, page)| (address, &**page))
    }

    pub fn take_copies(&mut self, range: Range<u64>) -> Vec<(u64, Rc<Page>)> {
        self.copies.extract_if(range, |_, _| true).collect()
    }

    /// The parts of `range` that the snapshot holds, each with its place there.
    pub fn in_snapshot(&self, range: Range<u64>) -> Vec<(Range<u64>, &File, u64)> {
        let Some(snapshot) = &self.snapshot else { return Vec::new() };
        let parts = self.offsets.overlapping(&range).map(|(whole, &distance)| {
            let part = whole.start.max(range.start)..whole.end.min(range.end);
            (part.clone(), &snapshot.file, part.start.wrapping_add(distance))
        });
        parts.collect()
    }

    /// How many host mappings the snapshot takes.
    pub fn snapshot_parts(&self) -> usize {
        self.offsets.len()
    }

    pub fn is_filled_in_snapshot(&self, address: u64) -> bool {
        let place = self.snapshot.as_ref().zip(self.offsets.get(&address));
        place.is_some_and(|(snapshot, &distance)| {
            snapshot.filled[(address.wrapping_add(distance) / PAGE_BYTES) as usize]
        })
    }

    /// Reads bytes within one page, and says whether that page is here.
    pub fn read(&self, address: u64, buffer: &mut [u8]) -> bool {
        let within = address % PAGE_BYTES;
        if let Some(page) = self.copies.get(&(address - within)) {
            buffer.copy_from_slice(&page[within as usize..][..buffer.len()]);
        } else if let Some((snapshot, &distance)) =
            self.snapshot.as_ref().zip(self.offsets.get(&address))
        {
            read_inside(&snapshot.file, address.wrapping_add(distance), buffer);
        } else {
            return false;
        }
        true
    }

    /// `snapshot` holds `runs` one after the other.
    pub fn replace_snapshot(&mut self, snapshot: Snapshot, runs: &[Range<u64>]) {
        let mut offset = 0_u64;
        self.offsets.clear();
        for run in runs {
            self.offsets.insert(run.clone(), offset.wrapping_sub(run.start));
            offset += run.end - run.start;
        }
        let snapshot = self.snapshot.insert(Rc::new(snapshot));
        RECENT.with_borrow_mut(|all| {
            all.retain(|it| it.strong_count() > 0);
            all.push(Rc::downgrade(snapshot));
        });
    }

    pub fn forget(&mut self, range: Range<u64>) {
        self.take_copies(range.clone());
        self.leave_snapshot(range);
    }

    pub fn leave_snapshot(&mut self, range: Range<u64>) {
        if self.snapshot.is_some() && !range.is_empty() {
            self.offsets.remove(range);
            self.snapshot.take_if(|_| self.offsets.is_empty());
        }
    }

    /// The two ranges must not overlap.
    pub fn relocate(&mut self, from: Range<u64>, to: u64) {
        let moved = |address: u64| address - from.start + to;
        for (address, page) in self.take_copies(from.clone()) {
            self.copies.insert(moved(address), page);
        }
        let parts = self.in_snapshot(from.clone()).into_iter();
        for (part, offset) in parts.map(|(part, _, offset)| (part, offset)).collect::<Vec<_>>() {
            let start = moved(part.start);
            self.offsets.insert(start..moved(part.end), offset.wrapping_sub(start));
        }
        self.leave_snapshot(from);
    }
}
