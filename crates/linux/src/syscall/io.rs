//! Reading, writing, seeking and resizing.

use std::rc::Rc;

use elsewhen_faults::DiskOperation;

use crate::file::OpenFile;
use crate::file::transfer::CHUNK_BYTES;
use crate::fs::contents::FILE_BYTES_MAX;
use crate::fs::inode::{Inode, Kind};
use crate::fs::walk::{CURRENT_DIRECTORY, Follow};
use crate::memory::access::Buffers;
use crate::stop::*;
use crate::task::{Args, Task};

fn offset(value: u64) -> Outcome {
    require(value as i64 >= 0, EINVAL).map(|()| value)
}

pub fn read(task: &mut Task, [descriptor, buffer, len, ..]: Args) -> Outcome {
    let file = task.held_file(descriptor)?;
    task.read_file(&file, Buffers::one(buffer, len), None)
}

pub fn write(task: &mut Task, [descriptor, buffer, len, ..]: Args) -> Outcome {
    let file = task.held_file(descriptor)?;
    task.write_file(&file, Buffers::one(buffer, len), None, false)
}

pub fn pread64(task: &mut Task, [descriptor, buffer, len, at, ..]: Args) -> Outcome {
    let (at, file) = (offset(at)?, task.held_file(descriptor)?);
    task.read_file(&file, Buffers::one(buffer, len), Some(at))
}

pub fn pwrite64(task: &mut Task, [descriptor, buffer, len, at, ..]: Args) -> Outcome {
    let (at, file) = (offset(at)?, task.held_file(descriptor)?);
    task.write_file(&file, Buffers::one(buffer, len), Some(at), false)
}

pub fn readv(task: &mut Task, [descriptor, vectors, count, ..]: Args) -> Outcome {
    preadv2(task, [descriptor, vectors, count, u64::MAX, 0, 0])
}

pub fn writev(task: &mut Task, [descriptor, vectors, count, ..]: Args) -> Outcome {
    pwritev2(task, [descriptor, vectors, count, u64::MAX, 0, 0])
}

pub fn preadv(task: &mut Task, [descriptor, vectors, count, at, ..]: Args) -> Outcome {
    preadv2(task, [descriptor, vectors, count, offset(at)?, 0, 0])
}

pub fn pwritev(task: &mut Task, [descriptor, vectors, count, at, ..]: Args) -> Outcome {
    pwritev2(task, [descriptor, vectors, count, offset(at)?, 0, 0])
}

pub fn preadv2(task: &mut Task, [descriptor, vectors, count, at, _, flags]: Args) -> Outcome {
    require(flags as i32 == 0, unsupported("preadv2 with flags", EOPNOTSUPP))?;
    let file = task.held_file(descriptor)?;
    let buffers = Buffers::from_vectors(task, vectors, count)?;
    task.read_file(&file, buffers, (at != u64::MAX).then(|| offset(at)).transpose()?)
}

pub fn pwritev2(task: &mut Task, [descriptor, vectors, count, at, _, flags]: Args) -> Outcome {
    if flags as i32 & !(libc::RWF_SYNC | libc::RWF_DSYNC) != 0 {
        return Err(unsupported(format!("pwritev2(flags {flags:#x})"), EOPNOTSUPP));
    }
    let file = task.held_file(descriptor)?;
    let buffers = Buffers::from_vectors(task, vectors, count)?;
    let at = (at != u64::MAX).then(|| offset(at)).transpose()?;
    task.write_file(&file, buffers, at, flags as i32 != 0)
}

