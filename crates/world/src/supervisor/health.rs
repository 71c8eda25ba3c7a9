//! A container's health, as Docker derives it from the results of its healthchecks.

use elsewhen_project::Healthcheck;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum State {
    #[default]
    Starting,
    Healthy,
    Unhealthy,
}

#[derive(Default)]
pub struct Health {
    state: State,
    has_passed: bool,
    passed_ns: Option<u64>,
    failures: u32,
}

impl Health {
    /// Whether a check has passed, in this or an earlier start.
    pub fn has_passed(&self) -> bool {
        self.has_passed
    }

    /// When the latest check ended, if it passed and the service has not restarted since.
    pub fn passed_ns(&self) -> Option<u64> {
        self.passed_ns
    }

    pub(super) fn is_unhealthy(&self) -> bool {
        self.state == State::Unhealthy
    }

    /// Until the first success within the start period, checks come faster and failures are free.
    pub(super) fn is_in_start_period(&self, check: &Healthcheck, run_ns: u64) -> bool {
        self.state == State::Starting && run_ns < check.start_period_ns
    }

    pub(super) fn restart(&mut self) {
        *self = Self { has_passed: self.has_passed, ..Self::default() };
    }

    /// Says whether the container has become healthy.
    pub(super) fn count_pass(&mut self, now_ns: u64) -> bool {
        let passed =
            Self { state: State::Healthy, has_passed: true, passed_ns: Some(now_ns), failures: 0 };
        std::mem::replace(self, passed).state != State::Healthy
    }

    /// Says whether the container has become unhealthy.
    pub(super) fn count_failure(&mut self, check: &Healthcheck, run_ns: u64) -> bool {
        if self.is_in_start_period(check, run_ns) {
            return false;
        }
        self.passed_ns = None;
        self.failures += 1;
        self.failures >= check.retries
            && std::mem::replace(&mut self.state, State::Unhealthy) != State::Unhealthy
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CHECK: Healthcheck = Healthcheck {
        argv: Vec::new(),
        interval_ns: 30,
        timeout_ns: 30,
        start_period_ns: 100,
        start_interval_ns: 5,
        retries: 2,
    };

    #[test]
    fn failures_count_only_after_the_start_period() {
        let mut health = Health::default();
        let changes = [10, 20, 100, 130, 160].map(|run_ns| health.count_failure(&CHECK, run_ns));
        assert_eq!(changes, [false, false, false, true, false]);
    }

    #[test]
    fn a_pass_ends_the_start_period_and_outlasts_a_restart() {
        let mut health = Health::default();
        assert!(health.count_pass(10) && !health.count_pass(20));
        assert!(!health.is_in_start_period(&CHECK, 30));
        health.restart();
        assert!(health.has_passed() && health.is_in_start_period(&CHECK, 30));
        assert_eq!(health.passed_ns(), None);
    }
}
