//! One timeline under way, as a discrete-event simulation.
//!
//! Each part owns its state, and none calls back into the simulation. This file is what callers
//! see. `dispatch` hands each event of the kernel and each due task to its part, and `lifecycle`
//! has the sequences that span several parts, such as a service's stop.

mod cursor;
mod dispatch;
mod lifecycle;
mod suites;

use cursor::Cursor;
use elsewhen_faults::{Fault, SinceStart};
use elsewhen_inputs::Inputs;
use elsewhen_linux::{Branching, Direction, Hit, Kernel, NodeId, Occurrence, Point, Scan};
use elsewhen_project::Project;

use crate::drivers::{Drivers, ShellCommand};
use crate::evidence::Evidence;
use crate::exec::status_of;
use crate::injector::{self, Injector, Situation};
use crate::judge::Recovery;
use crate::monitor::Monitor;
use crate::nodes::Nodes;
use crate::phases::Phases;
use crate::status::Status;
use crate::suite::Suites;
use crate::supervisor::{Behaviour, Supervisor};
use crate::{
    Details, FeatureHit, Inherited, LogLine, Outcome, Sighting, Timeline, Turn, WorldError,
};

/// A node is taken to recover from a fault for twice as long as the cluster took to boot, within this.
const AFTERMATH_NS: std::ops::RangeInclusive<u64> = 2_000_000_000..=10_000_000_000;

/// A timeline under way.
pub struct Simulation<'a> {
    nodes: Nodes<'a>,
    cursor: Cursor,
    phases: Phases,
    supervisor: Supervisor<'a>,
    injector: Injector,
    drivers: Drivers<'a>,
    monitor: Monitor,
    recovery: Recovery,
    suites: Suites,
    /// The number that sites get for the present test, and when it began.
    test: (u32, u64),
    evidence: Evidence<'a>,
    keeps_details: bool,
    logs_sites: bool,
    is_paused: bool,
}

/// What a simulation records beyond its outcome.
#[derive(Clone, Copy)]
pub(crate) struct Extras {
    /// A search needs hits and marks.
    pub is_for_search: bool,
    pub logs_history: bool,
}

impl<'a> Simulation<'a> {
    pub(crate) fn new(
        kernel: Kernel<'a>,
        project: &'a Project,
        timeline: Timeline,
        log: &'a mut dyn FnMut(LogLine),
        extras: Extras,
    ) -> Result<Self, WorldError> {
        injector::check_targets(project, &timeline.faults)?;
        let drivers = Drivers::new(project, &kernel);
        let mut nodes = Nodes::new(kernel, project, log)?;
        if extras.is_for_search {
            nodes.kernel_mut().keep_marks();
        }
        let mut simulation = Self {
            suites: Suites::new(&mut nodes),
            test: (0, 0),
            nodes,
            phases: Phases::new(project, timeline.duration_ns),
            supervisor: Supervisor::new(project),
            injector: Injector::new(project.services.len()),
            drivers,
            monitor: Monitor::new(project.services.len(), extras.logs_history),
            recovery: Recovery::default(),
            evidence: Evidence::new(project, extras.is_for_search),
            cursor: Cursor::new(timeline),
            keeps_details: false,
            logs_sites: false,
            is_paused: false,
        };
        simulation.boot()?;
        Ok(simulation)
    }

