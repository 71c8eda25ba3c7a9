//! The ends of blocks.
//!
//! An indirect branch either guesses its target, or jumps through a table to a chain of landings.
//! Each landing belongs to one block, and enters it if the target is its address and the running
//! process maps its image.

use iced_x86::{Code, ConditionCode, Instruction, MemoryOperand, Register};

use super::assembler::{JUMP_SHORT, spill_slot, sum, variable};
use super::block::Step;
use super::classify::Class;
use super::counting::{COUNTER, Check, leave_if_budget_is_low};
use super::emitter::bit;
use super::{
    Assembler, Edge, Emitter, INDIRECT_STUB, JUMP_BYTES, Jump, Mode, Place, StubKind, stub_address,
};
use crate::Addressing;
use crate::host::{layout, slot};

const TARGET: Register = Register::R10;
const CONDITIONAL_JUMP_BYTES: u32 = 6;

/// The state between an indirect branch and a landing, but for `rip`.
pub(crate) const INDIRECT_PLACE: Place = Place {
    rip: 0,
    refund: 0,
    stack_offset: 0,
    spilled: bit(COUNTER) | bit(TARGET) | bit(Register::RCX),
};

/// The bias of an image that the running process lacks. Images with landings start on a page, so
/// the one target that matches with an odd bias belongs to another chain.
pub(crate) const INACTIVE_BIAS: u64 = 1;

impl Emitter<'_> {
    /// A stub for the jump of `len` bytes that comes next.
    fn edge_stub(
        &mut self,
        branch: Option<&Instruction>,
        target: u64,
        len: u32,
        jump: Jump,
    ) -> u32 {
        // By now the whole block has been charged, and will have completed.
        self.place = Place { rip: target, refund: 0, ..self.place };
        let Self { image, mode, addressing, margin, .. } = *self;
        let jump_end = self.code.here() + len;
        let distance = branch.map(|branch| target.wrapping_sub(branch.ip()) as i32);
        self.stub(StubKind::Edge(Edge {
            image,
            jump_end,
            jump,
            mode,
            addressing,
            margin,
            distance,
        }))
    }

    pub(super) fn jump_along_edge(&mut self, branch: Option<&Instruction>, target: u64) {
        let stub = self.edge_stub(branch, target, JUMP_BYTES, Jump::Always);
        self.code.jump(stub);
    }

    pub(super) fn conditional(&mut self, instruction: &Instruction) {
        self.settle();
        let stub = self.edge_stub(
            Some(instruction),
            instruction.near_branch_target(),
            CONDITIONAL_JUMP_BYTES,
            Jump::BeforeOpposite,
        );
        self.code.jump_if(instruction.condition_code() as u8 - ConditionCode::o as u8, stub);
        self.jump_along_edge(Some(instruction), instruction.next_ip());
    }

    pub(super) fn counted_conditional(&mut self, instruction: &Instruction) {
        self.settle();
        let mut test = *instruction;
        // Aimed at itself, since only the opcode and the address size matter.
        test.set_near_branch64(self.code.here().into());
        self.code.emit(Ok(test));
        let taken = self.code.reopen();
        let not_taken = self.code.forward(JUMP_SHORT);
        self.code.arrive(taken);
        self.jump_along_edge(Some(instruction), instruction.near_branch_target());
        self.code.arrive(not_taken);
        self.jump_along_edge(Some(instruction), instruction.next_ip());
    }

    pub(super) fn indirect(&mut self, step: &Step, check: Check) {
        let instruction = &step.instruction;
        if step.class == Class::Return {
            self.pop_target();
        } else {
            self.load_operand(instruction);
        }
        if step.class == Class::IndirectCall {
            self.push_constant(instruction.next_ip());
        }
        self.settle();
        if instruction.code() == Code::Retnq_imm16 {
            self.code.lea(Register::RSP, sum(Register::RSP, instruction.immediate16().into()));
        }
        self.spill(Register::RCX);
        if self.mode == Mode::Careful {
            return self.code.jump(stub_address(INDIRECT_STUB));
        }
        if check == Check::InBranch {
            self.count_without_check();
            leave_if_budget_is_low(self.code, stub_address(INDIRECT_STUB));
        }
        let Self { image, mode, addressing, margin, .. } = *self;
        let jump_end = self.code.here() + JUMP_BYTES;
        self.place = INDIRECT_PLACE;
        let edge =
            Edge { image, jump_end, jump: Jump::Always, mode, addressing, margin, distance: None };
        self.leave_through(StubKind::Unguessed(edge));
    }
}

pub(crate) fn emit_table_jump(code: &mut Assembler) {
    code.emit(Instruction::with2(Code::Movzx_r32_rm16, Register::ECX, Register::R10W));
    let entry =
        MemoryOperand::with_index_scale_displ_size(Register::RCX, 8, layout::TARGETS.into(), 8);
    code.emit(Instruction::with1(Code::Jmp_rm64, entry));
}

/// Falls through if an indirect branch goes to `target`, and goes to `wrong` if not.
pub(crate) fn emit_guess(code: &mut Assembler, addressing: Addressing, target: u64, wrong: u32) {
    if target < 1 << 31 {
        code.jump_unless_zero(sum(TARGET, -(target as i64)), wrong);
    } else {
        code.constant(Register::RCX, target.wrapping_neg());
        code.jump_unless_zero(MemoryOperand::with_base_index(Register::RCX, TARGET), wrong);
    }
    restore_after_branch(code, addressing);
}

fn restore_after_branch(code: &mut Assembler, addressing: Addressing) {
    code.load(Register::RCX, spill_slot(Register::RCX));
    if addressing == Addressing::Fast {
        code.load(TARGET, spill_slot(TARGET));
    }
}

/// Goes on from a direct branch as an indirect one would.
pub(crate) fn emit_bridge(code: &mut Assembler, addressing: Addressing, target: u64) {
    if addressing == Addressing::Fast {
        code.store(spill_slot(TARGET), TARGET);
    }
    code.store(spill_slot(Register::RCX), Register::RCX);
    code.constant(TARGET, target);
    leave_if_budget_is_low(code, stub_address(INDIRECT_STUB));
    emit_table_jump(code);
}

/// Falls through if the target is `offset` bytes into `image`, and goes on to `next` if not.
pub(crate) fn emit_landing(
    code: &mut Assembler,
    addressing: Addressing,
    image: u32,
    offset: u32,
    next: u32,
) {
    let rcx = Register::RCX;
    code.load(rcx, variable(slot!(biases) + 8 * image));
    let distance =
        MemoryOperand::with_base_index_scale_displ_size(rcx, TARGET, 1, -i64::from(offset), 1);
    code.jump_unless_zero(distance, next);
    restore_after_branch(code, addressing);
}
