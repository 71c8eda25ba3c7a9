//! A guest address space: its regions, and the changes that a kernel makes to them.

mod access;
mod fork;
mod guard;
mod hosting;
mod pages;
mod placement;
mod region;
mod saved;
mod span;
mod watch;

use std::cell::Cell;
use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

pub(crate) use access::{CodeRange, Origin, PIECE_BYTES};
use hosting::Hosting;
pub use hosting::{Addressing, FOOTPRINT_MAX};
pub use pages::{FrozenPages, SharedPages};
pub(crate) use placement::{CHUNK_BYTES, NEAR_BYTES};
use region::Mapping;
pub use region::{Backing, OnFork, Protection, Region};
use saved::{Saved, is_filled};
use span::PageMap;
use watch::Watch;

pub const PAGE_BYTES: u64 = 4096;
/// Guest addresses are below this. As in Linux, the last page of the 47 bits is left out.
pub const ADDRESS_LIMIT: u64 = (1 << 47) - PAGE_BYTES;
/// The addresses below this always lie together on the host, and are the cheapest to use.
pub const WINDOW_BYTES: u64 = 128 << 30;

/// The host ran out of something. That depends on the host, so it is no answer to give a guest.
#[derive(Debug, thiserror::Error)]
pub enum Exhausted {
    #[error("the memory that guests use is scattered over more addresses than the host has")]
    Addresses,
    #[error("the host refused to map guest memory (see vm.max_map_count and ulimit -v): {0}")]
    Host(#[from] io::Error),
    #[error("cannot open /proc/self/pagemap to copy guest memory: {0}")]
    PageMap(#[source] io::Error),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("bad guest address")]
pub struct BadAddress;

/// One address space. `L` is the caller's label for a region.
///
/// Ranges that are given to change it must be page-aligned and end at or below [`ADDRESS_LIMIT`].
pub struct Memory<L> {
    /// In order, and without overlap.
    mappings: Vec<Mapping<L>>,
    saved: Saved,
    hosting: Hosting,
    /// Both change when it is placed on the host.
    id: u64,
    code_stamp: u64,
    /// Where the last search of `mappings` ended. A thread's calls mostly name its stack.
    last_found: Cell<usize>,
    /// See [`SharedPages::moves`].
    moves_seen: Cell<u64>,
    watch: Watch,
    guards: guard::Guards,
}

impl<L: Clone + PartialEq> Default for Memory<L> {
    fn default() -> Self {
        Self::new()
    }
}

impl<L: Clone + PartialEq> Memory<L> {
    pub fn new() -> Self {
        Self {
            mappings: Vec::new(),
            saved: Saved::default(),
            hosting: Hosting::default(),
            id: 0,
            code_stamp: 0,
            last_found: Cell::new(0),
            moves_seen: Cell::new(SharedPages::moves()),
            watch: Watch::default(),
            guards: Default::default(),
        }
    }

    /// Maps a region in place of whatever is there.
    pub fn map(&mut self, region: Region<L>) -> Result<(), Exhausted> {
        assert_pages(&region.range());
        if let Backing::Private { offset, .. } | Backing::Shared { offset, .. } = region.backing {
            assert!(offset.is_multiple_of(PAGE_BYTES), "unaligned file offset {offset:#x}");
        }
        region.backing.allow(region.protection)?;
        if region.start < region.end {
            self.forget(region.range())?;
            self.hosting.postpone(region.range());
            self.record(region.range(), Some(Mapping::new(region)));
        }
        Ok(())
    }

    pub fn unmap(&mut self, range: Range<u64>) -> Result<(), Exhausted> {
        assert_pages(&range);
        if self.regions(range.clone()).next().is_some() {
            self.forget(range.clone())?;
            self.record(range, None);
        }
        Ok(())
    }

    /// Drops all that `range` holds beyond its backing.
    fn forget(&mut self, range: Range<u64>) -> Result<(), Exhausted> {
        self.disturb(range.clone());
        self.hosting.clear(&range)?;
        self.saved.forget(range);
        self.limit_snapshot_parts()
    }

    /// Changes the protection of whatever is mapped in `range`.
    pub fn protect(&mut self, range: Range<u64>, protection: Protection) -> Result<(), Exhausted> {
        for mut part in self.parts(&range) {
            if part.region.protection != protection {
                part.region.backing.allow(protection)?;
                self.follow_shared();
                self.disturb(part.region.range());
                for span in self.hosting.present_in(&part.region.hosted()) {
                    span.protect(protection)?;
                }
                self.hosting.postpone(part.region.range());
                part.region.protection = protection;
                part.altered |= protection.contains(Protection::WRITE);
                self.record(part.region.range(), Some(part));
            }
        }
        Ok(())
    }

    /// The size of the readable anonymous pages that are not all zero. Unlike the size of those
    /// that are resident, it does not depend on the host.
    pub fn filled_bytes(&self) -> Result<u64, Exhausted> {
        let (page_map, mut pages) = (PageMap::open()?, 0);
        for Mapping { region, .. } in self.mappings.iter().filter(|mapping| mapping.altered) {
            if !matches!(region.backing, Backing::Zero) || region.protection.is_empty() {
                continue;
            }
            let was_filled = |address| u64::from(self.saved.is_filled_in_snapshot(address));
            for (part, ..) in self.saved.in_snapshot(region.range()) {
                pages += part.step_by(PAGE_BYTES as usize).map(was_filled).sum::<u64>();
            }
            let mut count = |address, page: &saved::Page| {
                pages = pages + u64::from(is_filled(page)) - was_filled(address);
            };
            self.saved.copies(region.range()).for_each(|(address, page)| count(address, page));
            self.visit_own_pages(region.range(), &page_map, count)?;
        }
        Ok(pages * PAGE_BYTES)
    }

    /// Forgets private changes, as `MADV_DONTNEED` does.
    pub fn discard(&mut self, range: Range<u64>) -> Result<(), Exhausted> {
        self.disturb(range.clone());
        for Mapping { region, .. } in self.parts(&range).iter().filter(|part| part.has_own_pages())
        {
            let range = region.range();
            if matches!(region.backing, Backing::Zero)
                && self.saved.in_snapshot(range.clone()).is_empty()
            {
                for span in self.hosting.present_in(&range) {
                    span.advise(libc::MADV_DONTNEED)?;
                }
                self.saved.forget(range);
            } else {
                self.forget(range.clone())?;
                self.hosting.postpone(range);
            }
        }
        Ok(())
    }

    /// Moves regions and their contents in place of whatever is at `to`. The two ranges must not
    /// overlap.
    pub fn relocate(&mut self, from: Range<u64>, to: u64) -> Result<(), Exhausted> {
        let parts = self.parts(&from);
        let target = to..to.saturating_add(from.end - from.start);
        assert!(target.end <= from.start || from.end <= to, "relocating onto the same pages");
        self.disturb(from.clone());
        self.unmap(target)?;
        for mut part in parts {
            let old = part.region.range();
            part.region.start = old.start - from.start + to;
            part.region.end = old.end - from.start + to;
            let new = part.region.range();
            if !self.hosting.move_pages(&old, &new) {
                self.withdraw(old.clone(), &PageMap::open()?)?;
            }
            self.saved.relocate(old.clone(), new.start);
            self.hosting.postpone(new.clone());
            self.record(old, None);
            self.record(new, Some(part));
        }
        Ok(())
    }

    /// Maps shared regions anew if their pages have got another file. It comes before any access.
    #[inline]
    fn follow_shared(&self) {
        if self.moves_seen.get() != SharedPages::moves() {
            self.remap_shared();
        }
    }

    #[cold]
    fn remap_shared(&self) {
        let seen = self.moves_seen.replace(SharedPages::moves());
        for Mapping { region, .. } in &self.mappings {
            if matches!(&region.backing, Backing::Shared { pages, .. } if pages.has_moved_since(seen))
            {
                for span in self.hosting.present_in(&region.range()) {
                    span.map(region, region.protection).expect("it only replaces a mapping");
                }
            }
        }
    }

    /// The regions that overlap `range`, whole and in order.
    pub fn regions(&self, range: Range<u64>) -> impl DoubleEndedIterator<Item = &Region<L>> {
        self.mappings[self.overlapping(&range)].iter().map(|mapping| &mapping.region)
    }

    fn first_ending_after(&self, address: u64) -> usize {
        let last = self.mappings.get(self.last_found.get());
        if !last.is_some_and(|last| last.region.range().contains(&address)) {
            self.last_found.set(self.mappings.partition_point(|it| it.region.end <= address));
        }
        self.last_found.get()
    }

    fn overlapping(&self, range: &Range<u64>) -> Range<usize> {
        if range.is_empty() {
            return 0..0;
        }
        let end = self.mappings.partition_point(|mapping| mapping.region.start < range.end);
        self.first_ending_after(range.start)..end
    }

    /// What is mapped in `range`, cut to fit it.
    fn parts(&self, range: &Range<u64>) -> Vec<Mapping<L>> {
        assert_pages(range);
        self.mappings[self.overlapping(range)].iter().map(|whole| whole.clipped(range)).collect()
    }

    /// Notes that `range`, which is not empty, now holds `new` or nothing.
    fn record(&mut self, range: Range<u64>, new: Option<Mapping<L>>) {
        let indices = self.overlapping(&range);
        let old = &self.mappings[indices.clone()];
        if old.iter().chain(&new).any(|each| each.region.protection.contains(Protection::EXECUTE)) {
            self.code_stamp = unique_number();
        }
        let before = old.first().filter(|first| first.region.start < range.start);
        let before = before.map(|first| first.clipped(&(0..range.start)));
        let after = old.last().filter(|last| last.region.end > range.end);
        let after = after.map(|last| last.clipped(&(range.end..ADDRESS_LIMIT)));
        let index = indices.start + usize::from(before.is_some());
        self.mappings.splice(indices, [before, new, after].into_iter().flatten());
        self.merge_into_previous(index + 1);
        self.merge_into_previous(index);
    }

    fn merge_into_previous(&mut self, index: usize) {
        if (1..self.mappings.len()).contains(&index)
            && self.mappings[index - 1].continues_into(&self.mappings[index])
        {
            let next = self.mappings.remove(index);
            self.mappings[index - 1].region.end = next.region.end;
            self.mappings[index - 1].altered |= next.altered;
        }
    }
}

fn assert_pages(range: &Range<u64>) {
    let aligned = (range.start | range.end).is_multiple_of(PAGE_BYTES);
    let inside = range.start <= range.end && range.end <= ADDRESS_LIMIT;
    assert!(aligned && inside, "{range:#x?} is not a range of guest pages");
}

/// A positive number that this host process has not given out before.
fn unique_number() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}
