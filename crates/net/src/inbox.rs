//! Receive queues.

use std::collections::VecDeque;
use std::ops::Range;

use crate::address::Address;
use crate::ancillary::Ancillary;

/// What Linux charges to a buffer for a small message, beyond its bytes.
const MESSAGE_OVERHEAD: usize = 768;

/// The result of a receive. On a stream, no bytes mean the end.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Received {
    pub bytes: Vec<u8>,
    /// `None` where Linux reports an address length of 0.
    pub source: Option<Address>,
    /// More than `bytes.len()` when a message was cut short (`MSG_TRUNC`).
    pub full_length: usize,
    pub ancillary: Ancillary,
}

impl Received {
    pub(crate) fn from_stream(stream: &mut VecDeque<u8>, max: usize, peek: bool) -> Self {
        let count = max.min(stream.len());
        let bytes = copy_range(stream, 0..count);
        if !peek {
            stream.drain(..count);
        }
        Self { bytes, full_length: count, ..Self::default() }
    }
}

pub(crate) fn copy_range(stream: &VecDeque<u8>, range: Range<usize>) -> Vec<u8> {
    let (front, back) = stream.as_slices();
    let split = front.len();
    let front = &front[range.start.min(split)..range.end.min(split)];
    let back = &back[range.start.saturating_sub(split)..range.end.saturating_sub(split)];
    [front, back].concat()
}

/// A queue that keeps message boundaries.
#[derive(Default)]
pub(crate) struct Inbox {
    messages: VecDeque<Received>,
    bytes: usize,
}

impl Inbox {
    pub fn push(&mut self, bytes: Vec<u8>, source: Option<Address>, ancillary: Ancillary) {
        self.bytes += bytes.len();
        self.messages.push_back(Received { full_length: bytes.len(), bytes, source, ancillary });
    }

    pub fn take(&mut self, max: usize, peek: bool) -> Option<Received> {
        let mut message = if peek {
            self.messages.front()?.clone()
        } else {
            self.messages.pop_front().inspect(|message| self.bytes -= message.full_length)?
        };
        message.bytes.truncate(max);
        Some(message)
    }

    pub fn len(&self) -> usize {
        self.messages.len()
    }

    pub fn is_empty(&self) -> bool {
        self.messages.is_empty()
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn first_length(&self) -> usize {
        self.messages.front().map_or(0, |message| message.full_length)
    }

    /// How much of a socket buffer the queue uses.
    pub fn charge(&self) -> usize {
        self.bytes + self.messages.len() * MESSAGE_OVERHEAD
    }
}
