//! Collects host instructions for a known address. The few forms that nearly every block needs
//! are encoded here, since the general encoder would take a third of the time to translate.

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
const WIDE: u8 = 0x48;
const NARROW: u8 = 0x40;

pub(crate) struct Assembler {
    encoder: Encoder,
    origin: u32,
    bytes: Vec<u8>,
    /// Whether `loop` costs no more than another branch, so that checks can use it.
    pub has_fast_loop: bool,
}

/// A short jump whose target is yet to come.
#[must_use]
pub(super) struct Forward(usize);

impl Assembler {
    pub fn new() -> Self {
        // Only AMD's designs have this extension.
        let has_fast_loop = is_x86_feature_detected!("sse4a");
        Self { encoder: Encoder::new(64), origin: 0, bytes: Vec::new(), has_fast_loop }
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

    #[inline]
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

    /// An instruction with a memory operand that has a base. `field` is a register's number or
    /// the rest of the opcode.
    fn with_memory(&mut self, rex: u8, opcode: u8, field: u8, at: MemoryOperand, immediate: &[u8]) {
        const NONE: u8 = 4;
        const RELATIVE: u8 = 5;
        let base = if at.base == Register::RIP { RELATIVE } else { number(at.base) };
        let index = if at.index == Register::None { NONE } else { number(at.index) };
        if at.segment_prefix == Register::GS {
            self.raw(&[GS_PREFIX]);
        }
        self.raw(&[rex | field >> 3 << 2 | index >> 3 << 1 | base >> 3, opcode]);
        let field = (field & 7) << 3;
        if at.base == Register::RIP {
            self.raw(&[field | RELATIVE]);
            let end = self.here() + 4 + immediate.len() as u32;
            self.raw(&(at.displacement as u32).wrapping_sub(end).to_le_bytes());
        } else {
            let (form, len) = match at.displacement {
                0 if base & 7 != RELATIVE => (0, 0),
                -128..128 => (0x40, 1),
                _ => (0x80, 4),
            };
            if index == NONE && base & 7 != NONE {
                self.raw(&[form | field | base & 7]);
            } else {
                let scale = (at.scale.ilog2() as u8) << 6;
                self.raw(&[form | field | NONE, scale | (index & 7) << 3 | base & 7]);
            }
            self.bytes.extend((at.displacement as i32).to_le_bytes().into_iter().take(len));
        }
        self.raw(immediate);
    }

    pub(super) fn load(&mut self, register: Register, source: MemoryOperand) {
        self.with_memory(WIDE, 0x8b, number(register), source, &[]);
    }

    pub(super) fn store(&mut self, target: MemoryOperand, register: Register) {
        self.with_memory(WIDE, 0x89, number(register), target, &[]);
    }

    pub(super) fn store_lower_half(&mut self, target: MemoryOperand, register: Register) {
        self.with_memory(WIDE & !8, 0x89, number(register), target, &[]);
    }

    pub(super) fn store_constant(&mut self, target: MemoryOperand, value: i32) {
        self.with_memory(WIDE, 0xc7, 0, target, &value.to_le_bytes());
    }

    pub(super) fn add(&mut self, register: Register, value: i8) {
        self.raw(&[WIDE | number(register) >> 3, 0x83, 0xc0 | number(register) & 7, value as u8]);
    }

    /// Exchanges `rcx` with another register.
    pub(super) fn exchange_rcx(&mut self, register: Register) {
        self.raw(&[WIDE | number(register) >> 3, 0x87, 0xc8 | number(register) & 7]);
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

    /// Swaps the halves of `source` into `target`, without touching the flags.
    pub(super) fn swap_halves(&mut self, target: Register, source: Register) {
        let (target, source) = (number(target), number(source));
        let (rex, registers) =
            (0xe3 ^ target >> 3 << 7 ^ source >> 3 << 5, 0xc0 | (target & 7) << 3 | source & 7);
        self.raw(&[0xc4, rex, 0xfb, 0xf0, registers, 32]);
    }

    /// Replaces a 32-bit index with that entry of the table of words at `table`.
    pub(super) fn load_entry(&mut self, register: Register, table: u32) {
        let register = number(register);
        let low = (register & 7) << 3;
        self.raw(&[ADDRESS_SIZE_PREFIX, WIDE | ((register >> 3) * 6), 0x8b, low | 4, 0xc5 | low]);
        self.raw(&table.to_le_bytes());
    }

    /// Adds without touching the flags.
    pub(super) fn lea(&mut self, register: Register, sum: MemoryOperand) {
        let rex = if register.is_gpr32() { NARROW } else { WIDE };
        self.with_memory(rex, 0x8d, number(register), sum, &[]);
    }

    pub fn jump(&mut self, target: u32) {
        self.raw(&jump_bytes(self.here(), target));
    }

    /// `condition` is the low four bits of a `jcc` opcode.
    pub(super) fn jump_if(&mut self, condition: u8, target: u32) {
        self.raw(&[0x0f, 0x80 | condition]);
        self.raw(&target.wrapping_sub(self.here() + 4).to_le_bytes());
    }

    /// A far jump on the condition of a short one. The `jmp` hides in the operand of a `nop`, so
    /// that the usual way takes no branch.
    pub(super) fn rarely(&mut self, short_opcode: u8, target: u32) {
        const NOP_START: [u8; 3] = [0x0f, 0x1f, 0x84];
        self.raw(&[short_opcode, NOP_START.len() as u8]);
        self.raw(&NOP_START);
        self.jump(target);
    }

    /// Jumps unless `at` adds up to zero. This takes `rcx`, and keeps the flags.
    pub(super) fn jump_unless_zero(&mut self, at: MemoryOperand, target: u32) {
        if self.has_fast_loop {
            self.lea(Register::RCX, MemoryOperand { displacement: at.displacement + 1, ..at });
            self.rarely(LOOP, target);
        } else {
            self.lea(Register::RCX, at);
            self.raw(&[JRCXZ, JUMP_BYTES as u8]);
            self.jump(target);
        }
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
        self.store_constant(variable(slot!(stub)), number as i32);
        self.jump(layout::STUBS.start);
    }
}

fn number(register: Register) -> u8 {
    register.number() as u8
}

/// As long as a jump, which can replace it.
pub(crate) const NO_OPERATION: [u8; JUMP_BYTES as usize] = [0x0f, 0x1f, 0x44, 0, 0];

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
