//! Where things go in an address space.
//!
//! The window is the cheapest to reach, so Linux's high addresses are used only once it is full.
//! All that a program has at its start lies below 2 GiB. That translates to the shortest code,
//! and it is the one part of the window that every sanitizer leaves to the program.

use std::ops::Range;

use elsewhen_cpu::WINDOW_BYTES;

use super::space::{AddressSpace, Label, page_floor};
use crate::base::stop::*;

/// Nothing is mapped below this, so that null pointers fault.
pub const LOWEST_ADDRESS: u64 = 0x1_0000;
pub const PROGRAM_BASE: u64 = 0x1000_0000;
pub const STACK_BYTES_MAX: u64 = 1 << 30;
/// Linux too refuses a single request for far more memory than it has. Code has the same limit.
pub const COMMIT_BYTES_MAX: u64 = WINDOW_BYTES;
/// A stack that overflows must fault, and not run into a mapping.
const STACK_GAP_BYTES: u64 = 16 << 20;

const LOW_AREA: Range<u64> = 0x3000_0000..0x7fff_0000;
const MIDDLE_AREA: Range<u64> = 4 << 30..WINDOW_BYTES - (2 << 30);
const HIGH_AREA: Range<u64> = WINDOW_BYTES..0x7fff_0000_0000;
/// This much of a program's first mappings goes in the low area, besides its libraries.
const EARLY_BYTES: u64 = 16 << 20;

/// Some runtimes give each small block a random hint, and take any address instead. Each would
/// cost a chunk of the host's addresses, so only the first few beyond the window are honoured.
const SMALL_HINTS_MAX: u32 = 8;
const SMALL_BYTES_MAX: u64 = 16 << 20;
const NEIGHBOURHOOD_BYTES: u64 = 1 << 30;

/// Where a mapping should go. If there is no room, any but `Narrow` goes higher.
#[derive(Clone, Copy)]
pub enum Area {
    /// Below 2 GiB, or nowhere.
    Narrow,
    Low,
    Middle,
}

/// What a process has used of its allowances.
#[derive(Clone, Copy, Default)]
pub struct Layout {
    pub stack_top: u64,
    early_bytes: u64,
    small_hints: u32,
}

impl AddressSpace {
    /// The highest gap of `len` bytes.
    pub fn find_gap(&self, len: u64, area: Area) -> Outcome {
        let in_area = |area: &Range<u64>| {
            let mut top = area.end;
            for region in self.memory.regions(area.clone()).rev() {
                if top.saturating_sub(region.end) >= len {
                    break;
                }
                let is_stack = matches!(region.label, Label::Stack | Label::GrowsDown);
                let gap = if is_stack { STACK_GAP_BYTES } else { 0 };
                top = top.min(region.start.saturating_sub(gap));
            }
            top.checked_sub(len).filter(|&start| start >= area.start)
        };
        let areas: &[_] = match area {
            Area::Narrow => &[LOW_AREA],
            Area::Low => &[LOW_AREA, MIDDLE_AREA, HIGH_AREA],
            Area::Middle => &[MIDDLE_AREA, HIGH_AREA],
        };
        areas.iter().find_map(in_area).ok_or(ENOMEM)
    }

    /// Where a mapping goes that has no fixed address.
    pub fn place(&mut self, hint: u64, len: u64, area: Area) -> Outcome {
        let hinted = page_floor(hint)..page_floor(hint).saturating_add(len);
        if self.is_free(&hinted) && self.honours(&hinted) {
            return Ok(hinted.start);
        }
        if matches!(area, Area::Middle) && len <= EARLY_BYTES - self.layout.early_bytes {
            self.layout.early_bytes += len;
            return self.find_gap(len, Area::Low);
        }
        self.find_gap(len, area)
    }

    fn honours(&mut self, hinted: &Range<u64>) -> bool {
        let near =
            hinted.start.saturating_sub(NEIGHBOURHOOD_BYTES)..hinted.end + NEIGHBOURHOOD_BYTES;
        if hinted.end <= WINDOW_BYTES
            || hinted.end - hinted.start > SMALL_BYTES_MAX
            || self.memory.regions(near).next().is_some()
        {
            return true;
        }
        self.layout.small_hints = self.layout.small_hints.saturating_add(1);
        self.layout.small_hints <= SMALL_HINTS_MAX
    }

    /// Gives the stack's range. It must come right after the program.
    pub fn map_stack(&mut self, len: u64) -> Outcome<Range<u64>> {
        let start = self.find_gap(len + STACK_GAP_BYTES, Area::Low)? + STACK_GAP_BYTES;
        self.layout.stack_top = start + len;
        self.map_zero(start..start + len, Label::Stack).map(|()| start..start + len)
    }
}
