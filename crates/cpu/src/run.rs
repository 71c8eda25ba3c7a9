//! Runs a thread: finds code, enters it, and deals with the reason it left.

use crate::cache::{Arrival, Cache};
use crate::context::flags;
use crate::emulate::{Emulator, address_part, take_back_element};
use crate::host::{FAULTED, HostFault, layout};
use crate::memory::CHUNK_BYTES;
use crate::translate::{Mode, Place, SiteKind, StubKind, decode_one};
use crate::{
    Addressing, Context, Exhausted, Exit, Fault, Memory, MemoryAccess, STRING_BYTES_PER_TICK,
    faults,
};

const RCX: usize = 1;
const R10: usize = 10;
const R11: usize = 11;
/// An instruction writes one record at most, and the last may lie past the log's end.
const OBSERVED_BUDGET_MAX: u64 =
    ((layout::LOG.end - layout::LOG.start) / layout::RECORD_BYTES - 1) as u64;

enum Trouble {
    Guest(Fault),
    Host(Exhausted),
}

impl From<Fault> for Trouble {
    fn from(fault: Fault) -> Self {
        Self::Guest(fault)
    }
}

/// One call of [`Cpu::run`](crate::Cpu::run).
pub(crate) struct Run<'a, L> {
    cache: &'a mut Cache,
    context: &'a mut Context,
    memory: &'a mut Memory<L>,
    accesses: &'a mut Vec<MemoryAccess>,
    /// What the offset of an access will have come to once the budget is spent.
    end_offset: u64,
    /// What remains of the budget.
    left: u64,
    /// What the time-stamp counter will have come to once none does.
    end_ticks: u64,
    arrival: Arrival,
    with_x87: bool,
}

impl<'a, L: Clone + PartialEq> Run<'a, L> {
    #[inline]
    pub fn new(
        cache: &'a mut Cache,
        context: &'a mut Context,
        memory: &'a mut Memory<L>,
        accesses: &'a mut Vec<MemoryAccess>,
        budget: u64,
        (ticks, offset): (u64, u64),
    ) -> Self {
        Self {
            cache,
            context,
            memory,
            accesses,
            end_offset: offset.wrapping_add(budget),
            left: budget,
            end_ticks: ticks.wrapping_add(budget),
            arrival: Arrival::Plain,
            with_x87: false,
        }
    }

    /// Also says how many instructions were completed.
    #[inline]
    pub fn finish(mut self) -> Result<(Exit, u64), Exhausted> {
        let budget = self.left;
        let is_debugged = !self.cache.breakpoints.is_empty() || self.memory.has_guards();
        let exit = loop {
            if is_debugged && budget > 1 && self.must_stop_short() {
                break Exit::Budget;
            }
            match self.advance() {
                Ok(None) => {}
                Ok(Some(exit)) => break exit,
                Err(Trouble::Guest(fault)) => break Exit::Fault(fault),
                Err(Trouble::Host(exhausted)) => return Err(exhausted),
            }
        };
        Ok((exit, budget - self.left))
    }

    #[cold]
    fn must_stop_short(&self) -> bool {
        self.memory.is_tripped() || self.cache.breakpoints.contains(&self.context.rip)
    }

