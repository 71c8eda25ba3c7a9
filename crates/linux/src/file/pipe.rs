//! Pipes, named or not.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;

use super::flags::{can_read, can_write};
use crate::base::readiness::{FAILED, HUNG_UP, READABLE, WRITABLE};
use crate::base::stop::*;
use crate::base::wait::{ANY, Key, Waits};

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

    /// Opens an end, and returns how many writers have come and gone. A reader sees no hang-up
    /// until one more has.
    pub fn attach(&self, flags: i32, waits: &mut Waits) -> u64 {
        let past_writers = self.writers.opened_ever.get() - self.writers.open_now.get();
        for end in self.ends(flags) {
            end.open_now.update(|count| count + 1);
            end.opened_ever.update(|count| count + 1);
        }
        waits.wake_some(self.key, ANY, u64::MAX);
        past_writers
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

    /// `past_writers` is what [`Self::attach`] gave for this end.
    pub fn readiness(&self, flags: i32, past_writers: u64) -> u32 {
        let writers_left =
            self.writers.open_now.get() == 0 && self.writers.opened_ever.get() != past_writers;
        let events = [
            (can_read(flags) && self.len() > 0, READABLE),
            (can_read(flags) && writers_left, HUNG_UP),
            (can_write(flags) && self.has_room(), WRITABLE),
            (can_write(flags) && self.readers.open_now.get() == 0, FAILED),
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

#[cfg(test)]
mod tests {
    use super::*;

    fn open_pipe() -> (Pipe, Waits) {
        let (pipe, mut waits) = (Pipe::new(1), Waits::default());
        pipe.attach(libc::O_RDONLY, &mut waits);
        pipe.attach(libc::O_WRONLY, &mut waits);
        (pipe, waits)
    }

    #[test]
    fn a_small_write_is_whole_or_waits_for_a_read() {
        let (pipe, waits) = &mut open_pipe();
        assert_eq!(pipe.write(waits, &[0; DEFAULT_CAPACITY - 1]), Ok(DEFAULT_CAPACITY - 1));
        assert_eq!(pipe.write(waits, b"ab"), Err(EAGAIN));
        assert_eq!(pipe.write(waits, &[0; libc::PIPE_BUF + 1]), Ok(1));
        waits.add_sleeper(3, pipe.key, WRITABLE);
        pipe.read(waits, 2).unwrap();
        assert_eq!(waits.take_woken(), [3]);
    }

    #[test]
    fn a_reader_gets_what_is_left_and_then_the_end() {
        let (pipe, waits) = &mut open_pipe();
        assert_eq!(pipe.read(waits, 9), Err(EAGAIN));
        pipe.write(waits, b"last").unwrap();
        pipe.detach(libc::O_WRONLY, waits);
        assert_eq!(pipe.readiness(libc::O_RDONLY, 0), READABLE | HUNG_UP);
        assert_eq!(pipe.read(waits, 9).unwrap(), b"last");
        assert_eq!(pipe.read(waits, 9).unwrap(), b"");
    }

    #[test]
    fn a_new_reader_sees_no_hang_up_of_an_earlier_writer() {
        let (pipe, waits) = &mut open_pipe();
        pipe.detach(libc::O_WRONLY, waits);
        let past_writers = pipe.attach(libc::O_RDONLY, waits);
        assert_eq!(pipe.readiness(libc::O_RDONLY, past_writers), 0);
    }
}
