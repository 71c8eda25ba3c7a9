//! One timeline: the kernel runs until it has news or the agenda has something due.

mod branching;
mod composer;
mod evidence;
mod exits;
mod faults;
mod health;
mod histories;
mod inspection;
mod limits;
mod lines;
mod phases;
mod reports;
mod script;
mod services;
mod shell;

use std::collections::{BTreeMap, BTreeSet};

use elsewhen_linux::{Event, Kernel, NodeId, Pid, Point, Progress, Stream};
use elsewhen_project::Project;

use self::composer::Composer;
use self::faults::Injections;
use self::histories::Histories;
use self::lines::LineBuffer;
pub(crate) use self::phases::PHASE_NS_MAX;
use self::phases::Recovery;
pub use self::script::STEP_NOTE;
use self::script::ScriptRunner;
use self::services::Container;
pub(crate) use self::services::{AT_ONCE_NS, Conduct, blame};
use self::shell::Shell;
pub use self::shell::{Pipes, ShellCommand};
use crate::features::{self, FeatureHits};
use crate::properties::built_in;
use crate::properties::identity::Identity;
use crate::properties::store::Properties;
use crate::{Details, Doubt, Feature, Inherited, LogLine, Outcome, Timeline, WorldError, nodes};

/// Beyond this many, warnings only repeat themselves.
const WARNINGS_MAX: usize = 20;

/// At equal times they happen in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Action {
    /// The index is into `Injections::applied`.
    EndFault(usize),
    EndGrace(NodeId),
    /// The index is into `Timeline::faults`.
    FaultIsDue(usize),
    /// A fault's trigger has not come, so it starts without.
    StopWaiting(usize),
    Restart(NodeId),
    AbandonCheck(NodeId),
    StartCheck(NodeId),
    /// A command of the test template may start.
    Compose,
    PlayScript,
    /// Looks at how recovery is getting on.
    Probe,
    JudgePanics(NodeId),
    JudgeSelfLock(NodeId, Pid),
}

enum Halt {
    Paused,
    Over,
}

/// A timeline under way.
pub struct Simulation<'a> {
    kernel: Kernel<'a>,
    project: &'a Project,
    timeline: Timeline,
    log: &'a mut dyn FnMut(LogLine),
    /// One for each service, and numbered like its node.
    containers: Vec<Container>,
    agenda: BTreeSet<(u64, Action)>,
    unfinished_lines: BTreeMap<(NodeId, Stream), LineBuffer>,
    properties: Properties<'a>,
    doubts: Vec<Doubt>,
    recovery: Recovery,
    /// See [`Outcome::restarts`].
    restarts: BTreeMap<String, u64>,
    setup_message_ns: Option<u64>,
    pub(crate) histories: Histories,
    faults: Injections,
    composer: Composer<'a>,
    script: ScriptRunner,
    logged_bytes: u64,
    output: limits::Output,
    /// A limit or an endless loop has ended it.
    is_cut_short: bool,
    ready_ns: Option<u64>,
    boot_effort: u64,
    blocked: Vec<String>,
    warnings: Vec<String>,
    turns_taken: usize,
    inherited: Inherited,
    /// The latest point that it was asked to run to.
    paused_at: Point,
    is_over: bool,
    hits: Option<FeatureHits>,
    details: Details,
    keeps_details: bool,
    shell: Option<Shell<'a>>,
}

impl<'a> Simulation<'a> {
    pub(crate) fn new(
        mut kernel: Kernel<'a>,
        project: &'a Project,
        timeline: Timeline,
        log: &'a mut dyn FnMut(LogLine),
        searches: bool,
    ) -> Result<Self, WorldError> {
        faults::check_targets(project, &timeline)?;
        kernel.set_durability(project.durability);
        for (index, service) in project.services.iter().enumerate() {
            let added = kernel.add_node(nodes::specify(&project.services, index));
            added.map_err(|error| blame(&service.name, error))?;
        }
        kernel.vary_schedules();
        if searches {
            kernel.keep_marks();
        }
        let mut simulation = Simulation {
            kernel,
            project,
            composer: Composer::new(project, timeline.seed),
            script: ScriptRunner::new(timeline.seed),
            logged_bytes: 0,
            output: limits::Output::default(),
            is_cut_short: false,
            timeline,
            log,
            containers: project.services.iter().map(|_| Container::default()).collect(),
            agenda: BTreeSet::new(),
            unfinished_lines: BTreeMap::new(),
            properties: Properties::new(&project.known),
            doubts: Vec::new(),
            recovery: Recovery::default(),
            restarts: BTreeMap::new(),
            setup_message_ns: None,
            histories: Histories::new(&project.checks),
            faults: Injections::default(),
            ready_ns: None,
            boot_effort: 0,
            blocked: Vec::new(),
            warnings: Vec::new(),
            turns_taken: 0,
            inherited: Inherited::default(),
            paused_at: Point::default(),
            is_over: false,
            hits: searches.then(FeatureHits::default),
            details: Details::default(),
            keeps_details: false,
            shell: None,
        };
        simulation.declare_properties();
        simulation.start_waiting_services()?;
        if !project.script.is_empty() {
            simulation.schedule(0, Action::PlayScript);
        }
        Ok(simulation)
    }

