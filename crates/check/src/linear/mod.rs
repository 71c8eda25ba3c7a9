//! Linearizability: is there an order of the operations that keeps to real time and to a model?

pub(crate) mod keyed;
mod search;
mod uncertain;

use std::hash::Hash;

pub use search::{Outcome, Search};

/// A data type, as it behaves with one client.
///
/// The methods with defaults only make the search quicker. Each must be exactly true.
pub trait Model {
    /// The search knows a state only by its hash, so all that tells states apart must go into that.
    type State: Clone + Hash;
    /// A request, with its answer if there was one.
    type Op: Hash;

    fn initial(&self) -> Self::State;

    /// Returns the state after `op`, or `None` if `op` could not have had its answer in `state`.
    fn step(&self, state: &Self::State, op: &Self::Op) -> Option<Self::State>;

    /// Whether `op` never changes the state.
    fn is_read(&self, _op: &Self::Op) -> bool {
        false
    }

    /// Names what `op` makes possible, such as the value that it writes. The search tries an
    /// unanswered operation with such a token only when another one [`needs`](Self::needs) it.
    fn gives(&self, _op: &Self::Op) -> Option<u64> {
        None
    }

    fn needs(&self, _op: &Self::Op) -> impl Iterator<Item = u64> {
        std::iter::empty()
    }

    /// Whether `op` is impossible in `state` and in all that can follow it.
    fn rules_out(&self, _state: &Self::State, _op: &Self::Op) -> bool {
        false
    }
}

/// A hash of 128 bits, which is wide enough to stand for the value without a collision.
pub(crate) fn fingerprint(value: &impl Hash) -> u128 {
    /// Hashes each write on its own, since xxh3's streaming state is slow for a few bytes.
    struct Chain(u128);
    impl std::hash::Hasher for Chain {
        fn write(&mut self, bytes: &[u8]) {
            let mixed = xxhash_rust::xxh3::xxh3_128_with_seed(bytes, self.0 as u64);
            self.0 = self.0.rotate_left(64) ^ mixed;
        }

        fn finish(&self) -> u64 {
            self.0 as u64
        }
    }
    let mut chain = Chain(0);
    value.hash(&mut chain);
    chain.0
}
