//! What Antithesis's SDKs expect of the platform. Its library and its command are stubs, which
//! make system calls of our own.

mod stubs;

pub use stubs::library;

use crate::Event;
use crate::clock::SECOND_NS;
use crate::stop::*;
use crate::task::{Args, Task};

/// More than all the output that a timeline may have.
const MESSAGE_BYTES_MAX: u64 = 1 << 30;

/// Far above Linux's numbers.
const REPORT: u32 = 0x45_0000;
const DRAW: u32 = REPORT + 1;
const STOP_FAULTS: u32 = REPORT + 2;

/// `None` if the number is not one of ours.
pub fn call(task: &mut Task, number: u64, [address, len, ..]: Args) -> Option<Outcome> {
    Some(match number as u32 {
        REPORT => report(task, address, len),
        DRAW => Ok(rand::Rng::random(&mut task.node.entropy)),
        STOP_FAULTS => stop_faults(task, address),
        _ => return None,
    })
}

fn report(task: &mut Task, address: u64, len: u64) -> Outcome {
    let len = len.min(MESSAGE_BYTES_MAX);
    require(task.space.borrow().is_mapped(&(address..address.saturating_add(len))), EFAULT)?;
    let bytes = task.read_array(address, len as usize)?;
    task.cluster.events.push_back(Event::Reported { node: task.node.id, bytes });
    Ok(0)
}

/// `address` holds the command's argument.
fn stop_faults(task: &mut Task, address: u64) -> Outcome {
    let text = task.read_string(address, 32)?;
    let seconds = String::from_utf8_lossy(&text).trim().parse::<f64>().ok().filter(|it| *it >= 0.0);
    let length_ns = (seconds.ok_or(EINVAL)? * SECOND_NS as f64) as u64;
    task.cluster.events.push_back(Event::QuietWanted { node: task.node.id, length_ns });
    Ok(0)
}
