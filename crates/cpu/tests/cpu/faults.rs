//! Faults that a real process cannot be compared on, and the host's safety.

use elsewhen_cpu::{Access, Backing, Exit, Fault, FrozenPages, Protection, SharedPages};
use rand::SeedableRng;
use rand_pcg::Pcg64Mcg;

use crate::generator::random_bytes;
use crate::machine::*;

fn page(address: u64, access: Access) -> Exit {
    Exit::Fault(Fault::Page { address, access })
}

#[test]
fn instructions_outside_the_model_never_run() {
    let _turn = take_turn();
    let mut cpu = new_cpu(None);
    let refused = |name: &str| Fault::Refused { mnemonic: name.into() };
    let cases = [
        (code!("nop; rdrand rax"), refused("rdrand")),
        (code!("nop; wrgsbase rax"), refused("wrgsbase")),
        (code!("nop; rdpid rax"), refused("rdpid")),
        (code!("nop; int 0x80"), refused("int")),
        (code!("nop; mov gs, ax"), refused("mov")),
        (code!("nop; sgdt [rsp]"), refused("sgdt")),
        (code!("nop; retfq"), refused("retf")),
        (code!("nop; vpaddd zmm0, zmm1, zmm2"), refused("vpaddd")),
        (code!("nop; hlt"), Fault::Protection),
        (code!("nop; ud2"), Fault::Illegal),
        (code!("nop; .byte 6"), Fault::Illegal),
    ];
    for (code, fault) in cases {
        let mut guest = Guest::new(code);
        let ran = guest.run(&mut cpu, 1000);
        assert_eq!((ran.exit, ran.instructions), (Exit::Fault(fault), 1));
        assert_eq!(guest.context.rip, CODE + 1);
    }
    let mut guest = Guest::new(code!("int3"));
    assert_eq!(guest.exit(&mut cpu), Exit::Fault(Fault::Breakpoint));
    assert_eq!(guest.context.rip, CODE + 1);
}

#[test]
fn wild_addresses_fault_as_on_linux() {
    let _turn = take_turn();
    let (mut cpu, mut guest) = (new_cpu(None), Guest::new(code!("mov rax, [rbx]")));
    for address in [0, 8u64.wrapping_neg(), 0x7fff_ffff_0000, 0xffff_8000_0000_0000] {
        guest.context.rbx = address;
        assert_eq!(guest.exit(&mut cpu), page(address, Access::Read));
    }
    for address in [0x4141_4141_4141_4141, 0xffff_7fff_0000_0000] {
        guest.context.rbx = address;
        assert_eq!(guest.exit(&mut cpu), Exit::Fault(Fault::Protection));
    }
}

#[test]
fn only_executable_memory_runs() {
    let _turn = take_turn();
    let mut cpu = new_cpu(None);
    let mut guest = Guest::new(code!("mov eax, 0x600000; call rax"));
    let ran = guest.run(&mut cpu, 1000);
    assert_eq!((ran.exit, ran.instructions), (page(DATA.start, Access::Execute), 2));

    let mut guest = Guest::new(&code!("mov eax, 1").repeat(1000)[..PAGE as usize]);
    assert_eq!(guest.exit(&mut cpu), page(CODE + PAGE, Access::Execute));
    assert_eq!(guest.context.rip, CODE + PAGE - 1);
}

#[test]
fn a_long_copy_stops_at_the_first_bad_byte() {
    let _turn = take_turn();
    let mut guest = Guest::new(code!("rep movsb"));
    let context = &mut guest.context;
    (context.rsi, context.rdi, context.rcx) = (STACK.start, DATA.start + 3, 1 << 20);
    let (ran, copied) = (guest.run(&mut new_cpu(None), 1000), 2 * PAGE - 3);
    assert_eq!(ran.exit, page(DATA.end, Access::Write));
    assert_eq!((ran.instructions, ran.string_bytes), (0, copied));
    let context = &guest.context;
    assert_eq!([context.rsi, context.rdi], [STACK.start + copied, DATA.end]);
    assert_eq!([context.rcx, context.rip], [(1 << 20) - copied, CODE]);
}

#[test]
fn a_scan_that_faults_leaves_the_flags_of_its_last_comparison() {
    let _turn = take_turn();
    let mut guest = Guest::new(code!("repne scasb"));
    (guest.context.rax, guest.context.rdi, guest.context.rcx) = (0x80, DATA.start, 1 << 20);
    let ran = guest.run(&mut new_cpu(None), 1000);
    assert_eq!((ran.exit, ran.string_bytes), (page(DATA.end + PAGE, Access::Read), 3 * PAGE));
    assert_eq!((guest.context.rdi, guest.context.rflags), (DATA.end + PAGE, 0x282));
}

