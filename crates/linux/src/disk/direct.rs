//! `O_DIRECT`: which files take it, and what it asks of each transfer.

use super::fate::SECTOR_BYTES;
use crate::base::stop::*;
use crate::fs::inode::Inode;
use crate::fs::open_file::OpenFile;
use crate::memory::buffers::Buffers;

impl Inode {
    /// Regular files do. Those in memory have since Linux 6.6, and then ask for no alignment.
    pub fn takes_direct_io(&self) -> bool {
        self.contents().is_some()
    }

    /// What offsets, lengths and addresses must be multiples of, if anything.
    pub fn direct_io_alignment(&self) -> Option<u64> {
        (self.takes_direct_io() && self.is_on_disk()).then_some(SECTOR_BYTES)
    }
}

impl OpenFile {
    /// `None` unless its transfers go straight to the disk.
    pub fn direct_io_alignment(&self) -> Option<u64> {
        self.inode.direct_io_alignment().filter(|_| self.has_flag(libc::O_DIRECT))
    }

    /// As `iomap_dio_bio_iter` in Linux's fs/iomap/direct-io.c.
    pub fn check_alignment(&self, offset: u64, buffers: &Buffers) -> Outcome<()> {
        let Some(unit) = self.direct_io_alignment().filter(|_| buffers.len() > 0) else {
            return Ok(());
        };
        require(offset.is_multiple_of(unit) && buffers.are_aligned_to(unit), EINVAL)
    }

    /// A read at or past the end returns nothing before Linux looks at its alignment.
    pub fn check_read_alignment(&self, offset: u64, buffers: &Buffers) -> Outcome<()> {
        if offset < self.inode.size() { self.check_alignment(offset, buffers) } else { Ok(()) }
    }
}
