//! The requests that any file takes.

use elsewhen_cpu::PAGE_BYTES;

use super::descriptor::set_flags;
use crate::api::gaps;
use crate::base::stop::*;
use crate::fs::inode::{Inode, Kind};
use crate::process::call::Args;
use crate::task::Task;

const FIGETBSZ: u64 = 2;
const FS_IOC_FSGETXATTR: u64 = 0x801c_581f;
const HAS_EXTENTS: usize = 0x8_0000;
const NO_COPY_ON_WRITE: usize = 0x80_0000;

fn inode_flags(inode: &Inode) -> usize {
    if inode.is_on_disk() { HAS_EXTENTS } else { 0 }
}

pub fn ioctl(task: &mut Task, [descriptor, request, argument, ..]: Args) -> Outcome {
    let (file, request) = (task.file(descriptor)?, u64::from(request as u32));
    let count = match (request, &file.inode.kind) {
        (libc::FIOCLEX | libc::FIONCLEX, _) => {
            let (descriptors, wanted) = (&task.process().descriptors, request == libc::FIOCLEX);
            return descriptors.set_close_on_exec(descriptor as i32, wanted).map(|()| 0);
        }
        (libc::FIONBIO | libc::FIOASYNC, _) => {
            let flag = if request == libc::FIONBIO { libc::O_NONBLOCK } else { libc::O_ASYNC };
            let flags = if task.read::<i32>(argument)? != 0 { flag } else { 0 };
            require(flags != libc::O_ASYNC || file.can_signal(), ENOTTY)?;
            return set_flags(task, &file, flag, flags);
        }
        (_, Kind::Terminal(terminal, side)) => {
            return super::terminal::ioctl(task, terminal, *side, request, argument);
        }
        (libc::FIONREAD, Kind::Inotify(inotify)) => inotify.queued_bytes(),
        (libc::FIONREAD, Kind::Pipe(pipe)) => pipe.len(),
        (libc::FIONREAD, Kind::Input | Kind::Output(_)) => 0,
        (libc::FIONREAD, Kind::File(_)) => {
            file.inode.size().wrapping_sub(file.position.get()) as usize
        }
        (FIGETBSZ, _) => PAGE_BYTES as usize,
        (libc::FS_IOC_GETFLAGS, Kind::File(_) | Kind::Directory(_)) => inode_flags(&file.inode),
        (libc::FS_IOC_SETFLAGS, Kind::File(_) | Kind::Directory(_)) => {
            let changed = task.read::<u32>(argument)? as usize ^ inode_flags(&file.inode);
            // ext4 has no copies on write to turn off.
            require(changed & NO_COPY_ON_WRITE == 0, EOPNOTSUPP)?;
            let refusal = unsupported("a change of a file's flags, as by chattr", EOPNOTSUPP);
            return require(changed == 0, refusal).map(|()| 0);
        }
        (FS_IOC_FSGETXATTR, Kind::File(_) | Kind::Directory(_)) => {
            return task.write(argument, &[0_u32; 7]).map(|()| 0);
        }
        // As on ext4, which cannot share blocks between files.
        (libc::FICLONE | libc::FICLONERANGE, _) => return Err(EOPNOTSUPP),
        (_, Kind::Socket(socket)) => {
            return super::socket_ioctl::ioctl(task, *socket, request, argument);
        }
        _ => return Err(gaps::FILE_IOCTL.refuse(request)),
    };
    task.write(argument, &(count as i32)).map(|()| 0)
}
