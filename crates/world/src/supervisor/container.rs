//! The state of one service. Only the supervisor changes it.

use elsewhen_faults::SinceStart;
use elsewhen_linux::Pid;
use elsewhen_project::{Condition, Restart, Service, Suite};

use super::health::Health;
use super::hooks::RunningHook;
use crate::WorldError;

/// Docker doubles the wait before each restart, and forgets that after a steady run.
const RESTART_DELAY_NS_MIN: u64 = 100_000_000;
const RESTART_DELAY_NS_MAX: u64 = 60_000_000_000;
const STEADY_RUN_NS: u64 = 10_000_000_000;

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    /// It waits for its dependencies.
    Waiting,
    Running(Pid),
    /// Its restart policy will bring it back.
    Restarting,
    /// The end of a fault will bring it back.
    Killed,
    Exited {
        succeeded: bool,
    },
    /// A dependency failed, so it never starts.
    Abandoned,
}

pub struct Container<'a> {
    pub(super) service: &'a Service,
    pub(super) state: State,
    pub(super) health: Health,
    /// A `stop` fault has sent it its stop signal.
    pub(super) is_stopping: bool,
    pub(super) started_ns: u64,
    pub(super) starts: u32,
    /// Only the restarts that its policy made count here.
    pub(super) restarts: u32,
    restart_delay_ns: u64,
    pub(super) hook: Option<RunningHook<'a>>,
    /// It has sent an assertion or an operation.
    pub(super) has_reported: bool,
    pub(super) exits: ExitRecord,
}

#[derive(Default)]
pub(super) struct ExitRecord {
    pub first: Option<Exit>,
    pub last_description: Option<String>,
    /// How long it had been up, if it last ended by an exit that it should not have made.
    pub failed_run_ns: Option<u64>,
    /// When one of its processes last crashed.
    pub crashed_ns: Option<u64>,
    /// An exit has been reported as a failure.
    pub has_failed: bool,
    pub has_daemonized: bool,
}

/// An end of a service that no fault forced.
#[derive(Clone, Copy)]
pub struct Exit {
    pub time_ns: SinceStart,
    /// How long the service had been up.
    pub run_ns: u64,
    pub has_succeeded: bool,
}

/// What a service has done so far, from which its role is inferred.
#[derive(Clone, Copy, Default)]
pub struct Behaviour {
    pub has_started: bool,
    pub first_exit: Option<Exit>,
    pub was_healthy: bool,
    pub is_healthy: bool,
    pub has_reported: bool,
    pub has_daemonized: bool,
    pub suite: Option<Suite>,
    /// A runner has begun its tests, and still runs.
    pub is_testing: bool,
}

impl<'a> Container<'a> {
    pub(super) fn new(service: &'a Service) -> Self {
        Self {
            service,
            state: State::Waiting,
            health: Health::default(),
            is_stopping: false,
            started_ns: 0,
            starts: 0,
            restarts: 0,
            restart_delay_ns: 0,
            hook: None,
            has_reported: false,
            exits: ExitRecord::default(),
        }
    }

