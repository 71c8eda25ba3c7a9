//! Wide addressing: adds the shift of an address's chunk to each memory operand.
//!
//! Wide code keeps the guest's `r10` in its spill slot, and the last shift in the host's `r10`, so
//! that accesses through the same base share one look-up. The stack's shift is the base of `gs`,
//! and a fixed address in the window takes the window's own.

use iced_x86::{
    Code, Instruction, InstructionInfoFactory, MemoryOperand, Mnemonic, OpAccess, OpKind, Register,
};

use super::assembler::{sum, variable};
use super::classify::{names, registers};
use super::counting::COUNTER;
use super::emitter::bit;
use super::operands::set_base;
use super::{Emitter, SiteKind};
use crate::host::{layout, slot};
use crate::memory::NEAR_BYTES;
use crate::{Addressing, MemoryAccess};

pub(super) const SHIFT: Register = Register::R10;

/// What the host's `r10` holds while the guest's is spilled.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Held {
    Nothing,
    ShiftOf(Register),
    /// A branch's target, or a value on its way to the stack.
    Value,
}

fn is_near(displacement: u64) -> bool {
    (displacement as i64).unsigned_abs() < NEAR_BYTES
}

/// Whether it moves the stack by so little that the guard beside its chunks still covers it.
fn only_adjusts_stack(instruction: &Instruction) -> bool {
    match instruction.code() {
        Code::Add_rm64_imm8 | Code::Sub_rm64_imm8 => true,
        Code::Add_rm64_imm32 | Code::Sub_rm64_imm32 => {
            instruction.immediate32to64().abs() < 1 << 14
        }
        _ => false,
    }
}

/// The memory operand of `instruction`, without its segment.
pub(super) fn operand_of(instruction: &Instruction) -> MemoryOperand {
    MemoryOperand::new(
        instruction.memory_base(),
        instruction.memory_index(),
        instruction.memory_index_scale(),
        instruction.memory_displacement64() as i64,
        instruction.memory_displ_size(),
        false,
        Register::None,
    )
}

