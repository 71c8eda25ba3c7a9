//! Moves through one process of a finding, forward and backward, an instruction at a time or to a
//! breakpoint. Each move replays from a snapshot, in a worker that is then kept to be looked at.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use elsewhen_world::Direction::{self, Backward, Forward};
use elsewhen_world::{
    Hit, Pid, Point, Position, ProcessEntry, ProcessState, Reason, Scan, Steps, Target, Timeline,
};
use serde::de::DeserializeOwned;

use crate::experiments::interrupted;
use crate::snapshots::Snapshots;
use crate::worker::{Goal, Halt, Look, Worker};
use crate::{Finding, SearchError, Setup};

/// Snapshots on the way to the failure.
const MILESTONES: u64 = 16;
/// Going backward, each stretch that is searched is this many times longer than the last.
const STRETCH_FACTOR: u64 = 4;
const STRETCH_NS_MIN: u64 = 100_000;

/// Which process, and when.
pub struct StartPoint {
    pub node: usize,
    /// The default is the process that failed, or else the busiest.
    pub pid: Option<Pid>,
    /// The default is the time of the failure.
    pub time_ns: Option<u64>,
}

/// What a move stops at.
#[derive(Clone)]
pub struct Stops {
    pub steps: Steps,
    pub breakpoints: BTreeSet<u64>,
    pub watches: Vec<Range<u64>>,
    pub read_watches: Vec<Range<u64>>,
}

impl Stops {
    pub const NONE: Self = Self::at(Steps::Nobody);
    const ANYWHERE: Self = Self::at(Steps::Anybody);

