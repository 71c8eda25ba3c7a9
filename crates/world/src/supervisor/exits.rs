//! Decides what it means when a service's main process ends, or when any process crashes.

use elsewhen_faults::SinceStart;
use elsewhen_linux::{Ending, Frame, KernelError, NodeId};
use elsewhen_project::{Condition, Lifetime, Project, Role, Service};

use super::Supervisor;
use super::container::{Container, Exit};
use crate::evidence::Evidence;
use crate::nodes::{Nodes, blame, describe};
use crate::properties::built_in;
use crate::properties::identity::Identity;
use crate::{DoubtKind, WorldError};

const SECOND: u64 = 1_000_000_000;
/// A service that exits within this time of its start has exited at once.
pub const AT_ONCE_NS: u64 = SECOND;
/// An error exit this soon after a crash on its node is that crash's doing, as behind a script.
const CRASH_EXIT_NS: u64 = SECOND;
/// A service may notice a fault only when a long timeout ends.
const CONSEQUENCE_NS: u64 = 120 * SECOND;
/// A run that lasts longer says nothing of how long the next must last to be steady.
const FAILED_RUN_NS_MAX: u64 = 60 * SECOND;
/// A service that finds a dependency missing gives up within this time.
const FALSE_START_NS: u64 = 10 * SECOND;

/// How a service's main process ended.
pub struct ServiceEnd {
    pub node: NodeId,
    pub ending: Ending,
    description: String,
    call_path: Option<u64>,
}

pub struct Crash {
    pub node: NodeId,
    pub description: String,
    pub signature: String,
    pub call_path: u64,
    pub stack: Vec<Frame>,
}

/// What faults have done that may explain a service's exit.
#[derive(Clone, Copy)]
pub struct Exposure {
    /// A fault has started on some node.
    pub has_fault_started: bool,
    /// When the faults so far are all over.
    pub faults_end_ns: u64,
    /// A fault with `may_exit` holds on this node, or has just ended.
    pub may_exit: bool,
    /// A fault has damaged this node's files for good, and the project allows an exit for that.
    pub is_damaged: bool,
}

/// What becomes of a service that has ended.
#[derive(PartialEq)]
pub enum AfterExit {
    /// A fault made it end, so it comes back once no such fault holds.
    AwaitFaultEnd,
    Restart,
    StayDown,
    /// It stays down, although the others need it.
    Lost,
}

impl ServiceEnd {
    pub(super) fn failed_restart(node: NodeId, cause: &str) -> Self {
        let description = format!("could not restart: {cause}");
        Self { node, ending: Ending::NotLoaded, description, call_path: None }
    }

    pub fn has_succeeded(&self) -> bool {
        self.ending == Ending::Exited(0)
    }
}

