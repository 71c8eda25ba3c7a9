//! Describes system calls much as strace does. An argument shows the bytes that crossed at its address.

use syscalls::Errno;

use crate::base::id::{NodeId, Pid};
use crate::base::ledger::COPY_BYTES_MAX;
use crate::base::stop::*;
use crate::process::call::{Call, name_of};

/// One byte more tells whether there are others.
const BYTES_SHOWN_MAX: usize = COPY_BYTES_MAX - 1;

/// The calls that take 0 arguments, 1, and so on. The others take 6.
const BY_ARGUMENTS: [&str; 6] = [
    "fork getegid geteuid getgid getpgrp getpid getppid gettid getuid inotify_init munlockall pause \
     rt_sigreturn sched_yield setsid sync vfork",
    "alarm brk chdir chroot close dup epoll_create epoll_create1 eventfd exit exit_group fchdir \
     fdatasync fsync getpgid getsid inotify_init1 mlockall pipe pkey_free rmdir \
     sched_get_priority_max sched_get_priority_min sched_getscheduler set_tid_address setgid setuid \
     shmdt syncfs sysinfo time timer_delete timer_getoverrun times umask uname unlink",
    "access arch_prctl capget capset chmod clock_getres clock_gettime clock_settime clone3 creat dup2 \
     eventfd2 fchmod flock fremovexattr fstat fstatfs ftruncate getcwd getgroups getitimer getpriority \
     getrlimit getrusage gettimeofday inotify_rm_watch kill link listen lremovexattr lstat memfd_create \
     mkdir mlock msgget munlock munmap nanosleep pidfd_open pipe2 pkey_alloc removexattr rename \
     rt_sigpending rt_sigsuspend sched_getparam sched_rr_get_interval sched_setparam set_robust_list \
     setdomainname setgroups sethostname setpgid setregid setreuid setrlimit settimeofday shutdown \
     sigaltstack stat statfs symlink timer_gettime timerfd_create timerfd_gettime tkill truncate utime \
     utimes",
    "accept bind chown close_range connect dup3 execve faccessat fchmodat fchown fcntl flistxattr \
     futimesat get_robust_list getcpu getdents getdents64 getpeername getrandom getresgid getresuid \
     getsockname inotify_add_watch ioctl lchown listxattr llistxattr lseek madvise membarrier mincore \
     mkdirat mknod mlock2 mprotect msgctl msync open poll read readahead readlink readv recvmsg \
     rt_sigqueueinfo sched_getaffinity sched_setaffinity sched_setscheduler semget semop sendmsg \
     setitimer setpriority setresgid setresuid shmat shmctl shmget signalfd socket symlinkat tgkill \
     timer_create unlinkat write writev",
    "accept4 clock_nanosleep epoll_ctl epoll_wait faccessat2 fadvise64 fallocate fchmodat2 fgetxattr \
     getxattr lgetxattr mknodat msgsnd newfstatat openat pidfd_send_signal pkey_mprotect pread64 preadv \
     prlimit64 pwrite64 pwritev readlinkat renameat rseq rt_sigaction rt_sigprocmask rt_sigtimedwait \
     rt_tgsigqueueinfo semctl semtimedop sendfile sendmmsg signalfd4 socketpair sync_file_range tee \
     timer_settime timerfd_settime utimensat wait4",
    "clone execveat fchownat fsetxattr getsockopt linkat lsetxattr mremap msgrcv ppoll prctl recvmmsg \
     renameat2 select setsockopt setxattr statx waitid",
];

/// It is given the time, the node and a line of text.
pub type Tracer = Box<dyn FnMut(u64, NodeId, String)>;

type Copies = [(u64, Vec<u8>)];

fn argument(copies: &Copies, value: u64) -> String {
    let copy = copies.iter().rfind(|copy| copy.0 == value);
    copy.and_then(|copy| text(&copy.1)).unwrap_or_else(|| number(value))
}

/// Structures, which are mostly zeros, are left as their addresses.
fn text(bytes: &[u8]) -> Option<String> {
    let more = if bytes.len() > BYTES_SHOWN_MAX { "..." } else { "" };
    let is_data = 2 * bytes.iter().filter(|&&byte| byte == 0).count() < bytes.len().max(1);
    is_data
        .then(|| format!("\"{}\"{more}", bytes[..bytes.len().min(BYTES_SHOWN_MAX)].escape_ascii()))
}

fn number(value: u64) -> String {
    match value {
        ..0x10_0000 => value.to_string(),
        _ if (-4096..0).contains(&(value as i32)) && matches!(value >> 32, 0 | 0xffff_ffff) => {
            (value as i32).to_string()
        }
        _ => format!("{value:#x}"),
    }
}

pub fn describe(tid: Pid, call: &Call, copies: &Copies, outcome: &Outcome) -> String {
    let (name, args) = (name_of(call.number), call.args);
    let count = BY_ARGUMENTS.iter().position(|names| names.split(' ').any(|it| it == name));
    let mut shown: Vec<_> =
        args[..count.unwrap_or(6)].iter().map(|&it| argument(copies, it)).collect();
    // The buffers of a vector or a message lie behind further pointers.
    if name.ends_with('v') && name != "msgrcv" || name.ends_with("msg") {
        let buffers = copies.iter().filter(|copy| !args.contains(&copy.0));
        shown[1] = format!(
            "[{}]",
            buffers.filter_map(|copy| text(&copy.1)).collect::<Vec<_>>().join(", ")
        );
    }
    let errno = |errno| Errno::new(errno).name().unwrap_or_default();
    let result = match outcome {
        Ok(value) => number(*value),
        Err(Stop::Fail(code)) => format!("-1 {}", errno(*code)),
        Err(Stop::Unsupported(_, code)) => format!("-1 {} (unsupported)", errno(*code)),
        Err(Stop::Wait(_)) => "? (waits)".into(),
        Err(_) => "?".into(),
    };
    format!("[{tid}] {name}({}) = {result}", shown.join(", "))
}
