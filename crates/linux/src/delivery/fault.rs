//! Turns a processor exception into its signal.

use elsewhen_cpu::{Access, Fault, WINDOW_BYTES};

use crate::api::refusal::RefusalKind;
use crate::process::call::CALL_NS;
use crate::signal::{SignalInfo, Trap};
use crate::task::Task;

const SEGV_MAPERR: i32 = 1;
const SEGV_ACCERR: i32 = 2;
const ILL_ILLOPN: i32 = 2;
const FPE_INTDIV: i32 = 1;
const FPE_FLTINV: i32 = 7;

/// Whether fast addressing might have let an access there through.
fn is_far(address: u64) -> bool {
    !(-(WINDOW_BYTES as i64) / 4..WINDOW_BYTES as i64).contains(&(address as i64))
}

pub fn raise_fault(task: &mut Task, fault: Fault) {
    let rip = task.thread().context.rip;
    let target = task.space.borrow().vsyscall_target(rip);
    if let Some(target) = target {
        task.thread_mut().context.rip = target;
        task.node.time_ns += CALL_NS;
        return;
    }
    let (signal, code, reported, vector) = match &fault {
        Fault::Page { address, .. } => {
            let is_mapped = task.space.borrow().region_at(*address).is_some();
            task.cluster.has_wild_pointer |= !is_mapped && is_far(*address);
            (libc::SIGSEGV, if is_mapped { SEGV_ACCERR } else { SEGV_MAPERR }, *address, 14)
        }
        Fault::Bus { address } => (libc::SIGBUS, libc::BUS_ADRERR, *address, 14),
        Fault::Protection => (libc::SIGSEGV, libc::SI_KERNEL, 0, 13),
        Fault::Illegal | Fault::Refused { .. } => (libc::SIGILL, ILL_ILLOPN, rip, 6),
        Fault::Divide => (libc::SIGFPE, FPE_INTDIV, rip, 0),
        Fault::FloatingPoint => (libc::SIGFPE, FPE_FLTINV, rip, 19),
        Fault::Breakpoint => (libc::SIGTRAP, libc::SI_KERNEL, 0, 3),
    };
    // The processor's page-fault bits: 4 for user mode, 2 for a write, 16 for a fetch.
    let error_code = match fault {
        Fault::Page { access: Access::Write, .. } => 6,
        Fault::Page { access: Access::Execute, .. } => 20,
        Fault::Page { .. } | Fault::Bus { .. } => 4,
        Fault::Refused { mnemonic } => {
            task.refuse(format!("the instruction {mnemonic}"), RefusalKind::Instruction);
            0
        }
        _ => 0,
    };
    let address = (vector == 14).then_some(reported);
    task.thread_mut().last_trap = Trap { vector, error_code, address };
    task.cluster.ledger.note(bytemuck::bytes_of(&[rip, reported, vector, task.now_ns()]));
    task.node.time_ns += CALL_NS;
    task.force_signal(SignalInfo::from_fault(signal, code, reported));
}
