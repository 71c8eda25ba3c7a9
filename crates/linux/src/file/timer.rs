//! A timerfd. As in Linux, it counts its expiries only when it is read.

use std::cell::Cell;

use crate::base::clock::{Clock, Due, Now};
use crate::base::readiness::READABLE;
use crate::base::stop::*;
use crate::base::wait::{Alarm, Key, NEVER_NS, Waits};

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
    fn expiries(&self, now: Now) -> (u64, Option<Due>) {
        let Some((clock, due_ns)) = self.due.get() else { return (0, None) };
        match (now.read(clock).checked_sub(due_ns), self.interval_ns.get()) {
            (None, _) => (0, self.due.get()),
            (Some(_), 0) => (1, None),
            (Some(late_ns), interval_ns) => {
                let count = late_ns / interval_ns + 1;
                (count, Some((clock, due_ns.saturating_add(count * interval_ns))))
            }
        }
    }

    /// The interval, and the time to the next expiry.
    pub fn setting(&self, now: Now) -> [u64; 2] {
        let next = self.expiries(now).1;
        [self.interval_ns.get(), next.map_or(0, |(clock, due_ns)| due_ns - now.read(clock))]
    }

    pub fn disarm(&self, waits: &mut Waits) {
        waits.alarms.remove(&(self.alarm_ns.get(), Alarm::TimerFile { inode: self.inode }));
    }

    pub fn arm(&self, now: Now, waits: &mut Waits, due: Option<Due>, interval_ns: u64) {
        self.disarm(waits);
        self.due.set(due);
        self.interval_ns.set(interval_ns);
        let alarm_ns = due.and_then(|due| now.clocks.time_of_due(due));
        if let Some(alarm_ns) = alarm_ns.filter(|&alarm_ns| alarm_ns < NEVER_NS) {
            self.alarm_ns.set(alarm_ns.max(now.time_ns));
            waits.alarms.insert((self.alarm_ns.get(), Alarm::TimerFile { inode: self.inode }));
        }
    }

    pub fn follow_clocks(&self, now: Now, waits: &mut Waits, has_jumped: bool) {
        self.arm(now, waits, self.due.get(), self.interval_ns.get());
        if has_jumped && self.cancellation.get().is_some() {
            self.cancellation.set(Some(true));
            waits.wake(Key::Inode(self.inode), READABLE);
        }
    }

    pub fn readiness(&self, now: Now) -> u32 {
        let is_ready = self.expiries(now).0 > 0 || self.cancellation.get() == Some(true);
        if is_ready { READABLE } else { 0 }
    }

    pub fn read(&self, now: Now, waits: &mut Waits, len: u64) -> Outcome<Vec<u8>> {
        require(len >= 8, EINVAL)?;
        let cancellation = self.cancellation.replace(self.cancellation.get().map(|_| false));
        require(cancellation != Some(true), ECANCELED)?;
        let (count, next) = self.expiries(now);
        require(count > 0, EAGAIN)?;
        self.arm(now, waits, next, self.interval_ns.get());
        Ok(count.to_le_bytes().to_vec())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(time_ns: u64) -> Now {
        Now { time_ns, ..Now::default() }
    }

    #[test]
    fn a_late_read_counts_every_expiry_and_keeps_the_rhythm() {
        let (timer, waits) = (TimerFile::new(1, Clock::Monotonic), &mut Waits::default());
        timer.arm(at(0), waits, Some((Clock::Monotonic, at(100).read(Clock::Monotonic))), 10);
        assert_eq!(timer.read(at(99), waits, 8), Err(EAGAIN));
        assert_eq!(timer.read(at(125), waits, 8).unwrap(), 3_u64.to_le_bytes());
        assert_eq!(waits.alarms.iter().map(|alarm| alarm.0).collect::<Vec<_>>(), [130]);
    }

    #[test]
    fn a_jump_of_the_real_clock_moves_the_alarm() {
        let (timer, waits) = (TimerFile::new(1, Clock::Real), &mut Waits::default());
        timer.arm(at(0), waits, Some((Clock::Real, at(100).read(Clock::Real))), 0);
        let jumped = Now { clocks: at(0).clocks.adjusted(10, 0, 60), time_ns: 10 };
        timer.follow_clocks(jumped, waits, true);
        assert_eq!(waits.alarms.iter().map(|alarm| alarm.0).collect::<Vec<_>>(), [40]);
    }
}
