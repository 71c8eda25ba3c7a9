//! Decides how each guest instruction is carried out. Only what is listed here runs on the host.

use iced_x86::{Code, CpuidFeature, FlowControl, Instruction, Mnemonic, OpKind, Register};

use crate::{Addressing, Fault};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Class {
    Nop,
    /// Runs on the host, with its memory operand moved to where the host keeps it.
    Plain,
    /// As `Plain`, once the x87 unit holds the guest's state.
    X87,
    Push,
    Pop,
    Leave,
    String,
    Jump,
    Call,
    Conditional,
    /// `loop` and `jrcxz`, which have only a short form.
    CountedConditional,
    IndirectJump,
    IndirectCall,
    Return,
    Syscall,
    Timestamp,
    /// Rare, or would show the host: the simulator carries it out.
    Emulated,
}

pub(super) fn classify(instruction: &Instruction, addressing: Addressing) -> Result<Class, Fault> {
    use Mnemonic::*;
    let refused = || Fault::Refused { mnemonic: name(instruction) };
    if let Some(class) = by_code(instruction).or_else(|| by_mnemonic(instruction)) {
        let addressable = matches!(class, Class::Nop | Class::Emulated) || addressable(instruction);
        return if addressable { Ok(class) } else { Err(refused()) };
    }
    match instruction.mnemonic() {
        INVALID | Ud0 | Ud1 | Ud2 => Err(Fault::Illegal),
        Int if instruction.immediate8() == 0x80 => Err(refused()),
        Int => Err(Fault::Protection),
        _ if instruction.is_privileged() => Err(Fault::Protection),
        _ if instruction.is_string_instruction() => Ok(string_class(instruction, addressing)),
        _ if !runs_on_host(instruction) || !addressable(instruction) => Err(refused()),
        _ if addressing != Addressing::Fast && is_scattered(instruction) => Ok(Class::Emulated),
        _ if uses_x87(instruction) => Ok(Class::X87),
        _ => Ok(Class::Plain),
    }
}

fn name(instruction: &Instruction) -> String {
    format!("{:?}", instruction.mnemonic()).to_lowercase()
}

fn by_code(instruction: &Instruction) -> Option<Class> {
    use Code::*;
    Some(match instruction.code() {
        Push_r64 | Push_rm64 | Pushq_imm8 | Pushq_imm32 => Class::Push,
        Pop_r64 => Class::Pop,
        Leaveq => Class::Leave,
        Jmp_rel8_64 | Jmp_rel32_64 => Class::Jump,
        Call_rel32_64 => Class::Call,
        Jmp_rm64 => Class::IndirectJump,
        Call_rm64 => Class::IndirectCall,
        Retnq | Retnq_imm16 => Class::Return,
        Syscall => Class::Syscall,
        Rdtsc => Class::Timestamp,
        Push_r16 | Push_rm16 | Push_imm16 | Pushw_imm8 | Pop_r16 | Pop_rm16 | Pop_rm64 | Leavew
        | Enterq_imm16_imm8 | Pushfq | Pushfw | Popfq | Popfw | Fnstenv_m28byte
        | Fnsave_m108byte => Class::Emulated,
        Int_imm8 if instruction.immediate8() == 3 => Class::Emulated,
        code if code.is_jcc_short_or_near() => Class::Conditional,
        code if code.is_jcx_short() || code.is_loop() || code.is_loopcc() => {
            Class::CountedConditional
        }
        _ => return None,
    })
}

fn by_mnemonic(instruction: &Instruction) -> Option<Class> {
    use Mnemonic::*;
    match instruction.mnemonic() {
        // A processor without these hints and without shadow stacks treats them all as `nop`.
        Nop | Reservednop | Endbr32 | Endbr64 | Rdsspd | Rdsspq | Cldemote | Prefetchit0
        | Prefetchit1 => Some(Class::Nop),
        F2xm1 | Fcos | Fpatan | Fptan | Fsin | Fsincos | Fyl2x | Fyl2xp1 => Some(Class::Emulated),
        Cpuid | Xgetbv | Rdtscp | Pause | Int3 | Ldmxcsr | Vldmxcsr | Fxsave | Fxsave64
        | Fxrstor | Fxrstor64 | Xsave | Xsave64 | Xrstor | Xrstor64 | Rcpps | Rcpss | Vrcpps
        | Vrcpss | Rsqrtps | Rsqrtss | Vrsqrtps | Vrsqrtss => Some(Class::Emulated),
        _ => None,
    }
}

