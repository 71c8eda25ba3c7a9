//! Walks a block, and tracks how the host's registers differ from the guest's on the way.

use iced_x86::{Instruction, InstructionInfoFactory, Register};

use super::assembler::{JRCXZ, JUMP_SHORT, spill_slot, sum, variable};
use super::block::Step;
use super::classify::{Class, names};
use super::counting::{COUNTER, Check, MARGIN_MAX};
use super::lookup::{Held, SHIFT};
use super::undefined::counts_in_cl;
use super::{
    Assembler, Block, Entry, Mode, NO_OPERATION, Place, Site, SiteKind, Stub, StubKind, Tables,
    stub_address,
};
use crate::Addressing;
use crate::host::slot;

pub(crate) struct Emitter<'a> {
    pub(super) code: &'a mut Assembler,
    pub(super) tables: &'a mut Tables,
    sites: &'a mut Vec<Site>,
    pub(super) block: &'a Block<'a>,
    pub(super) image: u32,
    pub(super) mode: Mode,
    pub(super) place: Place,
    /// The margin on entry until the check is planned, and from then on that of the edges.
    pub(super) margin: u8,
    pub(super) addressing: Addressing,
    pub(super) held: Held,
    /// Only wide code needs one.
    pub(super) factory: Option<InstructionInfoFactory>,
    x87_checked: bool,
    /// The step whose address counts as coverage.
    fetch: Option<usize>,
}

pub(super) const fn bit(register: Register) -> u16 {
    1 << (register as u32 - Register::RAX as u32)
}

impl<'a> Emitter<'a> {
    pub fn new(
        code: &'a mut Assembler,
        tables: &'a mut Tables,
        sites: &'a mut Vec<Site>,
        block: &'a Block<'a>,
        image: u32,
        mode: Mode,
        margin: u8,
    ) -> Self {
        let addressing = block.addressing;
        let place = Place::settled(block.steps[0].instruction.ip(), addressing);
        let (held, factory, x87_checked) = (Held::Nothing, None, false);
        Self {
            code,
            tables,
            sites,
            block,
            image,
            mode,
            place,
            margin,
            addressing,
            held,
            factory,
            x87_checked,
            fetch: None,
        }
    }

    pub fn cover_bytecodes(&mut self) {
        self.fetch = self.block.fetch();
    }

    /// Starts the block with an open door, and gives the stub that it leads to when shut.
    pub fn door(&mut self, number: u32) -> u32 {
        self.code.raw(&NO_OPERATION);
        self.stub(StubKind::Door(number))
    }

    /// Emits the block. Calls `on_entry` with each guest address at which it can be entered.
    pub fn emit(mut self, mut on_entry: impl FnMut(u64, Entry)) {
        let steps = &self.block.steps;
        let check = self.plan_check();
        let (margin, margin_after) = match check {
            Check::Deferred => (self.margin, self.margin - steps.len() as u8),
            _ => (0, MARGIN_MAX),
        };
        self.margin = margin_after;
        for (index, step) in steps.iter().enumerate() {
            self.place.rip = step.instruction.ip();
            if index == 0 || self.mode == Mode::Careful {
                self.settle();
                (self.held, self.x87_checked) = (Held::Nothing, false);
                let rest_of_block = if index == 0 { 0 } else { (steps.len() - index) as u8 };
                let host = self.code.here();
                on_entry(self.place.rip, Entry { host, margin, rest_of_block, has_landing: false });
            }
            if index == 0 && self.block.changing {
                self.check_source();
            }
            match check {
                Check::EachStep => self.count_one(),
                Check::Deferred if index == 0 => self.count_without_check(),
                Check::AtStart if index == 0 => self.count_keeping_flags(),
                Check::Before(chosen) if index == chosen => self.count_before(step),
                _ => {}
            }
            if self.fetch == Some(index) {
                self.leave_if_not_fetched(&step.instruction);
            }
            if self.addressing == Addressing::Observed && step.instruction.is_call_near() {
                self.record_call(step.instruction.ip());
            }
            self.step(step, check);
            self.place.refund -= 1;
            if step.undefined != 0 {
                self.place.rip = step.instruction.next_ip();
                let (flags, by_count) = (step.undefined as u16, counts_in_cl(&step.instruction));
                self.leave_through(StubKind::Undefined { flags, by_count });
            }
        }
        if steps.last().is_some_and(|last| !last.leaves()) {
            self.settle();
            self.jump_along_edge(None, self.block.next);
        }
    }

