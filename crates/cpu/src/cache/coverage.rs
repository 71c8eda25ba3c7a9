//! Which edges guests take, in any binary.
//!
//! An edge shows here only until it is linked, so hot code pays nothing. One that the first epoch
//! did not take may be rare. It stays unlinked, and shows once in each epoch, until it proves hot.

use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::memory::{CodeRange, Origin};

/// An edge that is taken this often in one epoch is hot.
const TRIPS_MAX: u32 = 8;

#[derive(Default)]
pub(crate) struct Coverage {
    /// For each edge, the last epoch that took it, and how often.
    trips: FxHashMap<u64, (u32, u32)>,
    pub epoch: u32,
    pub fresh: Vec<u64>,
}

impl Coverage {
    /// Says whether the edge should stay unlinked. `distance` is from a conditional branch to
    /// `target`. An indirect branch has none.
    pub(super) fn note(&mut self, range: CodeRange, target: u64, distance: Option<i32>) -> bool {
        // Generated code has no name that another timeline would know.
        let Origin::Frozen { fingerprint, offset, .. } = range.origin else { return false };
        let place = u128::from(offset + (target - range.start)) << 64;
        let source = distance.map_or(u64::MAX, |distance| u64::from(distance as u32));
        let edge = xxh3_64_with_seed(&(place | u128::from(source)).to_le_bytes(), fingerprint);
        let (epoch, trips) = self.trips.entry(edge).or_default();
        if *trips == TRIPS_MAX {
            return false;
        }
        if *epoch != self.epoch {
            (*epoch, *trips) = (self.epoch, 0);
            self.fresh.push(edge);
        }
        *trips = if self.epoch > 1 { *trips + 1 } else { TRIPS_MAX };
        *trips < TRIPS_MAX
    }
}
