//! Random changes to the translator's own choices, which show that no result depends on them.

use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;

use crate::translate::BLOCK_MAX;

/// Most lifetimes of the cache are this short at most, in instructions.
const SHORT_LIFE_MAX: u64 = 500;
/// The others last in proportion to what was translated, so that a large program still spends
/// most of its time running.
const LONG_LIFE_PER_STUB_MAX: u64 = 8192;

pub(crate) struct Shake(Option<Shaking>);

struct Shaking {
    random: Pcg64Mcg,
    instructions: u64,
    life: u64,
    life_per_stub: u64,
}

impl Shake {
    pub fn new(seed: Option<u64>) -> Self {
        let random = seed.map(Pcg64Mcg::seed_from_u64);
        Self(random.map(|random| Shaking { random, instructions: 0, life: 0, life_per_stub: 0 }))
    }

    pub fn is_on(&self) -> bool {
        self.0.is_some()
    }

    pub fn block_limit(&mut self) -> u32 {
        let Some(Shaking { random, .. }) = &mut self.0 else { return BLOCK_MAX };
        let most = if random.random_ratio(1, 3) { 4 } else { BLOCK_MAX };
        random.random_range(1..=most)
    }

    #[inline]
    pub fn note_instructions(&mut self, count: u64) {
        if let Some(shaking) = &mut self.0 {
            shaking.instructions += count;
        }
    }

    /// Whether to flush the cache now. `stubs` measures what it holds.
    #[inline]
    pub fn is_due(&self, stubs: usize) -> bool {
        self.0.as_ref().is_some_and(|shaking| {
            shaking.instructions > shaking.life + shaking.life_per_stub * stubs as u64
        })
    }

    /// Chooses how long an empty cache will last.
    pub fn start_life(&mut self) {
        let Some(shaking) = &mut self.0 else { return };
        let random = &mut shaking.random;
        shaking.instructions = 0;
        shaking.life = random.random_range(0..SHORT_LIFE_MAX);
        let is_long = random.random_ratio(1, 8);
        shaking.life_per_stub =
            if is_long { random.random_range(0..LONG_LIFE_PER_STUB_MAX) } else { 0 };
    }
}
