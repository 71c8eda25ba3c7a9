//! Budgets, exits and shared translations.

use elsewhen_cpu::{CpuError, Exit, FrozenPages, Ran};

use crate::machine::*;

#[test]
fn a_spin_loop_stops_after_any_instruction() {
    let _turn = take_turn();
    let mut cpu = new_cpu(None);
    // One loop offers a place where the flags are dead, one does not, and one is indirect.
    let loops = [
        code!("2: lea rax, [rax + 1]; cmp rax, -1; jne 2b"),
        code!("2: lea rax, [rax + 1]; nop; jmp 2b"),
        code!("2: lea rax, [rax + 1]; mov r11d, 0x400000; jmp r11"),
    ];
    for code in loops {
        let (mut guest, mut total) = (Guest::new(code), 0);
        for budget in (0..300).chain([100_000, 1_000_001, (1 << 30) + 77]) {
            let ran = guest.run(&mut cpu, budget);
            assert_eq!(ran, Ran { instructions: budget, string_bytes: 0, exit: Exit::Budget });
            total += budget;
            assert_eq!(guest.context.rax, total.div_ceil(3));
            assert_eq!(guest.context.rip == CODE, total % 3 == 0);
        }
    }
}

#[test]
fn stops_do_not_grow_the_cache() {
    let _turn = take_turn();
    let mut cpu = new_cpu(None);
    let mut guest = Guest::new(code!("2:", ".rept 100", "add rax, rbx", ".endr", "jmp 2b"));
    // Past the one flush that lays code out anew.
    guest.run(&mut cpu, 20_000_000);
    let mut blocks_after = |budgets: std::ops::Range<u64>| {
        budgets.for_each(|budget| assert_eq!(guest.run(&mut cpu, budget).exit, Exit::Budget));
        cpu.statistics().blocks
    };
    let warm = blocks_after(0..2000);
    assert_eq!(blocks_after(2000..6000), warm);
}

#[test]
fn exits_to_the_kernel_are_counted() {
    let _turn = take_turn();
    let mut cpu = new_cpu(None);
    let mut guest = Guest::new(code!("stc; syscall; pause; rdtsc; nop; rdtscp"));
    let mut next = |budget| {
        let ran = guest.run(&mut cpu, budget);
        (ran.exit, ran.instructions, guest.context.rip - CODE)
    };
    assert_eq!(next(2), (Exit::Syscall, 2, 3));
    assert_eq!(next(1000), (Exit::Pause, 1, 5));
    assert_eq!(next(1), (Exit::Timestamp { with_processor: false }, 1, 7));
    assert_eq!(next(1000), (Exit::Timestamp { with_processor: true }, 2, 11));
    assert_eq!((guest.context.rcx, guest.context.r11), (CODE + 3, 0x202));
}

#[test]
fn repeated_string_instructions_report_their_bytes() {
    let _turn = take_turn();
    let mut guest = Guest::new(code!(
        "mov edi, 0x600000; mov ecx, 100; mov rax, -1; rep stosq",
        "mov edi, 0x600000; mov ecx, 5000; repe scasb",
        "mov esi, 0x600000; mov ecx, 3; rep movsw [edi], [esi]; movsb; syscall",
    ));
    let ran = guest.run(&mut new_cpu(None), 1000);
    assert_eq!(ran, Ran { instructions: 12, string_bytes: 800 + 801 + 6, exit: Exit::Syscall });
}

fn returning(value: u8) -> FrozenPages {
    let mut code = code!("lea rbx, [rip + 2f]; call rbx; syscall; 2: mov al, 0; ret").to_vec();
    let immediate = code.len() - 2;
    code[immediate] = value;
    FrozenPages::from_bytes(&code).unwrap()
}

#[test]
fn a_later_process_translates_nothing() {
    let _turn = take_turn();
    let (mut cpu, program) = (new_cpu(None), returning(7));
    let mut first = Guest::at(CODE, &program);
    assert_eq!(first.exit(&mut cpu), Exit::Syscall);
    let (before, mut second) = (cpu.statistics(), Guest::at(CODE, &program));
    drop(first);
    assert_eq!((second.exit(&mut cpu), second.context.rax), (Exit::Syscall, 7));
    assert_eq!(cpu.statistics().blocks, before.blocks);
    assert_eq!(cpu.statistics().entries, before.entries + 1, "every branch is linked");
}

#[test]
fn different_programs_share_an_address() {
    let _turn = take_turn();
    let mut cpu = new_cpu(None);
    let mut guests = [1, 2, 3].map(|value| (value, Guest::at(CODE, &returning(value))));
    for _ in 0..3 {
        for (value, guest) in &mut guests {
            guest.context.rip = CODE;
            assert_eq!((guest.exit(&mut cpu), guest.context.rax), (Exit::Syscall, (*value).into()));
        }
    }
}

#[test]
fn a_full_cache_flushes_itself() {
    let _turn = take_turn();
    let mut cpu = new_cpu(None);
    let blocks = 3_600_000;
    let mut code = code!("inc rax; jz 2f; 2:").repeat(blocks);
    code.extend(code!("syscall"));
    let mut guest = Guest::at(DATA.end * 2, &FrozenPages::from_bytes(&code).unwrap());
    let ran = guest.run(&mut cpu, u64::MAX);
    assert_eq!((ran.instructions, guest.context.rax), (2 * blocks as u64 + 1, blocks as u64));
    assert!(cpu.statistics().flushes > 0);
}

#[test]
fn a_long_timeline_lays_its_code_out_anew_once_and_short_branches_never() {
    let _turn = take_turn();
    let (mut cpu, mut guest) = (new_cpu(None), Guest::new(code!("2: inc rax; jmp 2b")));
    for (budget, flushes) in [(10_000_000, 0), (100_000_000, 1)] {
        for _ in 0..3 {
            cpu.next_epoch();
            guest.run(&mut cpu, budget);
        }
        assert_eq!(cpu.statistics().flushes, flushes);
    }
    assert_eq!(guest.context.rax, 165_000_000);
}

#[test]
fn a_process_has_one_processor_at_a_time() {
    let _turn = take_turn();
    let first = new_cpu(None);
    assert!(matches!(crate::machine::try_new_cpu(None), Err(CpuError::Busy)));
    drop(first);
    assert!(crate::machine::try_new_cpu(None).is_ok());
}

#[test]
fn the_time_stamp_counter_is_the_same_wherever_a_run_is_cut() {
    let _turn = take_turn();
    const START: u64 = 0xffff_ff00;
    let code = code!(
        "mov ebx, 0x600000; mov esi, 100; 2: mov r11, [rbx]; rdtsc; mov [rbx], eax; mov [rbx + 4], edx",
        "mov edi, 0x700000; mov ecx, 12; rep stosb; add ebx, 8; dec esi; jnz 2b; syscall",
    );
    let expected: Vec<_> =
        (0..100).flat_map(|n| (START + 4 + 10 * n + 12 * n / 8).to_le_bytes()).collect();
    for (shake, budget) in [(None, u64::MAX), (None, 1), (None, 97), (Some(1), 333)] {
        for addressing in ADDRESSINGS {
            let (mut cpu, mut guest) = (new_cpu(shake), Guest::new(code));
            cpu.set_addressing(addressing);
            cpu.set_clock(Some(START));
            while guest.run(&mut cpu, budget).exit == Exit::Budget {}
            assert_eq!(bytes_at(&guest.memory, DATA.start..DATA.start + 800), expected);
        }
    }
}
