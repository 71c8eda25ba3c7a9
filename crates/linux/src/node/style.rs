//! How a node schedules its threads. One even blend would hide bugs that need an extreme.
//!
//! Each node draws its own style, as in swarm testing. A style with priorities follows PCT: the
//! thread with the highest runs, and priorities change at a few random points.

use std::ops::RangeInclusive;

use elsewhen_random::Stream;
use rand::Rng;
use rand::seq::IndexedRandom;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::base::id::Pid;

/// A slice lasts about 2 to the power of one of these, in nanoseconds: short ones expose races,
/// long ones let a thread get ahead. Short ones are slow to simulate, so they are drawn less often.
const SLICE_EXPONENTS: [(RangeInclusive<u32>, u32); 3] = [(9..=18, 5), (6..=14, 2), (3..=11, 1)];
/// Short slices come in bursts of this many preemptions. The first covers all of a small program.
const FIRST_BURST: u64 = 8_192;
const LATER_BURST: u64 = 512;
/// Between bursts, threads contend for this long with long slices.
const REST_NS: u64 = 4_000_000;
/// Priorities change after one slice in this many, so that no thread waits for ever.
const SLICES_PER_SHUFFLE: u32 = 8;
/// Up to 2 ms, which any busy machine may inflict. The `thread-pause` fault holds a thread longer.
const STARVATION_EXPONENTS: RangeInclusive<u32> = 12..=20;
/// Starvation takes at most one part in this many of a node's time.
const STARVATION_SHARE: u64 = 8;

pub struct Style {
    slice_exponents: RangeInclusive<u32>,
    /// The preemptions that are left of this burst, and the processor time until the next.
    burst_left: u64,
    rest_left_ns: u64,
    /// Seeds each thread's priority. Without, all threads are equal.
    priorities: Option<u64>,
    /// From when a thread may next be kept from running, even with nothing else to run.
    starves_from_ns: Option<u64>,
    /// Linux does not promise which of a futex's waiters it wakes.
    pub wakes_any: bool,
}

impl Default for Style {
    fn default() -> Self {
        let (slice_exponents, _) = SLICE_EXPONENTS[0].clone();
        let (burst_left, rest_left_ns) = (FIRST_BURST, 0);
        let (priorities, starves_from_ns, wakes_any) = (None, None, false);
        Self { slice_exponents, burst_left, rest_left_ns, priorities, starves_from_ns, wakes_any }
    }
}

pub(super) fn scaled(random: &mut Stream, exponents: RangeInclusive<u32>) -> u64 {
    let shortest = 1 << random.random_range(exponents);
    random.random_range(shortest..2 * shortest)
}

impl Style {
    pub fn draw(random: &mut Stream) -> Self {
        let exponents = SLICE_EXPONENTS.choose_weighted(random, |&(_, weight)| weight);
        Self {
            slice_exponents: exponents.expect("there are weights").0.clone(),
            priorities: random.random_ratio(1, 3).then(|| random.random()),
            starves_from_ns: random.random_ratio(1, 3).then_some(0),
            wakes_any: true,
            ..Self::default()
        }
    }

    pub fn slice_ns(&self, random: &mut Stream) -> u64 {
        let (long, _) = &SLICE_EXPONENTS[0];
        scaled(random, if self.rest_left_ns > 0 { long } else { &self.slice_exponents }.clone())
    }

    /// Takes note of a step in which the slice counted down.
    pub fn spend(&mut self, spent_ns: u64, has_slice_ended: bool) {
        if self.rest_left_ns > 0 {
            self.rest_left_ns = self.rest_left_ns.saturating_sub(spent_ns);
        } else if has_slice_ended {
            self.burst_left -= 1;
            if self.burst_left == 0 {
                (self.burst_left, self.rest_left_ns) = (LATER_BURST, REST_NS);
            }
        }
    }

    /// Whether `thread` may take the processor from `running` at once.
    pub fn outranks(&self, thread: Pid, running: Pid) -> bool {
        self.priorities.is_some() && self.priority(thread) > self.priority(running)
    }

    fn priority(&self, thread: Pid) -> Option<u64> {
        Some(xxh3_64_with_seed(&thread.to_le_bytes(), self.priorities?))
    }

    /// Which of `waiting` gets the next slice, or `None` if `running` keeps the processor.
    pub fn choose(
        &mut self,
        random: &mut Stream,
        running: Option<Pid>,
        waiting: &[Pid],
    ) -> Option<usize> {
        let Some(seed) = &mut self.priorities else {
            return (!waiting.is_empty()).then(|| random.random_range(0..waiting.len()));
        };
        if random.random_ratio(1, SLICES_PER_SHUFFLE) {
            *seed = random.random();
        }
        let best = (0..waiting.len()).max_by_key(|&index| self.priority(waiting[index]))?;
        running.is_none_or(|running| self.outranks(waiting[best], running)).then_some(best)
    }

    pub fn may_starve(&self, now_ns: u64) -> bool {
        self.starves_from_ns.is_some_and(|from_ns| from_ns <= now_ns)
    }

    /// How long to starve a thread whose slice has just run out, if at all.
    pub fn starvation_ns(&mut self, random: &mut Stream, now_ns: u64) -> Option<u64> {
        let length_ns = self.may_starve(now_ns).then(|| scaled(random, STARVATION_EXPONENTS))?;
        self.starves_from_ns = Some(now_ns + length_ns * STARVATION_SHARE);
        Some(length_ns)
    }
}
