//! The counter behind an eventfd.

use std::cell::Cell;

use crate::base::readiness::{READABLE, WRITABLE};
use crate::base::stop::*;
use crate::base::wait::{Key, Waits};

const VALUE_MAX: u64 = u64::MAX - 1;

pub struct EventCounter {
    key: Key,
    value: Cell<u64>,
    is_semaphore: bool,
}

impl EventCounter {
    pub fn new(inode: u64, value: u64, is_semaphore: bool) -> Self {
        Self { key: Key::Inode(inode), value: Cell::new(value), is_semaphore }
    }

    pub fn readiness(&self) -> u32 {
        match self.value.get() {
            0 => WRITABLE,
            VALUE_MAX => READABLE,
            _ => READABLE | WRITABLE,
        }
    }

    pub fn read(&self, waits: &mut Waits, len: u64) -> Outcome<Vec<u8>> {
        require(len >= 8, EINVAL)?;
        require(self.value.get() > 0, EAGAIN)?;
        let taken = if self.is_semaphore { 1 } else { self.value.get() };
        self.value.set(self.value.get() - taken);
        waits.wake(self.key, WRITABLE);
        Ok(taken.to_le_bytes().to_vec())
    }

    pub fn write(&self, waits: &mut Waits, bytes: &[u8]) -> Outcome<usize> {
        let added = u64::from_le_bytes(*bytes.first_chunk().ok_or(EINVAL)?);
        require(added <= VALUE_MAX, EINVAL)?;
        require(added <= VALUE_MAX - self.value.get(), EAGAIN)?;
        self.value.set(self.value.get() + added);
        waits.wake(self.key, READABLE);
        Ok(8)
    }
}
