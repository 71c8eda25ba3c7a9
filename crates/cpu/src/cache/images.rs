//! Images: ranges of code that are numbered once, for all the processes that map them.

use rustc_hash::FxHashMap;

use crate::host::{Arena, layout};
use crate::memory::CodeRange;
use crate::translate::INACTIVE_BIAS;
use crate::{Memory, WINDOWS_MAX};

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
}

pub(super) struct Images {
    numbers: FxHashMap<CodeRange, u32>,
    /// By window.
    spaces: Vec<Space>,
    running: usize,
}

impl Images {
    pub fn new() -> Self {
        let spaces = vec![Space::default(); WINDOWS_MAX];
        Self { numbers: FxHashMap::default(), spaces, running: 0 }
    }

    /// One look-up can add two images.
    pub fn is_full(&self) -> bool {
        self.numbers.len() + 2 > layout::IMAGES_MAX
    }

    pub fn clear(&mut self) {
        self.numbers.clear();
        for (_, number) in self.spaces.iter_mut().flat_map(|space| &mut space.ranges) {
            *number = None;
        }
    }

    /// Opens the landings of the images that `memory` maps, and closes all others.
    #[inline]
    pub fn activate<L: Clone + PartialEq>(&mut self, arena: &mut Arena, memory: &Memory<L>) {
        if self.spaces[self.running].stamp == memory.code_stamp() {
            return;
        }
        let biases = &mut arena.control().biases;
        for number in self.spaces[self.running].ranges.iter().filter_map(|entry| entry.1) {
            biases[number as usize] = INACTIVE_BIAS;
        }
        self.running = memory.window_index();
        let space = &mut self.spaces[self.running];
        if space.stamp != memory.code_stamp() {
            space.stamp = memory.code_stamp();
            space.ranges = memory.code_ranges().into_iter().map(|range| (range, None)).collect();
        }
        for (range, number) in &space.ranges {
            if let Some(number) = number {
                biases[*number as usize] = range.start.wrapping_neg();
            }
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
        let next = self.numbers.len() as u32;
        Image { number: *self.numbers.entry(range).or_insert(next), range }
    }
}
