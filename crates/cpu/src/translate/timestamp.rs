//! `rdtsc` in fast code. While the counter keeps pace with the instructions, it is worked out in place.

use iced_x86::{Code, Instruction, MemoryOperand, Register};

use super::assembler::{JRCXZ, variable};
use super::counting::COUNTER;
use super::{Emitter, Mode};
use crate::STRING_BYTES_PER_TICK;
use crate::host::slot;

impl Emitter<'_> {
    pub(super) fn timestamp(&mut self, instruction: &Instruction) {
        use Register::{EAX, EDX, RAX, RCX, RDX};
        if self.mode == Mode::Careful {
            return self.leave_to_emulate(instruction);
        }
        self.reclaim_counter();
        self.spill(RCX);
        self.code.load(RCX, variable(slot!(has_clock)));
        let emulation = self.emulation_stub(instruction);
        self.code.rarely(JRCXZ, emulation);
        self.restore(RCX);
        self.code.constant(RAX, STRING_BYTES_PER_TICK.ilog2().into());
        self.code.emit(Instruction::with3(
            Code::VEX_Shrx_r64_rm64_r64,
            RDX,
            variable(slot!(string_bytes)),
            RAX,
        ));
        self.code.load(RAX, variable(slot!(clock_origin)));
        self.code.lea(RAX, MemoryOperand::with_base_index(RAX, RDX));
        // The reading includes this instruction, and none that was charged ahead of it.
        let displacement = 1 - i64::from(self.place.refund);
        self.code.lea(
            RAX,
            MemoryOperand { displacement, ..MemoryOperand::with_base_index(RAX, COUNTER) },
        );
        self.code.emit(Instruction::with3(Code::VEX_Rorx_r64_rm64_imm8, RDX, RAX, 32));
        for half in [EAX, EDX] {
            self.code.emit(Instruction::with2(Code::Mov_r32_rm32, half, half));
            self.forget_shift_of(half.full_register());
        }
    }
}
