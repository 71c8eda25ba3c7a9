//! Which edges guests have taken, in any binary.
//!
//! It costs nothing once code is linked, since only the first trip along an edge comes this way.

use rustc_hash::FxHashSet;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::memory::{CodeRange, Origin};

#[derive(Default)]
pub(crate) struct Coverage {
    known: FxHashSet<u64>,
    pub fresh: Vec<u64>,
}

impl Coverage {
    /// `distance` is from a conditional branch to `target`. An indirect branch has none.
    pub(super) fn note(&mut self, range: CodeRange, target: u64, distance: Option<i32>) {
        // Generated code has no name that another timeline would know.
        let Origin::Frozen { fingerprint, offset, .. } = range.origin else { return };
        let place = u128::from(offset + (target - range.start)) << 64;
        let source = distance.map_or(u64::MAX, |distance| u64::from(distance as u32));
        let edge = xxh3_64_with_seed(&(place | u128::from(source)).to_le_bytes(), fingerprint);
        if self.known.insert(edge) {
            self.fresh.push(edge);
        }
    }
}
