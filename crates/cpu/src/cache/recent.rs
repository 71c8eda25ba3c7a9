//! Where threads lately resumed. Most runs start just after one of a few system calls.

const SLOTS: usize = 256;

#[derive(Clone, Copy, Default)]
struct Slot {
    /// No address space has the stamp zero.
    stamp: u64,
    rip: u64,
    host: u32,
}

/// Fast entries, by the code stamp of an address space and the address in it.
pub(super) struct Recent([Slot; SLOTS]);

fn index(stamp: u64, rip: u64) -> usize {
    (rip ^ rip >> 8).wrapping_add(stamp) as usize % SLOTS
}

impl Recent {
    pub fn new() -> Self {
        Self([Slot::default(); SLOTS])
    }

    pub fn clear(&mut self) {
        *self = Self::new();
    }

    #[inline]
    pub fn get(&self, stamp: u64, rip: u64) -> Option<u32> {
        let slot = &self.0[index(stamp, rip)];
        (slot.stamp == stamp && slot.rip == rip).then_some(slot.host)
    }

    pub fn insert(&mut self, stamp: u64, rip: u64, host: u32) {
        self.0[index(stamp, rip)] = Slot { stamp, rip, host };
    }
}
