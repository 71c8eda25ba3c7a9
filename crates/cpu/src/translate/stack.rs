//! Pushes and pops. They become moves through `gs`, and `rsp` catches up once for a run of them.

use iced_x86::{Instruction, MemoryOperand, OpKind, Register};

use super::assembler::guest;
use super::counting::COUNTER;
use super::emitter::bit;
use super::{Emitter, SiteKind};

/// Not `r10`, which holds the target during an indirect call.
const SCRATCH: Register = Register::RSI;

impl Emitter<'_> {
    /// The stack slot `offset` bytes above the guest's `rsp`, which the next instruction accesses.
    fn stack_slot(&mut self, offset: i16) -> MemoryOperand {
        self.site(SiteKind::Plain);
        guest(Register::RSP, (self.place.stack_offset + offset).into())
    }

    pub(super) fn push(&mut self, instruction: &Instruction) {
        match instruction.op0_kind() {
            OpKind::Register => {
                self.prepare_registers(instruction);
                self.push_register(instruction.op0_register());
            }
            OpKind::Memory => {
                self.spill(Register::R10);
                self.load_operand(Register::R10, instruction);
                self.push_register(Register::R10);
                self.restore(Register::R10);
            }
            _ => self.push_constant(instruction.immediate(0)),
        }
    }

    fn push_register(&mut self, register: Register) {
        let slot = self.stack_slot(-8);
        self.code.store(slot, register);
        self.place.stack_offset -= 8;
    }

    pub(super) fn push_constant(&mut self, value: u64) {
        if let Ok(small) = i32::try_from(value as i64) {
            let slot = self.stack_slot(-8);
            self.code.store_constant(slot, small);
            self.place.stack_offset -= 8;
        } else {
            self.spill(SCRATCH);
            self.code.constant(SCRATCH, value);
            self.push_register(SCRATCH);
            self.restore(SCRATCH);
        }
    }

    pub(super) fn pop(&mut self, register: Register) {
        if register == COUNTER {
            self.lend_counter();
        }
        let slot = self.stack_slot(0);
        self.code.load(register, slot);
        self.place.stack_offset =
            if register == Register::RSP { 0 } else { self.place.stack_offset + 8 };
    }

    pub(super) fn leave(&mut self) {
        // A fault must find the old `rsp`.
        self.spill(Register::RSP);
        self.code.copy(Register::RSP, Register::RBP);
        self.site(SiteKind::Plain);
        self.code.load(Register::RBP, guest(Register::RSP, 0));
        self.place.spilled &= !bit(Register::RSP);
        self.place.stack_offset = 8;
    }
}
