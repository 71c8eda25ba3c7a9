//! A node's clocks, which faults can step and skew. Every timeout runs on the monotonic one.

use super::id::Pid;
use super::wait::NEVER_NS;

pub const SECOND_NS: u64 = 1_000_000_000;
/// Programs take a monotonic reading of zero to mean "never", so nodes have been up a while.
const UPTIME_AT_START_NS: u64 = 1_000 * SECOND_NS;
/// After a power cut, a node has been up only for as long as a quick boot takes.
const UPTIME_AT_REBOOT_NS: u64 = SECOND_NS;
/// The unit of `times` and of /proc.
pub const TICK_NS: u64 = 10_000_000;
/// The coarse clocks advance in steps of this, as in Debian's kernel.
pub const JIFFY_NS: u64 = 4_000_000;
const MILLION: i64 = 1_000_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Clock {
    Real,
    Monotonic,
    /// The processor time of a process.
    Process(Pid),
    Thread(Pid),
}

impl Clock {
    /// Whether it runs while nothing else does.
    pub fn passes(self) -> bool {
        matches!(self, Self::Real | Self::Monotonic)
    }
}

/// A reading of a clock, in nanoseconds.
pub type Due = (Clock, u64);

/// How a node's clocks have run since they were last adjusted.
#[derive(Clone, Copy)]
pub struct Clocks {
    /// What a real clock that is right shows at the start of the timeline.
    date_ns: u64,
    since_ns: u64,
    /// The monotonic reading then.
    monotonic_ns: u64,
    drift_ppm: i64,
    /// The real clock's lead on the monotonic one, without `jump_ns`.
    lead_ns: i64,
    jump_ns: i64,
    /// When they were stopped, if they stand still.
    stopped_ns: Option<u64>,
}

#[cfg(test)]
impl Default for Clocks {
    fn default() -> Self {
        Self::new(2_000_000_000 * SECOND_NS)
    }
}

impl Clocks {
    pub fn new(date_ns: u64) -> Self {
        let (monotonic_ns, lead_ns) =
            (UPTIME_AT_START_NS, date_ns as i64 - UPTIME_AT_START_NS as i64);
        Self {
            date_ns,
            since_ns: 0,
            monotonic_ns,
            drift_ppm: 0,
            lead_ns,
            jump_ns: 0,
            stopped_ns: None,
        }
    }

    fn rate_ppm(&self) -> u128 {
        (MILLION + self.drift_ppm) as u128
    }

    #[inline]
    pub fn monotonic_at(&self, time_ns: u64) -> u64 {
        let passed_ns = time_ns - self.since_ns;
        self.monotonic_ns
            + match self.drift_ppm {
                _ if self.stopped_ns.is_some() => 0,
                0 => passed_ns,
                _ => (u128::from(passed_ns) * self.rate_ppm() / MILLION as u128) as u64,
            }
    }

    /// The simulated time at which the monotonic clock will show `reading_ns`.
    pub fn time_of(&self, reading_ns: u64) -> u64 {
        let to_pass_ns = u128::from(reading_ns.saturating_sub(self.monotonic_ns));
        let to_pass_ns = match self.stopped_ns {
            Some(_) if to_pass_ns > 0 => u128::MAX,
            _ => (to_pass_ns * MILLION as u128).div_ceil(self.rate_ppm()),
        };
        self.since_ns + to_pass_ns.min(NEVER_NS.into()) as u64
    }

    /// `None` on a clock that does not [pass](Clock::passes).
    pub fn time_of_due(&self, (clock, reading_ns): Due) -> Option<u64> {
        clock.passes().then(|| self.time_of(self.to_monotonic(clock, reading_ns)))
    }

    /// How far `clock` is ahead of the monotonic one.
    fn lead_ns(&self, clock: Clock) -> i64 {
        if clock == Clock::Real { self.lead_ns.saturating_add(self.jump_ns) } else { 0 }
    }

    pub fn real_lead_ns(&self) -> i64 {
        self.lead_ns(Clock::Real)
    }

    /// What the monotonic clock will show when `clock` shows `reading_ns`.
    pub fn to_monotonic(self, clock: Clock, reading_ns: u64) -> u64 {
        reading_ns.saturating_add_signed(self.lead_ns(clock).saturating_neg())
    }

