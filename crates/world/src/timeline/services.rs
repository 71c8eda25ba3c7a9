//! Starts, stops and restarts services as Compose and Docker would.

use elsewhen_linux::{Ending, KernelError, Launch, NodeId, Pid, Streams, signal_name};
use elsewhen_project::{Condition, Dependency, Hook, Ready, Restart};

use super::health::{Health, Status};
use super::{Action, Simulation};
use crate::{Uptime, WorldError, nodes};

/// Docker doubles the wait before each restart, and forgets that after a steady run.
const RESTART_DELAY_NS_MIN: u64 = 100_000_000;
const RESTART_DELAY_NS_MAX: u64 = 60_000_000_000;
const STEADY_RUN_NS: u64 = 10_000_000_000;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Phase {
    /// For its dependencies.
    #[default]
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

#[derive(Default)]
pub struct Container {
    pub phase: Phase,
    pub health: Health,
    /// A `stop` fault has sent it SIGTERM.
    pub is_stopping: bool,
    /// Since it last started, a fault has given it cause to fail.
    pub may_exit: bool,
    /// A fault has damaged its files for good, and the project allows it to fail for that.
    pub may_always_exit: bool,
    pub started_ns: u64,
    pub last_error: String,
    /// It has sent a malformed report.
    pub has_garbled: bool,
    starts: u32,
    restarts: u32,
    restart_delay_ns: u64,
}

impl Container {
    pub fn is_over(&self) -> bool {
        matches!(self.phase, Phase::Exited { .. } | Phase::Abandoned)
    }

    pub fn is_excused(&self) -> bool {
        self.may_exit || self.may_always_exit
    }

    pub fn is_in_service(&self) -> bool {
        !self.is_over() && self.phase != Phase::Waiting
    }

    /// Whether a dependant may start; `None` if it is too early to tell.
    fn meets(&self, condition: Condition) -> Option<bool> {
        match (condition, self.phase) {
            (_, Phase::Waiting) => None,
            (_, Phase::Abandoned) => Some(false),
            (Condition::Started, _) => Some(true),
            (Condition::Healthy, _) if self.health.has_passed => Some(true),
            (Condition::Healthy, Phase::Exited { .. }) => Some(false),
            (Condition::Healthy, _) => (self.health.status == Status::Unhealthy).then_some(false),
            (Condition::CompletedSuccessfully, Phase::Exited { succeeded }) => Some(succeeded),
            (Condition::CompletedSuccessfully, _) => None,
        }
    }
}

pub fn blame(service: &str, error: KernelError) -> WorldError {
    match error {
        KernelError::Refused(cause) => WorldError::Input(format!("service {service}: {cause}")),
        error => error.into(),
    }
}

pub fn describe(ending: Ending) -> String {
    match ending {
        Ending::Exited(status) => format!("exited with status {status}"),
        Ending::Signaled(signal) => format!("died of {}", signal_name(signal)),
        Ending::NotLoaded => "could not be loaded".into(),
    }
}

impl Simulation<'_> {
    /// Starts every service whose dependencies allow it, and sees whether the cluster is ready.
    pub(super) fn start_waiting_services(&mut self) -> Result<(), WorldError> {
        while let Some((node, unmet)) = self.nodes().find_map(|node| self.decided(node)) {
            let Some(Dependency { service, condition }) = unmet else {
                self.start(node)?;
                continue;
            };
            let reason = match condition {
                Condition::Started => "never started",
                Condition::Healthy => "did not become healthy",
                Condition::CompletedSuccessfully => "did not complete successfully",
            };
            let text = format!("{} never starts: {service} {reason}", self.name_of(node));
            self.containers[node.0].phase = Phase::Abandoned;
            self.note(text.clone());
            self.warn(text);
        }
        if self.project.ready == Ready::Healthy && self.nodes().all(|node| self.is_up(node)) {
            self.become_ready();
        }
        Ok(())
    }

    /// A waiting service whose wait is over, with the dependency that failed it, if one did.
    fn decided(&self, node: NodeId) -> Option<(NodeId, Option<Dependency>)> {
        if self.containers[node.0].phase != Phase::Waiting {
            return None;
        }
        let met = |dependency: &Dependency| match self.node_named(&dependency.service) {
            Some(other) => self.containers[other.0].meets(dependency.condition),
            None => Some(false),
        };
        let dependencies = &self.project.services[node.0].depends_on;
        if let Some(unmet) = dependencies.iter().find(|dependency| met(dependency) == Some(false)) {
            return Some((node, Some(unmet.clone())));
        }
        dependencies.iter().all(|dependency| met(dependency).is_some()).then_some((node, None))
    }

    fn is_up(&self, node: NodeId) -> bool {
        let container = &self.containers[node.0];
        let checked = self.project.services[node.0].healthcheck.is_some();
        let completed = container.phase == Phase::Exited { succeeded: true };
        container.starts > 0 && (!checked || container.health.has_passed || completed)
    }

    pub(super) fn launch(
        &mut self,
        node: NodeId,
        argv: &[String],
        streams: Streams,
    ) -> Result<Pid, KernelError> {
        let command = Hook { argv: argv.to_vec(), ..Hook::default() };
        let launch = nodes::launch(&self.project.services[node.0], &command);
        self.kernel.launch(node, &Launch { streams, ..launch })
    }

    pub(super) fn start(&mut self, node: NodeId) -> Result<(), WorldError> {
        let service = &self.project.services[node.0];
        let may_exit = self.is_under_may_exit(node);
        let container = &mut self.containers[node.0];
        container.may_exit = may_exit;
        container.starts += 1;
        container.started_ns = self.kernel.now_ns();
        let again = container.starts > 1;
        let command = Hook { argv: service.argv.clone(), ..Hook::default() };
        let launch = Launch { traces_exit: true, ..nodes::launch(service, &command) };
        match self.kernel.launch(node, &launch) {
            Ok(pid) => self.containers[node.0].phase = Phase::Running(pid),
            // It started once, so the cluster itself has removed something that it needs.
            Err(KernelError::Refused(cause)) if again => {
                return self.service_ended(
                    node,
                    Ending::NotLoaded,
                    format!("could not restart: {cause}"),
                    None,
                );
            }
            Err(error) => return Err(blame(&service.name, error)),
        }
        self.note(format!("{} {}", service.name, if again { "restarted" } else { "started" }));
        let (name, start_ns) = (service.name.clone(), self.kernel.now_ns());
        self.details.uptimes.push(Uptime { node: name, start_ns, end_ns: None });
        self.begin_checks(node);
        // Compose runs hooks, and it is Docker that restarts.
        for hook in service.post_start.iter().filter(|_| !again) {
            self.kernel
                .launch(node, &nodes::launch(service, hook))
                .map_err(|error| blame(&service.name, error))?;
        }
        Ok(())
    }

    /// Ends all that runs on a node.
    pub(super) fn stop(&mut self, node: NodeId, phase: Phase) -> Result<(), WorldError> {
        self.kernel.kill_all(node)?;
        self.flush_lines(node);
        self.abandon_operations(node);
        self.composer.lose_commands(node);
        self.lose_visitor(node);
        self.script.lose_command(node);
        let name = &self.project.services[node.0].name;
        if let Some(uptime) = self.details.uptimes.iter_mut().rfind(|it| it.node == *name) {
            uptime.end_ns.get_or_insert(self.kernel.now_ns());
        }
        self.end_checks(node);
        self.cancel(Action::Restart(node));
        self.cancel(Action::EndGrace(node));
        let container = &mut self.containers[node.0];
        (container.phase, container.is_stopping) = (phase, false);
        Ok(())
    }

    pub(super) fn process_ended(
        &mut self,
        node: NodeId,
        pid: Pid,
        ending: Ending,
        call_path: Option<u64>,
    ) -> Result<(), WorldError> {
        if self.visit_takes_ending(node, pid, ending)
            || self.script_takes_ending(node, pid, ending)
            || self.command_ended(node, pid, ending)
        {
            return Ok(());
        }
        if self.containers[node.0].phase != Phase::Running(pid) {
            return self.check_ended(node, pid, ending);
        }
        self.flush_lines(node);
        let container = &self.containers[node.0];
        let description = match ending {
            Ending::NotLoaded if container.starts == 1 => {
                let cause = KernelError::Refused(container.last_error.clone());
                return Err(blame(self.name_of(node), cause));
            }
            Ending::NotLoaded => format!("could not restart: {}", container.last_error),
            other => describe(other),
        };
        self.service_ended(node, ending, description, call_path)
    }

    fn service_ended(
        &mut self,
        node: NodeId,
        ending: Ending,
        how: String,
        call_path: Option<u64>,
    ) -> Result<(), WorldError> {
        let succeeded = ending == Ending::Exited(0);
        let description = format!("{} {how}", self.name_of(node));
        self.note(description.clone());
        let container = &self.containers[node.0];
        if container.is_stopping || container.may_exit && !succeeded {
            return self.await_revival(node);
        }
        self.stop(node, Phase::Exited { succeeded })?;
        // Antithesis allows the statuses of SIGKILL and SIGTERM.
        let was_told_to = matches!(ending, Ending::Exited(137 | 143) | Ending::Signaled(9 | 15));
        if !(succeeded || was_told_to && self.project.harness.is_some()) {
            self.fail_exit_property(node, description, &how, call_path);
        }
        let container = &mut self.containers[node.0];
        let restarts = match self.project.services[node.0].restart {
            Restart::No => false,
            Restart::Always => true,
            Restart::OnFailure { retries_max } => {
                !succeeded && retries_max.is_none_or(|limit| container.restarts < limit)
            }
        };
        if restarts {
            let steady = self.kernel.now_ns() - container.started_ns >= STEADY_RUN_NS;
            let doubled_ns = if steady { 0 } else { 2 * container.restart_delay_ns };
            let delay_ns = doubled_ns.clamp(RESTART_DELAY_NS_MIN, RESTART_DELAY_NS_MAX);
            container.restart_delay_ns = delay_ns;
            container.restarts += 1;
            container.phase = Phase::Restarting;
            self.schedule(delay_ns, Action::Restart(node));
        }
        self.start_waiting_services()
    }

    pub(super) fn warn_of_unstarted_services(&mut self) {
        for node in self.nodes() {
            if self.containers[node.0].phase == Phase::Waiting {
                let name = self.name_of(node);
                self.warn(format!(
                    "{name} still waited for its depends_on when the timeline ended"
                ));
            }
        }
    }
}
