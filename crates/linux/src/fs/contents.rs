//! The bytes of a regular file.

use std::collections::BTreeMap;
use std::ops::Range;

use elsewhen_cpu::{FrozenPages, PAGE_BYTES, SharedPages};
use elsewhen_inputs::{HostPath, Inputs};

use crate::stop::*;

pub const FILE_BYTES_MAX: u64 = 1 << 40;
const PAGE: usize = PAGE_BYTES as usize;

pub struct Contents {
    len: u64,
    store: Store,
}

enum Store {
    /// An image file that nobody has opened yet.
    Unread(HostPath),
    Layered(Layers),
    /// Once mapped shared, a file lives where its mappings see every write.
    Shared(SharedPages),
}

/// Written pages over the first `base_len` bytes of an image file; all else is zero.
#[derive(Default)]
struct Layers {
    base: Option<FrozenPages>,
    base_len: u64,
    written: BTreeMap<u64, Box<[u8; PAGE]>>,
}

impl Default for Contents {
    fn default() -> Self {
        Self { len: 0, store: Store::Layered(Layers::default()) }
    }
}

impl Contents {
    pub fn from_image(path: HostPath, len: u64) -> Self {
        Self { len, store: Store::Unread(path) }
    }

    pub fn len(&self) -> u64 {
        self.len
    }

    /// Must come before any use of an image file's bytes.
    pub fn load(&mut self, inputs: &mut Inputs) -> Outcome<()> {
        if let Store::Unread(path) = &self.store {
            self.rest_on(inputs.contents(path)?.ok_or(EACCES)?);
        }
        Ok(())
    }

    fn rest_on(&mut self, base: FrozenPages) {
        self.len = base.len();
        let layers = Layers { base_len: self.len, base: Some(base), written: BTreeMap::new() };
        self.store = Store::Layered(layers);
    }

    pub fn read(&self, offset: u64, len_max: u64) -> Vec<u8> {
        let mut bytes = vec![0; len_max.min(self.len.saturating_sub(offset)) as usize];
        match &self.store {
            Store::Unread(_) => unreachable!("an open file is loaded"),
            Store::Layered(layers) => layers.read(offset, &mut bytes),
            Store::Shared(pages) => _ = pages.read_at(offset, &mut bytes),
        }
        bytes
    }

    pub fn write(&mut self, offset: u64, bytes: &[u8]) -> Outcome<()> {
        let end = offset.saturating_add(bytes.len() as u64);
        if end > self.len {
            self.set_len(end)?;
        }
        match &mut self.store {
            Store::Unread(_) => unreachable!("an open file is loaded"),
            Store::Layered(layers) => layers.write(offset, bytes),
            Store::Shared(pages) => pages.write_at(offset, bytes)?,
        }
        Ok(())
    }

    pub fn set_len(&mut self, len: u64) -> Outcome<()> {
        require(len <= FILE_BYTES_MAX, EFBIG)?;
        match &mut self.store {
            Store::Unread(_) => unreachable!("an open file is loaded"),
            Store::Layered(layers) if len < self.len => layers.truncate(len),
            Store::Layered(_) => {}
            Store::Shared(pages) => pages.set_len(len)?,
        }
        self.len = len;
        Ok(())
    }

    /// Unlike `set_len`, this needs nothing of the image.
    pub fn clear(&mut self) -> Outcome<()> {
        if let Store::Unread(_) = self.store {
            *self = Self::default();
        }
        self.set_len(0)
    }

    pub fn zero(&mut self, range: Range<u64>) -> Outcome<()> {
        let range = range.start.min(self.len)..range.end.min(self.len);
        match &mut self.store {
            Store::Unread(_) => unreachable!("an open file is loaded"),
            Store::Layered(layers) => layers.zero(range),
            Store::Shared(pages) => pages.zero(range)?,
        }
        Ok(())
    }

    /// The file as it is now, for a private mapping.
    pub fn freeze(&mut self) -> Outcome<FrozenPages> {
        if let Store::Layered(Layers { base: Some(base), base_len, written }) = &self.store
            && written.is_empty()
            && [*base_len, base.len()] == [self.len; 2]
        {
            return Ok(base.clone());
        }
        let limit = elsewhen_inputs::FILE_BYTES_MAX;
        require(self.len <= limit, unsupported("mmap(MAP_PRIVATE) of a file over 4 GiB", ENOMEM))?;
        let frozen = FrozenPages::from_bytes(&self.read(0, self.len))?;
        if let Store::Layered(_) = self.store {
            self.rest_on(frozen.clone());
        }
        Ok(frozen)
    }

