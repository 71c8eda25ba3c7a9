//! Blocks whose bytes can change compare them on entry. Such a block ends at its first store.

use iced_x86::{Code, Instruction, MemoryOperand, Register};

use super::assembler::{JRCXZ, guest, sum};
use super::{Emitter, SiteKind, StubKind};
use crate::context::little_endian;

impl Emitter<'_> {
    pub(super) fn check_source(&mut self) {
        let (start, steps) = (self.place.rip, &self.block.steps);
        let bytes = self.block.bytes(start, steps[steps.len() - 1].instruction.next_ip());
        let (code, width) = match bytes.len() {
            1 => (Code::Movzx_r32_rm8, 1),
            2 | 3 => (Code::Movzx_r32_rm16, 2),
            _ => (Code::Mov_r32_rm32, 4),
        };
        self.spill(Register::RCX);
        self.take_r10();
        self.code.constant(Register::R10, start);
        let mut source = guest(Register::R10, 0);
        if self.is_wide() {
            self.look_up(Register::RCX, Register::R10);
            self.code
                .lea(Register::R10, MemoryOperand::with_base_index(Register::R10, Register::RCX));
            source.segment_prefix = Register::None;
        }
        let stale = self.stub(StubKind::Stale);
        for offset in (0..bytes.len()).step_by(width) {
            // The last piece overlaps the one before it, so as not to read past the block.
            let offset = offset.min(bytes.len() - width);
            let expected = little_endian(&bytes[offset..offset + width]) as i32;
            self.site(SiteKind::SourceCheck);
            let source = MemoryOperand { displacement: offset as i64, displ_size: 1, ..source };
            self.code.emit(Instruction::with2(code, Register::ECX, source));
            self.code.lea(Register::ECX, sum(Register::RCX, expected.wrapping_neg().into()));
            let same = self.code.forward(JRCXZ);
            self.code.jump(stale);
            self.code.arrive(same);
        }
        self.release_r10();
        self.restore(Register::RCX);
    }
}
