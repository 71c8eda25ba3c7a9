//! The requests that Linux 6.1 would serve in a container and we do not, by their names in C.
//!
//! A handler passes on any request that it does not know. One that is listed here is reported as
//! unsupported. Any other would fail on Linux too, so it only gets the errno.

use crate::base::stop::{Stop, unsupported};

pub struct Gaps {
    call: &'static str,
    errno: i32,
    names: &'static [(u64, &'static str)],
}

impl Gaps {
    pub fn refuse(&self, request: impl TryInto<u64>) -> Stop {
        let (request, errno) = (request.try_into().ok(), Stop::Fail(self.errno));
        match self.names.iter().find(|(number, _)| Some(*number) == request) {
            Some((_, name)) => unsupported(format!("{}({name})", self.call), errno),
            None => errno,
        }
    }
}

/// A name that libc lacks is given its number.
macro_rules! gaps {
    ($call:literal, $errno:ident: $($name:ident $(= $number:literal)?)+) => {
        Gaps {
            call: $call,
            errno: libc::$errno,
            names: &[$((gaps!(@number $name $($number)?), stringify!($name))),+],
        }
    };
    (@number $name:ident) => { libc::$name as u64 };
    (@number $name:ident $number:literal) => { $number };
}

pub const SOCKET_IOCTL: Gaps = gaps!("ioctl", ENOTTY:
    FIOSETOWN = 0x8901 SIOCSPGRP = 0x8902 FIOGETOWN = 0x8903 SIOCGPGRP = 0x8904
    SIOCGSTAMP = 0x8906 SIOCGSTAMPNS = 0x8907 SIOCGARP);

/// What ext4, pipes and the random devices answer. Other file systems' requests fail on ext4 too.
pub const FILE_IOCTL: Gaps = gaps!("ioctl", ENOTTY:
    FIOQSIZE FS_IOC_GETVERSION FS_IOC_SETVERSION FS_IOC_FIEMAP = 0xc020_660b
    FS_IOC_FSSETXATTR = 0x401c_5820 FS_IOC_RESVSP = 0x4030_5828 FS_IOC_RESVSP64 = 0x4030_582a
    FS_IOC_GETFSLABEL = 0x8100_9431 FS_IOC_GETFSMAP = 0xc0c0_583b EXT4_IOC_ALLOC_DA_BLKS = 0x660c
    EXT4_IOC_MOVE_EXT = 0xc028_660f RNDGETENTCNT = 0x8004_5200);

pub const TERMINAL_IOCTL: Gaps = gaps!("ioctl", ENOTTY:
    TCGETA TCSETA TCSETAW TCSETAF TCGETS2 TCSETS2 TCSETSW2 TCSETSF2 TCXONC TIOCEXCL TIOCNXCL
    TIOCGEXCL TIOCSTI TIOCGSOFTCAR TIOCSSOFTCAR TIOCPKT TIOCGPKT TIOCSETD TIOCSBRK TIOCCBRK TIOCSIG
    TIOCGDEV TIOCGLCKTRMIOS);

pub const FCNTL: Gaps = gaps!("fcntl", EINVAL:
    F_SETSIG = 10 F_GETSIG = 11 F_SETOWN_EX = 15 F_GETOWNER_UIDS = 17 F_SETLEASE F_GETLEASE
    F_NOTIFY);

pub const FALLOCATE: Gaps =
    gaps!("fallocate", EOPNOTSUPP: FALLOC_FL_COLLAPSE_RANGE FALLOC_FL_INSERT_RANGE);

pub const PRCTL: Gaps = gaps!("prctl", EINVAL:
    PR_GET_TIMING PR_SET_TIMING PR_GET_TSC PR_SET_TSC PR_SET_SECUREBITS PR_MCE_KILL PR_MCE_KILL_GET
    PR_TASK_PERF_EVENTS_DISABLE PR_TASK_PERF_EVENTS_ENABLE PR_SET_MM PR_GET_TID_ADDRESS
    PR_GET_SPECULATION_CTRL = 52 PR_SET_SPECULATION_CTRL = 53 PR_SET_SYSCALL_USER_DISPATCH = 59);

pub const PTRACE: Gaps = gaps!("ptrace", EIO:
    PTRACE_TRACEME PTRACE_SEIZE PTRACE_INTERRUPT PTRACE_LISTEN PTRACE_KILL PTRACE_PEEKUSER
    PTRACE_POKETEXT PTRACE_POKEDATA PTRACE_POKEUSER PTRACE_SINGLESTEP PTRACE_SYSCALL PTRACE_SYSEMU
    PTRACE_SYSEMU_SINGLESTEP PTRACE_SETREGS PTRACE_SETFPREGS PTRACE_SETREGSET PTRACE_SETOPTIONS
    PTRACE_GETEVENTMSG PTRACE_SETSIGINFO PTRACE_PEEKSIGINFO PTRACE_GETSIGMASK PTRACE_SETSIGMASK
    PTRACE_GET_SYSCALL_INFO PTRACE_GET_RSEQ_CONFIGURATION PTRACE_GET_THREAD_AREA = 25
    PTRACE_ARCH_PRCTL = 30 PTRACE_SINGLEBLOCK = 33);

pub const IPC_CONTROL: Gaps = gaps!("msgctl, semctl or shmctl", EINVAL:
    IPC_INFO MSG_STAT MSG_INFO SHM_STAT = 13 SHM_INFO = 14 SHM_STAT_ANY = 15 SEM_STAT SEM_INFO
    SEM_STAT_ANY);

/// Each is refused where it makes a child that is neither a whole thread nor a whole process.
pub const CLONE: Gaps = gaps!("clone", EINVAL:
    CLONE_FS CLONE_FILES CLONE_SIGHAND CLONE_PTRACE CLONE_VFORK CLONE_PARENT
    CLONE_INTO_CGROUP = 0x2_0000_0000);
