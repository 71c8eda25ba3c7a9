//! Linux's own asynchronous I/O: making contexts, submitting to them, and taking their events.

mod control_block;
pub mod request;

use self::request::{cancel_polls, submit};
use super::memory::{mmap, munmap};
use crate::base::identity::AIO_EVENTS_MAX;
use crate::base::stop::*;
use crate::base::timespec::Unit;
use crate::base::wait::{ANY, Key, OnSignal};
use crate::memory::ring::Ring;
use crate::node::aio::{Context, ContextId};
use crate::process::call::Args;
use crate::task::Task;

const EVENTS_MAX: u32 = 1 << 22;

fn open_context<'a>(task: &'a Task, id: ContextId) -> Outcome<&'a Context> {
    task.node.aio.contexts.get(&id).filter(|context| !context.is_closing).ok_or(EINVAL)
}

pub fn io_setup(task: &mut Task, [events, handle, ..]: Args) -> Outcome {
    let events_asked = events as u32;
    require(task.read::<u64>(handle)? == 0 && (1..=EVENTS_MAX).contains(&events_asked), EINVAL)?;
    require(task.node.aio.events_asked() + u64::from(events_asked) <= AIO_EVENTS_MAX, EAGAIN)?;
    task.write(handle, &0_u64)?;
    let (len, protection) = (Ring::bytes_for(events_asked), libc::PROT_READ | libc::PROT_WRITE);
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    let address = mmap(task, [0, len, protection as u64, flags as u64, 0, 0])?;
    let ring = Ring::new(&mut task.memory(), address, len)?;
    let key = Key::Aio(task.cluster.serials.next());
    // A guest may have unmapped an earlier ring that lay here.
    let earlier = task.node.aio.contexts.get(&(task.pid, address));
    let in_flight = earlier.map_or(0, |context| context.in_flight);
    let context = Context { ring, events_asked, in_flight, is_closing: false, key };
    task.node.aio.contexts.insert((task.pid, address), context);
    task.write(handle, &address).map(|()| 0)
}

pub fn io_destroy(task: &mut Task, [address, ..]: Args) -> Outcome {
    let id = (task.pid, address);
    if !task.call.resumed {
        open_context(task, id)?;
        cancel_polls(task, |request| request.context == id)?;
    }
    let context = task.node.aio.contexts.get_mut(&id).ok_or(EINVAL)?;
    context.is_closing = true;
    let Context { key, in_flight, events_asked, .. } = *context;
    if in_flight > 0 {
        return Err(task.wait(vec![(key, ANY)], None, OnSignal::KeepWaiting));
    }
    task.node.aio.contexts.remove(&id);
    task.cluster.waits.wake(key, ANY);
    munmap(task, [address, Ring::bytes_for(events_asked), 0, 0, 0, 0])
}

pub fn io_submit(task: &mut Task, [address, count, blocks, ..]: Args) -> Outcome {
    require(count as i64 >= 0, EINVAL)?;
    open_context(task, (task.pid, address))?;
    while task.call.messages_done < count {
        let done = task.call.messages_done;
        let block = task.read(blocks.wrapping_add(8 * done));
        match block.and_then(|block| submit(task, (task.pid, address), block)) {
            Ok(()) => (task.call.messages_done, task.call.progress) = (done + 1, 0),
            Err(Stop::Fail(_)) if done > 0 => break,
            Err(Stop::Wait(wait))
                if done > 0 && wait.on_signal != OnSignal::KeepWaiting && task.handler_is_due() =>
            {
                break;
            }
            Err(stop) => return Err(stop),
        }
    }
    Ok(task.call.messages_done)
}

/// Only a poll can be cancelled. Its event comes through the ring, as any other does.
pub fn io_cancel(task: &mut Task, [address, block, ..]: Args) -> Outcome {
    let id = (task.pid, address);
    task.read::<[u64; 2]>(block)?;
    let count = cancel_polls(task, |request| request.context == id && request.address == block)?;
    Err(if count > 0 { EINPROGRESS } else { EINVAL })
}

/// The call's progress is the number of events that it has taken.
pub fn io_getevents(task: &mut Task, [address, least, most, array, timeout, _]: Args) -> Outcome {
    let deadline_ns = task.read_deadline(timeout, Unit::Nano)?;
    require((0..=most as i64).contains(&(least as i64)), EINVAL)?;
    let taken = open_context(task, (task.pid, address)).map(|it| (it.ring, it.key));
    let done = task.call.progress;
    let taken = taken.and_then(|(ring, key)| {
        Ok((ring.take(&mut task.memory(), array, done, most - done)?, key))
    });
    let stop = match taken {
        Ok((count, _)) if done + count >= least || task.is_past(deadline_ns) => {
            return Ok(done + count);
        }
        Ok((count, key)) => {
            task.call.progress += count;
            task.wait(vec![(key, ANY)], deadline_ns, OnSignal::Interrupt)
        }
        Err(stop) => stop,
    };
    task.cut_short(stop)
}

pub fn io_pgetevents(task: &mut Task, args @ [.., mask]: Args) -> Outcome {
    let [set, set_len] = task.read_if_given(mask)?.unwrap_or([0; 2]);
    task.block_during_call(set, set_len)?;
    match io_getevents(task, args) {
        Ok(0) if task.handler_is_due() => Err(Stop::Fail(libc::EINTR)),
        other => other,
    }
}
