//! The ring in a guest's memory through which asynchronous I/O completes. The kernel moves its
//! tail. Its head is moved by whoever takes an event, which libraries do without a system call.

use bytemuck::{Pod, Zeroable};

use super::access::GuestMemory;
use super::space::page_ceiling;
use crate::base::stop::*;

/// The header is as long as one event.
const EVENT_BYTES: u64 = size_of::<Completion>() as u64;
const HEAD_OFFSET: u64 = 8;
const TAIL_OFFSET: u64 = 12;
const MAGIC: u32 = 0xa10a_10a1;

/// `io_event`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Completion {
    pub data: u64,
    /// The address of the request's control block.
    pub request: u64,
    pub results: [u64; 2],
}

#[derive(Clone, Copy)]
pub struct Ring {
    address: u64,
    /// One always stays empty, so that a full ring differs from an empty one.
    slots: u32,
    tail: u32,
}

impl Ring {
    /// Linux gives twice the room that was asked for, in whole pages.
    pub fn bytes_for(events: u32) -> u64 {
        page_ceiling((2 * u64::from(events) + 3) * EVENT_BYTES)
    }

    /// Writes an `aio_ring` at the start of `len` bytes.
    pub fn new(memory: &mut GuestMemory, address: u64, len: u64) -> Outcome<Self> {
        let slots = (len / EVENT_BYTES - 1) as u32;
        memory.write(address, &[0, slots, 0, 0, MAGIC, 1, 0, EVENT_BYTES as u32])?;
        Ok(Self { address, slots, tail: 0 })
    }

    fn head(&self, memory: &mut GuestMemory) -> Outcome<u32> {
        Ok(memory.read::<u32>(self.address + HEAD_OFFSET)? % self.slots)
    }

    fn slot(&self, index: u32) -> u64 {
        self.address + (1 + u64::from(index)) * EVENT_BYTES
    }

    /// How many more events fit.
    pub fn room(&self, memory: &mut GuestMemory) -> Outcome<u32> {
        Ok((self.head(memory)? + self.slots - self.tail - 1) % self.slots)
    }

    pub fn push(&mut self, memory: &mut GuestMemory, event: &Completion) -> Outcome<()> {
        memory.write(self.slot(self.tail), event)?;
        self.tail = (self.tail + 1) % self.slots;
        memory.write(self.address + TAIL_OFFSET, &self.tail)
    }

    /// Moves up to `count_max` events to an array, after its first `skip`. Returns how many.
    pub fn take(&self, memory: &mut GuestMemory, array: u64, skip: u64, count_max: u64) -> Outcome {
        let (mut head, mut count) = (self.head(memory)?, 0);
        while head != self.tail && count < count_max {
            let event: Completion = memory.read(self.slot(head))?;
            memory.write(array.wrapping_add((skip + count) * EVENT_BYTES), &event)?;
            (head, count) = ((head + 1) % self.slots, count + 1);
        }
        if count > 0 {
            memory.write(self.address + HEAD_OFFSET, &head)?;
        }
        Ok(count)
    }
}
