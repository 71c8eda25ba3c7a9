//! Plans near a given one. A changed build keeps different time, so the same faults may have to
//! land a little earlier or later to reach the same state.

use rand::Rng;

use crate::{
    Fault, MICROSECOND, MILLISECOND, SECOND,
    plan::{pick, stream},
    quiet_from_ns,
};

/// How far a fault may move. A seed picks one for the whole plan.
const REACHES_NS: [u64; 5] =
    [100 * MICROSECOND, 5 * MILLISECOND, 50 * MILLISECOND, 300 * MILLISECOND, 2 * SECOND];

/// The same effects with starts nudged and lengths changed, sorted by start.
///
/// If `faults` keeps the promises of [`plan`](crate::plan) for `duration_ns`, so does the result.
pub fn vary(faults: &[Fault], seed: u64, duration_ns: u64) -> Vec<Fault> {
    let mut rng = stream(seed, "vary");
    let reach_ns = pick(&mut rng, &REACHES_NS);
    let stretch_percent_max: u64 = pick(&mut rng, &[0, 10, 50, 100]);
    let mut varied = faults.to_vec();
    varied.sort_by_key(|fault| fault.start_ns);
    for index in 0..varied.len() {
        let (earliest_ns, latest_ns) = room(&varied, index, duration_ns);
        let fault = &mut varied[index];
        let percent = rng.random_range(100 - stretch_percent_max / 4..=100 + stretch_percent_max);
        let length_ns = fault.end_ns.saturating_sub(fault.start_ns);
        let start_ns_min = fault.start_ns.saturating_sub(reach_ns).max(earliest_ns);
        // Never so late that most of the fault is cut off.
        let start_ns_max =
            fault.start_ns.saturating_add(reach_ns).min(latest_ns - length_ns.div_ceil(2));
        fault.start_ns = rng.random_range(start_ns_min..=start_ns_max);
        let stretched_ns = length_ns.saturating_mul(percent).div_ceil(100);
        fault.end_ns = fault.start_ns.saturating_add(stretched_ns).min(latest_ns);
    }
    varied.sort_by_key(|fault| fault.start_ns);
    varied
}

/// The span that a fault may fill: between its neighbours on the same node, before the quiet end,
/// and never less than what it fills now.
fn room(faults: &[Fault], index: usize, duration_ns: u64) -> (u64, u64) {
    let fault = &faults[index];
    let rival = |other: &&Fault| other.effect.excludes(&fault.effect);
    let before = faults[..index].iter().filter(rival).map(|other| other.end_ns.saturating_add(1));
    let after = faults[index + 1..].iter().filter(rival);
    let earliest_ns = before.max().unwrap_or(0);
    let latest_ns = after
        .map(|other| other.start_ns.saturating_sub(1))
        .fold(quiet_from_ns(duration_ns), u64::min);
    (earliest_ns.min(fault.start_ns), latest_ns.max(fault.end_ns).max(fault.start_ns))
}
