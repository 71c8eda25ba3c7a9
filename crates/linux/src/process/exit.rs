//! The end of a thread or a process, and what its parent hears.

use super::{Change, INIT, Pid, Process, Thread};
use crate::cluster::Cluster;
use crate::node::Node;
use crate::signal::{SignalInfo, signal_name};
use crate::stop::*;
use crate::task::Task;
use crate::wait::{ANY, Key};
use crate::{Ending, Event};

impl Node {
    /// Takes a thread out of every queue and list.
    pub fn unlist_thread(&mut self, cluster: &mut Cluster, tid: Pid) -> Thread {
        let id = self.task_id(tid);
        cluster.waits.cancel(id);
        cluster.waits.woken.retain(|&woken| woken != id);
        self.queue.remove(tid);
        let thread = self.threads.remove(&tid).expect("the thread exists");
        self.process_mut(thread.pid).threads.retain(|&other| other != tid);
        thread
    }

    pub fn end_thread(&mut self, cluster: &mut Cluster, tid: Pid) {
        Task::new(cluster, self, tid).release_futexes();
        self.unlist_thread(cluster, tid);
    }

    fn release_resources(&mut self, cluster: &mut Cluster, pid: Pid) {
        for tid in self.processes[&pid].threads.clone() {
            self.end_thread(cluster, tid);
        }
        self.delete_timers(cluster, pid, |_| true);
        self.ipc.undo_semaphores(&mut cluster.waits, pid);
        let id = self.task_id(pid);
        self.process_mut(pid).descriptors.close_where(cluster, id, |_, _| true);
    }

    pub fn end_process(&mut self, cluster: &mut Cluster, pid: Pid, ending: Ending) {
        if self.processes.get(&pid).is_none_or(|process| process.has_ended()) {
            return;
        }
        self.release_resources(cluster, pid);
        self.orphan_children(cluster, pid);
        if ending == Ending::Exited(0) {
            cluster.forget_refusals(self.id, pid);
        }
        if let Some(terminal) = self.terminal_of(pid) {
            terminal.end_session(&mut cluster.waits);
        }
        cluster.waits.wake(Key::Exit(self.task_id(pid)), ANY);
        let process = self.process_mut(pid);
        (process.holds_parent, process.stopped) = (false, false);
        if process.launched {
            let call_path = process.exit_call_path;
            cluster.events.push_back(Event::Ended { node: self.id, pid, ending, call_path });
        }
        self.tell_parent(cluster, pid, Change::Ended(ending));
    }

    /// Ends every process, with nobody left to hear of it.
    pub fn discard_processes(&mut self, cluster: &mut Cluster) {
        for pid in self.processes.keys().copied().collect::<Vec<_>>() {
            self.release_resources(cluster, pid);
        }
        self.processes.clear();
        self.ipc = Default::default();
        self.restart_pids();
        let id = self.id;
        cluster.refusals.retain(|it| it.node != id || it.kind == crate::RefusalKind::Resource);
        cluster.events.retain(|event| !matches!(event, Event::Ended { node, .. } if *node == id));
    }

    fn orphan_children(&mut self, cluster: &mut Cluster, pid: Pid) {
        let parent_of = |process: &&Process| self.processes.get(&process.parent);
        let mut ancestors = std::iter::successors(self.processes.get(&pid), parent_of).skip(1);
        let reaper = ancestors.find(|it| it.is_subreaper).map_or(INIT, |it| it.pid);
        let children = self.processes.values().filter(|process| process.parent == pid);
        for child in children.map(|process| process.pid).collect::<Vec<_>>() {
            let process = self.process_mut(child);
            (process.parent, process.exit_signal) = (reaper, libc::SIGCHLD);
            let signal = process.parent_death_signal;
            if let Some(change @ Change::Ended(_)) = process.change {
                self.tell_parent(cluster, child, change);
            } else if signal != 0 {
                self.signal_process(cluster, child, SignalInfo::from_process(signal, 0, pid, 0));
            }
        }
    }

    pub fn tell_parent(&mut self, cluster: &mut Cluster, pid: Pid, change: Change) {
        let process = self.process_mut(pid);
        process.change = Some(change);
        let (parent, ended) = (process.parent, process.has_ended());
        let signal = if ended { process.exit_signal } else { libc::SIGCHLD };
        let info = SignalInfo::from_child(signal, process, change);

        let action = self.processes.get(&parent).map(|parent| parent.actions.get(libc::SIGCHLD));
        let never_waits = action.is_none_or(|action| {
            signal == libc::SIGCHLD && (action.is_ignore() || action.has(libc::SA_NOCLDWAIT))
        });
        if ended && never_waits {
            self.processes.remove(&pid);
        }
        let Some(action) = action else { return };
        if signal != 0 && (ended || !action.has(libc::SA_NOCLDSTOP)) {
            self.signal_process(cluster, parent, info);
        }
        cluster.waits.wake(Key::Child(self.task_id(parent)), ANY);
    }
}

impl Task<'_, '_> {
    /// What would follow is our failure and not the program's.
    pub fn report_unrunnable(&mut self, description: String) {
        self.cluster.events.push_back(Event::Unrunnable { node: self.node.id, description });
    }

    pub fn exit_process(&mut self, ending: Ending) -> Stop {
        if self.process().traces_exit && matches!(ending, Ending::Exited(1..)) {
            let call_path = self.node.postmortem(self.tid).call_path(&self.thread().context);
            self.node.process_mut(self.pid).exit_call_path = Some(call_path);
        }
        self.node.end_process(self.cluster, self.pid, ending);
        Stop::Diverted
    }

    pub fn exit_thread(&mut self, status: u8) -> Stop {
        if self.process().threads.len() == 1 {
            return self.exit_process(Ending::Exited(status));
        }
        self.node.end_thread(self.cluster, self.tid);
        self.node.choose_receivers(self.cluster, self.pid);
        Stop::Diverted
    }

    pub fn die_of(&mut self, signal: i32) -> Stop {
        use libc::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP};
        if [SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP].contains(&signal) {
            if let Err(stop) = self.probe_crash(signal as u8) {
                return stop;
            }
            let thread = self.thread();
            let (name, pid, rip) = (thread.display_name(), self.pid, thread.context.rip);
            let signal_name = signal_name(signal as u8);
            let mut description =
                format!("{name} (process {pid}) died of {signal_name} at instruction {rip:#x}");
            if let Some(address) = thread.last_trap.address.filter(|_| signal != SIGABRT) {
                description += &format!(", touching address {address:#x}");
            }
            let signature = format!("{signal_name} at instruction {rip:#x}");
            let (node, process) = (self.node.id, self.node.postmortem(self.tid));
            let call_path = process.call_path(&thread.context);
            let stack = self.cluster.keeps_stacks.then(|| process.stack(&thread.context));
            let stack = stack.unwrap_or_default();
            let crash = Event::Crashed { node, description, signature, call_path, stack };
            self.cluster.events.push_back(crash);
        }
        self.exit_process(Ending::Signaled(signal as u8))
    }
}