    /// Runs until just before `pause` and any turn there, or to the end.
    pub fn run_to(&mut self, pause: Point) -> Result<(), WorldError> {
        self.paused_at = self.paused_at.max(pause);
        while !self.is_over {
            let turn = self.timeline.turns.get(self.turns_taken).filter(|turn| turn.at < pause);
            let turn = turn.copied();
            match (self.advance(turn.map_or(pause, |turn| turn.at))?, turn) {
                (Halt::Over, _) => self.finish()?,
                (Halt::Paused, Some(turn)) => self.take_turn(turn),
                (Halt::Paused, None) => break,
            }
        }
        Ok(())
    }

    pub fn is_over(&self) -> bool {
        self.is_over
    }

    fn advance(&mut self, pause: Point) -> Result<Halt, WorldError> {
        while !self.is_spent() || self.shell.is_some() {
            let end_ns = self.end_ns();
            let next = self.agenda.first().copied().filter(|&(due_ns, _)| due_ns < end_ns);
            let until_ns = next.map_or(end_ns, |(due_ns, _)| due_ns);
            match (self.kernel.run(until_ns, pause)?, next) {
                (Progress::Event(event), _) => self.handle(event)?,
                (Progress::Paused, _) => return Ok(Halt::Paused),
                (_, Some((_, action))) => {
                    self.agenda.pop_first();
                    self.kernel.skip_to(until_ns);
                    self.perform(action)?;
                }
                (Progress::Idle, None) if self.shell.is_some() => return Ok(Halt::Paused),
                (progress @ (Progress::Idle | Progress::Reached), None) => {
                    if matches!(progress, Progress::Idle) && self.ready_ns.is_none() {
                        self.note_blocked_threads();
                    }
                    self.kernel.skip_to(end_ns);
                    if !self.begin_overtime() {
                        break;
                    }
                }
            }
        }
        Ok(Halt::Over)
    }

    /// A script goes on to its verdict even if every service has ended.
    fn is_spent(&self) -> bool {
        match self.project.script.is_empty() {
            _ if self.is_cut_short => true,
            true => self.containers.iter().all(Container::is_over) || self.has_settled(),
            false => self.script.is_over,
        }
    }

    fn handle(&mut self, event: Event) -> Result<(), WorldError> {
        match event {
            Event::Wrote {
                stream: stream @ (Stream::ShellOutput | Stream::ShellError),
                bytes,
                ..
            } => {
                self.pass_to_user(stream, &bytes);
            }
            Event::Wrote { node, stream, bytes } => {
                if !self.count_output(&bytes) {
                    return Ok(());
                }
                if stream == Stream::Captured {
                    self.script.hear(&bytes);
                }
                for line in self.unfinished_lines.entry((node, stream)).or_default().add(&bytes) {
                    match stream {
                        Stream::History => self.take_operation(node, line)?,
                        _ => self.take_line(node, stream, line),
                    }
                }
            }
            Event::Reported { node, bytes } => {
                if self.count_output(&bytes) {
                    self.take_report(node, &bytes, true);
                }
            }
            Event::Appended { node, writer, bytes } => {
                if self.count_output(&bytes) {
                    for message in self.containers[node.0].reports.add(writer, &bytes) {
                        self.take_report(node, &message, true);
                    }
                }
            }
            Event::Spinning { node, description, is_stuck } => {
                self.stop_spinning(node, description, is_stuck)
            }
            Event::Deadlocked { node, tid } => self.report_deadlock(node, tid, false),
            Event::QuietWanted { node, length_ns } => self.grant_quiet(node, length_ns)?,
            Event::Unrunnable { node, description } => {
                self.meet_limit(&format!("service {}: {description}", self.name_of(node)));
            }
            Event::MemoryHigh { node, description } => {
                self.fail(
                    node,
                    built_in::MEMORY,
                    description,
                    Identity::new(self.replica_name(node)),
                );
            }
            Event::Ended { node, pid, ending, call_path } => {
                self.process_ended(node, pid, ending, call_path)?
            }
            Event::Crashed { node, description, signature, call_path, stack } => {
                self.report_crash(node, description, &signature, call_path, stack);
            }
            Event::OutOfMemory { node, description, by_fault } => {
                if by_fault {
                    self.excuse_exits(node);
                }
                self.note_on(node, &description);
            }
            Event::ThreadHeld { node, description } => self.note_on(node, &description),
            Event::Triggered { node, event } => self.triggered(node, event)?,
        }
        Ok(())
    }

    fn perform(&mut self, action: Action) -> Result<(), WorldError> {
        match action {
            Action::FaultIsDue(index) => self.fault_is_due(index),
            Action::StopWaiting(index) => self.stop_waiting(index),
            Action::EndGrace(node) => self.end_grace(node),
            Action::EndFault(index) => self.end_fault(index),
            Action::Restart(node) => self.start(node),
            Action::StartCheck(node) => self.start_check(node),
            Action::AbandonCheck(node) => self.abandon_check(node),
            Action::Compose => self.compose(),
            Action::PlayScript => self.play_script(),
            Action::Probe => self.probe(),
            Action::JudgePanics(node) => {
                self.judge_panics(node);
                Ok(())
            }
            Action::JudgeSelfLock(node, tid) => {
                self.report_deadlock(node, tid, true);
                Ok(())
            }
        }
    }

