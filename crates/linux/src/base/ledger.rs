//! The record of what guests did: the digest, and enough to find where two timelines part.

use xxhash_rust::xxh3::{Xxh3, xxh3_64_with_seed};

/// This many take 64 MiB. Later calls get no mark.
const MARKS_MAX: usize = 32 << 20;
const COPIES_MAX: usize = 32;
pub const COPY_BYTES_MAX: usize = 97;

#[derive(Default)]
pub struct Ledger {
    whole: Xxh3,
    /// A hash of all that has happened so far.
    chain: u64,
    calls: u64,
    /// For each system call, a few bits of the chain.
    pub marks: Option<Vec<u16>>,
    /// While a tracer wants them, the starts of what the call in hand has copied, by address.
    pub copies: Option<Vec<(u64, Vec<u8>)>>,
}

impl Ledger {
    pub fn note(&mut self, bytes: &[u8]) {
        self.chain = xxh3_64_with_seed(bytes, self.chain);
    }

    #[inline]
    pub fn note_copy(&mut self, address: u64, bytes: &[u8]) {
        self.note(bytes);
        if let Some(copies) = self.copies.as_mut().filter(|copies| copies.len() < COPIES_MAX) {
            copies.push((address, bytes[..bytes.len().min(COPY_BYTES_MAX)].into()));
        }
    }

    /// How many attempts at system calls there have been.
    pub fn calls(&self) -> u64 {
        self.calls
    }

    pub fn note_call(&mut self, words: &[u64]) {
        self.note(bytemuck::cast_slice(words));
        self.whole.update(&self.chain.to_le_bytes());
        if let Some(marks) = self.marks.as_mut().filter(|marks| marks.len() < MARKS_MAX) {
            marks.push(self.chain as u16);
        }
        self.calls += 1;
    }

    pub fn digest(&self, instructions: u64) -> String {
        let mut whole = self.whole.clone();
        whole.update(bytemuck::bytes_of(&[self.chain, instructions]));
        format!("{:032x}", whole.digest128())
    }
}
