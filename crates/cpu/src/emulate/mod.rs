//! Carries out the instructions that are too rare to translate, or that would show the host.

mod reciprocal;
mod scattered;
mod stack;
mod state;
mod strings;
mod transcendental;

use iced_x86::{Instruction, Mnemonic, OpKind, Register};
pub(crate) use scattered::gathered_lanes;
pub(crate) use strings::take_back_element;

use crate::context::{component, little_endian};
use crate::{Access, Context, Exit, Fault, Memory, model};

pub(crate) struct Emulator<'a, L> {
    pub instruction: &'a Instruction,
    pub context: &'a mut Context,
    pub memory: &'a mut Memory<L>,
    pub string_bytes: &'a mut u64,
}

impl<L: Clone + PartialEq> Emulator<'_, L> {
    /// Completes the instruction, or faults with the registers unchanged.
    pub fn run(mut self) -> Result<Option<Exit>, Fault> {
        use Mnemonic::*;
        let mut exit = None;
        match self.instruction.mnemonic() {
            Pause => exit = Some(Exit::Pause),
            Rdtsc => exit = Some(Exit::Timestamp { with_processor: false }),
            Rdtscp => exit = Some(Exit::Timestamp { with_processor: true }),
            Int | Int3 => {
                self.context.rip = self.instruction.next_ip();
                return Err(Fault::Breakpoint);
            }
            Cpuid => {
                let context = &mut *self.context;
                [context.rax, context.rbx, context.rcx, context.rdx] =
                    model::cpuid(context.rax as u32, context.rcx as u32, context.processors)
                        .map(u64::from);
            }
            Xgetbv if self.context.rcx as u32 != 0 => return Err(Fault::Protection),
            Xgetbv => (self.context.rax, self.context.rdx) = (component::ALL, 0),
            Push | Pushf | Pushfq => self.push()?,
            Pop | Popf | Popfq => self.pop()?,
            Enter => self.enter()?,
            Leave => self.leave_narrow()?,
            Ldmxcsr | Vldmxcsr => self.load_mxcsr()?,
            Fxsave | Fxsave64 => self.fxsave()?,
            Fxrstor | Fxrstor64 => self.fxrstor()?,
            Xsave | Xsave64 => self.xsave()?,
            Xrstor | Xrstor64 => self.xrstor()?,
            Fnstenv | Fnsave => self.store_environment()?,
            Rcpps | Rcpss | Vrcpps | Vrcpss => self.approximate(reciprocal::of_value)?,
            Rsqrtps | Rsqrtss | Vrsqrtps | Vrsqrtss => self.approximate(reciprocal::of_root)?,
            F2xm1 | Fcos | Fpatan | Fptan | Fsin | Fsincos | Fyl2x | Fyl2xp1 => {
                self.transcendental()?
            }
            Bt => self.test_bit(None)?,
            Btc => self.test_bit(Some(|word, bit| word ^ bit))?,
            Btr => self.test_bit(Some(|word, bit| word & !bit))?,
            Bts => self.test_bit(Some(|word, bit| word | bit))?,
            _ if self.instruction.is_vsib() => self.gather()?,
            _ => self.string()?,
        }
        self.context.rip = self.instruction.next_ip();
        Ok(exit)
    }

    fn address(&self, operand: u32) -> u64 {
        self.instruction
            .virtual_address(operand, 0, |register, lane, len| {
                address_part(self.context, register, lane, len)
            })
            .expect("emulated instructions address memory through general registers")
    }

    fn load(&self, address: u64, len: usize) -> Result<u64, Fault> {
        let mut bytes = [0; 8];
        self.memory.load(address, &mut bytes[..len], Access::Read)?;
        Ok(little_endian(&bytes))
    }

    fn store(&mut self, address: u64, len: usize, value: u64) -> Result<(), Fault> {
        self.memory.store(address, &value.to_le_bytes()[..len])
    }

    /// The value of an integer operand. No emulated instruction names `ah` or its like.
    fn read_operand(&self, operand: u32) -> Result<u64, Fault> {
        match self.instruction.op_kind(operand) {
            OpKind::Register => Ok(read(self.context, self.instruction.op_register(operand))),
            _ => match self.instruction.try_immediate(operand) {
                Ok(value) => Ok(value),
                Err(_) => self.load(self.address(operand), self.instruction.memory_size().size()),
            },
        }
    }

    fn write_operand(&mut self, operand: u32, value: u64) -> Result<(), Fault> {
        if self.instruction.op_kind(operand) != OpKind::Register {
            return self.store(self.address(operand), self.instruction.memory_size().size(), value);
        }
        write(self.context, self.instruction.op_register(operand), value);
        Ok(())
    }
}

/// What a register adds to an address. Only `fs` has a base: a guest cannot set that of `gs`.
/// Of a vector, it is the element number `lane` of `len` bytes.
pub(crate) fn address_part(
    context: &Context,
    register: Register,
    lane: usize,
    len: usize,
) -> Option<u64> {
    match register {
        _ if register.is_vector_register() => {
            context.vectors.0[register.number()].chunks(len).nth(lane).map(little_endian)
        }
        Register::FS => Some(context.fs_base),
        _ if register.is_segment_register() => Some(0),
        _ => register.is_gpr().then(|| read(context, register)),
    }
}

fn mask(register: Register) -> u64 {
    u64::MAX >> (64 - 8 * register.size())
}

fn read(context: &Context, register: Register) -> u64 {
    context.registers()[register.full_register().number()] & mask(register)
}

fn write(context: &mut Context, register: Register, value: u64) {
    let whole = &mut context.registers_mut()[register.full_register().number()];
    let kept = if register.size() < 4 { *whole & !mask(register) } else { 0 };
    *whole = kept | value & mask(register);
}
