//! Gives an address space host mappings while it runs, and takes them away again.
//!
//! A page is *present* if the host maps it as its region says. Any other is *absent*: the host
//! refuses it, and its bytes are saved or in its backing. No guest can tell the two apart.

use std::ops::Range;

use rangemap::{RangeMap, RangeSet};

use super::placement::{NEAR_BYTES, Placement, chunks_of};
use super::saved::Page;
use super::span::{PageMap, Span};
use super::{
    ADDRESS_LIMIT, Exhausted, Memory, PAGE_BYTES, Protection, Region, WINDOW_BYTES, unique_number,
};

/// The most that the address spaces of one host process should add up to. The host allows 65,530
/// mappings by default, and the gaps between regions count too.
pub const FOOTPRINT_MAX: u64 = 32_000;
/// Claims are placed at random, so they should fill only half of the host's addresses.
const CLAIMED_BYTES_MAX: u64 = 64 << 40;
/// A process that needs more chunks than this is wide.
const FAST_BYTES_MAX: u64 = 3 * WINDOW_BYTES;
const EVERYWHERE: &[Range<u64>] = std::slice::from_ref(&(0..ADDRESS_LIMIT));
const PLACEMENTS_TRIED: u32 = 16;
/// In a wide process, a larger region becomes present a piece at a time, as it is touched.
const EAGER_BYTES_MAX: u64 = 1 << 30;
const PIECE_BYTES: u64 = 16 << 20;

/// How translated code turns a guest's address into the host's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Addressing {
    /// It adds one shift to every address. A wild pointer may reach another guest.
    #[default]
    Fast,
    /// It looks up the shift of each address's chunk, so a guest reaches only its own pages.
    Wide,
    /// As `Wide`, and it also notes each access.
    Observed,
}

#[derive(Default)]
pub(super) struct Hosting {
    pub placement: Option<Placement>,
    pub addressing: Addressing,
    /// What the processor asked for. A process may need more.
    least: Addressing,
    /// The shift of each present page.
    present: RangeMap<u64, u64>,
    /// These have changed since the process last ran, and may have absent pages that it needs.
    pending: Vec<Range<u64>>,
    /// The one shift of all accessible pages, if all are present.
    only_shift: Option<u64>,
    /// Changes whenever the chunks do.
    pub chunk_stamp: u64,
}

impl Hosting {
    /// The host's address of accessible bytes, if all are present.
    #[inline]
    pub fn pointer(&self, address: u64, len: usize) -> Option<*mut u8> {
        let shift = self.only_shift.or_else(|| {
            let (range, &shift) = self.present.get_key_value(&address)?;
            (len as u64 <= range.end - address).then_some(shift)
        })?;
        Some(address.wrapping_add(shift) as _)
    }

    pub fn present_in(&self, range: &Range<u64>) -> Vec<Span> {
        if range.is_empty() {
            return Vec::new();
        }
        let spans = self.present.overlapping(range);
        spans.map(|(whole, &shift)| Span { range: whole.clone(), shift }.clipped(range)).collect()
    }

    pub fn postpone(&mut self, range: Range<u64>) {
        if self.placement.is_some() {
            self.pending.push(range);
            self.only_shift = None;
        }
    }

    /// Makes `range` absent, and loses what the host held there.
    pub fn clear(&mut self, range: &Range<u64>) -> Result<(), Exhausted> {
        for span in self.present_in(range) {
            span.clear()?;
            self.present.remove(span.range);
        }
        Ok(())
    }

    /// Says whether the host could move all of `from`.
    pub fn move_pages(&mut self, from: &Range<u64>, to: &Range<u64>) -> bool {
        let target = self.placement.as_ref().and_then(|placement| placement.span(to));
        let (Some(target), [source]) = (target, &self.present_in(from)[..]) else { return false };
        let is_moved = source.range == *from && source.move_to(&target).is_ok();
        if is_moved {
            self.present.remove(from.clone());
            self.present.insert(target.range, target.shift);
        }
        is_moved
    }
}

impl<L: Clone + PartialEq> Memory<L> {
    pub fn addressing(&self) -> Addressing {
        self.hosting.addressing
    }

    /// Its part of [`FOOTPRINT_MAX`], which is zero until it runs and while it is parked.
    pub fn footprint(&self) -> u64 {
        self.hosting.placement.as_ref().map_or(0, |placement| {
            let mappings = self.mappings.len() + 2 * self.saved.snapshot_parts();
            (mappings as u64).max(placement.claimed_bytes() / (CLAIMED_BYTES_MAX / FOOTPRINT_MAX))
        })
    }

