//! Follows a thread's accesses, and says which line of the program's own has led to each.
//!
//! One instruction of a library or an interpreter serves the whole program, so its address says
//! little. What counts is the last instruction or bytecode of the program's own.

use elsewhen_cpu::{MemoryAccess, PAGE_BYTES};
use elsewhen_postmortem::{CodePlace, Origin, Unwinder};
use rustc_hash::FxHashMap;

use super::is_plumbing;
use crate::memory::space::AddressSpace;

/// A library's atomic load or store is among the first accesses after the call.
pub const WRAPPER_REACH: u32 = 4;
/// An interpreter makes about this many accesses where machine code makes one.
const ACCESSES_PER_STEP: u32 = 16;

/// What is known of the code in each address space.
#[derive(Default)]
pub struct Authors {
    instructions: FxHashMap<(u64, u64), Option<Author>>,
    bytecodes: FxHashMap<(u64, u64), Option<Author>>,
    has_jvm: FxHashMap<u64, bool>,
}

#[derive(Clone, Copy)]
pub struct Author {
    /// Of the instruction or the bytecode.
    pub address: u64,
    /// Generated code has none.
    pub place: Option<CodePlace>,
    pub is_in_library: bool,
}

/// One thread's.
#[derive(Default)]
pub struct Trail {
    /// How many accesses it has made.
    pub count: u32,
    /// With the count at its last own access.
    last: Option<(Author, u32)>,
    is_in_own_bytecode: bool,
}

impl Authors {
    /// Also gives the access's distance from its author, which is zero if that made it itself.
    pub fn follow(
        &mut self,
        (space, unwinder): (&AddressSpace, &mut Unwinder),
        trail: &mut Trail,
        access: &MemoryAccess,
    ) -> Option<(Author, u32)> {
        trail.count += 1;
        let has_jvm =
            *self.has_jvm.entry(space.id).or_insert_with(|| unwinder.has_jvm(&space.memory));
        let author = *(self.instructions.entry((space.id, access.rip)))
            .or_insert_with(|| of_instruction(space, access.rip, unwinder));
        let is_generated = author.is_some_and(|it| it.place.is_none());
        let own = match (has_jvm, is_generated) {
            (false, _) => author,
            (true, false) => None,
            (true, true) if access.is_fetch => {
                let bytecode = *(self.bytecodes.entry((space.id, access.address)))
                    .or_insert_with(|| of_bytecode(space, access.address, unwinder));
                trail.is_in_own_bytecode = bytecode.is_some();
                bytecode
            }
            (true, true) => trail.last.map(|it| it.0).filter(|_| trail.is_in_own_bytecode),
        };
        trail.last = own.map(|author| (author, trail.count)).or(trail.last);
        let (author, count) = trail.last?;
        Some((author, (trail.count - count).div_ceil(if has_jvm { ACCESSES_PER_STEP } else { 1 })))
    }
}

fn of_instruction(space: &AddressSpace, address: u64, unwinder: &mut Unwinder) -> Option<Author> {
    let place = unwinder.place(&space.memory, address);
    let origin = place.map_or(Origin::Program, |it| unwinder.origin(it));
    let is_borrowed = (space.vdso..space.vdso + PAGE_BYTES).contains(&address)
        || origin == Origin::GoPackage
        || place.and_then(|it| unwinder.function_at(it)).is_some_and(is_plumbing);
    (!is_borrowed).then_some(Author { address, place, is_in_library: origin == Origin::Library })
}

fn of_bytecode(space: &AddressSpace, address: u64, unwinder: &mut Unwinder) -> Option<Author> {
    let place = unwinder.bytecode(&space.memory, address)?;
    let is_own = !is_plumbing(unwinder.function_at(place)?);
    is_own.then_some(Author { address, place: Some(place), is_in_library: false })
}