    const fn at(steps: Steps) -> Self {
        Self { steps, breakpoints: BTreeSet::new(), watches: Vec::new(), read_watches: Vec::new() }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Arrival {
    /// One of the [`Stops`], or a crash.
    Stop,
    /// The last instruction before the finding's failure.
    Failure,
    /// The first or the last instruction of the process.
    Edge,
    /// It has not moved.
    Interrupted,
}

/// Its workers die with the thread that made it.
pub struct Rewinder {
    replayer: Replayer,
    view: Worker,
    here: Hit,
    failure: Option<Hit>,
    /// The processes on its node, at the point where it starts.
    pub processes: Vec<ProcessEntry>,
}

struct Replayer {
    setup: Setup,
    timeline: Arc<Timeline>,
    snapshots: Snapshots,
    root: Worker,
    cancel: Arc<AtomicBool>,
    end_ns: u64,
}

impl Rewinder {
    /// First proves that the finding, which was read from `path`, replays.
    pub fn open(
        finding: &Finding,
        path: &Path,
        setup: Setup,
        memory_bytes: u64,
        start: StartPoint,
    ) -> Result<Self, SearchError> {
        let cancel = Arc::default();
        let root = Worker::start(&setup, &cancel).map_err(interrupted)?;
        let (timeline, snapshots) =
            (Arc::new(finding.timeline.clone()), Snapshots::new(memory_bytes, 1));
        let replayer = Replayer { setup, timeline, snapshots, root, cancel, end_ns: 0 };
        Self::enter(replayer, finding, path, start).map_err(interrupted)
    }

    fn enter(
        mut replayer: Replayer,
        finding: &Finding,
        path: &Path,
        start: StartPoint,
    ) -> Result<Self, Halt> {
        let StartPoint { node, pid, time_ns } = start;
        let failed_at = replayer.survey(finding, path)?;
        time_ns.map(|time_ns| require_before_end(time_ns, replayer.end_ns)).transpose()?;
        let name = &finding.project.services[node].name;
        let wants_culprit =
            (time_ns, pid) == (None, None) && *name == finding.property.sighting.node;
        let listed = replayer
            .worker_at(Point::at(time_ns.unwrap_or(finding.before_failure_ns())))?
            .look(Look::Processes(node));
        let processes: Vec<ProcessEntry> =
            if wants_culprit { listed.unwrap_or_default() } else { listed? };
        if let Some(pid) = pid.filter(|&pid| processes.iter().all(|it| it.pid != pid)) {
            let known: Vec<_> =
                processes.iter().map(|it| format!("{} ({})", it.pid, it.name)).collect();
            let cause =
                format!("{name} has no process {pid} at that moment; it has {}", known.join(", "));
            return Err(SearchError::Input(cause).into());
        }
        let busiest = processes.iter().max_by_key(|it| it.processor_ns).map(|it| it.pid);
        let target = Target { node, pid: pid.or(busiest.filter(|_| !wants_culprit)), space: None };
        let moment = Position::from(time_ns.map_or(failed_at, Point::at));
        let hit = match replayer.last(target, moment, &Stops::ANYWHERE)? {
            None => replayer
                .first(target, moment..Point::NEVER.into(), &Stops::ANYWHERE)?
                .map(|it| it.0),
            found => found,
        };
        let here = hit.ok_or_else(|| SearchError::Input(format!("nothing ever runs on {name}")))?;
        let failure = replayer.last(here.target, failed_at.into(), &Stops::ANYWHERE)?;
        Ok(Self { view: replayer.view(here)?, replayer, here, failure, processes })
    }

    pub fn here(&self) -> Hit {
        self.here
    }

    /// Setting it abandons a move.
    pub fn interrupt(&self) -> Arc<AtomicBool> {
        self.replayer.cancel.clone()
    }

    pub fn travel(&mut self, direction: Direction, stops: &Stops) -> Result<Arrival, SearchError> {
        let moved = match direction {
            Forward => self.forward(stops),
            Backward => self.backward(stops),
        };
        self.replayer.cancel.store(false, Relaxed);
        match moved {
            Err(Halt::Cancelled) => {
                let Replayer { root, setup, cancel, .. } = &mut self.replayer;
                *root = Worker::start(setup, cancel).map_err(interrupted)?;
                Ok(Arrival::Interrupted)
            }
            other => other.map_err(interrupted),
        }
    }

    fn forward(&mut self, stops: &Stops) -> Result<Arrival, Halt> {
        let Hit { position, target, reason, .. } = self.here;
        if matches!(reason, Reason::Crashed(_)) {
            return Ok(Arrival::Edge);
        }
        let failure = self
            .failure
            .map(|it| it.position)
            .filter(|&it| it > position && stops.steps == Steps::Nobody);
        match self.replayer.first(
            target,
            position..failure.unwrap_or(Point::NEVER.into()),
            stops,
        )? {
            Some(found) => {
                (self.here, self.view) = found;
                Ok(if Some(self.here.position) == failure {
                    Arrival::Failure
                } else {
                    Arrival::Stop
                })
            }
            None => {
                let end = Point::at(self.replayer.end_ns.saturating_add(STRETCH_NS_MIN));
                let last = self.replayer.last(target, end.into(), &Stops::ANYWHERE)?;
                self.go(last.unwrap_or(self.here), Arrival::Edge)
            }
        }
    }

    fn backward(&mut self, stops: &Stops) -> Result<Arrival, Halt> {
        let Hit { position, target, .. } = self.here;
        if let Some(hit) = self.replayer.last(target, position, stops)? {
            return self.go(hit, Arrival::Stop);
        }
        let first = self.replayer.first(target, Position::default()..position, &Stops::ANYWHERE)?;
        self.go(first.map_or(self.here, |it| it.0), Arrival::Edge)
    }

    fn go(&mut self, hit: Hit, arrival: Arrival) -> Result<Arrival, Halt> {
        (self.view, self.here) = (self.replayer.view(hit)?, hit);
        Ok(arrival)
    }

    fn look<T: DeserializeOwned>(&mut self, look: Look) -> Result<T, SearchError> {
        self.view.look(look).map_err(interrupted)
    }

    pub fn state(&mut self) -> Result<ProcessState, SearchError> {
        self.look(Look::State)
    }

    /// Reads only as far as memory is mapped.
    pub fn read_memory(&mut self, address: u64, len: u64) -> Result<Vec<u8>, SearchError> {
        self.look(Look::Memory { address, len })
    }

    /// The size of a regular file on the node, and these bytes of it.
    pub fn read_file(
        &mut self,
        path: &str,
        offset: u64,
        len: u64,
    ) -> Result<Option<(u64, Vec<u8>)>, SearchError> {
        self.look(Look::File { path: path.into(), offset, len })
    }

    pub fn write_core(&mut self, path: &Path) -> Result<(), SearchError> {
        self.look(Look::WriteCore(path.into()))
    }
}

pub fn require_before_end(time_ns: u64, end_ns: u64) -> Result<(), SearchError> {
    let [time, end] = [time_ns, end_ns].map(std::time::Duration::from_nanos);
    match time < end {
        true => Ok(()),
        false => Err(SearchError::Input(format!(
            "{time:?} is past the end: the timeline ends at {end:?}"
        ))),
    }
}

impl Replayer {
    /// Runs the whole timeline, leaves snapshots on the way, and says where it fails.
    fn survey(&mut self, finding: &Finding, path: &Path) -> Result<Point, Halt> {
        for index in 1..MILESTONES {
            let point = Point::at(finding.before_failure_ns() / MILESTONES * index);
            self.snapshots.reach(&mut self.root, &self.timeline, point)?;
        }
        let mut worker = self.worker_at(Point::at(finding.before_failure_ns()))?;
        worker.run(Goal::END)?;
        let outcome = worker.outcome()?;
        finding.require_same(path, &outcome)?;
        self.end_ns = outcome.simulated_ns;
        worker
            .look(Look::FailedAt(finding.property.name.clone(), finding.property.sighting.time_ns))
    }

    fn worker_at(&mut self, point: Point) -> Result<Worker, Halt> {
        self.snapshots.take(&mut self.root, &self.timeline, point)
    }

    fn scan(
        &mut self,
        target: Target,
        range: Range<Position>,
        direction: Direction,
        stops: &Stops,
    ) -> Result<Option<(Hit, Worker)>, Halt> {
        let (mut worker, Stops { steps, breakpoints, watches, read_watches }) =
            (self.worker_at(range.start.point)?, stops.clone());
        let scan = Scan { target, range, direction, steps, breakpoints, watches, read_watches };
        Ok(worker.look::<Option<Hit>>(Look::Scan(scan.into()))?.map(|hit| (hit, worker)))
    }

    fn first(
        &mut self,
        target: Target,
        range: Range<Position>,
        stops: &Stops,
    ) -> Result<Option<(Hit, Worker)>, Halt> {
        self.scan(target, range, Forward, stops)
    }

    fn last(
        &mut self,
        target: Target,
        before: Position,
        stops: &Stops,
    ) -> Result<Option<Hit>, Halt> {
        let (mut range, mut stretch_ns) = (before.point.into()..before, STRETCH_NS_MIN);
        while range.end > Position::default() {
            if !range.is_empty()
                && let Some((hit, _)) = self.scan(target, range.clone(), Backward, stops)?
            {
                return Ok(Some(hit));
            }
            range =
                Point::at(range.start.point.time_ns.saturating_sub(stretch_ns)).into()..range.start;
            stretch_ns = stretch_ns.saturating_mul(STRETCH_FACTOR);
        }
        Ok(None)
    }

    fn view(&mut self, hit: Hit) -> Result<Worker, Halt> {
        match self.first(hit.target, hit.position..hit.position, &Stops::NONE)? {
            Some((again, worker)) if again.position == hit.position => Ok(worker),
            _ => Err(SearchError::Internal(
                "a replay missed an instruction; this is a bug in Elsewhen".into(),
            )
            .into()),
        }
    }
}