pub fn lseek(task: &mut Task, [descriptor, distance, whence, ..]: Args) -> Outcome {
    let file = task.file(descriptor)?;
    require(file.is_seekable(), ESPIPE)?;
    let size = file.inode.size();
    let position = match whence as i32 {
        libc::SEEK_SET..=libc::SEEK_HOLE if matches!(file.inode.kind, Kind::Device(_)) => 0,
        libc::SEEK_SET => distance,
        libc::SEEK_CUR => file.position.get().wrapping_add(distance),
        libc::SEEK_END => size.wrapping_add(distance),
        // A file system may call the whole file data.
        libc::SEEK_DATA | libc::SEEK_HOLE if distance >= size => return Err(ENXIO),
        libc::SEEK_DATA => distance,
        libc::SEEK_HOLE => size,
        _ => return Err(EINVAL),
    };
    file.position.set(offset(position)?);
    Ok(position)
}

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
        return task.finish_write(output, false);
    }
    task.reach_disk(DiskOperation::Read, from.file)?;
    task.reach_disk(DiskOperation::Write, output)?;
    let bytes = from.file.pull(task, from.at, len.min(CHUNK_BYTES))?;
    let copied = match to.file.push(task, to.at, &bytes) {
        Ok(copied) => copied as u64,
        Err(stop) => return Err(task.after_failed_write(to.file, stop, 0)),
    };
    task.note_copy(&bytes[..copied as usize]);
    from.advance(task, copied)?;
    to.advance(task, copied)?;
    task.call.progress = copied;
    task.finish_write(output, false)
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

pub fn fadvise64(task: &mut Task, [descriptor, ..]: Args) -> Outcome {
    require(task.file(descriptor)?.inode.file_type() != libc::S_IFIFO, ESPIPE).map(|()| 0)
}

fn resize(task: &mut Task, inode: &Rc<Inode>, path: &[u8], len: u64) -> Outcome {
    if len > inode.size() {
        task.room_in_file(len - 1)?;
    }
    task.resize_file(inode, path, len).map(|()| 0)
}

pub fn truncate(task: &mut Task, [path, len, ..]: Args) -> Outcome {
    let (len, place) = (offset(len)?, task.walk_at(CURRENT_DIRECTORY, path, Follow::Yes)?);
    let inode = place.existing()?;
    require(!inode.is_directory(), EISDIR)?;
    let contents = inode.contents().ok_or(EINVAL)?;
    task.check_access(&inode, libc::W_OK)?;
    contents.borrow_mut().load(task.cluster.inputs)?;
    resize(task, &inode, &task.path_of(&place), len)
}

pub fn ftruncate(task: &mut Task, [descriptor, len, ..]: Args) -> Outcome {
    let (len, file) = (offset(len)?, task.file(descriptor)?);
    require(file.inode.contents().is_some() && file.can_write(), EINVAL)?;
    resize(task, &file.inode, &file.path, len)
}

pub fn fallocate(task: &mut Task, [descriptor, mode, start, len, ..]: Args) -> Outcome {
    use libc::{FALLOC_FL_KEEP_SIZE as KEEP_SIZE, FALLOC_FL_PUNCH_HOLE, FALLOC_FL_ZERO_RANGE};
    let (file, mode) = (task.file(descriptor)?, mode as i32);
    let end = offset(start)? + offset(len)?;
    require(len > 0, EINVAL)?;
    require(file.can_write(), EBADF)?;
    require(file.inode.file_type() != libc::S_IFIFO, ESPIPE)?;
    file.inode.contents().ok_or(ENODEV)?;
    require(end <= FILE_BYTES_MAX, EFBIG)?;
    match mode & !KEEP_SIZE {
        0 => {}
        FALLOC_FL_PUNCH_HOLE if mode & KEEP_SIZE == 0 => return Err(EOPNOTSUPP),
        FALLOC_FL_PUNCH_HOLE | FALLOC_FL_ZERO_RANGE => task.zero_file(&file, start..end)?,
        _ => return Err(unsupported(format!("fallocate(mode {mode:#x})"), EOPNOTSUPP)),
    }
    let size = file.inode.size();
    if mode & FALLOC_FL_PUNCH_HOLE == 0 {
        task.reserve_room(&file, end)?;
    }
    resize(task, &file.inode, &file.path, if mode & KEEP_SIZE == 0 { size.max(end) } else { size })
}
