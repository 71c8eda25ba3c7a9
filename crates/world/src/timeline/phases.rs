//! The phases of a timeline: boot, a stretch with faults, and recovery.
//!
//! Recovery starts with the quiet end. If the servers or the tests need more time than that, the
//! timeline goes into overtime until they are done, or until it is plain that they never will be.

use elsewhen_linux::NodeId;
use elsewhen_project::{Lifetime, Restart, Role};

use super::services::{Phase, STEADY_RUN_NS};
use super::{Action, Simulation};
use crate::properties::built_in;
use crate::properties::identity::Identity;
use crate::{DoubtKind, WorldError};

const SECOND: u64 = 1_000_000_000;
/// The limit of boot, and the least limit of overtime.
pub const PHASE_NS_MAX: u64 = 600 * SECOND;
/// The servers' health is probed from this long before the planned end, so that it is known by then.
const PROBE_LEAD_NS: u64 = SECOND;
const WAITERS_SHOWN: usize = 6;

#[derive(Default)]
pub struct Recovery {
    /// Only a healthcheck that passes from this time on shows that a server has recovered.
    probed_from_ns: Option<u64>,
    /// When overtime began, or when a final check began in it.
    overtime_from_ns: Option<u64>,
    /// A failure has taken a service out for good, so the others cannot be expected to get on.
    pub is_moot: bool,
}

/// How sure it is that a job or a test should have ended.
#[derive(PartialEq)]
enum Expectation {
    /// It did so with no faults.
    Certain,
    Likely,
}

