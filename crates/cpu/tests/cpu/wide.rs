//! Addresses beyond the window, wild pointers, and observed accesses.

use elsewhen_cpu::{
    ADDRESS_LIMIT, Access, Addressing, Backing, Exit, Fault, MemoryAccess, Protection,
};

use crate::machine::*;

const TEBIBYTE: u64 = 1 << 40;

/// Stores `rax` at `rdi`, and loads `rdx` from `rsi`.
fn copier() -> Guest {
    Guest::new(code!("mov [rdi], rax", "mov rdx, [rsi]", "syscall"))
}

fn copy(guest: &mut Guest, cpu: &mut elsewhen_cpu::Cpu, value: u64, to: u64, from: u64) -> Exit {
    let context = &mut guest.context;
    (context.rip, context.rax, context.rdi, context.rsi) = (CODE, value, to, from);
    guest.exit(cpu)
}

#[test]
fn a_far_mapping_stays_fast_and_a_huge_one_does_not() {
    let _turn = take_turn();
    let (mut cpu, mut guest) = (new_cpu(None), copier());
    map(&mut guest.memory, FAR_DATA, READ_WRITE, Backing::Zero);
    assert_eq!(copy(&mut guest, &mut cpu, 7, FAR_DATA.start, DATA.start), Exit::Syscall);
    assert_eq!(guest.memory.addressing(), Addressing::Fast);
    map(&mut guest.memory, 64 * TEBIBYTE..72 * TEBIBYTE, Protection::empty(), Backing::Zero);
    assert_eq!(copy(&mut guest, &mut cpu, 0, DATA.start, FAR_DATA.start), Exit::Syscall);
    assert_eq!((guest.memory.addressing(), guest.context.rdx), (Addressing::Wide, 7));
}

#[test]
fn several_processes_each_have_all_47_bits() {
    let _turn = take_turn();
    let mut cpu = new_cpu(None);
    let mut guests: Vec<_> = (0..4).map(|_| copier()).collect();
    // Each straddles two chunks. The order makes separate runs of chunks meet.
    let chunks = [100, 104, 108, 102, 106, 103, 107, 101, 105, 20_000, 32_767];
    let addresses =
        chunks.map(|chunk: u64| (chunk << 32) - 3).into_iter().chain([ADDRESS_LIMIT - 8]);
    for (guest, n) in guests.iter_mut().zip(0..) {
        map(&mut guest.memory, 1 << 30..ADDRESS_LIMIT, READ_WRITE, Backing::Zero);
        for address in addresses.clone() {
            assert_eq!(copy(guest, &mut cpu, address + n, address, address), Exit::Syscall);
        }
    }
    for (guest, n) in guests.iter_mut().zip(0..) {
        for address in addresses.clone() {
            assert_eq!(copy(guest, &mut cpu, 0, DATA.start, address), Exit::Syscall);
            assert_eq!(guest.context.rdx, address + n);
        }
        assert!(guest.memory.filled_bytes().unwrap() < 30 * PAGE);
    }
}

#[test]
fn a_stack_may_move_between_chunks() {
    let _turn = take_turn();
    let mut cpu = new_cpu(None);
    cpu.set_addressing(Addressing::Wide);
    let mut guest = Guest::new(code!(
        "mov ecx, 3; 2: push 1; mov rbp, rsp; mov rsp, rdi; push 2; push 3; call 3f",
        "pop rax; mov rdx, [rsp]; leave; mov rsi, rbp; loop 2b; syscall; 3: ret",
    ));
    map(&mut guest.memory, FAR_DATA, READ_WRITE, Backing::Zero);
    guest.context.rdi = FAR_DATA.start + PAGE + 8;
    assert_eq!(guest.exit(&mut cpu), Exit::Syscall);
    assert_eq!([guest.context.rax, guest.context.rdx, guest.context.rsi], [3, 2, 1]);
    assert_eq!(bytes_at(&guest.memory, FAR_DATA.start + PAGE..FAR_DATA.start + PAGE + 1), [2]);
}

#[test]
fn no_wild_pointer_leaves_a_wide_process() {
    let _turn = take_turn();
    let (mut cpu, mut guest, mut neighbour) = (new_cpu(None), copier(), copier());
    // With fast addressing, about one in a thousand of the stores below would land in this.
    map(&mut neighbour.memory, 1 << 30..128 << 30, READ_WRITE, Backing::Zero);
    cpu.set_addressing(Addressing::Wide);
    assert_eq!(copy(&mut neighbour, &mut cpu, 0, DATA.start, DATA.start), Exit::Syscall);
    for address in (1..1_u64 << 16).step_by(7).map(|chunk| chunk << 32 | DATA.start) {
        let canonical = ((address as i64) << 16 >> 16) as u64;
        let page_fault = Fault::Page { address: canonical, access: Access::Write };
        assert_eq!(copy(&mut guest, &mut cpu, 1, canonical, DATA.start), Exit::Fault(page_fault));
        assert_eq!(
            copy(&mut guest, &mut cpu, 1, canonical ^ 1 << 63, DATA.start),
            Exit::Fault(Fault::Protection)
        );
    }
}

#[test]
fn observed_code_notes_each_completed_access_once() {
    let _turn = take_turn();
    let mut cpu = new_cpu(None);
    cpu.set_addressing(Addressing::Observed);
    let mut guest = Guest::new(code!(
        "mov ecx, 100000; 2: lock inc dword ptr [rbx + 4]; push rax; pop rax; loop 2b",
        "cmp byte ptr [0x600010], 0; mov rdi, rbx; mov ecx, 5; rep stosw; mov eax, [rbx + 0x3000]",
    ));
    map(&mut guest.memory, FAR_DATA, READ_WRITE, Backing::Zero);
    guest.context.rbx = FAR_DATA.start;
    assert!(matches!(guest.exit(&mut cpu), Exit::Fault(Fault::Page { .. })));
    let (increments, rest) = cpu.accesses().split_at(100_000);
    let increment = MemoryAccess {
        rip: CODE + 5,
        address: FAR_DATA.start + 4,
        len: 4,
        writes: true,
        is_atomic: true,
        is_fetch: false,
        offset: 0,
    };
    for (round, &access) in (0..).zip(increments) {
        assert_eq!(access, MemoryAccess { offset: 1 + 4 * round, ..increment });
    }
    let rest: Vec<_> = rest.iter().map(|it| (it.address, it.len, it.writes, it.offset)).collect();
    assert_eq!(rest, [(0x60_0010, 1, false, 400_001), (FAR_DATA.start, 10, true, 400_004)]);
}
