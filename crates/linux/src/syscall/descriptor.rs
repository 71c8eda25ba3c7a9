//! Making, copying, changing and closing descriptors.

use std::rc::Rc;

use super::{lock, memfd};
use crate::api::gaps;
use crate::base::id::{INIT, Pid};
use crate::base::stop::*;
use crate::base::wait::{ANY, OnSignal};
use crate::file::event_counter::EventCounter;
use crate::file::pipe::{DEFAULT_CAPACITY, Pipe};
use crate::fs::descriptors::Descriptor;
use crate::fs::inode::Kind;
use crate::fs::open_file::OpenFile;
use crate::process::call::Args;
use crate::task::Task;

const CHANGEABLE_FLAGS: i32 =
    libc::O_APPEND | libc::O_NONBLOCK | libc::O_DIRECT | libc::O_NOATIME | libc::O_ASYNC;
const F_GETOWN_EX: i32 = 16;
const F_GET_RW_HINT: i32 = 1035;
const F_SET_RW_HINT: i32 = 1036;
const WRITE_HINT_MAX: u64 = 5;
const DN_MULTISHOT: u32 = 1 << 31;

pub fn close(task: &mut Task, [descriptor, ..]: Args) -> Outcome {
    if !task.call.resumed {
        task.call.file = Some(task.any_file(descriptor)?);
        task.close(descriptor as i32)?;
    }
    let file = task.call.file.take().expect("the first attempt took it");
    let Kind::Socket(socket) = file.inode.kind else { return Ok(0) };
    if Rc::strong_count(&file) > 1 {
        return Ok(0);
    }
    // With `SO_LINGER`, the last close waits until the peer has everything. It never fails.
    let now_ns = task.now_ns();
    let Some(timeout_ns) = task.cluster.network.linger(now_ns, socket) else { return Ok(0) };
    let deadline_ns = Some(task.deadline_after(timeout_ns));
    if task.is_past(deadline_ns) || task.handler_is_due() {
        return Ok(0);
    }
    let keys = vec![(file.inode.key(), ANY)];
    task.call.file = Some(file);
    Err(task.wait(keys, deadline_ns, OnSignal::Interrupt))
}

pub fn close_range(task: &mut Task, [first, last, flags, ..]: Args) -> Outcome {
    let (range, flags) = (first as u32..=last as u32, flags as u32);
    let known = libc::CLOSE_RANGE_CLOEXEC | libc::CLOSE_RANGE_UNSHARE;
    require(!range.is_empty() && flags & !known == 0, EINVAL)?;
    if flags & libc::CLOSE_RANGE_UNSHARE != 0 {
        let refusal = unsupported("close_range(CLOSE_RANGE_UNSHARE) with threads", EINVAL);
        require(task.process().threads.len() == 1, refusal)?;
        task.process_mut().descriptors.unshare();
    }
    if flags & libc::CLOSE_RANGE_CLOEXEC == 0 {
        task.close_where(|number, _| range.contains(&(number as u32)));
        return Ok(0);
    }
    let descriptors = &task.process().descriptors;
    for (number, _) in descriptors.iter().filter(|(number, _)| range.contains(&(*number as u32))) {
        descriptors.set_close_on_exec(number, true)?;
    }
    Ok(0)
}

pub fn dup(task: &mut Task, [descriptor, ..]: Args) -> Outcome {
    task.install(task.any_file(descriptor)?, 0)
}

pub fn dup2(task: &mut Task, [old, new, ..]: Args) -> Outcome {
    if old as u32 == new as u32 {
        return task.any_file(old).map(|_| u64::from(new as u32));
    }
    dup3(task, [old, new, 0, 0, 0, 0])
}

pub fn dup3(task: &mut Task, [old, new, flags, ..]: Args) -> Outcome {
    let (new, flags) = (new as u32, flags as i32);
    require(old as u32 != new && flags & !libc::O_CLOEXEC == 0, EINVAL)?;
    require(u64::from(new) < task.descriptors_max(), EBADF)?;
    let file = task.any_file(old)?;
    // It need not have been open.
    let _ = task.close(new as i32);
    let descriptor = Descriptor { file, close_on_exec: flags != 0 };
    task.process().descriptors.set(new as usize, descriptor);
    Ok(new.into())
}

pub fn pipe2(task: &mut Task, [ends, flags, ..]: Args) -> Outcome {
    let flags = flags as i32;
    require(flags & libc::O_DIRECT == 0, unsupported("pipe2(O_DIRECT)", EINVAL))?;
    require(flags & !(libc::O_CLOEXEC | libc::O_NONBLOCK) == 0, EINVAL)?;
    let status = flags & libc::O_NONBLOCK;
    let reader = task.anonymous_file(libc::O_RDONLY | status, |id| Kind::Pipe(Pipe::new(id)));
    let (inode, path) = (Rc::clone(&reader.inode), reader.path.clone());
    let writer = task.cluster.open(inode, path, libc::O_WRONLY | status);
    task.install_pair([reader, writer], flags, ends)
}

pub fn eventfd2(task: &mut Task, [value, flags, ..]: Args) -> Outcome {
    let semaphore = flags & libc::EFD_SEMAPHORE as u64;
    let counter =
        |id| Kind::EventCounter(EventCounter::new(id, u64::from(value as u32), semaphore != 0));
    task.open_anonymous(libc::O_RDWR, flags ^ semaphore, counter)
}