#[test]
fn a_call_that_overflows_the_stack_changes_nothing() {
    let _turn = take_turn();
    let mut cpu = new_cpu(None);
    for code in [code!("2: call 2b"), code!("call r10")] {
        let mut guest = Guest::new(code);
        guest.context.r10 = CODE;
        let mut expected = guest.context.clone();
        let ran = guest.run(&mut cpu, 1 << 20);
        assert_eq!(ran.exit, page(STACK.start - 8, Access::Write));
        assert_eq!(ran.instructions, (expected.rsp - STACK.start) / 8);
        expected.rsp = STACK.start;
        assert_eq!(guest.context, expected);
    }
}

#[test]
fn pages_past_the_end_of_a_file_give_bus_faults() {
    let _turn = take_turn();
    let mut cpu = new_cpu(None);
    let backings = [
        private(&FrozenPages::from_bytes(&[1; 100]).unwrap()),
        Backing::Private {
            pages: FrozenPages::from_bytes(&[1; 99_000]).unwrap(),
            offset: 24 * PAGE,
        },
        Backing::Shared { pages: SharedPages::new(100).unwrap(), offset: 0 },
    ];
    for backing in backings {
        let mut guest = Guest::new(code!("mov al, [0x600fff]; mov al, [0x601000]"));
        map(&mut guest.memory, DATA, Protection::empty(), backing);
        guest.memory.protect(DATA, Protection::READ).unwrap();
        let ran = guest.run(&mut cpu, 1000);
        assert_eq!(
            (ran.exit, ran.instructions),
            (Exit::Fault(Fault::Bus { address: 0x60_1000 }), 1)
        );
    }
}

#[test]
fn any_stored_state_is_harmless_to_the_host() {
    let _turn = take_turn();
    let mut cpu = new_cpu(None);
    let mut guest = Guest::new(code!("mov eax, [0x600001]; mov rax, fs:[0]"));
    let context = &mut guest.context;
    (context.rflags, context.rsp, context.fs_base) = (u64::MAX, 1 << 63, 1 << 62);
    let ran = guest.run(&mut cpu, 1000);
    assert_eq!((ran.exit, ran.instructions), (Exit::Fault(Fault::Protection), 1));
    assert_eq!((guest.context.rflags, guest.context.rsp), (0x24_4fd7, 1 << 63));
    guest.context.rip = u64::MAX;
    assert_eq!(guest.exit(&mut cpu), page(u64::MAX, Access::Execute));
}

#[test]
fn guest_rounding_and_direction_stay_in_the_guest() {
    let _turn = take_turn();
    let mut guest = Guest::new(code!("push 0x6000; ldmxcsr [rsp]; std; syscall"));
    assert_eq!(guest.exit(&mut new_cpu(None)), Exit::Syscall);
    assert_eq!(std::hint::black_box(1.0f32) / 3.0, 1.0 / 3.0);
    assert_eq!(std::hint::black_box(vec![7u8; 100_000]).clone()[99_999], 7);
}

#[test]
fn random_bytes_end_the_same_way_in_both_translations() {
    let _turn = take_turn();
    let (mut cpu, mut random) = (new_cpu(None), Pcg64Mcg::seed_from_u64(1));
    let mut guests = [Guest::new(&[0]), Guest::new(&[0])];
    let fresh = guests[0].context.clone();
    for _ in 0..30_000 {
        // Only the first instruction runs: the rest of the bytes become breakpoints.
        let mut code = random_bytes(&mut random);
        let instruction = iced_x86::Decoder::new(64, &code, 0).decode();
        code[instruction.len()..].fill(0xcc);
        code.resize(PAGE as usize, 0xcc);
        if instruction.flow_control() != iced_x86::FlowControl::Next {
            continue;
        }
        let pages = FrozenPages::from_bytes(&code).unwrap();
        let ends = [(0, 10), (1, 1000)].map(|(index, budget)| {
            let guest = &mut guests[index];
            map(&mut guest.memory, CODE..CODE + PAGE, READ_EXECUTE, private(&pages));
            guest.context = fresh.clone();
            guest.context.registers_mut().fill(DATA.start + PAGE);
            (guest.run(&mut cpu, budget), guest.context.clone())
        });
        assert_eq!(ends[0], ends[1], "{:02x?}", &code[..instruction.len()]);
    }
}

#[test]
fn a_fault_in_the_simulator_still_crashes_it() {
    let _turn = take_turn();
    let _cpu = new_cpu(None);
    // SAFETY: none is needed: the child is meant to die here.
    let status = in_fork(|| unsafe { (8 as *const bool).read_volatile() });
    assert!(libc::WIFSIGNALED(status) && libc::WTERMSIG(status) == libc::SIGSEGV, "{status:#x}");
}
