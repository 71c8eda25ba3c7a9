//! Decides what it means when a service's main process ends, or when any process crashes.

use elsewhen_linux::{Ending, Frame, NodeId};
use elsewhen_project::{Condition, Lifetime, Restart, Role};

use super::Simulation;
use super::services::{AT_ONCE_NS, Exit, Phase};
use crate::properties::built_in;
use crate::properties::identity::Identity;
use crate::transcript::Account;
use crate::{DoubtKind, WorldError};

const SECOND: u64 = 1_000_000_000;
/// An error exit this soon after a crash on its node is that crash's doing, as behind a script.
const CRASH_ECHO_NS: u64 = SECOND;
/// A service may notice a fault only when a long timeout ends.
const CONSEQUENCE_NS: u64 = 120 * SECOND;
/// A run that lasts longer says nothing of how long the next must last to be steady.
const FAILED_RUN_NS_MAX: u64 = 60 * SECOND;
/// A service that finds a dependency missing gives up within this time.
const FALSE_START_NS: u64 = 10 * SECOND;

impl Simulation<'_> {
    pub(super) fn report_crash(
        &mut self,
        node: NodeId,
        description: String,
        how: &str,
        call_path: u64,
        stack: Vec<Frame>,
    ) {
        self.flush_lines(node);
        self.note_on(node, &description);
        for (depth, frame) in stack.iter().enumerate() {
            self.note_on(node, &format!("  #{depth} {frame}"));
        }
        let (now_ns, kind) = (self.kernel.now_ns(), format!("{}: {how}", self.replica_name(node)));
        let mut accounts = self.containers[node.0].transcript.take_accounts(&kind, now_ns);
        // Without a runtime's report, the last line has nothing to do with a crash.
        accounts.retain(|account| account.has_trace);
        if self.blames_refusal(node, &description, Some(!accounts.is_empty())) {
            return;
        }
        self.containers[node.0].crashed_ns = Some(now_ns);
        let (description, identity) = match accounts.pop() {
            Some(account) => (with_message(&description, &account), account.identity),
            None => (description, Identity::new(kind)),
        };
        if self.fail(node, built_in::EXITS, description, identity.with_call_path(Some(call_path))) {
            self.details.stacks.insert(now_ns, stack);
        }
    }

    pub(super) fn service_ended(
        &mut self,
        node: NodeId,
        ending: Ending,
        how: String,
        call_path: Option<u64>,
    ) -> Result<(), WorldError> {
        self.note(format!("{} {how}", self.name_of(node)));
        let (time_ns, has_succeeded) = (self.kernel.now_ns(), ending == Ending::Exited(0));
        let container = &self.containers[node.0];
        let exit = Exit { time_ns, run_ns: time_ns - container.started_ns, has_succeeded };
        let is_stopping = container.is_stopping;
        if has_succeeded || !self.may_be_early(node) {
            self.containers[node.0].first_exit.get_or_insert(exit);
        }
        let is_excused = match has_succeeded {
            true => self.judge_success(node, exit),
            false => self.judge_error(node, ending, &how, call_path),
        };
        let container = &mut self.containers[node.0];
        let is_unexpected =
            !has_succeeded || self.project.services[node.0].lifetime() == Lifetime::Endless;
        // Only a run that began with a restart shows how long the service takes to fail again.
        let failed_run_ns =
            container.failed_run_ns.map_or(0, |_| exit.run_ns.min(FAILED_RUN_NS_MAX));
        container.failed_run_ns = (is_unexpected && !is_stopping).then_some(failed_run_ns);
        if is_stopping || is_excused {
            return self.await_revival(node);
        }
        let restarts = self.restarts_after(node, has_succeeded);
        self.stop(node, Phase::Exited { succeeded: has_succeeded })?;
        if restarts {
            self.containers[node.0].restarts += 1;
            self.restart_later(node);
        } else if is_unexpected && self.project.services[node.0].role() != Some(Role::Test) {
            self.recovery.is_moot = true;
        }
        self.start_waiting_services()
    }

    fn restarts_after(&self, node: NodeId, has_succeeded: bool) -> bool {
        match self.project.services[node.0].restart {
            Restart::No => false,
            Restart::Always => true,
            Restart::OnFailure { retries_max } => {
                !has_succeeded
                    && retries_max.is_none_or(|limit| self.containers[node.0].restarts < limit)
            }
        }
    }

    /// Says whether a fault's `may_exit` covers the exit.
    fn judge_success(&mut self, node: NodeId, exit: Exit) -> bool {
        let (service, container) = (&self.project.services[node.0], &self.containers[node.0]);
        let (name, is_server) = (&service.name, service.role() == Some(Role::Server));
        let is_at_once =
            exit.run_ns < AT_ONCE_NS && container.starts == 1 && self.faults.applied.is_empty();
        if is_at_once && self.has_daemonized(node) {
            self.containers[node.0].has_daemonized = true;
            let text = format!(
                "{name} never started: it went into the background, and a container ends with its first process. Run it in the foreground"
            );
            self.doubt(DoubtKind::NeverStarted, text);
            return false;
        }
        self.containers[node.0].last_exit = Some("exited with status 0".into());
        let container = &self.containers[node.0];
        if container.is_stopping || is_server && self.is_near_may_exit(node) {
            return true;
        }
        // It ends by itself with no faults too, and nothing is left that needs it.
        let is_done =
            service.lifetime().ends() && (!self.is_at_work() || exit.run_ns >= FAILED_RUN_NS_MAX);
        let must_stay = service.declared_role.is_some()
            || service.lifetime() == Lifetime::Endless
            || container.health.has_passed;
        if !is_server
            || !must_stay
            || is_done && !is_at_once
            || container.is_damaged
            || self.restarts_after(node, true)
        {
            return false;
        }
        if is_at_once && service.lifetime().ends() {
            self.doubt(DoubtKind::NeverStarted, format!("{name} never started: it is a server, and exited at once. `elsewhen run` shows its log"));
        } else if self.project.script.is_empty() {
            let identity = Identity::new(format!("{}: stays down", self.replica_name(node)));
            self.fail(
                node,
                built_in::RECOVERY,
                format!("{name} exited with status 0, and stays down"),
                identity,
            );
        }
        false
    }

    /// A test or a job may start helpers too, but it has a service to depend on, or one depends on it.
    fn has_daemonized(&self, node: NodeId) -> bool {
        let (service, services) = (&self.project.services[node.0], &self.project.services);
        let mut dependencies = services.iter().flat_map(|it| &it.depends_on);
        let is_job = dependencies.any(|it| {
            it.service == service.name && it.condition == Condition::CompletedSuccessfully
        });
        let may_be_server = match service.declared_role {
            Some(role) => role == Role::Server,
            None => services.len() > 1 && service.depends_on.is_empty() && !is_job,
        };
        may_be_server && service.post_start.is_empty() && self.kernel.has_daemon(node)
    }

    /// Says whether a fault's `may_exit` covers the exit.
    fn judge_error(
        &mut self,
        node: NodeId,
        ending: Ending,
        how: &str,
        call_path: Option<u64>,
    ) -> bool {
        let (now_ns, kind) = (self.kernel.now_ns(), format!("{}: {how}", self.replica_name(node)));
        let container = &mut self.containers[node.0];
        let accounts = container.transcript.take_accounts(&kind, now_ns);
        container.last_exit = Some(with_message(how, &accounts[0]));
        if container.crashed_ns.take().is_some_and(|ns| now_ns <= ns + CRASH_ECHO_NS) {
            container.has_failed = true;
            return false;
        }
        if accounts.iter().all(|account| !account.is_crash) {
            // Antithesis allows the statuses of SIGKILL and SIGTERM.
            let was_told_to =
                matches!(ending, Ending::Exited(137 | 143) | Ending::Signaled(9 | 15));
            let (is_stopping, is_damaged) = (container.is_stopping, container.is_damaged);
            if is_stopping || self.is_near_may_exit(node) {
                return true;
            } else if is_damaged || was_told_to && self.project.harness.is_some() {
                return false;
            } else if self.restarts_after(node, false) && self.may_follow_from_fault(node)
                || self.may_be_early(node)
            {
                *self.restarts.entry(self.name_of(node).into()).or_default() += 1;
                return false;
            }
        }
        if !self.blames_refusal(node, &accounts[0].message, Some(accounts[0].has_trace)) {
            self.containers[node.0].has_failed = true;
            for account in accounts {
                let description = with_message(&format!("{} {how}", self.name_of(node)), &account);
                self.fail(
                    node,
                    built_in::EXITS,
                    description,
                    account.identity.with_call_path(call_path),
                );
            }
        }
        false
    }

    /// A plain `depends_on` does not wait for a server to listen, so projects rely on restarts.
    fn may_be_early(&self, node: NodeId) -> bool {
        let (service, container) = (&self.project.services[node.0], &self.containers[node.0]);
        let now_ns = self.kernel.now_ns();
        service.depends_on.iter().any(|it| it.condition == Condition::Started)
            && self.restarts_after(node, false)
            && container.first_exit.is_none()
            && !container.health.has_passed
            && now_ns < CONSEQUENCE_NS.min(container.started_ns + FALSE_START_NS)
    }

    /// A fault anywhere may be why it exits. If it then never recovers, that fails another property.
    fn may_follow_from_fault(&self, node: NodeId) -> bool {
        let (container, now_ns) = (&self.containers[node.0], self.kernel.now_ns());
        let keeps_failing =
            container.failed_run_ns.is_some() && now_ns < container.started_ns + FAILED_RUN_NS_MAX;
        let is_near = now_ns <= self.faults.last_end_ns().saturating_add(CONSEQUENCE_NS);
        !self.faults.applied.is_empty() && (is_near || keeps_failing && !container.has_failed)
    }
}

pub fn with_message(description: &str, account: &Account) -> String {
    match account.message.is_empty() {
        true => description.into(),
        false => format!("{description}: {}", account.message),
    }
}
