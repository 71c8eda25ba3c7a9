//! Copying from one descriptor to another.

use elsewhen_cpu::{PAGE_BYTES, Protection};
use elsewhen_faults::DiskOperation;

use super::io::offset;
use crate::base::readiness::{READABLE, WRITABLE};
use crate::base::stop::*;
use crate::fs::inode::Kind;
use crate::fs::open_file::OpenFile;
use crate::memory::buffers::Buffers;
use crate::process::call::Args;
use crate::task::Task;
use crate::task::io::CHUNK_BYTES;

const SPLICE_FLAGS: u32 =
    libc::SPLICE_F_MOVE | libc::SPLICE_F_NONBLOCK | libc::SPLICE_F_MORE | libc::SPLICE_F_GIFT;

/// One side of a copy: at the offset that the guest keeps at `address`, or else at the file's own.
struct Cursor<'a> {
    file: &'a OpenFile,
    address: u64,
    at: u64,
}

impl<'a> Cursor<'a> {
    fn new(task: &mut Task, file: &'a OpenFile, address: u64) -> Outcome<Self> {
        let at = offset(task.read_if_given(address)?.unwrap_or(file.position.get()))?;
        Ok(Self { file, address, at })
    }

    /// The kernel's own pages hold the bytes on their way, so only offset and length can be wrong.
    fn push(&self, task: &mut Task, bytes: &[u8]) -> Outcome<usize> {
        self.file.check_alignment(self.at, &Buffers::one(0, bytes.len() as u64))?;
        task.push(self.file, self.at, bytes)
    }

    fn pull(&self, task: &mut Task, len: u64) -> Outcome<Vec<u8>> {
        self.file
            .check_read_alignment(self.at, &Buffers::one(0, len.next_multiple_of(PAGE_BYTES)))?;
        task.pull(self.file, self.at, len)
    }

    fn advance(self, task: &mut Task, len: u64) -> Outcome<()> {
        if self.address == 0 && self.file.is_seekable() {
            self.file.position.set(self.at + len);
        }
        task.write_if_asked(self.address, &(self.at + len))
    }
}

fn copy(task: &mut Task, from: Cursor, to: Cursor, len: u64) -> Outcome {
    require(from.file.can_read() && to.file.can_write(), EBADF)?;
    let output = to.file;
    if task.call.flush.is_some() {
        return task.finish_write(output, None);
    }
    task.reach_disk(DiskOperation::Read, from.file)?;
    task.reach_disk(DiskOperation::Write, output)?;
    let bytes = from.pull(task, len.min(CHUNK_BYTES))?;
    let copied = match to.push(task, &bytes) {
        Ok(copied) => copied as u64,
        Err(stop) => return Err(task.after_failed_write(to.file, stop, 0)),
    };
    task.memory().note_copy(&bytes[..copied as usize]);
    from.advance(task, copied)?;
    to.advance(task, copied)?;
    task.call.progress = copied;
    task.finish_write(output, None)
}

pub fn sendfile(task: &mut Task, [output, input, at, len, ..]: Args) -> Outcome {
    let (output, input) = (task.held_file(output)?, task.file(input)?);
    let copyable = input.is_seekable() && !input.inode.is_directory();
    require(copyable && !output.has_flag(libc::O_APPEND), EINVAL)?;
    let (from, to) = (Cursor::new(task, &input, at)?, Cursor::new(task, &output, 0)?);
    copy(task, from, to, len)
}

pub fn copy_file_range(task: &mut Task, [input, from, output, to, len, flags]: Args) -> Outcome {
    let (input, output) = (task.file(input)?, task.held_file(output)?);
    require(!input.inode.is_directory() && !output.inode.is_directory(), EISDIR)?;
    let are_files = input.inode.contents().is_some() && output.inode.contents().is_some();
    require(flags as u32 == 0 && are_files, EINVAL)?;
    require(!output.has_flag(libc::O_APPEND), EBADF)?;
    let (from, to) = (Cursor::new(task, &input, from)?, Cursor::new(task, &output, to)?);
    let len = len.min(input.inode.size().saturating_sub(from.at));
    require(input.inode.id != output.inode.id || from.at.abs_diff(to.at) >= len, EINVAL)?;
    copy(task, from, to, len)
}

/// Ends a `splice` or a `tee` that finds `file` not ready.
fn stall(task: &mut Task, file: &OpenFile, events: u32, flags: u64) -> Stop {
    let is_pipe = matches!(file.inode.kind, Kind::Pipe(_));
    if is_pipe && flags as u32 & libc::SPLICE_F_NONBLOCK != 0 {
        EAGAIN
    } else {
        task.wait_until_ready(file, events)
    }
}

