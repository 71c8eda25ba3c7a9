//! Restartable sequences. Threads take turns on what they are told is processor 0.

use bytemuck::{Pod, Zeroable};

use crate::base::stop::*;
use crate::process::call::Args;
use crate::process::thread::Registration;
use crate::task::Task;

const AREA_BYTES: u64 = 32;
const SEQUENCE_OFFSET: u64 = 8;
const UNREGISTER: u32 = 1;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Sequence {
    version_and_flags: u64,
    start: u64,
    len: u64,
    abort: u64,
}

pub fn rseq(task: &mut Task, [address, len, flags, signature, ..]: Args) -> Outcome {
    let wanted = Registration { address, signature: signature as u32 };
    require(u64::from(len as u32) == AREA_BYTES && address % AREA_BYTES == 0, EINVAL)?;
    match (flags as u32, task.thread().rseq) {
        (0, None) => {
            task.write(address, &[0_i32, 0])?;
            task.thread_mut().rseq = Some(wanted);
            Ok(0)
        }
        (0, Some(current)) if current == wanted => Err(EBUSY),
        (UNREGISTER, Some(current)) if current == wanted => {
            task.thread_mut().rseq = None;
            task.write(address, &[0_i32, -1]).map(|()| 0)
        }
        (0 | UNREGISTER, Some(current)) if current.address == address => Err(EPERM),
        _ => Err(EINVAL),
    }
}

/// Called after another thread has run, and before a signal handler does.
pub fn abort_restartable_sequence(task: &mut Task) -> Outcome<()> {
    let Some(registration) = task.thread().rseq else { return Ok(()) };
    try_abort(task, registration).map_err(|_| Stop::Fatal(libc::SIGSEGV))
}

fn try_abort(task: &mut Task, Registration { address, signature }: Registration) -> Outcome<()> {
    let current = task.read::<u64>(address + SEQUENCE_OFFSET)?;
    let Some(sequence) = task.read_if_given::<Sequence>(current)? else { return Ok(()) };
    task.write(address + SEQUENCE_OFFSET, &0_u64)?;
    if task.thread().context.rip.wrapping_sub(sequence.start) < sequence.len {
        require(task.read::<u32>(sequence.abort.wrapping_sub(4))? == signature, EINVAL)?;
        task.thread_mut().context.rip = sequence.abort;
    }
    Ok(())
}
