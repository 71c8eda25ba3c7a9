//! Keeps each distinct stack once. Few are ever named, since that is slow.

use elsewhen_cpu::MemoryAccess;
use elsewhen_postmortem::{CodePlace, Frame, Unwinder};
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64;

use crate::api::record::StackId;
use crate::memory::space::AddressSpace;
use crate::process::thread::Thread;
use crate::sites::{Author, Authors, Trail};

#[derive(Default)]
pub struct Stacks {
    unwinder: Unwinder,
    known: FxHashMap<StackId, Vec<CodePlace>>,
    authors: Authors,
}

impl Stacks {
    pub fn of_thread(&mut self, thread: &Thread) -> StackId {
        let places = self.unwinder.stack(&thread.space.borrow().memory, &thread.context).to_vec();
        self.keep(places)
    }

    /// The program's own code that has led to an access, and how far away that is.
    pub fn author_of(
        &mut self,
        space: &AddressSpace,
        trail: &mut Trail,
        access: &MemoryAccess,
    ) -> Option<(Author, u32)> {
        self.authors.follow((space, &mut self.unwinder), trail, access)
    }

    /// A stack of one frame.
    pub fn of_author(&mut self, author: Author) -> StackId {
        self.keep(Vec::from_iter(author.place))
    }

    /// A stack of one frame, or of none if the edge has no place.
    pub fn of_edge(&mut self, edge: u64) -> StackId {
        self.keep(Vec::from_iter(self.unwinder.place_of_edge(edge)))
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
