//! Tells the translator when a page of generated code may have changed.
//!
//! The host refuses writes to a watched page. The first one ends the watch, and is then repeated.

use std::collections::BTreeSet;
use std::ops::Range;

use super::{Backing, Memory, PAGE_BYTES, Protection, Region};

#[derive(Default)]
pub(super) struct Watch {
    pages: BTreeSet<u64>,
    disturbed: Vec<u64>,
}

impl<L: Clone + PartialEq> Memory<L> {
    /// Says whether it could. Shared pages can change through another mapping, unseen.
    pub(crate) fn watch(&mut self, page: u64) -> bool {
        let range = page..page + PAGE_BYTES;
        let is_own_code = |region: &&Region<L>| {
            region.protection.contains(Protection::EXECUTE)
                && !matches!(region.backing, Backing::Shared { .. })
                && page < region.backed_end()
        };
        let Some(region) = self.regions(range).find(is_own_code) else { return false };
        let is_sealed = !region.protection.contains(Protection::WRITE)
            || self.protect_page(page, Protection::READ).is_ok();
        if is_sealed {
            self.watch.pages.insert(page);
        }
        is_sealed
    }

    /// Ends the watch on the pages that `range` touches, and says whether there was one.
    #[inline]
    pub(crate) fn disturb(&mut self, range: Range<u64>) -> bool {
        self.trip(range.clone());
        !self.watch.pages.is_empty() && self.disturb_pages(range)
    }

    fn disturb_pages(&mut self, Range { start, end }: Range<u64>) -> bool {
        let known = self.watch.disturbed.len();
        let pages = self.watch.pages.extract_if(start - start % PAGE_BYTES..end, |_| true);
        self.watch.disturbed.extend(pages);
        for &page in &self.watch.disturbed[known..] {
            self.unseal(page);
        }
        self.watch.disturbed.len() > known
    }

    /// Changes what the host allows, if the page is present.
    pub(super) fn protect_page(&self, page: u64, protection: Protection) -> std::io::Result<()> {
        let spans = self.hosting.present_in(&(page..page + PAGE_BYTES));
        spans.iter().try_for_each(|span| span.protect(protection))
    }

    pub(super) fn unseal(&self, page: u64) {
        let range = page..page + PAGE_BYTES;
        let region = self.regions(range).next().expect("a sealed page is mapped");
        if region.protection.contains(Protection::WRITE) {
            let restored = self.protect_page(page, region.protection);
            restored.expect("the host lets a page be written again (see vm.max_map_count)");
        }
    }

    #[inline]
    pub(crate) fn pop_disturbed(&mut self) -> Option<u64> {
        self.watch.disturbed.pop()
    }
}
