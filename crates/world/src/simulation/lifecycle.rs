//! The sequences that span several parts: the start and the end of a timeline, a service and a
//! fault. The parts make the decisions, and this file fixes their order.

use elsewhen_faults::{Fault, SinceStart};
use elsewhen_linux::{Ending, NodeId};
use elsewhen_project::Ready;

use super::Simulation;
use crate::injector::{FaultNumber, Source, Takedown};
use crate::judge::doubts::{self, Activity};
use crate::judge::{self, Recovery, clients};
use crate::properties::built_in;
use crate::status::Status;
use crate::supervisor::{Admission, AfterExit, ServiceEnd, State};
use crate::{READY_NOTE, WorldError};

const LATE_AFTERMATH_NS: u64 = 2_000_000_000;
const EPISODE_END_NOTE: &str = "the episode is over, and is judged once the system has settled";

/// The timeline.
impl Simulation<'_> {
    pub(super) fn boot(&mut self) -> Result<(), WorldError> {
        let built_ins = Recovery::properties(self.nodes.project(), self.status());
        self.evidence.declare(&mut self.nodes, &built_ins, self.drivers.composer.properties());
        for (index, fault) in self.cursor.timeline().faults.iter().enumerate() {
            if fault.at_boot {
                self.injector.arm(Source::Timeline(index), fault.clone(), &mut self.nodes);
            }
        }
        self.start_waiting_services()?;
        self.drivers.script.begin(self.nodes.now_ns());
        Ok(())
    }

    pub(super) fn become_ready(&mut self) {
        if self.phases.is_ready() {
            return;
        }
        let now_ns = self.nodes.now_ns();
        self.phases.end_boot(now_ns, self.effort());
        self.nodes.note(READY_NOTE.into());
        self.injector.disarm(|fault| fault.at_boot, &mut self.nodes);
        self.injector.schedule(&self.cursor.timeline().faults, 0, SinceStart(now_ns));
        self.schedule_episode_end();
        self.announce_quiet();
        self.drivers.composer.schedule(now_ns);
        if !self.has_script() {
            self.recovery.schedule_first_probe(&self.phases, now_ns);
        }
    }

    pub(super) fn schedule_episode_end(&mut self) {
        let end = self.cursor.timeline().end_ns.zip(self.ready_ns()).filter(|_| !self.has_script());
        self.injector
            .schedule_end(end.map(|(end_ns, ready_ns)| end_ns.since_start(ready_ns).0), false);
    }

    /// In a variation of an episode its faults may come late, and the system then needs time after them.
    pub(super) fn end_episode(&mut self, is_put_off: bool) {
        let now_ns = self.nodes.now_ns();
        let is_early = self.injector.is_busy()
            || is_put_off && now_ns < self.injector.last_end_ns() + LATE_AFTERMATH_NS;
        if now_ns >= self.phases.planned_end_ns() {
        } else if is_early && !self.evidence.has_own_failure() {
            self.injector.schedule_end(Some(now_ns + LATE_AFTERMATH_NS / 4), true);
        } else {
            self.nodes.note(EPISODE_END_NOTE.into());
            self.phases.end_early(now_ns);
            self.injector.suspend_until(u64::MAX);
            self.recovery.probe_by(now_ns);
            self.announce_quiet();
        }
    }

    /// The project's fixed faults may reach into the quiet end, but none starts after an episode.
    fn announce_quiet(&mut self) {
        let Some(ready_ns) = self.ready_ns() else { return };
        let planned = self.cursor.timeline().faults.iter();
        let fixed = planned.filter(|fault| fault.fixed && !self.phases.has_ended_early());
        let ends = fixed.map(|fault| fault.end_ns.since_start(ready_ns).0);
        let from_ns = self.phases.quiet_from_ns().max(self.injector.last_end_ns());
        let from_ns = ends.fold(from_ns, u64::max);
        self.nodes.kernel_mut().announce_quiet(from_ns);
    }

    /// A script's own steps say what must recover, and when the timeline ends.
    fn has_script(&self) -> bool {
        !self.nodes.project().script.is_empty()
    }

    fn has_boot_fault(&self) -> bool {
        self.injector.applied().first().is_some_and(|fault| fault.at_boot)
    }

    /// An episode that has failed has done its job, and waits for nothing more.
    fn is_cut_short(&self) -> bool {
        self.evidence.is_cut_short()
            || self.evidence.has_own_failure()
                && (self.phases.has_ended_early() || self.has_boot_fault())
    }

    /// Whether the timeline has done its work, before its limit.
    pub(super) fn is_complete(&self) -> bool {
        if self.is_cut_short() {
            return true;
        } else if self.has_script() {
            return self.drivers.script.is_over() || self.evidence.has_failure();
        }
        let is_in_overtime = self.phases.is_in_overtime();
        let awaits_tests = self.awaits_tests_in_overtime() || !is_in_overtime;
        let may_end = is_in_overtime || self.drivers.composer.is_finished();
        self.supervisor.are_all_over() || may_end && !self.is_waiting(awaits_tests)
    }

    /// Whether the timeline goes on at its planned end.
    pub(super) fn needs_overtime(&self) -> bool {
        self.phases.is_ready()
            && !self.has_script()
            && !self.phases.is_in_overtime()
            && self.is_waiting(self.awaits_tests_in_overtime())
    }

    fn awaits_tests_in_overtime(&self) -> bool {
        self.nodes.project().fits_timelines || self.phases.has_ended_early()
    }

    /// Whether a test or a final check has yet to finish.
    pub fn has_tests_left(&self) -> bool {
        self.drivers.composer.has_work() || judge::has_tests_left(&self.nodes, self.status())
    }

    fn is_waiting(&self, awaits_tests: bool) -> bool {
        let (nodes, status) = (&self.nodes, self.status());
        let has_work = || self.drivers.composer.has_work() || judge::has_work(nodes, status);
        !self.recovery.is_waived()
            && (self.recovery.awaits_servers(nodes, status, awaits_tests)
                || !self.has_script()
                    && clients::awaits_clients(&self.evidence, status, nodes.now_ns())
                || awaits_tests && has_work())
    }

    pub(super) fn flush_evidence(&mut self) {
        for node in self.nodes.ids() {
            self.flush_output(node, false);
        }
        if self.phases.is_ready() {
            for name in built_in::WATCHED {
                self.evidence.hold_built_in(&self.nodes, name);
            }
        }
    }

    pub(super) fn finish(&mut self) -> Result<(), WorldError> {
        self.flush_evidence();
        self.cursor.end();
        let is_cut_short = self.is_cut_short();
        let (nodes, evidence) = (&mut self.nodes, &mut self.evidence);
        evidence.close_histories(nodes, !is_cut_short)?;
        if is_cut_short {
            return Ok(());
        }
        let status = Status::new(&self.supervisor, &self.injector, &self.phases);
        if self.phases.is_ready() {
            self.recovery.judge(&self.drivers.composer, nodes, status, evidence);
        }
        let activity = Activity {
            has_planned_faults: !self.cursor.timeline().faults.is_empty(),
            has_struck: self.injector.has_struck(),
            has_fixed_fault: self.injector.applied().iter().any(|fault| fault.fixed),
            has_logged: self.monitor.has_logged(),
            instructions: nodes.kernel().instructions(),
            has_skipped_checks: self.drivers.composer.has_skipped_checks(),
        };
        doubts::record(nodes.project(), &activity, status, evidence);
        Ok(())
    }
}

