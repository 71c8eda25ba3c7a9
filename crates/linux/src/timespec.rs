//! Linux's two ways of writing a time.

use bytemuck::{Pod, Zeroable};

use crate::clock::{Clock, SECOND_NS};
use crate::stop::*;
use crate::task::Task;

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
        let left_ns = deadline_ns.saturating_sub(self.node.monotonic_ns());
        self.write_if_asked(address, &TimePair::new(left_ns, unit))
    }
}
