//! Small settings of a thread or a process.

use crate::process::NAME_BYTES_MAX;
use crate::signal::SIGNAL_MAX;
use crate::stop::*;
use crate::task::{Args, Task};

const ARCH_SET_FS: i32 = 0x1002;
const ARCH_GET_FS: i32 = 0x1003;
const LAST_CAPABILITY: u64 = 40;
const USER_ADDRESS_END: u64 = (1 << 47) - 4096;

pub fn arch_prctl(task: &mut Task, [request, address, ..]: Args) -> Outcome {
    match request as i32 {
        ARCH_SET_FS => {
            require(address < USER_ADDRESS_END, EPERM)?;
            task.thread_mut().context.fs_base = address;
            Ok(0)
        }
        ARCH_GET_FS => task.write(address, &task.thread().context.fs_base.clone()).map(|()| 0),
        request => Err(unsupported(format!("arch_prctl({request:#x})"), EINVAL)),
    }
}

pub fn prctl(task: &mut Task, [option, argument, second, ..]: Args) -> Outcome {
    let settings = task.process().settings;
    match option as i32 {
        libc::PR_SET_NAME => {
            let name = task.read_string(argument, NAME_BYTES_MAX)?;
            task.thread_mut().set_name(&name);
        }
        libc::PR_GET_NAME => {
            let mut name = task.thread().name.clone();
            name.resize(NAME_BYTES_MAX + 1, 0);
            task.write_bytes(argument, &name)?;
        }
        libc::PR_SET_PDEATHSIG => {
            require(argument <= SIGNAL_MAX as u64, EINVAL)?;
            task.process_mut().parent_death_signal = argument as i32;
        }
        libc::PR_GET_PDEATHSIG => {
            let signal = task.process().parent_death_signal;
            task.write(argument, &signal)?;
        }
        libc::PR_SET_DUMPABLE => {
            require(argument <= 1, EINVAL)?;
            task.process_mut().settings.undumpable = argument == 0;
        }
        libc::PR_SET_NO_NEW_PRIVS => {
            require(argument == 1, EINVAL)?;
            task.process_mut().settings.no_new_privileges = true;
        }
        libc::PR_GET_DUMPABLE => return Ok((!settings.undumpable).into()),
        libc::PR_GET_NO_NEW_PRIVS => return Ok(settings.no_new_privileges.into()),
        libc::PR_CAPBSET_READ => return require(argument <= LAST_CAPABILITY, EINVAL).map(|()| 1),
        libc::PR_CAP_AMBIENT if argument == libc::PR_CAP_AMBIENT_IS_SET as u64 => {
            require(second <= LAST_CAPABILITY, EINVAL)?;
        }
        // None of these can be switched on.
        libc::PR_GET_SECUREBITS | libc::PR_GET_KEEPCAPS | libc::PR_GET_SECCOMP => {}
        // As in a kernel built without names for anonymous memory, like Debian's.
        libc::PR_SET_VMA => return Err(EINVAL),
        option => return Err(unsupported(format!("prctl(option {option})"), EINVAL)),
    }
    Ok(0)
}
