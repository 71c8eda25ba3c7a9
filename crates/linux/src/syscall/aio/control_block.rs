//! Reads a request from the guest, and refuses those that `io_submit` itself refuses. Any other
//! error is the request's result.

use bytemuck::{Pod, Zeroable};

use crate::base::stop::*;
use crate::disk::journal::Integrity;
use crate::fs::inode::Kind;
use crate::fs::open_file::OpenFile;
use crate::memory::buffers::Buffers;
use crate::node::aio::{ContextId, Request, Work};
use crate::process::call::Call;
use crate::syscall::io::{check_flags, integrity_of, offset};
use crate::syscall::sync::check_syncable;
use crate::task::Task;

const READ: u16 = 0;
const WRITE: u16 = 1;
const FSYNC: u16 = 2;
const FDATASYNC: u16 = 3;
const POLL: u16 = 5;
const READ_VECTORS: u16 = 7;
const WRITE_VECTORS: u16 = 8;
const HAS_COUNTER: u32 = 1;
const KEY_OFFSET: u64 = 8;

/// `iocb`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct ControlBlock {
    data: u64,
    key: u32,
    /// Those of `pwritev2`.
    transfer_flags: u32,
    operation: u16,
    priority: i16,
    descriptor: u32,
    buffer: u64,
    len: u64,
    offset: u64,
    reserved: u64,
    flags: u32,
    counter: u32,
}

/// Also says whether the request can go on without its caller.
pub fn read(task: &mut Task, context: ContextId, address: u64) -> Outcome<(Request, bool)> {
    let block: ControlBlock = task.read(address)?;
    require(block.reserved == 0 && block.len as i64 >= 0, EINVAL)?;
    let file = task.file(block.descriptor.into())?;
    let has_counter = block.flags & HAS_COUNTER != 0;
    let counter = has_counter.then(|| task.file(block.counter.into())).transpose()?;
    require(counter.iter().all(|it| matches!(it.inode.kind, Kind::EventCounter(_))), EINVAL)?;
    task.write(address + KEY_OFFSET, &0_u32)?;

    let is_bare = block.len == 0 && block.offset == 0 && block.transfer_flags == 0;
    let (work, is_detached) = match block.operation {
        READ | READ_VECTORS | WRITE | WRITE_VECTORS => transfer(task, &block, &file)?,
        FSYNC | FDATASYNC if is_bare && block.buffer == 0 => {
            check_syncable(&file, EINVAL)?;
            let is_whole = block.operation == FSYNC;
            (Work::Sync(if is_whole { Integrity::File } else { Integrity::Data }), true)
        }
        POLL if is_bare && block.buffer <= u16::MAX.into() => {
            (Work::Poll { events: block.buffer as u32 }, true)
        }
        _ => return Err(EINVAL),
    };
    let call = Call { started_ns: task.node.monotonic_ns(), ..Call::default() };
    Ok((Request { context, address, data: block.data, file, counter, work, call }, is_detached))
}

/// As on Linux, only a direct transfer is asynchronous, and not one that appends.
fn transfer(task: &mut Task, block: &ControlBlock, file: &OpenFile) -> Outcome<(Work, bool)> {
    let (flags, is_direct) = (block.transfer_flags as i32, file.direct_io_alignment().is_some());
    // A direct transfer never makes its caller wait, so `RWF_NOWAIT` holds.
    check_flags((if is_direct { flags & !libc::RWF_NOWAIT } else { flags }) as u64)?;
    let is_read = matches!(block.operation, READ | READ_VECTORS);
    require(if is_read { file.can_read() } else { file.can_write() }, EBADF)?;
    require(!file.inode.is_directory(), EINVAL)?;
    let buffers = match block.operation {
        READ | WRITE => Buffers::one(block.buffer, block.len),
        _ => Buffers::from_vectors(&mut task.memory(), block.buffer, block.len)?,
    };
    let offset = offset(block.offset)?;
    if is_read {
        return Ok((Work::Read { buffers, offset }, is_direct));
    }
    let appends = flags & libc::RWF_APPEND != 0 || file.has_flag(libc::O_APPEND);
    let offset = if appends { file.inode.size() } else { offset };
    let integrity = integrity_of(flags as u64);
    Ok((Work::Write { buffers, offset, integrity }, is_direct && !appends))
}
