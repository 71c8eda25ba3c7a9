//! A POSIX message queue.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;

use crate::base::id::Pid;
use crate::base::readiness::{READABLE, WRITABLE};
use crate::base::stop::*;
use crate::base::wait::{Key, Waits};

/// The process that has asked to hear when a message comes to an empty queue.
#[derive(Clone, Copy)]
pub struct Subscriber {
    pub pid: Pid,
    /// 0 is none.
    pub signal: i32,
    pub value: u64,
}

pub struct MessageQueue {
    key: Key,
    pub capacity: u64,
    pub message_bytes_max: u64,
    /// Each with its priority, the highest first.
    messages: RefCell<VecDeque<(u32, Vec<u8>)>>,
    pub subscriber: Cell<Option<Subscriber>>,
}

impl MessageQueue {
    pub fn new(inode: u64, capacity: u64, message_bytes_max: u64) -> Self {
        let (messages, subscriber) = Default::default();
        Self { key: Key::Inode(inode), capacity, message_bytes_max, messages, subscriber }
    }

    pub fn len(&self) -> u64 {
        self.messages.borrow().len() as u64
    }

    pub fn readiness(&self) -> u32 {
        match self.len() {
            0 => WRITABLE,
            len if len == self.capacity => READABLE,
            _ => READABLE | WRITABLE,
        }
    }

    pub fn send(&self, waits: &mut Waits, priority: u32, text: Vec<u8>) -> Outcome<()> {
        require(self.len() < self.capacity, EAGAIN)?;
        let mut messages = self.messages.borrow_mut();
        let place = messages.partition_point(|(other, _)| *other >= priority);
        messages.insert(place, (priority, text));
        waits.wake(self.key, READABLE);
        Ok(())
    }

    pub fn receive(&self, waits: &mut Waits) -> Outcome<(u32, Vec<u8>)> {
        let message = self.messages.borrow_mut().pop_front().ok_or(EAGAIN)?;
        waits.wake(self.key, WRITABLE);
        Ok(message)
    }
}
