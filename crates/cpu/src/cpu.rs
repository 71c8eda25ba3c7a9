//! Runs threads: finds code, enters it, and deals with the reason it left.

use std::collections::BTreeSet;
use std::io;

use crate::cache::{Arrival, Cache};
use crate::context::flags;
use crate::emulate::{Emulator, take_back_element};
use crate::host::{FAULTED, FaultCatcher, raise_descriptor_limit};
use crate::shake::Shake;
use crate::translate::{Mode, Place, SiteKind, StubKind, decode_one};
use crate::{Context, Exit, Fault, Memory, Ran, UnsupportedHost, check_host, faults};

const RCX: usize = 1;
const R11: usize = 11;

#[derive(Clone, Copy, Debug, Default)]
pub struct Tuning {
    /// A seed for flushing translations and varying their length at random. No result changes.
    pub shake: Option<u64>,
    /// Keeps the edges that guests take, for [`Cpu::take_edges`].
    pub coverage: bool,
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
    _catcher: FaultCatcher,
}

impl Cpu {
    /// # Safety
    /// [`Self::run`] executes guests' code in this process, and relies on two promises for as long
    /// as the `Cpu` lives:
    /// - Any signal handler that is installed from now on uses `SA_ONSTACK`, since `rsp` holds a
    ///   guest's address while it runs.
    /// - The guests are trusted as code linked into this process would be. Guards catch a pointer
    ///   that misses its window by up to 32 GiB, but a wilder one can reach any host memory.
    pub unsafe fn new(tuning: Tuning) -> Result<Self, CpuError> {
        check_host()?;
        let cache = Cache::new(Shake::new(tuning.shake), tuning.coverage).map_err(|error| {
            match error.kind() {
                io::ErrorKind::AlreadyExists => CpuError::Busy,
                _ => CpuError::CodeMemory(error),
            }
        })?;
        raise_descriptor_limit();
        Ok(Self { cache, _catcher: FaultCatcher::new().map_err(CpuError::SignalStack)? })
    }

    pub fn statistics(&self) -> Statistics {
        self.cache.statistics
    }

    /// Starts a new timeline or branch, in which rare edges show again.
    pub fn next_epoch(&mut self) {
        self.cache.coverage.iter_mut().for_each(|coverage| coverage.epoch += 1);
        self.cache.epoch_start = self.cache.instructions;
    }

    /// The edges taken since the last call that are new to this host process, or rare and new to
    /// this epoch. Each is named by its file and its place there, so all processes name it alike.
    #[inline]
    pub fn take_edges(&mut self) -> Option<Vec<u64>> {
        let fresh = &mut self.cache.coverage.as_mut()?.fresh;
        (!fresh.is_empty()).then(|| std::mem::take(fresh))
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
    ) -> Ran {
        context.rflags = flags::sanitized(context.rflags);
        let cache = &mut self.cache;
        cache.activate(memory);
        cache.arena.control().string_bytes = 0;
        let mut run =
            Run { cache, context, memory, left: budget, arrival: Arrival::Plain, with_x87: false };
        let is_debugged = !run.cache.breakpoints.is_empty() || run.memory.has_guards();
        let exit = loop {
            if is_debugged && budget > 1 && run.must_stop_short() {
                break Exit::Budget;
            }
            match run.advance() {
                Ok(None) => {}
                Ok(Some(exit)) => break exit,
                Err(fault) => break Exit::Fault(fault),
            }
        };
        let instructions = budget - run.left;
        Ran { instructions, string_bytes: self.cache.arena.control().string_bytes, exit }
    }
}

/// One call of [`Cpu::run`].
struct Run<'a, L> {
    cache: &'a mut Cache,
    context: &'a mut Context,
    memory: &'a mut Memory<L>,
    /// What remains of the budget.
    left: u64,
    arrival: Arrival,
    with_x87: bool,
}

