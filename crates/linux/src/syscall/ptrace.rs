//! One guest looks into another: enough of `ptrace` to stop its threads and read their registers,
//! as a leak checker does, and copies to and from its memory.

use std::cell::RefCell;
use std::rc::Rc;

use elsewhen_cpu::Protection;

use crate::api::gaps;
use crate::base::credentials::{Capability, Ids};
use crate::base::id::Pid;
use crate::base::stop::*;
use crate::memory::access::GuestMemory;
use crate::memory::buffers::Buffers;
use crate::memory::space::AddressSpace;
use crate::node::ptrace::Tracee;
use crate::process::call::Args;
use crate::process::thread::Thread;
use crate::signal::{SIGNAL_MAX, SignalInfo};
use crate::task::Task;
use crate::task::io::CHUNK_BYTES;

const NT_X86_XSTATE: i32 = 0x202;
/// The part of an `xsave` image that `fxsave` writes too.
const LEGACY_BYTES: usize = 512;
/// Linux tells a tracer here which parts the image has: x87, SSE and AVX.
const FEATURES_OFFSET: usize = 464;
const FEATURES: u8 = 7;
/// What Linux keeps in `rax` of a thread whose call will start again.
const ERESTARTSYS: i64 = 512;
const CODE_SEGMENT: u64 = 0x33;
const STACK_SEGMENT: u64 = 0x2b;

/// `ptrace_may_access` in Linux's kernel/ptrace.c.
fn check_may_trace(task: &Task, pid: Pid) -> Outcome<()> {
    let (own, target) = (&task.process().credentials, &task.node.processes[&pid]);
    let all_are = |ids: Ids, id| [ids.real, ids.effective, ids.saved] == [id; 3];
    let is_own = all_are(target.credentials.user, own.user.real)
        && all_are(target.credentials.group, own.group.real)
        && !target.settings.undumpable;
    require(is_own || pid == task.pid || own.can(Capability::Trace), EPERM)
}

fn attach(task: &mut Task, tid: Pid) -> Outcome {
    let pid = task.node.process_of(tid)?.pid;
    check_may_trace(task, pid)?;
    let is_free = task.node.threads.contains_key(&tid) && !task.node.tracees.contains_key(&tid);
    require(is_free && pid != task.pid, EPERM)?;
    task.node.tracees.insert(tid, Tracee::new(task.pid, pid));
    task.node.signal_thread(&mut task.cluster.waits, tid, SignalInfo::from_kernel(libc::SIGSTOP));
    // A thread of a stopped process has to run, to tell its new tracer so.
    if std::mem::take(&mut task.node.thread_mut(tid).parked) {
        task.node.make_runnable(tid);
    }
    Ok(0)
}

pub fn ptrace(task: &mut Task, [request, tid, address, data, ..]: Args) -> Outcome {
    let (request, tid) = (request as u32, tid as Pid);
    let refusal = || gaps::PTRACE.refuse(request);
    match request {
        libc::PTRACE_ATTACH => return attach(task, tid),
        libc::PTRACE_TRACEME | libc::PTRACE_SEIZE => return Err(refusal()),
        _ => {}
    }
    let tracee = task.node.tracees.get(&tid).filter(|tracee| tracee.tracer == task.pid);
    let stopped_at = tracee.and_then(|tracee| tracee.stopped_at).ok_or(ESRCH)?;
    let thread = &task.node.threads[&tid];
    match request {
        libc::PTRACE_CONT | libc::PTRACE_DETACH => {
            require(data <= SIGNAL_MAX as u64, EIO)?;
            task.node.resume_tracee(&mut task.cluster.waits, tid, data as i32);
            if request == libc::PTRACE_DETACH {
                task.node.tracees.remove(&tid);
            }
        }
        libc::PTRACE_GETREGS | libc::PTRACE_GETFPREGS => {
            let is_general = request == libc::PTRACE_GETREGS;
            let kind = if is_general { libc::NT_PRSTATUS } else { libc::NT_PRFPREG };
            task.write_bytes(data, &registers(thread, kind)?)?;
        }
        libc::PTRACE_GETREGSET => {
            let bytes = registers(thread, address as i32)?;
            let [buffer, room]: [u64; 2] = task.read(data)?;
            require(room % 8 == 0, EINVAL)?;
            let len = room.min(bytes.len() as u64);
            task.write_bytes(buffer, &bytes[..len as usize])?;
            task.write(data, &[buffer, len])?;
        }
        libc::PTRACE_PEEKTEXT | libc::PTRACE_PEEKDATA => {
            let space = Rc::clone(&thread.space);
            let word: u64 = memory_of(task, &space).read(address).map_err(|_| EIO)?;
            task.write(data, &word)?;
        }
        libc::PTRACE_GETSIGINFO => task.write(data, &stopped_at)?,
        _ => return Err(refusal()),
    }
    Ok(0)
}

