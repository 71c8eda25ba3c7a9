//! Indirect branches, whose first target the translator guesses to be their only one.

use elsewhen_cpu::{Exit, FrozenPages};

use crate::machine::*;

#[test]
fn a_branch_can_change_its_target_and_keeps_flags_and_registers() {
    let _turn = take_turn();
    let code = code!("stc; jmp rbx", "adc al, 1; syscall", "adc al, 2; syscall");
    let code = FrozenPages::from_bytes(code).unwrap();
    // A high target does not fit in the instruction that compares it.
    for (start, shake) in [(CODE, None), (1 << 35, None), (CODE, Some(1)), (1 << 35, Some(2))] {
        let (mut cpu, mut guest) = (new_cpu(shake), Guest::at(start, &code));
        for (offset, sum) in [(3, 2), (3, 2), (7, 3), (3, 2), (7, 3)].repeat(200) {
            let context = &mut guest.context;
            (context.rip, context.rbx, context.rax, context.r10) = (start, start + offset, 0, 9);
            let ran = guest.run(&mut cpu, 1000);
            assert_eq!((ran.exit, ran.instructions), (Exit::Syscall, 4));
            assert_eq!((guest.context.rax, guest.context.r10), (sum, 9));
        }
    }
}

#[test]
fn one_program_calls_each_process_its_own_library() {
    const LIBRARY: u64 = 0x50_0000;
    let _turn = take_turn();
    let mut cpu = new_cpu(None);
    let program = FrozenPages::from_bytes(code!("mov ebx, 0x500000; call rbx; syscall")).unwrap();
    let mut guests = [code!("mov al, 0; ret"), code!("mov al, 1; ret")].map(|library| {
        let (mut guest, library) = (Guest::at(CODE, &program), FrozenPages::from_bytes(library));
        map(&mut guest.memory, LIBRARY..LIBRARY + PAGE, READ_EXECUTE, private(&library.unwrap()));
        guest
    });
    for index in [0, 0, 1, 0, 1] {
        let guest = &mut guests[index];
        guest.context.rip = CODE;
        assert_eq!((guest.exit(&mut cpu), guest.context.rax), (Exit::Syscall, index as u64));
    }
}
