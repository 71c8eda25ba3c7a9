//! Sending and receiving on sockets.

use std::mem::offset_of;

use bytemuck::{Pod, Zeroable};
use elsewhen_cpu::Protection;
use elsewhen_net::{Address, Ancillary, Error};

use super::control::{read_ancillary, unpack_ancillary};
use super::socket::{connect_to, read_destination, socket_of, write_address};
use crate::base::readiness::READABLE;
use crate::base::stop::*;
use crate::base::timespec::Unit;
use crate::memory::buffers::Buffers;
use crate::process::call::Args;
use crate::task::Task;

const MESSAGES_MAX: u64 = 1024;
/// An `mmsghdr` is a header, then the length that moved, padded.
const BATCH_ENTRY_BYTES: u64 = size_of::<Header>() as u64 + 8;

/// `msghdr`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Header {
    name: u64,
    name_len: u32,
    padding: u32,
    vectors: u64,
    vector_count: u64,
    control: u64,
    control_len: u64,
    flags: i32,
    more_padding: u32,
}

#[derive(Default)]
struct Delivery {
    len: u64,
    source: Option<Address>,
    /// The `MSG_*` bits that describe it.
    flags: i32,
    ancillary: Ancillary,
}

fn send(task: &mut Task, descriptor: u64, buffers: Buffers, header: Header) -> Outcome {
    let (file, socket) = socket_of(task, descriptor)?;
    let Header { name, name_len, control, control_len, flags, .. } = header;
    let is_stream = task.cluster.network.is_stream(socket);
    if flags & libc::MSG_OOB != 0 {
        return Err(if is_stream {
            unsupported("urgent data (MSG_OOB)", EOPNOTSUPP)
        } else {
            EOPNOTSUPP
        });
    }
    let destination =
        (name != 0 && name_len != 0).then(|| read_destination(task, name, name_len.into()));
    let destination = destination.transpose()?;
    if flags & libc::MSG_FASTOPEN != 0 && is_stream && task.cluster.network.is_internet(socket) {
        // No server grants Fast Open, so the data waits for the handshake.
        let blocking = !file.has_flag(libc::O_NONBLOCK) && flags & libc::MSG_DONTWAIT == 0;
        match connect_to(task, &file, socket, destination.as_ref().ok_or(EINVAL)?, blocking) {
            Err(Stop::Fail(libc::EISCONN)) if task.call.resumed => {}
            other => other?,
        }
    }
    task.write_all(&file, buffers, flags, |task, done, bytes| {
        let ancillary = match done == 0 && control_len > 0 {
            true => read_ancillary(task, socket, control, control_len)?,
            false => Ancillary::default(),
        };
        let now_ns = task.now_ns();
        Ok(task.cluster.network.send_with(
            now_ns,
            socket,
            bytes,
            destination.as_ref(),
            &ancillary,
            flags,
        )?)
    })
}

fn receive(task: &mut Task, descriptor: u64, buffers: Buffers, flags: i32) -> Outcome<Delivery> {
    let (file, socket) = socket_of(task, descriptor)?;
    let has = |flag: i32| flags & flag != 0;
    let network = &task.cluster.network;
    let (is_stream, is_internet) = (network.is_stream(socket), network.is_internet(socket));
    // No call sends urgent data, so there is never any to read.
    require(!(has(libc::MSG_OOB) && is_stream), EINVAL)?;
    let reads_errors = has(libc::MSG_ERRQUEUE) && is_internet;
    let discards = is_stream && is_internet && has(libc::MSG_TRUNC);
    let buffers =
        if discards { buffers } else { buffers.usable(&task.space.borrow(), Protection::WRITE)? };
    if is_stream && !has(libc::MSG_DONTWAIT) && !reads_errors && task.call.progress == 0 {
        let peeks_at_all = is_internet && has(libc::MSG_WAITALL) && has(libc::MSG_PEEK);
        task.await_bytes(&file, socket, buffers.len(), peeks_at_all)?;
    }
    let wants_all = has(libc::MSG_WAITALL) && !has(libc::MSG_PEEK) && is_stream;
    loop {
        let (done, now_ns) = (task.call.progress, task.now_ns());
        let room = (buffers.len() - done) as usize;
        let outcome = match reads_errors {
            true => task.cluster.network.receive_error(socket, room),
            false => task.cluster.network.receive(now_ns, socket, room, has(libc::MSG_PEEK)),
        };
        let stop = match outcome {
            Ok(received) => {
                let len = received.bytes.len();
                if !discards {
                    buffers.scatter(&mut task.memory(), done, &received.bytes)?;
                }
                task.call.progress += len as u64;
                if wants_all && (1..room).contains(&len) && received.ancillary.parcel.is_none() {
                    continue;
                }
                let truncated = received.full_length > len;
                let len =
                    done + if has(libc::MSG_TRUNC) { received.full_length } else { len } as u64;
                return Ok(Delivery {
                    len,
                    source: received.source,
                    flags: if truncated { libc::MSG_TRUNC } else { 0 }
                        | if reads_errors { libc::MSG_ERRQUEUE } else { 0 },
                    ancillary: received.ancillary,
                });
            }
            Err(Error::WouldBlock) if !has(libc::MSG_DONTWAIT) => {
                task.wait_until_ready(&file, READABLE)
            }
            Err(error) => error.into(),
        };
        return task.cut_short(stop).map(|len| Delivery { len, ..Delivery::default() });
    }
}

