//! Where processors differ, guests see one answer.

use elsewhen_cpu::{Exit, Fault};
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;

use crate::machine::*;
use crate::native::Tracee;

const STATUS: u64 = 0x8d5;
const CARRY: u64 = 1;
const ZERO: u64 = 0x40;
const OVERFLOW: u64 = 0x800;

#[test]
fn no_undefined_flag_shows_in_pushf_or_after_a_system_call() {
    let _turn = take_turn();
    // Every flag is set first, as some processors keep the undefined ones and others compute them.
    let code = code!(
        "mov eax, -3; push 0x8d5; popfq; mul eax; mov ecx, 2; pushfq; pop rbx",
        "mov edx, 1; push 0x8d5; popfq; div rcx; pushfq; pop rsi",
        "mov edi, 0x40000001; shl edi, cl; pushfq; pop rdi",
        "mov ecx, 0; push 0x8d5; popfq; shl edx, cl; pushfq; pop rbp; syscall",
    );
    for (shake, budget) in [(None, u64::MAX), (None, 1), (Some(1), 100)] {
        let (mut cpu, mut guest) = (new_cpu(shake), Guest::new(code));
        while guest.run(&mut cpu, budget).exit == Exit::Budget {}
        let context = guest.context;
        let shown = [context.rbx, context.rsi, context.rdi, context.rbp, context.r11];
        assert_eq!(shown.map(|flags| flags & STATUS), [CARRY | OVERFLOW, 0, CARRY, STATUS, 0]);
        assert_eq!(context.rflags & STATUS, STATUS);
    }
}

#[test]
fn only_flags_that_may_yet_be_read_are_kept_for_a_signal() {
    let _turn = take_turn();
    let cases = [
        (code!("mov eax, 1; syscall; cmp rax, 1"), 0),
        (code!("jz 2f; add eax, 1; 2: adc eax, 0"), ZERO | CARRY),
        (code!("inc eax; shl eax, cl; call 2f; 2: setc al; sub eax, eax"), CARRY),
        // The stack leads to the `seto`.
        (code!("pop rax; ret; seto al; sub eax, eax"), OVERFLOW),
        (code!("push rax; pop rax; pop rax; ret"), STATUS),
        (code!("jmp rax"), STATUS),
        (code!("2: jmp 2b"), STATUS),
    ];
    for (code, live) in cases {
        let mut guest = Guest::new(code);
        guest.memory.write(guest.context.rsp + 8, &(CODE + 2).to_le_bytes()).unwrap();
        guest.context.rflags |= STATUS;
        guest.context.clear_dead_flags(&guest.memory, false);
        assert_eq!(guest.context.rflags & STATUS, live, "{code:x?}");
    }
    let mut guest = Guest::new(code!("mul ecx; mov eax, [0]; sub eax, eax"));
    assert!(matches!(guest.exit(&mut new_cpu(None)), Exit::Fault(_)));
    guest.context.rflags |= STATUS;
    guest.context.clear_dead_flags(&guest.memory, true);
    assert_eq!(guest.context.rflags & STATUS, CARRY | OVERFLOW);
}

/// A guest about to run `instruction` on two numbers, and to store the top two results.
fn computing(instruction: &[u8], x: f64, y: f64) -> Guest {
    let load = code!("mov ebx, 0x600000; fldz; fld qword ptr [rbx + 8]; fld qword ptr [rbx]");
    let store = code!("fstp tbyte ptr [rbx + 16]; fstp tbyte ptr [rbx + 32]; syscall");
    let mut guest = Guest::new(&[load, instruction, store].concat());
    guest.memory.write(DATA.start, [x, y].map(f64::to_le_bytes).as_flattened()).unwrap();
    guest
}

fn results(bytes: &[u8]) -> [u128; 2] {
    [16, 32].map(|start| u128::from_le_bytes(*bytes[start..].first_chunk().unwrap()))
}

#[test]
fn transcendentals_are_rounded_exactly() {
    let _turn = take_turn();
    let mut cpu = new_cpu(None);
    // The sine of 1, pi, the logarithm of 10, and three exact results.
    let cases = [
        (code!("fsin"), 1.0, 0.0, 0x3ffe_d76a_a478_4867_7021),
        (
            code!("fpatan; fadd st(0), st(0); fadd st(0), st(0)"),
            1.0,
            1.0,
            0x4000_c90f_daa2_2168_c235,
        ),
        (code!("fyl2x"), 10.0, 1.0, 0x4000_d49a_784b_cd1b_8afe),
        (code!("fyl2x"), 8.0, 1.0, 0x4000_c000_0000_0000_0000),
        (code!("f2xm1"), -1.0, 0.0, 0xbffe_8000_0000_0000_0000),
        (code!("push 0xf7f; fldcw [rsp]; f2xm1"), 1.0, 0.0, 0x3fff_8000_0000_0000_0000),
    ];
    for (instruction, x, y, expected) in cases {
        let mut guest = computing(instruction, x, y);
        assert_eq!(guest.exit(&mut cpu), Exit::Syscall);
        assert_eq!(results(&bytes_at(&guest.memory, DATA))[0], expected, "{instruction:x?} of {x}");
    }
    let mut unmasked = computing(code!("push 0x37e; fldcw [rsp]; fyl2x; fsin"), -1.0, 1.0);
    assert_eq!(unmasked.exit(&mut cpu), Exit::Fault(Fault::FloatingPoint));
}

#[test]
fn transcendentals_are_within_the_real_processors_error() {
    let _turn = take_turn();
    let (mut cpu, mut random) = (new_cpu(None), Pcg64Mcg::seed_from_u64(1));
    let instructions = code!("fsin; fcos; fsincos; fptan; fpatan; fyl2x; fyl2xp1; f2xm1");
    for instruction in instructions.chunks(2) {
        let mut numbers = vec![0.0, -0.0, f64::NAN, 1e-300];
        numbers.extend((0..12).map(|_| random.random_range(-0.29..0.29)));
        for x in numbers {
            let mut guest = computing(instruction, x, random.random_range(-9.0..9.0));
            let tracee = Tracee::copy_of(&guest);
            (0..7).for_each(|_| assert_eq!(tracee.step(), None));
            assert_eq!(guest.exit(&mut cpu), Exit::Syscall);
            let (ours, real) =
                (results(&bytes_at(&guest.memory, DATA)), results(&tracee.bytes_at(DATA)));
            let agrees = ours.iter().zip(real).all(|(ours, real)| ours.abs_diff(real) <= 1);
            assert!(agrees, "{instruction:x?} of {x}: {ours:x?} and {real:x?}");
        }
    }
}
