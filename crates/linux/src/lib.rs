//! A Linux kernel for a whole cluster, in one host thread, with no host system call behind any
//! guest's.
//!
//! Make a [`Kernel`], [add nodes](Kernel::add_node), [launch](Kernel::launch) programs on them,
//! and call [`Kernel::run`] for one [`Event`] after another. The seed, the inputs and the calls
//! made on the kernel fix everything that happens.
//!
//! A running thread is a `Task`, which `syscall` hands to a handler. A handler that cannot finish
//! returns a `Wait`, and runs again from its top when that is over.
//!
//! Each module below uses only those before it, and tests/layers.rs keeps it so.

// What all of the kernel is made of.
mod base;

mod api;

// Objects that know of no thread, and so can be tested alone.
mod signal;

mod seccomp;

mod file;

mod fs;

mod memory;

mod disk;

mod ipc;

mod loader;

mod platform;

// The state of processes, of the cluster and of each node.
mod process;

mod cluster;

mod node;

mod procfs;

mod rootfs;

// What a running thread does.
mod task;

mod lifecycle;

mod delivery;

mod syscall;

// What runs threads, and watches them.
mod sites;

mod recorder;

mod inspect;

mod run;

mod kernel;

pub use api::error::KernelError;
pub use api::event::{Ending, Event, Loss, NewCode, Progress, Stream, Writer};
pub use api::paths::{
    LIBRARY_PATH, OUTPUT_FOLDER, OWN_PROGRAM_PATH, REPORT_PATH, STOP_FAULTS_PATH,
};
pub use api::point::Point;
pub use api::record::{Actor, Preemption, Race, Record, RecordedCall, StackId, ThreadSketch, Verb};
pub use api::refusal::{Refusal, RefusalKind};
pub use api::site::{HoldPoint, InTest, Occurrence, SiteKind};
pub use api::spec::{
    InjectedFile, Launch, Namespaces, NodeLimits, NodeSpec, Streams, Tmpfs, Volume, VolumeSource,
};
pub use base::id::{FaultId, NodeId, Pid};
pub use elsewhen_net::{Impairment, LinkFault, NAME_SERVER, Zone, host::HostSpec};
pub use elsewhen_postmortem::{Branching, Frame, demangle};
pub use file::terminal::console::{Patience, Screen};
pub use inspect::files::{Browser, Found};
pub use inspect::notes::{Notes, Start};
pub use inspect::processes::{ProcessEntry, ProcessState, ThreadState};
pub use inspect::scan::{Direction, Hit, Position, Reason, Scan, Steps, Target};
pub use inspect::trace::Tracer;
pub use kernel::Kernel;
pub use node::deadlock::Deadlock;
pub use signal::signal_name;
pub use sites::is_plumbing;
pub use syscall::table::{Support, system_calls};
