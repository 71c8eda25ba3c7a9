//! Decodes the guest instructions of one block.

use std::collections::BTreeSet;
use std::ops::Range;

use iced_x86::{
    Decoder, DecoderError, DecoderOptions, Instruction, InstructionInfoFactory,
    InstructionInfoOptions, OpAccess,
};

use super::classify::{Class, classify, is_scattered};
use super::undefined::shown_after;
use crate::memory::Origin;
use crate::{Access, Addressing, Fault, Memory};

/// The most instructions that a block holds.
pub(crate) const BLOCK_MAX: u32 = 20;
pub(crate) const INSTRUCTION_BYTES_MAX: u64 = 15;

pub(super) struct Step {
    pub instruction: Instruction,
    pub class: Class,
    /// The flags to clear after it, since it leaves them undefined and they would show.
    pub undefined: u64,
}

/// Instructions that always run one after the other. Direct jumps and calls are followed.
pub(crate) struct Block<'a> {
    code: &'a [u8],
    code_start: u64,
    /// Whether the bytes can change, so that the translation must check them.
    pub changing: bool,
    is_frozen: bool,
    pub(super) addressing: Addressing,
    pub(super) steps: Vec<Step>,
    /// Where control goes after the last step, unless that branches.
    pub(super) next: u64,
}

/// Why a block has no first instruction.
pub(crate) enum Undecodable {
    /// It reaches past the bytes given.
    Truncated,
    Faults(Fault),
}

impl<'a> Block<'a> {
    /// Decodes up to `limit` instructions at `rip`, out of `code`, which starts at `code_start`.
    /// Only the first may be at a breakpoint.
    pub fn decode(
        code: &'a [u8],
        code_start: u64,
        origin: Origin,
        addressing: Addressing,
        rip: u64,
        limit: u32,
        breakpoints: &BTreeSet<u64>,
    ) -> Result<Self, Undecodable> {
        let steps = Vec::with_capacity(16);
        let changing = matches!(origin, Origin::Changing { .. });
        let is_frozen = matches!(origin, Origin::Frozen { .. });
        let mut block =
            Self { code, code_start, changing, is_frozen, addressing, steps, next: rip };
        let mut decoder = Decoder::new(64, code, DecoderOptions::NONE);
        while block.steps.len() < limit as usize {
            let step = match block.decode_next(&mut decoder) {
                Ok(step) => step,
                Err(error) if block.steps.is_empty() => return Err(error),
                // The instruction faults only if it is reached, and then it starts a block.
                Err(_) => break,
            };
            block.next = match step.class {
                Class::Jump | Class::Call => step.instruction.near_branch_target(),
                _ => step.instruction.next_ip(),
            };
            let is_last = step.leaves() || changing && !step.keeps_source_valid();
            block.steps.push(step);
            if is_last || breakpoints.contains(&block.next) {
                break;
            }
        }
        Ok(block)
    }

    fn decode_next(&self, decoder: &mut Decoder) -> Result<Step, Undecodable> {
        let position = self.next.wrapping_sub(self.code_start) as usize;
        decoder.set_position(position).map_err(|_| Undecodable::Truncated)?;
        decoder.set_ip(self.next);
        let instruction = decoder.decode();
        if decoder.last_error() == DecoderError::NoMoreBytes {
            return Err(Undecodable::Truncated);
        }
        let class = classify(&instruction, self.addressing).map_err(Undecodable::Faults)?;
        // Other code could change after this look ahead, and keep the translation.
        let looks_ahead = self.is_frozen && class == Class::Plain && !is_scattered(&instruction);
        let undefined = if looks_ahead {
            shown_after(&instruction, &self.code[decoder.position()..])
        } else {
            0
        };
        Ok(Step { instruction, class, undefined })
    }

    /// Where each instruction lies.
    pub fn ranges(&self) -> impl Iterator<Item = Range<u64>> {
        self.steps.iter().map(|step| step.instruction.ip()..step.instruction.next_ip())
    }

    pub(super) fn bytes(&self, start: u64, end: u64) -> &'a [u8] {
        &self.code[(start - self.code_start) as usize..(end - self.code_start) as usize]
    }
}

impl Step {
    /// Whether the translation of this step ends with a jump of its own.
    pub fn leaves(&self) -> bool {
        use Class::*;
        !matches!(
            self.class,
            Nop | Plain | X87 | Push | Pop | Leave | String | Timestamp | Jump | Call
        ) || self.undefined != 0
    }

    pub fn is_indirect(&self) -> bool {
        matches!(self.class, Class::IndirectJump | Class::IndirectCall | Class::Return)
    }

    /// Whether one check of consecutive bytes, made before this step, also covers the next.
    fn keeps_source_valid(&self) -> bool {
        let mut factory = InstructionInfoFactory::new();
        let info =
            factory.info_options(&self.instruction, InstructionInfoOptions::NO_REGISTER_USAGE);
        let only_reads = |access| matches!(access, OpAccess::Read | OpAccess::CondRead);
        self.class != Class::Jump && info.used_memory().iter().all(|used| only_reads(used.access()))
    }
}

/// Decodes the instruction at `rip`, whichever regions it lies in.
pub(crate) fn decode_one<L: Clone + PartialEq>(
    memory: &Memory<L>,
    rip: u64,
) -> Result<Instruction, Fault> {
    let mut bytes = [0; INSTRUCTION_BYTES_MAX as usize];
    let code =
        &mut bytes[..memory.accessible(rip, INSTRUCTION_BYTES_MAX, Access::Execute) as usize];
    memory.load(rip, code, Access::Execute)?;
    let mut decoder = Decoder::with_ip(64, code, rip, DecoderOptions::NONE);
    let instruction = decoder.decode();
    match decoder.last_error() {
        DecoderError::None => Ok(instruction),
        DecoderError::NoMoreBytes if (code.len() as u64) < INSTRUCTION_BYTES_MAX => {
            Err(memory.fault_at(rip + code.len() as u64, Access::Execute))
        }
        _ => Err(Fault::Illegal),
    }
}