impl<L: Clone + PartialEq> Run<'_, L> {
    #[cold]
    fn must_stop_short(&self) -> bool {
        self.memory.is_tripped() || self.cache.breakpoints.contains(&self.context.rip)
    }

    /// Enters translated code once.
    #[inline]
    fn advance(&mut self) -> Result<Option<Exit>, Fault> {
        if self.left == 0 {
            return Ok(Some(Exit::Budget));
        }
        let arrival = std::mem::replace(&mut self.arrival, Arrival::Plain);
        let (entry, mode, allowed) =
            self.cache.find(self.memory, self.context.rip, self.left, arrival)?;
        self.cache.statistics.entries += 1;
        self.cache.arena.control().spills[R11] = self.context.r11;
        self.context.r11 = mode.counter(allowed);
        let with_x87 = std::mem::take(&mut self.with_x87);
        // SAFETY: `find` gave the entry, `run` selected the window of the memory that we borrow,
        // and the `Cpu`, which cannot leave its thread, holds a catcher.
        let number = unsafe { self.cache.arena.enter(entry, self.context, with_x87) };
        if number == FAULTED {
            return self.after_fault(mode, allowed);
        }
        let stub = self.cache.tables.stubs[number as usize];
        let indirect_target = self.context.r10;
        self.recover(stub.place, mode, allowed);
        match stub.kind {
            StubKind::Budget => {}
            StubKind::Edge(_) => self.arrival = Arrival::Edge(number),
            StubKind::Indirect => self.branch_to(indirect_target, Arrival::Indirect),
            StubKind::Unguessed(_) => self.branch_to(indirect_target, Arrival::Unguessed(number)),
            StubKind::WrongGuess(host) => {
                self.cache.stop_guessing(host);
                self.branch_to(indirect_target, Arrival::Indirect);
            }
            StubKind::Stale => self.arrival = Arrival::Stale,
            StubKind::Door(door) => self.arrival = Arrival::Door(door),
            StubKind::NeedsX87 => self.with_x87 = true,
            StubKind::Syscall { len } => {
                self.left -= 1;
                self.context.rip += u64::from(len);
                (self.context.rcx, self.context.r11) = (self.context.rip, self.context.rflags);
                return Ok(Some(Exit::Syscall));
            }
            StubKind::Emulate { index } => {
                return self.emulate(&self.cache.tables.emulated[index as usize].clone());
            }
        }
        Ok(None)
    }

    fn branch_to(&mut self, target: u64, arrival: Arrival) {
        (self.context.rip, self.arrival) = (target, arrival);
    }

    /// Turns the host's registers at `place` into the guest's, and books what was run.
    #[inline]
    fn recover(&mut self, place: Place, mode: Mode, allowed: u64) {
        let control = self.cache.arena.control();
        let counts_in_r11 = place.spilled & 1 << R11 != 0;
        let counter = if counts_in_r11 { self.context.r11 } else { control.counter };
        let mut spilled = place.spilled;
        while spilled != 0 {
            let register = spilled.trailing_zeros() as usize;
            self.context.registers_mut()[register] = control.spills[register];
            spilled &= spilled - 1;
        }
        self.context.rsp = self.context.rsp.wrapping_add_signed(place.stack_offset.into());
        self.context.rip = place.rip;
        let completed = allowed.checked_sub(mode.budget_left(counter, place.refund));
        let completed = completed.expect("translated code stays within its budget");
        self.left -= completed;
        self.cache.instructions += completed;
        self.cache.shake.note_instructions(completed);
    }

    fn emulate(&mut self, instruction: &iced_x86::Instruction) -> Result<Option<Exit>, Fault> {
        let string_bytes = &mut self.cache.arena.control().string_bytes;
        let emulator =
            Emulator { instruction, context: self.context, memory: self.memory, string_bytes };
        let exit = emulator.run()?;
        self.cache.notice_changes(self.memory);
        self.left -= 1;
        Ok(exit)
    }

    #[cold]
    fn after_fault(&mut self, mode: Mode, allowed: u64) -> Result<Option<Exit>, Fault> {
        let host = self.cache.arena.control().fault;
        let site = self.cache.site(mode, host.rip);
        self.recover(site.place, mode, allowed);
        match site.kind {
            SiteKind::Plain => {
                let stored = faults::stored_address(host, self.memory);
                if stored.is_some_and(|address| {
                    self.memory.trip(address..address.saturating_add(1))
                        | self.cache.allow_store(self.memory, address)
                }) {
                    return Ok(None);
                }
            }
            SiteKind::SourceCheck => {
                self.arrival = Arrival::Stale;
                return Ok(None);
            }
            SiteKind::String { repeated_bytes } => {
                let control = self.cache.arena.control();
                self.context.rsi = self.context.rsi.wrapping_sub(control.base);
                self.context.rdi = self.context.rdi.wrapping_sub(control.base);
                let mut elements = control.spills[RCX] - self.context.rcx;
                // The instruction may have overwritten itself.
                let instruction = decode_one(self.memory, self.context.rip).ok();
                let instruction =
                    instruction.filter(|it| it.is_string_instruction() && !it.is_privileged());
                // The flags of an unfinished `rep cmps` or `rep scas` depend on the vendor and on
                // the host's interrupts. Repeating the last comparison settles them.
                if let Some(comparison) = instruction.filter(|it| it.rflags_modified() != 0)
                    && elements > 0
                {
                    take_back_element(&comparison, self.context);
                    elements -= 1;
                }
                control.string_bytes += elements * u64::from(repeated_bytes);
                // A processor may give up some way before the bad element. Go on to exactly there.
                if let Some(instruction) = instruction {
                    return self.emulate(&instruction);
                }
            }
        }
        Err(faults::explain(host, self.context, self.memory))
    }
}
