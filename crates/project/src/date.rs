//! The date at which a timeline's clocks start.

use std::fmt;
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

/// A whole second in UTC, from 1971 to 2199. That leaves room for uptimes and clock faults.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Date(u64);

impl Date {
    pub const MIN: Self = Self(31_536_000);
    pub const MAX: Self = Self(7_258_118_399);
    /// 2030-01-01, for a project that has no date. Findings of the first release have none.
    pub const FIXED: Self = Self(1_893_456_000);
    pub const DAY_SECONDS: u64 = 86_400;

    /// The date nearest to this many seconds after the start of 1970.
    pub fn nearest(seconds: u64) -> Self {
        Self(seconds).clamp(Self::MIN, Self::MAX)
    }

    pub fn seconds(self) -> u64 {
        self.0
    }
}

impl FromStr for Date {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let time = humantime::parse_rfc3339(text)
            .or_else(|_| humantime::parse_rfc3339(&format!("{text}T00:00:00Z")));
        let since = time.ok().and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok());
        let date = since.map(|since| Self(since.as_secs()));
        date.filter(|date| (Self::MIN..=Self::MAX).contains(date))
            .ok_or("a date from 1971 to 2199 in UTC, such as 2031-05-17 or 2031-05-17T09:30:00Z")
    }
}

impl fmt::Display for Date {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let time = SystemTime::UNIX_EPOCH + Duration::from_secs(self.0);
        f.write_str(
            humantime::format_rfc3339_seconds(time).to_string().trim_end_matches("T00:00:00Z"),
        )
    }
}

impl TryFrom<String> for Date {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse().map_err(|wanted| format!("expected {wanted}"))
    }
}

impl From<Date> for String {
    fn from(date: Date) -> Self {
        date.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_date_is_written_as_it_is_read() {
        for (text, date) in [
            ("1971-01-01", Date::MIN),
            ("2030-01-01", Date::FIXED),
            ("2199-12-31T23:59:59Z", Date::MAX),
        ] {
            assert_eq!((text.parse(), date.to_string()), (Ok(date), text.into()));
        }
        for text in
            ["", "1970-12-31", "2200-01-01", "2031-02-29", "2031-05-17T09:30:00", "２０３１"]
        {
            assert!(text.parse::<Date>().is_err(), "{text}");
        }
    }
}
