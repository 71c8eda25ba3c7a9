//! The event loop: the kernel runs until it has an event, or until a part has a task due.

use std::time::Duration;

use elsewhen_linux::{Ending, Event, NodeId, Pid, Point, Progress, Stream};
use elsewhen_project::Ready;

use super::Simulation;
use crate::WorldError;
use crate::drivers::{DriverId, Request};
use crate::features::{self, Feature};
use crate::injector::{self, Source};
use crate::monitor::{self, Reported};
use crate::nodes::{ProcessId, describe};
use crate::properties::built_in;
use crate::properties::identity::Identity;
use crate::status::Status;
use crate::supervisor::{Crash, State};

pub enum Halt {
    Paused,
    Over,
}

/// At equal times, the parts run their tasks in this order. Guests can see a change to it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    Injector,
    Supervisor,
    Driver(DriverId),
    Recovery,
    Monitor,
    Outage,
}

impl Simulation<'_> {
    /// A debug shell keeps the timeline going, whatever else has ended.
    pub(super) fn advance(&mut self, pause: Point) -> Result<Halt, WorldError> {
        let has_shell = self.drivers.shell.has_started();
        // Looking again after a pause would let the pause decide when the timeline ends.
        let mut was_paused = std::mem::take(&mut self.is_paused);
        while std::mem::take(&mut was_paused) || has_shell || !self.is_complete() {
            let end_ns = self.phases.end_ns();
            let next = self.next_due().filter(|&(due_ns, _)| due_ns < end_ns);
            let until_ns = next.map_or(end_ns, |(due_ns, _)| due_ns);
            match (self.nodes.kernel_mut().run(until_ns, pause)?, next) {
                (Progress::Event(event), _) => self.handle(event)?,
                (Progress::Paused, _) => {
                    self.is_paused = true;
                    return Ok(Halt::Paused);
                }
                (_, Some((_, part))) => {
                    self.nodes.kernel_mut().skip_to(until_ns);
                    self.run_due(part)?;
                }
                (Progress::Idle, None) if has_shell => return Ok(Halt::Paused),
                (progress @ (Progress::Idle | Progress::Reached), None) => {
                    if matches!(progress, Progress::Idle) && !self.phases.is_ready() {
                        self.record_blocked_threads();
                    }
                    self.nodes.kernel_mut().skip_to(end_ns);
                    if !self.needs_overtime() {
                        break;
                    }
                    self.phases.begin_overtime(self.nodes.now_ns());
                }
            }
        }
        Ok(Halt::Over)
    }

    fn next_due(&self) -> Option<(u64, Part)> {
        let due = [
            self.injector.next_due().map(|ns| (ns, Part::Injector)),
            self.supervisor.next_due().map(|ns| (ns, Part::Supervisor)),
            self.drivers.next_due().map(|(ns, id)| (ns, Part::Driver(id))),
            self.recovery.next_due().map(|ns| (ns, Part::Recovery)),
            self.monitor.next_due().map(|ns| (ns, Part::Monitor)),
            self.suites.hiding.next_due().map(|ns| (ns, Part::Outage)),
        ];
        due.into_iter().flatten().min()
    }

    fn run_due(&mut self, part: Part) -> Result<(), WorldError> {
        match part {
            Part::Injector => match self.injector.take_due() {
                injector::Task::End(number) => self.end_fault(number)?,
                injector::Task::EndGrace(node) => self.end_grace(node)?,
                injector::Task::Inject(index) => {
                    let fault = self.cursor.timeline().faults[index].clone();
                    self.inject(Source::Timeline(index), fault)?;
                }
                injector::Task::StopWaiting(source) => {
                    if let Some(fault) = self.injector.stop_waiting(source, &mut self.nodes) {
                        self.start_fault(source, fault)?;
                    }
                }
                injector::Task::EndEpisode(is_put_off) => self.end_episode(is_put_off),
            },
            Part::Supervisor => {
                let node = self.supervisor.take_due();
                self.start_service(node)?;
            }
            Part::Driver(id) => {
                let status = Status::new(&self.supervisor, &self.injector, &self.phases);
                let driver = self.drivers.get_mut(id);
                let request = driver.run_due(&mut self.nodes, status, &mut self.evidence)?;
                self.serve(id, request)?;
            }
            Part::Recovery => {
                let status = Status::new(&self.supervisor, &self.injector, &self.phases);
                let servers = self.recovery.probe(status, self.nodes.now_ns());
                self.check_health(servers)?
            }
            Part::Outage => self.check_outage()?,
            Part::Monitor => match self.monitor.take_due() {
                monitor::Task::JudgePanics(node) => self.judge_panics(node),
                monitor::Task::JudgeSelfLock(node, tid) => self.judge_deadlock(node, tid, true),
            },
        }
        Ok(())
    }

    /// Meets a driver's request, and any that it makes when it is resumed.
    fn serve(&mut self, id: DriverId, mut next: Option<Request>) -> Result<(), WorldError> {
        while let Some(request) = next.take() {
            let resumes = matches!(request, Request::Heal(_) | Request::Inject(_));
            match request {
                Request::CountCheck { node, has_passed } => self.count_check(node, has_passed)?,
                Request::RenewOvertime => self.phases.renew_overtime(self.nodes.now_ns()),
                Request::ProbeRecovery => self.recovery.probe_by(self.nodes.now_ns()),
                Request::Heal(nodes) => self.heal_nodes(&nodes)?,
                Request::Inject(faults) => {
                    faults.into_iter().try_for_each(|fault| self.inject(Source::Script, fault))?
                }
            }
            if resumes {
                let status = Status::new(&self.supervisor, &self.injector, &self.phases);
                next =
                    self.drivers.get_mut(id).resume(&mut self.nodes, status, &mut self.evidence)?;
            }
        }
        Ok(())
    }

    pub(super) fn check_health(&mut self, servers: Vec<NodeId>) -> Result<(), WorldError> {
        for node in servers {
            let status = Status::new(&self.supervisor, &self.injector, &self.phases);
            let health = &mut self.drivers.health;
            let request = health.check_now(node, &mut self.nodes, status, &mut self.evidence)?;
            self.serve(DriverId::Health, request)?;
        }
        Ok(())
    }

    fn handle(&mut self, event: Event) -> Result<(), WorldError> {
        if self.logs_sites && self.nodes.project().hides_outages() {
            self.number_test(&event);
        }
        let (nodes, evidence) = (&mut self.nodes, &mut self.evidence);
        nodes.find_secrets();
        match event {
            Event::Wrote { node, stream, bytes } => self.read_output(node, stream, &bytes)?,
            Event::Reported { node, bytes } => {
                if self.monitor.admit(&bytes, nodes, evidence) {
                    self.read_report(node, &bytes, true);
                }
            }
            Event::Appended { node, writer, bytes } => {
                if self.monitor.admit(&bytes, nodes, evidence) {
                    for message in self.monitor.split_reports(node, writer, &bytes) {
                        self.read_report(node, &message, true);
                    }
                }
            }
            Event::Ended { node, pid, ending, call_path } => {
                self.process_ended(ProcessId { node, pid }, ending, call_path)?
            }
            Event::Crashed { node, description, signature, call_path, stack, .. } => {
                self.flush_lines(node);
                let crash = Crash { node, description, signature, call_path, stack };
                self.supervisor.judge_crash(crash, &mut self.nodes, &mut self.evidence);
            }
            Event::Deadlocked { node, tid } => self.judge_deadlock(node, tid, false),
            Event::Spinning { node, description, is_stuck: true } => {
                evidence.fail_runaway(nodes, node, description)
            }
            Event::Spinning { node, description, is_stuck: false } => {
                evidence.meet_limit(nodes, &format!("on {}, {description}", nodes.name(node)))
            }
            Event::Unrunnable { node, description } => {
                evidence.meet_limit(nodes, &format!("service {}: {description}", nodes.name(node)))
            }
            Event::MemoryHigh { node, description } => {
                let identity = Identity::new(nodes.replica_name(node));
                evidence.fail(nodes, node, built_in::MEMORY, description, identity);
            }
            Event::OutOfMemory { node, description, by_fault, .. } => {
                if by_fault {
                    self.injector.excuse_exits(node, nodes.now_ns());
                }
                nodes.note_on(node, &description);
            }
            Event::ThreadHeld { node, description } => nodes.note_on(node, &description),
            Event::Triggered { node, event, place, described } => {
                let faults = self.injector.fire((node, (event, place)), &described, nodes);
                faults
                    .into_iter()
                    .try_for_each(|(source, fault)| self.start_fault(source, fault))?;
            }
            Event::QuietWanted { node, length_ns } => {
                self.injector.suspend_until(nodes.after_ns(length_ns));
                let length = Duration::from_nanos(length_ns);
                nodes.note_on(node, &format!("asks for {length:?} with no faults"));
                self.heal()?;
            }
        }
        Ok(())
    }

    fn process_ended(
        &mut self,
        process: ProcessId,
        ending: Ending,
        call_path: Option<u64>,
    ) -> Result<(), WorldError> {
        let node = process.node;
        if let Some(id) = self.drivers.owner_of(process) {
            // A test command's last line may say why it failed.
            if id == DriverId::Composer {
                self.flush_lines(node);
            }
            let status = Status::new(&self.supervisor, &self.injector, &self.phases);
            let (nodes, evidence) = (&mut self.nodes, &mut self.evidence);
            let driver = self.drivers.get_mut(id);
            let request = driver.process_ended(process, ending, nodes, status, evidence)?;
            self.serve(id, request)
        } else if self.supervisor.is_hook(process) {
            self.hook_ended(node, ending)
        } else if self.injector.command_ended(process, ending, &mut self.nodes, &mut self.evidence)
            || self.supervisor.container(node).state() != State::Running(process.pid)
        {
            Ok(())
        } else if self.drivers.shell.is_on(node) {
            // The node outlives its service, so that the user can see what was left.
            let (name, how) = (self.nodes.name(node), describe(ending));
            let text = format!("{name} {how} meanwhile, and its node was kept up for the command");
            self.evidence.warn(text);
            Ok(())
        } else {
            self.flush_lines(node);
            let last_error = self.evidence.transcript(node).last_error();
            let end = self.supervisor.describe_end(node, ending, call_path, last_error)?;
            self.service_ended(end)
        }
    }

    fn read_output(
        &mut self,
        node: NodeId,
        stream: Stream,
        bytes: &[u8],
    ) -> Result<(), WorldError> {
        if matches!(stream, Stream::ShellOutput | Stream::ShellError) {
            self.drivers.shell.pass_to_user(stream, bytes);
            return Ok(());
        }
        if !self.monitor.admit(bytes, &mut self.nodes, &mut self.evidence) {
            return Ok(());
        }
        if stream == Stream::Captured {
            self.drivers.script.capture(bytes);
        }
        if elsewhen_runners::is_failure_mark(bytes) {
            self.suites.note_failure(node, &mut self.nodes);
        }
        for line in self.monitor.split_lines(node, stream, bytes) {
            if stream == Stream::History {
                self.supervisor.count_report(node);
                let is_logged = self.monitor.logs_history();
                self.evidence.record_operation(&mut self.nodes, node, line, is_logged)?;
            } else {
                self.read_line(node, stream, line);
            }
        }
        Ok(())
    }

    fn read_line(&mut self, node: NodeId, stream: Stream, mut text: String) {
        if stream != Stream::Captured {
            self.drivers.script.read_line(self.nodes.name(node), &text);
        }
        self.nodes.secrets().mask(&mut text);
        self.suites.read_line(node, &text, &mut self.nodes);
        if self.logs_sites {
            let state =
                (self.situation(node, self.nodes.now_ns()), self.nodes.kernel().is_hub(node));
            let state = 1 + 2 * state.0 as u64 + u64::from(state.1);
            self.evidence.hit(&self.nodes, node, || {
                Feature::Situation(features::line_kind(&text).wrapping_mul(2 * state + 1))
            });
        }
        self.monitor.read_line((node, stream), text, &mut self.nodes, &mut self.evidence);
    }

    fn read_report(&mut self, node: NodeId, message: &[u8], is_whole: bool) {
        let (nodes, evidence) = (&mut self.nodes, &mut self.evidence);
        match self.monitor.read_report(node, message, is_whole, nodes, evidence) {
            Some(Reported::Assertion) => self.supervisor.count_report(node),
            Some(Reported::SetupComplete) if nodes.project().ready == Ready::Message => {
                self.become_ready()
            }
            _ => {}
        }
    }

    pub(super) fn flush_lines(&mut self, node: NodeId) {
        for (stream, line) in self.monitor.take_open_lines(node) {
            self.read_line(node, stream, line);
        }
    }

    /// Takes in all that the node's processes have begun to write.
    pub(super) fn flush_output(&mut self, node: NodeId, are_reports_whole: bool) {
        self.flush_lines(node);
        for message in self.monitor.take_open_reports(node) {
            self.read_report(node, &message, are_reports_whole);
        }
        self.judge_panics(node);
    }

    fn judge_panics(&mut self, node: NodeId) {
        let has_reported = self.supervisor.container(node).has_reported();
        self.monitor.judge_panics(node, has_reported, &mut self.nodes, &mut self.evidence);
    }

    fn judge_deadlock(&mut self, node: NodeId, tid: Pid, has_lasted: bool) {
        if self.monitor.judge_deadlock((node, tid), has_lasted, &mut self.nodes, &mut self.evidence)
        {
            self.recovery.waive();
        }
    }

    fn record_blocked_threads(&mut self) {
        for node in self.nodes.ids() {
            self.flush_lines(node);
            self.monitor.record_blocked_threads(node, &self.nodes);
        }
    }
}
