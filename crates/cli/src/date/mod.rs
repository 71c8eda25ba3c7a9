//! Chooses the date at which clocks start.
//!
//! The host's exact time would make every run differ. The start of its day would come before a
//! certificate that was just made. So clocks start at the end of the host's day, which is after
//! everything that exists and the same for all of today's runs. That leaves the certificates that
//! expire tonight, which are looked for and bring the date forward.

mod certificates;

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::SystemTime;

use elsewhen_project::Date;

use crate::error::Error;
use crate::terminal::note;

const VARIABLE: &str = "ELSEWHEN_DATE";
/// How long a certificate should stay valid after the start.
const MARGIN_SECONDS: u64 = 3600;

#[derive(Clone, clap::Args)]
pub struct DateFlag {
    /// When the clocks start, as 2031-05-17, 2031-05-17T09:30:00Z or `now` [default: the next midnight, UTC]
    #[arg(long, value_name = "DATE", value_parser = parse)]
    date: Option<Date>,
}

pub struct Start {
    pub date: Date,
    /// The dates that would do as well. There are none if the user chose.
    leeway: Option<RangeInclusive<u64>>,
}

impl DateFlag {
    /// `places` are the host's files and folders that guests are likely to read.
    pub fn choose(&self, of_project: Option<Date>, places: Vec<PathBuf>) -> Result<Start, Error> {
        let pinned = match self.date.or(of_project) {
            None => of_environment()?,
            pinned => pinned,
        };
        Ok(match pinned {
            Some(date) => Start { date, leeway: None },
            None => {
                let periods = certificates::periods_in(places);
                Start::unpinned(now_seconds(), periods)
            }
        })
    }
}

impl Start {
    fn unpinned(now: u64, certificates: Vec<RangeInclusive<u64>>) -> Self {
        let valid = certificates.iter().filter(|period| period.contains(&now));
        let earliest = valid.clone().map(|period| *period.start()).max().unwrap_or(0);
        let expiry = valid.map(|period| *period.end()).min().unwrap_or(u64::MAX);
        let latest = expiry.saturating_sub(MARGIN_SECONDS).max(earliest);
        let midnight = (now + 1).next_multiple_of(Date::DAY_SECONDS);
        Self { date: Date::nearest(midnight.min(latest)), leeway: Some(earliest..=latest) }
    }

    /// Says how to repeat a run on another day, unless the user has chosen its date already.
    pub fn announce(&self, date: Date) {
        if self.leeway.is_some() {
            note(format_args!("To repeat this on another day, add --date {date}."));
        }
    }

    /// Whether a search may take this date over from another.
    pub fn admits(&self, date: Date) -> bool {
        self.leeway.as_ref().is_some_and(|leeway| leeway.contains(&date.seconds()))
    }
}

fn now_seconds() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}

fn parse(text: &str) -> Result<Date, String> {
    match text {
        "now" => Ok(Date::nearest(now_seconds() + 1)),
        _ => text.parse().map_err(|wanted| format!("write `now`, or {wanted}")),
    }
}

fn of_environment() -> Result<Option<Date>, Error> {
    let text = std::env::var_os(VARIABLE).filter(|text| !text.is_empty());
    let date = text.map(|text| parse(&text.to_string_lossy())).transpose();
    date.map_err(|cause| Error::Input(format!("{VARIABLE}: {cause}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: u64 = 3600;
    const TODAY: u64 = 20_000 * Date::DAY_SECONDS;

    /// All are in hours from the start of today.
    fn start(now: u64, certificates: &[(u64, u64)]) -> u64 {
        let periods = certificates.iter().map(|it| TODAY + it.0 * HOUR..=TODAY + it.1 * HOUR);
        (Start::unpinned(TODAY + now * HOUR, periods.collect()).date.seconds() - TODAY) / HOUR
    }

    #[test]
    fn all_runs_of_a_day_agree() {
        assert_eq!([start(0, &[]), start(23, &[]), start(9, &[(9, 900)])], [24; 3]);
        assert_eq!(start(24, &[]), 48);
    }

    #[test]
    fn only_a_valid_certificate_brings_the_date_forward() {
        assert_eq!([start(9, &[(2, 14)]), start(13, &[(2, 14)])], [13; 2]);
        assert_eq!(start(9, &[(2, 9), (9, 900)]), 9);
        assert_eq!(start(9, &[(2, 8), (10, 12)]), 24);
    }

    #[test]
    fn another_date_is_admitted_while_the_certificates_hold() {
        let start = Start::unpinned(TODAY, vec![TODAY - HOUR..=TODAY + 900 * HOUR]);
        assert!(start.admits(Date::nearest(TODAY - HOUR)));
        assert!(!start.admits(Date::nearest(TODAY - 2 * HOUR)));
    }
}
