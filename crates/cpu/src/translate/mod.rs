//! Turns a block of guest instructions into host code.
//!
//! Guest registers live in the same host registers, except that `r11` counts instructions and
//! wide code takes `r10`.
//! Every place where the code can fault or leave has a [`Place`], which says how to get the exact
//! guest state back.

mod assembler;
mod block;
mod branches;
mod classify;
mod counting;
mod dispatch;
mod emitter;
mod lookup;
mod operands;
mod source_check;
mod stack;
mod strings;
mod timestamp;
mod undefined;

use iced_x86::Instruction;

pub(crate) use assembler::{Assembler, JUMP_BYTES, NO_OPERATION, jump_bytes};
pub(crate) use block::{BLOCK_MAX, Block, INSTRUCTION_BYTES_MAX, Undecodable, decode_one};
pub(crate) use branches::{
    INACTIVE_BIAS, INDIRECT_PLACE, emit_bridge, emit_guess, emit_landing, emit_table_jump,
};
pub(crate) use counting::{MARGIN_MAX, Mode};
pub(crate) use emitter::Emitter;

use crate::host::layout;
use crate::{Addressing, MemoryAccess};

/// How the host's registers differ from the guest's at some point in translated code.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    pub rip: u64,
    /// Instructions charged to the counter, less those completed.
    pub refund: i8,
    /// What pushes and pops have yet to add to `rsp`.
    pub stack_offset: i16,
    /// A bit for each register whose guest value is in its spill slot. If `r11` is not among
    /// them, the counter is in its own slot.
    pub spilled: u16,
}

impl Place {
    /// The state that every block starts from.
    pub fn settled(rip: u64, addressing: Addressing) -> Self {
        let shift = if addressing == Addressing::Fast { 0 } else { emitter::bit(lookup::SHIFT) };
        Self { rip, refund: 0, stack_offset: 0, spilled: emitter::bit(counting::COUNTER) | shift }
    }
}

/// A way into translated code.
#[derive(Clone, Copy)]
pub(crate) struct Entry {
    pub host: u32,
    /// The least margin with which it may be entered.
    pub margin: u8,
    /// For an entry inside a careful block, the instructions up to its end. Otherwise zero.
    pub rest_of_block: u8,
    /// Whether the table of targets leads here.
    pub has_landing: bool,
}

/// A host instruction that can fault.
#[derive(Clone, Copy)]
pub(crate) struct Site {
    pub host: u32,
    pub kind: SiteKind,
    pub place: Place,
}

#[derive(Clone, Copy)]
pub(crate) enum SiteKind {
    Plain,
    /// Reads a block's own bytes, to see whether they changed.
    SourceCheck,
    /// `rsi` and `rdi` hold host addresses. `repeated_bytes` is zero without a `rep` prefix.
    String {
        repeated_bytes: u8,
    },
}

/// A way out of translated code.
#[derive(Clone, Copy)]
pub(crate) struct Stub {
    pub kind: StubKind,
    pub place: Place,
}

#[derive(Clone, Copy)]
pub(crate) enum StubKind {
    /// A direct branch taken for the first time.
    Edge(Edge),
    /// An indirect branch whose target is not in the table. The target is in `r10`.
    Indirect,
    /// The same, taken for the first time.
    Unguessed(Edge),
    /// The same, with another target than the guess at this host address.
    WrongGuess(u32),
    /// The budget is spent, or too nearly so for fast code.
    Budget,
    /// The next instruction uses the x87 unit.
    NeedsX87,
    /// The block's bytes have changed.
    Stale,
    /// The block's page has been written, and its door with this number is shut.
    Door(u32),
    /// These flags are undefined and about to show. With `by_count`, only after a shift of over 1.
    Undefined { flags: u16, by_count: bool },
    /// A `syscall` of this length.
    Syscall { len: u8 },
    /// The simulator carries out this entry of [`Tables::emulated`].
    Emulate { index: u32 },
    /// That entry is about to fetch a bytecode that has not run before.
    Fetch { index: u32 },
}

#[derive(Clone, Copy)]
pub(crate) struct Edge {
    pub image: u32,
    /// The end of the jump whose 32-bit distance is to be patched.
    pub jump_end: u32,
    pub jump: Jump,
    pub mode: Mode,
    pub addressing: Addressing,
    pub margin: u8,
    /// From the guest's conditional branch to the target. `None` where a block merely ends.
    pub distance: Option<i32>,
}

#[derive(Clone, Copy)]
pub(crate) enum Jump {
    Always,
    Conditional,
    /// Conditional, and followed by the `jmp` of the opposite edge, which has the next stub.
    BeforeOpposite,
}

/// What translations refer to by number.
#[derive(Default)]
pub(crate) struct Tables {
    pub stubs: Vec<Stub>,
    pub emulated: Vec<Instruction>,
    /// What the log's records stand for.
    pub accesses: Vec<(MemoryAccess, i8)>,
}

pub(crate) const STUB_BYTES: u32 = 16;
/// The one stub that all indirect branches share.
pub(crate) const INDIRECT_STUB: u32 = 0;

/// The first slot holds the jump to the exit routine.
pub(crate) const fn stub_address(number: u32) -> u32 {
    layout::STUBS.start + (number + 1) * STUB_BYTES
}
