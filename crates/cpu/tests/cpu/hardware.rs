//! Compares the translator with single steps of the real processor.

use std::ops::Range;

use elsewhen_cpu::{Backing, Context, Cpu, Exit, Fault, FrozenPages, Protection};
use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic};
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;

use crate::generator::{FS_BASE, program};
use crate::machine::*;
use crate::native::{Signal, Tracee};

const FAR_CODE: u64 = 0x12_3456_7000;

/// One instruction on the real processor. After a fault, both sides skip the instruction.
struct Step {
    instruction: Instruction,
    signal: Option<Signal>,
    after: Context,
}

/// A program, and what the real processor made of it.
struct Case {
    seed: u64,
    start: u64,
    data: Range<u64>,
    code: Vec<u8>,
    pages: FrozenPages,
    steps: Vec<Step>,
    memory: Vec<u8>,
}

impl Case {
    fn record(seed: u64, start: u64, data: Range<u64>, code: Vec<u8>) -> Self {
        let pages = FrozenPages::from_bytes(&code).unwrap();
        let mut case = Self { seed, start, data, code, pages, steps: vec![], memory: vec![] };
        let tracee = Tracee::copy_of(&case.guest());
        let mut rip = start;
        loop {
            let bytes = &case.code[(rip - start) as usize..];
            let instruction = Decoder::with_ip(64, bytes, rip, DecoderOptions::NONE).decode();
            if instruction.mnemonic() == Mnemonic::Syscall {
                break;
            }
            let (signal, after) = (tracee.step(), tracee.context());
            if signal.is_some() {
                let mut skipped = after.clone();
                skipped.rip = instruction.next_ip();
                tracee.set_registers(&skipped);
            } else if after.rip == rip {
                continue;
            }
            rip = if signal.is_some() { instruction.next_ip() } else { after.rip };
            case.steps.push(Step { instruction, signal, after });
        }
        case.memory = [tracee.bytes_at(case.data.clone()), tracee.bytes_at(STACK)].concat();
        case
    }

    fn guest(&self) -> Guest {
        let mut random = Pcg64Mcg::seed_from_u64(self.seed);
        let mut guest = Guest::at(self.start, &self.pages);
        let data: Vec<u8> = DATA.map(|_| random.random()).collect();
        map(&mut guest.memory, self.data.clone(), READ_WRITE, Backing::Zero);
        map(
            &mut guest.memory,
            self.data.end..self.data.end + PAGE,
            Protection::READ,
            Backing::Zero,
        );
        guest.memory.write(self.data.start, &data).unwrap();
        let rsp = guest.context.rsp;
        *guest.context.registers_mut() = random.random();
        (guest.context.rsp, guest.context.fs_base) = (rsp, FS_BASE);
        let mut extended = guest.context.save_extended();
        random.fill(&mut extended[160..416]);
        random.fill(&mut extended[576..]);
        guest.context.load_extended(&extended).unwrap();
        guest
    }

    /// The same guest, with its code in writable memory.
    fn guest_with_changing_code(&self) -> Guest {
        let mut guest = self.guest();
        let range = self.start..self.start + self.pages.len().next_multiple_of(PAGE);
        map(&mut guest.memory, range.clone(), Protection::all(), Backing::Zero);
        guest.memory.write(self.start, &self.code).unwrap();
        guest.memory.protect(range, Protection::READ | Protection::EXECUTE).unwrap();
        guest
    }

    /// Runs the guest with budgets of up to `budget_max`, and compares at every stop.
    fn compare(&self, cpu: &mut Cpu, mut guest: Guest, budget_max: u64) -> Result<(), String> {
        let mut random = Pcg64Mcg::seed_from_u64(self.seed ^ budget_max);
        let mut done = 0;
        loop {
            let budget = random.random_range(1..=budget_max);
            let ran = guest.run(cpu, budget);
            let (first, end) = (done, done + ran.instructions as usize);
            done = end + usize::from(matches!(ran.exit, Exit::Fault(_)));
            if ran.exit == Exit::Syscall && end == self.steps.len() + 1 {
                break;
            }
            let step = self.steps.get(done - 1).ok_or("ran past the end")?;
            // Processors disagree on the flags of a `rep cmps` or `rep scas` that faults part-way.
            if step.signal.is_some() && is_repeated_comparison(&step.instruction) {
                guest.context.rflags = step.after.rflags;
            }
            let agrees = self.steps[first..end].iter().all(|step| step.signal.is_none())
                && step.signal == signal_for(&ran.exit)
                && (ran.exit != Exit::Budget || ran.instructions == budget)
                && guest.context == step.after;
            if !agrees {
                let (ours, real) = (&guest.context, &step.after);
                let (code, signal) = (step.instruction.code(), step.signal);
                return Err(format!("{ran:x?} at {code:?} with {signal:x?}\n{ours:x?}\n{real:x?}"));
            }
            if step.signal.is_some() {
                guest.context.rip = step.instruction.next_ip();
            }
        }
        let memory =
            [bytes_at(&guest.memory, self.data.clone()), bytes_at(&guest.memory, STACK)].concat();
        match memory.iter().zip(&self.memory).position(|(ours, real)| ours != real) {
            Some(offset) => Err(format!("memory differs at offset {offset:#x}")),
            None => Ok(()),
        }
    }

