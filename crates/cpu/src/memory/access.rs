//! Checked reads and writes of guest memory, and what the translator needs to know of it.

use std::ops::Range;

use super::placement::Placement;
use super::saved::Page;
use super::{ADDRESS_LIMIT, Addressing, Backing, BadAddress, Memory, PAGE_BYTES, Protection};
use crate::{Access, Fault};

pub(crate) const PIECE_BYTES: u64 = 1 << 30;

/// Executable addresses whose translations may be linked to each other. Processes that have an
/// equal `CodeRange` share those translations.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct CodeRange {
    pub start: u64,
    pub end: u64,
    pub origin: Origin,
    pub addressing: Addressing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Origin {
    /// File pages that were never writable.
    Frozen { id: u64, fingerprint: u64, offset: u64 },
    /// Bytes that can change at any time.
    Changing { slot: usize },
    /// Those of them whose changes we hear of. The range also spans whatever lies between them.
    Watched,
}

impl<L: Clone + PartialEq> Memory<L> {
    /// Reads all of `buffer`, or nothing.
    #[inline]
    pub fn read(&self, address: u64, buffer: &mut [u8]) -> Result<(), BadAddress> {
        self.load(address, buffer, Access::Read).map_err(|_| BadAddress)
    }

    /// Writes all of `bytes`, or nothing.
    #[inline]
    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), BadAddress> {
        self.store(address, bytes).map_err(|_| BadAddress)
    }

    /// How many of the `len` bytes at `address` allow `access`, up to the first that does not.
    pub fn accessible(&self, address: u64, len: u64, access: Access) -> u64 {
        let mut reached = address;
        for mapping in &self.mappings[self.first_ending_after(address)..] {
            let region = &mapping.region;
            if region.start > reached || !region.protection.allows(access) {
                break;
            }
            reached = reached.max(region.backed_end());
            if reached - address >= len {
                return len;
            }
        }
        reached - address
    }

    #[inline]
    pub(crate) fn load(
        &self,
        address: u64,
        buffer: &mut [u8],
        access: Access,
    ) -> Result<(), Fault> {
        self.check(address, buffer.len() as u64, access)?;
        self.follow_shared();
        match self.hosting.pointer(address, buffer.len()) {
            _ if buffer.is_empty() => {}
            // SAFETY: these bytes are present, and all that `check` allows is readable.
            Some(source) => unsafe { source.copy_to(buffer.as_mut_ptr(), buffer.len()) },
            None => self.load_by_page(address, buffer),
        }
        Ok(())
    }

    /// Each page must be mapped and backed, and either readable or absent.
    #[cold]
    pub(super) fn load_by_page(&self, start: u64, buffer: &mut [u8]) {
        for (address, part) in by_page(start, buffer.len()) {
            let piece = &mut buffer[part];
            if let Some(source) = self.hosting.pointer(address, piece.len()) {
                // SAFETY: the page is present, and so readable.
                unsafe { source.copy_to(piece.as_mut_ptr(), piece.len()) };
            } else if !self.saved.read(address, piece) {
                piece.fill(0);
                match self.backing_at(address) {
                    Backing::Zero => {}
                    Backing::Private { pages, offset } => _ = pages.read_at(offset, piece),
                    Backing::Shared { pages, offset } => {
                        pages.with_mapped(offset, |mapped| {
                            piece.copy_from_slice(&mapped[..piece.len()])
                        });
                    }
                }
            }
        }
    }

    /// The backing of a mapped address, with the offset of that very byte.
    fn backing_at(&self, address: u64) -> Backing {
        let region = self.regions(address..address + 1).next().expect("it is mapped");
        region.backing.advanced(address - region.start)
    }

    /// The saved copy of an absent private page, made now if it has none.
    pub(super) fn copy_of(&mut self, address: u64) -> &mut Page {
        if self.saved.copy_mut(address).is_none() {
            let mut page = [0; _];
            self.load_by_page(address, &mut page);
            self.saved.keep(address, &page);
        }
        self.saved.copy_mut(address).expect("it was just kept")
    }

    #[inline]
    pub(crate) fn store(&mut self, address: u64, bytes: &[u8]) -> Result<(), Fault> {
        self.check(address, bytes.len() as u64, Access::Write)?;
        if !bytes.is_empty() {
            self.follow_shared();
            self.disturb(address..address + bytes.len() as u64);
            match self.hosting.pointer(address, bytes.len()) {
                // SAFETY: these bytes are present and writable, and no watch is left on them.
                Some(target) => unsafe { target.copy_from(bytes.as_ptr(), bytes.len()) },
                None => self.store_by_page(address, bytes),
            }
        }
        Ok(())
    }

    #[cold]
    fn store_by_page(&mut self, start: u64, bytes: &[u8]) {
        for (address, part) in by_page(start, bytes.len()) {
            let (piece, within) = (&bytes[part], address % PAGE_BYTES);
            if let Some(target) = self.hosting.pointer(address, piece.len()) {
                // SAFETY: the page is present, and `store` has checked it and ended its watch.
                unsafe { target.copy_from(piece.as_ptr(), piece.len()) };
            } else if let Backing::Shared { pages, offset } = self.backing_at(address) {
                pages.with_mapped(offset, |mapped| mapped[..piece.len()].copy_from_slice(piece));
            } else {
                self.copy_of(address - within)[within as usize..][..piece.len()]
                    .copy_from_slice(piece);
            }
        }
    }

    #[inline]
    pub(crate) fn check(&self, address: u64, len: u64, access: Access) -> Result<(), Fault> {
        match self.accessible(address, len, access) {
            good if good == len => Ok(()),
            good => Err(self.fault_at(address + good, access)),
        }
    }

    /// The fault for an access that is known to fail at `address`.
    #[cold]
    pub(crate) fn fault_at(&self, address: u64, access: Access) -> Fault {
        if (address as i64) << 16 >> 16 != address as i64 {
            return Fault::Protection;
        }
        match self.regions(address..address.saturating_add(1)).next() {
            Some(region) if region.protection.allows(access) => Fault::Bus { address },
            _ => Fault::Page { address, access },
        }
    }

    /// Up to `len` bytes at `address`, as far as they are executable.
    ///
    /// # Safety
    /// The pages may be shared, so borrowing `self` does not keep them still. While the slice lives,
    /// the caller must run no guest, and write to no other `Memory` and to no `SharedPages`.
    pub(crate) unsafe fn code(&self, address: u64, len: u64) -> &[u8] {
        let len = self.accessible(address, len, Access::Execute) as usize;
        if len == 0 {
            return &[];
        }
        let start = self.hosting.pointer(address, len).expect("code is present while it runs");
        // SAFETY: these bytes are present and readable, and stay so while `self` is borrowed. The
        // caller keeps them from changing.
        unsafe { std::slice::from_raw_parts(start, len) }
    }

    #[inline]
    fn placement(&self) -> &Placement {
        self.hosting.placement.as_ref().expect("a process that runs is placed")
    }

    /// The shift of the window.
    #[inline]
    pub(crate) fn base(&self) -> u64 {
        self.placement().base
    }

    /// A small number that no other address space on the host has.
    #[inline]
    pub(crate) fn slot(&self) -> usize {
        self.placement().slot
    }

    /// Runs of chunks with their shifts, and a number that changes whenever they do.
    pub(crate) fn chunks(&self) -> (u64, impl Iterator<Item = (Range<u64>, u64)>) {
        (self.hosting.chunk_stamp, self.placement().chunks())
    }

    /// The address that translated code meant, if it can be told from the host's.
    pub(crate) fn guest_address(&self, host: u64) -> Option<u64> {
        match self.addressing() {
            Addressing::Fast => Some(host.wrapping_sub(self.base())),
            _ => self.placement().guest_address(host),
        }
    }

    pub(crate) fn id(&self) -> u64 {
        self.id
    }

    /// Differs between address spaces, and changes whenever `code_ranges` may have.
    pub(crate) fn code_stamp(&self) -> u64 {
        self.code_stamp
    }

    /// All executable memory in order, cut so that an offset into a range fits in 31 bits.
    pub(crate) fn code_ranges(&self) -> Vec<CodeRange> {
        let mut ranges = Vec::new();
        for mapping in &self.mappings {
            if !mapping.region.protection.contains(Protection::EXECUTE) {
                continue;
            }
            for start in mapping.region.range().step_by(PIECE_BYTES as usize) {
                let piece = mapping.clipped(&(start..ADDRESS_LIMIT.min(start + PIECE_BYTES)));
                let origin = match &piece.region.backing {
                    Backing::Private { pages, offset } if !piece.altered => {
                        let (id, fingerprint) = (pages.id(), pages.fingerprint());
                        Origin::Frozen { id, fingerprint, offset: *offset }
                    }
                    _ => Origin::Changing { slot: self.slot() },
                };
                let (end, addressing) = (piece.region.end, self.addressing());
                ranges.push(CodeRange { start, end, origin, addressing });
            }
        }
        ranges
    }
}

/// Cuts `len` bytes at `start` where pages end. Each piece has its address and its place among them.
fn by_page(start: u64, len: usize) -> impl Iterator<Item = (u64, Range<usize>)> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let (address, first) = (start + done as u64, done);
        done = len.min(done + (PAGE_BYTES - address % PAGE_BYTES) as usize);
        (first < done).then_some((address, first..done))
    })
}
