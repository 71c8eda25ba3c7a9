//! String instructions. Their destination takes no segment prefix, so they run on host addresses.

use iced_x86::{Code, Instruction, MemoryOperand, Register};

use super::assembler::{spill_slot, variable};
use super::{Emitter, SiteKind};
use crate::host::slot;

const SCRATCH: Register = Register::R10;

impl Emitter<'_> {
    pub(super) fn string(&mut self, instruction: &Instruction) {
        let repeats = instruction.has_rep_prefix() || instruction.has_repne_prefix();
        let repeated_bytes = if repeats { instruction.memory_size().size() as u8 } else { 0 };
        self.spill(SCRATCH);
        // The slot is free, and keeps the count that the instruction started with.
        self.code.store(spill_slot(Register::RCX), Register::RCX);
        self.shift_pointers(slot!(base));
        self.site(SiteKind::String { repeated_bytes });
        self.code.raw(self.block.bytes(instruction.ip(), instruction.next_ip()));
        self.shift_pointers(slot!(negated_base));
        if repeats {
            self.tally(repeated_bytes.into());
        }
        self.restore(SCRATCH);
    }

    fn shift_pointers(&mut self, distance: u32) {
        self.code.load(SCRATCH, variable(distance));
        for pointer in [Register::RSI, Register::RDI] {
            self.code.lea(pointer, MemoryOperand::with_base_index(pointer, SCRATCH));
        }
    }

    /// Adds the bytes covered to `string_bytes`. `not` stands in for a subtraction, which would
    /// change the flags.
    fn tally(&mut self, element_bytes: u32) {
        let (not, rcx) = (|register| Instruction::with1(Code::Not_rm64, register), Register::RCX);
        self.code.load(SCRATCH, spill_slot(rcx));
        self.code.emit(not(SCRATCH));
        self.code.lea(SCRATCH, MemoryOperand::with_base_index(SCRATCH, rcx));
        self.code.emit(not(SCRATCH));
        self.spill(rcx);
        self.code.load(rcx, variable(slot!(string_bytes)));
        self.code.lea(rcx, MemoryOperand::with_base_index_scale(rcx, SCRATCH, element_bytes));
        self.code.store(variable(slot!(string_bytes)), rcx);
        self.restore(rcx);
    }
}