impl Emitter<'_> {
    pub(super) fn is_wide(&self) -> bool {
        self.addressing != Addressing::Fast
    }

    /// Frees the host's `r10`. It still holds the guest's value if that was lent to it.
    pub(super) fn take_r10(&mut self) {
        if self.place.spilled & bit(SHIFT) == 0 {
            self.spill(SHIFT);
        }
        self.held = Held::Nothing;
    }

    pub(super) fn release_r10(&mut self) {
        self.held = Held::Nothing;
        if !self.is_wide() {
            self.restore(SHIFT);
        }
    }

    /// Loads the shift of the chunk that `address` points into.
    pub(super) fn look_up(&mut self, target: Register, address: Register) {
        self.code.swap_halves(target, address);
        let low = Register::AX + target.number() as u32;
        self.code.emit(Instruction::with2(Code::Movzx_r32_rm16, target.full_register32(), low));
        self.code.load_entry(target, layout::CHUNKS);
    }

    /// The same for the operand of `instruction`, with one step fewer where it can be. An address
    /// of over 47 bits then reads outside the table. That faults, or gives a shift that leaves
    /// the address as bad as it was.
    fn look_up_operand(&mut self, target: Register, address: Register, instruction: &Instruction) {
        use Mnemonic::*;
        let may_skip_access = matches!(
            instruction.mnemonic(),
            Prefetch
                | Prefetchw
                | Prefetchnta
                | Prefetcht0
                | Prefetcht1
                | Prefetcht2
                | Vmaskmovps
                | Vmaskmovpd
                | Vpmaskmovd
                | Vpmaskmovq
        );
        if may_skip_access {
            return self.look_up(target, address);
        }
        self.code.swap_halves(target, address);
        self.site(SiteKind::Plain);
        self.code.load_entry(target, layout::CHUNKS);
    }

    /// Follows a write to `rsp`, which may have moved the stack to another chunk.
    pub(super) fn look_up_stack(&mut self) {
        if self.is_wide() {
            self.take_r10();
            self.look_up(SHIFT, Register::RSP);
            self.set_segment(SHIFT);
        }
    }

    fn set_segment(&mut self, shift: Register) {
        self.code.store(variable(slot!(segment)), shift);
        self.code.emit(Instruction::with1(Code::Wrgsbase_r64, shift));
    }

    /// Emits an instruction whose address has 32 bits. No shift fits in it, so it borrows `gs`.
    pub(super) fn narrow_access(&mut self, mut instruction: Instruction) {
        let scratch = self.spill_unnamed(&instruction);
        self.code.load(scratch, variable(slot!(base)));
        self.set_segment(scratch);
        instruction.set_segment_prefix(Register::GS);
        self.site(SiteKind::Plain);
        self.code.emit(Ok(instruction));
        self.look_up(scratch, Register::RSP);
        self.set_segment(scratch);
        self.restore(scratch);
    }

    /// Emits an instruction whose operand is this fixed address below 2 GiB.
    pub(super) fn low_access(&mut self, mut instruction: Instruction, address: u64) {
        instruction.set_segment_prefix(Register::None);
        self.with_scratch(&instruction.clone(), |this, scratch| {
            let held = Held::ShiftOf(Register::RIP);
            if scratch != SHIFT || std::mem::replace(&mut this.held, held) != held {
                this.code.load(scratch, variable(slot!(base)));
            }
            set_base(&mut instruction, scratch, address);
            this.site(SiteKind::Plain);
            this.code.emit(Ok(instruction));
        });
    }

    /// Forgets the shift of a register that `instruction` has written.
    pub(super) fn note_writes(&mut self, instruction: &Instruction) {
        let base = match self.held {
            Held::ShiftOf(base) if base != Register::RIP => Some(base),
            _ => None,
        };
        let may_move_stack = names(instruction, Register::RSP) && !only_adjusts_stack(instruction);
        if !self.is_wide() || base.is_none() && !may_move_stack {
            return;
        }
        let info = self.factory.get_or_insert_with(InstructionInfoFactory::new).info(instruction);
        let writes = |register| {
            info.used_registers().iter().any(|used| {
                used.register().full_register() == register
                    && !matches!(used.access(), OpAccess::Read | OpAccess::CondRead)
            })
        };
        if may_move_stack && writes(Register::RSP) {
            self.look_up_stack();
        } else if base.is_some_and(writes) {
            self.held = Held::Nothing;
        }
    }

    /// Lends `body` a register that `instruction` can be encoded with, and does not need.
    fn with_scratch(&mut self, instruction: &Instruction, body: impl FnOnce(&mut Self, Register)) {
        let is_high_byte = |register| (Register::AH..=Register::BH).contains(&register);
        let addresses = [instruction.memory_base(), instruction.memory_index()];
        // The translator's own loads into `r10` may overwrite the shift as they use it.
        let is_needed = names(instruction, SHIFT)
            && (self.place.spilled & bit(SHIFT) == 0 || addresses.contains(&SHIFT));
        if is_needed || self.held == Held::Value || registers(instruction).any(is_high_byte) {
            let scratch = self.spill_unnamed(instruction);
            body(self, scratch);
            self.restore(scratch);
        } else {
            if self.place.spilled & bit(SHIFT) == 0 {
                self.take_r10();
            }
            body(self, SHIFT);
        }
    }

    /// Emits an instruction whose operand has 64-bit registers.
    pub(super) fn wide_access(&mut self, mut instruction: Instruction) {
        let (base, index) = (instruction.memory_base(), instruction.memory_index());
        let is_near_base = index == Register::None && is_near(instruction.memory_displacement64());
        if is_near_base && base == Register::RSP {
            instruction.set_segment_prefix(Register::GS);
            self.site(SiteKind::Plain);
            return self.code.emit(Ok(instruction));
        }
        instruction.set_segment_prefix(Register::None);
        self.with_scratch(&instruction.clone(), |this, scratch| {
            let mut held = Held::Nothing;
            if is_near_base {
                held = Held::ShiftOf(base);
                if scratch != SHIFT || this.held != held {
                    this.look_up_operand(scratch, base, &instruction);
                }
            } else {
                this.code.emit(Instruction::with2(
                    Code::Lea_r64_m,
                    scratch,
                    operand_of(&instruction),
                ));
                this.look_up_operand(scratch, scratch, &instruction);
            }
            if index == Register::None {
                instruction.set_memory_index(scratch);
                instruction.set_memory_index_scale(1);
            } else {
                if base != Register::None {
                    this.code.lea(scratch, MemoryOperand::with_base_index(base, scratch));
                }
                let displacement = instruction.memory_displacement64();
                set_base(&mut instruction, scratch, displacement);
            }
            if scratch == SHIFT {
                this.held = held;
            }
            this.site(SiteKind::Plain);
            this.code.emit(Ok(instruction));
        });
    }

    /// Emits `xlat` or a masked store, whose pointer is in a fixed register.
    pub(super) fn implicit_access(&mut self, mut instruction: Instruction) {
        let is_store = instruction.op0_kind() == OpKind::MemorySegRDI;
        let pointer = if is_store { Register::RDI } else { Register::RBX };
        instruction.set_segment_prefix(Register::None);
        self.take_r10();
        self.look_up(SHIFT, pointer);
        self.spill(pointer);
        self.code.lea(pointer, MemoryOperand::with_base_index(pointer, SHIFT));
        self.site(SiteKind::Plain);
        self.code.emit(Ok(instruction));
        self.restore(pointer);
    }

    /// Writes a record of `access`, whose operand is now that of `instruction`, past the end of
    /// the log. The access may yet fault, so [`Self::commit_record`] must follow it.
    pub(super) fn write_record(&mut self, instruction: &Instruction, access: MemoryAccess) {
        let [address, end] = [(); 2].map(|()| self.spill_unnamed(instruction));
        let mut operand = operand_of(instruction);
        match operand.index {
            Register::AL => operand.index = Register::None,
            _ if instruction.op0_kind() == OpKind::MemorySegRDI => operand = sum(Register::RDI, 0),
            _ if instruction.op0_kind() == OpKind::MemorySegEDI => operand = sum(Register::EDI, 0),
            _ => {}
        }
        if operand.base == Register::None && operand.index == Register::None {
            self.code.constant(address, instruction.memory_displacement64());
        } else {
            self.code.emit(Instruction::with2(Code::Lea_r64_m, address, operand));
        }
        self.code.load(end, variable(slot!(log_end)));
        self.code.store(sum(end, 0), address);
        self.code.store_constant(sum(end, 8), self.tables.accesses.len() as i32);
        if self.place.spilled & bit(COUNTER) == 0 {
            self.code.load(address, variable(slot!(counter)));
            self.code.store_lower_half(sum(end, 12), address);
        } else {
            self.code.store_lower_half(sum(end, 12), COUNTER);
        }
        let is_fetch = self
            .block
            .fetch()
            .is_some_and(|it| self.block.steps[it].instruction.ip() == access.rip);
        self.tables.accesses.push((MemoryAccess { is_fetch, ..access }, self.place.refund));
        self.restore(end);
        self.restore(address);
    }

    /// Code that keeps all its data on the stack would otherwise leave no trace in the log.
    pub(super) fn record_call(&mut self, rip: u64) {
        let nowhere =
            Instruction::with2(Code::Lea_r64_m, Register::RAX, MemoryOperand::with_displ(0, 8));
        let nowhere = nowhere.expect("it is a valid instruction");
        self.write_record(&nowhere, MemoryAccess { rip, ..MemoryAccess::default() });
        self.commit_record(&nowhere);
    }

    pub(super) fn commit_record(&mut self, instruction: &Instruction) {
        let end = self.spill_unnamed(instruction);
        self.code.load(end, variable(slot!(log_end)));
        self.code.lea(end, sum(end, layout::RECORD_BYTES.into()));
        self.code.store(variable(slot!(log_end)), end);
        self.restore(end);
    }
}
