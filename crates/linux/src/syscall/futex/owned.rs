//! Priority-inheritance futexes, whose word names the thread that owns them. Priorities do not
//! change the schedule, so there is nothing to inherit, and waiters take turns as they came.

use crate::base::id::Pid;
use crate::base::stop::*;
use crate::base::wait::{ANY, Key, OnSignal};
use crate::memory::futex::{HAS_WAITERS, OWNER, OWNER_DIED};
use crate::task::Task;

/// Linux follows a chain of owners no further.
const CHAIN_MAX: usize = 1024;

/// Takes the lock, or gives its owner and marks it so that the owner will ask us to unlock it.
pub fn try_lock(task: &mut Task, key: Key, address: u64) -> Outcome<Option<Pid>> {
    let word: u32 = task.read(address)?;
    let (owner, has_waited) = ((word & OWNER) as Pid, task.call.resumed);
    if owner == task.tid {
        // The last owner has handed it over, unless this thread had it all along.
        return require(has_waited, EDEADLK).map(|()| None);
    }
    if task.node.threads.contains_key(&owner) {
        return task.write(address, &(word | HAS_WAITERS)).map(|()| Some(owner));
    }
    require(owner == 0 || has_waited, ESRCH)?;
    let died = if owner == 0 { word & OWNER_DIED } else { OWNER_DIED };
    let waiters = task.cluster.waits.first_sleeper(key).map_or(0, |_| HAS_WAITERS);
    task.write(address, &(task.tid as u32 | died | waiters)).map(|()| None)
}

pub fn lock(task: &mut Task, key: Key, address: u64, deadline_ns: Option<u64>) -> Outcome {
    let Some(owner) = try_lock(task, key, address)? else { return Ok(0) };
    let chain = std::iter::successors(Some(owner), |&tid| awaited_owner(task, tid));
    require(chain.take(CHAIN_MAX).all(|tid| tid != task.tid), EDEADLK)?;
    require(!task.is_past(deadline_ns), ETIMEDOUT)?;
    task.call.awaited_futex = Some(address);
    let keys = vec![(key, ANY), (Key::ThreadEnd(task.node.id), ANY)];
    Err(task.wait(keys, deadline_ns, OnSignal::AlwaysRestart))
}

/// The owner of the lock that a thread waits for, if it waits for one of these.
fn awaited_owner(task: &Task, tid: Pid) -> Option<Pid> {
    let (thread, mut word) = (task.node.threads.get(&tid)?, [0; 4]);
    thread.space.borrow().memory.read(thread.call.as_ref()?.awaited_futex?, &mut word).ok()?;
    Some((u32::from_le_bytes(word) & OWNER) as Pid).filter(|&owner| owner != tid)
}

pub fn unlock(task: &mut Task, key: Key, address: u64) -> Outcome {
    require(task.read::<u32>(address)? & OWNER == task.tid as u32, EPERM)?;
    let next = task.cluster.waits.first_sleeper(key);
    task.write(address, &next.map_or(0, |next| next.id as u32 | HAS_WAITERS))?;
    task.cluster.waits.wake_some(key, ANY, 1);
    Ok(0)
}