    fn assert_agrees(&self, cpu: &mut Cpu, guest: impl Fn(&Self) -> Guest) {
        for addressing in ADDRESSINGS {
            cpu.set_addressing(addressing);
            for budget_max in [1, 1 << 40, 30, 150, 400, 1 << 41] {
                if let Err(difference) = self.compare(cpu, guest(self), budget_max) {
                    panic!(
                        "seed {}, {addressing:?}, budgets up to {budget_max}: {difference}",
                        self.seed
                    );
                }
            }
        }
    }
}

fn is_repeated_comparison(instruction: &iced_x86::Instruction) -> bool {
    instruction.is_string_instruction()
        && instruction.rflags_modified() != 0
        && (instruction.has_rep_prefix() || instruction.has_repne_prefix())
}

fn signal_for(exit: &Exit) -> Option<Signal> {
    let Exit::Fault(fault) = exit else { return None };
    let (number, address) = match *fault {
        Fault::Page { address, .. } => (libc::SIGSEGV, Some(address)),
        Fault::Protection => (libc::SIGSEGV, None),
        Fault::Divide | Fault::FloatingPoint => (libc::SIGFPE, None),
        Fault::Bus { .. } => (libc::SIGBUS, None),
        Fault::Breakpoint => (libc::SIGTRAP, None),
        Fault::Illegal | Fault::Refused { .. } => (libc::SIGILL, None),
    };
    Some(Signal { number, address })
}

fn generated(seed: u64, start: u64) -> Case {
    Case::record(seed, start, DATA, program(seed, start, DATA))
}

#[test]
fn generated_programs_match_at_every_stop_and_fault() {
    let _turn = take_turn();
    let mut cpu = new_cpu(None);
    let (mut codes, mut faults) = (std::collections::BTreeSet::new(), 0);
    for seed in 0..240 {
        let case = generated(seed, CODE);
        case.assert_agrees(&mut cpu, Case::guest);
        codes.extend(case.steps.iter().map(|step| step.instruction.code()));
        faults += case.steps.iter().filter(|step| step.signal.is_some()).count();
    }
    assert!(codes.len() > 1200 && faults > 2000, "{} encodings, {faults} faults", codes.len());
}

#[test]
fn shaking_changes_nothing() {
    let _turn = take_turn();
    let mut flushes = 0;
    for seed in 1000..1040 {
        let mut cpu = new_cpu(Some(seed));
        generated(seed, CODE).assert_agrees(&mut cpu, Case::guest);
        flushes += cpu.statistics().flushes;
    }
    assert!(flushes > 100, "only {flushes} flushes");
}

#[test]
fn code_above_two_gibibytes_matches() {
    let _turn = take_turn();
    let mut cpu = new_cpu(None);
    (2000..2030).for_each(|seed| generated(seed, FAR_CODE).assert_agrees(&mut cpu, Case::guest));
}

#[test]
fn code_and_data_beyond_the_window_match() {
    let _turn = take_turn();
    let mut cpu = new_cpu(None);
    for seed in 4000..4080 {
        let start = if seed % 2 == 0 { CODE } else { 0x2345_6789_a000 };
        let case = Case::record(seed, start, FAR_DATA, program(seed, start, FAR_DATA));
        case.assert_agrees(
            &mut cpu,
            if seed % 8 < 6 { Case::guest } else { Case::guest_with_changing_code },
        );
    }
}

#[test]
fn self_checking_code_matches() {
    let _turn = take_turn();
    let mut cpu = new_cpu(None);
    for seed in 3000..3030 {
        generated(seed, CODE).assert_agrees(&mut cpu, Case::guest_with_changing_code);
    }
}

#[test]
fn saved_state_images_round_trip_as_on_the_real_processor() {
    let _turn = take_turn();
    // Each image is wiped at the end, since the real ones hold the host's pointers and masks.
    let code = code!(
        "mov ebx, 0x600000; mov edi, ebx; xor eax, eax; mov ecx, 4096; rep stosb",
        "fld1; fldpi; fldz; fnstenv [rbx + 2048]; mov r8, [rbx + 2048]; mov r9d, [rbx + 2056]",
        "push 0x7f80; ldmxcsr [rsp]; mov eax, 7; xor edx, edx; xsave [rbx]; fxsave [rbx + 1024]",
        "fnsave [rbx + 3072]; mov r10, [rbx + 3100]; vzeroall; frstor [rbx + 3072]; faddp",
        "mov eax, 2; xrstor [rbx]; fxrstor [rbx + 1024]; mov eax, 7; xrstor [rbx]",
        "mov byte ptr [rbx + 512], 3; xrstor [rbx]; xrstor [rbx + 8]",
        "mov byte ptr [rbx + 512], 0x83; mov byte ptr [rbx + 530], 1; xrstor [rbx]",
        "mov dword ptr [rsp], 0x80001f80; ldmxcsr [rsp]",
        "mov edi, ebx; xor eax, eax; mov ecx, 4096; rep stosb; syscall",
    );
    Case::record(0, CODE, DATA, code.to_vec()).assert_agrees(&mut new_cpu(None), Case::guest);
}

#[test]
fn the_comparison_notices_a_flag_a_count_and_a_byte() {
    let _turn = take_turn();
    let mut cpu = new_cpu(None);
    let damages: [fn(&mut Case); 3] = [
        |case| case.steps[20].after.rflags ^= 0x10,
        |case| _ = case.steps.remove(20),
        |case| case.memory[100] ^= 1,
    ];
    for damage in damages {
        let mut case = generated(1, CODE);
        assert_eq!(case.compare(&mut cpu, case.guest(), 1), Ok(()));
        damage(&mut case);
        assert!(case.compare(&mut cpu, case.guest(), 1).is_err());
    }
}
