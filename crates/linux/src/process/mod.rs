//! Processes and threads, from launch to exit.

pub mod credentials;
mod elf;
pub mod exec;
mod exit;
pub mod fork;
pub mod launch;
pub mod limits;
pub mod rseq;
mod stack;
pub mod timers;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use elsewhen_cpu::Context;

use self::credentials::Credentials;
use self::limits::Limits;
use self::timers::Timer;
use crate::Ending;
use crate::file::descriptors::Descriptors;
use crate::fs::inode::Inode;
use crate::memory::AddressSpace;
use crate::signal::{Actions, AlternateStack, Pending, SignalSet, Trap};
use crate::task::Call;
use crate::wait::TaskId;

/// A process's or a thread's number on its node.
pub type Pid = i32;

/// The kernel plays `init`, as under Compose's `init: true`: it launches programs and reaps orphans.
pub const INIT: Pid = 1;
pub const NAME_BYTES_MAX: usize = 15;

pub struct Process {
    pub pid: Pid,
    pub parent: Pid,
    pub group: Pid,
    pub session: Pid,
    /// Oldest first; empty once it has ended.
    pub threads: Vec<Pid>,
    pub descriptors: Descriptors,
    pub directory: Rc<Inode>,
    /// Set by `chroot`.
    pub root: Option<Rc<Inode>>,
    pub program: Option<Program>,
    pub umask: u32,
    pub credentials: Credentials,
    pub limits: Limits,
    pub settings: Settings,
    pub actions: Actions,
    pub pending: Pending,
    pub timers: BTreeMap<i32, Timer>,
    /// What its parent is sent when it ends.
    pub exit_signal: i32,
    pub parent_death_signal: i32,
    /// Its descendants' orphans become its children.
    pub is_subreaper: bool,
    /// Started by the kernel's caller, who hears of its end.
    pub launched: bool,
    /// As in [`crate::Launch`].
    pub traces_exit: bool,
    pub exit_call_path: Option<u64>,
    /// Its parent sleeps in `vfork` until it ends or runs a program.
    pub holds_parent: bool,
    pub has_run_exec: bool,
    /// The thread that last waited for a record lock, and the process that held it.
    pub awaited_lock_holder: Option<(Pid, TaskId)>,
    pub stopped: bool,
    /// What `wait` has yet to report.
    pub change: Option<Change>,
    /// On the monotonic clock.
    pub started_ns: u64,
    pub processor_ns: u64,
    /// Of the children that it has waited for.
    pub children_processor_ns: u64,
}

#[derive(Clone)]
pub struct Program {
    pub inode: Rc<Inode>,
    pub path: Vec<u8>,
}

/// Inherited switches that programs set and read back.
#[derive(Clone, Copy, Default)]
pub struct Settings {
    pub nice: i32,
    pub policy: i32,
    pub oom_score_adjustment: i32,
    /// `None` is Linux's default.
    pub core_dump_filter: Option<u32>,
    pub no_huge_pages: bool,
    pub undumpable: bool,
    pub no_new_privileges: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Change {
    Ended(Ending),
    Stopped(i32),
    Continued,
}

impl Change {
    /// The `si_code` and `si_status` of `SIGCHLD`.
    pub fn code_and_status(self) -> (i32, i32) {
        match self {
            Self::Ended(Ending::Exited(status)) => (libc::CLD_EXITED, status.into()),
            Self::Ended(Ending::NotLoaded) => (libc::CLD_EXITED, 127),
            Self::Ended(Ending::Signaled(signal)) => (libc::CLD_KILLED, signal.into()),
            Self::Stopped(signal) => (libc::CLD_STOPPED, signal),
            Self::Continued => (libc::CLD_CONTINUED, libc::SIGCONT),
        }
    }

    pub fn wait_status(self) -> i32 {
        match self.code_and_status() {
            (libc::CLD_EXITED, status) => status << 8,
            (libc::CLD_KILLED, signal) => signal,
            (libc::CLD_STOPPED, signal) => signal << 8 | 0x7f,
            _ => 0xffff,
        }
    }
}

impl Process {
    /// The leader of a new session, with no threads or files.
    pub fn new(pid: Pid, directory: Rc<Inode>, started_ns: u64) -> Self {
        Self {
            pid,
            parent: INIT,
            group: pid,
            session: pid,
            threads: Vec::new(),
            descriptors: Descriptors::default(),
            directory,
            root: None,
            program: None,
            umask: 0o022,
            credentials: Credentials::default(),
            limits: Limits::default(),
            settings: Settings::default(),
            actions: Actions::default(),
            pending: Pending::default(),
            timers: BTreeMap::new(),
            exit_signal: libc::SIGCHLD,
            parent_death_signal: 0,
            is_subreaper: false,
            launched: false,
            traces_exit: false,
            exit_call_path: None,
            holds_parent: false,
            has_run_exec: false,
            awaited_lock_holder: None,
            stopped: false,
            change: None,
            started_ns,
            processor_ns: 0,
            children_processor_ns: 0,
        }
    }

    pub fn has_ended(&self) -> bool {
        self.threads.is_empty()
    }
}

pub struct Thread {
    pub pid: Pid,
    pub name: Vec<u8>,
    pub context: Box<Context>,
    pub space: Rc<RefCell<AddressSpace>>,
    /// The system call that it is in the middle of.
    pub call: Option<Box<Call>>,
    pub blocked: SignalSet,
    /// The mask to go back to after a call that set one of its own.
    pub saved_blocked: Option<SignalSet>,
    pub pending: Pending,
    pub alternate_stack: AlternateStack,
    pub last_trap: Trap,
    /// It must look at its signals before it runs guest code.
    pub needs_attention: bool,
    /// Out of the run queue until its process is continued.
    pub parked: bool,
    pub clear_tid_address: u64,
    pub robust_list: u64,
    pub rseq: Option<rseq::Registration>,
    /// A bit for each processor that it may use.
    pub affinity: u8,
    pub processor_ns: u64,
    /// What that was at its last system call.
    pub called_at_ns: u64,
    pub samples: crate::node::spinning::Samples,
}

impl Thread {
    pub fn new(pid: Pid, space: Rc<RefCell<AddressSpace>>) -> Self {
        Self {
            pid,
            name: Vec::new(),
            context: Box::new(Context::new()),
            space,
            call: None,
            blocked: SignalSet::default(),
            saved_blocked: None,
            pending: Pending::default(),
            alternate_stack: AlternateStack::DISABLED,
            last_trap: Trap::default(),
            needs_attention: false,
            parked: false,
            clear_tid_address: 0,
            robust_list: 0,
            rseq: None,
            affinity: (1 << crate::node::identity::PROCESSORS) - 1,
            called_at_ns: 0,
            samples: Default::default(),
            processor_ns: 0,
        }
    }

    pub fn set_name(&mut self, name: &[u8]) {
        self.name = name[..name.len().min(NAME_BYTES_MAX)].to_vec();
    }

    pub fn display_name(&self) -> std::borrow::Cow<'_, str> {
        String::from_utf8_lossy(&self.name)
    }
}