/// Takes no more from `input` than `output` accepts.
fn move_through_pipe(task: &mut Task, args: Args, consumes: bool) -> Outcome {
    let [input, from, output, to, len, flags] = args;
    require(flags as u32 & !SPLICE_FLAGS == 0, EINVAL)?;
    let (input, output) = (task.file(input)?, task.held_file(output)?);
    require(input.can_read() && output.can_write(), EBADF)?;
    require(input.inode.id != output.inode.id && !output.has_flag(libc::O_APPEND), EINVAL)?;
    require((from == 0 || input.is_seekable()) && (to == 0 || output.is_seekable()), ESPIPE)?;
    let (from, to) = (Cursor::new(task, &input, from)?, Cursor::new(task, &output, to)?);
    if task.call.flush.is_some() || len == 0 {
        return task.finish_write(&output, None);
    }
    task.reach_disk(DiskOperation::Read, &input)?;
    task.reach_disk(DiskOperation::Write, &output)?;
    let bytes = match (&input.inode.kind, &output.inode.kind) {
        (Kind::Pipe(pipe), Kind::Pipe(sink)) if sink.room() > 0 => pipe.peek(len.min(sink.room())),
        (Kind::Pipe(pipe), Kind::Pipe(_) | Kind::Output(_)) => pipe.peek(len),
        _ if !consumes => Err(EINVAL),
        (Kind::Pipe(pipe), _) => pipe.peek(len),
        (_, Kind::Pipe(sink)) if sink.room() == 0 && sink.readers.open_now.get() > 0 => {
            return Err(stall(task, &output, WRITABLE, flags));
        }
        (_, Kind::Pipe(sink)) => from.pull(task, len.min(sink.room().max(1))),
        (_, Kind::Output(_)) => from.pull(task, len.min(CHUNK_BYTES)),
        _ => Err(EINVAL),
    };
    let bytes = match bytes {
        Err(EAGAIN) => return Err(stall(task, &input, READABLE, flags)),
        other => other?,
    };
    let moved = match to.push(task, &bytes) {
        Ok(moved) => moved as u64,
        Err(EAGAIN) => return Err(stall(task, &output, WRITABLE, flags)),
        Err(stop) => return Err(task.after_failed_write(&output, stop, 0)),
    };
    if let (Kind::Pipe(pipe), true) = (&input.inode.kind, consumes) {
        pipe.read(&mut task.cluster.waits, moved)?;
    }
    task.memory().note_copy(&bytes[..moved as usize]);
    from.advance(task, moved)?;
    to.advance(task, moved)?;
    task.call.progress = moved;
    task.finish_write(&output, None)
}

pub fn splice(task: &mut Task, args: Args) -> Outcome {
    move_through_pipe(task, args, true)
}

pub fn tee(task: &mut Task, [input, output, len, flags, ..]: Args) -> Outcome {
    move_through_pipe(task, [input, 0, output, 0, len, flags], false)
}

/// The bytes are copied, so a later change to the caller's pages does not reach the pipe.
pub fn vmsplice(task: &mut Task, [descriptor, vectors, count, flags, ..]: Args) -> Outcome {
    require(flags as u32 & !SPLICE_FLAGS == 0, EINVAL)?;
    let file = task.held_file(descriptor)?;
    let buffers = Buffers::from_vectors(&mut task.memory(), vectors, count)?;
    require(file.inode.file_type() == libc::S_IFIFO, EBADF)?;
    let (moved, events) = if file.can_write() {
        let buffers = buffers.usable(&task.space.borrow(), Protection::READ)?;
        let bytes = buffers.gather(&mut task.memory(), 0, CHUNK_BYTES)?;
        (task.push(&file, 0, &bytes), WRITABLE)
    } else {
        let buffers = buffers.usable(&task.space.borrow(), Protection::WRITE)?;
        let bytes = task.pull(&file, 0, buffers.len().min(CHUNK_BYTES));
        let scatter = |it: Vec<u8>| buffers.scatter(&mut task.memory(), 0, &it).map(|()| it.len());
        (bytes.and_then(scatter), READABLE)
    };
    match moved {
        Ok(len) => Ok(len as u64),
        Err(EAGAIN) => Err(stall(task, &file, events, flags)),
        Err(stop) => Err(task.after_failed_write(&file, stop, 0)),
    }
}