    fn take_line(&mut self, node: NodeId, stream: Stream, text: String) {
        if stream != Stream::Captured {
            self.script_reads_line(node, &text);
            let (is_error, now_ns) = (stream == Stream::Error, self.kernel.now_ns());
            self.containers[node.0].transcript.read(&text, is_error, now_ns);
            self.watch_for_panic(node);
        }
        self.count_logged(node, text.len());
        self.hit(node, || Feature::Line(features::line_kind(&text)));
        let node = Some(self.name_of(node).to_owned());
        (self.log)(LogLine { time_ns: self.kernel.now_ns(), node, text });
    }

    /// Ends the lines that a node's processes left open.
    fn flush_lines(&mut self, node: NodeId) {
        for stream in [Stream::Output, Stream::Error, Stream::Captured] {
            let buffer = self.unfinished_lines.remove(&(node, stream));
            if let Some(line) = buffer.and_then(LineBuffer::rest) {
                self.take_line(node, stream, line);
            }
        }
    }

    fn note_blocked_threads(&mut self) {
        for node in self.nodes() {
            self.flush_lines(node);
            let name = self.name_of(node);
            // A process that only sleeps holds nothing up.
            let threads = self
                .kernel
                .blocked_threads(node)
                .into_iter()
                .filter(|it| !it.ends_with("for a signal"));
            let lines: Vec<_> = threads.map(|line| format!("{name}: {line}")).collect();
            self.blocked.extend(lines);
        }
    }

    fn finish(&mut self) -> Result<(), WorldError> {
        self.flush_evidence();
        self.is_over = true;
        self.close_histories(!self.is_cut_short)?;
        if !self.is_cut_short {
            if self.ready_ns.is_some() {
                self.judge_recovery();
            }
            self.weigh_evidence();
        }
        Ok(())
    }

    /// Judges all that has been recorded so far. The simulation cannot go on afterwards.
    pub fn cut_off(&mut self) -> Result<(), WorldError> {
        if self.is_over {
            return Ok(());
        }
        self.flush_evidence();
        self.close_histories(false)
    }

    /// Takes in what guests have begun to say.
    fn flush_evidence(&mut self) {
        for node in self.nodes() {
            self.flush_lines(node);
            self.flush_reports(node, false);
            self.judge_panics(node);
        }
        if self.ready_ns.is_some() {
            built_in::WATCHED.into_iter().for_each(|name| self.hold_built_in(name));
        }
    }

    fn flush_reports(&mut self, node: NodeId, are_whole: bool) {
        for message in self.containers[node.0].reports.take_rest() {
            self.take_report(node, &message, are_whole);
        }
    }

    /// The timeline so far.
    pub fn outcome(&self) -> Outcome {
        let end_ns = self.kernel.now_ns().min(self.end_ns());
        let mut faults = self.faults.applied.clone();
        for fault in &mut faults {
            fault.end_ns = fault.end_ns.min(end_ns);
        }
        Outcome {
            simulated_ns: end_ns,
            properties: self.properties.observations.clone(),
            doubts: self.doubts.clone(),
            known: self.properties.known_seen.clone(),
            restarts: self.restarts.clone(),
            cuts: self.faults.cuts.clone(),
            faults,
            lost_writes: self.faults.lost_writes.clone(),
            blocked: self.blocked.clone(),
            warnings: self.warnings.clone(),
            undecided: self.histories.undecided(),
            ready_ns: self.ready_ns,
            boot_effort: self.boot_effort,
            is_over: self.is_over,
            inherited: self.inherited.clone(),
            details: self.details(),
            ..Outcome::of(&self.kernel)
        }
    }

    fn schedule(&mut self, after_ns: u64, action: Action) {
        self.agenda.insert((self.kernel.now_ns().saturating_add(after_ns), action));
    }

    fn cancel(&mut self, action: Action) {
        self.agenda.retain(|&(_, scheduled)| scheduled != action);
    }

    fn note(&mut self, text: String) {
        (self.log)(LogLine { time_ns: self.kernel.now_ns(), node: None, text });
    }

    fn note_on(&mut self, node: NodeId, text: &str) {
        self.note(format!("{}: {text}", self.name_of(node)));
    }

    fn warn(&mut self, text: String) {
        if self.warnings.len() < WARNINGS_MAX && !self.warnings.contains(&text) {
            self.warnings.push(text);
        }
    }

    fn nodes(&self) -> impl Iterator<Item = NodeId> + use<> {
        (0..self.containers.len()).map(NodeId)
    }

    fn name_of(&self, node: NodeId) -> &str {
        &self.project.services[node.0].name
    }

    fn node_named(&self, name: &str) -> Option<NodeId> {
        self.project.services.iter().position(|service| service.name == name).map(NodeId)
    }
}
