//! Images: ranges of code that are numbered once, for all the processes that map them.

use rustc_hash::FxHashMap;

use crate::host::{Arena, layout};
use crate::memory::{CodeRange, Origin, PIECE_BYTES};
use crate::translate::INACTIVE_BIAS;
use crate::{Addressing, Memory};

#[derive(Clone, Copy)]
pub(super) struct Image {
    pub number: u32,
    pub range: CodeRange,
}

/// The code of one address space. A range gets its number when it is first run.
#[derive(Clone, Default)]
struct Space {
    stamp: u64,
    ranges: Vec<(CodeRange, Option<u32>)>,
    /// These outlast changes to the mappings, so that a growing code cache keeps its translations.
    watched: Vec<Image>,
}

impl Space {
    fn images(&self) -> impl Iterator<Item = Image> {
        let numbered = |&(range, number): &(_, Option<_>)| Some(Image { number: number?, range });
        self.ranges.iter().filter_map(numbered).chain(self.watched.iter().copied())
    }
}

pub(super) struct Images {
    numbers: FxHashMap<CodeRange, u32>,
    count: u32,
    /// By slot.
    spaces: Vec<Space>,
    running: usize,
}

impl Images {
    pub fn new() -> Self {
        let spaces = vec![Space::default()];
        Self { numbers: FxHashMap::default(), count: 0, spaces, running: 0 }
    }

    /// One look-up can add three images.
    pub fn is_full(&self) -> bool {
        self.count as usize + 3 > layout::IMAGES_MAX
    }

    pub fn clear(&mut self) {
        self.numbers.clear();
        self.count = 0;
        for space in &mut self.spaces {
            space.ranges.iter_mut().for_each(|(_, number)| *number = None);
            space.watched.clear();
        }
    }

    /// Opens the landings of the images that `memory` maps, and closes all others.
    #[inline]
    pub fn activate<L: Clone + PartialEq>(&mut self, arena: &mut Arena, memory: &Memory<L>) {
        if self.spaces[self.running].stamp == memory.code_stamp() {
            return;
        }
        let biases = &mut arena.control().biases;
        for image in self.spaces[self.running].images() {
            biases[image.number as usize] = INACTIVE_BIAS;
        }
        self.running = memory.slot();
        if self.running >= self.spaces.len() {
            self.spaces.resize_with(self.running + 1, Space::default);
        }
        let space = &mut self.spaces[self.running];
        if space.stamp != memory.code_stamp() {
            space.stamp = memory.code_stamp();
            space.ranges = memory.code_ranges().into_iter().map(|range| (range, None)).collect();
        }
        for Image { number, range } in space.images() {
            biases[number as usize] = range.start.wrapping_neg();
        }
    }

    /// The running process's image that holds `address`.
    #[inline]
    pub fn at(&mut self, arena: &mut Arena, address: u64) -> Option<Image> {
        let ranges = &self.spaces[self.running].ranges;
        let index = ranges.partition_point(|(range, _)| range.end <= address);
        let &(range, number) = ranges.get(index).filter(|(range, _)| range.start <= address)?;
        if let Some(number) = number {
            return Some(Image { number, range });
        }
        let image = self.of(range);
        self.spaces[self.running].ranges[index].1 = Some(image.number);
        arena.control().biases[image.number as usize] = range.start.wrapping_neg();
        Some(image)
    }

    pub fn of(&mut self, range: CodeRange) -> Image {
        let number = *self.numbers.entry(range).or_insert(self.count);
        self.count = self.count.max(number + 1);
        Image { number, range }
    }

    /// The running process's image for a watched page.
    pub fn watched_at(&mut self, arena: &mut Arena, address: u64, addressing: Addressing) -> Image {
        let (start, watched) =
            (address - address % PIECE_BYTES, &mut self.spaces[self.running].watched);
        if let Some(&image) = watched.iter().find(|image| image.range.start == start) {
            return image;
        }
        let range =
            CodeRange { start, end: start + PIECE_BYTES, origin: Origin::Watched, addressing };
        let image = Image { number: self.count, range };
        self.count += 1;
        watched.push(image);
        arena.control().biases[image.number as usize] = start.wrapping_neg();
        image
    }

    pub fn retire_watched(&mut self, arena: &mut Arena) {
        for image in self.spaces[self.running].watched.drain(..) {
            arena.control().biases[image.number as usize] = INACTIVE_BIAS;
        }
    }
}
