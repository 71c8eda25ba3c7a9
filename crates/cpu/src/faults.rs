//! Names the guest's fault behind a host signal.

use iced_x86::{InstructionInfoFactory, OpAccess};

use crate::emulate::address_part;
use crate::host::HostFault;
use crate::translate::decode_one;
use crate::{ADDRESS_LIMIT, Access, Context, Fault, Memory};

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
        PAGE_FAULT => {
            let writes = host.error_code & ERROR_CODE_WRITE != 0;
            let access = if writes { Access::Write } else { Access::Read };
            memory.fault_at(host.address.wrapping_sub(memory.base()), access)
        }
        _ => outside_window(context, memory).unwrap_or(Fault::Protection),
    }
}

/// Where a store was refused.
pub(crate) fn stored_address<L: Clone + PartialEq>(
    host: HostFault,
    memory: &Memory<L>,
) -> Option<u64> {
    let is_store = host.vector == PAGE_FAULT && host.error_code & ERROR_CODE_WRITE != 0;
    is_store.then(|| host.address.wrapping_sub(memory.base()))
}

/// Adding the window's base can make a canonical address non-canonical. The guest must see the
/// same fault whichever window it has.
fn outside_window<L: Clone + PartialEq>(context: &Context, memory: &Memory<L>) -> Option<Fault> {
    let instruction = decode_one(memory, context.rip).ok()?;
    InstructionInfoFactory::new().info(&instruction).used_memory().iter().find_map(|used| {
        let address = used.virtual_address(0, |register, _, _| address_part(context, register))?;
        let reads = matches!(used.access(), OpAccess::Read | OpAccess::CondRead);
        let access = if reads { Access::Read } else { Access::Write };
        (address >= ADDRESS_LIMIT).then(|| memory.fault_at(address, access))
    })
}
