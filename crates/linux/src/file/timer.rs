//! A timerfd. As in Linux, it counts its expiries only when it is read.

use std::cell::Cell;

use super::READABLE;
use crate::clock::Clock;
use crate::node::Node;
use crate::process::timers::Due;
use crate::stop::*;
use crate::wait::{Alarm, Key, NEVER_NS, Waits};

pub struct TimerFile {
    inode: u64,
    pub clock: Clock,
    /// The first expiry that has not been read.
    due: Cell<Option<Due>>,
    interval_ns: Cell<u64>,
    /// When that is, in simulated time.
    alarm_ns: Cell<u64>,
    /// `TFD_TIMER_CANCEL_ON_SET`, and whether the clock has been set since.
    pub cancellation: Cell<Option<bool>>,
}

impl TimerFile {
    pub fn new(inode: u64, clock: Clock) -> Self {
        let (due, interval_ns, alarm_ns, cancellation) = Default::default();
        Self { inode, clock, due, interval_ns, alarm_ns, cancellation }
    }

    /// How many expiries are unread, and the one that follows them.
    fn expiries(&self, node: &Node) -> (u64, Option<Due>) {
        let Some((clock, due_ns)) = self.due.get() else { return (0, None) };
        match (node.read_clock(clock).checked_sub(due_ns), self.interval_ns.get()) {
            (None, _) => (0, self.due.get()),
            (Some(_), 0) => (1, None),
            (Some(late_ns), interval_ns) => {
                let count = late_ns / interval_ns + 1;
                (count, Some((clock, due_ns.saturating_add(count * interval_ns))))
            }
        }
    }

    /// The interval, and the time to the next expiry.
    pub fn setting(&self, node: &Node) -> [u64; 2] {
        let next = self.expiries(node).1;
        [self.interval_ns.get(), next.map_or(0, |(clock, due_ns)| due_ns - node.read_clock(clock))]
    }

    pub fn disarm(&self, waits: &mut Waits) {
        waits.alarms.remove(&(self.alarm_ns.get(), Alarm::TimerFile { inode: self.inode }));
    }

    pub fn arm(&self, node: &Node, waits: &mut Waits, due: Option<Due>, interval_ns: u64) {
        self.disarm(waits);
        self.due.set(due);
        self.interval_ns.set(interval_ns);
        let alarm_ns = due.and_then(|due| node.clocks.time_of_due(due));
        if let Some(alarm_ns) = alarm_ns.filter(|&alarm_ns| alarm_ns < NEVER_NS) {
            self.alarm_ns.set(alarm_ns.max(node.time_ns));
            waits.alarms.insert((self.alarm_ns.get(), Alarm::TimerFile { inode: self.inode }));
        }
    }

    pub fn follow_clocks(&self, node: &Node, waits: &mut Waits, has_jumped: bool) {
        self.arm(node, waits, self.due.get(), self.interval_ns.get());
        if has_jumped && self.cancellation.get().is_some() {
            self.cancellation.set(Some(true));
            waits.wake(Key::Inode(self.inode), READABLE);
        }
    }

    pub fn readiness(&self, node: &Node) -> u32 {
        let is_ready = self.expiries(node).0 > 0 || self.cancellation.get() == Some(true);
        if is_ready { READABLE } else { 0 }
    }

    pub fn read(&self, node: &Node, waits: &mut Waits, len: u64) -> Outcome<Vec<u8>> {
        require(len >= 8, EINVAL)?;
        let cancellation = self.cancellation.replace(self.cancellation.get().map(|_| false));
        require(cancellation != Some(true), ECANCELED)?;
        let (count, next) = self.expiries(node);
        require(count > 0, EAGAIN)?;
        self.arm(node, waits, next, self.interval_ns.get());
        Ok(count.to_le_bytes().to_vec())
    }
}
