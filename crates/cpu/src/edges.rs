//! Names for edges, which are the same in every process that runs the same program.

use std::ops::Range;

use iced_x86::{Decoder, DecoderOptions, FlowControl, OpKind};
use xxhash_rust::xxh3::xxh3_64;

use crate::{Access, FrozenPages, Memory};

/// The name of an edge in a file has the file, then the target's offset, and then the source.
const OFFSET_BITS: u32 = 30;
const SOURCE_BITS: u32 = 14;
const FILE_BITS: u32 = u64::BITS - OFFSET_BITS - SOURCE_BITS;
const SHAPE_INSTRUCTIONS: usize = 8;
/// A larger constant in generated code is likely to be an address.
const CONSTANT_MAX: u64 = 1 << 16;
const BYTECODE_BYTES: usize = 12;
const POINTER_MIN: u64 = 1 << 24;

fn place(fingerprint: u64, offset: u64) -> u64 {
    (fingerprint << OFFSET_BITS | offset.min((1 << OFFSET_BITS) - 1)) << SOURCE_BITS
}

/// `distance` is from a conditional branch to its target. An indirect branch has none.
pub(crate) fn in_file(fingerprint: u64, offset: u64, distance: Option<i32>) -> u64 {
    let source = xxh3_64(bytemuck::bytes_of(&[offset, distance.map_or(1 << 32, |it| it as u64)]));
    place(fingerprint, offset) | source >> (u64::BITS - SOURCE_BITS)
}

/// The offset to which an edge leads, if it lies in this file.
pub fn edge_target(file: &FrozenPages, edge: u64) -> Option<u64> {
    let offset = (edge >> SOURCE_BITS) % (1 << OFFSET_BITS);
    (place(file.fingerprint(), offset) >> SOURCE_BITS == edge >> SOURCE_BITS).then_some(offset)
}

/// Generated code moves and takes other registers each time, so its name is the shape of its start.
pub(crate) fn in_generated_code<L: Clone + PartialEq>(memory: &Memory<L>, rip: u64) -> Option<u64> {
    let (mut code, mut shape) = ([0; 64], [[0; 3]; SHAPE_INSTRUCTIONS]);
    memory.read(rip, &mut code).ok()?;
    let small = |constant: u64| if constant < CONSTANT_MAX { constant } else { 0 };
    for (instruction, words) in Decoder::new(64, &code, DecoderOptions::NONE).iter().zip(&mut shape)
    {
        let immediate =
            (0..instruction.op_count()).find_map(|it| instruction.try_immediate(it).ok());
        let is_field = instruction.op_kinds().any(|kind| kind == OpKind::Memory)
            && !instruction.is_ip_rel_memory_operand()
            && instruction.memory_base() != iced_x86::Register::RSP;
        let field = if is_field { instruction.memory_displacement64() } else { 0 };
        *words = [instruction.mnemonic() as u64, small(immediate.unwrap_or(0)), small(field)];
        if let FlowControl::UnconditionalBranch | FlowControl::Return = instruction.flow_control() {
            break;
        }
    }
    Some(xxh3_64(bytemuck::cast_slice(&shape)))
}

/// Bytecode moves too. Interpreters rewrite it as they go, but not before it has first run.
pub(crate) fn in_bytecode<L: Clone + PartialEq>(memory: &Memory<L>, address: u64) -> Option<u64> {
    let mut bytes = [0; BYTECODE_BYTES + 8];
    memory.read(address, &mut bytes).ok()?;
    // The code may end sooner, and the next object on the heap then starts with a pointer.
    let is_pointer = |&at: &usize| {
        let word = bytemuck::pod_read_unaligned(&bytes[at..at + 8]);
        word >= POINTER_MIN && memory.accessible(word, 1, Access::Read) == 1
    };
    let mut words = (8 - address as usize % 8..BYTECODE_BYTES).step_by(8);
    Some(xxh3_64(&bytes[..words.find(is_pointer).unwrap_or(BYTECODE_BYTES)]) >> FILE_BITS)
}

/// Whether it belongs to the program that a runtime interprets, and not to that runtime.
pub fn is_bytecode(edge: u64) -> bool {
    edge.leading_zeros() >= FILE_BITS
}

/// The names of the edges that lead into a function, which has `code` and lies at `offset` in
/// `file`. `None` if it has no branch, and so can run without taking any.
pub fn edges_of_function(file: &FrozenPages, offset: u64, code: &[u8]) -> Option<Range<u64>> {
    let mut instructions = Decoder::new(64, code, DecoderOptions::NONE).into_iter();
    let [start, end] = [0, code.len() as u64].map(|it| place(file.fingerprint(), offset + it));
    instructions.any(|it| it.flow_control() == FlowControl::ConditionalBranch).then_some(start..end)
}
