//! Which of the six argument registers a system call reads.
//!
//! The others hold whatever the program last left there, which may differ between processors. So
//! they are cleared before a handler or the digest sees them.

use std::sync::LazyLock;

use syscalls::Sysno;

use super::call::Args;
use crate::platform::{REPORT, STOP_FAULTS};

/// Every call of Linux 6.1, answered or not, by how many arguments it has.
const BY_COUNT: [&str; 7] = [
    "_sysctl afs_syscall create_module epoll_ctl_old epoll_wait_old fork get_kernel_syms \
     get_thread_area getegid geteuid getgid getpgrp getpid getpmsg getppid gettid getuid \
     inotify_init munlockall nfsservctl pause putpmsg query_module restart_syscall rt_sigreturn \
     sched_yield security set_thread_area setsid sync tuxcall uselib vfork vhangup vserver",
    "acct adjtimex alarm brk chdir chroot close dup epoll_create epoll_create1 eventfd exit \
     exit_group fchdir fdatasync fsync getpgid getsid inotify_init1 io_destroy iopl keyctl \
     memfd_secret mlockall mq_unlink personality pipe pkey_free rmdir sched_get_priority_max \
     sched_get_priority_min sched_getscheduler set_tid_address setfsgid setfsuid setgid setuid \
     shmdt swapoff syncfs sysfs sysinfo time timer_delete timer_getoverrun times umask uname \
     unlink unshare userfaultfd",
    "access arch_prctl capget capset chmod clock_adjtime clock_getres clock_gettime clock_settime \
     clone3 creat delete_module dup2 eventfd2 fanotify_init fchmod flock fremovexattr fsopen \
     fstat fstatfs ftruncate getcpu getcwd getgroups getitimer getpriority getrlimit getrusage \
     gettimeofday inotify_rm_watch io_setup io_uring_setup ioprio_get kill landlock_restrict_self \
     link listen lremovexattr lstat membarrier memfd_create mkdir mlock mq_notify msgget munlock \
     munmap nanosleep pidfd_open pipe2 pivot_root pkey_alloc process_mrelease removexattr rename \
     rt_sigpending rt_sigsuspend sched_getparam sched_rr_get_interval sched_setparam \
     set_robust_list setdomainname setgroups sethostname setns setpgid setregid setreuid \
     setrlimit settimeofday shutdown sigaltstack stat statfs swapon symlink timer_gettime \
     timerfd_create timerfd_gettime tkill truncate umount2 ustat utime utimes",
    "accept bind bpf chown close_range connect dup3 execve faccessat fchmodat fchown fcntl \
     finit_module flistxattr fsmount fspick futimesat get_robust_list getdents getdents64 \
     getpeername getrandom getresgid getresuid getsockname init_module inotify_add_watch \
     io_cancel io_submit ioctl ioperm ioprio_set landlock_create_ruleset lchown listxattr \
     llistxattr lookup_dcookie lseek madvise mincore mkdirat mknod mlock2 modify_ldt mprotect \
     mq_getsetattr msgctl msync open open_by_handle_at open_tree pidfd_getfd poll read readahead \
     readlink readv reboot recvmsg rt_sigqueueinfo sched_getaffinity sched_setaffinity \
     sched_setattr sched_setscheduler seccomp semget semop sendmsg set_mempolicy setitimer \
     setpriority setresgid setresuid shmat shmctl shmget signalfd socket symlinkat syslog tgkill \
     timer_create unlinkat write writev",
    "accept4 clock_nanosleep epoll_ctl epoll_wait faccessat2 fadvise64 fallocate fchmodat2 \
     fgetxattr getxattr io_uring_register kexec_load landlock_add_rule lgetxattr migrate_pages \
     mknodat mq_open msgsnd newfstatat openat openat2 pidfd_send_signal pkey_mprotect pread64 \
     preadv prlimit64 ptrace pwrite64 pwritev quotactl quotactl_fd readlinkat renameat \
     request_key rseq rt_sigaction rt_sigprocmask rt_sigtimedwait rt_tgsigqueueinfo sched_getattr \
     semctl semtimedop sendfile sendmmsg set_mempolicy_home_node signalfd4 socketpair \
     sync_file_range tee timer_settime timerfd_settime utimensat vmsplice wait4",
    "add_key clone execveat fanotify_mark fchownat fsconfig fsetxattr futex_waitv get_mempolicy \
     getsockopt io_getevents kcmp kexec_file_load linkat lsetxattr mount mount_setattr move_mount \
     mq_timedreceive mq_timedsend mremap msgrcv name_to_handle_at perf_event_open ppoll prctl \
     process_madvise recvmmsg remap_file_pages renameat2 select setsockopt setxattr statx waitid",
    "copy_file_range epoll_pwait epoll_pwait2 futex io_pgetevents io_uring_enter mbind mmap \
     move_pages preadv2 process_vm_readv process_vm_writev pselect6 pwritev2 recvfrom sendto \
     splice",
];

