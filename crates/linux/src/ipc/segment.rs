//! A shared memory segment.

use std::ops::Range;

use elsewhen_cpu::{Backing, Region, SharedPages};

use crate::base::id::Pid;
use crate::memory::space::{AddressSpace, Label};

pub struct Segment {
    pub pages: SharedPages,
    pub len: u64,
    /// Who made it, and who last attached or detached it.
    pub users: [Pid; 2],
    pub attached_seconds: u64,
    pub detached_seconds: u64,
}

impl Segment {
    pub fn parts_in(&self, space: &AddressSpace, range: Range<u64>) -> Vec<Range<u64>> {
        let is_part = |region: &&Region<Label>| matches!(&region.backing, Backing::Shared { pages, .. } if pages.same(&self.pages));
        space.memory.regions(range).filter(is_part).map(|region| region.start..region.end).collect()
    }
}
