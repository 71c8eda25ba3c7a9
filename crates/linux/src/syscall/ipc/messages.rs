//! The calls on message queues.

use super::*;
use crate::base::stop::*;
use crate::base::wait::OnSignal;
use crate::ipc::object::Object;
use crate::ipc::queue::Queue;
use crate::process::call::Args;

const MESSAGE_BYTES_MAX: u64 = 8192;
const QUEUE_BYTES_MAX: usize = 16_384;
const TYPE_BYTES: u64 = 8;

fn stall(task: &mut Task, key: Key, flags: u64, refusal: Stop) -> Stop {
    match flags as i32 & libc::IPC_NOWAIT {
        0 => task.wait(vec![(key, ANY)], None, OnSignal::Interrupt),
        _ => refusal,
    }
}

pub fn msgget(task: &mut Task, [key, flags, ..]: Args) -> Outcome {
    get(task, key, flags, |_| true, || Ok(Queue::default()))
}

pub fn msgsnd(task: &mut Task, [id, address, len, flags, ..]: Args) -> Outcome {
    let kind = task.read::<i64>(address)?;
    require(len <= MESSAGE_BYTES_MAX && kind > 0, EINVAL)?;
    let (text, user) =
        (task.read_array(address + TYPE_BYTES, len as usize)?, (task.pid, now_seconds(task)));
    let &mut Object { wait_key, body: ref mut queue, .. } = find::<Queue>(task, id, libc::W_OK)?;
    if (queue.bytes() + text.len()).max(queue.messages.len() + 1) > QUEUE_BYTES_MAX {
        return Err(stall(task, wait_key, flags, EAGAIN));
    }
    queue.messages.push((kind, text));
    (queue.users[0], queue.used_seconds[0]) = user;
    task.cluster.waits.wake(wait_key, ANY);
    Ok(0)
}

pub fn msgrcv(task: &mut Task, [id, address, room, wanted, flags, _]: Args) -> Outcome {
    let (has, wanted) = (|flag: i32| flags as i32 & flag != 0, wanted as i64);
    require(room as i64 >= 0, EINVAL)?;
    require(!has(libc::MSG_COPY), unsupported("msgrcv(MSG_COPY)", ENOSYS))?;
    let user = (task.pid, now_seconds(task));
    let &mut Object { wait_key, body: ref mut queue, .. } = find::<Queue>(task, id, libc::R_OK)?;
    let mut kinds = queue.messages.iter().map(|&(kind, _)| kind).zip(0..);
    let found = match wanted {
        0 => kinds.next(),
        1.. => kinds.find(|&(kind, _)| (kind == wanted) != has(libc::MSG_EXCEPT)),
        _ => kinds.filter(|&(kind, _)| kind <= wanted.saturating_neg()).min(),
    };
    let Some((kind, index)) = found else { return Err(stall(task, wait_key, flags, ENOMSG)) };
    require(queue.messages[index].1.len() as u64 <= room || has(libc::MSG_NOERROR), E2BIG)?;
    let (_, mut text) = queue.messages.remove(index);
    text.truncate(room as usize);
    (queue.users[1], queue.used_seconds[1]) = user;
    task.cluster.waits.wake(wait_key, ANY);
    task.write_bytes(address, &[&kind.to_le_bytes()[..], &text].concat())
        .map(|()| text.len() as u64)
}

pub fn msgctl(task: &mut Task, [id, command, address, ..]: Args) -> Outcome {
    let command = command as i32 & !IPC_64;
    if command != libc::IPC_STAT {
        return control::<Queue>(task, id, command, address);
    }
    let object @ Object { body: queue, changed_seconds, .. } =
        &*find::<Queue>(task, id, libc::R_OK)?;
    let sizes = [queue.bytes(), queue.messages.len(), QUEUE_BYTES_MAX].map(|size| size as u64);
    let answer = object.describe(
        &[&queue.used_seconds[..], &[*changed_seconds], &sizes, &[bytemuck::cast(queue.users)]]
            .concat(),
    );
    task.write_bytes(address, &answer).map(|()| 0)
}
