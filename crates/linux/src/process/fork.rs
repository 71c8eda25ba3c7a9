//! New threads and new processes.

use std::rc::Rc;

use super::{Pid, Process, Thread};
use crate::fs::inode::Kind;
use crate::memory::AddressSpace;
use crate::stop::*;
use crate::task::Task;
use crate::wait::{ANY, Key, OnSignal};

const THREAD: i32 =
    libc::CLONE_VM | libc::CLONE_FS | libc::CLONE_FILES | libc::CLONE_SIGHAND | libc::CLONE_THREAD;
/// With or without these, a thread is a thread and a process a process.
const OPTIONAL: i32 = libc::CLONE_SETTLS
    | libc::CLONE_PARENT_SETTID
    | libc::CLONE_CHILD_SETTID
    | libc::CLONE_CHILD_CLEARTID
    | libc::CLONE_SYSVSEM
    | libc::CLONE_DETACHED
    | libc::CLONE_UNTRACED;
const CLEAR_HANDLERS: u64 = 1 << 32;

#[derive(Default)]
pub struct CloneRequest {
    pub flags: u64,
    pub exit_signal: i32,
    pub stack_top: u64,
    pub parent_tid_address: u64,
    pub child_tid_address: u64,
    pub tls: u64,
    pub pidfd_address: u64,
}

impl CloneRequest {
    fn has(&self, flag: i32) -> bool {
        self.flags & flag as u64 != 0
    }

    fn check(&self) -> Outcome<()> {
        require(!self.has(libc::CLONE_THREAD) || self.has(libc::CLONE_SIGHAND), EINVAL)?;
        require(!self.has(libc::CLONE_SIGHAND) || self.has(libc::CLONE_VM), EINVAL)?;
        require((0..=crate::signal::SIGNAL_MAX).contains(&self.exit_signal), EINVAL)?;
        let essential = self.flags & !(OPTIONAL as u64 | CLEAR_HANDLERS);
        let other = if self.has(libc::CLONE_THREAD) {
            essential ^ THREAD as u64
        } else {
            essential & !((libc::CLONE_VM | libc::CLONE_VFORK | libc::CLONE_PIDFD) as u64)
        };
        require(other == 0, unsupported(format!("clone(flag {other:#x})"), EINVAL))
    }
}

impl Task<'_, '_> {
    pub fn spawn(&mut self, request: &CloneRequest) -> Outcome {
        if !self.call.resumed {
            request.check()?;
            self.call.progress = self.create_child(request)? as u64;
        }
        let child = self.node.processes.get(&(self.call.progress as Pid));
        if child.is_some_and(|child| child.holds_parent) {
            let keys = vec![(Key::Child(self.process_id()), ANY)];
            return Err(self.wait(keys, None, OnSignal::KeepWaiting));
        }
        Ok(self.call.progress)
    }

    fn create_child(&mut self, request: &CloneRequest) -> Outcome<Pid> {
        let is_thread = request.has(libc::CLONE_THREAD);
        if !is_thread && !AddressSpace::has_room_for_another(self.cluster) {
            return Err(unsupported(crate::refusal::PROCESSES, EAGAIN));
        }
        if !request.has(libc::CLONE_VM) {
            self.claim_memory(AddressSpace::charged_bytes)?;
        }
        require(!self.has_too_many_threads(), EAGAIN)?;
        let tid = self.node.new_pid()?;
        let pid = if is_thread { self.pid } else { tid };
        let space = match request.has(libc::CLONE_VM) {
            true => Rc::clone(&self.space),
            false => self.space.borrow().fork(self.cluster)?.into_shared(),
        };
        if request.has(libc::CLONE_PIDFD) {
            self.write(request.pidfd_address, &(self.free_descriptor(0)? as i32))?;
        }
        // Linux ignores a bad address for either copy of the new number.
        if request.has(libc::CLONE_PARENT_SETTID) {
            let _ = self.write(request.parent_tid_address, &tid);
        }
        if request.has(libc::CLONE_CHILD_SETTID) {
            let _ = space.borrow_mut().memory.write(request.child_tid_address, &tid.to_le_bytes());
        }

        let mut thread = Thread::new(pid, space);
        self.hand_down(&mut thread, request);
        if !is_thread {
            let process = self.child_process(pid, request);
            self.node.processes.insert(pid, process);
        }
        self.node.add_thread(tid, thread);
        if request.has(libc::CLONE_PIDFD) {
            self.open_process(pid, 0)?;
        }
        Ok(tid)
    }

    /// Makes a pidfd.
    pub fn open_process(&mut self, pid: Pid, flags: u64) -> Outcome {
        let process = self.node.task_id(pid);
        self.open_anonymous(libc::O_RDWR, flags | libc::O_CLOEXEC as u64, |_| {
            Kind::Process(process)
        })
    }

    /// `RLIMIT_NPROC`.
    fn has_too_many_threads(&self) -> bool {
        let (user, limit) =
            (self.process().credentials.user.real, self.process().limits.soft(libc::RLIMIT_NPROC));
        let own = self.node.processes.values().filter(|it| it.credentials.user.real == user);
        user != 0
            && limit != u64::MAX
            && own.map(|it| it.threads.len().max(1) as u64).sum::<u64>() >= limit
    }

    fn hand_down(&self, child: &mut Thread, request: &CloneRequest) {
        let parent = self.thread();
        child.name.clone_from(&parent.name);
        child.context.clone_from(&parent.context);
        child.context.rax = 0;
        child.blocked = parent.blocked;
        child.affinity = parent.affinity;
        if request.stack_top != 0 {
            child.context.rsp = request.stack_top;
        }
        if request.has(libc::CLONE_SETTLS) {
            child.context.fs_base = request.tls;
        }
        if request.has(libc::CLONE_CHILD_CLEARTID) {
            child.clear_tid_address = request.child_tid_address;
        }
        if !request.has(libc::CLONE_VM) {
            child.rseq = parent.rseq;
        }
        if !request.has(libc::CLONE_VM) || request.has(libc::CLONE_VFORK) {
            child.alternate_stack = parent.alternate_stack;
        }
    }

    fn child_process(&self, pid: Pid, request: &CloneRequest) -> Process {
        let parent = self.process();
        let mut actions = parent.actions.clone();
        if request.flags & CLEAR_HANDLERS != 0 {
            actions.forget_handlers();
        }
        Process {
            parent: parent.pid,
            group: parent.group,
            session: parent.session,
            descriptors: parent.descriptors.clone(),
            program: parent.program.clone(),
            root: parent.root.clone(),
            umask: parent.umask,
            credentials: parent.credentials.clone(),
            limits: parent.limits.clone(),
            settings: parent.settings,
            actions,
            exit_signal: request.exit_signal,
            holds_parent: request.has(libc::CLONE_VFORK),
            ..Process::new(pid, Rc::clone(&parent.directory), self.node.monotonic_ns())
        }
    }
}

impl crate::node::Node {
    pub fn add_thread(&mut self, tid: Pid, thread: Thread) {
        self.process_mut(thread.pid).threads.push(tid);
        self.threads.insert(tid, thread);
        self.make_runnable(tid);
    }
}
