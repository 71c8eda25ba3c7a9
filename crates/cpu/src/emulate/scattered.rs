//! Instructions whose operand does not tell which chunk they reach, so that wide code cannot
//! look it up: gathers, and bit tests with a 64-bit offset.

use iced_x86::{Instruction, OpKind};

use super::{Emulator, address_part, read};
use crate::context::flags;
use crate::{Access, Context, Fault};

/// How many elements a gather has.
fn lane_count(instruction: &Instruction) -> usize {
    let index_bytes = if instruction.is_vsib64() { 8 } else { 4 };
    let room = instruction.op0_register().size() / instruction.memory_size().size();
    room.min(instruction.memory_index().size() / index_bytes)
}

/// The elements that a gather's mask selects, if the instruction is one.
pub(crate) fn gathered_lanes(instruction: &Instruction, context: &Context) -> Option<Vec<usize>> {
    instruction.vsib()?;
    let mask = &context.vectors.0[instruction.op2_register().number()];
    let len = instruction.memory_size().size();
    Some((0..lane_count(instruction)).filter(|lane| mask[(lane + 1) * len - 1] >= 0x80).collect())
}

impl<L: Clone + PartialEq> Emulator<'_, L> {
    /// After a fault, the mask shows which elements remain.
    pub(super) fn gather(&mut self) -> Result<(), Fault> {
        let instruction = self.instruction;
        let [target, mask] =
            [instruction.op0_register(), instruction.op2_register()].map(|it| it.number());
        let len = instruction.memory_size().size();
        for lane in gathered_lanes(instruction, self.context).unwrap_or_default() {
            let part = |register, lane, len| address_part(self.context, register, lane, len);
            let address = instruction.virtual_address(1, lane, part).expect("it has this element");
            let (vectors, bytes) = (&mut self.context.vectors.0, lane * len..(lane + 1) * len);
            self.memory.load(address, &mut vectors[target][bytes.clone()], Access::Read)?;
            vectors[mask][bytes].fill(0);
        }
        self.context.vectors.0[target][lane_count(instruction) * len..].fill(0);
        self.context.vectors.0[mask].fill(0);
        Ok(())
    }

    /// `change` gives the word to store, from the old word and the mask of the bit.
    pub(super) fn test_bit(&mut self, change: Option<fn(u64, u64) -> u64>) -> Result<(), Fault> {
        debug_assert_eq!(self.instruction.op0_kind(), OpKind::Memory);
        let offset = read(self.context, self.instruction.op1_register()) as i64;
        let (address, bit) =
            (self.address(0).wrapping_add_signed((offset >> 6) * 8), 1 << (offset & 63));
        self.memory.check(
            address,
            8,
            if change.is_some() { Access::Write } else { Access::Read },
        )?;
        let word = self.load(address, 8)?;
        if let Some(change) = change {
            self.store(address, 8, change(word, bit))?;
        }
        self.context.rflags = self.context.rflags & !flags::CARRY | u64::from(word & bit != 0);
        Ok(())
    }
}