pub fn sendto(task: &mut Task, [descriptor, buffer, len, flags, name, name_len]: Args) -> Outcome {
    let header =
        Header { name, name_len: name_len as u32, flags: flags as i32, ..Header::zeroed() };
    send(task, descriptor, Buffers::one(buffer, len), header)
}

pub fn recvfrom(
    task: &mut Task,
    [descriptor, buffer, len, flags, name, name_len]: Args,
) -> Outcome {
    let delivery = receive(task, descriptor, Buffers::one(buffer, len), flags as i32)?;
    if name != 0 {
        write_address(task, delivery.source.as_ref(), name, name_len)?;
    }
    Ok(delivery.len)
}

fn read_header(task: &mut Task, descriptor: u64, address: u64) -> Outcome<(Header, Buffers)> {
    socket_of(task, descriptor)?;
    let header: Header = task.read(address)?;
    require(header.vector_count <= MESSAGES_MAX, EMSGSIZE)?;
    Ok((header, Buffers::from_vectors(&mut task.memory(), header.vectors, header.vector_count)?))
}

pub fn sendmsg(task: &mut Task, [descriptor, address, flags, ..]: Args) -> Outcome {
    let (header, buffers) = read_header(task, descriptor, address)?;
    send(task, descriptor, buffers, Header { flags: flags as i32, ..header })
}

pub fn recvmsg(task: &mut Task, [descriptor, address, flags, ..]: Args) -> Outcome {
    let (header, buffers) = read_header(task, descriptor, address)?;
    let delivery = receive(task, descriptor, buffers, flags as i32)?;
    let field = |offset: usize| address + offset as u64;
    if header.name != 0 {
        write_address(
            task,
            delivery.source.as_ref(),
            header.name,
            field(offset_of!(Header, name_len)),
        )?;
    }
    let (socket, room) =
        (socket_of(task, descriptor)?.1, if header.control == 0 { 0 } else { header.control_len });
    let (control, is_cut) =
        unpack_ancillary(task, socket, &delivery.ancillary, room as usize, flags as i32);
    task.write_bytes(header.control, &control)?;
    task.write(field(offset_of!(Header, control_len)), &control.len())?;
    let flags = flags as i32 & libc::MSG_CMSG_CLOEXEC
        | delivery.flags
        | if is_cut { libc::MSG_CTRUNC } else { 0 };
    task.write(field(offset_of!(Header, flags)), &flags)?;
    Ok(delivery.len)
}

/// Each message waits its turn. With `MSG_WAITFORONE`, only the first does. As on Linux, the
/// deadline is looked at only after a message.
fn batch(
    task: &mut Task,
    args: Args,
    deadline_ns: Option<u64>,
    one: fn(&mut Task, Args) -> Outcome,
) -> Outcome {
    let [descriptor, address, count, flags, ..] = args;
    let count = u64::from(count as u32).min(MESSAGES_MAX);
    for index in task.call.messages_done..count {
        let entry = address.wrapping_add(index * BATCH_ENTRY_BYTES);
        let hurries = index > 0 && flags & libc::MSG_WAITFORONE as u64 != 0;
        let flags = if hurries { flags | libc::MSG_DONTWAIT as u64 } else { flags };
        match one(task, [descriptor, entry, flags, 0, 0, 0]) {
            Ok(len) => task.write(entry + size_of::<Header>() as u64, &(len as u32))?,
            Err(Stop::Fail(_)) if index > 0 => return Ok(index),
            Err(Stop::Wait(_)) if index > 0 && task.handler_is_due() => return Ok(index),
            Err(stop) => return Err(stop),
        }
        (task.call.messages_done, task.call.progress) = (index + 1, 0);
        if task.is_past(deadline_ns) {
            return Ok(index + 1);
        }
    }
    Ok(count)
}

pub fn sendmmsg(task: &mut Task, args: Args) -> Outcome {
    batch(task, args, None, sendmsg)
}

pub fn recvmmsg(task: &mut Task, args @ [.., timeout, _]: Args) -> Outcome {
    let deadline_ns = task.read_deadline(timeout, Unit::Nano)?;
    let count = batch(task, args, deadline_ns, recvmsg)?;
    task.write_remaining(timeout, deadline_ns.unwrap_or(0), Unit::Nano).map(|()| count)
}