/// Whether it may reach far from the address of its operand.
pub(super) fn is_scattered(instruction: &Instruction) -> bool {
    use Code::*;
    let tests_bit =
        matches!(instruction.code(), Bt_rm64_r64 | Btc_rm64_r64 | Btr_rm64_r64 | Bts_rm64_r64);
    instruction.is_vsib() || tests_bit && instruction.op0_kind() == OpKind::Memory
}

fn string_class(instruction: &Instruction, addressing: Addressing) -> Class {
    let narrow = [OpKind::MemorySegESI, OpKind::MemoryESEDI];
    let is_odd = instruction.segment_prefix() != Register::None
        || instruction.op_kinds().any(|kind| narrow.contains(&kind));
    if is_odd || addressing == Addressing::Observed { Class::Emulated } else { Class::String }
}

fn runs_on_host(instruction: &Instruction) -> bool {
    use Mnemonic::*;
    let shows_host = matches!(
        instruction.mnemonic(),
        Sgdt | Sidt | Sldt | Str | Smsw | Lar | Lsl | Verr | Verw | Fnstenv | Fnsave
    );
    let loads_segment = matches!(instruction.mnemonic(), Lss | Lfs | Lgs)
        || instruction.op0_register().is_segment_register();
    instruction.flow_control() == FlowControl::Next
        && !(shows_host || loads_segment || instruction.is_stack_instruction())
        && instruction.cpuid_features().iter().all(|&feature| in_model(feature))
}

#[rustfmt::skip]
fn in_model(feature: CpuidFeature) -> bool {
    use CpuidFeature::*;
    matches!(
        feature,
        INTEL8086 | INTEL186 | INTEL286 | INTEL386 | INTEL486 | X64 | CMOV | CX8 | CMPXCHG16B
            | FPU | FPU287 | FPU387 | MMX | SSE | SSE2 | SSE3 | SSSE3 | SSE4_1 | SSE4_2 | AVX | AVX2
            | FMA | F16C | AES | PCLMULQDQ | POPCNT | LZCNT | BMI1 | BMI2 | MOVBE | CLFSH | PREFETCHW
    )
}

fn uses_x87(instruction: &Instruction) -> bool {
    use CpuidFeature::{FPU, FPU287, FPU387, MMX};
    instruction.mnemonic() == Mnemonic::Wait
        || registers(instruction).any(Register::is_mm)
        || instruction.cpuid_features().iter().any(|f| matches!(f, FPU | FPU287 | FPU387 | MMX))
}

/// The thread's `fs` base is added in a register, which only an ordinary 64-bit operand has room for.
fn addressable(instruction: &Instruction) -> bool {
    if instruction.segment_prefix() != Register::FS || !accesses_memory(instruction) {
        return true;
    }
    let (base, index) = (instruction.memory_base(), instruction.memory_index());
    instruction.op_kinds().any(|kind| kind == OpKind::Memory)
        && (base == Register::None || base.is_gpr64())
        && (index == Register::None || index.is_gpr64() || index.is_vector_register())
        && instruction.memory_displ_size() != 4
        && i32::try_from(instruction.memory_displacement64() as i64).is_ok()
}

/// Whether an operand, other than the stack or a string, is in memory.
pub(super) fn accesses_memory(instruction: &Instruction) -> bool {
    use OpKind::{Memory, MemorySegEDI, MemorySegRDI};
    instruction.mnemonic() != Mnemonic::Lea
        && instruction.op_kinds().any(|kind| matches!(kind, Memory | MemorySegRDI | MemorySegEDI))
}

/// The registers that the operands name, addresses included.
pub(super) fn registers(instruction: &Instruction) -> impl Iterator<Item = Register> {
    // An operand that is absent, or not a register, has `Register::None`.
    let [a, b, c, d] = [0, 1, 2, 3].map(|operand| instruction.op_register(operand));
    [a, b, c, d, instruction.memory_base(), instruction.memory_index()].into_iter()
}

pub(super) fn names(instruction: &Instruction, register: Register) -> bool {
    registers(instruction).any(|named| named.full_register() == register)
}
