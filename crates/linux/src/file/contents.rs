//! The bytes of a regular file.

use std::collections::BTreeSet;
use std::ops::Range;

use elsewhen_cpu::{FrozenPages, PAGE_BYTES, SharedPages};
use elsewhen_inputs::{HostPath, Inputs};

use super::layers::{Layers, pages_of};
use super::page_set::PageSet;
use super::seals::Seals;
use crate::base::stop::*;

/// As on ext4.
pub const FILE_BYTES_MAX: u64 = 1 << 44;

/// Offsets and bytes, one for each page that is not all zero.
pub type Extents = Vec<(u64, Vec<u8>)>;

pub struct Contents {
    len: u64,
    store: Store,
    /// Once guests can store into a mapping: the file without the stores that nobody has noticed.
    shadow: Option<Layers>,
    /// The pages that nothing has been written to, as far as anybody has noticed.
    pub holes: PageSet,
    /// The pages that `fallocate` has given blocks, even past the end.
    pub reserved: PageSet,
    pub seals: Seals,
    /// A guest has changed it.
    pub is_edited: bool,
}

enum Store {
    /// An image file that nobody has opened yet.
    Unread(HostPath),
    Layered(Layers),
    /// Once mapped shared, a file lives where its mappings see every write.
    Shared(SharedPages),
}

impl Default for Contents {
    fn default() -> Self {
        let store = Store::Layered(Layers::default());
        let (holes, reserved, seals) = Default::default();
        Self { len: 0, store, shadow: None, holes, reserved, seals, is_edited: false }
    }
}

impl Contents {
    pub fn from_image(path: HostPath, len: u64) -> Self {
        Self { len, store: Store::Unread(path), ..Self::default() }
    }

    pub fn len(&self) -> u64 {
        self.len
    }

    pub fn is_loaded(&self) -> bool {
        !matches!(self.store, Store::Unread(_))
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
        self.store = Store::Layered(Layers::on(base));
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
        if let Some(shadow) = &mut self.shadow {
            shadow.write(offset, bytes);
        }
        self.holes.remove(pages_of(&(offset..end)));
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
        if let Some(shadow) = self.shadow.as_mut().filter(|_| len < self.len) {
            shadow.truncate(len);
        }
        let [old_pages, pages] = [self.len, len].map(|len| len.div_ceil(PAGE_BYTES));
        self.holes.add(old_pages..pages);
        self.holes.remove(pages..u64::MAX);
        self.len = len;
        Ok(())
    }

    /// Unlike `set_len`, this needs nothing of the image.
    pub fn clear(&mut self) -> Outcome<()> {
        if !self.is_loaded() {
            self.store = Store::Layered(Layers::default());
        }
        self.set_len(0)
    }

    /// Zeroes `range`, and makes a hole of the whole pages in it.
    pub fn punch(&mut self, range: Range<u64>) -> Outcome<()> {
        let end = (range.end / PAGE_BYTES).min(self.len.div_ceil(PAGE_BYTES));
        self.holes.add(range.start.div_ceil(PAGE_BYTES)..end);
        self.zero(range)
    }

    /// The pages of `range` that lie in a hole or past the end.
    pub fn unwritten_pages(&self, range: &Range<u64>) -> Vec<Range<u64>> {
        let pages = pages_of(range);
        let mut unwritten = self.holes.within(&pages);
        let past_end = pages.start.max(self.len.div_ceil(PAGE_BYTES))..pages.end;
        unwritten.extend(Some(past_end).filter(|pages| !pages.is_empty()));
        unwritten
    }

    fn zero(&mut self, range: Range<u64>) -> Outcome<()> {
        let range = range.start.min(self.len)..range.end.min(self.len);
        if let Some(shadow) = &mut self.shadow {
            shadow.zero(range.clone());
        }
        match &mut self.store {
            Store::Unread(_) => unreachable!("an open file is loaded"),
            Store::Layered(layers) => layers.zero(range),
            Store::Shared(pages) => pages.zero(range)?,
        }
        Ok(())
    }

