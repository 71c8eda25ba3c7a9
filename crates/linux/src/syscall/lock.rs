//! `flock`, and the record locks of `fcntl`.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use crate::base::id::TaskId;
use crate::base::stop::*;
use crate::base::wait::{ANY, Key};
use crate::file::locks::{Lock, Owner, WHOLE_FILE};
use crate::fs::open_file::OpenFile;
use crate::process::call::Args;
use crate::task::Task;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Request {
    kind: i16,
    whence: i16,
    padding: i32,
    start: i64,
    len: i64,
    pid: i32,
    more_padding: i32,
}

fn take(task: &mut Task, file: &OpenFile, lock: Lock, waits: bool) -> Outcome {
    let key = Key::Lock { inode: file.inode.id };
    let conflict = file.inode.locks.borrow().conflict(&lock);
    task.process_mut().awaited_lock_holder = None;
    let Some(conflict) = conflict else {
        file.inode.locks.borrow_mut().take(lock);
        // It may have turned a write lock into a read lock.
        task.cluster.waits.wake(key, ANY);
        return Ok(0);
    };
    require(waits, EAGAIN)?;
    if let (Owner::Process(_), Owner::Process(holder)) = (lock.owner, conflict.owner) {
        require(!waits_for_caller(task, holder), EDEADLK)?;
        let tid = task.tid;
        task.process_mut().awaited_lock_holder = Some((tid, holder));
    }
    task.call.lock_holder = Some(conflict.owner);
    Err(task.wait_for(key, ANY))
}

/// Follows who waits for whose lock, no further than Linux does.
fn waits_for_caller(task: &Task, holder: TaskId) -> bool {
    let next = |process: &TaskId| {
        let process =
            task.node.processes.get(&process.id).filter(|_| process.node == task.node.id)?;
        let (tid, holder) = process.awaited_lock_holder?;
        let wait = task.cluster.waits.of(task.node.task_id(tid))?;
        matches!(wait.keys[..], [(Key::Lock { .. }, _)]).then_some(holder)
    };
    std::iter::successors(Some(holder), next).take(10).any(|process| process == task.process_id())
}

pub fn flock(task: &mut Task, [descriptor, operation, ..]: Args) -> Outcome {
    let (file, operation) = (task.held_file(descriptor)?, operation as i32);
    let (owner, kind) = (Owner::Flock(file.id), operation & !libc::LOCK_NB);
    require([libc::LOCK_SH, libc::LOCK_EX, libc::LOCK_UN].contains(&kind), EINVAL)?;
    // As in Linux, converting a lock gives the old one up first.
    file.inode.release_locks(&mut task.cluster.waits, owner);
    if kind == libc::LOCK_UN {
        return Ok(0);
    }
    let lock = Lock { owner, range: WHOLE_FILE, exclusive: kind == libc::LOCK_EX };
    take(task, &file, lock, operation & libc::LOCK_NB == 0)
}

fn range_of(request: &Request, file: &OpenFile) -> Outcome<Range<u64>> {
    let origin = match i32::from(request.whence) {
        libc::SEEK_SET => 0,
        libc::SEEK_CUR => file.position.get(),
        libc::SEEK_END => file.inode.size(),
        _ => return Err(EINVAL),
    };
    let at = origin.checked_add_signed(request.start).ok_or(EINVAL)?;
    let other = at.checked_add_signed(request.len).ok_or(EINVAL)?;
    Ok(if request.len == 0 { at..WHOLE_FILE.end } else { at.min(other)..at.max(other) })
}

pub fn record_lock(task: &mut Task, file: &OpenFile, command: i32, address: u64) -> Outcome {
    let request: Request = task.read(address)?;
    let (range, kind) = (range_of(&request, file)?, i32::from(request.kind));
    require([libc::F_RDLCK, libc::F_WRLCK, libc::F_UNLCK].contains(&kind), EINVAL)?;
    let by_file = command >= libc::F_OFD_GETLK;
    require(!by_file || request.pid == 0, EINVAL)?;
    let owner = if by_file { Owner::OpenFile(file.id) } else { Owner::Process(task.process_id()) };
    let lock = Lock { owner, range, exclusive: kind == libc::F_WRLCK };
    if command == libc::F_GETLK || command == libc::F_OFD_GETLK {
        require(kind != libc::F_UNLCK, EINVAL)?;
        let conflict = file.inode.locks.borrow().conflict(&lock);
        let free = Request { kind: libc::F_UNLCK as i16, ..request };
        let answer = conflict.map_or(free, |held| describe(task, &held));
        return task.write(address, &answer).map(|()| 0);
    }
    if kind == libc::F_UNLCK {
        file.inode.locks.borrow_mut().release(owner, lock.range);
        task.cluster.waits.wake(Key::Lock { inode: file.inode.id }, ANY);
        return Ok(0);
    }
    require(if lock.exclusive { file.can_write() } else { file.can_read() }, EBADF)?;
    take(task, file, lock, command == libc::F_SETLKW || command == libc::F_OFD_SETLKW)
}

fn describe(task: &Task, Lock { owner, range, exclusive }: &Lock) -> Request {
    let pid = match owner {
        Owner::Process(process) if process.node == task.node.id => process.id,
        Owner::Process(_) => 0,
        _ => -1,
    };
    let len = if range.end == WHOLE_FILE.end { 0 } else { (range.end - range.start) as i64 };
    let kind = if *exclusive { libc::F_WRLCK } else { libc::F_RDLCK } as i16;
    Request { kind, start: range.start as i64, len, pid, ..Request::zeroed() }
}
