//! Runs healthchecks on Docker's schedule: one at a time, an interval after the last one ended.

use elsewhen_linux::{Ending, KernelError, NodeId, Pid, Streams};
use elsewhen_project::Healthcheck;

use super::services::Phase;
use super::{Action, Simulation};
use crate::WorldError;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Status {
    #[default]
    Starting,
    Healthy,
    Unhealthy,
}

#[derive(Default)]
pub struct Health {
    pub status: Status,
    /// At any time, in this or an earlier start.
    pub has_passed: bool,
    /// When its latest check ended, if that passed and the service has not restarted since.
    pub passed_ns: Option<u64>,
    failures: u32,
    running: Option<Pid>,
}

impl<'a> Simulation<'a> {
    fn healthcheck_of(&self, node: NodeId) -> Option<&'a Healthcheck> {
        self.project.services[node.0].healthcheck.as_ref()
    }

    /// Until the first success within the start period, checks come faster and failures are free.
    fn is_in_grace(&self, node: NodeId, check: &Healthcheck) -> bool {
        let container = &self.containers[node.0];
        container.health.status == Status::Starting
            && self.kernel.now_ns() - container.started_ns < check.start_period_ns
    }

    pub(super) fn begin_checks(&mut self, node: NodeId) {
        let health = &mut self.containers[node.0].health;
        *health = Health { has_passed: health.has_passed, ..Health::default() };
        self.schedule_check(node);
    }

    pub(super) fn end_checks(&mut self, node: NodeId) {
        self.containers[node.0].health.running = None;
        self.cancel(Action::StartCheck(node));
        self.cancel(Action::AbandonCheck(node));
    }

    fn schedule_check(&mut self, node: NodeId) {
        let Some(check) = self.healthcheck_of(node) else { return };
        let in_grace = self.is_in_grace(node, check);
        let interval_ns = if in_grace { check.start_interval_ns } else { check.interval_ns };
        self.schedule(interval_ns, Action::StartCheck(node));
    }

    /// Brings the next check forward, unless one is under way.
    pub(super) fn check_now(&mut self, node: NodeId) -> Result<(), WorldError> {
        let container = &self.containers[node.0];
        if !matches!(container.phase, Phase::Running(_)) || container.health.running.is_some() {
            return Ok(());
        }
        self.cancel(Action::StartCheck(node));
        self.start_check(node)
    }

    pub(super) fn start_check(&mut self, node: NodeId) -> Result<(), WorldError> {
        let check = self.healthcheck_of(node).expect("only a healthcheck schedules checks");
        if self.is_paused(node) {
            self.schedule_check(node);
            return Ok(());
        }
        match self.launch(node, &check.argv, Streams::Discarded) {
            Ok(pid) => {
                self.containers[node.0].health.running = Some(pid);
                self.schedule(check.timeout_ns, Action::AbandonCheck(node));
                Ok(())
            }
            Err(KernelError::Refused(cause)) => {
                self.warn(format!("the healthcheck of {}: {cause}", self.name_of(node)));
                self.count_check(node, false)
            }
            Err(error) => Err(error.into()),
        }
    }

    /// The kernel then reports the check's end, like any other.
    pub(super) fn abandon_check(&mut self, node: NodeId) -> Result<(), WorldError> {
        if let Some(pid) = self.containers[node.0].health.running {
            self.kernel.kill_session(node, pid);
        }
        Ok(())
    }

    pub(super) fn check_ended(
        &mut self,
        node: NodeId,
        pid: Pid,
        ending: Ending,
    ) -> Result<(), WorldError> {
        if self.containers[node.0].health.running != Some(pid) {
            return Ok(());
        }
        self.end_checks(node);
        self.count_check(node, ending == Ending::Exited(0))
    }

    fn count_check(&mut self, node: NodeId, passed: bool) -> Result<(), WorldError> {
        let check = self.healthcheck_of(node).expect("only a healthcheck runs checks");
        let counts = !self.is_in_grace(node, check);
        let health = &mut self.containers[node.0].health;
        let before = health.status;
        if passed {
            let passed_ns = Some(self.kernel.now_ns());
            *health = Health {
                status: Status::Healthy,
                has_passed: true,
                passed_ns,
                ..Health::default()
            };
        } else if counts {
            health.passed_ns = None;
            health.failures += 1;
            if health.failures >= check.retries {
                health.status = Status::Unhealthy;
            }
        }
        if health.status != before {
            let word = if passed { "healthy" } else { "unhealthy" };
            self.note(format!("{} is {word}", self.name_of(node)));
        }
        self.schedule_check(node);
        self.start_waiting_services()
    }
}