    /// Enters translated code once.
    #[inline]
    fn advance(&mut self) -> Result<Option<Exit>, Trouble> {
        if self.left == 0 {
            return Ok(Some(Exit::Budget));
        }
        let arrival = std::mem::replace(&mut self.arrival, Arrival::Plain);
        let addressing = self.memory.addressing();
        let is_observed = addressing == Addressing::Observed;
        let budget = if is_observed { self.left.min(OBSERVED_BUDGET_MAX) } else { self.left };
        let (entry, mode, allowed) =
            self.cache.find(self.memory, self.context.rip, budget, arrival)?;
        if addressing != Addressing::Fast {
            let chunk = (self.context.rsp / CHUNK_BYTES) as u16;
            let shift = self.cache.arena.chunks()[usize::from(chunk)];
            self.cache.arena.select_segment(shift);
            self.cache.arena.control().spills[R10] = self.context.r10;
        }
        self.cache.statistics.entries += 1;
        self.cache.arena.control().spills[R11] = self.context.r11;
        self.context.r11 = mode.counter(allowed);
        self.cache.arena.control().clock_origin = self.ticks().wrapping_sub(self.context.r11);
        let with_x87 = std::mem::take(&mut self.with_x87);
        // SAFETY: `find` gave the entry, `run` selected the window of the memory that we borrow,
        // and the `Cpu`, which cannot leave its thread, holds a catcher.
        let number = unsafe { self.cache.arena.enter(entry, self.context, with_x87) };
        if is_observed {
            self.collect_accesses(mode, allowed);
        }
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
            StubKind::Undefined { by_count: true, .. } if self.context.rcx % 32 < 2 => {}
            StubKind::Undefined { flags, .. } => self.context.rflags &= !u64::from(flags),
            StubKind::Syscall { len } => {
                self.left -= 1;
                self.context.rip += u64::from(len);
                // Any status flag may be undefined here, and no program reads this copy of them.
                (self.context.rcx, self.context.r11) =
                    (self.context.rip, self.context.rflags & !flags::STATUS);
                return Ok(Some(Exit::Syscall));
            }
            StubKind::Fetch { index } => self.note_fetch(index),
            StubKind::Emulate { index } => {
                return self.emulate(&self.cache.tables.emulated[index as usize].clone());
            }
        }
        Ok(None)
    }

    #[cold]
    fn note_fetch(&mut self, index: u32) {
        let part = |register, lane, len| address_part(self.context, register, lane, len);
        let address = self.cache.tables.emulated[index as usize].virtual_address(1, 0, part);
        self.cache.note_fetch(self.memory, address.expect("it has only general registers"));
    }

    fn ticks(&self) -> u64 {
        self.end_ticks.wrapping_sub(self.left)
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

    fn emulate(&mut self, instruction: &iced_x86::Instruction) -> Result<Option<Exit>, Trouble> {
        let before =
            (self.memory.addressing() == Addressing::Observed).then(|| self.context.clone());
        let string_bytes = &mut self.cache.arena.control().string_bytes;
        let emulator =
            Emulator { instruction, context: self.context, memory: self.memory, string_bytes };
        let exit = emulator.run()?;
        if let Some(before) = before {
            let offset = self.end_offset.wrapping_sub(self.left);
            let accesses = MemoryAccess::emulated(instruction, &before, self.context);
            self.accesses.extend(accesses.into_iter().map(|it| MemoryAccess { offset, ..it }));
        }
        self.cache.notice_changes(self.memory);
        self.left -= 1;
        let control = self.cache.arena.control();
        if exit == Some(Exit::Timestamp { with_processor: false }) && control.has_clock != 0 {
            let ticks = control.string_bytes / STRING_BYTES_PER_TICK + self.ticks();
            (self.context.rax, self.context.rdx) = (ticks & 0xffff_ffff, ticks >> 32);
            return Ok(None);
        }
        Ok(exit)
    }

    #[cold]
    fn collect_accesses(&mut self, mode: Mode, allowed: u64) {
        let (records, planned) = (self.cache.arena.take_log().iter(), &self.cache.tables.accesses);
        let end_offset = self.end_offset.wrapping_sub(self.left) + allowed;
        self.accesses.extend(records.map(|&[address, halves]| {
            let (access, refund) = planned[halves as u32 as usize];
            let counter = (halves as i64 >> 32) as u64;
            MemoryAccess {
                address,
                offset: end_offset - mode.budget_left(counter, refund),
                ..access
            }
        }));
    }

    /// Says whether the host lacked a page that the guest has, and now has it.
    fn bring_in(&mut self, host: HostFault) -> Result<bool, Trouble> {
        let mut is_new = false;
        if self.memory.addressing() != Addressing::Fast {
            for address in faults::wanted_addresses(host, self.context, self.memory) {
                is_new |= self.memory.reach(address).map_err(Trouble::Host)?;
            }
            self.cache.activate(self.memory);
        }
        Ok(is_new)
    }

    #[cold]
    fn after_fault(&mut self, mode: Mode, allowed: u64) -> Result<Option<Exit>, Trouble> {
        let host = self.cache.arena.control().fault;
        let site = self.cache.site(mode, host.rip);
        self.recover(site.place, mode, allowed);
        match site.kind {
            SiteKind::Plain => {
                if self.bring_in(host)? {
                    return Ok(None);
                }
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
                self.context.rsi = self.context.rsi.wrapping_sub(control.source_shift);
                self.context.rdi = self.context.rdi.wrapping_sub(control.target_shift);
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
                if self.bring_in(host)? {
                    return Ok(None);
                }
                // A processor may give up some way before the bad element. Go on to exactly there.
                if let Some(instruction) = instruction {
                    return self.emulate(&instruction);
                }
            }
        }
        Err(faults::explain(host, self.context, self.memory).into())
    }
}