/// Services.
impl Simulation<'_> {
    /// Starts every service whose dependencies allow it, and sees whether the cluster is ready.
    fn start_waiting_services(&mut self) -> Result<(), WorldError> {
        while let Some((node, admission)) = self.supervisor.next_admission() {
            match admission {
                Admission::Start => {
                    self.supervisor.warn_of_unmet(node, &mut self.evidence);
                    self.start_service(node)?
                }
                Admission::Abandon(unmet) => {
                    self.supervisor.abandon(node, unmet, &mut self.nodes, &mut self.evidence);
                    self.phases.fail_boot();
                }
            }
        }
        if self.nodes.project().ready == Ready::Healthy && self.supervisor.have_all_booted() {
            self.become_ready();
        }
        Ok(())
    }

    pub(super) fn start_service(&mut self, node: NodeId) -> Result<(), WorldError> {
        if let Some(end) = self.supervisor.start(node, &mut self.nodes)? {
            return self.service_ended(end);
        }
        self.drivers.health.schedule(node, self.supervisor.container(node), self.nodes.now_ns());
        self.supervisor.start_hooks(node, &mut self.nodes)?;
        self.nodes
            .within_processes_of(node)
            .into_iter()
            .try_for_each(|it| self.restart_if_killed(it))
    }

    pub(super) fn hook_ended(&mut self, node: NodeId, ending: Ending) -> Result<(), WorldError> {
        if ending != Ending::Exited(0) {
            self.flush_lines(node);
        }
        let exposure = self.injector.exposure(node, self.nodes.now_ns());
        self.supervisor.end_hook((node, ending), exposure, &mut self.nodes, &mut self.evidence)?;
        self.start_waiting_services()
    }

    pub(super) fn count_check(&mut self, node: NodeId, has_passed: bool) -> Result<(), WorldError> {
        self.supervisor.count_check(node, has_passed, &mut self.nodes);
        self.drivers.health.schedule(node, self.supervisor.container(node), self.nodes.now_ns());
        self.start_waiting_services()
    }

    pub(super) fn stop_service(&mut self, node: NodeId, state: State) -> Result<(), WorldError> {
        self.flush_output(node, matches!(state, State::Exited { .. }));
        self.supervisor.stop(node, state, &mut self.nodes)?;
        self.injector.node_stopped(node);
        self.drivers.node_stopped(node);
        self.monitor.node_stopped(node);
        self.evidence.node_stopped(node, &self.nodes);
        for other in self.nodes.within_processes_of(node) {
            if self.supervisor.container(other).is_running() {
                let (name, owner) = (self.nodes.name(other), self.nodes.name(node));
                self.nodes
                    .note(format!("{name} is killed with {owner}, whose processes it shares"));
                // It comes back with the other, so its end is no failure of its own.
                let is_final = matches!(state, State::Exited { .. })
                    && !self.supervisor.would_restart(node, state);
                self.stop_service(
                    other,
                    if is_final { State::Exited { succeeded: true } } else { State::Killed },
                )?;
            }
        }
        Ok(())
    }

    pub(super) fn service_ended(&mut self, mut end: ServiceEnd) -> Result<(), WorldError> {
        let run = self.end_suite_run(&end);
        if run.explains_exit {
            end.ending = Ending::Exited(0);
        }
        let (node, exposure) = (end.node, self.injector.exposure(end.node, self.nodes.now_ns()));
        let next = self.supervisor.judge_exit(&end, exposure, &mut self.nodes, &mut self.evidence);
        if next == AfterExit::AwaitFaultEnd {
            return self.restart_after_fault(node);
        }
        self.stop_service(node, State::Exited { succeeded: end.has_succeeded() })?;
        match next {
            AfterExit::Restart => self.supervisor.restart_by_policy(node, self.nodes.now_ns()),
            AfterExit::Lost => self.recovery.waive(),
            AfterExit::StayDown if run.repeats && !self.evidence.has_own_failure() => {
                self.repeat_suite(node)?
            }
            AfterExit::StayDown | AfterExit::AwaitFaultEnd => {}
        }
        self.start_waiting_services()
    }

    /// A fault has made the service end, and it comes back once no such fault holds.
    fn restart_after_fault(&mut self, node: NodeId) -> Result<(), WorldError> {
        let was_stopping = self.supervisor.container(node).is_stopping();
        self.stop_service(node, State::Killed)?;
        match self.injector.delays_restart(node) {
            true => {}
            false if was_stopping => self.start_service(node)?,
            false => self.supervisor.restart_later(node, self.nodes.now_ns()),
        }
        Ok(())
    }

    fn restart_if_killed(&mut self, node: NodeId) -> Result<(), WorldError> {
        let is_killed = self.supervisor.container(node).state() == State::Killed;
        if is_killed && !self.injector.has_outage(node) {
            self.start_service(node)?;
        }
        Ok(())
    }
}

