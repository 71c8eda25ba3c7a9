//! The calls of inotify.

use std::rc::Rc;

use crate::base::stop::*;
use crate::file::inotify::Inotify;
use crate::fs::inode::Kind;
use crate::fs::walk::Follow;
use crate::process::call::Args;
use crate::task::Task;
use crate::task::paths::CURRENT_DIRECTORY;

const KNOWN_BITS: u32 = libc::IN_ALL_EVENTS
    | libc::IN_UNMOUNT
    | libc::IN_Q_OVERFLOW
    | libc::IN_IGNORED
    | libc::IN_ONLYDIR
    | libc::IN_DONT_FOLLOW
    | libc::IN_EXCL_UNLINK
    | libc::IN_MASK_CREATE
    | libc::IN_MASK_ADD
    | libc::IN_ISDIR
    | libc::IN_ONESHOT;

pub fn inotify_init1(task: &mut Task, [flags, ..]: Args) -> Outcome {
    task.open_anonymous(libc::O_RDONLY, flags, |id| Kind::Inotify(Rc::new(Inotify::new(id))))
}

fn inotify(task: &Task, descriptor: u64) -> Outcome<Rc<Inotify>> {
    match &task.file(descriptor)?.inode.kind {
        Kind::Inotify(inotify) => Ok(Rc::clone(inotify)),
        _ => Err(EINVAL),
    }
}

pub fn inotify_add_watch(task: &mut Task, [descriptor, path, mask, ..]: Args) -> Outcome {
    let has = |bits: u32| mask as u32 & bits == bits;
    require(mask as u32 != 0 && !has(libc::IN_MASK_ADD | libc::IN_MASK_CREATE), EINVAL)?;
    require(mask as u32 & !KNOWN_BITS == 0, EINVAL)?;
    let owner = inotify(task, descriptor)?;
    let follow = Follow::unless(has(libc::IN_DONT_FOLLOW));
    let inode = task.walk_at(CURRENT_DIRECTORY, path, follow)?.existing()?;
    require(inode.is_directory() || !has(libc::IN_ONLYDIR), ENOTDIR)?;
    task.check_access(&inode, libc::R_OK)?;
    Ok(task.cluster.watches.add(&owner, &inode, mask as u32)? as u64)
}

pub fn inotify_rm_watch(task: &mut Task, [descriptor, number, ..]: Args) -> Outcome {
    let (owner, cluster) = (inotify(task, descriptor)?, &mut *task.cluster);
    let found = cluster.watches.remove(&mut cluster.waits, &owner, Some(number as i32));
    require(found, EINVAL).map(|()| 0)
}
