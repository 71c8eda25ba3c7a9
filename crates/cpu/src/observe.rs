//! The memory accesses of guests, for a search that looks for threads in conflict.

use iced_x86::{Instruction, InstructionInfoFactory, Mnemonic, OpAccess, Register, UsedMemory};

use crate::Context;
use crate::emulate::address_part;

/// What one completed instruction did to memory. Accesses through `rsp` are left out, but a direct
/// call shows as a read of no bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MemoryAccess {
    pub rip: u64,
    pub address: u64,
    pub len: u64,
    /// It may have read the bytes as well.
    pub writes: bool,
    /// It is a locked exchange or update, of which locks are made.
    pub is_atomic: bool,
    /// An interpreter has read its next bytecode.
    pub is_fetch: bool,
    /// How many instructions the run had completed before this one.
    pub offset: u64,
}

impl MemoryAccess {
    fn of(instruction: &Instruction, used: &UsedMemory, address: u64) -> Option<Self> {
        let writes = !matches!(used.access(), OpAccess::Read | OpAccess::CondRead);
        let size = if instruction.is_string_instruction() {
            instruction.memory_size()
        } else {
            used.memory_size()
        };
        let is_shown = used.base() != Register::RSP && used.access() != OpAccess::NoMemAccess;
        let is_atomic = instruction.has_lock_prefix() || instruction.mnemonic() == Mnemonic::Xchg;
        let (rip, len) = (instruction.ip(), size.size() as u64);
        is_shown.then_some(Self {
            rip,
            address,
            len,
            writes,
            is_atomic,
            is_fetch: false,
            offset: 0,
        })
    }

    /// The access of a translated instruction, but for its address.
    pub(crate) fn planned(instruction: &Instruction) -> Option<Self> {
        let mut factory = InstructionInfoFactory::new();
        factory
            .info(instruction)
            .used_memory()
            .iter()
            .find_map(|used| Self::of(instruction, used, 0))
    }

    /// The accesses of an emulated instruction, from the registers before and after it.
    pub(crate) fn emulated(
        instruction: &Instruction,
        before: &Context,
        after: &Context,
    ) -> Vec<Self> {
        let mut factory = InstructionInfoFactory::new();
        let accesses = factory.info(instruction).used_memory().iter().flat_map(|used| {
            let lanes = crate::emulate::gathered_lanes(instruction, before);
            lanes.unwrap_or_else(|| vec![0]).into_iter().filter_map(move |lane| {
                let address_in = |context| {
                    used.virtual_address(lane, |register, lane, len| {
                        address_part(context, register, lane, len)
                    })
                };
                let mut access = Self::of(instruction, used, address_in(before)?)?;
                if instruction.is_string_instruction() {
                    let (first, past) = (access.address, address_in(after)?);
                    access.address = first.min(past.wrapping_add(access.len));
                    access.len = first.abs_diff(past);
                }
                (access.len > 0).then_some(access)
            })
        });
        accesses.collect()
    }
}