    /// The pages behind every shared mapping of this file.
    pub fn share(&mut self) -> Outcome<SharedPages> {
        let layers = match &self.store {
            Store::Unread(_) => unreachable!("an open file is loaded"),
            Store::Layered(layers) => layers,
            Store::Shared(pages) => return Ok(pages.clone()),
        };
        let pages = SharedPages::new(self.len)?;
        pages.write_at(0, &self.read(0, layers.base_len))?;
        for &index in layers.written.keys() {
            pages.write_at(index * PAGE_BYTES, &self.read(index * PAGE_BYTES, PAGE_BYTES))?;
        }
        self.store = Store::Shared(pages.clone());
        Ok(pages)
    }
}

impl Layers {
    /// `bytes` starts out zero.
    fn read_base(&self, offset: u64, bytes: &mut [u8]) {
        let len = (bytes.len() as u64).min(self.base_len.saturating_sub(offset)) as usize;
        if let (Some(base), 1..) = (&self.base, len) {
            base.read_at(offset, &mut bytes[..len]);
        }
    }

    fn read(&self, offset: u64, bytes: &mut [u8]) {
        self.read_base(offset, bytes);
        let range = offset..offset + bytes.len() as u64;
        for (&index, page) in self.written.range(pages_of(&range)) {
            let (in_page, in_range) = overlap(index, &range);
            bytes[in_range].copy_from_slice(&page[in_page]);
        }
    }

    fn page_mut(&mut self, index: u64) -> &mut [u8; PAGE] {
        if !self.written.contains_key(&index) {
            let mut page = Box::new([0; PAGE]);
            self.read_base(index * PAGE_BYTES, &mut page[..]);
            self.written.insert(index, page);
        }
        self.written.get_mut(&index).expect("just inserted")
    }

    fn write(&mut self, offset: u64, bytes: &[u8]) {
        let range = offset..offset + bytes.len() as u64;
        for index in pages_of(&range) {
            let (in_page, in_range) = overlap(index, &range);
            self.page_mut(index)[in_page].copy_from_slice(&bytes[in_range]);
        }
    }

    fn zero(&mut self, range: Range<u64>) {
        for index in pages_of(&(range.start..range.end.min(self.base_len))) {
            self.page_mut(index);
        }
        for (&index, page) in self.written.range_mut(pages_of(&range)) {
            page[overlap(index, &range).0].fill(0);
        }
    }

    fn truncate(&mut self, len: u64) {
        self.base_len = self.base_len.min(len);
        self.written.split_off(&len.div_ceil(PAGE_BYTES));
        self.zero(len..len.next_multiple_of(PAGE_BYTES));
    }
}

fn pages_of(range: &Range<u64>) -> Range<u64> {
    if range.is_empty() { 0..0 } else { range.start / PAGE_BYTES..range.end.div_ceil(PAGE_BYTES) }
}

/// Where a page and a range meet, counted from the start of each.
fn overlap(index: u64, range: &Range<u64>) -> (Range<usize>, Range<usize>) {
    let page = index * PAGE_BYTES;
    let (start, end) = (range.start.max(page), range.end.min(page + PAGE_BYTES));
    let from = |origin: u64| (start - origin) as usize..(end - origin) as usize;
    (from(page), from(range.start))
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};
    use rand_pcg::Pcg64Mcg;

    use super::*;

    #[test]
    fn every_store_behaves_as_a_plain_vector() {
        for seed in 0..50 {
            let mut random = Pcg64Mcg::seed_from_u64(seed);
            let mut model: Vec<u8> = (0..10_000).map(|_| random.random()).collect();
            let mut contents = Contents::default();
            contents.rest_on(FrozenPages::from_bytes(&model).unwrap());
            for _ in 0..100 {
                let (at, len) = (random.random_range(0..20_000), random.random_range(1..9_000));
                match random.random_range(0..100) {
                    0 => drop(contents.share().unwrap()),
                    1..10 => assert_eq!(contents.freeze().unwrap().len(), model.len() as u64),
                    10..30 => {
                        contents.set_len(at as u64).unwrap();
                        model.resize(at, 0);
                    }
                    30..50 => {
                        contents.zero(at as u64..(at + len) as u64).unwrap();
                        model.iter_mut().skip(at).take(len).for_each(|byte| *byte = 0);
                    }
                    _ => {
                        let bytes = vec![random.random(); len];
                        contents.write(at as u64, &bytes).unwrap();
                        model.resize(model.len().max(at + len), 0);
                        model[at..at + len].copy_from_slice(&bytes);
                    }
                }
                assert_eq!(contents.read(0, u64::MAX), model, "seed {seed}");
            }
        }
    }
}
