//! Stops a process at any of its instructions, for a debugger. A thread's step is only cut into
//! pieces, so the timeline stays the same. A kernel that has stopped there cannot go on.

use std::cell::RefCell;
use std::ops::Range;

use elsewhen_cpu::{Context, Cpu, Exit, MemoryAccess, Ran};

use super::scan::{Direction, Hit, Position, Reason, Scan, Steps, Target};
use crate::api::point::Point;
use crate::base::id::{NodeId, Pid};
use crate::base::stop::*;
use crate::memory::space::AddressSpace;
use crate::sites::Stops;

/// The thread whose step is in hand.
pub struct Subject<'a> {
    pub node: NodeId,
    pub pid: Pid,
    pub tid: Pid,
    pub space: &'a RefCell<AddressSpace>,
}

pub struct Probe {
    scan: Scan,
    /// Where the step in hand started.
    pub point: Point,
    pub hit: Option<Hit>,
    /// The watched bytes as they last were.
    values: Option<Vec<Option<Vec<u8>>>>,
    /// The watch that the latest instruction has read.
    read: Option<u64>,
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
            read: None,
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

    /// What has happened to the watches since the last call.
    fn touched(&mut self, space: &AddressSpace) -> Option<Reason> {
        self.changed(space).map(Reason::Changed).or(self.read.take().map(Reason::Read))
    }

    fn note_reads(&mut self, accesses: &[MemoryAccess]) {
        let is_read = |watch: &&Range<u64>| {
            let mut reads = accesses.iter().filter(|it| !it.writes || it.is_atomic);
            reads.any(|it| it.address < watch.end && watch.start < it.address + it.len)
        };
        self.read = self.scan.read_watches.iter().find(is_read).map(|it| it.start);
    }

    /// Going backward, a change is a hit where it was made.
    fn blame_last(&mut self, space: &AddressSpace) {
        if !self.is_forward()
            && let (Some(reason), Some(last)) = (self.touched(space), self.last)
            && self.counts(last.tid)
        {
            self.hit = Some(Hit { reason, ..last });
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
            && let (Some(reason), Some(last)) = (self.touched(space), self.last)
            && self.counts(last.tid)
        {
            self.score(Hit { reason, tid: last.tid, ..here })?;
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

    /// `None` unless this process is being scanned.
    fn place(&self, subject: &Subject, offset: u64) -> Option<Hit> {
        let (wanted, space) = (self.scan.target, subject.space.borrow().id);
        let fits = wanted.node == subject.node.0
            && wanted.pid.is_none_or(|pid| pid == subject.pid)
            && wanted.space.is_none_or(|wanted| wanted == space);
        let target = Target { node: wanted.node, pid: Some(subject.pid), space: Some(space) };
        let position = Position { point: self.point, offset };
        fits.then_some(Hit { position, target, tid: subject.tid, reason: Reason::Arrived })
    }

    /// Has the effect of one [`Cpu::run`].
    #[cold]
    pub fn run(
        &mut self,
        cpu: &mut Cpu,
        subject: &Subject,
        context: &mut Context,
        (budget, stops): (u64, &Stops),
    ) -> Outcome<Ran> {
        let (mut all, space) =
            (Ran { instructions: 0, string_bytes: 0, exit: Exit::Budget }, subject.space);
        while all.instructions < budget && all.exit == Exit::Budget {
            let (here, rip) = (self.place(subject, all.instructions), context.rip);
            let mut piece =
                stops.allowance(cpu, rip, all.instructions).min(budget - all.instructions);
            if piece == 0 {
                break;
            }
            let mut space = space.borrow_mut();
            if let Some(here) = here {
                piece = piece.min(self.arrive(here, Some(rip), &space)?);
                if space.memory.take_trip() {
                    piece = 1;
                } else if self.scan.range.contains(&here.position) {
                    self.scan.watches.iter().try_for_each(|it| space.memory.guard(it.clone()))?;
                }
            } else if space.memory.take_trip() {
                piece = 1;
            }
            // An access does not say how far into a run it came.
            let seeks_reads = !self.scan.read_watches.is_empty()
                && here.is_some_and(|it| self.scan.range.contains(&it.position));
            let piece = if seeks_reads || self.scan.breakpoints.contains(&rip) { 1 } else { piece };
            let ran = cpu.run(context, &mut space.memory, piece)?;
            if seeks_reads {
                self.note_reads(cpu.accesses());
            }
            let attempted = ran.instructions + u64::from(matches!(ran.exit, Exit::Fault(_)));
            if let Some(mut last) = here.filter(|_| attempted > 0) {
                last.position.offset += attempted - 1;
                self.leave(last, true);
                self.blame_last(&space);
            }
            all = all.followed_by(ran);
        }
        Ok(all)
    }

    /// A system call that has waited is about to go on, and may write to watched bytes.
    #[cold]
    pub fn resume_call(&mut self, subject: &Subject) -> Outcome<()> {
        let Some(here) = self.place(subject, 0) else { return Ok(()) };
        self.arrive(here, None, &subject.space.borrow())?;
        self.leave(here, false);
        Ok(())
    }

    #[cold]
    pub fn end_step(&mut self, subject: &Subject) {
        if self.place(subject, 0).is_some() {
            self.blame_last(&subject.space.borrow());
        }
    }

    /// A crash comes after all the instructions of its step.
    pub fn crash(&mut self, subject: &Subject, signal: u8) -> Outcome<()> {
        let Some(here) = self.place(subject, u64::MAX) else { return Ok(()) };
        let is_hit = match self.is_forward() {
            true => here.position > self.scan.range.start || self.scan.range.is_empty(),
            false => self.scan.range.contains(&here.position),
        };
        if is_hit { self.score(Hit { reason: Reason::Crashed(signal), ..here }) } else { Ok(()) }
    }
}