    /// The file as it is now, for a private mapping.
    pub fn freeze(&mut self) -> Outcome<FrozenPages> {
        if let Store::Layered(layers) = &self.store
            && let Some(base) = layers.untouched_base(self.len)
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
        if let Store::Shared(pages) = &self.store {
            return Ok(pages.clone());
        }
        let base =
            if let Store::Layered(it) = &self.store { it.untouched_base(self.len) } else { None };
        let pages = match base {
            Some(base) => SharedPages::from_frozen(base)?,
            None => {
                let pages = SharedPages::new(self.len)?;
                for (offset, bytes) in self.save(0..self.len) {
                    pages.write_at(offset, &bytes)?;
                }
                pages
            }
        };
        self.store = Store::Shared(pages.clone());
        Ok(pages)
    }

    /// The pages in `range` that may not be all zero. Only the host knows why others are among them.
    fn pages_in_use(&self, range: &Range<u64>) -> Vec<u64> {
        match &self.store {
            Store::Unread(_) => unreachable!("an open file is loaded"),
            Store::Layered(layers) => layers.pages_in_use(range),
            Store::Shared(pages) => {
                pages.data_in(range.clone()).iter().flat_map(pages_of).collect()
            }
        }
    }

    /// Those of `pages` that are not all zero, if stores through a mapping can have filled any.
    pub(super) fn stored_pages(&self, pages: Range<u64>) -> Vec<u64> {
        let range = pages.start * PAGE_BYTES..self.len.min(pages.end * PAGE_BYTES);
        if range.is_empty() || !matches!(self.store, Store::Shared(_)) {
            return Vec::new();
        }
        let has_data =
            |page: &u64| self.read(page * PAGE_BYTES, PAGE_BYTES).iter().any(|&it| it != 0);
        self.pages_in_use(&range).into_iter().filter(has_data).collect()
    }

    /// A sparse copy of `range`, without the stores that nobody has noticed.
    pub fn save(&self, range: Range<u64>) -> Extents {
        let range = range.start.min(self.len)..range.end.min(self.len);
        let pages = match &self.shadow {
            Some(shadow) => shadow.pages_in_use(&range),
            None => self.pages_in_use(&range),
        };
        let extents = pages.into_iter().map(|page| {
            let Range { start, end } = part_of(page, &range);
            let Some(shadow) = &self.shadow else { return (start, self.read(start, end - start)) };
            let mut bytes = vec![0; (end - start) as usize];
            shadow.read(start, &mut bytes);
            (start, bytes)
        });
        extents.filter(|(_, bytes)| bytes.iter().any(|&byte| byte != 0)).collect()
    }

    /// Puts back what `save` gave for `range`, as far as the file reaches.
    pub fn restore(&mut self, range: Range<u64>, extents: &Extents) -> Outcome<()> {
        self.zero(range)?;
        for (offset, bytes) in
            extents.iter().filter(|(offset, _)| *offset < self.len).collect::<Vec<_>>()
        {
            self.write(*offset, &bytes[..bytes.len().min((self.len - offset) as usize)])?;
        }
        Ok(())
    }

    pub fn watch_stores(&mut self) {
        if self.shadow.is_none() {
            let mut shadow = Layers::default();
            for (offset, bytes) in self.save(0..self.len) {
                shadow.write(offset, &bytes);
            }
            self.shadow = Some(shadow);
        }
        self.is_edited = true;
    }

    /// Each page in `range` that stores have changed since the last look, with what it held.
    pub fn take_stores(&mut self, range: Range<u64>) -> Vec<(Range<u64>, Extents)> {
        let range = range.start.min(self.len)..range.end.min(self.len);
        let Some(shadow) = &self.shadow else { return Vec::new() };
        let pages = [shadow.pages_in_use(&range), self.pages_in_use(&range)].concat();
        let mut stores = Vec::new();
        for page in BTreeSet::from_iter(pages) {
            let part = part_of(page, &range);
            let (old, new) =
                (self.save(part.clone()), self.read(part.start, part.end - part.start));
            let is_same = match old.first() {
                Some((_, old)) => *old == new,
                None => new.iter().all(|&byte| byte == 0),
            };
            if !is_same {
                self.shadow.as_mut().expect("checked above").write(part.start, &new);
                stores.push((part, old));
            }
        }
        stores
    }
}

fn part_of(page: u64, range: &Range<u64>) -> Range<u64> {
    range.start.max(page * PAGE_BYTES)..range.end.min((page + 1) * PAGE_BYTES)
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
