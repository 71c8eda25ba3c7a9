//! A message queue.

use crate::base::id::Pid;

#[derive(Default)]
pub struct Queue {
    /// Each with its type.
    pub messages: Vec<(i64, Vec<u8>)>,
    /// Who last sent and who last received, and when.
    pub users: [Pid; 2],
    pub used_seconds: [u64; 2],
}

impl Queue {
    pub fn bytes(&self) -> usize {
        self.messages.iter().map(|(_, text)| text.len()).sum()
    }
}