    fn status(&self) -> Status<'_> {
        Status::new(&self.supervisor, &self.injector, &self.phases)
    }

    /// Runs until just before `pause` and any turn there, or to the end.
    pub fn run_to(&mut self, pause: Point) -> Result<(), WorldError> {
        self.cursor.pause_at(pause);
        while !self.is_over() {
            let turn = self.cursor.next_turn_before(pause);
            match (self.advance(turn.map_or(pause, |turn| turn.at))?, turn) {
                (dispatch::Halt::Over, _) => self.finish()?,
                (dispatch::Halt::Paused, Some(turn)) => self.take_turn(turn),
                (dispatch::Halt::Paused, None) => break,
            }
        }
        Ok(())
    }

    /// Judges all that has been recorded so far. The simulation cannot go on afterwards.
    pub fn cut_off(&mut self) -> Result<(), WorldError> {
        if self.is_over() {
            return Ok(());
        }
        self.flush_evidence();
        self.suites.cut_off(&mut self.nodes, &mut self.evidence);
        self.evidence.close_histories(&mut self.nodes, false)
    }

    pub fn is_over(&self) -> bool {
        self.cursor.is_over()
    }

    /// The latest point that it has run to.
    pub fn point(&self) -> Point {
        self.cursor.paused_at()
    }

    pub fn ready_ns(&self) -> Option<SinceStart> {
        self.phases.ready_ns()
    }

    /// The timeline so far.
    pub fn outcome(&self) -> Outcome {
        let end_ns = self.nodes.now_ns().min(self.phases.end_ns());
        let mut faults = self.injector.applied().to_vec();
        for fault in &mut faults {
            fault.end_ns = fault.end_ns.min(SinceStart(end_ns));
        }
        Outcome {
            simulated_ns: end_ns,
            properties: self.evidence.properties().observations().clone(),
            doubts: self.evidence.doubts().to_vec(),
            known: self.evidence.properties().known_seen().clone(),
            restarts: self.supervisor.covered_exits().clone(),
            cuts: self.injector.cuts().to_vec(),
            faults,
            lost_writes: self.injector.lost_writes().to_vec(),
            blocked: self.monitor.blocked().to_vec(),
            warnings: self.evidence.warnings().to_vec(),
            undecided: self.evidence.histories().undecided(),
            ready_ns: self.phases.ready_ns(),
            boot_effort: self.phases.boot_effort(),
            is_over: self.is_over(),
            suite: self.suites.outcome(),
            inherited: self.cursor.inherited().clone(),
            details: if self.keeps_details { self.details() } else { Details::default() },
            ..Outcome::of(self.nodes.kernel())
        }
    }

    fn details(&self) -> Details {
        Details {
            uptimes: self.supervisor.uptimes().to_vec(),
            stacks: self.evidence.stacks().clone(),
            histories: self.evidence.histories().witnesses().clone(),
        }
    }

    pub(crate) fn setup_message_ns(&self) -> Option<SinceStart> {
        self.monitor.setup_message_ns().map(SinceStart)
    }

    /// When the test template's `first_` command ended.
    pub(crate) fn first_command_ended_ns(&self) -> Option<SinceStart> {
        self.drivers.composer.first_ended_ns().map(SinceStart)
    }

    pub(crate) fn behaviour_of(&self, node: NodeId) -> Behaviour {
        let container = self.supervisor.container(node);
        let has_begun = self.suites.runs().any(|it| it.0 == node && it.1.begin_ns.is_some());
        let is_testing = has_begun && container.is_running() && !container.has_reported();
        Behaviour { suite: self.suites.learned(node), is_testing, ..container.behaviour() }
    }
}

