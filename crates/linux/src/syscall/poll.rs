//! `poll` and `select`.

use bytemuck::{Pod, Zeroable};

use crate::base::readiness::{FAILED, HUNG_UP, READABLE, WRITABLE};
use crate::base::stop::*;
use crate::base::timespec::Unit;
use crate::process::call::Args;
use crate::task::Task;

/// The events that make a descriptor count in each of `select`'s three sets.
const SELECTED: [u32; 3] = [READABLE | HUNG_UP | FAILED, WRITABLE | FAILED, libc::EPOLLPRI as u32];

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Polled {
    descriptor: i32,
    wanted: u16,
    found: u16,
}

fn poll_until(task: &mut Task, address: u64, count: u64, deadline_ns: Option<u64>) -> Outcome {
    require(u64::from(count as u32) <= task.descriptors_max(), EINVAL)?;
    let mut entries = task.read_array::<Polled>(address, count as u32 as usize)?;
    let mut keys = Vec::new();
    for entry in &mut entries {
        let wanted = u32::from(entry.wanted) | FAILED | HUNG_UP;
        entry.found = match task.file(entry.descriptor as u64) {
            Ok(file) => {
                keys.push((task.key_of(&file), wanted));
                (task.readiness(&file) & wanted) as u16
            }
            Err(_) if entry.descriptor < 0 => 0,
            Err(_) => libc::POLLNVAL as u16,
        };
    }
    task.write_bytes(address, bytemuck::cast_slice(&entries))?;
    let ready = entries.iter().filter(|entry| entry.found != 0).count();
    task.wait_unless_ready(ready, keys, deadline_ns)
}

pub fn poll(task: &mut Task, [address, count, timeout_ms, ..]: Args) -> Outcome {
    poll_until(task, address, count, task.deadline_in_ms(timeout_ms))
}

/// Runs a call that tells its caller, when it returns, how much of the timeout is left.
fn with_timeout(
    task: &mut Task,
    address: u64,
    unit: Unit,
    attempt: impl FnOnce(&mut Task, Option<u64>) -> Outcome,
) -> Outcome {
    let deadline_ns = task.read_deadline(address, unit)?;
    let outcome = attempt(task, deadline_ns);
    let sleeps = matches!(outcome, Err(Stop::Wait(_))) && !task.handler_is_due();
    if let (Some(deadline_ns), false) = (deadline_ns, sleeps) {
        // Linux lets the timeout be in read-only memory.
        let _ = task.write_remaining(address, deadline_ns, unit);
    }
    outcome
}

pub fn ppoll(task: &mut Task, [address, count, timeout, mask, mask_len, _]: Args) -> Outcome {
    task.block_during_call(mask, mask_len)?;
    with_timeout(task, timeout, Unit::Nano, |task, due_ns| poll_until(task, address, count, due_ns))
}

fn select_until(
    task: &mut Task,
    count: usize,
    sets: [u64; 3],
    deadline_ns: Option<u64>,
) -> Outcome {
    let (mut keys, mut ready, mut answers) = (Vec::new(), 0, Vec::new());
    for (address, wanted) in sets.into_iter().zip(SELECTED).filter(|&(address, _)| address != 0) {
        let asked = task.read_array::<u64>(address, count.div_ceil(64))?;
        let mut answer = vec![0_u64; asked.len()];
        for number in (0..count).filter(|number| asked[number / 64] >> (number % 64) & 1 != 0) {
            let file = task.file(number as u64)?;
            keys.push((task.key_of(&file), wanted));
            if task.readiness(&file) & wanted != 0 {
                answer[number / 64] |= 1 << (number % 64);
                ready += 1;
            }
        }
        answers.push((address, answer));
    }
    let ready = task.wait_unless_ready(ready, keys, deadline_ns)?;
    for (address, answer) in answers {
        task.write_bytes(address, bytemuck::cast_slice(&answer))?;
    }
    Ok(ready)
}

pub fn select(
    task: &mut Task,
    [count, read, write, except, timeout, _]: Args,
    unit: Unit,
) -> Outcome {
    let count = usize::try_from(count as i32).map_err(|_| EINVAL)?;
    // Callers pass their descriptor limit with sets far smaller; Linux stops at its table's size.
    let count = count.min(task.process().descriptors.capacity());
    with_timeout(task, timeout, unit, |task, deadline_ns| {
        select_until(task, count, [read, write, except], deadline_ns)
    })
}

pub fn pselect6(task: &mut Task, args @ [.., mask_and_len]: Args) -> Outcome {
    let [mask, mask_len] = task.read_if_given(mask_and_len)?.unwrap_or([0_u64; 2]);
    task.block_during_call(mask, mask_len)?;
    select(task, args, Unit::Nano)
}
