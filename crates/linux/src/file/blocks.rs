//! Which parts of a file take room, and which hold data. A block is as large as a page.

use std::ops::Range;

use elsewhen_cpu::PAGE_BYTES;

use super::contents::{Contents, FILE_BYTES_MAX};
use super::layers::pages_of;
use super::page_set::PageSet;

pub const WHOLE: Range<u64> = 0..FILE_BYTES_MAX;

impl Contents {
    /// The pages of `range` that hold no data and are not in `except`, in order.
    fn empty_pages(&self, range: &Range<u64>, except: &PageSet) -> Vec<Range<u64>> {
        let (pages, mut empty) = (pages_of(range), PageSet::default());
        self.unwritten_pages(range).into_iter().for_each(|run| empty.add(run));
        except.within(&pages).into_iter().for_each(|run| empty.remove(run));
        for page in empty.within(&pages).into_iter().flat_map(|run| self.stored_pages(run)) {
            empty.remove(page..page + 1);
        }
        empty.within(&pages)
    }

    pub fn blocks(&self) -> u64 {
        let unallocated = self.empty_pages(&WHOLE, &self.reserved);
        WHOLE.end / PAGE_BYTES - unallocated.iter().map(|run| run.end - run.start).sum::<u64>()
    }

    /// The parts of `range` for which a write would need room, in order. A full disk counts to the
    /// byte, so the rest of the file's last page is among them.
    fn gaps(&self, range: &Range<u64>) -> Vec<Range<u64>> {
        let mut gaps = PageSet::default();
        let tail = self.len()..self.len().next_multiple_of(PAGE_BYTES);
        if self.reserved.within(&pages_of(&tail)).is_empty() {
            gaps.add(tail);
        }
        for run in self.empty_pages(range, &self.reserved) {
            gaps.add(run.start * PAGE_BYTES..run.end * PAGE_BYTES);
        }
        gaps.within(range)
    }

    /// How many bytes of `range` take room.
    pub fn used_bytes(&self, range: &Range<u64>) -> u64 {
        let gaps = self.gaps(range);
        range.end - range.start - gaps.iter().map(|gap| gap.end - gap.start).sum::<u64>()
    }

    /// Where a write of `range` must end if only `free_bytes` are left.
    pub fn reach(&self, range: &Range<u64>, mut free_bytes: u64) -> u64 {
        for gap in self.gaps(range) {
            match free_bytes.checked_sub(gap.end - gap.start) {
                Some(left) => free_bytes = left,
                None => return gap.start + free_bytes,
            }
        }
        range.end
    }

    /// `SEEK_DATA`. As on ext4, blocks that were only reserved count as a hole.
    pub fn next_data(&self, mut offset: u64) -> Option<u64> {
        for run in self.empty_pages(&(offset..self.len()), &PageSet::default()) {
            if run.start * PAGE_BYTES <= offset {
                offset = run.end * PAGE_BYTES;
            }
        }
        (offset < self.len()).then_some(offset)
    }

    /// `SEEK_HOLE`. The end of the file counts as one.
    pub fn next_hole(&self, offset: u64) -> u64 {
        let empty = self.empty_pages(&(offset..self.len()), &PageSet::default());
        empty.first().map_or(self.len(), |run| offset.max(run.start * PAGE_BYTES))
    }
}