static COUNTS: LazyLock<[u8; 512]> = LazyLock::new(|| {
    let mut counts = [0; 512];
    for (count, names) in (0..).zip(BY_COUNT) {
        for name in names.split(' ') {
            let call: Sysno = name.parse().expect("the list holds only names of calls");
            counts[call.id() as usize] = count;
        }
    }
    counts
});

/// A bit for each of the first `count` arguments.
const fn first(count: u8) -> u8 {
    (1 << count) - 1
}

/// The bit of argument `index`, if `flags` has any of `wanted`.
fn given(index: u8, flags: u64, wanted: i32) -> u8 {
    u8::from(flags as i32 & wanted != 0) << index
}

/// A bit for each argument that the call reads.
fn used(number: u64, args: &Args) -> u8 {
    const CREATES: i32 = libc::O_CREAT | libc::O_TMPFILE & !libc::O_DIRECTORY;
    let Some(call) = Sysno::new(number as usize) else {
        return match number as u32 {
            REPORT => first(2),
            STOP_FAULTS => first(1),
            _ => 0,
        };
    };
    match call {
        Sysno::futex => of_futex(args[1] as i32 & libc::FUTEX_CMD_MASK),
        Sysno::fcntl => first(count_of_fcntl(args[1] as i32)),
        Sysno::ioctl => first(count_of_ioctl(u64::from(args[1] as u32))),
        Sysno::prctl => first(count_of_prctl(args[0] as i32, args[1])),
        Sysno::semctl => first(count_of_semctl(args[2] as i32)),
        Sysno::ptrace => of_ptrace(args[0] as u32),
        Sysno::open => first(2) | given(2, args[1], CREATES),
        Sysno::openat => first(3) | given(3, args[2], CREATES),
        Sysno::mq_open if args[1] as i32 & libc::O_CREAT == 0 => first(2),
        Sysno::mremap => first(4) | given(4, args[3], libc::MREMAP_FIXED | libc::MREMAP_DONTUNMAP),
        Sysno::clone => {
            first(2)
                | given(2, args[0], libc::CLONE_PARENT_SETTID | libc::CLONE_PIDFD)
                | given(3, args[0], libc::CLONE_CHILD_SETTID | libc::CLONE_CHILD_CLEARTID)
                | given(4, args[0], libc::CLONE_SETTLS)
        }
        // The fifth is the high half of an offset that fits in the fourth.
        Sysno::preadv2 | Sysno::pwritev2 => first(4) | 1 << 5,
        _ => first(COUNTS[number as usize]),
    }
}

fn of_futex(command: i32) -> u8 {
    match command {
        libc::FUTEX_UNLOCK_PI | libc::FUTEX_TRYLOCK_PI => first(2),
        libc::FUTEX_LOCK_PI | libc::FUTEX_LOCK_PI2 => first(2) | 1 << 3,
        libc::FUTEX_WAKE => first(3),
        libc::FUTEX_WAKE_BITSET => first(3) | 1 << 5,
        libc::FUTEX_WAIT => first(4),
        libc::FUTEX_WAIT_BITSET => first(4) | 1 << 5,
        libc::FUTEX_REQUEUE | libc::FUTEX_WAIT_REQUEUE_PI => first(5),
        _ => first(6),
    }
}

