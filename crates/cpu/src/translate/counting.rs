//! Counts instructions without a trace in the guest's flags.
//!
//! Every fast block adds its length to the counter, and some also check it. Each starts with
//! enough budget for the longest block, plus a *margin* that is known when it is translated. A
//! check that passes renews the margin. A block without a check uses some of it up.

use iced_x86::{Code, Instruction, Mnemonic, Register};

use super::assembler::{ADDRESS_SIZE_PREFIX, JRCXZ, LOOP, sum};
use super::block::Step;
use super::classify::{Class, accesses_memory};
use super::{Assembler, BLOCK_MAX, Emitter, StubKind};
use crate::Addressing;

/// The general register that compilers use least. The guest's value lives in its spill slot.
pub(super) const COUNTER: Register = Register::R11;
const NOT_NEGATIVE: u8 = 0x9;

/// The margin after a check. A larger one saves checks, and leaves more for careful code to run.
pub(crate) const MARGIN_MAX: u8 = 28;
/// The least budget that is left after a block whose check passes.
const RESERVE: u64 = BLOCK_MAX as u64 + MARGIN_MAX as u64;

/// The two translations that code can have. Neither is ever linked to the other.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    /// Counts once a block. The counter rises, and is negative while the reserve is untouched.
    Fast,
    /// Counts before each instruction, and can be entered at each. Runs the end of a budget.
    Careful,
}

impl Mode {
    /// A failed check leaves less than this, so that careful code takes over.
    pub const FAST_BUDGET_MIN: u64 = RESERVE + BLOCK_MAX as u64;
    /// Keeps the upper half of the counter all ones or all zeros.
    pub const BUDGET_MAX: u64 = 1 << 30;

    pub fn counter(self, budget: u64) -> u64 {
        match self {
            Self::Fast => (RESERVE - 1).wrapping_sub(budget),
            Self::Careful => budget + 1,
        }
    }

    pub fn budget_left(self, counter: u64, refund: i8) -> u64 {
        let charged = match self {
            Self::Fast => (RESERVE - 1).wrapping_sub(counter),
            Self::Careful => counter.wrapping_sub(1),
        };
        charged.wrapping_add_signed(refund.into())
    }
}

/// Where a block is charged.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Check {
    EachStep,
    /// Before this step, which overwrites every status flag.
    Before(usize),
    AtStart,
    /// Within the indirect branch at the end, which has a free register.
    InBranch,
    /// At the start, and checked by a later block.
    Deferred,
    /// The block returns to the simulator anyway.
    Never,
}

/// Whether the flags may be wrong just before `step` without anyone seeing it.
fn hides_flags(step: &Step, with_memory: bool) -> bool {
    use Mnemonic::*;
    step.class == Class::Plain
        && match step.instruction.mnemonic() {
            Cmp | Test => true,
            Add | Sub | And | Or | Xor | Neg => !with_memory,
            _ => false,
        }
        && accesses_memory(&step.instruction) == with_memory
}

/// Whether `step` should hand on a full margin. Indirect branches must. Calls and loops lead to
/// blocks that are reached in several ways, and one with too little margin costs a second copy.
fn wants_check(step: &Step) -> bool {
    match step.class {
        Class::Call => true,
        Class::Jump | Class::Conditional | Class::CountedConditional => {
            step.instruction.near_branch_target() <= step.instruction.ip()
        }
        _ => step.is_indirect(),
    }
}

/// Leaves the counter's upper half in `ecx`.
fn load_sign(code: &mut Assembler) {
    code.emit(Instruction::with3(Code::VEX_Rorx_r64_rm64_imm8, Register::RCX, COUNTER, 32));
}

/// `rcx` must be free.
pub(super) fn leave_if_budget_is_low(code: &mut Assembler, stub: u32) {
    load_sign(code);
    code.raw(&[ADDRESS_SIZE_PREFIX]);
    code.rarely(JRCXZ, stub);
}

impl Emitter<'_> {
    pub(super) fn plan_check(&self) -> Check {
        let steps = &self.block.steps;
        let last = &steps[steps.len() - 1];
        // A comparison with memory runs twice, and so would be observed twice.
        let find = |with_memory: bool| {
            let found = steps.iter().position(|step| hides_flags(step, with_memory));
            found.filter(|_| !with_memory || self.addressing != Addressing::Observed)
        };
        if self.mode == Mode::Careful {
            Check::EachStep
        } else if matches!(last.class, Class::Syscall | Class::Emulated) {
            Check::Never
        } else if steps.len() <= self.margin.into() && !steps.iter().any(wants_check) {
            Check::Deferred
        } else if let Some(index) = find(false).or_else(|| find(true)) {
            Check::Before(index)
        } else if last.is_indirect() {
            Check::InBranch
        } else {
            Check::AtStart
        }
    }

    fn charge_block(&mut self) -> i8 {
        self.reclaim_counter();
        self.place.refund += self.block.steps.len() as i8;
        self.block.steps.len() as i8
    }

    /// If this check leaves, the flags are wrong, but the budget still covers `step`.
    pub(super) fn count_before(&mut self, step: &Step) {
        // A comparison can be repeated. If it faults, it does so here, with the true flags.
        if accesses_memory(&step.instruction) {
            self.plain(step);
        }
        let len = self.charge_block();
        self.code.add(COUNTER, len);
        let stub = self.stub(StubKind::Budget);
        self.code.jump_if(NOT_NEGATIVE, stub);
    }

    pub(super) fn count_without_check(&mut self) {
        let len = self.charge_block();
        self.code.lea(COUNTER, sum(COUNTER, len.into()));
    }

    pub(super) fn count_keeping_flags(&mut self) {
        self.spill(Register::RCX);
        self.count_without_check();
        let stub = self.stub(StubKind::Budget);
        leave_if_budget_is_low(self.code, stub);
        self.restore(Register::RCX);
    }

    pub(super) fn count_one(&mut self) {
        self.place.refund += 1;
        self.code.exchange_rcx(COUNTER);
        let affordable = self.code.forward(LOOP);
        self.code.exchange_rcx(COUNTER);
        self.leave_through(StubKind::Budget);
        self.code.arrive(affordable);
        self.code.exchange_rcx(COUNTER);
    }
}