/// Replaces the status flags in `mask`.
pub(super) fn set_flags(task: &mut Task, file: &OpenFile, mask: i32, flags: i32) -> Outcome {
    file.flags.update(|old| old & !mask | flags & mask);
    let (listeners, key) = (&mut task.cluster.waits.listeners, (file.inode.key(), file.id));
    match file.has_flag(libc::O_ASYNC) && file.owner.get() != 0 {
        true => listeners.insert(key, task.node.task_id(file.owner.get())),
        false => listeners.remove(&key),
    };
    Ok(0)
}

fn set_status_flags(task: &mut Task, file: &OpenFile, flags: i32) -> Outcome {
    let added = flags & !file.flags.get();
    require(
        added & libc::O_NOATIME == 0 || file.inode.is_owned_by(&task.process().credentials),
        EPERM,
    )?;
    if added & libc::O_DIRECT != 0 {
        let is_pipe = file.inode.file_type() == libc::S_IFIFO;
        require(!is_pipe, unsupported("fcntl(F_SETFL, O_DIRECT) on a pipe", EINVAL))?;
        require(file.inode.takes_direct_io(), EINVAL)?;
    }
    let fixed = if file.can_signal() { 0 } else { libc::O_ASYNC };
    set_flags(task, file, CHANGEABLE_FLAGS & !fixed, flags)
}

fn set_owner(task: &mut Task, file: &OpenFile, owner: Pid) -> Outcome {
    require(owner != Pid::MIN, EINVAL)?;
    let id = owner.abs();
    let is_group = task.node.processes.values().any(|process| process.group == id);
    require(id <= INIT || is_group || task.node.process_of(id).is_ok(), ESRCH)?;
    file.owner.set(owner);
    set_flags(task, file, 0, 0)
}

pub fn fcntl(task: &mut Task, [descriptor, command, argument, ..]: Args) -> Outcome {
    use libc::{F_GETLK, F_OFD_GETLK, F_OFD_SETLK, F_OFD_SETLKW, F_SETLK, F_SETLKW};
    let (descriptors, command) = (&task.process().descriptors, command as i32);
    let Descriptor { file, close_on_exec } = descriptors.get(descriptor as i32)?;
    match (command, &file.inode.kind) {
        (libc::F_GETFD, _) => Ok(close_on_exec.into()),
        (libc::F_SETFD, _) => {
            let wanted = argument as i32 & libc::FD_CLOEXEC != 0;
            descriptors.set_close_on_exec(descriptor as i32, wanted).map(|()| 0)
        }
        (libc::F_DUPFD | libc::F_DUPFD_CLOEXEC, _) => {
            let from = u64::from(argument as u32);
            require(from < task.descriptors_max(), EINVAL)?;
            task.install_from(from, file, command == libc::F_DUPFD_CLOEXEC)
        }
        (libc::F_GETFL, _) => Ok(file.flags.get() as u64),
        _ if file.has_flag(libc::O_PATH) => Err(EBADF),
        (libc::F_SETFL, _) => set_status_flags(task, &file, argument as i32),
        (libc::F_GETOWN, _) => Ok(file.owner.get() as u64),
        (F_GETOWN_EX, _) => {
            let owner = file.owner.get();
            task.write(argument, &[if owner < 0 { 2 } else { 1 }, owner.saturating_abs()])
                .map(|()| 0)
        }
        (libc::F_SETOWN, _) => set_owner(task, &file, argument as Pid),
        // Asking for no events ends notices, of which there are none.
        (libc::F_NOTIFY, _) if argument as u32 & !DN_MULTISHOT == 0 => Ok(0),
        (F_GETLK | F_SETLK | F_SETLKW | F_OFD_GETLK | F_OFD_SETLK | F_OFD_SETLKW, _) => {
            lock::record_lock(task, &file, command, argument)
        }
        (libc::F_GET_SEALS, _) => memfd::get_seals(&file),
        (libc::F_ADD_SEALS, _) => memfd::add_seals(task, &file, argument as i32),
        (F_GET_RW_HINT, _) => {
            task.write(argument, &u64::from(file.inode.write_hint.get())).map(|()| 0)
        }
        (F_SET_RW_HINT, _) => {
            let hint: u64 = task.read(argument)?;
            require(hint <= WRITE_HINT_MAX, EINVAL)?;
            file.inode.write_hint.set(hint as u8);
            Ok(0)
        }
        (libc::F_GETPIPE_SZ, Kind::Pipe(pipe)) => Ok(pipe.capacity()),
        (libc::F_GETPIPE_SZ, Kind::Input | Kind::Output(_)) => Ok(DEFAULT_CAPACITY as u64),
        (libc::F_SETPIPE_SZ, Kind::Pipe(pipe)) => {
            pipe.set_capacity(&mut task.cluster.waits, u64::from(argument as u32))
        }
        (libc::F_GETPIPE_SZ | libc::F_SETPIPE_SZ, _) => Err(EBADF),
        _ => Err(gaps::FCNTL.refuse(command)),
    }
}