fn count_of_fcntl(command: i32) -> u8 {
    use libc::{F_GET_SEALS, F_GETFD, F_GETFL, F_GETLEASE, F_GETOWN, F_GETPIPE_SZ};
    const F_GETSIG: i32 = 11;
    match command {
        F_GETFD | F_GETFL | F_GETOWN | F_GETSIG | F_GETLEASE | F_GETPIPE_SZ | F_GET_SEALS => 2,
        _ => 3,
    }
}

fn count_of_ioctl(request: u64) -> u8 {
    use libc::{FIOCLEX, FIONCLEX, TIOCCBRK, TIOCEXCL, TIOCNOTTY, TIOCNXCL, TIOCSBRK};
    match request {
        FIOCLEX | FIONCLEX | TIOCNOTTY | TIOCEXCL | TIOCNXCL | TIOCSBRK | TIOCCBRK => 2,
        _ => 3,
    }
}

/// Linux requires some options to have zeros after their arguments, so it reads those too.
fn count_of_prctl(option: i32, argument: u64) -> u8 {
    use libc::*;
    match option {
        PR_SET_NO_NEW_PRIVS | PR_GET_NO_NEW_PRIVS | PR_SET_THP_DISABLE | PR_GET_THP_DISABLE
        | PR_CAP_AMBIENT | PR_SET_VMA | PR_SET_MM => 5,
        PR_SET_SECCOMP if argument == u64::from(SECCOMP_MODE_FILTER) => 3,
        PR_SET_PDEATHSIG
        | PR_GET_PDEATHSIG
        | PR_SET_DUMPABLE
        | PR_SET_KEEPCAPS
        | PR_SET_NAME
        | PR_GET_NAME
        | PR_SET_SECCOMP
        | PR_CAPBSET_READ
        | PR_CAPBSET_DROP
        | PR_SET_SECUREBITS
        | PR_SET_TIMERSLACK
        | PR_SET_CHILD_SUBREAPER
        | PR_GET_CHILD_SUBREAPER
        | PR_GET_TID_ADDRESS
        | PR_SET_PTRACER => 2,
        _ => 1,
    }
}

fn count_of_semctl(command: i32) -> u8 {
    match command {
        libc::IPC_RMID | libc::GETVAL | libc::GETPID | libc::GETNCNT | libc::GETZCNT => 3,
        _ => 4,
    }
}

fn of_ptrace(request: u32) -> u8 {
    use libc::*;
    match request {
        PTRACE_TRACEME => first(1),
        PTRACE_ATTACH => first(2),
        PTRACE_CONT | PTRACE_DETACH | PTRACE_GETREGS | PTRACE_GETFPREGS | PTRACE_GETSIGINFO => {
            first(2) | 1 << 3
        }
        _ => first(4),
    }
}

/// The arguments of a call, with zeros for the registers that it does not read.
#[inline]
pub fn from_registers(number: u64, registers: Args) -> Args {
    let used = used(number, &registers);
    std::array::from_fn(|index| if used >> index & 1 != 0 { registers[index] } else { 0 })
}

/// How many arguments a call has, up to the last one that it reads.
pub fn count(number: u64, args: &Args) -> usize {
    (u8::BITS - used(number, args).leading_zeros()) as usize
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::process::call::is_in_linux;

    #[test]
    fn each_call_of_linux_is_listed_once() {
        for call in Sysno::iter().filter(|call| is_in_linux(call.id() as u64)) {
            let names = BY_COUNT.iter().flat_map(|names| names.split(' '));
            assert_eq!(names.filter(|&name| name == call.name()).count(), 1, "{call}");
        }
    }

    #[test]
    fn an_operation_decides_which_registers_count() {
        let of = |call: Sysno, second: i32| {
            from_registers(call.id() as u64, [1, second as u64, 3, 4, 5, 6])[2..].to_vec()
        };
        assert_eq!(of(Sysno::write, 0), [3, 0, 0, 0]);
        assert_eq!(of(Sysno::open, libc::O_DIRECTORY), [0, 0, 0, 0]);
        assert_eq!(of(Sysno::open, libc::O_TMPFILE), [3, 0, 0, 0]);
        assert_eq!(of(Sysno::futex, libc::FUTEX_WAIT_BITSET), [3, 4, 0, 6]);
    }
}
