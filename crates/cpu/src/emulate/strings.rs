//! String instructions, an element at a time: for odd prefixes, and for the last stretch before a
//! fault.

use std::arch::asm;

use iced_x86::{Instruction, OpKind, Register};

use super::{Emulator, read, write};
use crate::context::flags;
use crate::{Context, Fault};

fn pointer(kind: OpKind) -> Option<Register> {
    match kind {
        OpKind::MemorySegRSI => Some(Register::RSI),
        OpKind::MemorySegESI => Some(Register::ESI),
        OpKind::MemoryESRDI => Some(Register::RDI),
        OpKind::MemoryESEDI => Some(Register::EDI),
        _ => None,
    }
}

fn move_pointers(instruction: &Instruction, context: &mut Context, elements: i64) {
    let bytes = elements * instruction.memory_size().size() as i64;
    let stride = if context.rflags & flags::DIRECTION != 0 { -bytes } else { bytes };
    for register in instruction.op_kinds().filter_map(pointer) {
        write(context, register, read(context, register).wrapping_add_signed(stride));
    }
}

/// Puts the pointers and the count of a repeated instruction back by one element.
pub(crate) fn take_back_element(instruction: &Instruction, context: &mut Context) {
    move_pointers(instruction, context, -1);
    context.rcx += 1;
}

/// The status flags after comparing two values of `len` bytes.
fn compare(left: u64, right: u64, len: usize) -> u64 {
    let all: u64;
    macro_rules! with_width {
        ($cmp:literal) => {
            // SAFETY: this only compares two registers, and leaves the stack as it was.
            unsafe { asm!($cmp, "pushfq", "pop {2}", in(reg) left, in(reg) right, out(reg) all) }
        };
    }
    match len {
        1 => with_width!("cmp {0:l}, {1:l}"),
        2 => with_width!("cmp {0:x}, {1:x}"),
        4 => with_width!("cmp {0:e}, {1:e}"),
        _ => with_width!("cmp {0:r}, {1:r}"),
    }
    all & flags::STATUS
}

impl<L: Clone + PartialEq> Emulator<'_, L> {
    pub(super) fn string(&mut self) -> Result<(), Fault> {
        let instruction = self.instruction;
        if !instruction.has_rep_prefix() && !instruction.has_repne_prefix() {
            return self.element().map(drop);
        }
        let is_narrow = instruction.op_kinds().filter_map(pointer).any(Register::is_gpr32);
        let count = if is_narrow { Register::ECX } else { Register::RCX };
        while read(self.context, count) != 0 {
            let equal = self.element()?;
            write(self.context, count, read(self.context, count) - 1);
            *self.string_bytes += instruction.memory_size().size() as u64;
            if equal == Some(instruction.has_repne_prefix()) {
                break;
            }
        }
        Ok(())
    }

    /// Does one element. If that is a comparison, says whether it found the two equal.
    fn element(&mut self) -> Result<Option<bool>, Fault> {
        let len = self.instruction.memory_size().size();
        let mut equal = None;
        if self.instruction.rflags_modified() == 0 {
            self.write_operand(0, self.read_operand(1)?)?;
        } else {
            let status = compare(self.read_operand(0)?, self.read_operand(1)?, len);
            self.context.rflags = self.context.rflags & !flags::STATUS | status;
            equal = Some(status & flags::ZERO != 0);
        }
        move_pointers(self.instruction, self.context, 1);
        Ok(equal)
    }
}
