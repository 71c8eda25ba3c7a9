//! The numbers that faults take: their units, their limits and ranges of them.

use serde::{Deserialize, Serialize};

use crate::{DAY, MICROSECOND, MILLISECOND, Odds, SECOND};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Parameter {
    StartNs,
    LengthNs,
    Sides,
    /// The share of a link's connections that a fault touches.
    SharePpm,
    ProbabilityPpm,
    BurstPackets,
    DelayNs,
    BytesPerSecond,
    GraceNs,
    AfterInstructions,
    SpeedPercent,
    LimitBytes,
    HeadroomBytes,
    FreeBytes,
    Bits,
    OffsetNs,
    DriftPpm,
    CatchUpNs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Count,
    Nanoseconds,
    Bytes,
    BytesPerSecond,
    PartsPerMillion,
    Percent,
}

/// From `min` to `max`, both included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Span {
    pub min: i64,
    pub max: i64,
}

impl Span {
    pub const fn new(min: u64, max: u64) -> Self {
        Self { min: min as i64, max: max as i64 }
    }

    pub const fn around_zero(reach: u64) -> Self {
        Self { min: -(reach as i64), max: reach as i64 }
    }

    pub fn contains(self, value: impl Into<i128>) -> bool {
        (self.min.into()..=self.max.into()).contains(&value.into())
    }
}

impl Parameter {
    pub fn unit(self) -> Unit {
        match self {
            Self::StartNs
            | Self::LengthNs
            | Self::DelayNs
            | Self::GraceNs
            | Self::OffsetNs
            | Self::CatchUpNs => Unit::Nanoseconds,
            Self::Sides | Self::BurstPackets | Self::AfterInstructions | Self::Bits => Unit::Count,
            Self::SharePpm | Self::ProbabilityPpm | Self::DriftPpm => Unit::PartsPerMillion,
            Self::LimitBytes | Self::HeadroomBytes | Self::FreeBytes => Unit::Bytes,
            Self::BytesPerSecond => Unit::BytesPerSecond,
            Self::SpeedPercent => Unit::Percent,
        }
    }

    /// These leave the simulator's 64-bit arithmetic ample room. docs/faults.md lists them.
    pub fn limits(self) -> Span {
        match self {
            Self::StartNs | Self::GraceNs => Span::new(0, 365 * DAY),
            Self::LengthNs => Span::new(1, 365 * DAY),
            Self::Sides => Span::new(2, 8),
            Self::SharePpm | Self::ProbabilityPpm => Span::new(0, Odds::CERTAIN.0.into()),
            Self::BurstPackets | Self::Bits => Span::new(1, 10_000),
            Self::DelayNs | Self::CatchUpNs => Span::new(0, DAY),
            Self::BytesPerSecond => Span::new(1, 10 << 30),
            Self::AfterInstructions => Span::new(0, 1_000_000_000_000),
            Self::SpeedPercent => Span::new(1, 100),
            Self::LimitBytes | Self::HeadroomBytes | Self::FreeBytes => Span::new(0, 1 << 40),
            Self::OffsetNs => Span::around_zero(3_653 * DAY),
            Self::DriftPpm => Span::around_zero(500_000),
        }
    }
}

impl Unit {
    /// The value as a user would write it, cut to a few decimals.
    pub fn show(self, value: impl Into<i128>) -> String {
        const TIMES: [(u64, &str); 6] = [
            (DAY, "d"),
            (3600 * SECOND, "h"),
            (SECOND, "s"),
            (MILLISECOND, "ms"),
            (MICROSECOND, "us"),
            (1, "ns"),
        ];
        const SIZES: [(u64, &str); 5] =
            [(1 << 40, "TiB"), (1 << 30, "GiB"), (1 << 20, "MiB"), (1 << 10, "KiB"), (1, "B")];
        let value = value.into();
        match self {
            Self::Count => value.to_string(),
            Self::Nanoseconds if value == 0 => "0s".into(),
            Self::Nanoseconds => scaled(value, &TIMES, 3),
            Self::Bytes => scaled(value, &SIZES, 1),
            Self::BytesPerSecond => scaled(value, &SIZES, 1) + "/s",
            Self::PartsPerMillion => scaled(value, &[(10_000, "%")], 4),
            Self::Percent => format!("{value}%"),
        }
    }
}

/// Shows a value in the first unit that it fills, or else in the last.
fn scaled(value: i128, units: &[(u64, &str)], decimals: usize) -> String {
    let size = value.unsigned_abs();
    let fitting = units.iter().find(|(scale, _)| size >= u128::from(*scale)).or(units.last());
    let (scale, name) = fitting.map_or((1, ""), |&(scale, name)| (u128::from(scale), name));
    let fraction = size % scale * 10u128.pow(decimals as u32) / scale;
    let digits = format!("{}.{fraction:0decimals$}", size / scale);
    let sign = if value < 0 { "-" } else { "" };
    format!("{sign}{}{name}", digits.trim_end_matches('0').trim_end_matches('.'))
}
