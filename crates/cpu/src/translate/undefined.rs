//! Keeps the flags that the manuals leave undefined from guests, since vendors differ in them.
//!
//! A correct program never branches on one. But `pushf` and a signal's frame show them all.

use iced_x86::{
    Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, OpKind, Register, RflagsBits,
};

use super::decode_one;
use crate::context::flags;
use crate::{Context, Memory};

/// How far an instruction that shows the flags may lie after one that leaves them undefined.
const SHOWN_BYTES_MAX: usize = 48;
const DEFINED_BYTES_MAX: u64 = 128;
/// The opcodes of `pushf`, `lahf` and `int3`, and the last byte of `ud2`.
const SHOWING_BYTES: [u8; 4] = [0x9c, 0x9f, 0xcc, 0x0b];
/// How many instructions are read to prove that flags are dead.
const STEPS_MAX: usize = 200;

fn in_rflags(bits: u32) -> u64 {
    use RflagsBits as Bit;
    let places =
        [(Bit::CF, 0), (Bit::PF, 2), (Bit::AF, 4), (Bit::ZF, 6), (Bit::SF, 7), (Bit::OF, 11)];
    places.into_iter().map(|(bit, place)| u64::from(bits & bit != 0) << place).sum()
}

/// Whether it shifts or rotates by `cl`, and so changes no flag if that is zero.
pub(super) fn counts_in_cl(instruction: &Instruction) -> bool {
    use Mnemonic::*;
    matches!(instruction.mnemonic(), Shl | Sal | Shr | Sar | Rol | Ror | Rcl | Rcr | Shld | Shrd)
        && instruction.op_kind(instruction.op_count() - 1) == OpKind::Register
}

/// The flags whose old values it is sure to replace.
fn overwritten(instruction: &Instruction) -> u64 {
    let may_do_nothing = counts_in_cl(instruction) || instruction.is_string_instruction();
    if may_do_nothing { 0 } else { in_rflags(instruction.rflags_modified()) }
}

/// The undefined flags of `instruction` that the straight code in `following` goes on to show.
pub(super) fn shown_after(instruction: &Instruction, following: &[u8]) -> u64 {
    let following = &following[..following.len().min(SHOWN_BYTES_MAX)];
    if instruction.rflags_undefined() == 0 || !following.iter().any(|it| SHOWING_BYTES.contains(it))
    {
        return 0;
    }
    let mut undefined = in_rflags(instruction.rflags_undefined());
    for next in Decoder::new(64, following, DecoderOptions::NONE) {
        match next.mnemonic() {
            Mnemonic::Pushf
            | Mnemonic::Pushfq
            | Mnemonic::Lahf
            | Mnemonic::Int3
            | Mnemonic::Ud2 => return undefined,
            _ if undefined == 0 || next.flow_control() != FlowControl::Next => break,
            _ => undefined &= !overwritten(&next),
        }
    }
    0
}

/// The flags that the straight code before `rip` defines. Decoding falls into step within a few
/// instructions, so the earliest start that leads to `rip` is the likeliest to be right.
fn defined_before<L: Clone + PartialEq>(memory: &Memory<L>, rip: u64) -> u64 {
    let from = |mut address: u64| {
        let mut defined = 0;
        while address < rip {
            let instruction = decode_one(memory, address).ok()?;
            defined = match instruction.flow_control() {
                FlowControl::Next | FlowControl::ConditionalBranch | FlowControl::Interrupt => {
                    (defined | overwritten(&instruction))
                        & !in_rflags(instruction.rflags_undefined())
                }
                _ => 0,
            };
            address = instruction.next_ip();
        }
        (address == rip).then_some(defined)
    };
    (rip.saturating_sub(DEFINED_BYTES_MAX)..rip).find_map(from).unwrap_or(0)
}

/// One way that control may go from where a thread stands.
#[derive(Clone)]
struct Path {
    rip: u64,
    /// The flags that have yet to be overwritten.
    flags: u64,
    /// `None` once it is unknown, or once the stack may have been written.
    rsp: Option<u64>,
}

impl Context {
    /// Clears the status flags that the thread is sure to overwrite before it reads them. The
    /// handler of a fault may look at them, so it keeps those that the code before has defined.
    pub fn clear_dead_flags<L: Clone + PartialEq>(
        &mut self,
        memory: &Memory<L>,
        has_faulted: bool,
    ) {
        let word_at = |address| {
            let mut bytes = [0; 8];
            memory.read(address, &mut bytes).ok().map(|()| u64::from_le_bytes(bytes))
        };
        let mut paths = vec![Path { rip: self.rip, flags: flags::STATUS, rsp: Some(self.rsp) }];
        let (mut live, mut steps) =
            (if has_faulted { defined_before(memory, self.rip) } else { 0 }, 0);
        while let Some(mut path) = paths.pop() {
            steps += 1;
            let Some(instruction) =
                decode_one(memory, path.rip).ok().filter(|_| steps <= STEPS_MAX)
            else {
                live |= path.flags;
                continue;
            };
            if instruction.mnemonic() != Mnemonic::Syscall {
                live |= path.flags & in_rflags(instruction.rflags_read());
                path.flags &= !(live | overwritten(&instruction));
            }
            let targets = match instruction.flow_control() {
                _ if path.flags == 0 => vec![],
                _ if instruction.mnemonic() == Mnemonic::Syscall => {
                    vec![Some(instruction.next_ip())]
                }
                FlowControl::Next => vec![Some(instruction.next_ip())],
                FlowControl::ConditionalBranch => {
                    vec![Some(instruction.next_ip()), Some(instruction.near_branch_target())]
                }
                FlowControl::UnconditionalBranch | FlowControl::Call => {
                    vec![Some(instruction.near_branch_target())]
                }
                FlowControl::Return => vec![path.rsp.and_then(word_at)],
                _ => vec![None],
            };
            path.rsp = path
                .rsp
                .zip(stack_growth(&instruction))
                .map(|(rsp, bytes)| rsp.wrapping_add(bytes));
            for target in targets {
                match target {
                    Some(rip) => paths.push(Path { rip, ..path }),
                    None => live |= path.flags,
                }
            }
        }
        self.rflags &= live | !flags::STATUS;
    }
}

/// What it adds to `rsp`, if that is plain and it writes no memory.
fn stack_growth(instruction: &Instruction) -> Option<u64> {
    let may_write = instruction.op_kinds().next().is_some_and(|kind| {
        kind != OpKind::Register && instruction.flow_control() == FlowControl::Next
    }) || instruction.mnemonic() == Mnemonic::Xchg;
    let names_rsp = [0, 1]
        .map(|operand| instruction.op_register(operand).full_register())
        .contains(&Register::RSP);
    match instruction.mnemonic() {
        _ if may_write || names_rsp => None,
        Mnemonic::Pop | Mnemonic::Ret => u64::try_from(instruction.stack_pointer_increment()).ok(),
        _ => (!instruction.is_stack_instruction()).then_some(0),
    }
}