impl Supervisor<'_> {
    /// A service that cannot be loaded at its first start is an error in the project.
    pub fn describe_end(
        &self,
        node: NodeId,
        ending: Ending,
        call_path: Option<u64>,
        last_error: &str,
    ) -> Result<ServiceEnd, WorldError> {
        let container = &self.containers[node.0];
        match ending {
            Ending::NotLoaded if container.starts == 1 => {
                Err(blame(&container.service.name, KernelError::Refused(last_error.into())))
            }
            Ending::NotLoaded => {
                Ok(ServiceEnd { call_path, ..ServiceEnd::failed_restart(node, last_error) })
            }
            _ => Ok(ServiceEnd { node, ending, description: describe(ending), call_path }),
        }
    }

    pub fn judge_crash(&mut self, crash: Crash, nodes: &mut Nodes, evidence: &mut Evidence) {
        let Crash { node, description, signature, call_path, stack } = crash;
        nodes.note_on(node, &description);
        for (depth, frame) in stack.iter().enumerate() {
            nodes.note_on(node, &format!("  #{depth} {frame}"));
        }
        let (now_ns, kind) = (nodes.now_ns(), format!("{}: {signature}", nodes.replica_name(node)));
        let mut diagnoses = evidence.diagnose_exit(node, &kind, now_ns);
        // Without a runtime's report, the last line has nothing to do with a crash.
        diagnoses.retain(|diagnosis| diagnosis.has_trace);
        if evidence.blames_refusal(nodes, node, &description, Some(!diagnoses.is_empty())) {
            return;
        }
        self.containers[node.0].exits.crashed_ns = Some(now_ns);
        let (description, identity) = match diagnoses.pop() {
            Some(diagnosis) => (diagnosis.appended_to(&description), diagnosis.identity),
            None => (description, Identity::new(kind)),
        };
        let identity = identity.with_call_path(Some(call_path));
        if evidence.fail(nodes, node, built_in::EXITS, description, identity) {
            evidence.keep_stack(now_ns, stack);
        }
    }

    /// Records any failure or doubt. The caller then stops the node, and acts on the answer.
    pub fn judge_exit(
        &mut self,
        end: &ServiceEnd,
        exposure: Exposure,
        nodes: &mut Nodes,
        evidence: &mut Evidence,
    ) -> AfterExit {
        let (node, now_ns, has_succeeded) = (end.node, nodes.now_ns(), end.has_succeeded());
        nodes.note(format!("{} {}", nodes.name(node), end.description));
        let container = &mut self.containers[node.0];
        let run_ns = now_ns - container.started_ns;
        let exit = Exit { time_ns: SinceStart(now_ns), run_ns, has_succeeded };
        if has_succeeded || !may_be_early(container, now_ns) {
            container.exits.first.get_or_insert(exit);
        }
        let is_excused = match has_succeeded {
            true => self.judge_success(node, exit, exposure, nodes, evidence),
            false => self.judge_error(end, exposure, nodes, evidence),
        };
        let container = &mut self.containers[node.0];
        let is_unexpected = !has_succeeded || container.service.lifetime() == Lifetime::Endless;
        // Only a run that began with a restart shows how long the service takes to fail again.
        let failed_run_ns =
            container.exits.failed_run_ns.map_or(0, |_| exit.run_ns.min(FAILED_RUN_NS_MAX));
        container.exits.failed_run_ns =
            (is_unexpected && !container.is_stopping).then_some(failed_run_ns);
        if container.is_stopping || is_excused {
            AfterExit::AwaitFaultEnd
        } else if container.restarts_after(has_succeeded) {
            AfterExit::Restart
        } else if is_unexpected && container.service.role() != Some(Role::Test) {
            AfterExit::Lost
        } else {
            AfterExit::StayDown
        }
    }

    /// Says whether a fault's `may_exit` covers the exit.
    fn judge_success(
        &mut self,
        node: NodeId,
        exit: Exit,
        exposure: Exposure,
        nodes: &mut Nodes,
        evidence: &mut Evidence,
    ) -> bool {
        let (is_at_work, container) = (self.is_at_work(), &mut self.containers[node.0]);
        let service = container.service;
        let (name, is_server) = (&service.name, service.role() == Some(Role::Server));
        let is_at_once =
            exit.run_ns < AT_ONCE_NS && container.starts == 1 && !exposure.has_fault_started;
        if is_at_once && may_daemonize(self.project, service) && nodes.kernel().has_daemon(node) {
            container.exits.has_daemonized = true;
            let text = format!(
                "{name} never started: it went into the background, and a container ends with its first process. Run it in the foreground"
            );
            evidence.doubt(DoubtKind::NeverStarted, text);
            return false;
        }
        container.exits.last_description = Some("exited with status 0".into());
        if container.is_stopping || is_server && exposure.may_exit {
            return true;
        }
        // It ends by itself with no faults too, and nothing is left that needs it.
        let is_done =
            service.lifetime().ends() && (!is_at_work || exit.run_ns >= FAILED_RUN_NS_MAX);
        let must_stay = service.declared_role.is_some()
            || service.lifetime() == Lifetime::Endless
            || container.health.has_passed();
        if !is_server
            || !must_stay
            || is_done && !is_at_once
            || exposure.is_damaged
            || container.restarts_after(true)
        {
            return false;
        }
        if is_at_once && service.lifetime().ends() {
            let text = format!(
                "{name} never started: it is a server, and exited at once. `elsewhen run` shows its log"
            );
            evidence.doubt(DoubtKind::NeverStarted, text);
        } else if self.project.script.is_empty() {
            let identity = Identity::new(format!("{}: stays down", nodes.replica_name(node)));
            let description = format!("{name} exited with status 0, and stays down");
            evidence.fail(nodes, node, built_in::RECOVERY, description, identity);
        }
        false
    }

    /// Says whether a fault's `may_exit` covers the exit.
    fn judge_error(
        &mut self,
        end: &ServiceEnd,
        exposure: Exposure,
        nodes: &mut Nodes,
        evidence: &mut Evidence,
    ) -> bool {
        let (node, how, now_ns) = (end.node, &end.description, nodes.now_ns());
        let kind = format!("{}: {how}", nodes.replica_name(node));
        let diagnoses = evidence.diagnose_exit(node, &kind, now_ns);
        let container = &mut self.containers[node.0];
        container.exits.last_description = Some(diagnoses[0].appended_to(how));
        if container.exits.crashed_ns.take().is_some_and(|ns| now_ns <= ns + CRASH_EXIT_NS) {
            container.exits.has_failed = true;
            return false;
        }
        if diagnoses.iter().all(|diagnosis| !diagnosis.is_crash) {
            // Antithesis allows the statuses of SIGKILL and SIGTERM.
            let was_signalled =
                matches!(end.ending, Ending::Exited(137 | 143) | Ending::Signaled(9 | 15));
            if container.is_stopping || exposure.may_exit {
                return true;
            } else if exposure.is_damaged || was_signalled && self.project.harness.is_some() {
                return false;
            } else if container.restarts_after(false)
                && may_follow_from_fault(container, exposure, now_ns)
                || may_be_early(container, now_ns)
            {
                *self.covered_exits.entry(nodes.name(node).into()).or_default() += 1;
                return false;
            }
        }
        let first = &diagnoses[0];
        if !evidence.blames_refusal(nodes, node, &first.message, Some(first.has_trace)) {
            container.exits.has_failed = true;
            for diagnosis in diagnoses {
                let description = diagnosis.appended_to(&format!("{} {how}", nodes.name(node)));
                let identity = diagnosis.identity.with_call_path(end.call_path);
                evidence.fail(nodes, node, built_in::EXITS, description, identity);
            }
        }
        false
    }
}

