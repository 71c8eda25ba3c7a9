//! A Linux kernel for a whole cluster, in one host thread, with no host system call behind any
//! guest's.
//!
//! Make a [`Kernel`], [add nodes](Kernel::add_node), [launch](Kernel::launch) programs on them,
//! and call [`Kernel::run`] for one [`Event`] after another. The seed, the inputs and the calls
//! made on the kernel fix everything that happens.
//!
//! Inside, `kernel` chooses the node and `node` the thread that runs next. A running thread is a
//! `Task`, which `syscall` hands to a handler. A handler that cannot finish returns a `Wait`, and
//! runs again from its top when that is over.

mod clock;
mod cluster;
mod disk;
mod file;
mod fs;
mod inspect;
mod ipc;
mod kernel;
mod ledger;
mod memory;
mod node;
mod platform;
mod point;
mod process;
mod refusal;
mod signal;
mod spec;
mod stop;
mod syscall;
mod task;
mod terminal;
mod timespec;
mod wait;

use elsewhen_faults::TriggerEvent;
pub use elsewhen_net::{Impairment, LinkFault, NAME_SERVER};
pub use elsewhen_postmortem::Frame;
pub use inspect::{
    Browser, Direction, Found, Hit, Position, ProcessEntry, ProcessState, Reason, Scan, Steps,
    Target, ThreadState, Tracer,
};
pub use kernel::Kernel;
pub use node::deadlock::Deadlock;
pub use point::Point;
pub use process::Pid;
pub use refusal::{Refusal, RefusalKind};
pub use signal::signal_name;
pub use spec::{Launch, NodeLimits, NodeSpec, Streams, Volume, VolumeSource};
pub use syscall::table::{Support, system_calls};
pub use terminal::{Patience, Screen};

/// Where every node has the `elsewhen` binary.
pub const OWN_PROGRAM_PATH: &str = "/usr/local/bin/elsewhen";
/// Where every node has the library that Antithesis's SDKs load.
pub const LIBRARY_PATH: &str = "/usr/lib/libvoidstar.so";
/// The command that asks for [`Event::QuietWanted`].
pub const STOP_FAULTS_PATH: &str = "/usr/lib/elsewhen/stop-faults";
/// What guests write to a `.jsonl` file in this folder also comes out as [`Event::Appended`].
pub const OUTPUT_FOLDER: &str = "/run/elsewhen";
pub const REPORT_PATH: &str = "/run/elsewhen/sdk.jsonl";
/// This one comes out as [`Stream::History`] instead.
const HISTORY_PATH: &str = "/run/elsewhen/history.jsonl";

/// Nodes are numbered from 0, in the order in which they were added.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(pub usize);

/// The caller's name for a fault, for as long as it holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FaultId(pub usize);

/// Something that a guest wrote and a fault took away.
#[derive(Debug)]
pub struct Loss {
    pub time_ns: u64,
    pub path: String,
    pub what: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stream {
    Output,
    Error,
    History,
    Captured,
    ShellOutput,
    ShellError,
}

/// Who made a write, and through which open file.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Writer {
    pub pid: Pid,
    pub tid: Pid,
    pub file: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    Exited(u8),
    Signaled(u8),
    /// The dynamic loader gave up before the program began, and said why on standard error.
    NotLoaded,
}

#[derive(Debug)]
pub enum Event {
    Wrote {
        node: NodeId,
        stream: Stream,
        bytes: Vec<u8>,
    },
    /// An SDK has sent a message through the library.
    Reported {
        node: NodeId,
        bytes: Vec<u8>,
    },
    /// A guest has written to a `.jsonl` file in [`OUTPUT_FOLDER`].
    Appended {
        node: NodeId,
        writer: Writer,
        bytes: Vec<u8>,
    },
    /// This thread has just closed a cycle of threads that wait for each other's locks.
    Deadlocked {
        node: NodeId,
        tid: Pid,
    },
    /// A guest asks for a time with no faults.
    QuietWanted {
        node: NodeId,
        length_ns: u64,
    },
    /// A program would run on Linux or on another processor, and cannot here.
    Unrunnable {
        node: NodeId,
        description: String,
    },
    /// A process is close to its node's own limit.
    MemoryHigh {
        node: NodeId,
        description: String,
    },
    /// A thread has computed for so long without a system call that the timeline must end.
    Spinning {
        node: NodeId,
        description: String,
        /// It repeats a few states. Otherwise it may yet have finished.
        is_stuck: bool,
    },
    /// A launched process ended, other than through [`Kernel::kill_all`].
    Ended {
        node: NodeId,
        pid: Pid,
        ending: Ending,
        /// A hash of its stack, with [`Launch::traces_exit`].
        call_path: Option<u64>,
    },
    /// Any process died of a fault in its own code.
    Crashed {
        node: NodeId,
        description: String,
        /// The part of the description that is the same whenever this bug strikes.
        signature: String,
        /// A hash of its stack.
        call_path: u64,
        /// Empty without [`Kernel::keep_stacks`].
        stack: Vec<Frame>,
    },
    /// A memory limit has chosen a process to die.
    OutOfMemory {
        node: NodeId,
        /// If not, it passed its node's own limit.
        by_fault: bool,
        description: String,
    },
    /// A thread pause has caught a thread.
    ThreadHeld {
        node: NodeId,
        description: String,
    },
    /// A point that [`Kernel::watch`] asked for has come. Nothing has run since.
    Triggered {
        node: NodeId,
        event: TriggerEvent,
    },
}

/// One step took edges that are new to this host process, or rare.
pub struct NewCode {
    pub node: NodeId,
    pub before: Point,
    pub after: Point,
    /// As [`Kernel::effort`].
    pub edges: Vec<u64>,
}

#[derive(Debug)]
pub enum Progress {
    Event(Event),
    /// The time given to [`Kernel::run`] has come.
    Reached,
    /// The point given to [`Kernel::run`] has come. Pausing changes nothing.
    Paused,
    /// Nothing will ever happen again unless the caller does something.
    Idle,
}

#[derive(Debug, thiserror::Error)]
pub enum KernelError {
    /// What the caller asked for cannot be done with these files.
    #[error("{0}")]
    Refused(String),
    /// The host failed us or a limit of ours was met, so this timeline has no verdict.
    #[error("{0}")]
    Host(String),
}

impl KernelError {
    fn new(doing: &str, stop: stop::Stop) -> Self {
        match stop {
            stop::Stop::Fail(errno) => {
                Self::Refused(format!("{doing}: {}", std::io::Error::from_raw_os_error(errno)))
            }
            stop::Stop::Unsupported(what, _) => {
                Self::Host(format!("{doing}: {what} is not supported"))
            }
            stop::Stop::Host(cause) => Self::Host(cause.into()),
            other => unreachable!("{doing} cannot end in {other:?}"),
        }
    }
}
