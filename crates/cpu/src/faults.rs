//! Names the guest's fault behind a host signal.

use iced_x86::{EncodingKind, InstructionInfoFactory, Mnemonic, OpAccess};

use crate::emulate::address_part;
use crate::host::HostFault;
use crate::translate::decode_one;
use crate::{Access, Context, Fault, Memory, WINDOW_BYTES};

const DIVIDE_ERROR: u64 = 0;
const INVALID_OPCODE: u64 = 6;
const PAGE_FAULT: u64 = 14;
const X87_ERROR: u64 = 16;
const SIMD_ERROR: u64 = 19;
const ERROR_CODE_WRITE: u64 = 2;

/// `context` holds the state before the instruction.
pub(crate) fn explain<L: Clone + PartialEq>(
    host: HostFault,
    context: &Context,
    memory: &Memory<L>,
) -> Fault {
    match host.vector {
        DIVIDE_ERROR => Fault::Divide,
        INVALID_OPCODE => Fault::Illegal,
        X87_ERROR | SIMD_ERROR => Fault::FloatingPoint,
        _ => match refused_address(host, memory) {
            Some(address) if is_store(host) => memory.fault_at(address, Access::Write),
            Some(address) => memory.fault_at(address, Access::Read),
            // A shift can make a canonical address non-canonical. The guest must see the same
            // fault wherever its chunks lie.
            None => far_operands(context, memory)
                .into_iter()
                .filter(|&(address, _)| is_aligned(context, memory, address))
                .find_map(|(address, access)| memory.check(address, 1, access).err())
                .unwrap_or(Fault::Protection),
        },
    }
}

/// The processor checks an operand's alignment before its page.
fn is_aligned<L: Clone + PartialEq>(context: &Context, memory: &Memory<L>, address: u64) -> bool {
    use Mnemonic::*;
    let Ok(instruction) = decode_one(memory, context.rip) else { return true };
    let len = instruction.memory_size().size() as u64;
    let must_align = match instruction.mnemonic() {
        Movups | Movupd | Movdqu | Lddqu | Maskmovdqu => false,
        Pcmpestri | Pcmpestri64 | Pcmpestrm | Pcmpestrm64 | Pcmpistri | Pcmpistrm => false,
        Vmovaps | Vmovapd | Vmovdqa | Vmovntps | Vmovntpd | Vmovntdq | Vmovntdqa => true,
        _ => len == 16 && instruction.encoding() == EncodingKind::Legacy,
    };
    !must_align || address.is_multiple_of(len)
}

fn is_store(host: HostFault) -> bool {
    host.error_code & ERROR_CODE_WRITE != 0
}

fn refused_address<L: Clone + PartialEq>(host: HostFault, memory: &Memory<L>) -> Option<u64> {
    memory.guest_address(host.address).filter(|_| host.vector == PAGE_FAULT)
}

/// Where a store was refused.
pub(crate) fn stored_address<L: Clone + PartialEq>(
    host: HostFault,
    memory: &Memory<L>,
) -> Option<u64> {
    refused_address(host, memory).filter(|_| is_store(host))
}

/// The addresses that wide code may have faulted on only because they are absent from the host.
pub(crate) fn wanted_addresses<L: Clone + PartialEq>(
    host: HostFault,
    context: &Context,
    memory: &Memory<L>,
) -> Vec<u64> {
    match refused_address(host, memory) {
        Some(address) => vec![address],
        None => far_operands(context, memory).into_iter().map(|(address, _)| address).collect(),
    }
}

/// Where the next instruction reaches beyond the window.
fn far_operands<L: Clone + PartialEq>(context: &Context, memory: &Memory<L>) -> Vec<(u64, Access)> {
    let Ok(instruction) = decode_one(memory, context.rip) else { return Vec::new() };
    let mut factory = InstructionInfoFactory::new();
    let operands = factory.info(&instruction).used_memory().iter().filter_map(|used| {
        let address = used
            .virtual_address(0, |register, lane, len| address_part(context, register, lane, len))?;
        let reads = matches!(used.access(), OpAccess::Read | OpAccess::CondRead);
        Some((address, if reads { Access::Read } else { Access::Write }))
    });
    operands.filter(|&(address, _)| address >= WINDOW_BYTES).collect()
}