    fn step(&mut self, step: &Step, check: Check) {
        let instruction = &step.instruction;
        match step.class {
            Class::Nop | Class::Jump => {}
            Class::Plain => self.plain(step),
            Class::X87 => {
                self.require_x87();
                self.plain(step);
            }
            Class::Push => self.push(instruction),
            Class::Pop => self.pop(instruction),
            Class::Leave => self.leave(),
            Class::String => self.string(instruction),
            Class::Call => self.push_constant(instruction.next_ip()),
            Class::Conditional => self.conditional(instruction),
            Class::CountedConditional => self.counted_conditional(instruction),
            Class::IndirectJump | Class::IndirectCall | Class::Return => self.indirect(step, check),
            Class::Syscall => {
                self.leave_through(StubKind::Syscall { len: instruction.len() as u8 })
            }
            Class::Timestamp => self.timestamp(instruction),
            Class::Emulated => self.leave_to_emulate(instruction),
        }
    }

    pub(super) fn emulation_stub(&mut self, instruction: &Instruction) -> u32 {
        self.tables.emulated.push(*instruction);
        self.stub(StubKind::Emulate { index: self.tables.emulated.len() as u32 - 1 })
    }

    pub(super) fn leave_to_emulate(&mut self, instruction: &Instruction) {
        let stub = self.emulation_stub(instruction);
        self.code.jump(stub);
    }

    fn require_x87(&mut self) {
        if std::mem::replace(&mut self.x87_checked, true) {
            return;
        }
        self.spill(Register::RCX);
        self.code.load(Register::RCX, variable(slot!(x87_loaded)));
        let absent = self.code.forward(JRCXZ);
        let loaded = self.code.forward(JUMP_SHORT);
        self.code.arrive(absent);
        self.leave_through(StubKind::NeedsX87);
        self.code.arrive(loaded);
        self.restore(Register::RCX);
    }

    /// Notes that the next host instruction can fault.
    pub(super) fn site(&mut self, kind: SiteKind) {
        self.sites.push(Site { host: self.code.here(), kind, place: self.place });
    }

    /// The address of a new stub for the present place.
    pub(super) fn stub(&mut self, kind: StubKind) -> u32 {
        self.tables.stubs.push(Stub { kind, place: self.place });
        stub_address(self.tables.stubs.len() as u32 - 1)
    }

    pub(super) fn leave_through(&mut self, kind: StubKind) {
        let stub = self.stub(kind);
        self.code.jump(stub);
    }

    /// Frees a host register.
    pub(super) fn spill(&mut self, register: Register) {
        self.code.store(spill_slot(register), register);
        self.place.spilled |= bit(register);
        self.forget_shift_of(register);
    }

    pub(super) fn restore(&mut self, register: Register) {
        self.code.load(register, spill_slot(register));
        self.place.spilled &= !bit(register);
        self.forget_shift_of(register);
    }

    /// Follows a change to a host register.
    pub(super) fn forget_shift_of(&mut self, register: Register) {
        if register == SHIFT || self.held == Held::ShiftOf(register) {
            self.held = Held::Nothing;
        }
    }

    /// Gives the registers that `instruction` names their guest values.
    pub(super) fn prepare_registers(&mut self, instruction: &Instruction) {
        if self.place.stack_offset != 0 && names(instruction, Register::RSP) {
            self.settle_stack();
        }
        if names(instruction, COUNTER) {
            self.lend_counter();
        }
        if self.place.spilled & bit(SHIFT) != 0 && names(instruction, SHIFT) {
            self.restore(SHIFT);
        }
    }

    fn lend_counter(&mut self) {
        if self.place.spilled & bit(COUNTER) != 0 {
            self.code.store(variable(slot!(counter)), COUNTER);
            self.restore(COUNTER);
        }
    }

    pub(super) fn reclaim_counter(&mut self) {
        if self.place.spilled & bit(COUNTER) == 0 {
            self.spill(COUNTER);
            self.code.load(COUNTER, variable(slot!(counter)));
        }
    }

    pub(super) fn settle_stack(&mut self) {
        let offset = std::mem::take(&mut self.place.stack_offset);
        if offset != 0 {
            self.code.lea(Register::RSP, sum(Register::RSP, offset.into()));
        }
    }

    /// Brings the registers into the state that every block starts from.
    pub(super) fn settle(&mut self) {
        self.settle_stack();
        self.reclaim_counter();
        if self.is_wide() && self.place.spilled & bit(SHIFT) == 0 {
            self.take_r10();
        }
    }
}
