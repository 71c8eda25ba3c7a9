//! A thread takes its signals: it dies, stops, or enters their handlers.

use super::{Action, STOPPING, SignalInfo, SignalSet, UNSTOPPABLE};
use crate::process::Change;
use crate::stop::*;
use crate::task::Task;

impl Task<'_, '_> {
    /// The pending signals among `wanted`, the thread's own before its process's.
    pub fn pending_among(&self, wanted: SignalSet) -> impl Iterator<Item = i32> + use<> {
        let [own, shared] = [self.thread().pending.set, self.process().pending.set];
        SignalSet(own.0 & wanted.0).iter().chain(SignalSet(shared.0 & wanted.0).iter())
    }

    fn next_unblocked(&self, with_handler: bool) -> Option<(i32, Action)> {
        let signals = self.pending_among(SignalSet(!self.thread().blocked.0));
        let mut signals = signals.map(|signal| (signal, self.process().actions.get(signal)));
        signals.find(|(_, action)| action.has_handler() == with_handler)
    }

    /// The action of the handler that will run as soon as the current call returns.
    pub fn due_handler(&self) -> Option<Action> {
        let due = self.thread().needs_attention.then(|| self.next_unblocked(true));
        due.flatten().map(|(_, action)| action)
    }

    pub fn handler_is_due(&self) -> bool {
        self.due_handler().is_some()
    }

    /// Whether the thread must not sleep, since it is about to die or stop.
    pub fn default_action_is_due(&self) -> bool {
        self.thread().needs_attention && self.next_unblocked(false).is_some()
    }

    pub fn take_signal(&mut self, wanted: SignalSet) -> Option<SignalInfo> {
        let signal = self.pending_among(wanted).next()?;
        let own = self.thread_mut().pending.take(signal);
        let info = own.or_else(|| self.process_mut().pending.take(signal))?;
        let [timer, overruns] = info.source;
        if let (libc::SI_TIMER, Some(timer)) =
            (info.code, self.process_mut().timers.get_mut(&timer))
        {
            timer.overruns = overruns;
        }
        Some(info)
    }

    /// These act even in the middle of a system call.
    pub fn take_default_actions(&mut self) -> Outcome<()> {
        if self.process().pending.set.contains(libc::SIGKILL) {
            return Err(self.die_of(libc::SIGKILL));
        }
        while !self.process().stopped {
            let Some((signal, action)) = self.next_unblocked(false) else { return Ok(()) };
            self.take_signal(SignalSet::of(&[signal]));
            if action.discards(signal) {
                continue;
            }
            if !STOPPING.contains(signal) {
                return Err(self.die_of(signal));
            }
            self.process_mut().stopped = true;
            self.node.interrupt_all(self.cluster, self.pid);
            self.node.tell_parent(self.cluster, self.pid, Change::Stopped(signal));
        }
        self.thread_mut().parked = true;
        self.node.queue.remove(self.tid);
        Err(Stop::Diverted)
    }

    /// Builds a frame for each signal that is due, so that the last one's handler runs first.
    pub fn enter_handlers(&mut self) -> Outcome<()> {
        loop {
            self.take_default_actions()?;
            if let Some((signal, action)) = self.next_unblocked(true) {
                self.enter_handler(signal, action)?;
            } else if let Some(blocked) = self.thread_mut().saved_blocked.take() {
                self.set_blocked(blocked);
            } else {
                self.thread_mut().needs_attention = false;
                return Ok(());
            }
        }
    }

    fn enter_handler(&mut self, signal: i32, action: Action) -> Outcome<()> {
        let only = SignalSet::of(&[signal]);
        let info = self.take_signal(only).expect("it is pending");
        if action.has(libc::SA_RESETHAND) {
            self.process_mut().actions.set(signal, Action { handler: 0, ..action });
        }
        self.abort_restartable_sequence()?;
        if self.push_frame(&info, &action).is_err() {
            if signal == libc::SIGSEGV {
                return Err(self.die_of(signal));
            }
            self.force_signal(SignalInfo::from_kernel(libc::SIGSEGV));
            return Ok(());
        }
        let blocked = self.thread().blocked.with(action.mask);
        self.set_blocked(if action.has(libc::SA_NODEFER) { blocked } else { blocked.with(only) });
        Ok(())
    }

    pub fn set_blocked(&mut self, blocked: SignalSet) {
        let blocked = blocked.without(UNSTOPPABLE);
        self.thread_mut().blocked = blocked;
        if self.pending_among(SignalSet(!blocked.0)).next().is_some() {
            self.thread_mut().needs_attention = true;
        }
        // A signal that this thread was to take may now need another.
        self.node.choose_receivers(self.cluster, self.pid);
    }

    /// Sets the mask at `address`, if any, until the current call and its handlers are over.
    pub fn block_during_call(&mut self, address: u64, set_len: u64) -> Outcome<()> {
        if address == 0 || self.call.resumed {
            return Ok(());
        }
        require(set_len == size_of::<SignalSet>() as u64, EINVAL)?;
        let blocked = self.read(address)?;
        let thread = self.thread_mut();
        thread.saved_blocked = Some(thread.blocked);
        self.set_blocked(blocked);
        Ok(())
    }
}