/// A test or a job may start helpers too, but it has a service to depend on, or one depends on it.
fn may_daemonize(project: &Project, service: &Service) -> bool {
    let mut dependencies = project.services.iter().flat_map(|it| &it.depends_on);
    let is_job = dependencies
        .any(|it| it.service == service.name && it.condition == Condition::CompletedSuccessfully);
    let may_be_server = match service.declared_role {
        Some(role) => role == Role::Server,
        None => project.services.len() > 1 && service.depends_on.is_empty() && !is_job,
    };
    may_be_server && service.post_start.is_empty()
}

/// A plain `depends_on` does not wait for a server to listen, so projects rely on restarts.
fn may_be_early(container: &Container, now_ns: u64) -> bool {
    container.service.depends_on.iter().any(|it| it.condition == Condition::Started)
        && container.restarts_after(false)
        && container.exits.first.is_none()
        && !container.health.has_passed()
        && now_ns < CONSEQUENCE_NS.min(container.started_ns + FALSE_START_NS)
}

/// A fault anywhere may be why it exits. If it then never recovers, that fails another property.
fn may_follow_from_fault(container: &Container, exposure: Exposure, now_ns: u64) -> bool {
    let keeps_failing = container.exits.failed_run_ns.is_some()
        && now_ns < container.started_ns + FAILED_RUN_NS_MAX;
    let is_near = now_ns <= exposure.faults_end_ns.saturating_add(CONSEQUENCE_NS);
    exposure.has_fault_started && (is_near || keeps_failing && !container.exits.has_failed)
}