/// A search gives a simulation another future, and asks what it has shown.
impl Simulation<'_> {
    /// Carries on as `timeline`, exactly as if that had run from the start.
    ///
    /// # Panics
    /// If it has another [past](Timeline::past) at the point where this one is paused.
    pub fn follow(&mut self, timeline: Timeline) -> Result<(), WorldError> {
        injector::check_targets(self.nodes.project(), &timeline.faults)?;
        let past_faults = self.cursor.switch_to(timeline, self.ready_ns());
        if let Some(ready_ns) = self.ready_ns() {
            self.injector.schedule(&self.cursor.timeline().faults, past_faults, ready_ns);
            if self
                .cursor
                .timeline()
                .end_ns
                .is_none_or(|ns| ns >= Timeline::future_from(self.point(), Some(ready_ns)))
            {
                self.schedule_episode_end();
            }
        }
        Ok(())
    }

    fn take_turn(&mut self, turn: Turn) {
        let kernel = self.nodes.kernel_mut();
        kernel.reseed(turn.seed);
        kernel.vary_schedules();
        self.evidence.take_turn();
        self.cursor.take_turn(Inherited {
            instructions: kernel.instructions(),
            simulated_ns: kernel.now_ns(),
            effort: kernel.effort(),
            faults: self.injector.applied().len(),
            cuts: self.injector.cuts().len(),
            failures: self.evidence.properties().failure_counts(),
            known: self.evidence.properties().known_seen().clone(),
            restarts: self.supervisor.covered_exits().clone(),
        });
    }

    /// Call this first in a host process that was forked, while its parent waits.
    pub fn part_from_parent(&mut self) -> Result<(), WorldError> {
        Ok(self.nodes.kernel_mut().part_from_parent()?)
    }

    /// Makes the future differ from what the timeline says. See [`crate::Options`].
    pub fn corrupt_future(&mut self) {
        self.cursor.corrupt_later_turns();
    }

    /// What it has shown since the last call, in order.
    pub fn take_hits(&mut self) -> Vec<FeatureHit> {
        self.evidence.take_hits(&mut self.nodes)
    }

    /// From here on, notes the sites that the nodes which take faults reach.
    pub fn log_sites(&mut self) {
        let victims = self.victims();
        self.logs_sites = true;
        self.nodes.kernel_mut().log_sites(|node| victims.contains(&node));
    }

    /// The programs with symbols that those nodes have run so far, each with its path.
    pub fn programs(&self) -> Vec<(String, Vec<Branching>)> {
        let victims = self.victims();
        self.nodes.kernel().programs(|node| victims.contains(&node))
    }

    fn victims(&self) -> Vec<NodeId> {
        let targets = self.nodes.project().targets().into_iter();
        let victims = targets.filter(|it| it.node_faults && !it.is_spared);
        victims.filter_map(|it| self.nodes.named(&it.name)).collect()
    }

    /// A sample of the sites reached since the last call, but for those in the quiet end.
    pub fn take_occurrences(&mut self) -> Vec<(Occurrence, Situation)> {
        let mut all = self.nodes.kernel_mut().take_occurrences();
        all.retain(|it| it.time_ns < self.phases.quiet_from_ns());
        if self.nodes.project().hides_outages() {
            all.retain(|it| self.is_in_first_tests(it.time_ns));
        }
        all.into_iter().map(|it| (it, self.situation(NodeId(it.node), it.time_ns))).collect()
    }

    fn situation(&self, node: NodeId, time_ns: u64) -> Situation {
        if self.ready_ns().is_none_or(|ready_ns| time_ns < ready_ns.0) {
            return Situation::Booting;
        }
        let aftermath_ns =
            (2 * self.phases.boot_ns()).clamp(*AFTERMATH_NS.start(), *AFTERMATH_NS.end());
        self.injector.situation(self.nodes.name(node), SinceStart(time_ns), aftermath_ns)
    }

    /// When the faults so far are over. `None` while one holds or waits for its trigger.
    pub fn healed_ns(&self) -> Option<u64> {
        (!self.injector.is_busy()).then(|| self.injector.last_end_ns())
    }

    /// How many assertions and operations guests have reported.
    pub fn checks(&self) -> u64 {
        self.evidence.checks()
    }

    /// Whether a property has failed since the last turn.
    pub fn has_own_failure(&self) -> bool {
        self.evidence.has_own_failure()
    }

    /// From the end of the latest pause that holds now, until its nodes will have caught up.
    pub fn waking_ns(&self) -> Option<std::ops::Range<u64>> {
        self.injector.waking_ns()
    }

    pub fn effort(&self) -> u64 {
        self.nodes.kernel().effort()
    }

    /// The effort until the cluster was ready.
    pub fn boot_effort(&self) -> u64 {
        self.phases.boot_effort()
    }

    /// Whether a fault has met nodes that were up, while the system was at work.
    pub fn has_struck(&self) -> bool {
        self.injector.has_struck()
    }

    /// Whether `failure` has recurred so far, as a failure of this property.
    pub fn shows(&self, property: &str, failure: &Sighting) -> bool {
        let seen = self.evidence.properties().observations().get(property);
        seen.is_some_and(|seen| seen.violations().any(|it| failure.recurs_in(it)))
    }

    pub fn inputs(&mut self) -> &mut Inputs {
        self.nodes.kernel_mut().inputs()
    }

    /// Each system call leaves a mark. Two timelines have equal marks until a call differs.
    pub fn marks(&self) -> &[u16] {
        self.nodes.kernel().marks()
    }

    /// Runs on through the system call with this number, counting from 0, and describes it.
    pub fn describe_call(&mut self, number: u64) -> Result<Option<String>, WorldError> {
        self.nodes.kernel_mut().watch_call(number);
        self.run_to(Point::NEVER)?;
        Ok(self.nodes.kernel().watched_call().map(String::from))
    }
}

