//! The processor, as a kernel uses it.

use std::collections::BTreeSet;
use std::io;

use crate::cache::{Cache, Coverage};
use crate::context::flags;
use crate::host::{FaultCatcher, raise_descriptor_limit};
use crate::run::Run;
use crate::shake::Shake;
use crate::{
    Addressing, Context, Exhausted, Memory, MemoryAccess, Ran, UnsupportedHost, check_host,
};

#[derive(Clone, Copy, Debug, Default)]
pub struct Tuning {
    /// A seed for flushing translations and varying their length at random. No result changes.
    pub shake: Option<u64>,
    /// Keeps the edges that guests take, for [`Cpu::take_edges`].
    pub coverage: bool,
    /// The least that every process gets. No result changes, unless a pointer is wild.
    pub addressing: Addressing,
}

#[derive(Debug, thiserror::Error)]
pub enum CpuError {
    #[error(transparent)]
    Unsupported(#[from] UnsupportedHost),
    #[error("this process already has a simulated processor")]
    Busy,
    #[error("cannot map writable, executable memory for translated code: {0}")]
    CodeMemory(#[source] io::Error),
    #[error("cannot set up a signal stack: {0}")]
    SignalStack(#[source] io::Error),
}

/// The translator's own work. It depends on earlier timelines, so it must not reach a digest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Statistics {
    /// Blocks translated.
    pub blocks: u64,
    pub flushes: u64,
    /// Switches into translated code.
    pub entries: u64,
}

/// The translator. A host process has one at a time, on one thread.
pub struct Cpu {
    cache: Cache,
    addressing: Addressing,
    accesses: Vec<MemoryAccess>,
    /// The instructions since the accesses were last forgotten.
    offset: u64,
    /// The time-stamp counter, but for the ticks of `rep` instructions.
    ticks: u64,
    _catcher: FaultCatcher,
}

impl Cpu {
    /// # Safety
    /// [`Self::run`] executes guests' code in this process, and relies on two promises for as long
    /// as the `Cpu` lives:
    /// - Any signal handler that is installed from now on uses `SA_ONSTACK`, since `rsp` holds a
    ///   guest's address while it runs.
    /// - The guests are trusted as code linked into this process would be. With fast
    ///   addressing, a pointer that misses its window by over 32 GiB can reach any host memory.
    pub unsafe fn new(tuning: Tuning) -> Result<Self, CpuError> {
        check_host()?;
        let cache = Cache::new(Shake::new(tuning.shake), tuning.coverage).map_err(|error| {
            match error.kind() {
                io::ErrorKind::AlreadyExists => CpuError::Busy,
                _ => CpuError::CodeMemory(error),
            }
        })?;
        raise_descriptor_limit();
        let _catcher = FaultCatcher::new().map_err(CpuError::SignalStack)?;
        Ok(Self {
            cache,
            addressing: tuning.addressing,
            accesses: Vec::new(),
            offset: 0,
            ticks: 0,
            _catcher,
        })
    }

    /// Sets the time-stamp counter, which then goes on with each instruction of each run. With
    /// none, `rdtsc` ends a run.
    #[inline]
    pub fn set_clock(&mut self, ticks: Option<u64>) {
        let control = self.cache.arena.control();
        (control.has_clock, control.string_bytes) = (ticks.is_some().into(), 0);
        self.ticks = ticks.unwrap_or(0);
    }

    /// Each process is placed anew when it next runs, which copies its pages.
    pub fn set_addressing(&mut self, addressing: Addressing) {
        self.addressing = addressing;
    }

    /// With [`Addressing::Observed`], the accesses of the last run, in order.
    pub fn accesses(&self) -> &[MemoryAccess] {
        &self.accesses
    }

    pub fn statistics(&self) -> Statistics {
        self.cache.statistics
    }

    /// Call it before a new timeline, whose bytecodes will lie at other addresses.
    pub fn forget_bytecodes(&mut self) {
        self.cache.arena.forget_fetches();
    }

    /// Starts a new timeline or branch, in which rare edges show again.
    pub fn next_epoch(&mut self) {
        self.cache.coverage.iter_mut().for_each(Coverage::next_epoch);
        self.cache.epoch_start = self.cache.instructions;
    }

    /// The edges taken since the last call that are new to this host process, or rare and new to
    /// this epoch. All processes name an edge alike.
    #[inline]
    pub fn take_edges(&mut self) -> Option<Vec<u64>> {
        let fresh = &mut self.cache.coverage.as_mut()?.fresh;
        (!fresh.is_empty()).then(|| std::mem::take(fresh))
    }

    pub fn breakpoints(&self) -> &BTreeSet<u64> {
        &self.cache.breakpoints
    }

    /// A run of more than one instruction stops short before each of these, in any process.
    pub fn set_breakpoints(&mut self, addresses: &BTreeSet<u64>) {
        if self.cache.breakpoints != *addresses {
            self.cache.breakpoints.clone_from(addresses);
            self.cache.flush();
        }
    }

    /// Runs a thread until it has completed `budget` instructions or needs the kernel.
    pub fn run<L: Clone + PartialEq>(
        &mut self,
        context: &mut Context,
        memory: &mut Memory<L>,
        budget: u64,
    ) -> Result<Ran, Exhausted> {
        self.forget_accesses();
        self.run_on(context, memory, budget)
    }

    pub fn forget_accesses(&mut self) {
        self.accesses.clear();
        self.offset = 0;
    }

    /// As [`run`](Self::run), but it adds to the accesses so far.
    #[inline]
    pub fn run_on<L: Clone + PartialEq>(
        &mut self,
        context: &mut Context,
        memory: &mut Memory<L>,
        budget: u64,
    ) -> Result<Ran, Exhausted> {
        context.rflags = flags::sanitized(context.rflags);
        memory.prepare(self.addressing)?;
        let Self { cache, accesses, .. } = self;
        cache.activate(memory);
        let earlier_bytes = cache.arena.control().string_bytes;
        let (exit, instructions) =
            Run::new(cache, context, memory, accesses, budget, (self.ticks, self.offset))
                .finish()?;
        self.offset += instructions;
        self.ticks = self.ticks.wrapping_add(instructions);
        Ok(Ran {
            instructions,
            string_bytes: self.cache.arena.control().string_bytes - earlier_bytes,
            exit,
        })
    }
}
