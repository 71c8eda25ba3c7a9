//! The phases of a timeline: boot, a stretch with faults, the quiet end, and perhaps overtime.
//!
//! If the servers or the tests need more time than the quiet end, the timeline goes into overtime
//! until they are done, or until it is plain that they never will be.

use elsewhen_faults::{Quiet, SinceStart};
use elsewhen_project::Project;

/// What the log says as the cluster becomes ready.
pub const READY_NOTE: &str = "the cluster is ready";

const SECOND: u64 = 1_000_000_000;
/// The limit of boot, and the least limit of overtime.
pub const PHASE_NS_MAX: u64 = 600 * SECOND;
/// A timeline lasts as long as a debug shell does, up to a year more.
const SHELL_NS_MAX: u64 = 365 * 24 * 3600 * SECOND;

pub struct Phases {
    duration_ns: u64,
    quiet: Quiet,
    /// See [`Project::fits_timelines`].
    counts_from_ready: bool,
    ready_ns: Option<SinceStart>,
    boot_effort: u64,
    has_boot_failed: bool,
    has_shell: bool,
    /// When an episode has ended, which is then both the quiet end and the planned one.
    early_end_ns: Option<u64>,
    /// When overtime began, or when a final check began in it.
    overtime_from_ns: Option<u64>,
    /// The time for which suites were frozen does not count toward the end.
    frozen_ns: u64,
    is_settling: bool,
}

impl Phases {
    pub fn new(project: &Project, duration_ns: u64) -> Self {
        Self {
            duration_ns,
            quiet: project.quiet,
            counts_from_ready: project.fits_timelines,
            ready_ns: None,
            boot_effort: 0,
            has_boot_failed: false,
            has_shell: false,
            early_end_ns: None,
            overtime_from_ns: None,
            frozen_ns: 0,
            is_settling: false,
        }
    }

    pub fn ready_ns(&self) -> Option<SinceStart> {
        self.ready_ns
    }

    pub fn is_ready(&self) -> bool {
        self.ready_ns.is_some()
    }

    /// How long boot took, or zero while it goes on.
    pub fn boot_ns(&self) -> u64 {
        self.ready_ns.map_or(0, |ready_ns| ready_ns - SinceStart::ZERO)
    }

    pub fn boot_effort(&self) -> u64 {
        self.boot_effort
    }

    pub fn end_boot(&mut self, now_ns: u64, effort: u64) {
        (self.ready_ns, self.boot_effort) = (Some(SinceStart(now_ns)), effort);
    }

    /// A service will never start, so a slow boot needs no more time.
    pub fn fail_boot(&mut self) {
        self.has_boot_failed = true;
    }

    pub fn extend_for_shell(&mut self) {
        self.has_shell = true;
        self.duration_ns += SHELL_NS_MAX;
    }

    /// Where the duration counts from, once that is known.
    fn origin_ns(&self) -> Option<u64> {
        if self.counts_from_ready { self.ready_ns.map(|ns| ns.0) } else { Some(0) }
    }

    pub fn end_early(&mut self, now_ns: u64) {
        (self.early_end_ns, self.frozen_ns) = (Some(now_ns), 0);
    }

    pub fn has_ended_early(&self) -> bool {
        self.early_end_ns.is_some()
    }

    pub fn quiet_from_ns(&self) -> u64 {
        let planned_ns =
            self.origin_ns().map_or(u64::MAX, |ns| ns + self.quiet.start_ns(self.duration_ns));
        self.early_end_ns.map_or(planned_ns, |ns| ns.min(planned_ns))
    }

    pub fn planned_end_ns(&self) -> u64 {
        if let Some(end_ns) = self.early_end_ns.filter(|_| !self.has_shell) {
            return end_ns;
        }
        match self.origin_ns() {
            Some(origin_ns) => origin_ns + self.duration_ns,
            None if self.has_boot_failed => self.duration_ns.min(PHASE_NS_MAX),
            None if self.has_shell => self.duration_ns,
            None => PHASE_NS_MAX,
        }
    }

    pub fn overtime_ns_max(&self) -> u64 {
        match self.counts_from_ready || self.has_shell {
            true => PHASE_NS_MAX.max(2 * self.duration_ns),
            false => PHASE_NS_MAX,
        }
    }

    /// Nothing happens from this time on, unless the timeline goes into overtime there.
    pub fn end_ns(&self) -> u64 {
        let end_ns = self.overtime_from_ns.map(|from_ns| from_ns + self.overtime_ns_max());
        end_ns.unwrap_or(self.planned_end_ns()) + self.frozen_ns
    }

    /// The suites stay frozen for `length_ns` more.
    pub fn wait_for_outage(&mut self, length_ns: u64, is_settling: bool) {
        (self.frozen_ns, self.is_settling) = (self.frozen_ns + length_ns, is_settling);
    }

    /// The servers have recovered from an outage, and the suites are still frozen.
    pub fn is_settling(&self) -> bool {
        self.is_settling
    }

    pub fn is_in_overtime(&self) -> bool {
        self.overtime_from_ns.is_some()
    }

    pub fn begin_overtime(&mut self, now_ns: u64) {
        (self.overtime_from_ns, self.frozen_ns) = (Some(now_ns), 0);
    }

    /// A final check gets the whole limit of overtime, however late it starts.
    pub fn renew_overtime(&mut self, now_ns: u64) {
        self.overtime_from_ns = self.overtime_from_ns.map(|_| now_ns);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn minute(fits_timelines: bool) -> Phases {
        let project = Project { fits_timelines, ..Project::new("p".into(), Vec::new()) };
        Phases::new(&project, 60 * SECOND)
    }

    #[test]
    fn only_a_fitted_duration_counts_from_readiness() {
        for (fits_timelines, quiet_s, end_s) in [(true, 55, 70), (false, 45, 60)] {
            let mut phases = minute(fits_timelines);
            phases.end_boot(10 * SECOND, 0);
            assert_eq!(phases.quiet_from_ns(), quiet_s * SECOND);
            assert_eq!(phases.end_ns(), end_s * SECOND);
        }
    }

    #[test]
    fn a_boot_that_has_failed_gets_no_more_than_the_duration() {
        let mut phases = minute(true);
        assert_eq!(phases.end_ns(), PHASE_NS_MAX);
        phases.fail_boot();
        assert_eq!(phases.end_ns(), 60 * SECOND);
    }

    #[test]
    fn a_final_check_renews_overtime_but_does_not_begin_it() {
        let mut phases = minute(false);
        phases.renew_overtime(50 * SECOND);
        assert_eq!(phases.end_ns(), 60 * SECOND);
        phases.begin_overtime(60 * SECOND);
        phases.renew_overtime(90 * SECOND);
        assert_eq!(phases.end_ns(), 90 * SECOND + PHASE_NS_MAX);
    }
}
