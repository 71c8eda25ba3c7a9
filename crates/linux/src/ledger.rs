//! The record of what guests did: the digest, and enough to find where two timelines part.

use xxhash_rust::xxh3::{Xxh3, xxh3_64_with_seed};

/// This many take 64 MiB. Later calls get no mark.
const MARKS_MAX: usize = 32 << 20;

#[derive(Default)]
pub struct Ledger {
    whole: Xxh3,
    /// A hash of all that has happened so far.
    chain: u64,
    calls: u64,
    /// For each system call, a few bits of the chain.
    pub marks: Option<Vec<u16>>,
    /// The number of a call to describe, counting from 0.
    pub wanted_call: Option<u64>,
    pub description: Option<String>,
    /// Prints each call to standard error.
    pub traces: bool,
}

impl Ledger {
    pub fn note(&mut self, bytes: &[u8]) {
        self.chain = xxh3_64_with_seed(bytes, self.chain);
    }

    pub fn note_call(&mut self, words: &[u64], describe: impl Fn() -> String) {
        self.note(bytemuck::cast_slice(words));
        self.whole.update(&self.chain.to_le_bytes());
        if let Some(marks) = self.marks.as_mut().filter(|marks| marks.len() < MARKS_MAX) {
            marks.push(self.chain as u16);
        }
        if self.wanted_call == Some(self.calls) {
            self.description = Some(describe());
        }
        if self.traces {
            eprintln!("{}", describe());
        }
        self.calls += 1;
    }

    pub fn digest(&self, instructions: u64) -> String {
        let mut whole = self.whole.clone();
        whole.update(bytemuck::bytes_of(&[self.chain, instructions]));
        format!("{:032x}", whole.digest128())
    }
}
