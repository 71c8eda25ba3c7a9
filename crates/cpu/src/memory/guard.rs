//! Stops a thread at its writes to the pages that a debugger watches. Guests cannot tell.

use std::collections::BTreeSet;
use std::ops::Range;

use super::{Exhausted, Memory, PAGE_BYTES, Protection};

#[derive(Default)]
pub(super) struct Guards {
    pages: BTreeSet<u64>,
    is_tripped: bool,
}

impl<L: Clone + PartialEq> Memory<L> {
    /// The next write to a page of `range` trips its guard, and lifts it. A run of more than one
    /// instruction then stops short, just before that write or just after.
    pub fn guard(&mut self, range: Range<u64>) -> Result<(), Exhausted> {
        for page in (range.start - range.start % PAGE_BYTES..range.end).step_by(PAGE_BYTES as usize)
        {
            let is_writable = self.accessible(page, 1, crate::Access::Write) > 0;
            if is_writable && self.guards.pages.insert(page) {
                self.protect_page(page, Protection::READ)?;
            }
        }
        Ok(())
    }

    /// Lets the guards of pages that have just become present take effect.
    pub(super) fn seal_guards(&self, range: Range<u64>) -> Result<(), Exhausted> {
        let mut pages = self.guards.pages.range(range);
        Ok(pages.try_for_each(|&page| self.protect_page(page, Protection::READ))?)
    }

    /// Whether a guard was tripped since the last call.
    pub fn take_trip(&mut self) -> bool {
        std::mem::take(&mut self.guards.is_tripped)
    }

    pub(crate) fn has_guards(&self) -> bool {
        !self.guards.pages.is_empty()
    }

    pub(crate) fn is_tripped(&self) -> bool {
        self.guards.is_tripped
    }

    /// Says whether `range` had a guard.
    #[inline]
    pub(crate) fn trip(&mut self, Range { start, end }: Range<u64>) -> bool {
        if !self.has_guards() {
            return false;
        }
        let tripped = self.guards.pages.extract_if(start - start % PAGE_BYTES..end, |_| true);
        let tripped: Vec<_> = tripped.collect();
        tripped.iter().for_each(|&page| self.unseal(page));
        self.guards.is_tripped |= !tripped.is_empty();
        !tripped.is_empty()
    }
}
