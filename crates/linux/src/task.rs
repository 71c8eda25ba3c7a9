//! A thread's view of the kernel while it runs: what every handler is given.

use std::cell::RefCell;
use std::rc::Rc;

use rand::Rng;

use crate::cluster::Cluster;
use crate::disk::Flush;
use crate::file::OpenFile;
use crate::memory::AddressSpace;
use crate::node::Node;
use crate::process::{Pid, Process, Thread};
use crate::stop::*;
use crate::wait::{Key, NEVER_NS, OnSignal, TaskId, Wait};

/// Linux lets a sleep run this much over, to batch wake-ups.
const TIMER_SLACK_NS: std::ops::Range<u64> = 45_000..55_000;

pub type Args = [u64; 6];

/// What a system call remembers between its attempts.
#[derive(Default)]
pub struct Call {
    pub number: u64,
    pub args: Args,
    /// On the monotonic clock.
    pub started_ns: u64,
    /// This is not the first attempt.
    pub resumed: bool,
    /// One of the keys ended the last wait, rather than its deadline or a signal.
    pub woken: bool,
    /// Bytes already moved, or whatever else the handler has already done.
    pub progress: u64,
    /// The messages of a batch that have already moved.
    pub messages_done: u64,
    /// A call keeps its file even if another thread closes the descriptor.
    pub file: Option<Rc<OpenFile>>,
    /// Whose file lock it waits for.
    pub lock_holder: Option<crate::fs::locks::Owner>,
    pub flush: Option<Flush>,
}

pub struct Task<'run, 'host> {
    pub cluster: &'run mut Cluster<'host>,
    pub node: &'run mut Node,
    pub pid: Pid,
    pub tid: Pid,
    pub space: Rc<RefCell<AddressSpace>>,
    pub call: Call,
}

impl<'run, 'host> Task<'run, 'host> {
    pub fn new(cluster: &'run mut Cluster<'host>, node: &'run mut Node, tid: Pid) -> Self {
        let thread = &node.threads[&tid];
        let (pid, space) = (thread.pid, Rc::clone(&thread.space));
        Self { cluster, node, pid, tid, space, call: Call::default() }
    }

    pub fn thread(&self) -> &Thread {
        &self.node.threads[&self.tid]
    }

    pub fn thread_mut(&mut self) -> &mut Thread {
        self.node.threads.get_mut(&self.tid).expect("a task's thread exists")
    }

    pub fn process(&self) -> &Process {
        &self.node.processes[&self.pid]
    }

    pub fn process_mut(&mut self) -> &mut Process {
        self.node.processes.get_mut(&self.pid).expect("a task's process exists")
    }

    pub fn process_id(&self) -> TaskId {
        self.node.task_id(self.pid)
    }

    pub fn now_ns(&self) -> u64 {
        self.node.time_ns
    }

    /// The open file behind a descriptor, even one opened with `O_PATH`.
    pub fn any_file(&self, descriptor: u64) -> Outcome<Rc<OpenFile>> {
        self.process().descriptors.file(descriptor as i32).cloned()
    }

    pub fn file(&self, descriptor: u64) -> Outcome<Rc<OpenFile>> {
        let file = self.any_file(descriptor)?;
        require(!file.has_flag(libc::O_PATH), EBADF)?;
        Ok(file)
    }

    /// The file of a call that may wait: the same one at each attempt.
    pub fn held_file(&mut self, descriptor: u64) -> Outcome<Rc<OpenFile>> {
        if let Some(file) = &self.call.file {
            return Ok(Rc::clone(file));
        }
        let file = self.file(descriptor)?;
        self.call.file = Some(Rc::clone(&file));
        Ok(file)
    }

    /// The monotonic reading at which a timeout, counted from the call's first attempt, runs out.
    pub fn deadline_after(&self, timeout_ns: u64) -> u64 {
        self.call.started_ns.saturating_add(timeout_ns)
    }

    pub fn is_past(&self, deadline_ns: Option<u64>) -> bool {
        deadline_ns.is_some_and(|due_ns| due_ns <= self.node.monotonic_ns())
    }

    pub fn wait(
        &mut self,
        keys: Vec<(Key, u32)>,
        deadline_ns: Option<u64>,
        on_signal: OnSignal,
    ) -> Stop {
        let deadline_ns = deadline_ns
            .filter(|&due_ns| due_ns < NEVER_NS)
            .map(|due_ns| self.node.clocks.time_of(due_ns))
            .map(|due_ns| due_ns + self.node.schedule.random_range(TIMER_SLACK_NS));
        Stop::Wait(Box::new(Wait { keys, deadline_ns, on_signal }))
    }

    /// The usual wait: for one thing, without a deadline, restarted after a signal.
    pub fn wait_for(&mut self, key: Key, events: u32) -> Stop {
        self.wait(vec![(key, events)], None, OnSignal::Restart)
    }
}
