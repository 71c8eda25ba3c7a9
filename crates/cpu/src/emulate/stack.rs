//! The rare stack instructions: flags, 16-bit forms, a pop into memory, and `enter`.

use iced_x86::Register;

use super::{Emulator, write};
use crate::context::flags;
use crate::{Access, Fault};

impl<L: Clone + PartialEq> Emulator<'_, L> {
    fn slot_bytes(&self) -> usize {
        self.instruction.stack_pointer_increment().unsigned_abs() as usize
    }

    pub(super) fn push(&mut self) -> Result<(), Fault> {
        let is_flags = self.instruction.op_count() == 0;
        let value = if is_flags { self.context.rflags } else { self.read_operand(0)? };
        let top = self.context.rsp.wrapping_sub(self.slot_bytes() as u64);
        self.store(top, self.slot_bytes(), value)?;
        self.context.rsp = top;
        Ok(())
    }

    pub(super) fn pop(&mut self) -> Result<(), Fault> {
        let (top, len) = (self.context.rsp, self.slot_bytes());
        let value = self.load(top, len)?;
        // The operand's address is worked out with the new `rsp`.
        self.context.rsp = top + len as u64;
        if self.instruction.op_count() == 0 {
            let kept = if len == 2 { self.context.rflags & !0xffff } else { 0 };
            self.context.rflags = flags::sanitized(kept | value);
            return Ok(());
        }
        self.write_operand(0, value).inspect_err(|_| self.context.rsp = top)
    }

    pub(super) fn leave_narrow(&mut self) -> Result<(), Fault> {
        let value = self.load(self.context.rbp, 2)?;
        self.context.rsp = self.context.rbp + 2;
        write(self.context, Register::BP, value);
        Ok(())
    }

    pub(super) fn enter(&mut self) -> Result<(), Fault> {
        let levels = u64::from(self.instruction.immediate8_2nd() % 32);
        let frame = self.context.rsp.wrapping_sub(8);
        self.store(frame, 8, self.context.rbp)?;
        for level in 1..=levels {
            let outer = self.context.rbp.wrapping_sub(8 * level);
            let value = if level == levels { frame } else { self.load(outer, 8)? };
            self.store(frame.wrapping_sub(8 * level), 8, value)?;
        }
        let top = frame.wrapping_sub(8 * levels + u64::from(self.instruction.immediate16()));
        self.memory.check(top, 8, Access::Write)?;
        (self.context.rbp, self.context.rsp) = (frame, top);
        Ok(())
    }
}
