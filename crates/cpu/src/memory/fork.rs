//! Copies an address space, so that parent and child share their pages until either writes.

use std::ops::Range;

use rangemap::RangeSet;

use super::saved::{Page, Snapshot};
use super::span::PageMap;
use super::{ADDRESS_LIMIT, Exhausted, Memory, OnFork, PAGE_BYTES};

/// A process with fewer changed bytes than this is quicker to copy than to share.
const CHANGED_BYTES_MIN: u64 = 1 << 20;
/// A snapshot serves until one part in this many has changed.
const CHANGED_SHARE: u64 = 8;
/// Each shared run takes a host mapping, so short ones are copied.
const RUN_BYTES_MIN: u64 = 8 * PAGE_BYTES;
const RUNS_MAX: u64 = 1024;
const BATCH_BYTES: u64 = 2 << 20;

fn total<'a>(runs: impl IntoIterator<Item = &'a Range<u64>>) -> u64 {
    runs.into_iter().map(|run| run.end - run.start).sum()
}

impl<L: Clone + PartialEq> Memory<L> {
    /// A copy for `fork`. Shared regions stay shared.
    pub fn duplicate(&mut self) -> Result<Self, Exhausted> {
        let (page_map, mut runs) = (PageMap::open()?, RangeSet::new());
        for mapping in self.mappings.iter().filter(|mapping| mapping.has_own_pages()) {
            for span in self.hosting.present_in(&mapping.region.hosted()) {
                runs.extend(page_map.own_pages(&span)?.into_iter().map(|run| run.range));
            }
        }
        runs.extend(self.saved.copies(0..ADDRESS_LIMIT).map(|(page, _)| page..page + PAGE_BYTES));
        let shared = self.shared_runs();
        if total(runs.iter()) >= CHANGED_BYTES_MIN.max(total(&shared) / CHANGED_SHARE) {
            runs.extend(shared);
            self.take_snapshot(runs, &page_map)?;
        }
        let mut saved = self.saved.clone();
        self.visit_own_pages(0..ADDRESS_LIMIT, &page_map, |at, page| saved.keep(at, page))?;
        let mut copy = Self { mappings: self.mappings.clone(), saved, ..Self::new() };
        for mapping in &self.mappings {
            if mapping.on_fork.contains(OnFork::UNMAP) {
                copy.unmap(mapping.region.range())?;
            } else if mapping.on_fork.contains(OnFork::WIPE) {
                copy.discard(mapping.region.range())?;
            }
        }
        Ok(copy)
    }

    pub fn on_fork(&self, address: u64) -> OnFork {
        let found = self.mappings[self.overlapping(&(address..address + 1))].first();
        found.map_or(OnFork::empty(), |mapping| mapping.on_fork)
    }

    /// Sets or clears `flags` for whatever is mapped in `range`.
    pub fn set_on_fork(&mut self, range: Range<u64>, flags: OnFork, is_set: bool) {
        for mut part in self.parts(&range) {
            let old = part.on_fork;
            part.on_fork.set(flags, is_set);
            if part.on_fork != old {
                self.record(part.region.range(), Some(part));
            }
        }
    }

    fn shared_runs(&self) -> Vec<Range<u64>> {
        self.saved.in_snapshot(0..ADDRESS_LIMIT).into_iter().map(|(run, ..)| run).collect()
    }

    /// `runs` holds all that the old snapshot does.
    fn take_snapshot(&mut self, runs: RangeSet<u64>, page_map: &PageMap) -> Result<(), Exhausted> {
        let least = RUN_BYTES_MIN.max(total(runs.iter()) / RUNS_MAX);
        let (long, short): (Vec<_>, Vec<_>) =
            runs.into_iter().partition(|run| run.end - run.start >= least);
        if long.is_empty() {
            return Ok(());
        }
        short.into_iter().try_for_each(|run| self.unshare(run, page_map))?;
        let (mut snapshot, mut pages) = (Snapshot::new()?, Vec::<Page>::new());
        for run in &long {
            // Batches keep the process from needing its memory twice.
            for start in run.clone().step_by(BATCH_BYTES as usize) {
                let batch = start..run.end.min(start + BATCH_BYTES);
                self.withdraw(batch.clone(), page_map)?;
                pages.resize(((batch.end - start) / PAGE_BYTES) as usize, [0; _]);
                self.load_by_page(start, pages.as_flattened_mut());
                snapshot.append(&pages)?;
                self.saved.take_copies(batch);
            }
        }
        self.saved.replace_snapshot(snapshot, &long);
        Ok(())
    }

    /// Copies what `range` has in the snapshot.
    fn unshare(&mut self, range: Range<u64>, page_map: &PageMap) -> Result<(), Exhausted> {
        let parts = self.saved.in_snapshot(range).into_iter().map(|(part, ..)| part);
        for part in parts.collect::<Vec<_>>() {
            self.withdraw(part.clone(), page_map)?;
            part.clone().step_by(PAGE_BYTES as usize).for_each(|page| _ = self.copy_of(page));
            self.saved.leave_snapshot(part);
        }
        Ok(())
    }

    /// An allocator that releases many small ranges could use up the host's mappings.
    pub(super) fn limit_snapshot_parts(&mut self) -> Result<(), Exhausted> {
        if self.saved.snapshot_parts() as u64 > 2 * RUNS_MAX {
            self.unshare(0..ADDRESS_LIMIT, &PageMap::open()?)?;
        }
        Ok(())
    }

    /// Makes `range` absent until the process next runs, and keeps its bytes.
    pub(super) fn withdraw(&mut self, range: Range<u64>, map: &PageMap) -> Result<(), Exhausted> {
        self.save_own_pages(range.clone(), map)?;
        self.hosting.clear(&range)?;
        self.hosting.postpone(range);
        Ok(())
    }
}
