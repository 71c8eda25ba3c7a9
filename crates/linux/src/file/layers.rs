//! A sparse file in our own memory.

use std::collections::BTreeMap;
use std::ops::Range;

use elsewhen_cpu::{FrozenPages, PAGE_BYTES};

use super::quota::{PAGES, Token};

const PAGE: usize = PAGE_BYTES as usize;

/// Written pages over the first `base_len` bytes of an image file; all else is zero.
#[derive(Default)]
pub struct Layers {
    base: Option<FrozenPages>,
    base_len: u64,
    written: BTreeMap<u64, (Box<[u8; PAGE]>, Token<PAGES>)>,
}

impl Layers {
    pub fn on(base: FrozenPages) -> Self {
        Self { base_len: base.len(), base: Some(base), written: BTreeMap::new() }
    }

    /// The image file, if a file of `len` bytes is exactly that.
    pub fn untouched_base(&self, len: u64) -> Option<&FrozenPages> {
        let base = self.base.as_ref().filter(|_| self.written.is_empty());
        base.filter(|base| [self.base_len, base.len()] == [len; 2])
    }

    /// The pages in `range` that may not be all zero, in order.
    pub fn pages_in_use(&self, range: &Range<u64>) -> Vec<u64> {
        let (pages, base_end) = (pages_of(range), self.base_len.div_ceil(PAGE_BYTES));
        let split = base_end.clamp(pages.start, pages.end);
        (pages.start..split).chain(self.written.range(split..pages.end).map(|(&n, _)| n)).collect()
    }

    /// `bytes` starts out zero.
    fn read_base(&self, offset: u64, bytes: &mut [u8]) {
        let len = (bytes.len() as u64).min(self.base_len.saturating_sub(offset)) as usize;
        if let (Some(base), 1..) = (&self.base, len) {
            base.read_at(offset, &mut bytes[..len]);
        }
    }

    pub fn read(&self, offset: u64, bytes: &mut [u8]) {
        self.read_base(offset, bytes);
        let range = offset..offset + bytes.len() as u64;
        for (&index, (page, _)) in self.written.range(pages_of(&range)) {
            let (in_page, in_range) = overlap(index, &range);
            bytes[in_range].copy_from_slice(&page[in_page]);
        }
    }

    fn page_mut(&mut self, index: u64) -> &mut [u8; PAGE] {
        if !self.written.contains_key(&index) {
            let mut page = Box::new([0; PAGE]);
            self.read_base(index * PAGE_BYTES, &mut page[..]);
            self.written.insert(index, (page, Token::default()));
        }
        &mut self.written.get_mut(&index).expect("just inserted").0
    }

    pub fn write(&mut self, offset: u64, bytes: &[u8]) {
        let range = offset..offset + bytes.len() as u64;
        for index in pages_of(&range) {
            let (in_page, in_range) = overlap(index, &range);
            self.page_mut(index)[in_page].copy_from_slice(&bytes[in_range]);
        }
    }

    pub fn zero(&mut self, range: Range<u64>) {
        for index in pages_of(&(range.start..range.end.min(self.base_len))) {
            self.page_mut(index);
        }
        for (&index, (page, _)) in self.written.range_mut(pages_of(&range)) {
            page[overlap(index, &range).0].fill(0);
        }
    }

    pub fn truncate(&mut self, len: u64) {
        self.base_len = self.base_len.min(len);
        self.written.split_off(&len.div_ceil(PAGE_BYTES));
        self.zero(len..len.next_multiple_of(PAGE_BYTES));
    }
}

pub fn pages_of(range: &Range<u64>) -> Range<u64> {
    if range.is_empty() { 0..0 } else { range.start / PAGE_BYTES..range.end.div_ceil(PAGE_BYTES) }
}

/// Where a page and a range meet, counted from the start of each.
fn overlap(index: u64, range: &Range<u64>) -> (Range<usize>, Range<usize>) {
    let page = index * PAGE_BYTES;
    let (start, end) = (range.start.max(page), range.end.min(page + PAGE_BYTES));
    let from = |origin: u64| (start - origin) as usize..(end - origin) as usize;
    (from(page), from(range.start))
}
