//! A call's timeouts, and the waits that it returns.

use rand::Rng;

use super::Task;
use crate::base::stop::*;
use crate::base::timespec::{TimePair, Unit};
use crate::base::wait::{Key, NEVER_NS, OnSignal, Wait};
use crate::process::thread::TIMER_SLACK_NS;

impl Task<'_, '_> {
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
            .map(|due_ns| due_ns + self.draw_slack_ns());
        Stop::Wait(Box::new(Wait { keys, deadline_ns, on_signal }))
    }

    /// Linux lets a sleep run over, to batch wake-ups. It need not use all the slack that it has.
    fn draw_slack_ns(&mut self) -> u64 {
        let slack_ns = self.thread().hints.timer_slack_ns.clamp(1_000, TIMER_SLACK_NS);
        self.node.schedule.random_range(slack_ns * 9 / 10..slack_ns * 11 / 10)
    }

    /// The usual wait: for one thing, without a deadline, restarted after a signal.
    pub fn wait_for(&mut self, key: Key, events: u32) -> Stop {
        self.wait(vec![(key, events)], None, OnSignal::Restart)
    }

    pub fn read_time(&mut self, address: u64, unit: Unit) -> Outcome<u64> {
        self.read::<TimePair>(address)?.to_ns(unit)
    }

    /// The deadline of a call whose timeout is at `address`; null means none.
    pub fn read_deadline(&mut self, address: u64, unit: Unit) -> Outcome<Option<u64>> {
        if address == 0 {
            return Ok(None);
        }
        let timeout_ns = self.read_time(address, unit)?;
        Ok(Some(self.deadline_after(timeout_ns)))
    }

    /// Tells the caller how much of its timeout is left, if it asked.
    pub fn write_remaining(&mut self, address: u64, deadline_ns: u64, unit: Unit) -> Outcome<()> {
        let left_ns = deadline_ns.saturating_sub(self.node.monotonic_ns());
        self.write_if_asked(address, &TimePair::new(left_ns, unit))
    }

    /// A negative timeout means none.
    pub fn deadline_in_ms(&self, timeout_ms: u64) -> Option<u64> {
        let timeout_ms = u64::try_from(timeout_ms as i32).ok()?;
        Some(self.deadline_after(timeout_ms * 1_000_000))
    }

    /// Waits unless something is ready or the time is up.
    pub fn wait_unless_ready(
        &mut self,
        ready: usize,
        keys: Vec<(Key, u32)>,
        deadline_ns: Option<u64>,
    ) -> Outcome {
        if ready > 0 || self.is_past(deadline_ns) {
            return Ok(ready as u64);
        }
        Err(self.wait(keys, deadline_ns, OnSignal::Interrupt))
    }
}
