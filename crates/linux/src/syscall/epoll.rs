//! The calls on epoll sets.

use std::rc::Rc;

use bytemuck::{Pod, Zeroable};
use elsewhen_cpu::Protection;

use crate::base::readiness::READABLE;
use crate::base::stop::*;
use crate::base::timespec::Unit;
use crate::base::wait::{InterestKey, Poller};
use crate::fs::epoll::{EXCLUSIVE, Epoll};
use crate::fs::inode::Kind;
use crate::memory::buffers::Buffers;
use crate::process::call::Args;
use crate::task::Task;

const EVENT_BYTES: u64 = size_of::<EpollEvent>() as u64;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
struct EpollEvent {
    events: u32,
    data: u64,
}

pub fn epoll_create(task: &mut Task, [size, ..]: Args) -> Outcome {
    require(size as i32 > 0, EINVAL)?;
    epoll_create1(task, [0; 6])
}

pub fn epoll_create1(task: &mut Task, [flags, ..]: Args) -> Outcome {
    require(flags as i32 & !libc::O_CLOEXEC == 0, EINVAL)?;
    let file = task.anonymous_file(libc::O_RDWR, |id| Kind::Epoll(Rc::new(Epoll::new(id))));
    task.install(file, flags as i32)
}

/// `EPOLLEXCLUSIVE` promises to wake one waiter or more, so waking them all keeps the promise.
fn check_exclusive(operation: i32, events: u32, target: &Kind) -> Outcome<()> {
    use libc::{EPOLLERR, EPOLLET, EPOLLHUP, EPOLLIN, EPOLLOUT, EPOLLWAKEUP};
    let allowed = (EPOLLIN | EPOLLOUT | EPOLLERR | EPOLLHUP | EPOLLWAKEUP | EPOLLET) as u32;
    let is_valid = operation == libc::EPOLL_CTL_ADD
        && events & !(allowed | EXCLUSIVE) == 0
        && !matches!(target, Kind::Epoll(_));
    require(events & EXCLUSIVE == 0 || is_valid, EINVAL)
}

pub fn epoll_ctl(task: &mut Task, [set, operation, descriptor, event, ..]: Args) -> Outcome {
    let operation = operation as i32;
    let event =
        (operation != libc::EPOLL_CTL_DEL).then(|| task.read::<EpollEvent>(event)).transpose()?;
    let (set, file) = (task.file(set)?, task.file(descriptor)?);
    require(!file.is_seekable(), EPERM)?;
    let Kind::Epoll(epoll) = &set.inode.kind else { return Err(EINVAL) };
    require(set.inode.id != file.inode.id, EINVAL)?;
    check_exclusive(operation, event.map_or(0, |event| event.events), &file.inode.kind)?;
    let (key, interest) =
        (task.key_of(&file), InterestKey { descriptor: descriptor as i32, file: file.id });
    let waits = &mut task.cluster.waits;
    match (operation, epoll.contains(interest)) {
        (libc::EPOLL_CTL_ADD, true) => return Err(EEXIST),
        (libc::EPOLL_CTL_MOD | libc::EPOLL_CTL_DEL, false) => return Err(ENOENT),
        (libc::EPOLL_CTL_ADD, false) => {
            if let Kind::Epoll(inner) = &file.inode.kind {
                require(!inner.cannot_nest_in(epoll, 0), ELOOP)?;
            }
            waits.watch(key, epoll, interest);
        }
        (libc::EPOLL_CTL_MOD, true) => require(!epoll.is_exclusive(interest), EINVAL)?,
        (libc::EPOLL_CTL_DEL, true) => {
            waits.unwatch(key, |owner, other| owner == epoll.key() && other == interest);
        }
        _ => return Err(EINVAL),
    }
    if let Some(EpollEvent { events, data }) = event {
        epoll.set(interest, &file, events, data);
        if epoll.notice(interest, task.readiness(&file)) {
            task.cluster.waits.wake(epoll.key(), READABLE);
        }
    }
    Ok(0)
}

fn wait_until(task: &mut Task, args: Args, deadline_ns: Option<u64>) -> Outcome {
    let [set, address, count, _, mask, mask_len] = args;
    require(count as i32 > 0, EINVAL)?;
    let set = task.held_file(set)?;
    let Kind::Epoll(epoll) = &set.inode.kind else { return Err(EINVAL) };
    task.block_during_call(mask, mask_len)?;
    let mut events = Vec::new();
    if epoll.has_candidates() {
        // An edge is reported only once, so none may be taken that cannot be delivered.
        let room = Buffers::one(address, u64::from(count as u32) * EVENT_BYTES);
        let count = room.usable(&task.space.borrow(), Protection::WRITE)?.len() / EVENT_BYTES;
        require(count > 0, EFAULT)?;
        let harvest = epoll.harvest(&|file| task.readiness(file), count as usize).into_iter();
        events.extend(harvest.map(|(events, data)| EpollEvent { events, data }));
        task.write_bytes(address, bytemuck::cast_slice(&events))?;
    }
    task.wait_unless_ready(events.len(), vec![(epoll.key(), READABLE)], deadline_ns)
}

pub fn epoll_pwait(task: &mut Task, args @ [_, _, _, timeout_ms, ..]: Args) -> Outcome {
    wait_until(task, args, task.deadline_in_ms(timeout_ms))
}

pub fn epoll_pwait2(task: &mut Task, args @ [_, _, _, timeout, ..]: Args) -> Outcome {
    let deadline_ns = task.read_deadline(timeout, Unit::Nano)?;
    wait_until(task, args, deadline_ns)
}
