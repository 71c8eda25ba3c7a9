//! Code that is rewritten, remapped or protected after it has run.

use elsewhen_cpu::{Access, Backing, Cpu, Exit, Fault, FrozenPages, Protection, SharedPages};

use crate::machine::*;

const FUNCTION: u64 = 0x50_0000;
const FUNCTION_PAGE: std::ops::Range<u64> = FUNCTION..FUNCTION + PAGE;

fn returning(value: u8) -> [u8; 6] {
    [0xb8, value, 0, 0, 0, 0xc3]
}

fn caller() -> Guest {
    Guest::new(code!("call rbx; syscall"))
}

/// What the function at `address` returns, the same through fast and careful code.
fn call(guest: &mut Guest, cpu: &mut Cpu, address: u64) -> Result<u64, Exit> {
    let results = [1000, 1000, 10].map(|budget| {
        (guest.context.rip, guest.context.rbx) = (CODE, address);
        match guest.run(cpu, budget).exit {
            Exit::Syscall => Ok(guest.context.rax),
            other => Err(other),
        }
    });
    assert!(results.iter().all(|result| *result == results[0]), "{results:?}");
    results[0].clone()
}

#[test]
fn a_store_into_the_next_instruction_takes_effect() {
    let _turn = take_turn();
    let code = code!(
        "mov ecx, 200",
        "2: mov [rip + 3f + 1], cl",
        "3: mov edx, 0; add eax, edx; dec ecx; jnz 2b; syscall",
    );
    for (shake, budget) in [(None, 1 << 20), (None, 7), (Some(1), 100)] {
        let (mut cpu, mut guest) = (new_cpu(shake), caller());
        map(&mut guest.memory, CODE..CODE + PAGE, Protection::all(), Backing::Zero);
        guest.memory.write(CODE, code).unwrap();
        while guest.run(&mut cpu, budget).exit == Exit::Budget {}
        assert_eq!(guest.context.rax, (1..=200).sum());
    }
}

#[test]
fn writes_by_the_kernel_take_effect() {
    let _turn = take_turn();
    let (mut cpu, mut guest) = (new_cpu(None), caller());
    map(&mut guest.memory, FUNCTION_PAGE, Protection::all(), Backing::Zero);
    for value in 1..5 {
        guest.memory.write(FUNCTION, &returning(value)).unwrap();
        assert_eq!(call(&mut guest, &mut cpu, FUNCTION), Ok(value.into()));
    }
}

#[test]
fn shared_code_follows_its_file() {
    let _turn = take_turn();
    let (mut cpu, mut guest, pages) = (new_cpu(None), caller(), SharedPages::new(PAGE).unwrap());
    let backing = Backing::Shared { pages: pages.clone(), offset: 0 };
    map(&mut guest.memory, FUNCTION_PAGE, READ_EXECUTE, backing);
    for value in 1..3 {
        pages.write_at(0, &returning(value)).unwrap();
        assert_eq!(call(&mut guest, &mut cpu, FUNCTION), Ok(value.into()));
    }
    pages.set_len(0).unwrap();
    let bus = Exit::Fault(Fault::Bus { address: FUNCTION });
    assert_eq!(call(&mut guest, &mut cpu, FUNCTION), Err(bus));
}

#[test]
fn shared_pages_that_were_frozen_change_for_their_own_mappings_alone() {
    let _turn = take_turn();
    let mut bytes = returning(1).to_vec();
    bytes.resize(1 << 20, 0);
    let (mut cpu, file) = (new_cpu(None), FrozenPages::from_bytes(&bytes).unwrap());
    let mut copies = [(); 3].map(|()| (caller(), SharedPages::from_frozen(&file).unwrap()));
    for (guest, pages) in &mut copies {
        let backing = Backing::Shared { pages: pages.clone(), offset: 0 };
        map(&mut guest.memory, FUNCTION_PAGE, READ_EXECUTE, backing);
        assert_eq!(call(guest, &mut cpu, FUNCTION), Ok(1));
    }
    copies[0].1.write_at(0, &returning(2)).unwrap();
    let memory = &mut copies[1].0.memory;
    memory.protect(FUNCTION_PAGE, READ_WRITE).unwrap();
    memory.write(FUNCTION, &returning(3)).unwrap();
    memory.protect(FUNCTION_PAGE, READ_EXECUTE).unwrap();
    let results = copies.each_mut().map(|(guest, _)| call(guest, &mut cpu, FUNCTION));
    assert_eq!(results, [Ok(2), Ok(3), Ok(1)]);
    let mut first = [0; 8];
    file.read_at(0, &mut first);
    assert_eq!(first, bytes[..8]);
}

#[test]
fn patching_a_file_mapping_touches_no_other_process() {
    let _turn = take_turn();
    let (mut cpu, file) = (new_cpu(None), FrozenPages::from_bytes(&returning(1)).unwrap());
    let [mut patched, mut other] = [caller(), caller()];
    for guest in [&mut patched, &mut other] {
        map(&mut guest.memory, FUNCTION_PAGE, READ_EXECUTE, private(&file));
        assert_eq!(call(guest, &mut cpu, FUNCTION), Ok(1));
    }
    patched.memory.protect(FUNCTION_PAGE, READ_WRITE).unwrap();
    patched.memory.write(FUNCTION, &returning(2)).unwrap();
    patched.memory.protect(FUNCTION_PAGE, READ_EXECUTE).unwrap();
    assert_eq!(call(&mut patched, &mut cpu, FUNCTION), Ok(2));
    assert_eq!(call(&mut other, &mut cpu, FUNCTION), Ok(1));
    patched.memory.discard(FUNCTION_PAGE).unwrap();
    assert_eq!(call(&mut patched, &mut cpu, FUNCTION), Ok(1));
}

