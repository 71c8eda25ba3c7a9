//! Pages that a parent and its children share.

use std::ops::Range;

use elsewhen_cpu::{Backing, Cpu, Exit, SharedPages};

use crate::machine::*;

const HEAP: Range<u64> = 1 << 30..(1 << 30) + (32 << 20);

fn fill(guest: &mut Guest, cpu: &mut Cpu, range: Range<u64>, byte: u8) {
    let context = &mut guest.context;
    (context.rip, context.rax) = (CODE, byte.into());
    (context.rcx, context.rdi) = (range.end - range.start, range.start);
    assert_eq!(guest.exit(cpu), Exit::Syscall);
}

fn parent(cpu: &mut Cpu) -> Guest {
    let mut guest = Guest::new(code!("rep stosb", "syscall"));
    map(&mut guest.memory, HEAP, READ_WRITE, Backing::Zero);
    fill(&mut guest, cpu, HEAP, 1);
    guest
}

#[test]
fn children_share_one_copy_until_they_write() {
    let _turn = take_turn();
    let mut cpu = new_cpu(None);
    let (mut parent, page) = (parent(&mut cpu), |n: u8| HEAP.start + u64::from(n) * PAGE);
    let mut children = Vec::new();
    for n in 0..40 {
        let mut child =
            Guest { memory: parent.memory.duplicate().unwrap(), context: parent.context.clone() };
        fill(&mut child, &mut cpu, page(100)..page(101), n);
        fill(&mut parent, &mut cpu, page(n)..page(n + 1), 2);
        children.push(child);
    }
    assert_eq!(SharedPages::host_bytes().unwrap(), HEAP.end - HEAP.start);
    for (child, n) in children.iter().zip(0..) {
        let byte = |n| bytes_at(&child.memory, page(n)..page(n) + 1)[0];
        assert_eq!([byte(0), byte(n), byte(100)], [1 + u8::from(n > 0), 1, n]);
    }
    assert_eq!(bytes_at(&parent.memory, page(100)..page(100) + 1), [1]);
}

#[test]
fn many_small_releases_after_a_fork_take_few_host_mappings() {
    let _turn = take_turn();
    let mut cpu = new_cpu(None);
    let mut parent = parent(&mut cpu);
    drop(parent.memory.duplicate().unwrap());
    for page in HEAP.step_by(2 * PAGE as usize) {
        parent.memory.discard(page..page + PAGE).unwrap();
    }
    fill(&mut parent, &mut cpu, DATA.start..DATA.start, 0);
    assert!(parent.memory.footprint() < 200, "{}", parent.memory.footprint());
    assert_eq!(bytes_at(&parent.memory, HEAP.start + PAGE - 1..HEAP.start + PAGE + 1), [0, 1]);
    assert_eq!(parent.memory.filled_bytes().unwrap(), (HEAP.end - HEAP.start) / 2);
}
