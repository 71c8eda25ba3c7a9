//! Bounds the files of a whole cluster, which live in the host's memory.
//!
//! A page or an inode counts for as long as it exists. That follows from the timeline alone.

use std::cell::Cell;

use elsewhen_cpu::PAGE_BYTES;

use crate::api::refusal;
use crate::base::stop::*;

const BYTES_MAX: u64 = 2 << 30;
const INODES_MAX: u64 = 1_000_000;

pub const PAGES: usize = 0;
pub const INODES: usize = 1;

thread_local! {
    static ALIVE: [Cell<u64>; 2] = const { [Cell::new(0), Cell::new(0)] };
}

/// Counts its owner among the `PAGES` or the `INODES`.
pub struct Token<const KIND: usize>(());

impl<const KIND: usize> Default for Token<KIND> {
    fn default() -> Self {
        ALIVE.with(|alive| alive[KIND].update(|count| count + 1));
        Self(())
    }
}

impl<const KIND: usize> Drop for Token<KIND> {
    fn drop(&mut self) {
        ALIVE.with(|alive| alive[KIND].update(|count| count - 1));
    }
}

/// Leaves out what earlier timelines on this thread have leaked.
pub struct Quota {
    before: [u64; 2],
}

impl Quota {
    pub fn new() -> Self {
        Self { before: ALIVE.with(|alive| alive.each_ref().map(Cell::get)) }
    }

    fn used(&self, kind: usize) -> u64 {
        ALIVE.with(|alive| alive[kind].get()).saturating_sub(self.before[kind])
    }

    pub fn require_room(&self) -> Outcome<()> {
        if self.used(PAGES) * PAGE_BYTES >= BYTES_MAX {
            return Err(unsupported(refusal::FILE_BYTES, ENOSPC));
        }
        Ok(())
    }

    pub fn require_inode(&self) -> Outcome<()> {
        let has_room = self.used(INODES) < INODES_MAX;
        require(has_room, unsupported(refusal::FILES, ENOSPC))
    }
}