/// A debugger looks at a simulation, or changes it into a branch of its own.
impl<'a> Simulation<'a> {
    /// Call it before the first step. The outcome then has its details, and the log its stacks.
    pub fn keep_details(&mut self) {
        self.nodes.kernel_mut().keep_stacks();
        self.keeps_details = true;
    }

    /// The kernel shows processes, files, system calls and packets.
    pub fn kernel(&mut self) -> &mut Kernel<'a> {
        self.nodes.kernel_mut()
    }

    /// The point just after the step in which a property failed at this time.
    pub fn failed_at(&self, property: &str, time_ns: SinceStart) -> Option<Point> {
        self.evidence.properties().point_of(property, time_ns)
    }

    /// After a hit that was reached going forward, the simulation can only be looked at.
    pub fn scan(&mut self, scan: Scan) -> Result<Option<Hit>, WorldError> {
        let (end, direction) = (scan.range.end.point, scan.direction);
        self.kernel().start_scan(scan);
        let ran = self.run_to(Point { step: end.step.saturating_add(1), ..end });
        let hit = self.kernel().hit();
        if hit.is_some() && direction == Direction::Forward { Ok(hit) } else { ran.map(|()| hit) }
    }

    /// Refuses a node on which nothing runs.
    pub fn require_up(&self, node: NodeId) -> Result<(), WorldError> {
        self.supervisor.container(node).require_running()
    }

    /// Ends every fault now, and brings back the services that they took down.
    pub fn heal(&mut self) -> Result<(), WorldError> {
        self.heal_nodes(&[])
    }

    /// Calls off those of the faults that wait for their triggers which `is_dropped` picks.
    pub fn disarm(&mut self, is_dropped: impl Fn(&Fault) -> bool) {
        self.injector.disarm(is_dropped, &mut self.nodes);
    }

    pub fn start_shell(&mut self, shell: ShellCommand<'a>) -> Result<(), WorldError> {
        let allows_faults = shell.allows_faults;
        self.require_up(shell.node)?;
        self.drivers.shell.start(shell, &mut self.nodes)?;
        self.phases.extend_for_shell();
        if !allows_faults {
            self.injector.suspend_until(u64::MAX);
        }
        Ok(())
    }

    /// Runs on for up to `length_ns`. Gives the command's exit status once it has ended.
    pub fn continue_shell(&mut self, length_ns: u64) -> Result<Option<u8>, WorldError> {
        let now_ns = self.point().time_ns.max(self.nodes.kernel().point().time_ns);
        self.run_to(Point::at(now_ns + length_ns))?;
        match self.drivers.shell.ending() {
            None if self.is_over() => Err(WorldError::Host("the command would never end".into())),
            ending => ending.map(|ending| ending.map(status_of)).transpose(),
        }
    }
}