    #[inline]
    pub fn is_parked(&self) -> bool {
        self.hosting.placement.is_none()
    }

    /// Gives up all host mappings until it next runs.
    pub fn park(&mut self) -> Result<(), Exhausted> {
        if !self.is_parked() {
            self.save_own_pages(0..ADDRESS_LIMIT, &PageMap::open()?)?;
            self.hosting = Hosting::default();
        }
        Ok(())
    }

    /// Keeps copies of the pages that only the host has. The caller must make `range` absent.
    pub(super) fn save_own_pages(
        &mut self,
        range: Range<u64>,
        page_map: &PageMap,
    ) -> Result<(), Exhausted> {
        self.disturb(range.clone());
        let mut saved = std::mem::take(&mut self.saved);
        let visited =
            self.visit_own_pages(range, page_map, |address, page| saved.keep(address, page));
        self.saved = saved;
        visited
    }

    /// Calls `visit` with each present private page that may differ from what was mapped there.
    pub(super) fn visit_own_pages(
        &self,
        range: Range<u64>,
        page_map: &PageMap,
        mut visit: impl FnMut(u64, &Page),
    ) -> Result<(), Exhausted> {
        for part in self.parts(&range).iter().filter(|part| part.has_own_pages()) {
            let is_hidden = part.region.protection.is_empty();
            for span in self.hosting.present_in(&part.region.hosted()) {
                for run in page_map.own_pages(&span)? {
                    if is_hidden {
                        run.protect(Protection::READ)?;
                    }
                    // SAFETY: the run is readable, and `visit` cannot reach private guest pages.
                    let (pages, _) = unsafe { run.bytes() }.as_chunks();
                    let addresses = run.range.clone().step_by(PAGE_BYTES as usize);
                    addresses.zip(pages).for_each(|(address, page)| visit(address, page));
                    if is_hidden {
                        run.protect(Protection::empty())?;
                    }
                }
            }
        }
        Ok(())
    }

    /// Must come between any change and the next entry into translated code.
    #[inline]
    pub(crate) fn prepare(&mut self, least: Addressing) -> Result<(), Exhausted> {
        self.follow_shared();
        let hosting = &self.hosting;
        let is_ready = !self.is_parked() && hosting.pending.is_empty() && hosting.least == least;
        if is_ready { Ok(()) } else { self.bring_in_pending(least) }
    }

    fn bring_in_pending(&mut self, least: Addressing) -> Result<(), Exhausted> {
        let mut pending = std::mem::take(&mut self.hosting.pending);
        if self.is_parked() || self.hosting.least != least || !self.claim(self.needed(&pending))? {
            self.place(least, None)?;
            pending = EVERYWHERE.into();
        }
        self.bring_in_eager(&pending)
    }

    fn bring_in_eager(&mut self, ranges: &[Range<u64>]) -> Result<(), Exhausted> {
        for part in ranges.iter().flat_map(|range| self.parts(range)).collect::<Vec<_>>() {
            if self.is_eager(&part.region) {
                self.bring_in(part.region.range())?;
            }
        }
        let is_fast = self.addressing() == Addressing::Fast;
        self.hosting.only_shift = is_fast.then(|| self.base());
        Ok(())
    }

    /// Makes the page at `address` present, and says whether a wide access there has reason to
    /// be tried again.
    pub(crate) fn reach(&mut self, address: u64) -> Result<bool, Exhausted> {
        let Some(region) = self.regions(address..address.saturating_add(1)).next() else {
            return Ok(false);
        };
        let start = address - address % PIECE_BYTES;
        let piece = start.max(region.start)..region.end.min(start + PIECE_BYTES);
        let is_claimed = |placement: &Placement| placement.span(&nearby(&piece)).is_some();
        let is_reachable = self.hosting.present.contains_key(&address)
            && self.hosting.placement.as_ref().is_some_and(is_claimed);
        if is_reachable || region.protection.is_empty() {
            return Ok(false);
        }
        if !self.claim(RangeSet::from([nearby(&piece)]))? {
            self.place(self.hosting.least, Some(nearby(&piece)))?;
            self.bring_in_eager(EVERYWHERE)?;
        }
        self.bring_in(piece).map(|()| true)
    }

    fn is_eager(&self, region: &Region<L>) -> bool {
        let is_wanted = self.addressing() == Addressing::Fast
            || region.end - region.start <= EAGER_BYTES_MAX
            || region.protection.contains(Protection::EXECUTE);
        is_wanted && !region.protection.is_empty()
    }

