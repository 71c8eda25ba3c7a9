//! Threads that another guest traces. Each stops before it takes a signal, until its tracer says
//! what becomes of that.

use std::collections::BTreeMap;

use super::Node;
use crate::api::event::Ending;
use crate::base::id::Pid;
use crate::base::wait::{ANY, Key, Waits};
use crate::process::Change;
use crate::signal::SignalInfo;

/// By thread. One that has ended stays until its tracer has waited for it.
pub type Tracees = BTreeMap<Pid, Tracee>;

pub struct Tracee {
    /// The process that traces it.
    pub tracer: Pid,
    /// Its own process.
    pub pid: Pid,
    /// The signal at which it has stopped.
    pub stopped_at: Option<SignalInfo>,
    /// The signal that its tracer has let through, which it takes before any other.
    pub passed: Option<i32>,
    /// What `wait` has yet to tell the tracer.
    pub change: Option<Change>,
}

impl Tracee {
    pub fn new(tracer: Pid, pid: Pid) -> Self {
        Self { tracer, pid, stopped_at: None, passed: None, change: None }
    }
}

impl Node {
    /// Notes that a tracee has stopped or ended, and tells its tracer.
    pub fn tell_tracer(&mut self, waits: &mut Waits, tid: Pid, change: Change) {
        let tracee = self.tracees.get_mut(&tid).expect("the caller knows that it is traced");
        tracee.change = Some(change);
        let (tracer, pid) = (tracee.tracer, tracee.pid);
        let action = self.processes[&tracer].actions.get(libc::SIGCHLD);
        if matches!(change, Change::Ended(_)) || !action.has(libc::SA_NOCLDSTOP) {
            let mut info = self.processes[&pid].info_for_parent(libc::SIGCHLD, change);
            info.source[0] = tid;
            self.signal_process(waits, tracer, info);
        }
        waits.wake(Key::Child(self.task_id(tracer)), ANY);
    }

    /// Lets a tracee go on, with `signal` in place of the one at which it stopped. 0 is none.
    pub fn resume_tracee(&mut self, waits: &mut Waits, tid: Pid, signal: i32) {
        let tracee = self.tracees.get_mut(&tid).expect("the caller knows that it is traced");
        let (tracer, Some(mut info)) = (tracee.tracer, tracee.stopped_at.take()) else { return };
        (tracee.change, tracee.passed) = (None, (signal != 0).then_some(signal));
        if info.signal != signal {
            let user = self.processes[&tracer].credentials.user.real;
            info = SignalInfo::from_process(signal, libc::SI_USER, tracer, user);
        }
        if signal != 0 {
            self.signal_thread(waits, tid, info);
        }
        if std::mem::take(&mut self.thread_mut(tid).parked) {
            self.make_runnable(tid);
        }
    }

    /// Comes just before a thread ends.
    pub fn end_tracee(&mut self, waits: &mut Waits, tid: Pid, ending: Ending) {
        let Some(tracee) = self.tracees.get_mut(&tid) else { return };
        tracee.stopped_at = None;
        if tid == tracee.pid && self.processes[&tid].parent == tracee.tracer {
            // A parent hears of the end of its child anyway.
            self.tracees.remove(&tid);
        } else if !matches!(tracee.change, Some(Change::Ended(_))) {
            self.tell_tracer(waits, tid, Change::Ended(ending));
        }
    }

    /// Comes just before a process ends, which may be a tracer, or have tracees among its threads.
    pub fn end_tracing(&mut self, waits: &mut Waits, pid: Pid, ending: Ending) {
        let of_tracer = self.tracees.iter().filter(|(_, tracee)| tracee.tracer == pid);
        // A signal that the tracer has not heard of is not lost.
        let unreported = |tracee: &Tracee| tracee.change.and(tracee.stopped_at);
        for (tid, info) in of_tracer.map(|(&tid, it)| (tid, unreported(it))).collect::<Vec<_>>() {
            self.resume_tracee(waits, tid, info.map_or(0, |info| info.signal));
            self.tracees.remove(&tid);
        }
        for tid in self.processes[&pid].threads.clone() {
            self.end_tracee(waits, tid, ending);
        }
    }
}
