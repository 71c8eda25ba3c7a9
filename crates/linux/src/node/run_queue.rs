//! The threads of a node that could run.

use super::jitter::Jittering;
use super::style::Style;
use crate::base::id::{FaultId, Pid};

/// Every thread is running, waiting or held here, asleep in the cluster's waits, or parked by a stop.
#[derive(Default)]
pub struct RunQueue {
    pub(super) running: Option<Pid>,
    pub(super) waiting: Vec<Pid>,
    /// By a fault, or else by the style.
    pub(super) held: Vec<(Option<FaultId>, Pid)>,
    pub(super) jitter: Option<Jittering>,
    pub(super) style: Style,
    /// Counts down only while its end would matter.
    pub(super) slice_left_ns: u64,
    /// The running thread has asked for another to go first.
    pub(super) has_yielded: bool,
    pub(super) last_ran: Pid,
    /// A hash of each switch so far: the thread that got the processor, and where it stood.
    pub order: u64,
    /// The thread that has met a trigger in the last step.
    pub triggered: Option<Pid>,
}

impl RunQueue {
    pub fn remove(&mut self, tid: Pid) {
        self.running = self.running.filter(|&running| running != tid);
        self.waiting.retain(|&waiting| waiting != tid);
        self.held.retain(|&(_, held)| held != tid);
    }

    /// Lets the thread go that this fault holds.
    pub(super) fn release(&mut self, fault: FaultId) {
        self.jitter.take_if(|it| it.fault == fault);
        let released = self.held.extract_if(.., |(holder, _)| *holder == Some(fault));
        self.waiting.extend(released.map(|(_, tid)| tid));
    }

    /// After a pause, the thread that was running has no head start.
    pub(super) fn wake_in_any_order(&mut self) {
        self.waiting.extend(self.running.take());
    }

    /// Ends a thread's starvation.
    pub fn feed(&mut self, tid: Pid) {
        if self.held.extract_if(.., |held| *held == (None, tid)).count() > 0 {
            self.add(tid);
        }
    }

    pub(super) fn add(&mut self, tid: Pid) {
        if self.running.is_some_and(|running| self.style.outranks(tid, running)) {
            self.slice_left_ns = 0;
        }
        self.waiting.push(tid);
    }

    pub fn contains(&self, tid: Pid) -> bool {
        self.running == Some(tid) || self.waiting.contains(&tid) || self.holds(tid)
    }

    pub fn holds(&self, tid: Pid) -> bool {
        self.held.iter().any(|&(_, held)| held == tid)
    }

    pub fn held_by_faults(&self) -> impl Iterator<Item = Pid> {
        self.held.iter().filter(|(fault, _)| fault.is_some()).map(|&(_, tid)| tid)
    }

    pub(super) fn holds_by_fault(&self) -> bool {
        self.jitter.is_some() || self.held.iter().any(|(fault, _)| fault.is_some())
    }

    pub fn wakes_in_any_order(&self) -> bool {
        self.style.wakes_any
    }

    pub fn end_slice(&mut self) {
        (self.slice_left_ns, self.has_yielded) = (0, true);
    }
}
