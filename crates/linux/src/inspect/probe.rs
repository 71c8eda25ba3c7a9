//! Stops a process at any of its instructions, for a debugger. A thread's step is only cut into
//! pieces, so the timeline stays the same. A kernel that has stopped there cannot go on.

use std::collections::BTreeSet;
use std::ops::Range;

use elsewhen_cpu::{Cpu, Exit, Ran};
use serde::{Deserialize, Serialize};

use crate::memory::AddressSpace;
use crate::stop::*;
use crate::task::Task;
use crate::{Pid, Point};

/// Just before an instruction: the step that starts at `point` has run `offset` of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    pub point: Point,
    pub offset: u64,
}

impl From<Point> for Position {
    fn from(point: Point) -> Self {
        Self { point, offset: 0 }
    }
}

/// The processes of a node that fit. An address space outlasts neither `exec` nor a restart.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Target {
    pub node: usize,
    pub pid: Option<Pid>,
    pub space: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Direction {
    /// Stops at the first hit, or else at the end of the range.
    Forward,
    /// Runs through the range, and gives its last hit.
    Backward,
}

/// Whose every instruction is a hit.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Steps {
    Nobody,
    /// Other threads then have no hits.
    Thread(Pid),
    Anybody,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scan {
    pub target: Target,
    pub range: Range<Position>,
    pub direction: Direction,
    pub steps: Steps,
    pub breakpoints: BTreeSet<u64>,
    /// A change in these bytes is a hit: going forward just after it, and backward just before.
    pub watches: Vec<Range<u64>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hit {
    pub position: Position,
    /// It fits only the process that was hit.
    pub target: Target,
    pub tid: Pid,
    pub reason: Reason,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Reason {
    Arrived,
    Breakpoint,
    /// The address of the watch.
    Changed(u64),
    /// It is about to die of this signal.
    Crashed(u8),
}

pub struct Probe {
    scan: Scan,
    /// Where the step in hand started.
    pub point: Point,
    pub hit: Option<Hit>,
    /// The watched bytes as they last were.
    values: Option<Vec<Option<Vec<u8>>>>,
    /// The latest instruction or system call in the range.
    last: Option<Hit>,
    has_stepped: bool,
}

impl Probe {
    pub fn new(scan: Scan) -> Self {
        Self {
            scan,
            point: Point::default(),
            hit: None,
            values: None,
            last: None,
            has_stepped: false,
        }
    }

    fn is_forward(&self) -> bool {
        self.scan.direction == Direction::Forward
    }

    fn counts(&self, tid: Pid) -> bool {
        !matches!(self.scan.steps, Steps::Thread(only) if only != tid)
    }

    fn score(&mut self, hit: Hit) -> Outcome<()> {
        self.hit = Some(hit);
        require(!self.is_forward(), Stop::Host("a debugger has stopped the timeline".into()))
    }

    /// The address of a watch whose bytes have changed since the last call.
    fn changed(&mut self, space: &AddressSpace) -> Option<u64> {
        let read = |range: &Range<u64>| {
            let mut bytes = vec![0; (range.end - range.start) as usize];
            space.memory.read(range.start, &mut bytes).ok().map(|()| bytes)
        };
        let old = self.values.replace(self.scan.watches.iter().map(read).collect())?;
        let index =
            old.iter().zip(self.values.iter().flatten()).position(|(old, new)| old != new)?;
        Some(self.scan.watches[index].start)
    }

    /// Going backward, a change is a hit where it was made.
    fn blame_last(&mut self, space: &AddressSpace) {
        if !self.is_forward()
            && let (Some(address), Some(last)) = (self.changed(space), self.last)
            && self.counts(last.tid)
        {
            self.hit = Some(Hit { reason: Reason::Changed(address), ..last });
        }
    }

    /// Before an instruction at `rip`, or before a system call goes on. Returns how many
    /// instructions may run before the next call.
    fn arrive(&mut self, here: Hit, rip: Option<u64>, space: &AddressSpace) -> Outcome {
        let Range { start, end } = self.scan.range;
        let distance = |to: Position| match to.point == here.position.point {
            true => to.offset - here.position.offset,
            false => u64::MAX,
        };
        if here.position < start {
            return Ok(distance(start));
        }
        self.blame_last(space);
        if self.is_forward()
            && let (Some(address), Some(last)) = (self.changed(space), self.last)
            && self.counts(last.tid)
        {
            self.score(Hit { reason: Reason::Changed(address), tid: last.tid, ..here })?;
        }
        if here.position >= end {
            self.last = None;
            return if self.is_forward() { self.score(here).map(|()| 0) } else { Ok(u64::MAX) };
        }
        let Some(rip) = rip.filter(|_| self.counts(here.tid)) else { return Ok(distance(end)) };
        let is_stepping = self.scan.steps != Steps::Nobody;
        if self.is_forward() && is_stepping {
            let is_done = self.has_stepped || self.scan.steps == Steps::Anybody;
            return if is_done { self.score(here).map(|()| 0) } else { Ok(1) };
        }
        if self.scan.breakpoints.contains(&rip) && (here.position > start || !self.is_forward()) {
            self.score(Hit { reason: Reason::Breakpoint, ..here })?;
        }
        Ok(distance(end))
    }

    /// After the instruction or the system call at `last`.
    fn leave(&mut self, last: Hit, is_instruction: bool) {
        if !self.scan.range.contains(&last.position) {
            return;
        }
        self.last = Some(last);
        if is_instruction && self.scan.steps != Steps::Nobody && self.counts(last.tid) {
            self.has_stepped = true;
            self.hit = Some(last).filter(|_| !self.is_forward());
        }
    }
}

impl Task<'_, '_> {
    fn probe(&mut self) -> &mut Probe {
        self.cluster.probe.as_mut().expect("the caller has checked")
    }

    /// `None` unless this process is being scanned.
    fn place(&self, offset: u64) -> Option<Hit> {
        let Probe { scan: Scan { target: wanted, .. }, point, .. } =
            self.cluster.probe.as_deref()?;
        let target = Target {
            node: self.node.id.0,
            pid: Some(self.pid),
            space: Some(self.space.borrow().id),
        };
        let fits = target
            == Target {
                pid: wanted.pid.or(target.pid),
                space: wanted.space.or(target.space),
                ..*wanted
            };
        let position = Position { point: *point, offset };
        fits.then_some(Hit { position, target, tid: self.tid, reason: Reason::Arrived })
    }

    /// Has the effect of one [`Cpu::run`].
    #[cold]
    pub fn run_probed(&mut self, cpu: &mut Cpu, budget: u64) -> Outcome<Ran> {
        let (mut all, space) =
            (Ran { instructions: 0, string_bytes: 0, exit: Exit::Budget }, self.space.clone());
        while all.instructions < budget && all.exit == Exit::Budget {
            let (here, rip) = (self.place(all.instructions), self.thread().context.rip);
            let (mut piece, mut space) = (budget - all.instructions, space.borrow_mut());
            let probe = self.probe();
            if let Some(here) = here {
                piece = piece.min(probe.arrive(here, Some(rip), &space)?);
                if space.memory.take_trip() {
                    piece = 1;
                } else if probe.scan.range.contains(&here.position) {
                    probe.scan.watches.iter().try_for_each(|it| space.memory.guard(it.clone()))?;
                }
            } else if space.memory.take_trip() {
                piece = 1;
            }
            let piece = if probe.scan.breakpoints.contains(&rip) { 1 } else { piece };
            let ran = cpu.run(&mut self.thread_mut().context, &mut space.memory, piece);
            let attempted = ran.instructions + u64::from(matches!(ran.exit, Exit::Fault(_)));
            if let Some(mut last) = here.filter(|_| attempted > 0) {
                last.position.offset += attempted - 1;
                self.probe().leave(last, true);
                self.probe().blame_last(&space);
            }
            all = Ran {
                instructions: all.instructions + ran.instructions,
                string_bytes: all.string_bytes + ran.string_bytes,
                exit: ran.exit,
            };
        }
        Ok(all)
    }

    /// A system call that has waited is about to go on, and may write to watched bytes.
    #[cold]
    pub fn probe_resumed_call(&mut self) -> Outcome<()> {
        let (Some(here), space) = (self.place(0), self.space.clone()) else { return Ok(()) };
        self.probe().arrive(here, None, &space.borrow())?;
        self.probe().leave(here, false);
        Ok(())
    }

    #[cold]
    pub fn probe_end_of_step(&mut self) {
        if let (Some(_), space) = (self.place(0), self.space.clone()) {
            self.probe().blame_last(&space.borrow());
        }
    }

    /// A crash comes after all the instructions of its step.
    pub fn probe_crash(&mut self, signal: u8) -> Outcome<()> {
        let Some(here) = self.place(u64::MAX) else { return Ok(()) };
        let probe = self.probe();
        let is_hit = match probe.is_forward() {
            true => here.position > probe.scan.range.start || probe.scan.range.is_empty(),
            false => probe.scan.range.contains(&here.position),
        };
        if is_hit { probe.score(Hit { reason: Reason::Crashed(signal), ..here }) } else { Ok(()) }
    }
}
