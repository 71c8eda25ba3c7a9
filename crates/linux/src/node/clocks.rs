//! Reading a node's clocks, and what moves with them when a fault adjusts them.

use super::Node;
use crate::base::clock::{Clock, Clocks, Now};
use crate::base::wait::Waits;
use crate::fs::inode::Kind;

impl Node {
    pub fn now(&self) -> Now {
        Now { clocks: self.clocks, time_ns: self.time_ns }
    }

    pub fn monotonic_ns(&self) -> u64 {
        self.clocks.monotonic_at(self.time_ns)
    }

    /// The time-stamp counter, if it is sure to advance by one with each instruction.
    #[inline]
    pub fn steady_ticks(&self) -> Option<u64> {
        let is_usual = self.speed_percent == 100 && self.spec.limits.megahertz() == 1000;
        (is_usual && self.clocks.errors().0 == 0).then(|| self.monotonic_ns())
    }

    pub fn read_clock(&self, clock: Clock) -> u64 {
        match clock {
            Clock::Process(pid) => self.processes.get(&pid).map_or(0, |it| it.processor_ns),
            Clock::Thread(tid) => self.threads.get(&tid).map_or(0, |it| it.processor_ns),
            _ => self.clocks.reading_of(clock, self.monotonic_ns()),
        }
    }

    /// Sets the clocks' rate and the real clock's error, and moves every alarm to match.
    pub fn adjust_clocks(&mut self, waits: &mut Waits, drift_ppm: i64, jump_ns: i64) {
        if self.clocks.errors() != (drift_ppm, jump_ns) {
            self.set_clocks(waits, self.clocks.adjusted(self.time_ns, drift_ppm, jump_ns));
        }
    }

    pub(super) fn set_clocks(&mut self, waits: &mut Waits, clocks: Clocks) {
        let has_jumped = self.clocks.errors().1 != clocks.errors().1;
        let timers = self.disarm_timers(waits);
        self.clocks = clocks;
        for (pid, id, due) in timers {
            self.arm_timer(waits, pid, id, Some(due));
        }
        for (_, descriptor) in self.processes.values().flat_map(|it| it.descriptors.iter()) {
            if let Kind::Timer(timer) = &descriptor.file.inode.kind {
                timer.follow_clocks(self.now(), waits, has_jumped);
            }
        }
        // A call that is attempted again works out its deadline afresh.
        for tid in self.threads.keys().copied().collect::<Vec<_>>() {
            let id = self.task_id(tid);
            if waits.of(id).is_some_and(|wait| wait.deadline_ns.is_some()) {
                waits.cancel(id);
                self.make_runnable(tid);
            }
        }
    }
}