    pub fn reading_of(&self, clock: Clock, monotonic_ns: u64) -> u64 {
        monotonic_ns.saturating_add_signed(self.lead_ns(clock))
    }

    /// The monotonic clock starts again. The real one has a battery, and goes on as it was.
    pub fn restart(&mut self, now_ns: u64) {
        self.lead_ns += self.monotonic_at(now_ns) as i64 - UPTIME_AT_REBOOT_NS as i64;
        (self.since_ns, self.monotonic_ns) = (now_ns, UPTIME_AT_REBOOT_NS);
    }

    /// The rate's error in parts per million, and the real clock's error.
    pub fn errors(&self) -> (i64, i64) {
        (self.drift_ppm, self.jump_ns)
    }

    /// Once nothing drifts, the real clock is set right, as a time server would have it.
    pub fn adjusted(&self, now_ns: u64, drift_ppm: i64, jump_ns: i64) -> Self {
        let monotonic_ns = self.monotonic_at(now_ns);
        let right_ns =
            (self.date_ns + self.stopped_ns.unwrap_or(now_ns)) as i64 - monotonic_ns as i64;
        let lead_ns = if drift_ppm == 0 { right_ns } else { self.lead_ns };
        Self { since_ns: now_ns, monotonic_ns, drift_ppm, lead_ns, jump_ns, ..*self }
    }

    /// Clocks that go again never make up for the time that they stood still.
    pub fn with_stop(&self, now_ns: u64, is_stopped: bool) -> Self {
        Self {
            date_ns: self.date_ns - self.stopped_ns.map_or(0, |ns| now_ns - ns),
            since_ns: now_ns,
            monotonic_ns: self.monotonic_at(now_ns),
            stopped_ns: is_stopped.then_some(now_ns),
            ..*self
        }
    }
}

/// A node's clocks at one simulated time.
#[derive(Clone, Copy)]
#[cfg_attr(test, derive(Default))]
pub struct Now {
    pub clocks: Clocks,
    pub time_ns: u64,
}

impl Now {
    /// `clock` must be one that [passes](Clock::passes).
    pub fn read(&self, clock: Clock) -> u64 {
        self.clocks.reading_of(clock, self.clocks.monotonic_at(self.time_ns))
    }

    /// The time to stamp on a file.
    pub fn timestamp_ns(&self) -> i64 {
        self.read(Clock::Real) as i64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_deadline_on_a_drifting_clock_is_the_first_time_that_shows_it() {
        for drift_ppm in [-900_000, -7, 0, 333_333] {
            let clocks = Clocks::default().adjusted(SECOND_NS, drift_ppm, 0);
            let reading_ns = clocks.monotonic_at(SECOND_NS) + 1_234_567;
            let time_ns = clocks.time_of(reading_ns);
            assert!(clocks.monotonic_at(time_ns) >= reading_ns, "{drift_ppm}");
            assert!(clocks.monotonic_at(time_ns - 1) < reading_ns, "{drift_ppm}");
        }
    }

    #[test]
    fn no_time_passes_on_clocks_that_are_stopped() {
        let running = Now { time_ns: SECOND_NS, ..Now::default() };
        let stopped = running.clocks.with_stop(SECOND_NS, true);
        assert!(stopped.time_of(running.read(Clock::Monotonic) + 1) >= NEVER_NS);
        let time_ns = 9 * SECOND_NS;
        let later =
            Now { clocks: stopped.with_stop(time_ns, false).adjusted(time_ns, 0, 0), time_ns };
        for clock in [Clock::Real, Clock::Monotonic] {
            assert_eq!(later.read(clock), running.read(clock));
        }
    }

    #[test]
    fn only_the_real_clock_outlasts_a_reboot() {
        let mut now = Now { time_ns: 50 * SECOND_NS, ..Now::default() };
        now.clocks.restart(now.time_ns);
        assert_eq!(now.read(Clock::Monotonic), UPTIME_AT_REBOOT_NS);
        assert_eq!(now.read(Clock::Real), now.clocks.date_ns + now.time_ns);
    }
}