    /// The chunks to claim for `ranges`. Fast code relies on the host to refuse an inaccessible
    /// region too, so no other guest's pages may come to lie there.
    fn needed(&self, ranges: &[Range<u64>]) -> RangeSet<u64> {
        let far = ranges.iter().filter(|range| range.end > WINDOW_BYTES - NEAR_BYTES);
        let parts = far.flat_map(|range| self.parts(range)).map(|part| part.region);
        match self.addressing() {
            Addressing::Fast => parts.map(|part| chunks_of(&part.range())).collect(),
            _ => parts.filter(|it| self.is_eager(it)).map(|it| nearby(&it.range())).collect(),
        }
    }

    /// Says whether the present placement has room for `chunks`.
    fn claim(&mut self, chunks: RangeSet<u64>) -> Result<bool, Exhausted> {
        let placement = self.hosting.placement.as_mut().expect("it is not parked");
        for range in chunks {
            self.hosting.chunk_stamp = unique_number();
            let fits = if self.hosting.addressing == Addressing::Fast {
                let all: RangeSet<_> =
                    placement.chunks().map(|(run, _)| run).chain([range.clone()]).collect();
                all.iter().map(|run| run.end - run.start).sum::<u64>() <= FAST_BYTES_MAX
                    && placement.claim_beside_window(&range)?
            } else {
                placement.claim_with_any_shift(&range)?
            };
            if !fits {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Starts anew, with all pages absent, in the fastest addressing that the host has room for.
    fn place(&mut self, least: Addressing, also: Option<Range<u64>>) -> Result<(), Exhausted> {
        // Pieces that were in use are placed together with the rest, so that all come to adjoin.
        let used = self.hosting.present.iter().map(|(range, _)| nearby(range));
        let used: Vec<_> = used.chain(also).collect();
        self.park()?;
        (self.id, self.code_stamp) = (unique_number(), unique_number());
        for addressing in [least, least.max(Addressing::Wide)] {
            self.hosting =
                Hosting { addressing, least, chunk_stamp: self.id, ..Hosting::default() };
            let mut chunks = self.needed(EVERYWHERE);
            chunks.extend(used.iter().filter(|_| addressing != Addressing::Fast).cloned());
            for _ in 0..PLACEMENTS_TRIED {
                self.hosting.placement = None;
                self.hosting.placement = Some(Placement::new()?);
                if self.claim(chunks.clone())? {
                    return Ok(());
                }
            }
        }
        self.hosting = Hosting::default();
        Err(Exhausted::Addresses)
    }

    /// `range` lies in one accessible region, and its chunks are claimed.
    fn bring_in(&mut self, range: Range<u64>) -> Result<(), Exhausted> {
        let region = self.regions(range.clone()).next().expect("it is mapped").clone();
        for gap in self.hosting.present.gaps(&range).collect::<Vec<_>>() {
            let span = self.hosting.placement.as_ref().and_then(|placement| placement.span(&gap));
            let span = span.expect("its chunks are claimed");
            let copies = self.saved.take_copies(gap.clone());
            let is_sealed = !copies.is_empty() && !region.protection.contains(Protection::WRITE);
            let protection = if is_sealed { Protection::WRITE } else { region.protection };
            span.map(&region, protection)?;
            for (part, file, offset) in self.saved.in_snapshot(gap.clone()) {
                span.clipped(&part).map_private(file, offset, protection)?;
            }
            for run in copies.chunk_by(|left, right| left.0 + PAGE_BYTES == right.0) {
                let range = run[0].0..run[0].0 + run.len() as u64 * PAGE_BYTES;
                // This only saves a fault for each page, and Linux before 5.14 lacks it.
                let _ = span.clipped(&range).advise(libc::MADV_POPULATE_WRITE);
                for (address, page) in run {
                    // SAFETY: the page was just mapped writable, since it has a copy.
                    unsafe { span.clipped(&(*address..range.end)).fill(&**page) };
                }
            }
            if is_sealed {
                span.clipped(&region.hosted()).protect(region.protection)?;
            }
            self.hosting.present.insert(gap.clone(), span.shift);
            self.seal_guards(gap)?;
        }
        Ok(())
    }
}

/// The chunks in which an access to `range` may be looked up.
fn nearby(range: &Range<u64>) -> Range<u64> {
    chunks_of(&(range.start.saturating_sub(NEAR_BYTES)..range.end + NEAR_BYTES))
}
