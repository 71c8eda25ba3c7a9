//! Swarm testing: chooses which kinds a timeline uses, and how often.
//!
//! Each seed leaves some kinds out and runs the others at its own pace. A bug that needs a calm
//! network, or a storm of one kind, would hardly ever show under one even blend.

use rand::Rng;

use super::aim::Aim;
use super::draw::Draw;
use super::random::{Random, pick, pick_weighted, stream};
use crate::{Fault, SECOND};

const FAULTS_PER_KIND_MAX: u64 = 1_000;

#[derive(Clone, Copy)]
struct Intensity {
    /// About how many kinds are in use, if enough are allowed.
    kinds: u64,
    /// Mean times between faults of one kind. Each kind picks one.
    gaps_seconds: &'static [u64],
    /// A short timeline would otherwise never see a kind twice. Each kind picks one.
    counts_min: &'static [u64],
}

const INTENSITIES: [(Intensity, u32); 3] = [
    (Intensity { kinds: 2, gaps_seconds: &[24, 48], counts_min: &[1] }, 1),
    (Intensity { kinds: 6, gaps_seconds: &[6, 12, 24, 48], counts_min: &[1, 1, 2] }, 2),
    (Intensity { kinds: 12, gaps_seconds: &[3, 6, 12, 24], counts_min: &[1, 2, 3] }, 1),
];

/// Faults within `window_ns`, which may yet clash with each other. None only if there is no aim.
pub fn draw(seed: u64, aims: &[Aim], window_ns: u64) -> Vec<Fault> {
    let mut random = stream(seed, "weather");
    let intensity = pick_weighted(&mut random, &INTENSITIES);
    let weights: Vec<_> = aims.iter().map(|aim| (aim, aim.settings.weight)).collect();
    let Some(heaviest) = weights.iter().map(|&(_, weight)| u64::from(weight)).max() else {
        return Vec::new();
    };
    // A kind's odds of being in use, out of `whole`. They stop at 3 in 4, so that any may be absent.
    let total: u64 = weights.iter().map(|&(_, weight)| u64::from(weight)).sum();
    let whole = 4 * total;
    let in_use = |weight: u64| (4 * intensity.kinds * weight).min(3 * total);

    let mut faults = Vec::new();
    for &(aim, weight) in &weights {
        let (weight, mut draw) =
            (u64::from(weight), Draw { aim, random: stream(seed, aim.kind.name()) });
        if !happens(&mut draw.random, in_use(weight).into(), whole.into()) {
            continue;
        }
        // Thinning makes up for that limit, and keeps the counts in the ratio of the weights.
        let kept = u128::from(weight) * u128::from(in_use(heaviest));
        let drawn = u128::from(heaviest) * u128::from(in_use(weight));
        for _ in 0..intensity.count(&mut draw.random, window_ns) {
            let fault = draw.planned(window_ns);
            faults.extend(happens(&mut draw.random, kept, drawn).then_some(fault));
        }
    }
    if faults.is_empty() {
        let mut draw = Draw { aim: pick_weighted(&mut random, &weights), random };
        let count = intensity.count(&mut draw.random, window_ns);
        faults.extend((0..count).map(|_| draw.planned(window_ns)));
    }
    faults
}

impl Intensity {
    fn count(self, random: &mut Random, window_ns: u64) -> u64 {
        let paced = window_ns / SECOND / pick(random, self.gaps_seconds);
        paced.clamp(pick(random, self.counts_min), FAULTS_PER_KIND_MAX)
    }
}

/// It takes one number from the stream whatever the odds, so a weight moves no fault.
fn happens(random: &mut Random, times: u128, out_of: u128) -> bool {
    u128::from(random.random::<u32>()) * out_of < times << u32::BITS
}
