//! Which edges guests take, in any binary, and which bytecodes their interpreters run.
//!
//! An edge shows here only until it is linked, so hot code pays nothing. One that the first epoch
//! did not take may be rare. It stays unlinked, and shows once in each epoch, until it proves hot.

use rustc_hash::FxHashMap;

use super::{Arrival, Cache};
use crate::memory::Origin;
use crate::translate::{Edge, StubKind};
use crate::{Memory, edges};

/// An edge that is taken this often in one epoch is hot.
const TRIPS_MAX: u32 = 8;
/// A large program has too many such edges. After this many trips in one epoch, each is linked at once.
const EPOCH_TRIPS_MAX: u32 = 20_000;

#[derive(Default)]
pub(crate) struct Coverage {
    /// For each edge, the last epoch that took it, and how often.
    trips: FxHashMap<u64, (u32, u32)>,
    epoch: u32,
    epoch_trips: u32,
    pub fresh: Vec<u64>,
}

impl Coverage {
    pub fn next_epoch(&mut self) {
        (self.epoch, self.epoch_trips) = (self.epoch + 1, 0);
    }

    /// Says whether the edge should stay unlinked.
    fn note(&mut self, edge: u64) -> bool {
        let (epoch, trips) = self.trips.entry(edge).or_default();
        if *trips == TRIPS_MAX {
            return false;
        }
        if *epoch != self.epoch {
            (*epoch, *trips) = (self.epoch, 0);
            self.fresh.push(edge);
        }
        let may_be_rare = self.epoch > 1 && self.epoch_trips < EPOCH_TRIPS_MAX;
        self.epoch_trips += u32::from(may_be_rare);
        *trips = if may_be_rare { *trips + 1 } else { TRIPS_MAX };
        *trips < TRIPS_MAX
    }
}

impl Cache {
    /// Notes the edge by which control arrived, and says whether it should stay unlinked.
    pub(super) fn keeps_probe<L: Clone + PartialEq>(
        &mut self,
        memory: &Memory<L>,
        rip: u64,
        arrival: Arrival,
    ) -> bool {
        let Some(coverage) = &mut self.coverage else { return false };
        let distance = match arrival {
            Arrival::Indirect | Arrival::Unguessed(_) => None,
            Arrival::Edge(stub) => match self.tables.stubs[stub as usize].kind {
                StubKind::Edge(Edge { distance: distance @ Some(_), .. }) => distance,
                _ => return false,
            },
            Arrival::Plain | Arrival::Stale | Arrival::Door(_) => return false,
        };
        if self.images.is_full() {
            return false;
        }
        let Some(image) = self.images.at(&mut self.arena, rip) else { return false };
        let edge = match image.range.origin {
            Origin::Frozen { fingerprint, offset, .. } => {
                Some(edges::in_file(fingerprint, offset + (rip - image.range.start), distance))
            }
            _ => distance.and_then(|_| edges::in_generated_code(memory, rip)),
        };
        edge.is_some_and(|edge| coverage.note(edge))
    }

    /// An interpreter is about to fetch the bytecode at `address`, for the first time.
    #[cold]
    pub fn note_fetch<L: Clone + PartialEq>(&mut self, memory: &Memory<L>, address: u64) {
        self.arena.mark_fetched(address);
        if let Some((coverage, edge)) =
            self.coverage.as_mut().zip(edges::in_bytecode(memory, address))
        {
            coverage.note(edge);
        }
    }
}
