//! Drawing delays. Only integers take part, so that every host draws the same.

use rand::Rng;

use super::Distribution;

/// Shapes are drawn as a share of the range, in units of `1 / WHOLE`.
const WHOLE: u64 = 1 << 32;
const EXPONENTIAL_MEANS_IN_RANGE: u64 = 8;
const PARETO_SCALES_IN_RANGE: u64 = 100;

impl Distribution {
    /// Each shape is cut off at the ends of the range, so no value piles up there.
    pub(super) fn draw_ns(self, min_ns: u64, max_ns: u64, random: &mut impl Rng) -> u64 {
        let share = match self {
            Self::Uniform => random.random_range(0..=WHOLE),
            Self::Normal => normal(random),
            Self::Exponential => exponential(random),
            Self::Pareto => pareto(random),
        };
        let span_ns = u128::from(max_ns.saturating_sub(min_ns));
        min_ns + (span_ns * u128::from(share) / u128::from(WHOLE)) as u64
    }
}

/// Twelve uniform draws add up to a mean of 6 and a deviation of 1. Three deviations each way fit.
fn normal(random: &mut impl Rng) -> u64 {
    loop {
        let sum: u64 = (0..12).map(|_| u64::from(random.next_u32())).sum();
        if (3 * WHOLE..=9 * WHOLE).contains(&sum) {
            return (sum - 3 * WHOLE) / 6;
        }
    }
}

/// Von Neumann's method: a falling run of draws that starts at x has an odd length with
/// probability e^-x, and each failure adds one mean. Having no memory, the tail can wrap around.
fn exponential(random: &mut impl Rng) -> u64 {
    let mut means = 0;
    loop {
        let first = random.next_u32();
        let (mut last, mut odd) = (first, true);
        while let Some(lower) = Some(random.next_u32()).filter(|&next| next < last) {
            (last, odd) = (lower, !odd);
        }
        if odd {
            return (means * WHOLE + u64::from(first)) / EXPONENTIAL_MEANS_IN_RANGE;
        }
        means = (means + 1) % EXPONENTIAL_MEANS_IN_RANGE;
    }
}

/// Shape 1, moved to start at 0: 1/u - 1 for a uniform u.
fn pareto(random: &mut impl Rng) -> u64 {
    let uniform = random.random_range(WHOLE.div_ceil(PARETO_SCALES_IN_RANGE + 1)..WHOLE);
    (u64::MAX / uniform - WHOLE) / PARETO_SCALES_IN_RANGE
}
