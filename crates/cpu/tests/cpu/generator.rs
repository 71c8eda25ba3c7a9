//! Seeded programs. Their instructions are random bytes that decode to something in the processor
//! model, with memory operands aimed at the data pages or, now and then, just past them.

use std::ops::Range;

use iced_x86::Register::{self, *};
use iced_x86::{
    Code, CpuidFeature, Decoder, DecoderOptions, Encoder, FlowControl, IcedError, Instruction,
    MemoryOperand, Mnemonic, OpKind,
};
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;

use crate::machine::{PAGE, STACK};

pub const FS_BASE: u64 = 0x1230;
/// Variables of the program itself, at the bottom of the stack, where no operand is aimed.
const SAVED_RSP: u64 = STACK.start;
const BRANCH_TARGET: u64 = STACK.start + 8;
const LOOP_COUNTS: u64 = STACK.start + 16;
const FREE_REGISTERS: [Register; 8] = [RAX, RCX, RDX, RBP, RSI, R10, R11, R15];

pub struct Generator {
    random: Pcg64Mcg,
    start: u64,
    data: Range<u64>,
    code: Vec<u8>,
}

/// A program for the address `start`. It ends with `syscall`.
pub fn program(seed: u64, start: u64, data: Range<u64>) -> Vec<u8> {
    let mut generator =
        Generator { random: Pcg64Mcg::seed_from_u64(seed), start, data, code: vec![] };
    for _ in 0..12 {
        generator.sequence(0);
    }
    generator.code.extend([0x0f, 0x05]);
    generator.code
}

/// Bytes that are likely to start an instruction.
pub fn random_bytes(random: &mut Pcg64Mcg) -> Vec<u8> {
    let mut bytes = Vec::new();
    for (prefix, one_in) in [(0x64, 10), (0x65, 30), (0x2e, 30), (0x67, 12), (0xf0, 20)] {
        bytes.extend(random.random_ratio(1, one_in).then_some(prefix));
    }
    let maps: [&[u8]; 9] = [&[], &[], &[], &[], &[], &[15], &[15], &[15, 0x38], &[15, 0x3a]];
    if random.random_ratio(1, 4) {
        let unused_register = if random.random() { 0x78 } else { 0 };
        let map = random.random::<u8>() & 0xe0 | random.random_range(1..=3);
        bytes.extend([0xc4, map, random.random::<u8>() | unused_register]);
    } else {
        let prefix = *[0x66, 0x66, 0xf2, 0xf3].choose(random).unwrap();
        bytes.extend(random.random_ratio(1, 3).then_some(prefix));
        bytes.extend(random.random::<bool>().then_some(random.random_range(0x40..0x50)));
        bytes.extend(*maps.choose(random).unwrap());
    }
    bytes.extend(random.random::<[u8; 12]>());
    bytes
}

#[rustfmt::skip]
fn comparable(instruction: &Instruction) -> bool {
    use CpuidFeature::*;
    use Mnemonic::*;
    let in_model = |feature: &CpuidFeature| matches!(
        feature,
        INTEL8086 | INTEL186 | INTEL386 | INTEL486 | X64 | CMOV | CX8 | CMPXCHG16B | FPU | FPU387
            | MMX | SSE | SSE2 | SSE3 | SSSE3 | SSE4_1 | SSE4_2 | AVX | AVX2 | FMA | F16C | AES
            | PCLMULQDQ | POPCNT | LZCNT | BMI1 | BMI2 | MOVBE | CLFSH
    );
    // These differ from the host on purpose or show the tracing, and have tests of their own.
    let differs = matches!(
        instruction.mnemonic(),
        Rcpps | Rcpss | Vrcpps | Vrcpss | Rsqrtps | Rsqrtss | Vrsqrtps | Vrsqrtss | Fnstenv | Fnsave
            | Ldmxcsr | Vldmxcsr | Pushf | Pushfq | Popf | Popfq | Lss | Lfs | Lgs | Lar | Lsl
            | Sgdt | Sidt | Sldt | Str | Smsw | Verr | Verw | Lahf
            | F2xm1 | Fcos | Fpatan | Fptan | Fsin | Fsincos | Fyl2x | Fyl2xp1
    );
    let odd_fs = instruction.segment_prefix() == FS
        && (instruction.is_ip_rel_memory_operand()
            || instruction.memory_displ_size() == 4
            || instruction.memory_base().is_gpr32()
            || instruction.memory_index().is_gpr32()
            || matches!(instruction.mnemonic(), Xlatb | Maskmovq | Maskmovdqu | Vmaskmovdqu));
    instruction.flow_control() == FlowControl::Next
        && instruction.cpuid_features().iter().all(in_model)
        && !(differs || odd_fs || instruction.is_privileged() || instruction.code() == Code::Enterw_imm16_imm8)
        && !instruction.op0_register().is_segment_register()
}

fn absolute(address: u64) -> MemoryOperand {
    MemoryOperand::with_displ(address, 8)
}

impl Generator {
    fn here(&self) -> u64 {
        self.start + self.code.len() as u64
    }

