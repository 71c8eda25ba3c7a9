//! Seeded choices, in integers only, so that every host draws the same.

use rand::{Rng, SeedableRng, seq::IndexedRandom};
use rand_pcg::Pcg64Mcg;

use crate::Span;

pub type Random = Pcg64Mcg;

/// A range that starts at zero is drawn as if it started this many doublings below its end.
const DOUBLINGS_FROM_ZERO: u32 = 10;

/// A generator for one purpose, so that one kind's settings do not move the faults of the others.
pub fn stream(seed: u64, purpose: &str) -> Random {
    purpose.bytes().fold(Random::seed_from_u64(seed), |mut random, byte| {
        Random::seed_from_u64(random.random::<u64>() ^ u64::from(byte))
    })
}

pub fn pick<T: Copy>(random: &mut Random, choices: &[T]) -> T {
    *choices.choose(random).expect("there is a choice")
}

pub fn pick_weighted<T: Copy>(random: &mut Random, choices: &[(T, u32)]) -> T {
    let chosen = choices.choose_weighted(random, |&(_, weight)| u64::from(weight));
    chosen.expect("there is a choice with some weight").0
}

/// Each doubling is about as likely as the next, so that `1ms..10s` gives milliseconds too.
pub fn scaled(random: &mut Random, Span { min, max }: Span) -> i64 {
    if min >= max {
        return min;
    }
    if min < 0 {
        let backwards = max <= 0 || random.random();
        return match backwards {
            true => -scaled(
                random,
                Span { min: max.min(0).saturating_neg(), max: min.saturating_neg() },
            ),
            false => scaled(random, Span { min: 0, max }),
        };
    }
    let base = if min > 0 { min } else { (max >> DOUBLINGS_FROM_ZERO).max(1) };
    let last = (max / base).ilog2().saturating_sub(1);
    let doubling = random.random_range(0..=last);
    let low = if doubling == 0 { min } else { base << doubling };
    let high = if doubling == last { max } else { (base << (doubling + 1)) - 1 };
    random.random_range(low..=high)
}

/// As [`scaled`], but cut to three digits where the span allows, which reads better in a log.
pub fn rounded(random: &mut Random, span: Span) -> i64 {
    let value = scaled(random, span);
    let step = 10i64.pow(value.unsigned_abs().max(1).ilog10().saturating_sub(2));
    Some(value / step * step).filter(|&round| span.contains(round)).unwrap_or(value)
}
