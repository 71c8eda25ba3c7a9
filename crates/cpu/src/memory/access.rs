//! Checked reads and writes of guest memory, and what the translator needs to know of it.

use super::{ADDRESS_LIMIT, Backing, BadAddress, Memory, Protection};
use crate::{Access, Fault};

pub(crate) const PIECE_BYTES: u64 = 1 << 30;

/// Executable addresses whose translations may be linked to each other. Processes that have an
/// equal `CodeRange` share those translations.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct CodeRange {
    pub start: u64,
    pub end: u64,
    pub origin: Origin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Origin {
    /// File pages that were never writable.
    Frozen { id: u64, fingerprint: u64, offset: u64 },
    /// Bytes that can change at any time.
    Changing { window: usize },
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
        if !buffer.is_empty() {
            // SAFETY: `check` found these bytes mapped, and all that is mapped is readable.
            unsafe { self.window.pointer(address).copy_to(buffer.as_mut_ptr(), buffer.len()) };
        }
        Ok(())
    }

    #[inline]
    pub(crate) fn store(&mut self, address: u64, bytes: &[u8]) -> Result<(), Fault> {
        self.check(address, bytes.len() as u64, Access::Write)?;
        if !bytes.is_empty() {
            self.disturb(address..address + bytes.len() as u64);
            // SAFETY: `check` found these bytes mapped and writable, and no watch is left on them.
            unsafe { self.window.pointer(address).copy_from(bytes.as_ptr(), bytes.len()) };
        }
        Ok(())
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
        match self.accessible(address, len, Access::Execute) {
            0 => &[],
            // SAFETY: these bytes are mapped and readable, and stay so while `self` is borrowed. The
            // caller keeps them from changing.
            len => unsafe { std::slice::from_raw_parts(self.window.pointer(address), len as _) },
        }
    }

    pub(crate) fn base(&self) -> u64 {
        self.window.base
    }

    pub(crate) fn window_index(&self) -> usize {
        self.window.index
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
                    _ => Origin::Changing { window: self.window.index },
                };
                ranges.push(CodeRange { start, end: piece.region.end, origin });
            }
        }
        ranges
    }
}
