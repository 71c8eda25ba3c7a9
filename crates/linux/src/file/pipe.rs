//! Pipes, named or not.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;

use super::{FAILED, HUNG_UP, OpenFile, READABLE, WRITABLE, can_read, can_write};
use crate::stop::*;
use crate::wait::{ANY, Key, Waits};

pub const DEFAULT_CAPACITY: usize = 65_536;
const CAPACITY_MAX: u64 = 1 << 20;

pub struct Pipe {
    key: Key,
    bytes: RefCell<VecDeque<u8>>,
    capacity: Cell<usize>,
    pub readers: End,
    pub writers: End,
}

#[derive(Default)]
pub struct End {
    pub open_now: Cell<u64>,
    /// Lets a waiting `open` see a peer that has already come and gone.
    pub opened_ever: Cell<u64>,
}

impl Pipe {
    pub fn new(inode: u64) -> Self {
        Self {
            key: Key::Inode(inode),
            bytes: RefCell::default(),
            capacity: Cell::new(DEFAULT_CAPACITY),
            readers: End::default(),
            writers: End::default(),
        }
    }

    fn ends(&self, flags: i32) -> impl Iterator<Item = &End> {
        let ends = [(can_read(flags), &self.readers), (can_write(flags), &self.writers)];
        ends.into_iter().filter_map(|(used, end)| used.then_some(end))
    }

    pub fn attach(&self, file: &OpenFile, waits: &mut Waits) {
        // A reader sees no hang-up until a writer has been there. Pipes cannot seek, so the
        // position is free to remember how many came before it.
        file.position.set(self.writers.opened_ever.get() - self.writers.open_now.get());
        for end in self.ends(file.flags.get()) {
            end.open_now.update(|count| count + 1);
            end.opened_ever.update(|count| count + 1);
        }
        waits.wake_some(self.key, ANY, u64::MAX);
    }

    pub fn detach(&self, flags: i32, waits: &mut Waits) {
        for end in self.ends(flags) {
            end.open_now.update(|count| count - 1);
        }
        match (self.readers.open_now.get(), self.writers.open_now.get()) {
            (0, 0) => self.bytes.borrow_mut().clear(),
            (0, _) | (_, 0) => waits.wake(self.key, ANY),
            _ => {}
        }
    }

    pub fn len(&self) -> usize {
        self.bytes.borrow().len()
    }

    fn has_room(&self) -> bool {
        self.len() + libc::PIPE_BUF <= self.capacity.get()
    }

    pub fn readiness(&self, file: &OpenFile) -> u32 {
        let writers_left = self.writers.open_now.get() == 0
            && self.writers.opened_ever.get() != file.position.get();
        let events = [
            (file.can_read() && self.len() > 0, READABLE),
            (file.can_read() && writers_left, HUNG_UP),
            (file.can_write() && self.has_room(), WRITABLE),
            (file.can_write() && self.readers.open_now.get() == 0, FAILED),
        ];
        events.into_iter().filter_map(|(holds, event)| holds.then_some(event)).sum()
    }

    pub fn room(&self) -> u64 {
        (self.capacity.get() - self.len()) as u64
    }

    pub fn peek(&self, len: u64) -> Outcome<Vec<u8>> {
        require(self.len() > 0 || self.writers.open_now.get() == 0, EAGAIN)?;
        Ok(self.bytes.borrow().iter().take(len as usize).copied().collect())
    }

    pub fn read(&self, waits: &mut Waits, len: u64) -> Outcome<Vec<u8>> {
        require(self.len() > 0 || self.writers.open_now.get() == 0, EAGAIN)?;
        let (had_room, len) = (self.has_room(), self.len().min(len as usize));
        let bytes = self.bytes.borrow_mut().drain(..len).collect();
        if !had_room && len > 0 {
            waits.wake(self.key, WRITABLE);
        }
        Ok(bytes)
    }

    pub fn write(&self, waits: &mut Waits, bytes: &[u8]) -> Outcome<usize> {
        require(self.readers.open_now.get() > 0, EPIPE)?;
        let room = self.room() as usize;
        // A small write is never split.
        require(room >= if bytes.len() <= libc::PIPE_BUF { bytes.len() } else { 1 }, EAGAIN)?;
        let len = room.min(bytes.len());
        self.bytes.borrow_mut().extend(&bytes[..len]);
        waits.wake(self.key, READABLE);
        Ok(len)
    }

    pub fn capacity(&self) -> u64 {
        self.capacity.get() as u64
    }

    pub fn set_capacity(&self, waits: &mut Waits, wanted: u64) -> Outcome {
        require(wanted <= CAPACITY_MAX, EPERM)?;
        let capacity = (wanted as usize).max(libc::PIPE_BUF).next_power_of_two();
        require(capacity >= self.len(), EBUSY)?;
        self.capacity.set(capacity);
        waits.wake_some(self.key, WRITABLE, u64::MAX);
        Ok(capacity as u64)
    }
}
