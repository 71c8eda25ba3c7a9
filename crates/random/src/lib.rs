//! The random streams of a timeline.
//!
//! Every choice inside a timeline is drawn from a [`Stream`], and every stream comes from the
//! timeline's one [`Seed`]. A branch [replaces](Seed::replace) that seed, and each stream notices at
//! its next draw. So no part of the simulator has to reseed anything, and none can forget to.
//!
//! ```
//! use elsewhen_random::{Purpose, Seed};
//! use rand::Rng;
//!
//! let seed = Seed::new(7);
//! let mut disk = seed.stream(Purpose::Disk { node: 0 });
//! seed.replace(8);
//! let mut fresh = Seed::new(8).stream(Purpose::Disk { node: 0 });
//! assert_eq!(disk.random::<u64>(), fresh.random::<u64>());
//! ```

mod purpose;

use std::cell::Cell;
use std::rc::Rc;

use rand::RngCore;
use rand_pcg::Pcg64Mcg;

pub use self::purpose::Purpose;

/// A timeline's seed. All clones are the same seed.
#[derive(Clone, Default)]
pub struct Seed(Rc<Shared>);

#[derive(Default)]
struct Shared {
    first: u64,
    current: Cell<u64>,
    /// A branch may repeat the seed before it, and must still restart every stream.
    replacements: Cell<u64>,
}

impl Seed {
    pub fn new(seed: u64) -> Self {
        Self(Rc::new(Shared { first: seed, current: Cell::new(seed), replacements: Cell::new(0) }))
    }

    /// Restarts every stream from `seed`.
    pub fn replace(&self, seed: u64) {
        self.0.current.set(seed);
        self.0.replacements.update(|count| count + 1);
    }

    pub fn stream(&self, purpose: Purpose) -> Stream {
        let generator = purpose.generator(self.0.current.get());
        Stream { seed: self.clone(), purpose, replacements: self.0.replacements.get(), generator }
    }

    /// Draws from the timeline's first seed, for a choice that must come out the same after a branch.
    pub fn fixed(&self, purpose: Purpose) -> impl RngCore + use<> {
        purpose.generator(self.0.first)
    }
}

/// The draws for one purpose. Each purpose has its own, so that one part's draws never move another's.
pub struct Stream {
    seed: Seed,
    purpose: Purpose,
    /// How often the seed had been replaced when `generator` was made.
    replacements: u64,
    generator: Pcg64Mcg,
}

impl Stream {
    #[inline]
    fn generator(&mut self) -> &mut Pcg64Mcg {
        if self.replacements != self.seed.0.replacements.get() {
            self.restart();
        }
        &mut self.generator
    }

    #[cold]
    fn restart(&mut self) {
        *self = self.seed.stream(self.purpose);
    }
}

impl RngCore for Stream {
    #[inline]
    fn next_u32(&mut self) -> u32 {
        self.generator().next_u32()
    }

    #[inline]
    fn next_u64(&mut self) -> u64 {
        self.generator().next_u64()
    }

    fn fill_bytes(&mut self, bytes: &mut [u8]) {
        self.generator().fill_bytes(bytes);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LINK: Purpose = Purpose::Link { from: 0, to: 1 };

    #[test]
    fn replacing_a_seed_with_itself_still_restarts_its_streams() {
        let seed = Seed::new(1);
        let mut stream = seed.stream(LINK);
        let first = stream.next_u64();
        assert_ne!(stream.next_u64(), first);
        seed.replace(1);
        assert_eq!(stream.next_u64(), first);
    }

    #[test]
    fn a_fixed_choice_outlasts_a_branch() {
        let seed = Seed::new(1);
        let before = seed.fixed(LINK).next_u64();
        seed.replace(2);
        assert_eq!(seed.fixed(LINK).next_u64(), before);
        assert_ne!(seed.stream(LINK).next_u64(), before);
    }
}
