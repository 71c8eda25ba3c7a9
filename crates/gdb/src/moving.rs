//! Breakpoints, watchpoints, and moves in both directions. The recorded schedule decides which
//! thread runs, and the recorded signals arrive whatever gdb asks.

use std::ops::Range;

use elsewhen_search::{Arrival, SearchError};
use elsewhen_world::{Direction, Hit, Pid, Reason, Steps};
use gdbstub::common::{Signal, Tid};
use gdbstub::target::TargetResult;
use gdbstub::target::ext::base::multithread::*;
use gdbstub::target::ext::base::reverse_exec::*;
use gdbstub::target::ext::breakpoints::*;

use crate::threads::to_gdb;
use crate::{Session, StopReason};

const WATCH_BYTES_MAX: u64 = 1 << 16;
const LINUX_SIGBUS: u8 = 7;

impl Session<'_> {
    pub(crate) fn travel(&mut self) -> Result<StopReason, SearchError> {
        let arrival = self.rewinder.travel(self.direction, &self.stops)?;
        self.state = self.rewinder.state()?;
        let Hit { tid, reason, .. } = self.rewinder.here();
        // The thread that wrote may have ended since.
        let tid = to_gdb(
            self.state
                .threads
                .iter()
                .find(|it| it.tid == tid)
                .unwrap_or(&self.state.threads[0])
                .tid,
        );
        if arrival == Arrival::Failure {
            (self.on_failure)();
        }
        let signal = match (arrival, reason) {
            (Arrival::Interrupted, _) => Signal::SIGINT,
            (Arrival::Edge, _) => {
                let is_end = self.direction == Direction::Forward;
                let pos = if is_end { ReplayLogPosition::End } else { ReplayLogPosition::Begin };
                return Ok(StopReason::ReplayLog { tid: Some(tid), pos });
            }
            (_, Reason::Breakpoint) => return Ok(StopReason::SwBreak(tid)),
            (_, Reason::Changed(addr)) => {
                return Ok(StopReason::Watch { tid, kind: WatchKind::Write, addr });
            }
            (_, Reason::Read(addr)) => {
                return Ok(StopReason::Watch { tid, kind: WatchKind::Read, addr });
            }
            // gdb numbers the other signals of a crash as Linux does.
            (_, Reason::Crashed(LINUX_SIGBUS)) => Signal::SIGBUS,
            (_, Reason::Crashed(signal)) => Signal(signal),
            (_, Reason::Arrived) => Signal::SIGTRAP,
        };
        Ok(StopReason::SignalWithThread { tid, signal })
    }

    fn watches_of(&mut self, kind: WatchKind) -> impl Iterator<Item = &mut Vec<Range<u64>>> {
        let writes = (kind != WatchKind::Read).then_some(&mut self.stops.watches);
        writes.into_iter().chain((kind != WatchKind::Write).then_some(&mut self.stops.read_watches))
    }

    fn aim(&mut self, direction: Direction, stepping: Option<Tid>) -> Result<(), SearchError> {
        self.direction = direction;
        self.stops.steps = stepping.map_or(Steps::Nobody, |tid| Steps::Thread(tid.get() as Pid));
        Ok(())
    }
}

impl MultiThreadResume for Session<'_> {
    fn resume(&mut self) -> Result<(), SearchError> {
        Ok(())
    }

    fn clear_resume_actions(&mut self) -> Result<(), SearchError> {
        self.aim(Direction::Forward, None)
    }

    fn set_resume_action_continue(&mut self, _: Tid, _: Option<Signal>) -> Result<(), SearchError> {
        Ok(())
    }

    fn support_single_step(&mut self) -> Option<MultiThreadSingleStepOps<'_, Self>> {
        Some(self)
    }

    fn support_scheduler_locking(&mut self) -> Option<MultiThreadSchedulerLockingOps<'_, Self>> {
        Some(self)
    }

    fn support_reverse_step(&mut self) -> Option<ReverseStepOps<'_, Tid, Self>> {
        Some(self)
    }

    fn support_reverse_cont(&mut self) -> Option<ReverseContOps<'_, Tid, Self>> {
        Some(self)
    }
}

impl MultiThreadSingleStep for Session<'_> {
    fn set_resume_action_step(&mut self, tid: Tid, _: Option<Signal>) -> Result<(), SearchError> {
        self.aim(Direction::Forward, Some(tid))
    }
}

/// gdb asks for it to step over a breakpoint. While one thread steps, no other reports a stop.
impl MultiThreadSchedulerLocking for Session<'_> {
    fn set_resume_action_scheduler_lock(&mut self) -> Result<(), SearchError> {
        Ok(())
    }
}

impl ReverseStep<Tid> for Session<'_> {
    fn reverse_step(&mut self, tid: Tid) -> Result<(), SearchError> {
        self.aim(Direction::Backward, Some(tid))
    }
}

impl ReverseCont<Tid> for Session<'_> {
    fn reverse_cont(&mut self) -> Result<(), SearchError> {
        self.aim(Direction::Backward, None)
    }
}

impl Breakpoints for Session<'_> {
    fn support_sw_breakpoint(&mut self) -> Option<SwBreakpointOps<'_, Self>> {
        Some(self)
    }

    fn support_hw_watchpoint(&mut self) -> Option<HwWatchpointOps<'_, Self>> {
        Some(self)
    }
}

impl SwBreakpoint for Session<'_> {
    fn add_sw_breakpoint(&mut self, address: u64, _: usize) -> TargetResult<bool, Self> {
        self.stops.breakpoints.insert(address);
        Ok(true)
    }

    fn remove_sw_breakpoint(&mut self, address: u64, _: usize) -> TargetResult<bool, Self> {
        Ok(self.stops.breakpoints.remove(&address))
    }
}

impl HwWatchpoint for Session<'_> {
    fn add_hw_watchpoint(
        &mut self,
        address: u64,
        len: u64,
        kind: WatchKind,
    ) -> TargetResult<bool, Self> {
        let Some(end) = address.checked_add(len).filter(|_| len <= WATCH_BYTES_MAX) else {
            return Ok(false);
        };
        self.watches_of(kind).for_each(|watches| watches.push(address..end));
        Ok(true)
    }

    fn remove_hw_watchpoint(
        &mut self,
        address: u64,
        len: u64,
        kind: WatchKind,
    ) -> TargetResult<bool, Self> {
        let remove = |watches: &mut Vec<Range<u64>>| {
            let index = watches.iter().position(|it| *it == (address..address.wrapping_add(len)));
            index.map(|index| watches.remove(index))
        };
        Ok(self.watches_of(kind).filter_map(remove).count() > 0)
    }
}
