//! Queues a signal and picks the thread that will take it.

use elsewhen_cpu::{Access, Fault};

use super::{Action, STOPPING, SignalInfo, SignalSet, Trap};
use crate::cluster::Cluster;
use crate::node::Node;
use crate::process::{Change, Pid};
use crate::task::Task;
use crate::wait::{ANY, Key};

const SEGV_MAPERR: i32 = 1;
const SEGV_ACCERR: i32 = 2;
const ILL_ILLOPN: i32 = 2;
const FPE_INTDIV: i32 = 1;
const FPE_FLTINV: i32 = 7;

impl Node {
    pub fn signal_process(&mut self, cluster: &mut Cluster, pid: Pid, info: SignalInfo) {
        let Some(&first) = self.processes[&pid].threads.first() else { return };
        if self.admit(cluster, first, info.signal) {
            self.process_mut(pid).pending.add(info);
            self.choose_receivers(cluster, pid);
        }
    }

    /// A negative `target` is a process group. It may be gone.
    pub fn signal_from_kernel(&mut self, cluster: &mut Cluster, target: Pid, signal: i32) {
        let chosen = self.processes.values().filter(|it| it.pid == target || it.group == -target);
        for pid in chosen.map(|process| process.pid).collect::<Vec<_>>() {
            self.signal_process(cluster, pid, SignalInfo::from_kernel(signal));
        }
    }

    pub fn signal_thread(&mut self, cluster: &mut Cluster, tid: Pid, info: SignalInfo) {
        if self.admit(cluster, tid, info.signal) {
            let thread = self.thread_mut(tid);
            thread.pending.add(info);
            if !thread.blocked.contains(info.signal) {
                self.interrupt(cluster, tid);
            }
        }
    }

    /// Does what a signal does on being sent, and says whether it is worth queueing.
    fn admit(&mut self, cluster: &mut Cluster, tid: Pid, signal: i32) -> bool {
        let pid = self.threads[&tid].pid;
        if signal == libc::SIGKILL {
            // Whichever thread runs next ends the process.
            self.process_mut(pid).pending.add(SignalInfo::from_kernel(signal));
            self.unpark(pid);
            self.interrupt_all(cluster, pid);
        } else if signal == libc::SIGCONT {
            self.discard_signals(pid, STOPPING);
            if self.unpark(pid) {
                self.tell_parent(cluster, pid, Change::Continued);
            }
        } else if STOPPING.contains(signal) {
            self.discard_signals(pid, SignalSet::of(&[libc::SIGCONT]));
        }
        // `sigtimedwait` unblocks nothing, so a signal that it waits for is kept too.
        let kept = self.threads[&tid].blocked.contains(signal)
            || !self.processes[&pid].actions.get(signal).discards(signal);
        if kept {
            cluster.waits.wake(Key::Signal(self.task_id(pid)), ANY);
        }
        kept
    }

    /// Lets a stopped process run, and says whether it was stopped.
    fn unpark(&mut self, pid: Pid) -> bool {
        for tid in self.processes[&pid].threads.clone() {
            if std::mem::take(&mut self.thread_mut(tid).parked) {
                self.make_runnable(tid);
            }
        }
        std::mem::take(&mut self.process_mut(pid).stopped)
    }

    pub fn discard_signals(&mut self, pid: Pid, signals: SignalSet) {
        self.process_mut(pid).pending.discard(signals);
        for tid in self.processes[&pid].threads.clone() {
            self.thread_mut(tid).pending.discard(signals);
        }
    }

    /// For each signal pending on a process, rouses the oldest thread that does not block it.
    pub fn choose_receivers(&mut self, cluster: &mut Cluster, pid: Pid) {
        for signal in self.processes[&pid].pending.set.iter() {
            let mut threads = self.processes[&pid].threads.iter().copied();
            if let Some(tid) = threads.find(|tid| !self.threads[tid].blocked.contains(signal)) {
                self.interrupt(cluster, tid);
            }
        }
    }

    fn interrupt(&mut self, cluster: &mut Cluster, tid: Pid) {
        self.thread_mut(tid).needs_attention = true;
        if cluster.waits.cancel(self.task_id(tid)) {
            self.make_runnable(tid);
        }
    }

    pub(super) fn interrupt_all(&mut self, cluster: &mut Cluster, pid: Pid) {
        for tid in self.processes[&pid].threads.clone() {
            self.interrupt(cluster, tid);
        }
    }
}

impl Task<'_, '_> {
    pub fn sender_info(&self, signal: i32, code: i32) -> SignalInfo {
        SignalInfo::from_process(signal, code, self.pid, self.process().credentials.user.real)
    }

    pub fn signal_self(&mut self, signal: i32) {
        let info = self.sender_info(signal, libc::SI_USER);
        self.node.signal_thread(self.cluster, self.tid, info);
    }

    /// A signal that the thread cannot go on without: if blocked or ignored, it kills.
    pub(super) fn force_signal(&mut self, info: SignalInfo) {
        let (signal, blocked) = (info.signal, self.thread().blocked);
        if blocked.contains(signal) || self.process().actions.get(signal).is_ignore() {
            self.process_mut().actions.set(signal, Action::default());
            self.thread_mut().blocked = blocked.without(SignalSet::of(&[signal]));
        }
        self.node.signal_thread(self.cluster, self.tid, info);
    }

    pub fn raise_fault(&mut self, fault: Fault) {
        let rip = self.thread().context.rip;
        let (signal, code, reported, vector) = match &fault {
            Fault::Page { address, .. } => {
                let is_mapped = self.space.borrow().region_at(*address).is_some();
                (libc::SIGSEGV, if is_mapped { SEGV_ACCERR } else { SEGV_MAPERR }, *address, 14)
            }
            Fault::Bus { address } => (libc::SIGBUS, libc::BUS_ADRERR, *address, 14),
            Fault::Protection => (libc::SIGSEGV, libc::SI_KERNEL, 0, 13),
            Fault::Illegal | Fault::Refused { .. } => (libc::SIGILL, ILL_ILLOPN, rip, 6),
            Fault::Divide => (libc::SIGFPE, FPE_INTDIV, rip, 0),
            Fault::FloatingPoint => (libc::SIGFPE, FPE_FLTINV, rip, 19),
            Fault::Breakpoint => (libc::SIGTRAP, libc::SI_KERNEL, 0, 3),
        };
        // The processor's page-fault bits: 4 for user mode, 2 for a write, 16 for a fetch.
        let error_code = match fault {
            Fault::Page { access: Access::Write, .. } => 6,
            Fault::Page { access: Access::Execute, .. } => 20,
            Fault::Page { .. } | Fault::Bus { .. } => 4,
            Fault::Refused { mnemonic } => {
                self.refuse(format!("the instruction {mnemonic}"), crate::RefusalKind::Instruction);
                0
            }
            _ => 0,
        };
        let address = (vector == 14).then_some(reported);
        self.thread_mut().last_trap = Trap { vector, error_code, address };
        self.cluster.ledger.note(bytemuck::bytes_of(&[rip, reported, vector, self.now_ns()]));
        self.node.time_ns += crate::syscall::CALL_NS;
        self.force_signal(SignalInfo::from_fault(signal, code, reported));
    }
}
