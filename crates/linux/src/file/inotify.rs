//! The queue of events behind an inotify descriptor.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;

use crate::base::readiness::READABLE;
use crate::base::stop::*;
use crate::base::wait::{Key, Waits};

const QUEUED_MAX: usize = 16_384;
const HEADER_BYTES: usize = 16;

pub struct Inotify {
    pub key: Key,
    last_number: Cell<i32>,
    /// Each is an `inotify_event`.
    queue: RefCell<VecDeque<Vec<u8>>>,
}

impl Inotify {
    pub fn new(inode: u64) -> Self {
        Self { key: Key::Inode(inode), last_number: Cell::new(0), queue: RefCell::default() }
    }

    pub fn queued_bytes(&self) -> usize {
        self.queue.borrow().iter().map(Vec::len).sum()
    }

    pub fn readiness(&self) -> u32 {
        if self.queue.borrow().is_empty() { 0 } else { READABLE }
    }

    pub fn read(&self, len: u64) -> Outcome<Vec<u8>> {
        let (mut queue, mut bytes) = (self.queue.borrow_mut(), Vec::new());
        require(!queue.is_empty(), EAGAIN)?;
        while queue.front().is_some_and(|next| (bytes.len() + next.len()) as u64 <= len) {
            bytes.extend(queue.pop_front().expect("just seen"));
        }
        require(!bytes.is_empty(), EINVAL).map(|()| bytes)
    }

    pub fn next_watch_number(&self) -> i32 {
        self.last_number.update(|number| number + 1);
        self.last_number.get()
    }

    pub fn add(&self, waits: &mut Waits, number: i32, mask: u32, cookie: u32, name: &[u8]) {
        let mut queue = self.queue.borrow_mut();
        let len = if name.is_empty() { 0 } else { (name.len() + 1).next_multiple_of(HEADER_BYTES) };
        let mut event =
            [bytemuck::bytes_of(&[number as u32, mask, cookie, len as u32]), name].concat();
        event.resize(HEADER_BYTES + len, 0);
        if queue.len() >= QUEUED_MAX {
            event = bytemuck::bytes_of(&[u32::MAX, libc::IN_Q_OVERFLOW, 0, 0]).to_vec();
        }
        if queue.back() != Some(&event) {
            queue.push_back(event);
            waits.wake(self.key, READABLE);
        }
    }
}