/// A set of registers, by the kind of note that holds it in a core file.
fn registers(thread: &Thread, kind: i32) -> Outcome<Vec<u8>> {
    let mut image = thread.context.save_extended();
    image[FEATURES_OFFSET] = FEATURES;
    match kind {
        libc::NT_PRSTATUS => Ok(bytemuck::cast_slice(&general_registers(thread)).to_vec()),
        libc::NT_PRFPREG => Ok(image[..LEGACY_BYTES].to_vec()),
        NT_X86_XSTATE => Ok(image.to_vec()),
        _ => Err(EINVAL),
    }
}

/// `user_regs_struct`.
fn general_registers(thread: &Thread) -> Vec<u64> {
    let it = &thread.context;
    let (rax, call) = match &thread.call {
        Some(call) => (-ERESTARTSYS as u64, call.number),
        None => (it.rax, u64::MAX),
    };
    let mut words = vec![it.r15, it.r14, it.r13, it.r12, it.rbp, it.rbx, it.r11, it.r10, it.r9];
    words.extend([it.r8, rax, it.rcx, it.rdx, it.rsi, it.rdi, call, it.rip, CODE_SEGMENT]);
    words.extend([it.rflags, it.rsp, STACK_SEGMENT, it.fs_base]);
    words.resize(size_of::<libc::user_regs_struct>() / 8, 0);
    words
}

fn memory_of<'a>(task: &'a mut Task, space: &'a RefCell<AddressSpace>) -> GuestMemory<'a> {
    GuestMemory { space, ..task.memory() }
}

/// Copies as much as both sides have, up to the first bad address.
fn copy_between(task: &mut Task, args: Args, is_read: bool) -> Outcome {
    let [pid, own_vectors, own_count, their_vectors, their_count, flags] = args;
    require(flags == 0, EINVAL)?;
    let own = Buffers::from_vectors(&mut task.memory(), own_vectors, own_count)?;
    let theirs = Buffers::from_vectors(&mut task.memory(), their_vectors, their_count)?;
    if own.len() == 0 || theirs.len() == 0 {
        return Ok(0);
    }
    let target = task.node.process_of(pid as Pid)?;
    let thread = &task.node.threads[target.threads.first().ok_or(ESRCH)?];
    check_may_trace(task, target.pid)?;
    let (own, theirs) = ((own, Rc::clone(&task.space)), (theirs, Rc::clone(&thread.space)));
    let ((from, source), (to, sink)) = if is_read { (theirs, own) } else { (own, theirs) };
    let from = from.usable(&source.borrow(), Protection::READ)?;
    let to = to.usable(&sink.borrow(), Protection::WRITE)?;
    let total = from.len().min(to.len());
    for done in (0..total).step_by(CHUNK_BYTES as usize) {
        let len = CHUNK_BYTES.min(total - done);
        let bytes = from.gather(&mut memory_of(task, &source), done, len)?;
        to.scatter(&mut memory_of(task, &sink), done, &bytes)?;
    }
    Ok(total)
}

pub fn process_vm_readv(task: &mut Task, args: Args) -> Outcome {
    copy_between(task, args, true)
}

pub fn process_vm_writev(task: &mut Task, args: Args) -> Outcome {
    copy_between(task, args, false)
}
