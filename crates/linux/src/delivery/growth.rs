//! Extends a `MAP_GROWSDOWN` mapping when its program touches the addresses below it.

use elsewhen_cpu::Region;

use crate::base::stop::*;
use crate::memory::space::{Label, page_floor};
use crate::process::call::CALL_NS;
use crate::task::Task;

/// Linux keeps this much free between such a mapping and an accessible one below it.
const GUARD_BYTES: u64 = 1 << 20;

/// Says whether `address` has just been mapped, so that the access can be tried again.
pub fn grow_to(task: &mut Task, address: u64) -> Outcome<bool> {
    let (start, limit) = (page_floor(address), task.process().limits.soft(libc::RLIMIT_STACK));
    let more = {
        let space = task.space.borrow();
        let Some(above) = space.memory.regions(start..start.saturating_add(limit)).next() else {
            return Ok(false);
        };
        let guard = start.saturating_sub(GUARD_BYTES)..start;
        let may_grow = above.label == Label::GrowsDown
            && above.start > start
            && above.end - start <= limit
            && space.is_free(&(start..above.start))
            && space.memory.regions(guard).all(|below| below.protection.is_empty());
        if !may_grow {
            return Ok(false);
        }
        Region { start, end: above.start, ..above.clone() }
    };
    match task.claim_memory(|_| more.end - start) {
        Err(Stop::Fail(_) | Stop::Unsupported(..)) => return Ok(false),
        other => other?,
    }
    task.space.borrow_mut().extend(more.end, more)?;
    task.node.time_ns += CALL_NS;
    Ok(true)
}
