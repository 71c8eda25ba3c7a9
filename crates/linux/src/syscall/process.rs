//! Starting, ending and grouping processes.

use std::rc::Rc;

use crate::api::event::Ending;
use crate::base::id::Pid;
use crate::base::stop::*;
use crate::fs::generated::ProcDirectory;
use crate::fs::inode::Kind;
use crate::fs::walk::Follow;
use crate::lifecycle::exec::{Command, exec, find_program};
use crate::lifecycle::exit::{exit_process, report_unrunnable};
use crate::lifecycle::fork::{CloneRequest, open_process, spawn};
use crate::process::Program;
use crate::process::call::Args;
use crate::procfs;
use crate::task::Task;

const STRING_BYTES_MAX: usize = 128 << 10;
const ARGUMENT_BYTES_MAX: usize = 2 << 20;
const LOADER_FAILURE: u8 = 127;

/// The process of a pidfd, or of a folder in /proc.
pub(super) fn process_behind(task: &Task, descriptor: u64) -> Outcome<Pid> {
    let inode = &task.file(descriptor)?.inode;
    match (&inode.kind, procfs::generated(inode)) {
        (Kind::Process(process), _) if process.node == task.node.id => Ok(process.id),
        (_, Some(ProcDirectory::Task(pid))) => Ok(pid),
        _ => Err(EBADF),
    }
}

pub fn pidfd_open(task: &mut Task, [pid, flags, ..]: Args) -> Outcome {
    require(flags as i32 & !libc::O_NONBLOCK == 0 && pid as Pid > 0, EINVAL)?;
    require(task.node.process_of(pid as Pid)?.pid == pid as Pid, EINVAL)?;
    open_process(task, pid as Pid, flags)
}

pub fn clone(task: &mut Task, args: Args) -> Outcome {
    let [flags, stack_top, parent_tid_address, child_tid_address, tls, _] = args;
    let (flags, exit_signal) = (flags & 0xffff_ff00, flags as i32 & libc::CSIGNAL);
    spawn(
        task,
        &CloneRequest {
            flags,
            exit_signal,
            stack_top,
            parent_tid_address,
            child_tid_address,
            tls,
            pidfd_address: parent_tid_address,
        },
    )
}

pub fn clone3(task: &mut Task, [address, len, ..]: Args) -> Outcome {
    require(len >= 64, EINVAL)?;
    require(len <= 4096, E2BIG)?;
    if task.call.resumed {
        return spawn(task, &CloneRequest::default());
    }
    let fields = task.read_array::<u64>(address, len as usize / 8)?;
    let Some((
        &[
            flags,
            pidfd_address,
            child_tid_address,
            parent_tid_address,
            signal,
            stack,
            stack_len,
            tls,
        ],
        later,
    )) = fields.split_first_chunk()
    else {
        return Err(EINVAL);
    };
    require(
        later.iter().all(|&field| field == 0),
        unsupported("clone3(set_tid or cgroup)", EINVAL),
    )?;
    require((stack == 0) == (stack_len == 0), EINVAL)?;
    let (exit_signal, stack_top) =
        (signal.try_into().map_err(|_| EINVAL)?, stack.wrapping_add(stack_len));
    spawn(
        task,
        &CloneRequest {
            flags,
            exit_signal,
            stack_top,
            parent_tid_address,
            child_tid_address,
            tls,
            pidfd_address,
        },
    )
}

pub fn fork(task: &mut Task, _: Args) -> Outcome {
    spawn(task, &CloneRequest { exit_signal: libc::SIGCHLD, ..CloneRequest::default() })
}

pub fn vfork(task: &mut Task, _: Args) -> Outcome {
    clone(task, [(libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD) as u64, 0, 0, 0, 0, 0])
}

fn read_strings(task: &mut Task, mut address: u64, room: &mut usize) -> Outcome<Vec<Vec<u8>>> {
    let mut strings = Vec::new();
    while let Some(pointer @ 1..) = task.read_if_given::<u64>(address)? {
        let text = task.read_string(pointer, STRING_BYTES_MAX)?;
        require(text.len() < STRING_BYTES_MAX, E2BIG)?;
        *room = room.checked_sub(text.len() + 1 + size_of::<u64>()).ok_or(E2BIG)?;
        strings.push(text);
        address += size_of::<u64>() as u64;
    }
    Ok(strings)
}

pub fn execveat(
    task: &mut Task,
    [directory, path, arguments, environment, flags, _]: Args,
) -> Outcome {
    let (mut path, flags) = (task.read_path(path)?, flags as i32);
    require(flags & !(libc::AT_EMPTY_PATH | libc::AT_SYMLINK_NOFOLLOW) == 0, EINVAL)?;
    let program = if path.is_empty() && flags & libc::AT_EMPTY_PATH != 0 {
        let file = task.any_file(directory)?;
        Program { inode: Rc::clone(&file.inode), path: file.path.clone() }
    } else {
        find_program(
            task,
            directory,
            &path,
            Follow::unless(flags & libc::AT_SYMLINK_NOFOLLOW != 0),
        )?
    };
    if directory as i32 != libc::AT_FDCWD && !path.starts_with(b"/") {
        let separator = if path.is_empty() { "" } else { "/" };
        path.splice(..0, format!("/dev/fd/{}{separator}", directory as i32).bytes());
    }
    let mut room = ARGUMENT_BYTES_MAX;
    let mut arguments = read_strings(task, arguments, &mut room)?;
    let environment = read_strings(task, environment, &mut room)?;
    if arguments.is_empty() {
        arguments.push(Vec::new());
    }
    let name = String::from_utf8_lossy(&path).into_owned();
    let Err(failure) = exec(task, Command { program, path, arguments, environment }) else {
        return Err(Stop::Diverted);
    };
    if let Stop::Unsupported(what, _) = &failure.stop {
        report_unrunnable(task, format!("cannot run {name:?}: {what} is not supported"));
    }
    Err(failure.stop)
}

pub fn exit_group(task: &mut Task, [status, ..]: Args) -> Outcome {
    let in_loader = task.space.borrow().loader.contains(&task.thread().context.rip);
    let not_loaded = in_loader && status as u8 == LOADER_FAILURE;
    Err(exit_process(
        task,
        if not_loaded { Ending::NotLoaded } else { Ending::Exited(status as u8) },
    ))
}

pub fn setpgid(task: &mut Task, [pid, group, ..]: Args) -> Outcome {
    require(group as Pid >= 0, EINVAL)?;
    let (target, session) = (task.process_or_own(pid)?, task.process().session);
    let (pid, group) = (target.pid, if group as Pid == 0 { target.pid } else { group as Pid });
    require(pid == task.pid || target.parent == task.pid, ESRCH)?;
    require(target.session == session, EPERM)?;
    require(pid == task.pid || !target.has_run_exec, EACCES)?;
    let mut others = task.node.processes.values();
    let exists = others.any(|other| other.group == group && other.session == session);
    require(target.session != pid && (group == pid || exists), EPERM)?;
    task.node.process_mut(pid).group = group;
    Ok(0)
}

pub fn setsid(task: &mut Task, _: Args) -> Outcome {
    let pid = task.pid;
    require(task.node.processes.values().all(|process| process.group != pid), EPERM)?;
    let process = task.process_mut();
    (process.group, process.session) = (pid, pid);
    Ok(pid as u64)
}