impl Simulation<'_> {
    /// Where the duration counts from. `None` until that is known.
    fn origin_ns(&self) -> Option<u64> {
        if self.project.fits_timelines { self.ready_ns } else { Some(0) }
    }

    pub(super) fn quiet_from_ns(&self) -> u64 {
        let quiet_ns = self.project.quiet_from_ns(self.timeline.duration_ns);
        self.origin_ns().map_or(u64::MAX, |ns| ns + quiet_ns)
    }

    fn planned_end_ns(&self) -> u64 {
        let duration_ns = self.timeline.duration_ns;
        match self.origin_ns() {
            Some(origin_ns) => origin_ns + duration_ns,
            // The cluster can never be ready now, so a slow boot needs no more time.
            None if self.containers.iter().any(|it| it.phase == Phase::Abandoned) => {
                duration_ns.min(PHASE_NS_MAX)
            }
            None if self.shell.is_some() => duration_ns,
            None => PHASE_NS_MAX,
        }
    }

    fn overtime_ns_max(&self) -> u64 {
        match self.project.fits_timelines || self.shell.is_some() {
            true => PHASE_NS_MAX.max(2 * self.timeline.duration_ns),
            false => PHASE_NS_MAX,
        }
    }

    /// Nothing happens from this time on, unless the timeline goes into overtime there.
    pub(super) fn end_ns(&self) -> u64 {
        match self.recovery.overtime_from_ns {
            Some(from_ns) => from_ns + self.overtime_ns_max(),
            None => self.planned_end_ns(),
        }
    }

    pub(super) fn is_in_overtime(&self) -> bool {
        self.recovery.overtime_from_ns.is_some()
    }

    /// Call it when the cluster is ready. A script's own steps say what must recover.
    pub(super) fn schedule_recovery(&mut self) {
        if self.project.script.is_empty() {
            let due_ns =
                self.planned_end_ns().saturating_sub(PROBE_LEAD_NS).max(self.quiet_from_ns());
            self.agenda.insert((due_ns.max(self.kernel.now_ns()), Action::Probe));
        }
    }

    /// A final check gets the whole limit, however late it starts.
    pub(super) fn renew_overtime(&mut self) {
        let now_ns = self.kernel.now_ns();
        self.recovery.overtime_from_ns.iter_mut().for_each(|from_ns| *from_ns = now_ns);
    }

    /// Runs the healthchecks of the servers that have yet to show their health. A check's own
    /// interval may be an hour.
    pub(super) fn probe(&mut self) -> Result<(), WorldError> {
        let now_ns = self.kernel.now_ns();
        let from_ns = *self.recovery.probed_from_ns.get_or_insert(now_ns);
        self.cancel(Action::Probe);
        self.schedule(((now_ns - from_ns) / 8).max(SECOND), Action::Probe);
        let doubtful: Vec<_> =
            self.servers().filter(|&node| !self.is_known_healthy(node)).collect();
        doubtful.into_iter().try_for_each(|node| self.check_now(node))
    }

    /// Call it at the planned end. Says whether the timeline goes on.
    pub(super) fn begin_overtime(&mut self) -> bool {
        let goes_on = self.ready_ns.is_some()
            && self.project.script.is_empty()
            && !self.is_in_overtime()
            && self.waits_for_something(self.project.fits_timelines);
        if goes_on {
            self.recovery.overtime_from_ns = Some(self.kernel.now_ns());
        }
        goes_on
    }

    /// Whether the timeline has done its work, before its limit.
    pub(super) fn has_settled(&self) -> bool {
        let waits_for_tests = self.project.fits_timelines || !self.is_in_overtime();
        (self.is_in_overtime() || self.composer.is_finished())
            && !self.waits_for_something(waits_for_tests)
    }

    fn waits_for_something(&self, waits_for_tests: bool) -> bool {
        let has_work = || {
            self.composer.unfinished(true).is_some()
                || self
                    .nodes()
                    .any(|node| self.expected_end(node).is_some() || self.kernel.is_computing(node))
        };
        let servers_may_recover = match self.faults.last_end_ns() {
            _ if !self.faults.is_any_active() => {
                self.servers().any(|node| self.ailment(node).is_some())
            }
            end_ns => waits_for_tests && end_ns < self.planned_end_ns() + PHASE_NS_MAX / 2,
        };
        let is_booting =
            self.project.fits_timelines && self.servers().any(|node| self.is_rebooting(node));
        !self.recovery.is_moot
            && (servers_may_recover || is_booting || waits_for_tests && has_work())
    }

    /// A server that has restarted is watched for as long as the cluster took to boot.
    fn is_rebooting(&self, node: NodeId) -> bool {
        let container = &self.containers[node.0];
        let is_by_fault = container.starts > container.restarts + 1
            && container.started_ns <= self.faults.last_end_ns();
        is_by_fault
            && !container.is_over()
            && self.kernel.now_ns() < container.started_ns + self.ready_ns.unwrap_or(0)
    }

    fn servers(&self) -> impl Iterator<Item = NodeId> {
        self.nodes().filter(|node| self.project.services[node.0].role() == Some(Role::Server))
    }

    fn is_known_healthy(&self, node: NodeId) -> bool {
        let health = &self.containers[node.0].health;
        let from_ns = self.recovery.probed_from_ns.map(|ns| ns.max(self.faults.last_end_ns()));
        !health.has_passed
            || health.passed_ns.zip(from_ns).is_some_and(|(passed, from)| passed >= from)
    }

    /// How a server falls short of being up and healthy. Its exits are judged as they happen.
    fn ailment(&self, node: NodeId) -> Option<&'static str> {
        let container = &self.containers[node.0];
        let run_ns = self.kernel.now_ns().saturating_sub(container.started_ns);
        // A server that keeps failing is up for a moment at each try.
        let is_steady = container.failed_run_ns.is_none_or(|ns| run_ns >= STEADY_RUN_NS + 2 * ns);
        match container.phase {
            _ if container.has_failed || container.is_damaged => None,
            Phase::Restarting if container.failed_run_ns.is_some() => Some("keeps exiting"),
            Phase::Running(_) if !is_steady => Some("keeps exiting"),
            Phase::Running(_) if !self.is_known_healthy(node) => Some("fails its healthcheck"),
            _ => None,
        }
    }

    /// `None` unless it is a job or a test that has yet to finish.
    fn expected_end(&self, node: NodeId) -> Option<Expectation> {
        let (service, container) = (&self.project.services[node.0], &self.containers[node.0]);
        match (service.role()?, service.lifetime()) {
            (Role::Server, _) => None,
            _ if container.is_over()
                || container.has_failed
                || service.restart == Restart::Always =>
            {
                None
            }
            _ if self.project.has_test_commands(service) => None,
            (_, lifetime) if lifetime.ends() => Some(Expectation::Certain),
            // A workload that reports its own verdicts need never end.
            (_, Lifetime::Endless) if service.declared_role.is_none() => None,
            _ => (!container.has_reported).then_some(Expectation::Likely),
        }
    }

    /// Declares the properties of recovery that this project can break.
    pub(super) fn declare_recovery(&mut self) {
        let can_hang = |node: NodeId| {
            self.expected_end(node).is_some()
                || self.project.has_test_commands(&self.project.services[node.0])
        };
        let applies = [
            (built_in::RECOVERY, self.servers().next().is_some()),
            (built_in::COMPLETION, self.nodes().any(can_hang)),
        ];
        for (name, _) in applies.into_iter().filter(|it| it.1 && self.project.script.is_empty()) {
            self.declare_built_in(name);
        }
    }

    /// Call it at the end of a timeline that was ready, and that no limit has cut short.
    pub(super) fn judge_recovery(&mut self) {
        if self.recovery.is_moot || !self.project.script.is_empty() {
            return;
        }
        let is_healed = !self.faults.is_any_active();
        let has_waited =
            is_healed && self.is_in_overtime() && self.kernel.now_ns() >= self.end_ns();
        let waited = format!("after {} s with no faults", self.overtime_ns_max() / SECOND);
        let ailing: Vec<_> =
            self.servers().filter_map(|node| Some((node, self.ailment(node)?))).collect();
        if ailing.is_empty() && is_healed {
            self.hold_built_in(built_in::RECOVERY);
        }
        for &(node, ailment) in ailing.iter().filter(|_| has_waited) {
            let last =
                self.containers[node.0].last_exit.as_ref().filter(|_| ailment == "keeps exiting");
            let last = last.map(|it| format!("; last, it {it}")).unwrap_or_default();
            let description = format!("{} still {ailment} {waited}{last}", self.name_of(node));
            let identity = Identity::new(format!("{}: {ailment}", self.replica_name(node)))
                .with_message(&last);
            self.fail(node, built_in::RECOVERY, description, identity);
        }
        self.judge_completion(has_waited && self.project.fits_timelines, &waited);
    }

    fn judge_completion(&mut self, has_waited: bool, waited: &str) {
        let services = self.nodes().filter_map(|node| {
            let is_certain = self.expected_end(node)? == Expectation::Certain;
            // A fault that restarts a test may leave it too little of a fixed duration.
            let is_excused = !has_waited && self.containers[node.0].starts > 1;
            Some((node, self.name_of(node).to_owned(), is_certain, is_excused))
        });
        let command = self.composer.unfinished(self.project.fits_timelines).map(|it| {
            let is_certain = it.is_running && (it.is_final || self.has_held(&it.property));
            (self.node_named(it.service).unwrap_or(NodeId(0)), it.name, is_certain, false)
        });
        let unfinished: Vec<_> = services.chain(command).collect();
        if unfinished.is_empty() && !self.composer.has_skipped_checks() {
            self.hold_built_in(built_in::COMPLETION);
        }
        for (node, name, is_certain, is_excused) in unfinished {
            if has_waited && is_certain {
                let waiters = self.kernel.blocked_threads(node).into_iter().take(WAITERS_SHOWN);
                let description: Vec<_> =
                    [format!("{name} still runs {waited}")].into_iter().chain(waiters).collect();
                self.fail(node, built_in::COMPLETION, description.join("; "), Identity::new(name));
            } else if !is_excused {
                let advice = match self.project.fits_timelines {
                    true => {
                        "give a longer --duration, or `x-elsewhen: {role: server}` to a service that never ends"
                    }
                    false => "leave --duration out, or raise it",
                };
                self.doubt(
                    DoubtKind::Unfinished,
                    format!("{name} had not finished when the timeline ended: {advice}"),
                );
            }
        }
    }
}
