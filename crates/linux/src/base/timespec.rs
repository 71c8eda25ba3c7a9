//! Linux's two ways of writing a time.

use bytemuck::{Pod, Zeroable};

use super::clock::SECOND_NS;
use super::stop::*;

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