    fn emit(&mut self, instruction: Result<Instruction, IcedError>) {
        let mut encoder = Encoder::new(64);
        encoder.encode(&instruction.unwrap(), self.here()).unwrap();
        self.code.extend(encoder.take_buffer());
    }

    fn set(&mut self, register: Register, value: u64) {
        self.emit(Instruction::with2(Code::Mov_r64_imm64, register.full_register(), value));
    }

    fn free_register(&mut self) -> Register {
        *FREE_REGISTERS.choose(&mut self.random).unwrap()
    }

    /// Emits a 32-bit jump over whatever `body` emits.
    fn skip(&mut self, opcode: &[u8], body: impl FnOnce(&mut Self)) {
        self.code.extend(opcode.iter().chain(&[0; 4]));
        let from = self.code.len();
        body(self);
        let distance = (self.code.len() - from) as u32;
        self.code[from - 4..from].copy_from_slice(&distance.to_le_bytes());
    }

    fn sequence(&mut self, depth: u64) {
        for _ in 0..self.random.random_range(0..10) {
            match self.random.random_range(if depth < 3 { 0 } else { 6 }..28) {
                0..=2 => {
                    let condition = self.random.random_range(0x80..0x90);
                    self.skip(&[0x0f, condition], |this| this.sequence(depth + 1));
                }
                3 => self.repeat(depth),
                4 | 5 => self.call(depth),
                6 => self.counted_branch(),
                7 => self.pushes(),
                8 => self.flags(),
                _ => self.instruction(),
            }
        }
    }

    fn repeat(&mut self, depth: u64) {
        let (count, rounds) = (absolute(LOOP_COUNTS + 4 * depth), self.random.random_range(2..5));
        self.emit(Instruction::with2(Code::Mov_rm32_imm32, count, rounds));
        let top = self.here();
        self.sequence(depth + 1);
        self.emit(Instruction::with1(Code::Dec_rm32, count));
        self.emit(Instruction::with_branch(Code::Jne_rel32_64, top));
    }

    /// Defines a function, and calls it in a few ways.
    fn call(&mut self, depth: u64) {
        let (function, pops_argument) = (self.here() + 5, self.random.random_ratio(1, 4));
        self.skip(&[0xe9], |this| {
            this.sequence(depth + 1);
            this.code.extend(if pops_argument { &[0xc2, 8, 0][..] } else { &[0xc3] });
        });
        for _ in 0..self.random.random_range(1..4) {
            let register = self.free_register();
            if pops_argument {
                self.emit(Instruction::with1(Code::Push_r64, register));
            }
            self.set(register, function);
            self.emit(Instruction::with2(Code::Mov_rm64_r64, absolute(BRANCH_TARGET), register));
            let thread_local =
                MemoryOperand { segment_prefix: FS, ..absolute(BRANCH_TARGET - FS_BASE) };
            match self.random.random_range(0..5) {
                0 => self.emit(Instruction::with1(Code::Call_rm64, register)),
                1 => self.emit(Instruction::with1(Code::Call_rm64, thread_local)),
                2 => {
                    // Calls an indirect jump, as a call through a linkage table does.
                    self.code.extend([0xe8, 2, 0, 0, 0, 0xeb, 7]);
                    self.emit(Instruction::with1(Code::Jmp_rm64, absolute(BRANCH_TARGET)));
                }
                _ => self.emit(Instruction::with_branch(Code::Call_rel32_64, function)),
            }
        }
    }

    /// `loopne`, `loope`, `loop` or `jrcxz`, over a `cmc`.
    fn counted_branch(&mut self) {
        let count = *[0, 1, 2, 1 << 32, (1 << 32) + 1].choose(&mut self.random).unwrap();
        self.set(RCX, count);
        self.code.extend(self.random.random_ratio(1, 3).then_some(0x67));
        self.code.extend([self.random.random_range(0xe0..=0xe3), 1, 0xf5]);
    }

    fn pushes(&mut self) {
        let count = self.random.random_range(1..5);
        for code in [Code::Push_r64, Code::Pop_r64] {
            for _ in 0..count {
                let register = self.free_register();
                self.emit(Instruction::with1(code, register));
            }
        }
    }

    fn flags(&mut self) {
        let value = self.random.random::<i32>() & 0xcd5;
        self.emit(Instruction::with1(Code::Pushq_imm32, value));
        self.code.push(0x9d);
    }

    /// An address in the data pages, or near enough to their end to fault.
    fn data_address(&mut self) -> u64 {
        match self.random.random_range(0..10) {
            0 => {
                self.data.end + self.random.random_range(0..2) * PAGE
                    - self.random.random_range(0..8)
            }
            1..4 => self.random.random_range(self.data.start + 512..self.data.end - 512),
            _ => self.random.random_range(self.data.start + 512..self.data.end - 512) & !31,
        }
    }

    fn instruction(&mut self) {
        loop {
            let bytes = random_bytes(&mut self.random);
            let instruction = Decoder::new(64, &bytes, DecoderOptions::NONE).decode();
            let before = self.code.len();
            if comparable(&instruction) && self.try_instruction(instruction).is_some() {
                return;
            }
            self.code.truncate(before);
        }
    }