    pub fn service(&self) -> &'a Service {
        self.service
    }

    pub fn state(&self) -> State {
        self.state
    }

    pub fn health(&self) -> &Health {
        &self.health
    }

    pub fn started_ns(&self) -> u64 {
        self.started_ns
    }

    pub fn starts(&self) -> u32 {
        self.starts
    }

    pub fn is_running(&self) -> bool {
        matches!(self.state, State::Running(_))
    }

    pub fn is_stopping(&self) -> bool {
        self.is_stopping
    }

    pub fn is_over(&self) -> bool {
        matches!(self.state, State::Exited { .. } | State::Abandoned)
    }

    pub fn is_in_service(&self) -> bool {
        !self.is_over() && self.state != State::Waiting
    }

    /// Whether it has done its part for the cluster to be ready.
    pub fn has_booted(&self) -> bool {
        let has_completed = self.state == State::Exited { succeeded: true };
        self.starts > 0
            && !self.is_in_post_start()
            && (self.service.healthcheck.is_none() || self.health.has_passed() || has_completed)
    }

    fn is_in_post_start(&self) -> bool {
        self.hook.as_ref().is_some_and(|hook| !hook.is_before_stop)
    }

    pub fn has_reported(&self) -> bool {
        self.has_reported
    }

    /// Whether one of its exits has been reported as a failure.
    pub fn has_failed(&self) -> bool {
        self.exits.has_failed
    }

    pub fn last_exit(&self) -> Option<&str> {
        self.exits.last_description.as_deref()
    }

    pub fn was_restarted_by_fault(&self) -> bool {
        self.starts > self.restarts + 1
    }

    /// A service in a crash loop is up for a moment at each try, so a short run does not end it.
    pub fn keeps_exiting(&self, now_ns: u64) -> bool {
        self.exits.failed_run_ns.is_some_and(|failed_run_ns| match self.state {
            State::Restarting => true,
            State::Running(_) => {
                now_ns.saturating_sub(self.started_ns) < STEADY_RUN_NS + 2 * failed_run_ns
            }
            _ => false,
        })
    }

    /// How long to wait for the next healthcheck, if the service has one.
    pub fn check_interval_ns(&self, now_ns: u64) -> Option<u64> {
        let check = self.service.healthcheck.as_ref()?;
        let is_starting = self.health.is_in_start_period(check, now_ns - self.started_ns);
        Some(if is_starting { check.start_interval_ns } else { check.interval_ns })
    }

    pub fn behaviour(&self) -> Behaviour {
        Behaviour {
            has_started: self.starts > 0,
            first_exit: self.exits.first,
            was_healthy: self.health.has_passed(),
            is_healthy: !self.is_over() && self.health.passed_ns().is_some(),
            has_reported: self.has_reported,
            has_daemonized: self.exits.has_daemonized,
            suite: None,
            is_testing: false,
        }
    }

    pub fn require_running(&self) -> Result<(), WorldError> {
        let why = match self.state {
            State::Running(_) => return Ok(()),
            State::Waiting => "it has yet to start",
            State::Restarting => "it has exited, and has yet to restart",
            State::Killed => "a fault has taken it down",
            State::Exited { .. } => "it has exited",
            State::Abandoned => "it never starts",
        };
        Err(WorldError::Input(format!("{} is down at that moment: {why}", self.service.name)))
    }

    /// Whether a dependant may start. The answer is `None` while it is too early to tell.
    pub(super) fn meets(&self, condition: Condition) -> Option<bool> {
        match (condition, self.state) {
            (_, State::Waiting) => None,
            (_, State::Abandoned) => Some(false),
            _ if self.is_in_post_start() => None,
            (Condition::Started, _) => Some(true),
            (Condition::Healthy, _) if self.health.has_passed() => Some(true),
            (Condition::Healthy, State::Exited { .. }) => Some(false),
            (Condition::Healthy, _) => {
                (self.health.is_unhealthy() || self.service.healthcheck.is_none()).then_some(false)
            }
            (Condition::CompletedSuccessfully, State::Exited { succeeded }) => Some(succeeded),
            (Condition::CompletedSuccessfully, _) => None,
        }
    }

    pub(super) fn restarts_after(&self, has_succeeded: bool) -> bool {
        match self.service.restart {
            Restart::No => false,
            Restart::Always => true,
            Restart::OnFailure { retries_max } => {
                !has_succeeded && retries_max.is_none_or(|limit| self.restarts < limit)
            }
        }
    }

    /// Gives the wait before the next restart, by exponential backoff.
    pub(super) fn back_off(&mut self, now_ns: u64) -> u64 {
        let was_steady = now_ns - self.started_ns >= STEADY_RUN_NS;
        let doubled_ns = if was_steady { 0 } else { 2 * self.restart_delay_ns };
        self.restart_delay_ns = doubled_ns.clamp(RESTART_DELAY_NS_MIN, RESTART_DELAY_NS_MAX);
        self.restart_delay_ns
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wait_before_a_restart_doubles_until_a_steady_run() {
        let service = Service::new("db", Vec::new());
        let mut container = Container::new(&service);
        let waits = [0, 0, 0, STEADY_RUN_NS].map(|now_ns| container.back_off(now_ns));
        assert_eq!(waits, [1, 2, 4, 1].map(|times| times * RESTART_DELAY_NS_MIN));
    }
}