/// Faults.
impl Simulation<'_> {
    /// Starts a fault, unless it has a trigger to wait for.
    pub(super) fn inject(&mut self, source: Source, fault: Fault) -> Result<(), WorldError> {
        match self.injector.arm(source, fault, &mut self.nodes) {
            Some(fault) => self.start_fault(source, fault),
            None => Ok(()),
        }
    }

    pub(super) fn start_fault(&mut self, source: Source, fault: Fault) -> Result<(), WorldError> {
        if let (Source::Timeline(index), Some(ready_ns)) = (source, self.ready_ns()) {
            self.injector.release_follower(
                &self.cursor.timeline().faults,
                index,
                ready_ns,
                self.nodes.now_ns(),
            );
        }
        if self.drivers.composer.forbids_faults() {
            return Ok(());
        }
        let quiet_from_ns = self.phases.quiet_from_ns();
        let (count, is_fixed) = (self.injector.applied().len(), fault.fixed);
        let started = self.injector.start(fault, quiet_from_ns, &self.supervisor, &mut self.nodes);
        // A schedule is the project's own wish, so its faults show.
        if self.injector.applied().len() > count && !is_fixed {
            self.hide_outage();
        }
        self.announce_quiet();
        let Some((number, victims)) = started else { return Ok(()) };
        for node in victims {
            self.evidence.fault_started(node, &self.injector.applied()[count]);
            let container = self.supervisor.container(node);
            match self.injector.apply((number, node), container, quiet_from_ns, &mut self.nodes)? {
                Some(Takedown::Kill) => self.stop_service(node, State::Killed)?,
                Some(Takedown::Terminate) => self.supervisor.terminate(node, &mut self.nodes)?,
                None => {}
            }
            self.injector.apply_damage((number, node), &self.supervisor, &mut self.nodes)?;
        }
        Ok(())
    }

    pub(super) fn end_fault(&mut self, number: FaultNumber) -> Result<(), WorldError> {
        for node in self.injector.end(number, &mut self.nodes) {
            if self.injector.undo(
                (number, node),
                self.supervisor.container(node),
                &mut self.nodes,
            )? {
                self.restart_if_killed(node)?;
            }
        }
        Ok(())
    }

    pub(super) fn end_grace(&mut self, node: NodeId) -> Result<(), WorldError> {
        self.stop_service(node, State::Killed)?;
        let name = self.nodes.name(node);
        self.nodes.note(format!("{name} is killed, as its grace period is over"));
        self.restart_if_killed(node)
    }

    /// Ends the faults that touch these nodes, or all faults if there are none.
    pub(super) fn heal_nodes(&mut self, healed: &[NodeId]) -> Result<(), WorldError> {
        let is_healed = |node| healed.is_empty() || healed.contains(&node);
        while let Some(number) = self.injector.cut_short(is_healed, self.nodes.now_ns()) {
            self.end_fault(number)?;
        }
        for node in self.nodes.ids().filter(|&node| is_healed(node)) {
            if self.supervisor.container(node).is_stopping() {
                self.end_grace(node)?;
            }
        }
        Ok(())
    }
}
