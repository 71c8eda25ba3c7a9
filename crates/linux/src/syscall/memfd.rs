//! Files in memory that have no name, and their seals.

use std::cell::RefCell;
use std::rc::Rc;

use elsewhen_cpu::ADDRESS_LIMIT;

use super::open::LARGE_FILE;
use crate::base::stop::*;
use crate::file::contents::Contents;
use crate::file::seals::Seals;
use crate::fs::inode::{ANONYMOUS_DEVICE, Kind};
use crate::fs::open_file::OpenFile;
use crate::process::call::Args;
use crate::task::Task;

const NAME_BYTES_MAX: usize = 249;

pub fn memfd_create(task: &mut Task, [name, flags, ..]: Args) -> Outcome {
    let flags = flags as u32;
    require(flags & libc::MFD_HUGETLB == 0, unsupported("memfd_create(MFD_HUGETLB)", EINVAL))?;
    require(flags & !(libc::MFD_CLOEXEC | libc::MFD_ALLOW_SEALING) == 0, EINVAL)?;
    let name = task.read_string(name, NAME_BYTES_MAX + 1)?;
    require(name.len() <= NAME_BYTES_MAX, EINVAL)?;
    let mut contents = Contents::default();
    if flags & libc::MFD_ALLOW_SEALING != 0 {
        contents.seals = Seals(0);
    }
    let inode = task.new_inode(ANONYMOUS_DEVICE, 0o777, |_| Kind::File(contents.into()));
    inode.change(task.timestamp_ns(), |attributes| attributes.links = 0);
    let path = [b"/memfd:", &name[..], b" (deleted)"].concat();
    let file = task.cluster.open(inode, path, libc::O_RDWR | LARGE_FILE);
    task.install_from(0, file, flags & libc::MFD_CLOEXEC != 0)
}

fn sealable(file: &OpenFile) -> Outcome<&RefCell<Contents>> {
    file.inode.contents().filter(|_| !file.inode.is_on_disk()).ok_or(EINVAL)
}

pub fn get_seals(file: &OpenFile) -> Outcome {
    Ok(sealable(file)?.borrow().seals.0 as u64)
}

pub fn add_seals(task: &Task, file: &OpenFile, more: i32) -> Outcome {
    require(file.can_write(), EPERM)?;
    let mut contents = sealable(file)?.borrow_mut();
    let seals = contents.seals.with(more)?;
    require(more & libc::F_SEAL_WRITE == 0 || !may_be_stored_to(task, file), EBUSY)?;
    contents.seals = seals;
    Ok(0)
}

/// Whether any process has a shared mapping of the file that is writable, or could be made so.
fn may_be_stored_to(task: &Task, file: &OpenFile) -> bool {
    let mut threads = task.node.processes.values().filter_map(|process| process.threads.first());
    threads.any(|tid| {
        let space = task.node.threads[tid].space.borrow();
        let mut mapped =
            space.memory.regions(0..ADDRESS_LIMIT).filter_map(|it| it.label.shared_file());
        mapped.any(|mapped| mapped.inode.id == file.inode.id && mapped.can_write())
    })
}

/// What a new shared mapping keeps open. Under a seal that is read-only, so that `mprotect` cannot
/// make the mapping writable later.
pub fn file_to_share(task: &mut Task, file: Rc<OpenFile>, writes: bool) -> Outcome<Rc<OpenFile>> {
    if file.inode.contents().is_none_or(|it| it.borrow().seals.check_write().is_ok()) {
        return Ok(file);
    }
    require(!writes, EPERM)?;
    Ok(task.cluster.open(Rc::clone(&file.inode), file.path.clone(), libc::O_RDONLY))
}
