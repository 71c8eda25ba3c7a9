//! String instructions. Their destination takes no segment prefix, so they run on host addresses.

use iced_x86::{Code, IcedError, Instruction, MemoryOperand, Register};

use super::assembler::{spill_slot, variable};
use super::{Emitter, SiteKind};
use crate::host::slot;

const SCRATCH: Register = Register::R10;
const POINTERS: [(Register, u32); 2] =
    [(Register::RSI, slot!(source_shift)), (Register::RDI, slot!(target_shift))];

/// This stands in for a subtraction, which would change the flags.
fn not(register: Register) -> Result<Instruction, IcedError> {
    Instruction::with1(Code::Not_rm64, register)
}

impl Emitter<'_> {
    pub(super) fn string(&mut self, instruction: &Instruction) {
        let repeats = instruction.has_rep_prefix() || instruction.has_repne_prefix();
        let repeated_bytes = if repeats { instruction.memory_size().size() as u8 } else { 0 };
        self.take_r10();
        // The slot is free, and keeps the count that the instruction started with.
        self.code.store(spill_slot(Register::RCX), Register::RCX);
        self.shift_pointers();
        self.site(SiteKind::String { repeated_bytes });
        self.code.raw(self.block.bytes(instruction.ip(), instruction.next_ip()));
        self.unshift_pointers();
        if repeats {
            self.tally(repeated_bytes.into());
        }
        self.release_r10();
    }

    fn shift_pointers(&mut self) {
        for (pointer, shift) in POINTERS {
            if self.is_wide() {
                self.look_up(SCRATCH, pointer);
            } else {
                self.code.load(SCRATCH, variable(slot!(base)));
            }
            self.code.store(variable(shift), SCRATCH);
            self.code.lea(pointer, MemoryOperand::with_base_index(pointer, SCRATCH));
        }
    }

    fn unshift_pointers(&mut self) {
        for (pointer, shift) in POINTERS {
            self.code.load(SCRATCH, variable(shift));
            self.code.emit(not(SCRATCH));
            let difference = MemoryOperand::with_base_index(pointer, SCRATCH);
            self.code.lea(pointer, MemoryOperand { displacement: 1, ..difference });
        }
    }

    /// Adds the bytes covered to `string_bytes`.
    fn tally(&mut self, element_bytes: u32) {
        let rcx = Register::RCX;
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
