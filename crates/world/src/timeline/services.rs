//! Starts, stops and restarts services as Compose and Docker would.

use elsewhen_linux::{Ending, KernelError, Launch, NodeId, Pid, Point, Streams, signal_name};
use elsewhen_project::{Condition, Dependency, Hook, Ready};

use super::health::{Health, Status};
use super::{Action, Simulation};
use crate::properties::stream::ReportStream;
use crate::transcript::Transcript;
use crate::{DoubtKind, Uptime, WorldError, nodes};

/// Docker doubles the wait before each restart, and forgets that after a steady run.
const RESTART_DELAY_NS_MIN: u64 = 100_000_000;
const RESTART_DELAY_NS_MAX: u64 = 60_000_000_000;
pub const STEADY_RUN_NS: u64 = 10_000_000_000;
/// A service that exits within this time of its start has exited at once.
pub const AT_ONCE_NS: u64 = 1_000_000_000;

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
    /// Until this time, a fault that has ended still gives it cause to exit.
    pub may_exit_until_ns: Option<u64>,
    /// A fault has damaged its files for good, and the project allows it to exit for that.
    pub is_damaged: bool,
    pub started_ns: u64,
    pub starts: u32,
    /// By its restart policy.
    pub restarts: u32,
    restart_delay_ns: u64,
    /// The `post_start` commands that run.
    hooks: Vec<(Pid, String)>,

    pub transcript: Transcript,
    pub reports: ReportStream,
    /// It has sent an assertion or an operation.
    pub has_reported: bool,
    /// It has sent a malformed report.
    pub has_garbled: bool,
    /// When it logged the first panic that has yet to be judged.
    pub panic_at: Option<(u64, Point)>,
    /// When one of its processes last crashed.
    pub crashed_ns: Option<u64>,

    pub first_exit: Option<Exit>,
    /// In words.
    pub last_exit: Option<String>,
    /// How long it had been up, if it last ended by an exit that it should not have made.
    pub failed_run_ns: Option<u64>,
    /// An exit of its has been reported as a failure.
    pub has_failed: bool,
    pub has_daemonized: bool,
}

/// An end of a service that no fault forced.
#[derive(Clone, Copy)]
pub struct Exit {
    pub time_ns: u64,
    /// Since its start.
    pub run_ns: u64,
    pub has_succeeded: bool,
}

/// What a service has done so far, from which its role is inferred.
#[derive(Clone, Copy, Default)]
pub struct Conduct {
    pub has_started: bool,
    pub first_exit: Option<Exit>,
    pub was_healthy: bool,
    pub is_healthy: bool,
    pub has_reported: bool,
    pub has_daemonized: bool,
}

impl Container {
    pub fn is_over(&self) -> bool {
        matches!(self.phase, Phase::Exited { .. } | Phase::Abandoned)
    }

    pub fn conduct(&self) -> Conduct {
        Conduct {
            has_started: self.starts > 0,
            first_exit: self.first_exit,
            was_healthy: self.health.has_passed,
            is_healthy: !self.is_over() && self.health.passed_ns.is_some(),
            has_reported: self.has_reported,
            has_daemonized: self.has_daemonized,
        }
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
            let name = &self.project.services[node.0].name;
            self.containers[node.0].phase = Phase::Abandoned;
            self.note(format!("{name} never starts: {service} {reason}"));
            let unready = if self.project.ready == Ready::Healthy {
                ", so the cluster was never ready"
            } else {
                ""
            };
            let text = format!(
                "{name} never started{unready}: {service} {reason}. `elsewhen run` shows its log"
            );
            self.doubt(DoubtKind::NeverStarted, text);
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

    pub(super) fn is_up(&self, node: NodeId) -> bool {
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
        let container = &mut self.containers[node.0];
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
            let pid = self.kernel.launch(node, &nodes::launch(service, hook));
            let pid = pid.map_err(|error| blame(&service.name, error))?;
            self.containers[node.0].hooks.push((pid, hook.argv.join(" ")));
        }
        Ok(())
    }

    /// Ends all that runs on a node.
    pub(super) fn stop(&mut self, node: NodeId, phase: Phase) -> Result<(), WorldError> {
        self.flush_lines(node);
        self.flush_reports(node, matches!(phase, Phase::Exited { .. }));
        self.judge_panics(node);
        self.kernel.kill_all(node)?;
        self.abandon_operations(node);
        self.composer.lose_commands(node);
        self.lose_shell(node);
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
        (container.hooks, container.crashed_ns, container.transcript) = Default::default();
        Ok(())
    }

    pub(super) fn process_ended(
        &mut self,
        node: NodeId,
        pid: Pid,
        ending: Ending,
        call_path: Option<u64>,
    ) -> Result<(), WorldError> {
        if self.shell_takes_ending(node, pid, ending)
            || self.script_takes_ending(node, pid, ending)?
            || self.command_ended(node, pid, ending)
        {
            return Ok(());
        }
        if let Some(index) = self.containers[node.0].hooks.iter().position(|it| it.0 == pid) {
            let (_, command) = self.containers[node.0].hooks.remove(index);
            return self.hook_ended(node, &command, ending);
        }
        if self.containers[node.0].phase != Phase::Running(pid) {
            return self.check_ended(node, pid, ending);
        }
        self.flush_lines(node);
        let container = &self.containers[node.0];
        let description = match ending {
            Ending::NotLoaded if container.starts == 1 => {
                let cause = KernelError::Refused(container.transcript.last_error().into());
                return Err(blame(self.name_of(node), cause));
            }
            Ending::NotLoaded => {
                format!("could not restart: {}", container.transcript.last_error())
            }
            other => describe(other),
        };
        self.service_ended(node, ending, description, call_path)
    }

    /// Compose gives up on a hook that fails. Once a fault has struck, that may be the fault's doing.
    fn hook_ended(
        &mut self,
        node: NodeId,
        command: &str,
        ending: Ending,
    ) -> Result<(), WorldError> {
        if ending == Ending::Exited(0) {
            return Ok(());
        }
        self.flush_lines(node);
        let text = format!("its `post_start` command `{command}` {}", describe(ending));
        self.note_on(node, &text);
        if !self.faults.applied.is_empty() || self.blames_refusal(node, "", Some(false)) {
            return Ok(());
        }
        let said = self.containers[node.0].transcript.last_error();
        Err(blame(
            self.name_of(node),
            KernelError::Refused(format!("{text}\n{said}").trim_end().into()),
        ))
    }

    pub(super) fn restart_later(&mut self, node: NodeId) {
        let container = &mut self.containers[node.0];
        let steady = self.kernel.now_ns() - container.started_ns >= STEADY_RUN_NS;
        let doubled_ns = if steady { 0 } else { 2 * container.restart_delay_ns };
        let delay_ns = doubled_ns.clamp(RESTART_DELAY_NS_MIN, RESTART_DELAY_NS_MAX);
        (container.restart_delay_ns, container.phase) = (delay_ns, Phase::Restarting);
        self.schedule(delay_ns, Action::Restart(node));
    }
}
