//! Small settings of a thread or a process.

use super::system::{PER_LINUX32, UNAME26};
use crate::api::gaps;
use crate::base::stop::*;
use crate::process::call::Args;
use crate::process::thread::{NAME_BYTES_MAX, TIMER_SLACK_NS};
use crate::signal::SIGNAL_MAX;
use crate::task::Task;

const ARCH_SET_GS: i32 = 0x1001;
const ARCH_SET_FS: i32 = 0x1002;
const ARCH_GET_FS: i32 = 0x1003;
const ARCH_GET_GS: i32 = 0x1004;
const ARCH_GET_CPUID: i32 = 0x1011;
const ARCH_SET_CPUID: i32 = 0x1012;
const ARCH_GET_XCOMP_SUPP: i32 = 0x1021;
const ARCH_GET_XCOMP_PERM: i32 = 0x1022;
const ARCH_REQ_XCOMP_PERM: i32 = 0x1023;
const ARCH_MAP_VDSO_64: i32 = 0x2003;
/// x87, SSE and AVX.
const SAVED_FEATURES: u64 = 7;
const USER_ADDRESS_END: u64 = (1 << 47) - 4096;

pub fn arch_prctl(task: &mut Task, [request, address, ..]: Args) -> Outcome {
    match request as i32 {
        ARCH_SET_FS => {
            require(address < USER_ADDRESS_END, EPERM)?;
            task.thread_mut().context.fs_base = address;
            Ok(0)
        }
        ARCH_GET_FS => task.write(address, &task.thread().context.fs_base.clone()).map(|()| 0),
        ARCH_GET_GS => task.write(address, &0_u64).map(|()| 0),
        ARCH_SET_GS => {
            require(address == 0, unsupported("arch_prctl(ARCH_SET_GS)", EINVAL)).map(|()| 0)
        }
        // The processor cannot make `cpuid` fault, and has no features to ask permission for.
        ARCH_GET_CPUID => Ok(1),
        ARCH_SET_CPUID => Err(ENODEV),
        ARCH_GET_XCOMP_SUPP | ARCH_GET_XCOMP_PERM => {
            task.write(address, &SAVED_FEATURES).map(|()| 0)
        }
        ARCH_REQ_XCOMP_PERM => Err(EOPNOTSUPP),
        ARCH_MAP_VDSO_64 => Err(unsupported("arch_prctl(ARCH_MAP_VDSO_64)", EINVAL)),
        _ => Err(EINVAL),
    }
}

pub fn prctl(task: &mut Task, args @ [option, argument, ..]: Args) -> Outcome {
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
            require(args[1..5] == [1, 0, 0, 0], EINVAL)?;
            task.process_mut().settings.no_new_privileges = true;
        }
        libc::PR_GET_DUMPABLE => return Ok((!settings.undumpable).into()),
        libc::PR_GET_NO_NEW_PRIVS => return Ok(settings.no_new_privileges.into()),
        libc::PR_SET_CHILD_SUBREAPER => task.process_mut().is_subreaper = argument != 0,
        libc::PR_GET_CHILD_SUBREAPER => {
            task.write(argument, &i32::from(task.process().is_subreaper))?;
        }
        libc::PR_SET_THP_DISABLE => task.process_mut().settings.no_huge_pages = argument != 0,
        libc::PR_GET_THP_DISABLE => return Ok(settings.no_huge_pages.into()),
        libc::PR_GET_KEEPCAPS
        | libc::PR_SET_KEEPCAPS
        | libc::PR_GET_SECUREBITS
        | libc::PR_CAPBSET_READ
        | libc::PR_CAPBSET_DROP
        | libc::PR_CAP_AMBIENT => {
            return super::user::control_capabilities(task, args);
        }
        libc::PR_GET_TIMERSLACK => return Ok(task.thread().hints.timer_slack_ns),
        libc::PR_SET_TIMERSLACK => {
            let slack_ns = if argument == 0 { TIMER_SLACK_NS } else { argument };
            task.thread_mut().hints.timer_slack_ns = slack_ns;
        }
        libc::PR_GET_SECCOMP => return Ok(task.thread().seccomp.mode().into()),
        libc::PR_SET_SECCOMP => return super::seccomp::set_mode(task, argument, args[2]),
        // Yama lets any process trace another of its user, as on Debian, so this adds nothing.
        libc::PR_SET_PTRACER => {
            let is_nobody_or_anybody = matches!(argument as i32, -1 | 0);
            require(is_nobody_or_anybody || task.process_or_own(argument).is_ok(), EINVAL)?;
        }
        option => return Err(gaps::PRCTL.refuse(option)),
    }
    Ok(0)
}

/// The domains and flags that Docker's default profile allows change only what `uname` says.
pub fn personality(task: &mut Task, [wanted, ..]: Args) -> Outcome {
    let (wanted, old) = (wanted as u32, task.process().settings.personality);
    if wanted != u32::MAX {
        require(wanted & !(PER_LINUX32 | UNAME26) == 0, EPERM)?;
        task.process_mut().settings.personality = wanted;
    }
    Ok(old.into())
}
