//! The frame that a signal handler finds on its stack, in Linux's layout.

use bytemuck::{Pod, Zeroable};
use elsewhen_cpu::Context;

use crate::base::stop::*;
use crate::signal::{Action, AlternateStack, SignalInfo, SignalSet};
use crate::task::Task;

const RED_ZONE_BYTES: u64 = 128;
const SA_RESTORER: i32 = 0x0400_0000;
/// `UC_FP_XSTATE`, `UC_SIGCONTEXT_SS` and `UC_STRICT_RESTORE_SS`.
const CONTEXT_FLAGS: u64 = 7;
const USER_SEGMENTS: [u16; 4] = [0x33, 0, 0, 0x2b];
/// The flags that a handler may change in the interrupted thread.
const RESTORED_FLAGS: u64 = 0x4_0dd5;
/// The direction and trap flags.
const FLAGS_CLEARED_ON_ENTRY: u64 = 0x500;

/// Linux describes the `xsave` image in bytes that the processor leaves to software.
const DESCRIPTION_OFFSET: usize = 464;
const DESCRIPTION_MAGIC: u32 = 0x4650_5853;
const TRAILER_MAGIC: u32 = 0x4650_5845;
const SAVED_FEATURES: u32 = 7;
const EXTENDED_BYTES: u32 = Context::EXTENDED_BYTES as u32;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct UserContext {
    flags: u64,
    link: u64,
    stack: AlternateStack,
    registers: [u64; 17],
    rflags: u64,
    segments: [u16; 4],
    error_code: u64,
    trap_vector: u64,
    old_mask: SignalSet,
    fault_address: u64,
    extended_address: u64,
    reserved: [u64; 8],
    blocked: SignalSet,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Frame {
    return_address: u64,
    context: UserContext,
    info: SignalInfo,
}

/// In the order of `sigcontext`.
fn registers(context: &mut Context) -> [&mut u64; 17] {
    let Context {
        r8,
        r9,
        r10,
        r11,
        r12,
        r13,
        r14,
        r15,
        rdi,
        rsi,
        rbp,
        rbx,
        rdx,
        rax,
        rcx,
        rsp,
        rip,
        ..
    } = context;
    [r8, r9, r10, r11, r12, r13, r14, r15, rdi, rsi, rbp, rbx, rdx, rax, rcx, rsp, rip]
}

fn extended_image(context: &Context) -> Vec<u8> {
    let mut image = context.save_extended().to_vec();
    let description = [DESCRIPTION_MAGIC, EXTENDED_BYTES + 4, SAVED_FEATURES, 0, EXTENDED_BYTES];
    let description = bytemuck::bytes_of(&description);
    image[DESCRIPTION_OFFSET..][..description.len()].copy_from_slice(description);
    image.extend(TRAILER_MAGIC.to_le_bytes());
    image
}

pub(super) fn push_frame(task: &mut Task, info: &SignalInfo, action: &Action) -> Outcome<()> {
    require(action.has(SA_RESTORER), EFAULT)?;
    use libc::{SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP};
    let has_faulted =
        info.code > 0 && [SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP].contains(&info.signal);
    // The frame would show any flag that the last instruction left undefined.
    task.node
        .thread_mut(task.tid)
        .context
        .clear_dead_flags(&task.space.borrow().memory, has_faulted);
    let thread = task.thread_mut();
    let (rsp, stack) = (thread.context.rsp, thread.alternate_stack);
    let switches = action.has(libc::SA_ONSTACK) && stack.len > 0 && !stack.holds(rsp);
    let top = match switches {
        true => stack.base.wrapping_add(stack.len),
        false => rsp.wrapping_sub(RED_ZONE_BYTES),
    };
    let extended = extended_image(&thread.context);
    let extended_address = top.wrapping_sub(extended.len() as u64) & !63;
    let address = (extended_address.wrapping_sub(size_of::<Frame>() as u64) & !15).wrapping_sub(8);
    require(!(switches || stack.holds(rsp)) || address > stack.base, EFAULT)?;

    let blocked = thread.saved_blocked.unwrap_or(thread.blocked);
    let context = UserContext {
        flags: CONTEXT_FLAGS,
        stack: stack.seen_from(rsp),
        registers: registers(&mut thread.context).map(|register| *register),
        rflags: thread.context.rflags,
        segments: USER_SEGMENTS,
        error_code: thread.last_trap.error_code,
        trap_vector: thread.last_trap.vector,
        old_mask: blocked,
        fault_address: thread.last_trap.address.unwrap_or(0),
        extended_address,
        blocked,
        ..UserContext::zeroed()
    };
    task.write_bytes(extended_address, &extended)?;
    task.write(address, &Frame { return_address: action.restorer, context, info: *info })?;

    let thread = task.thread_mut();
    thread.saved_blocked = None;
    if stack.flags & AlternateStack::AUTO_DISARM != 0 {
        thread.alternate_stack = AlternateStack::DISABLED;
    }
    let context = &mut thread.context;
    context.reset_extended();
    context.rflags &= !FLAGS_CLEARED_ON_ENTRY;
    (context.rip, context.rsp, context.rax) = (action.handler, address, 0);
    context.rdi = info.signal as u64;
    context.rsi = address + std::mem::offset_of!(Frame, info) as u64;
    context.rdx = address + std::mem::offset_of!(Frame, context) as u64;
    Ok(())
}

/// `rt_sigreturn`. A frame that makes no sense earns `SIGSEGV`.
pub fn return_from_handler(task: &mut Task) -> Stop {
    if pop_frame(task).is_err() {
        task.force_signal(SignalInfo::from_kernel(libc::SIGSEGV));
    }
    Stop::Diverted
}

fn pop_frame(task: &mut Task) -> Outcome<()> {
    let saved: UserContext = task.read(task.thread().context.rsp)?;
    let extended = task.read_if_given(saved.extended_address)?;
    let thread = task.thread_mut();
    match extended {
        Some(image) => thread.context.load_extended(&image).map_err(|_| EINVAL)?,
        None => thread.context.reset_extended(),
    }
    for (register, value) in registers(&mut thread.context).into_iter().zip(saved.registers) {
        *register = value;
    }
    let rflags = &mut thread.context.rflags;
    *rflags = *rflags & !RESTORED_FLAGS | saved.rflags & RESTORED_FLAGS;
    // As in Linux, a stack that cannot be restored is no error.
    let _ = thread.alternate_stack.replace(saved.stack, thread.context.rsp);
    task.set_blocked(saved.blocked);
    Ok(())
}
