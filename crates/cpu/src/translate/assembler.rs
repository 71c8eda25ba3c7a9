//! Collects host instructions for a known address.

use std::mem;

use iced_x86::{Code, Encoder, IcedError, Instruction, MemoryOperand, Register};

use super::stub_address;
use crate::host::{layout, slot};

pub(crate) const JUMP_BYTES: u32 = 5;
pub(super) const JUMP_SHORT: u8 = 0xeb;
pub(super) const JRCXZ: u8 = 0xe3;
pub(super) const LOOP: u8 = 0xe2;
pub(super) const ADDRESS_SIZE_PREFIX: u8 = 0x67;
pub(super) const GS_PREFIX: u8 = 0x65;

pub(crate) struct Assembler {
    encoder: Encoder,
    origin: u32,
    bytes: Vec<u8>,
}

/// A short jump whose target is yet to come.
#[must_use]
pub(super) struct Forward(usize);

impl Assembler {
    pub fn new() -> Self {
        Self { encoder: Encoder::new(64), origin: 0, bytes: Vec::new() }
    }

    pub fn start_at(&mut self, origin: u32) {
        self.origin = origin;
        self.bytes.clear();
    }

    pub fn origin(&self) -> u32 {
        self.origin
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn here(&self) -> u32 {
        self.origin + self.bytes.len() as u32
    }

    pub(super) fn raw(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    pub(super) fn emit(&mut self, instruction: Result<Instruction, IcedError>) {
        let here = self.here().into();
        self.encoder.set_buffer(mem::take(&mut self.bytes));
        instruction
            .and_then(|instruction| self.encoder.encode(&instruction, here))
            .expect("the translator builds only instructions that have an encoding");
        self.bytes = self.encoder.take_buffer();
    }

    pub(super) fn load(&mut self, register: Register, source: MemoryOperand) {
        self.emit(Instruction::with2(Code::Mov_r64_rm64, register, source));
    }

    pub(super) fn store(&mut self, target: MemoryOperand, register: Register) {
        self.emit(Instruction::with2(Code::Mov_rm64_r64, target, register));
    }

    pub(super) fn copy(&mut self, target: Register, source: Register) {
        self.emit(Instruction::with2(Code::Mov_r64_rm64, target, source));
    }

    pub(super) fn constant(&mut self, register: Register, value: u64) {
        self.emit(match u32::try_from(value) {
            Ok(small) => Instruction::with2(Code::Mov_r32_imm32, register.full_register32(), small),
            Err(_) => Instruction::with2(Code::Mov_r64_imm64, register, value),
        });
    }

    /// Adds without touching the flags.
    pub(super) fn lea(&mut self, register: Register, sum: MemoryOperand) {
        let code = if register.is_gpr32() { Code::Lea_r32_m } else { Code::Lea_r64_m };
        self.emit(Instruction::with2(code, register, sum));
    }

    pub fn jump(&mut self, target: u32) {
        self.raw(&jump_bytes(self.here(), target));
    }

    /// `condition` is the low four bits of a `jcc` opcode.
    pub(super) fn jump_if(&mut self, condition: u8, target: u32) {
        self.raw(&[0x0f, 0x80 | condition]);
        self.raw(&target.wrapping_sub(self.here() + 4).to_le_bytes());
    }

    pub(super) fn forward(&mut self, opcode: u8) -> Forward {
        self.raw(&[opcode, 0]);
        self.reopen()
    }

    /// Lets the short jump just emitted be aimed anew.
    pub(super) fn reopen(&self) -> Forward {
        Forward(self.bytes.len())
    }

    pub(super) fn arrive(&mut self, Forward(from): Forward) {
        let distance = i8::try_from(self.bytes.len() - from).expect("a short jump stays short");
        self.bytes[from - 1] = distance as u8;
    }

    /// The code in the first slot of the stub area.
    pub fn stub_tail(&mut self) {
        self.start_at(layout::STUBS.start);
        self.emit(Instruction::with1(Code::Jmp_rm64, variable(slot!(exit_routine))));
    }

    /// The code of a stub, which depends only on its number.
    pub fn stub(&mut self, number: u32) {
        self.start_at(stub_address(number));
        self.emit(Instruction::with2(Code::Mov_rm64_imm32, variable(slot!(stub)), number as i32));
        self.jump(layout::STUBS.start);
    }
}

pub(crate) fn jump_bytes(from: u32, target: u32) -> [u8; JUMP_BYTES as usize] {
    let [a, b, c, d] = target.wrapping_sub(from + JUMP_BYTES).to_le_bytes();
    [0xe9, a, b, c, d]
}

/// A variable in the arena.
pub(super) fn variable(address: u32) -> MemoryOperand {
    MemoryOperand::with_base_displ(Register::RIP, address.into())
}

pub(super) fn spill_slot(register: Register) -> MemoryOperand {
    variable(slot!(spills) + 8 * register.number() as u32)
}

pub(super) fn sum(base: Register, offset: i64) -> MemoryOperand {
    MemoryOperand::with_base_displ_size(base, offset, u32::from(offset != 0))
}

/// Guest memory at `base + offset`.
pub(super) fn guest(base: Register, offset: i64) -> MemoryOperand {
    MemoryOperand { segment_prefix: Register::GS, ..sum(base, offset) }
}
