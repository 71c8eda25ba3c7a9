//! Arms a node's timers, and sends their signals when they expire.

use super::Node;
use crate::base::clock::Due;
use crate::base::id::Pid;
use crate::base::wait::{Alarm, NEVER_NS, Waits};
use crate::signal::SignalInfo;

/// A faster timer overruns rather than keeping the simulator to itself.
const PERIOD_NS_MIN: u64 = 10_000;

impl Node {
    /// Sets when an existing timer next expires; `None` stops it.
    pub fn arm_timer(&mut self, waits: &mut Waits, pid: Pid, id: i32, due: Option<Due>) {
        let alarm = Alarm::Timer { process: self.task_id(pid), timer: id };
        let timer = self.process_mut(pid).timers.get_mut(&id).expect("the timer exists");
        let old = std::mem::replace(&mut timer.due, due);
        let time_of = |due| self.clocks.time_of_due(due);
        if let Some(old_ns) = old.and_then(time_of) {
            waits.alarms.remove(&(old_ns, alarm));
        }
        let due_ns = due.and_then(time_of).filter(|&due_ns| due_ns < NEVER_NS);
        waits.alarms.extend(due_ns.map(|due_ns| (due_ns, alarm)));
    }

    /// Stops every timer on the node, and returns when each was due.
    pub fn disarm_timers(&mut self, waits: &mut Waits) -> Vec<(Pid, i32, Due)> {
        let mut armed = Vec::new();
        for (&pid, process) in self.processes.iter() {
            armed.extend(process.timers.iter().filter_map(|(&id, it)| Some((pid, id, it.due?))));
        }
        for &(pid, id, _) in &armed {
            self.arm_timer(waits, pid, id, None);
        }
        armed
    }

    pub fn delete_timers(&mut self, waits: &mut Waits, pid: Pid, doomed: impl Fn(i32) -> bool) {
        let ids = self.processes[&pid].timers.keys().copied().filter(|&id| doomed(id));
        for id in ids.collect::<Vec<_>>() {
            self.arm_timer(waits, pid, id, None);
            self.process_mut(pid).timers.remove(&id);
        }
    }

    /// Timers on processor time have no alarm: they expire after a step of their process.
    pub fn expire_processor_timers(&mut self, waits: &mut Waits, pid: Pid) {
        let is_due = |(clock, due_ns): Due| !clock.passes() && self.read_clock(clock) >= due_ns;
        let due = self.processes[&pid].timers.iter().filter(|(_, it)| it.due.is_some_and(is_due));
        for id in due.map(|(&id, _)| id).collect::<Vec<_>>() {
            self.expire_timer(waits, pid, id);
        }
    }

    pub fn expire_timer(&mut self, waits: &mut Waits, pid: Pid, id: i32) {
        let timer = self.processes[&pid].timers[&id].clone();
        let (clock, due_ns) = timer.due.expect("only an armed timer expires");
        let late_ns = self.read_clock(clock).saturating_sub(due_ns) + PERIOD_NS_MIN;
        let periods = (timer.interval_ns > 0).then(|| late_ns.div_ceil(timer.interval_ns));
        let next_ns = periods.map(|count| due_ns.saturating_add(count * timer.interval_ns));
        self.arm_timer(waits, pid, id, next_ns.map(|next_ns| (clock, next_ns)));

        let Some(signal) = timer.signal else { return };
        if id < 0 {
            return self.signal_process(waits, pid, SignalInfo::from_kernel(signal));
        }
        let pending = match timer.thread {
            Some(tid) => self.threads.get_mut(&tid).map(|thread| &mut thread.pending),
            None => Some(&mut self.process_mut(pid).pending),
        };
        let Some(pending) = pending else { return };
        let expiries = periods.unwrap_or(1).min(i32::MAX as u64) as i32;
        if !pending.add_overruns(id, expiries) {
            let info = SignalInfo::from_timer(signal, id, expiries - 1, timer.value);
            match timer.thread {
                Some(tid) => self.signal_thread(waits, tid, info),
                None => self.signal_process(waits, pid, info),
            }
        }
    }
}