    fn try_instruction(&mut self, mut instruction: Instruction) -> Option<()> {
        let names_rsp = (0..instruction.op_count())
            .map(|operand| instruction.op_register(operand))
            .chain([instruction.memory_base()])
            .any(|register| register.full_register() == RSP);
        // Both narrow pointers would miss far data, and processors differ on which faults first.
        let is_narrow = instruction.op0_kind() == OpKind::MemorySegESI;
        // The model refuses `fs` with a displacement of 64 bits.
        let is_bare =
            instruction.segment_prefix() == FS && instruction.memory_base() == Register::None;
        (!(is_narrow || is_bare) || self.data.start < 1 << 32).then_some(())?;
        let moves_stack = names_rsp || instruction.is_stack_instruction();
        if moves_stack {
            self.emit(Instruction::with2(Code::Mov_rm64_r64, absolute(SAVED_RSP), RSP));
        }
        self.aim_implicit_operands(&mut instruction);
        if instruction.op_kinds().any(|kind| kind == OpKind::Memory) {
            self.aim_operand(&mut instruction)?;
        }
        let mut encoder = Encoder::new(64);
        encoder.encode(&instruction, self.here()).ok()?;
        self.code.extend(encoder.take_buffer());
        if moves_stack {
            self.emit(Instruction::with2(Code::Mov_r64_rm64, RSP, absolute(SAVED_RSP)));
        }
        Some(())
    }

    fn aim_implicit_operands(&mut self, instruction: &mut Instruction) {
        use Mnemonic::*;
        let pointers: &[Register] = match instruction.mnemonic() {
            _ if instruction.is_string_instruction() => &[RSI, RDI],
            Maskmovq | Maskmovdqu | Vmaskmovdqu => &[RDI],
            Leave | Enter => &[RBP],
            Push | Pop if self.random.random_ratio(1, 4) => &[RSP],
            _ => &[],
        };
        for &pointer in pointers {
            let address = self.data_address();
            self.set(pointer, address);
        }
        if instruction.is_string_instruction() {
            let count = self.random.random_range(0..20);
            self.set(RCX, count);
        }
        if instruction.is_string_instruction() && instruction.rflags_modified() != 0 {
            // Processors differ on which operand of `cmps` faults first.
            let pointer = *pointers.choose(&mut self.random).unwrap();
            self.set(pointer, self.data.start + PAGE);
        }
        if instruction.mnemonic() == Enter {
            // Processors differ on what a faulting `enter` leaves in memory.
            self.set(RBP, self.data.start + PAGE);
            instruction.set_immediate16(instruction.immediate16() % 256);
        }
    }

    fn aim_operand(&mut self, instruction: &mut Instruction) -> Option<()> {
        use Mnemonic::*;
        let (base, index) = (instruction.memory_base(), instruction.memory_index());
        let mut rest = self.data_address();
        if instruction.has_lock_prefix() || instruction.mnemonic() == Xchg {
            // Linux may slow or kill a process whose locked access spans two cache lines.
            rest &= !15;
        }
        rest -= if instruction.segment_prefix() == FS { FS_BASE } else { 0 };
        let bit_offset = instruction.op1_register();
        if matches!(instruction.mnemonic(), Bt | Bts | Btr | Btc) && bit_offset != Register::None {
            (bit_offset.full_register() != base.full_register()).then_some(())?;
            let offset = self.random.random_range(-2000..2000i64);
            self.set(bit_offset, offset as u64);
        }
        if index.is_vector_register() {
            // Leaves small indices, and no element near a page that would fault.
            let whole = YMM0 + index.number() as u32;
            let is_wide = instruction.is_vsib64();
            let code = [Code::VEX_Vpsrld_ymm_ymm_imm8, Code::VEX_Vpsrlq_ymm_ymm_imm8];
            self.emit(Instruction::with3(
                code[is_wide as usize],
                whole,
                whole,
                28 << is_wide as u32,
            ));
            rest = self.data.start + rest % PAGE;
            rest -= if instruction.segment_prefix() == FS { FS_BASE } else { 0 };
        } else if index != Register::None {
            (index.full_register() != base.full_register()).then_some(())?;
            let value = self.random.random_range(0..8);
            self.set(index, value);
            rest -= value * u64::from(instruction.memory_index_scale());
        }
        if base.is_gpr() {
            let displacement = instruction.memory_displacement64();
            self.set(base, rest.wrapping_sub(displacement));
            // The stack itself must stay where a real process has nothing else.
            let stack_is_wild = base.full_register() == RSP && instruction.memory_displ_size() > 1;
            return (!(stack_is_wild && instruction.is_stack_instruction())).then_some(());
        }
        // Far code cannot reach the data, and reads itself instead.
        let is_far = base == RIP && self.start > 1 << 31;
        instruction.set_memory_displacement64(if is_far { self.start } else { rest });
        Some(())
    }
}
