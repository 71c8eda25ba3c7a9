//! Making what was written durable.

use elsewhen_cpu::Backing;

use super::io::{offset, span};
use super::memory::mapped_pages;
use crate::base::stop::*;
use crate::disk::flush::Scope;
use crate::disk::journal::Integrity;
use crate::fs::inode::Kind;
use crate::fs::open_file::OpenFile;
use crate::process::call::Args;
use crate::task::Task;

pub(super) fn check_syncable(file: &OpenFile, otherwise: Stop) -> Outcome<()> {
    require(matches!(file.inode.kind, Kind::File(_) | Kind::Directory(_)), otherwise)
}

fn sync_file(task: &mut Task, descriptor: u64, integrity: Integrity) -> Outcome {
    let file = task.held_file(descriptor)?;
    check_syncable(&file, EINVAL)?;
    task.flush(Scope::File(&file, 0..u64::MAX, integrity)).map(|()| 0)
}

pub fn fsync(task: &mut Task, [descriptor, ..]: Args) -> Outcome {
    sync_file(task, descriptor, Integrity::File)
}

pub fn fdatasync(task: &mut Task, [descriptor, ..]: Args) -> Outcome {
    sync_file(task, descriptor, Integrity::Data)
}

/// As on Linux it promises nothing, since it neither writes metadata nor empties the disk's cache.
pub fn sync_file_range(task: &mut Task, [descriptor, start, len, flags, ..]: Args) -> Outcome {
    use libc::{SYNC_FILE_RANGE_WAIT_AFTER, SYNC_FILE_RANGE_WAIT_BEFORE, SYNC_FILE_RANGE_WRITE};
    let (file, flags) = (task.file(descriptor)?, flags as u32);
    let known = SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER;
    require(flags & !known == 0, EINVAL)?;
    offset(offset(start)? + offset(len)?)?;
    check_syncable(&file, ESPIPE)?;
    if flags & SYNC_FILE_RANGE_WRITE != 0 {
        task.disk().start_writeback(&file.inode, span(start, len));
    }
    Ok(0)
}

pub fn sync(task: &mut Task, _: Args) -> Outcome {
    task.flush(Scope::Everything).map(|()| 0)
}

pub fn syncfs(task: &mut Task, args @ [descriptor, ..]: Args) -> Outcome {
    task.held_file(descriptor)?;
    sync(task, args)
}

/// The call's progress is the address up to which it has flushed.
pub fn msync(task: &mut Task, [address, len, flags, ..]: Args) -> Outcome {
    let mode = flags as i32 & !libc::MS_INVALIDATE;
    require([0, libc::MS_SYNC, libc::MS_ASYNC].contains(&mode), EINVAL)?;
    let range = mapped_pages(task, address, len)?;
    while mode == libc::MS_SYNC && task.call.progress.max(range.start) < range.end {
        let start = task.call.progress.max(range.start);
        let region = task.space.borrow().region_at(start).expect("checked to be mapped").clone();
        let end = region.end.min(range.end);
        if let (Backing::Shared { offset, .. }, Some(file)) =
            (&region.backing, region.label.shared_file())
        {
            let in_file = |address| offset + (address - region.start);
            task.flush(Scope::File(file, in_file(start)..in_file(end), Integrity::Data))?;
        }
        task.call.progress = end;
    }
    Ok(0)
}
