//! Finds threads that wait for each other's locks.
//!
//! A thread is stuck if it waits with no timeout, and every thread that could end the wait is stuck
//! too. That can be proved only where a lock's owner is known: for the C library's mutexes, which
//! store it, and for file locks. Any other wait may be an idle one, so it ends the proof.

use std::collections::BTreeSet;

use super::Node;
use crate::base::id::Pid;
use crate::base::wait::{Key, Waits};
use crate::file::locks::Owner;
use crate::memory::futex::{HAS_WAITERS, OWNER};
use crate::process::Process;
use crate::process::thread::Thread;

/// glibc's value for a plain mutex that has waiters.
const CONTENDED: u32 = 2;
/// The bits of glibc's `__kind`: the type, and the flags for robust, shared and elided mutexes.
const GLIBC_KINDS: u32 = 0x3ff;
/// musl stores the owner only for these types: recursive, error-checking and robust.
const MUSL_OWNED_KINDS: u32 = 0x7;
const MUSL_KINDS: u32 = 0x8f;

pub struct Deadlock {
    /// Who waits for whom.
    pub description: String,
    /// A hash of the stacks of the threads.
    pub call_path: u64,
    /// A thread waits for a mutex of its own. Some programs let another thread unlock it.
    pub is_self_lock: bool,
}

struct Blockage {
    /// `None` is a wait for a child process.
    lock: Option<&'static str>,
    /// Any of these could end it.
    holders: Vec<Pid>,
}

impl Node {
    /// The deadlock that a thread is in, if there is provably one.
    pub fn deadlock_of(&self, waits: &Waits, tid: Pid) -> Option<Deadlock> {
        let first = self.blockage(waits, tid).filter(|it| it.lock.is_some())?;
        let (mut pending, mut seen) = (first.holders.clone(), BTreeSet::from([tid]));
        let mut stuck = vec![(tid, first)];
        while let Some(next) = pending.pop() {
            if seen.insert(next) {
                let blockage = self.blockage(waits, next)?;
                pending.extend(&blockage.holders);
                stuck.push((next, blockage));
            }
        }
        // A thread that only queues behind a cycle is no part of it.
        if stuck.iter().all(|(_, blockage)| !blockage.holders.contains(&tid)) {
            return None;
        }
        let describe = |(tid, Blockage { lock, holders }): &(Pid, Blockage)| {
            let holders: Vec<_> = holders.iter().map(Pid::to_string).collect();
            let holders = match &holders[..] {
                [holder] => format!("thread {holder} holds"),
                several => format!("threads {} hold", several.join(", ")),
            };
            let name = self.threads[tid].display_name();
            Some(format!("thread {tid} ({name}) waits for {} that {holders}", (*lock)?))
        };
        let paths = stuck
            .iter()
            .map(|&(tid, _)| self.postmortem(tid).call_path(&self.threads[&tid].context));
        Some(Deadlock {
            description: stuck.iter().filter_map(describe).collect::<Vec<_>>().join("; "),
            call_path: paths.collect::<BTreeSet<_>>().into_iter().fold(0, u64::wrapping_add),
            is_self_lock: stuck.len() == 1,
        })
    }

    fn blockage(&self, waits: &Waits, tid: Pid) -> Option<Blockage> {
        let wait = waits.of(self.task_id(tid)).filter(|it| it.deadline_ns.is_none())?;
        let thread = self.threads.get(&tid)?;
        let threads_of = |is_meant: &dyn Fn(&Process) -> bool| {
            let processes = self.processes.values().filter(|it| is_meant(it));
            processes.flat_map(|it| it.threads.iter().copied()).collect::<Vec<_>>()
        };
        let (lock, holders) = match wait.keys[..] {
            [(Key::Futex { .. } | Key::SharedFutex { .. }, _)] => {
                (Some("a mutex"), vec![mutex_owner(thread)?])
            }
            // A timer's signal is how programs give these waits a timeout.
            _ if !self.processes[&thread.pid].timers.is_empty() => return None,
            [(Key::Lock { .. }, _)] => {
                let owner = thread.call.as_ref()?.lock_holder?;
                (Some("a file lock"), threads_of(&|process| self.holds(process, owner)))
            }
            [(Key::Child(_), _)] => (None, threads_of(&|child| child.parent == thread.pid)),
            _ => return None,
        };
        (!holders.is_empty()).then_some(Blockage { lock, holders })
    }

    fn holds(&self, process: &Process, owner: Owner) -> bool {
        match owner {
            Owner::Process(holder) => holder == self.task_id(process.pid),
            Owner::OpenFile(id) | Owner::Flock(id) => {
                process.descriptors.iter().any(|(_, descriptor)| descriptor.file.id == id)
            }
        }
    }
}

/// Reads the `pthread_mutex_t` around the futex that a thread waits on, if that is what it is.
fn mutex_owner(thread: &Thread) -> Option<Pid> {
    let [address, operation, expected, ..] = thread.call.as_ref()?.args;
    let (expected, space) = (expected as u32, thread.space.borrow());
    if operation as i32 & libc::FUTEX_CMD_MASK != libc::FUTEX_WAIT
        || expected != CONTENDED && expected & HAS_WAITERS == 0
    {
        return None;
    }
    let word = |offset: i64| {
        let mut bytes = [0; 4];
        space.memory.read(address.wrapping_add_signed(offset), &mut bytes).ok()?;
        Some(u32::from_le_bytes(bytes))
    };
    let (lock, owner, users, kind) = (word(0)?, word(8)?, word(12)?, word(16)?);
    let is_glibc =
        users > 0 && kind & !GLIBC_KINDS == 0 && (lock == CONTENDED || lock & OWNER == owner);
    let is_musl =
        |kind: u32| lock != CONTENDED && kind & MUSL_OWNED_KINDS != 0 && kind & !MUSL_KINDS == 0;
    match lock == expected {
        true if is_glibc => Some(owner as Pid),
        true if word(-4).is_some_and(is_musl) => Some((lock & OWNER) as Pid),
        _ => None,
    }
}
