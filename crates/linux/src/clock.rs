//! A node's clocks, and Linux's two ways of writing a time.

use bytemuck::{Pod, Zeroable};

use crate::node::Node;
use crate::stop::*;
use crate::task::Task;

pub const SECOND_NS: u64 = 1_000_000_000;
/// Every timeline starts at 2030-01-01T00:00:00Z, after any file in an image was written.
pub const EPOCH_NS: u64 = 1_893_456_000 * SECOND_NS;
/// Programs take a monotonic reading of zero to mean "never", so nodes have been up a while.
const UPTIME_AT_START_NS: u64 = 1_000 * SECOND_NS;
/// The unit of `times` and of /proc.
pub const TICK_NS: u64 = 10_000_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Clock {
    Real,
    Monotonic,
}

impl Clock {
    pub fn reading_at(self, time_ns: u64) -> u64 {
        time_ns + self.offset_ns()
    }

    fn offset_ns(self) -> u64 {
        match self {
            Self::Real => EPOCH_NS,
            Self::Monotonic => UPTIME_AT_START_NS,
        }
    }
}

impl Node {
    pub fn read_clock(&self, clock: Clock) -> u64 {
        clock.reading_at(self.time_ns)
    }

    /// The simulated time at which `clock` will show `reading_ns`.
    pub fn time_of(&self, clock: Clock, reading_ns: u64) -> u64 {
        reading_ns.saturating_sub(clock.offset_ns())
    }
}

/// A `timespec` or a `timeval`, which differ only in the [`Unit`] of their second field.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct TimePair {
    pub seconds: i64,
    pub fraction: i64,
}

#[derive(Clone, Copy)]
pub enum Unit {
    Nano = 1,
    Micro = 1_000,
}

impl TimePair {
    pub fn new(time_ns: u64, unit: Unit) -> Self {
        let fraction = time_ns % SECOND_NS / unit as u64;
        Self { seconds: (time_ns / SECOND_NS) as i64, fraction: fraction as i64 }
    }

    /// A file's timestamp, which may lie before 1970.
    pub fn signed(time_ns: i64) -> Self {
        let second = SECOND_NS as i64;
        Self { seconds: time_ns.div_euclid(second), fraction: time_ns.rem_euclid(second) }
    }

    pub fn to_signed_ns(self, unit: Unit) -> Outcome<i64> {
        let (second, unit) = (SECOND_NS as i64, unit as i64);
        require((0..second / unit).contains(&self.fraction), EINVAL)?;
        Ok(self.seconds.saturating_mul(second).saturating_add(self.fraction * unit))
    }

    pub fn to_ns(self, unit: Unit) -> Outcome<u64> {
        require(self.seconds >= 0, EINVAL)?;
        Ok(self.to_signed_ns(unit)? as u64)
    }
}

impl Task<'_, '_> {
    /// The time to stamp on a file.
    pub fn timestamp_ns(&self) -> i64 {
        self.node.read_clock(Clock::Real) as i64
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
        let left_ns = deadline_ns.saturating_sub(self.now_ns());
        self.write_if_asked(address, &TimePair::new(left_ns, unit))
    }
}
