//! Classic BPF, as far as Linux lets a seccomp filter use it (`seccomp_check_filter` in
//! kernel/seccomp.c, and `bpf_check_classic` in net/core/filter.c).

use bytemuck::{Pod, Zeroable};
use libc::*;

use crate::base::stop::{EINVAL, Outcome, require};

pub const INSTRUCTIONS_MAX: usize = 4096;
const SCRATCH_WORDS: u32 = 16;
const DATA_BYTES: u32 = size_of::<Data>() as u32;
const RETURN_A: u32 = BPF_RET | 0x10;
const COPY_A_TO_X: u32 = BPF_MISC;
const COPY_X_TO_A: u32 = BPF_MISC | 0x80;

/// `seccomp_data`, as the words that a program can load.
pub type Data = [u32; 16];

/// `sock_filter`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Encoded {
    code: u16,
    /// How many instructions to skip if a test holds, and if it does not.
    skips: [u8; 2],
    constant: u32,
}

#[derive(Clone, Copy)]
enum Operand {
    Constant(u32),
    Data(usize),
    Scratch(usize),
    A,
    X,
}

#[derive(Clone, Copy)]
enum Instruction {
    LoadA(Operand),
    LoadX(Operand),
    Store(Operand, usize),
    /// It gives `None` for a division by zero.
    Compute(fn(u32, u32) -> Option<u32>, Operand),
    /// Goes on at the first index if the test holds, and else at the second.
    Jump(fn(u32, u32) -> bool, Operand, [usize; 2]),
    Return(Operand),
}

impl Encoded {
    /// `next` is the index of the instruction after it.
    fn decode(self, next: usize) -> Option<Instruction> {
        use Instruction::*;
        let (code, constant) = (u32::from(self.code), self.constant);
        let slot = || (constant < SCRATCH_WORDS).then_some(constant as usize);
        let source = || match code & !0x7 {
            BPF_IMM => Some(Operand::Constant(constant)),
            BPF_LEN => Some(Operand::Constant(DATA_BYTES)),
            BPF_MEM => slot().map(Operand::Scratch),
            BPF_ABS if code & 0x7 == BPF_LD && constant < DATA_BYTES && constant % 4 == 0 => {
                Some(Operand::Data(constant as usize / 4))
            }
            _ => None,
        };
        let operand = if code & BPF_X != 0 { Operand::X } else { Operand::Constant(constant) };
        Some(match (code, code & 0x7) {
            (BPF_ST, _) => Store(Operand::A, slot()?),
            (BPF_STX, _) => Store(Operand::X, slot()?),
            (BPF_RET, _) => Return(operand),
            (RETURN_A, _) => Return(Operand::A),
            (COPY_A_TO_X, _) => LoadX(Operand::A),
            (COPY_X_TO_A, _) => LoadA(Operand::X),
            (BPF_JMP, _) => Jump(|_, _| true, operand, [next + constant as usize; 2]),
            (_, BPF_LD) => LoadA(source()?),
            (_, BPF_LDX) => LoadX(source()?),
            (_, BPF_ALU) => Compute(operation(code & !0xf, operand)?, operand),
            (_, BPF_JMP) => {
                Jump(test(code & !0xf)?, operand, self.skips.map(|it| next + usize::from(it)))
            }
            _ => return None,
        })
    }
}

fn operation(code: u32, operand: Operand) -> Option<fn(u32, u32) -> Option<u32>> {
    Some(match (code, operand) {
        (BPF_DIV, Operand::Constant(0)) | (BPF_LSH | BPF_RSH, Operand::Constant(32..)) => {
            return None;
        }
        (BPF_ADD, _) => |a, b| Some(a.wrapping_add(b)),
        (BPF_SUB, _) => |a, b| Some(a.wrapping_sub(b)),
        (BPF_MUL, _) => |a, b| Some(a.wrapping_mul(b)),
        (BPF_DIV, _) => u32::checked_div,
        (BPF_AND, _) => |a, b| Some(a & b),
        (BPF_OR, _) => |a, b| Some(a | b),
        (BPF_XOR, _) => |a, b| Some(a ^ b),
        (BPF_LSH, _) => |a, b| Some(a.wrapping_shl(b)),
        (BPF_RSH, _) => |a, b| Some(a.wrapping_shr(b)),
        (BPF_NEG, Operand::Constant(_)) => |a, _| Some(a.wrapping_neg()),
        _ => return None,
    })
}

fn test(code: u32) -> Option<fn(u32, u32) -> bool> {
    Some(match code {
        BPF_JEQ => |a, b| a == b,
        BPF_JGT => |a, b| a > b,
        BPF_JGE => |a, b| a >= b,
        BPF_JSET => |a, b| a & b != 0,
        _ => return None,
    })
}

/// It only jumps forward and ends in a return, so it always ends.
pub struct Program(Vec<Instruction>);

impl Program {
    pub fn new(code: &[Encoded]) -> Outcome<Self> {
        let decoded = (1..).zip(code).map(|(next, encoded)| encoded.decode(next));
        let program = Self(decoded.collect::<Option<_>>().ok_or(EINVAL)?);
        require(matches!(program.0.last(), Some(Instruction::Return(_))), EINVAL)?;
        program.check_paths().map(|()| program)
    }

    /// Every jump stays inside, and no path loads a scratch word before it has stored it.
    fn check_paths(&self) -> Outcome<()> {
        let (mut stored_by_jumps, mut stored) = (vec![u16::MAX; self.len()], 0_u16);
        for (index, instruction) in self.0.iter().enumerate() {
            stored &= stored_by_jumps[index];
            match *instruction {
                Instruction::Store(_, slot) => stored |= 1 << slot,
                Instruction::LoadA(Operand::Scratch(slot))
                | Instruction::LoadX(Operand::Scratch(slot)) => {
                    require(stored & 1 << slot != 0, EINVAL)?;
                }
                Instruction::Jump(_, _, targets) => {
                    for target in targets {
                        *stored_by_jumps.get_mut(target).ok_or(EINVAL)? &= stored;
                    }
                    stored = u16::MAX;
                }
                _ => {}
            }
        }
        Ok(())
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn run(&self, data: &Data) -> u32 {
        let (mut a, mut x, mut scratch, mut next) = (0, 0, [0; SCRATCH_WORDS as usize], 0);
        loop {
            let value = |operand| match operand {
                Operand::Constant(constant) => constant,
                Operand::Data(index) => data[index],
                Operand::Scratch(slot) => scratch[slot],
                Operand::A => a,
                Operand::X => x,
            };
            next += 1;
            match self.0[next - 1] {
                Instruction::LoadA(operand) => a = value(operand),
                Instruction::LoadX(operand) => x = value(operand),
                Instruction::Store(operand, slot) => scratch[slot] = value(operand),
                Instruction::Compute(operation, operand) => match operation(a, value(operand)) {
                    Some(result) => a = result,
                    None => return 0,
                },
                Instruction::Jump(test, operand, [yes, no]) => {
                    next = if test(a, value(operand)) { yes } else { no };
                }
                Instruction::Return(operand) => return value(operand),
            }
        }
    }
}
