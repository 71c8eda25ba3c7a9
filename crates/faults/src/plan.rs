//! Draws the faults of one timeline.
//!
//! Each seed leaves some kinds out and runs the others at its own pace. A bug that needs a calm
//! network, or a storm of one kind, would hardly ever show under one even blend.

use rand::{
    Rng, SeedableRng,
    seq::{IndexedRandom, SliceRandom},
};
use rand_pcg::Pcg64Mcg;

use crate::{Effect, Fault, FaultKind, MILLISECOND, Mix, SECOND, Target, quiet_from_ns};

const FAULTS_PER_KIND_MAX: u64 = 1_000;

/// Mean times between faults of one kind. A seed picks one for each kind.
const GAPS_NS: [u64; 5] = [3 * SECOND, 6 * SECOND, 12 * SECOND, 24 * SECOND, 48 * SECOND];

/// How long faults last: a blip, about an election timeout, and past a failover.
const LENGTHS_NS: [(u64, u64); 4] = [
    (20 * MILLISECOND, 300 * MILLISECOND),
    (300 * MILLISECOND, 2 * SECOND),
    (2 * SECOND, 8 * SECOND),
    (8 * SECOND, 20 * SECOND),
];

/// The faults for a timeline of `duration_ns`, sorted by start.
///
/// All have ended by [`quiet_from_ns`], and no node is killed or paused twice at once. The plan is
/// empty only if there is no time, or no allowed kind can touch these targets.
pub fn plan(seed: u64, mix: &Mix, targets: &[Target], duration_ns: u64) -> Vec<Fault> {
    let window_ns = quiet_from_ns(duration_ns);
    let kinds: Vec<_> = mix.kinds().filter(|&kind| applies(kind, targets)).collect();
    let weight_max = kinds.iter().map(|&kind| mix.weight(kind)).max();
    let (Some(weight_max), 1..) = (weight_max, window_ns) else { return Vec::new() };

    let mut faults = Vec::new();
    for &kind in &kinds {
        let mut rng = stream(seed, kind.name());
        if !rng.random_ratio(2, 3) {
            continue;
        }
        for _ in 0..draw_count(&mut rng, window_ns) {
            let fault = draw_fault(&mut rng, kind, targets, window_ns);
            let kept = rng.random_ratio(mix.weight(kind), weight_max);
            if kept && !faults.iter().any(|other| clash(&fault, other)) {
                faults.push(fault);
            }
        }
    }
    if faults.is_empty() {
        let mut rng = stream(seed, "at least one");
        let weight = |&kind: &FaultKind| u64::from(mix.weight(kind));
        let kind = *kinds.choose_weighted(&mut rng, weight).expect("weights are positive");
        faults.push(draw_fault(&mut rng, kind, targets, window_ns));
    }
    faults.sort_by_key(|fault| fault.start_ns);
    faults
}

/// A generator for one purpose, so that adding a kind does not move the faults of the others.
pub(crate) fn stream(seed: u64, purpose: &str) -> Pcg64Mcg {
    purpose.bytes().fold(Pcg64Mcg::seed_from_u64(seed), |mut rng, byte| {
        Pcg64Mcg::seed_from_u64(rng.random::<u64>() ^ u64::from(byte))
    })
}

fn applies(kind: FaultKind, targets: &[Target]) -> bool {
    match kind {
        FaultKind::Partition | FaultKind::Delay => targets.len() >= 2,
        _ => targets.iter().any(|target| target.node_faults),
    }
}

/// Touching counts too, so that the order of an end and a start never matters.
fn clash(a: &Fault, b: &Fault) -> bool {
    a.start_ns <= b.end_ns && b.start_ns <= a.end_ns && a.effect.excludes(&b.effect)
}

fn draw_count(rng: &mut Pcg64Mcg, window_ns: u64) -> u64 {
    let paced = window_ns / pick(rng, &GAPS_NS);
    // A short timeline would otherwise never see a kind twice.
    paced.clamp(pick(rng, &[1, 1, 2, 3]), FAULTS_PER_KIND_MAX)
}

fn draw_fault(rng: &mut Pcg64Mcg, kind: FaultKind, targets: &[Target], window_ns: u64) -> Fault {
    let (shortest, longest) = pick(rng, &LENGTHS_NS);
    let longest = longest.min(window_ns);
    let length_ns = rng.random_range(shortest.min(longest.div_ceil(3))..=longest);
    let start_ns = rng.random_range(0..=window_ns - length_ns);
    let effect = match kind {
        FaultKind::Partition => {
            Effect::Partition { groups: draw_groups(rng, targets), one_way: false, ring_reach: 0 }
        }
        FaultKind::Delay => {
            let delay_ns_max = (rng.random_range(4..8) << rng.random_range(0..9)) * MILLISECOND;
            let delay_ns_min = delay_ns_max / 4 * rng.random_range(0..4);
            let node = targets.choose(rng).expect("the kind applies").name.clone();
            let traffic = crate::Traffic {
                nodes: vec![node],
                peers: Vec::new(),
                direction: crate::Direction::Both,
                connections: crate::Connections::ALL,
            };
            Effect::Delay {
                traffic,
                distribution: crate::Distribution::Uniform,
                delay_ns_min,
                delay_ns_max,
            }
        }
        FaultKind::Kill => Effect::Kill { nodes: vec![draw_server(rng, targets)] },
        _ => Effect::Pause { nodes: vec![draw_server(rng, targets)] },
    };
    Fault::new(effect, start_ns, start_ns + length_ns)
}

fn draw_server(rng: &mut Pcg64Mcg, targets: &[Target]) -> String {
    let servers: Vec<_> = targets.iter().filter(|target| target.node_faults).collect();
    pick(rng, &servers).name.clone()
}

/// Two groups, neither empty.
fn draw_groups(rng: &mut Pcg64Mcg, targets: &[Target]) -> Vec<Vec<String>> {
    let (mut split, mut clients): (Vec<_>, Vec<_>) =
        (0..targets.len()).partition(|&index| targets[index].node_faults);
    // Most cuts should run between servers. Now and then a client is cut off like any node.
    if split.len() < 2 || rng.random_ratio(1, 8) {
        split.append(&mut clients);
    }
    split.shuffle(rng);
    let size = if rng.random() { 1 } else { rng.random_range(1..=split.len() / 2) };
    let rest = split.split_off(size);
    let mut groups = [split, rest];
    match rng.random_range(0..3) {
        // Left out, clients reach both sides and can see them disagree.
        0 => {}
        1 => groups[rng.random_range(0..2)].append(&mut clients),
        _ => clients.into_iter().for_each(|client| groups[rng.random_range(0..2)].push(client)),
    }
    let names = groups.map(|mut group| {
        group.sort_unstable();
        group.into_iter().map(|index| targets[index].name.clone()).collect()
    });
    names.into()
}

pub(crate) fn pick<T: Copy>(rng: &mut Pcg64Mcg, choices: &[T]) -> T {
    *choices.choose(rng).expect("there is a choice")
}
