//! Keeps each distinct stack once. Few are ever named, since that is slow.

use elsewhen_postmortem::{CodePlace, Frame, Unwinder};
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64;

use crate::api::record::StackId;
use crate::memory::space::AddressSpace;
use crate::process::thread::Thread;
use crate::sites::is_plumbing;

#[derive(Default)]
pub struct Stacks {
    unwinder: Unwinder,
    known: FxHashMap<StackId, Vec<CodePlace>>,
    /// By address space and address. An instruction in plumbing has `None`.
    instructions: FxHashMap<(u64, u64), Option<StackId>>,
}

impl Stacks {
    pub fn of_thread(&mut self, thread: &Thread) -> StackId {
        let places = self.unwinder.stack(&thread.space.borrow().memory, &thread.context).to_vec();
        self.keep(places)
    }

    /// A stack of one frame, unless the instruction is in plumbing.
    pub fn of_instruction(&mut self, space: &AddressSpace, address: u64) -> Option<StackId> {
        if let Some(&known) = self.instructions.get(&(space.id, address)) {
            return known;
        }
        let place = self.unwinder.place(&space.memory, address);
        let is_own = !place.and_then(|it| self.unwinder.function_at(it)).is_some_and(is_plumbing);
        let id = is_own.then(|| self.keep(Vec::from_iter(place)));
        self.instructions.insert((space.id, address), id);
        id
    }

    /// The id leaves the modules' numbers out, so that it is the same in every branch.
    fn keep(&mut self, places: Vec<CodePlace>) -> StackId {
        let id = xxh3_64(bytemuck::cast_slice(&Vec::from_iter(places.iter().map(|it| it.1))));
        self.known.entry(id).or_insert(places);
        id
    }

    pub fn name(&self, ids: &[StackId]) -> Vec<Vec<Frame>> {
        let places = |id| self.known.get(id).into_iter().flatten();
        let named = self.unwinder.frames(&ids.iter().flat_map(places).copied().collect());
        ids.iter().map(|id| places(id).flat_map(|place| named[place].clone()).collect()).collect()
    }
}
