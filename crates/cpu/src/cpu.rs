//! Runs threads.

use crate::{Context, Exit, Fault, Memory, Ran, UnsupportedHost, check_host};

#[derive(Clone, Copy, Debug, Default)]
pub struct Tuning {
    /// A seed for flushing translations and varying their length at random. No result changes.
    pub shake: Option<u64>,
}

#[derive(Debug, thiserror::Error)]
pub enum CpuError {
    #[error(transparent)]
    Unsupported(#[from] UnsupportedHost),
}

pub struct Cpu(());

impl Cpu {
    pub fn new(_tuning: Tuning) -> Result<Self, CpuError> {
        check_host()?;
        Ok(Self(()))
    }

    /// Refuses every instruction: this build has no translator.
    pub fn run<L: Clone + PartialEq>(
        &mut self,
        _context: &mut Context,
        _memory: &mut Memory<L>,
        _budget: u64,
    ) -> Ran {
        let exit = Exit::Fault(Fault::Refused { mnemonic: "any".into() });
        Ran { instructions: 0, string_bytes: 0, exit }
    }
}
