//! A guest address space. Guest address `a` is host address `base + a`, inside a window of its own.

mod access;
mod guard;
mod pages;
mod region;
mod watch;
mod window;

use std::cell::Cell;
use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

pub(crate) use access::{CodeRange, Origin, PIECE_BYTES};
pub use pages::{FrozenPages, SharedPages};
use region::Mapping;
pub use region::{Backing, Protection, Region};
use watch::Watch;
pub use window::WINDOWS_MAX;
use window::{PageMap, Window};

pub const PAGE_BYTES: u64 = 4096;
/// Guest addresses are below this.
pub const ADDRESS_LIMIT: u64 = 128 << 30;

/// The host ran out of something. That depends on the host, so it is no answer to give a guest.
#[derive(Debug, thiserror::Error)]
pub enum Exhausted {
    #[error("more than {WINDOWS_MAX} guest processes exist at once")]
    Windows,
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
    window: Window,
    /// In order, and without overlap.
    mappings: Vec<Mapping<L>>,
    id: u64,
    code_stamp: u64,
    /// Where the last search of `mappings` ended. A thread's calls mostly name its stack.
    last_found: Cell<usize>,
    watch: Watch,
    guards: guard::Guards,
}

impl<L: Clone + PartialEq> Memory<L> {
    pub fn new() -> Result<Self, Exhausted> {
        let (id, watch) = (unique_number(), Watch::default());
        Ok(Self {
            window: Window::new()?,
            mappings: Vec::new(),
            id,
            code_stamp: id,
            last_found: Cell::new(0),
            watch,
            guards: Default::default(),
        })
    }

    /// Maps a region in place of whatever is there.
    pub fn map(&mut self, region: Region<L>) -> Result<(), Exhausted> {
        assert_pages(&region.range());
        if let Backing::Private { offset, .. } | Backing::Shared { offset, .. } = region.backing {
            assert!(offset.is_multiple_of(PAGE_BYTES), "unaligned file offset {offset:#x}");
        }
        if region.start < region.end {
            self.disturb(region.range());
            self.window.map(&region, region.protection)?;
            self.record(region.range(), Some(Mapping::new(region)));
        }
        Ok(())
    }

    pub fn unmap(&mut self, range: Range<u64>) -> Result<(), Exhausted> {
        assert_pages(&range);
        if self.regions(range.clone()).next().is_some() {
            self.disturb(range.clone());
            self.window.clear(&range)?;
            self.record(range, None);
        }
        Ok(())
    }

    /// Changes the protection of whatever is mapped in `range`.
    pub fn protect(&mut self, range: Range<u64>, protection: Protection) -> Result<(), Exhausted> {
        for mut part in self.parts(&range) {
            if part.region.protection != protection {
                self.disturb(part.region.range());
                self.window.protect(&part.region.hosted(), protection)?;
                part.region.protection = protection;
                part.altered |= protection.contains(Protection::WRITE);
                self.record(part.region.range(), Some(part));
            }
        }
        Ok(())
    }

    /// Replaces one label with another, wherever it is in `range`.
    pub fn relabel(&mut self, range: Range<u64>, from: &L, to: &L) {
        for mut part in self.parts(&range).into_iter().filter(|part| part.region.label == *from) {
            part.region.label = to.clone();
            self.record(part.region.range(), Some(part));
        }
    }

    /// The size of the readable anonymous pages that are not all zero. Unlike the size of those
    /// that are resident, it does not depend on the host.
    pub fn filled_bytes(&self) -> Result<u64, Exhausted> {
        let (page_map, mut page, mut bytes) = (PageMap::open()?, [0; PAGE_BYTES as usize], 0);
        for Mapping { region, .. } in self.mappings.iter().filter(|mapping| mapping.altered) {
            if matches!(region.backing, Backing::Zero) && !region.protection.is_empty() {
                let runs = page_map.own_pages(&self.window, &region.range())?;
                for address in runs.into_iter().flat_map(|run| run.step_by(PAGE_BYTES as usize)) {
                    let is_filled = self.read(address, &mut page).is_ok() && page != [0; _];
                    bytes += if is_filled { PAGE_BYTES } else { 0 };
                }
            }
        }
        Ok(bytes)
    }

    /// Forgets private changes, as `MADV_DONTNEED` does.
    pub fn discard(&mut self, range: Range<u64>) -> Result<(), Exhausted> {
        self.disturb(range.clone());
        for Mapping { region, .. } in self.parts(&range).iter().filter(|part| part.has_own_pages())
        {
            match region.backing {
                Backing::Zero => self.window.advise(&region.range(), libc::MADV_DONTNEED)?,
                _ => self.window.map(region, region.protection)?,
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
            if !part.has_own_pages() {
                self.window.map(&part.region, part.region.protection)?;
            } else if self.window.remap(&old, &new).is_err() {
                self.copy_by_page(&part, old.start)?;
            }
            self.window.clear(&old)?;
            self.record(old, None);
            self.record(new, Some(part));
        }
        Ok(())
    }

    fn copy_by_page(&self, part: &Mapping<L>, from: u64) -> Result<(), Exhausted> {
        Ok(self.window.map_copy(&part.region, &self.window, from, &PageMap::open()?)?)
    }

    /// A copy for `fork`. Shared regions stay shared.
    pub fn duplicate(&self) -> Result<Self, Exhausted> {
        let mut copy = Self::new()?;
        let page_map = PageMap::open()?;
        for mapping in &self.mappings {
            let region = &mapping.region;
            if mapping.has_own_pages() {
                copy.window.map_copy(region, &self.window, region.start, &page_map)?;
            } else {
                copy.window.map(region, region.protection)?;
            }
        }
        copy.mappings = self.mappings.clone();
        Ok(copy)
    }

    /// Maps shared regions anew, after [`SharedPages::copy_all`].
    pub fn remap_shared(&mut self) -> Result<(), Exhausted> {
        for Mapping { region, .. } in &self.mappings {
            if let Backing::Shared { .. } = region.backing {
                self.window.map(region, region.protection)?;
            }
        }
        Ok(())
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
