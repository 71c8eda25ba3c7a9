//! Reading, writing, seeking and resizing.

use std::ops::Range;
use std::rc::Rc;

use crate::api::gaps;
use crate::base::stop::*;
use crate::disk::journal::Integrity;
use crate::file::contents::FILE_BYTES_MAX;
use crate::fs::inode::{Inode, Kind};
use crate::fs::walk::Follow;
use crate::memory::buffers::Buffers;
use crate::process::call::Args;
use crate::task::Task;
use crate::task::paths::CURRENT_DIRECTORY;

pub(super) fn offset(value: u64) -> Outcome {
    require(value as i64 >= 0, EINVAL).map(|()| value)
}

pub fn read(task: &mut Task, [descriptor, buffer, len, ..]: Args) -> Outcome {
    let file = task.held_file(descriptor)?;
    task.read_file(&file, Buffers::one(buffer, len), None)
}

pub fn write(task: &mut Task, [descriptor, buffer, len, ..]: Args) -> Outcome {
    let file = task.held_file(descriptor)?;
    task.write_file(&file, Buffers::one(buffer, len), None, None)
}

pub fn pread64(task: &mut Task, [descriptor, buffer, len, at, ..]: Args) -> Outcome {
    let (at, file) = (offset(at)?, task.held_file(descriptor)?);
    task.read_file(&file, Buffers::one(buffer, len), Some(at))
}

pub fn pwrite64(task: &mut Task, [descriptor, buffer, len, at, ..]: Args) -> Outcome {
    let (at, file) = (offset(at)?, task.held_file(descriptor)?);
    task.write_file(&file, Buffers::one(buffer, len), Some(at), None)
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

/// Some file systems refuse `RWF_NOWAIT`, so callers expect that.
pub(super) fn check_flags(flags: u64) -> Outcome<()> {
    let known = libc::RWF_HIPRI | libc::RWF_SYNC | libc::RWF_DSYNC | libc::RWF_APPEND;
    require(flags as i32 & !known == 0, EOPNOTSUPP)
}

pub fn preadv2(task: &mut Task, [descriptor, vectors, count, at, _, flags]: Args) -> Outcome {
    check_flags(flags)?;
    let file = task.held_file(descriptor)?;
    let buffers = Buffers::from_vectors(&mut task.memory(), vectors, count)?;
    task.read_file(&file, buffers, (at != u64::MAX).then(|| offset(at)).transpose()?)
}

pub fn pwritev2(task: &mut Task, [descriptor, vectors, count, at, _, flags]: Args) -> Outcome {
    check_flags(flags)?;
    let file = task.held_file(descriptor)?;
    let buffers = Buffers::from_vectors(&mut task.memory(), vectors, count)?;
    let at = (at != u64::MAX).then(|| offset(at)).transpose()?;
    let at = if flags as i32 & libc::RWF_APPEND != 0 && file.is_seekable() {
        let end = file.inode.size();
        at.map(|_| end).or_else(|| {
            file.position.set(end);
            None
        })
    } else {
        at
    };
    task.write_file(&file, buffers, at, integrity_of(flags))
}

/// The sync that the flags of `pwritev2` ask for.
pub(super) fn integrity_of(flags: u64) -> Option<Integrity> {
    let asked = [(libc::RWF_SYNC, Integrity::File), (libc::RWF_DSYNC, Integrity::Data)];
    asked.into_iter().find(|(flag, _)| flags as i32 & flag != 0).map(|(_, integrity)| integrity)
}

pub fn lseek(task: &mut Task, [descriptor, distance, whence, ..]: Args) -> Outcome {
    let file = task.file(descriptor)?;
    require(file.is_seekable(), ESPIPE)?;
    let (size, contents) = (file.inode.size(), file.inode.contents().map(|it| it.borrow()));
    let position = match whence as i32 {
        libc::SEEK_SET..=libc::SEEK_HOLE if matches!(file.inode.kind, Kind::Device(_)) => 0,
        libc::SEEK_SET => distance,
        libc::SEEK_CUR => file.position.get().wrapping_add(distance),
        libc::SEEK_END => size.wrapping_add(distance),
        libc::SEEK_DATA | libc::SEEK_HOLE if distance >= size => return Err(ENXIO),
        libc::SEEK_DATA => {
            contents.map_or(Some(distance), |it| it.next_data(distance)).ok_or(ENXIO)?
        }
        libc::SEEK_HOLE => contents.map_or(size, |it| it.next_hole(distance)),
        _ => return Err(EINVAL),
    };
    file.position.set(offset(position)?);
    Ok(position)
}

/// A length of 0 reaches to the end of the file.
pub(super) fn span(start: u64, len: u64) -> Range<u64> {
    start..if len == 0 { u64::MAX } else { start.saturating_add(len) }
}

pub fn fadvise64(task: &mut Task, [descriptor, start, len, advice, ..]: Args) -> Outcome {
    let (file, advice) = (task.file(descriptor)?, advice as i32);
    require(file.inode.file_type() != libc::S_IFIFO, ESPIPE)?;
    require((libc::POSIX_FADV_NORMAL..=libc::POSIX_FADV_NOREUSE).contains(&advice), EINVAL)?;
    let range = span(start, offset(len)?);
    if advice == libc::POSIX_FADV_DONTNEED {
        task.disk().start_writeback(&file.inode, range);
    }
    Ok(0)
}

/// Every file is in the cache already.
pub fn readahead(task: &mut Task, [descriptor, ..]: Args) -> Outcome {
    let file = task.file(descriptor)?;
    require(file.can_read(), EBADF)?;
    require(file.inode.file_type() == libc::S_IFREG, EINVAL).map(|()| 0)
}

fn resize(task: &mut Task, inode: &Rc<Inode>, path: &[u8], len: u64) -> Outcome {
    if len > inode.size() {
        task.room_in_file(len - 1)?;
    }
    task.disk().resize_file(inode, path, len).map(|()| 0)
}

pub fn truncate(task: &mut Task, [path, len, ..]: Args) -> Outcome {
    let (len, place) = (offset(len)?, task.walk_at(CURRENT_DIRECTORY, path, Follow::Yes)?);
    let inode = place.existing()?;
    require(!inode.is_directory(), EISDIR)?;
    let contents = inode.contents().ok_or(EINVAL)?;
    task.check_access(&inode, libc::W_OK)?;
    contents.borrow_mut().load(task.cluster.images.inputs)?;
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
        FALLOC_FL_ZERO_RANGE if !file.inode.is_on_disk() => return Err(EOPNOTSUPP),
        FALLOC_FL_PUNCH_HOLE | FALLOC_FL_ZERO_RANGE => task.disk().zero_file(&file, start..end)?,
        _ => return Err(gaps::FALLOCATE.refuse(mode)),
    }
    let grows = mode & KEEP_SIZE == 0 && end > file.inode.size();
    if grows {
        task.room_in_file(end - 1)?;
    }
    if mode & FALLOC_FL_PUNCH_HOLE == 0 {
        task.disk().allocate(&file, start..end, grows)?;
    }
    Ok(0)
}
