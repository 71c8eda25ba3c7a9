//! `rcpps`, `rsqrtps` and their kin. Each vendor approximates differently, so we round the exact
//! result, which is well inside the documented error.

use iced_x86::{EncodingKind, MemorySize, OpKind};

use super::Emulator;
use crate::{Access, Fault};

/// These instructions treat subnormal inputs and results as zero.
fn flushed(value: f32) -> f32 {
    if value.is_subnormal() { 0.0f32.copysign(value) } else { value }
}

pub(super) fn of_value(value: f32) -> f32 {
    flushed(1.0 / flushed(value))
}

pub(super) fn of_root(value: f32) -> f32 {
    const INDEFINITE: u32 = 0xffc0_0000;
    match flushed(value) {
        negative if negative < 0.0 => f32::from_bits(INDEFINITE),
        value => 1.0 / value.sqrt(),
    }
}

impl<L: Clone + PartialEq> Emulator<'_, L> {
    pub(super) fn approximate(&mut self, function: fn(f32) -> f32) -> Result<(), Fault> {
        const QUIET: u32 = 1 << 22;
        let instruction = self.instruction;
        let is_legacy = instruction.encoding() == EncodingKind::Legacy;
        let (last, len) = (instruction.op_count() - 1, instruction.memory_size().size());
        let vector = |operand| self.context.vectors.0[instruction.op_register(operand).number()];
        let mut source = [0; 32];
        if instruction.op_kind(last) == OpKind::Register {
            source = vector(last);
        } else {
            let (address, is_scalar) =
                (self.address(last), instruction.memory_size() == MemorySize::Float32);
            if is_legacy && !is_scalar && !address.is_multiple_of(16) {
                return Err(Fault::Protection);
            }
            self.memory.load(address, &mut source[..len], Access::Read)?;
        }
        // The lanes that are not computed come from the operand before the source.
        let mut result = vector(last - 1);
        if !is_legacy {
            result[16..].fill(0);
        }
        for (lane, input) in result[..len].chunks_mut(4).zip(source.as_chunks().0) {
            let input = f32::from_le_bytes(*input);
            let bits =
                if input.is_nan() { input.to_bits() | QUIET } else { function(input).to_bits() };
            lane.copy_from_slice(&bits.to_le_bytes());
        }
        self.context.vectors.0[instruction.op0_register().number()] = result;
        Ok(())
    }
}