#[test]
fn mapping_protecting_and_unmapping_take_effect() {
    let _turn = take_turn();
    let (mut cpu, mut guest) = (new_cpu(None), caller());
    let not_code = Err(Exit::Fault(Fault::Page { address: FUNCTION, access: Access::Execute }));
    for value in 1..3 {
        let file = FrozenPages::from_bytes(&returning(value)).unwrap();
        map(&mut guest.memory, FUNCTION_PAGE, READ_EXECUTE, private(&file));
        assert_eq!(call(&mut guest, &mut cpu, FUNCTION), Ok(value.into()));
    }
    guest.memory.protect(FUNCTION_PAGE, Protection::READ).unwrap();
    assert_eq!(call(&mut guest, &mut cpu, FUNCTION), not_code);
    guest.memory.protect(FUNCTION_PAGE, Protection::EXECUTE).unwrap();
    assert_eq!(call(&mut guest, &mut cpu, FUNCTION), Ok(2));
    guest.memory.unmap(FUNCTION_PAGE).unwrap();
    assert_eq!(call(&mut guest, &mut cpu, FUNCTION), not_code);
}

#[test]
fn an_instruction_can_span_two_regions() {
    let _turn = take_turn();
    let (mut cpu, mut guest) = (new_cpu(None), caller());
    let opcodes = FrozenPages::from_bytes(&[0xb8; PAGE as usize]).unwrap();
    map(&mut guest.memory, FUNCTION - PAGE..FUNCTION, READ_EXECUTE, private(&opcodes));
    map(&mut guest.memory, FUNCTION_PAGE, Protection::all(), Backing::Zero);
    for value in 1..3 {
        guest.memory.write(FUNCTION, &returning(value)[1..]).unwrap();
        assert_eq!(call(&mut guest, &mut cpu, FUNCTION - 1), Ok(value.into()));
    }
}

/// `mov eax, imm32` lies across the two pages when `FUNCTION` is the second.
#[test]
fn stores_by_the_guest_take_effect_in_linked_code() {
    let _turn = take_turn();
    let code = code!(
        "mov esi, 300",
        "2: mov [rbx + 3], sil; mov edi, 40",
        "3: call rbx; shr eax, 16; add ebp, eax; dec edi; jnz 3b",
        "dec esi; jnz 2b; syscall",
    );
    for function in [FUNCTION, FUNCTION - 2, FUNCTION - 5] {
        for (shake, budget) in [(None, 1 << 20), (None, 150), (None, 7), (Some(1), 500)] {
            let (mut cpu, mut guest) = (new_cpu(shake), Guest::new(code));
            let pages = FUNCTION - PAGE..FUNCTION + PAGE;
            map(&mut guest.memory, pages, Protection::all(), Backing::Zero);
            guest.memory.write(function, &returning(0)).unwrap();
            guest.context.rbx = function;
            while guest.run(&mut cpu, budget).exit == Exit::Budget {}
            assert_eq!(guest.context.rbp, (1..=300).map(|count| 40 * (count % 256)).sum());
        }
    }
}

#[test]
fn a_write_beside_generated_code_and_a_larger_mapping_keep_its_translations() {
    let _turn = take_turn();
    let (mut cpu, mut guest) = (new_cpu(None), caller());
    map(&mut guest.memory, FUNCTION_PAGE, Protection::all(), Backing::Zero);
    guest.memory.write(FUNCTION, &returning(1)).unwrap();
    assert_eq!(call(&mut guest, &mut cpu, FUNCTION), Ok(1));
    let blocks = cpu.statistics().blocks;
    guest.memory.write(FUNCTION + 100, &returning(2)).unwrap();
    map(&mut guest.memory, FUNCTION + PAGE..FUNCTION + 2 * PAGE, Protection::all(), Backing::Zero);
    assert_eq!(call(&mut guest, &mut cpu, FUNCTION), Ok(1));
    assert_eq!(cpu.statistics().blocks, blocks);
}

#[test]
fn a_process_never_runs_the_code_of_the_last_one_in_its_window() {
    let _turn = take_turn();
    let mut cpu = new_cpu(None);
    for value in [1, 2, 2, 3] {
        let mut guest = caller();
        if value == 3 {
            let file = FrozenPages::from_bytes(&returning(value)).unwrap();
            map(&mut guest.memory, FUNCTION_PAGE, READ_EXECUTE, private(&file));
        } else {
            map(&mut guest.memory, FUNCTION_PAGE, Protection::all(), Backing::Zero);
            guest.memory.write(FUNCTION, &returning(value)).unwrap();
        }
        assert_eq!(call(&mut guest, &mut cpu, FUNCTION), Ok(value.into()));
    }
}
