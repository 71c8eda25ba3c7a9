//! Where the chunks of one address space lie in the host's.
//!
//! Adjacent chunks always have the same shift, so that an access may cross from one to the next.
//! Places are scattered, so that a wild pointer is unlikely to meet another guest's page.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::io;
use std::ops::Range;

use rangemap::RangeMap;
use xxhash_rust::xxh3::xxh3_64;

use super::span::{ANONYMOUS, Span, checked};
use super::{Exhausted, WINDOW_BYTES, unique_number};

pub(crate) const CHUNK_BYTES: u64 = 1 << 32;
/// An access may be this far from the address whose chunk was looked up.
pub(crate) const NEAR_BYTES: u64 = 1 << 28;

/// Inaccessible space on each side of the window, and of any other run of chunks.
const WINDOW_GUARD_BYTES: u64 = 32 << 30;
const GUARD_BYTES: u64 = 4 * NEAR_BYTES;
/// The host keeps its stack above these addresses, and we keep translated code below them.
const HOST_AREA: Range<u64> = 1 << 40..127 << 40;
/// A window down here has room above it for all that the usual hints of runtimes ask for.
const LOWER_AREA: Range<u64> = HOST_AREA.start..63 << 40;
const LOWER_TRIES: u32 = 8;
const TRIES_MAX: u32 = 2000;
/// The host can only back an aligned range with a huge page.
const ALIGNMENT: u64 = 2 << 20;

thread_local! {
    static SLOTS: RefCell<BTreeSet<usize>> = RefCell::default();
}

pub(super) struct Placement {
    /// The least number that no other placement has.
    pub slot: usize,
    /// The shift of the window.
    pub base: u64,
    /// The shift of each chunk, by guest address.
    chunks: RangeMap<u64, u64>,
    /// The same by host address, guards included.
    claims: RangeMap<u64, u64>,
}

impl Placement {
    /// Claims a window.
    pub fn new() -> Result<Self, Exhausted> {
        let slot = SLOTS.with_borrow_mut(|slots| {
            let slot = slots.iter().zip(0..).take_while(|(taken, n)| *taken == n).count();
            slots.insert(slot);
            slot
        });
        let mut placement =
            Self { slot, base: 0, chunks: RangeMap::new(), claims: RangeMap::new() };
        placement.base = placement.claim_anywhere(0..WINDOW_BYTES, WINDOW_GUARD_BYTES)?;
        Ok(placement)
    }

    /// Claims the chunks of `range` with the window's shift, and says whether they were free.
    pub fn claim_beside_window(&mut self, range: &Range<u64>) -> io::Result<bool> {
        let chunks = chunks_of(range);
        Ok(self.span(&chunks).is_some() || self.claim(chunks, self.base, GUARD_BYTES)?)
    }

    /// Claims the chunks of `range`, unless they cannot be made to adjoin their neighbours.
    pub fn claim_with_any_shift(&mut self, range: &Range<u64>) -> Result<bool, Exhausted> {
        for gap in self.chunks.gaps(&chunks_of(range)).collect::<Vec<_>>() {
            let before = self.chunks.get(&gap.start.wrapping_sub(1)).copied();
            match (before, self.chunks.get(&gap.end).copied()) {
                (None, None) => _ = self.claim_anywhere(gap, GUARD_BYTES)?,
                (Some(before), Some(after)) if before != after => return Ok(false),
                (Some(shift), _) | (_, Some(shift)) => {
                    if !self.claim(gap, shift, GUARD_BYTES)? {
                        return Ok(false);
                    }
                }
            }
        }
        Ok(true)
    }

    /// Returns the shift.
    fn claim_anywhere(&mut self, chunks: Range<u64>, guard_bytes: u64) -> Result<u64, Exhausted> {
        for tried in 0..TRIES_MAX {
            let area = if tried < LOWER_TRIES { LOWER_AREA } else { HOST_AREA };
            let start =
                area.start + xxh3_64(&unique_number().to_le_bytes()) % (area.end - area.start);
            let shift = (start - start % ALIGNMENT).wrapping_sub(chunks.start);
            if self.claim(chunks.clone(), shift, guard_bytes)? {
                return Ok(shift);
            }
        }
        Err(Exhausted::Addresses)
    }

    fn claim(&mut self, chunks: Range<u64>, shift: u64, guard_bytes: u64) -> io::Result<bool> {
        let start = chunks.start.wrapping_add(shift);
        let end = start.saturating_add(chunks.end - chunks.start);
        if start < HOST_AREA.start || end > HOST_AREA.end {
            return Ok(false);
        }
        let host = start - guard_bytes..end + guard_bytes;
        if self.claims.overlapping(&host).any(|(_, &other)| other != shift) {
            return Ok(false);
        }
        for gap in self.claims.gaps(&host).collect::<Vec<_>>() {
            let (len, flags) = (gap.end - gap.start, ANONYMOUS | libc::MAP_FIXED_NOREPLACE);
            // SAFETY: this replaces no mapping.
            match checked(unsafe { libc::mmap(gap.start as _, len as _, 0, flags, -1, 0) }) {
                Ok(()) => self.claims.insert(gap, shift),
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => return Ok(false),
                Err(error) => return Err(error),
            }
        }
        self.chunks.insert(chunks, shift);
        Ok(true)
    }

    /// `range` on the host, if all its chunks are claimed.
    pub fn span(&self, range: &Range<u64>) -> Option<Span> {
        let (chunks, &shift) = self.chunks.get_key_value(&range.start)?;
        (range.end <= chunks.end).then(|| Span { range: range.clone(), shift })
    }

    /// Runs of chunks, with their shifts.
    pub fn chunks(&self) -> impl Iterator<Item = (Range<u64>, u64)> {
        self.chunks.iter().map(|(range, &shift)| (range.clone(), shift))
    }

    pub fn guest_address(&self, host: u64) -> Option<u64> {
        self.claims.get(&host).map(|&shift| host.wrapping_sub(shift))
    }

    pub fn claimed_bytes(&self) -> u64 {
        self.claims.iter().map(|(range, _)| range.end - range.start).sum()
    }
}

impl Drop for Placement {
    fn drop(&mut self) {
        for (range, _) in self.claims.iter() {
            // SAFETY: `claim` reserved this range, and nothing refers to it any more.
            unsafe { libc::munmap(range.start as _, (range.end - range.start) as _) };
        }
        SLOTS.with_borrow_mut(|slots| slots.remove(&self.slot));
    }
}

pub(super) fn chunks_of(range: &Range<u64>) -> Range<u64> {
    range.start - range.start % CHUNK_BYTES..range.end.next_multiple_of(CHUNK_BYTES)
}
