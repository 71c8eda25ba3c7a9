//! Learns which kinds of fault make the system run new code.

use std::collections::BTreeMap;

use elsewhen_faults::{AppliedFault, FaultKind, SinceStart};
use serde::{Deserialize, Serialize};

/// New code counts for a fault that started or ended at most this long before.
const REACTION_NS: u64 = 1_000_000_000;
/// The weight of a kind's record so far, at each new fault of that kind.
const MEMORY: f64 = 0.97;
/// The odds of the best kind. The worst still has odds of 1.
const ODDS_MAX: f64 = 64.0;

/// How many new edges showed, and when.
pub type Discoveries = Vec<(u64, usize)>;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct KindWeights(BTreeMap<FaultKind, Record>);

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Record {
    gain: f64,
    tries: f64,
}

impl Record {
    fn mean(self) -> f64 {
        self.gain / (self.tries + 1.0)
    }
}

impl KindWeights {
    /// `faults` took effect in the run that made `discoveries`.
    pub fn credit(&mut self, faults: &[AppliedFault], discoveries: &Discoveries) {
        for fault in faults {
            let follows = |&&(time_ns, _): &&(u64, usize)| {
                [fault.start_ns, fault.end_ns]
                    .iter()
                    .any(|&ns| (ns..ns + REACTION_NS).contains(&SinceStart(time_ns)))
            };
            let edges: usize = discoveries.iter().filter(follows).map(|&(_, edges)| edges).sum();
            let Record { gain, tries } = self.0.entry(fault.effect.kind()).or_default();
            (*gain, *tries) = (*gain * MEMORY + (edges as f64).sqrt(), *tries * MEMORY + 1.0);
        }
    }

    /// A kind that has not been tried is as good as the best.
    pub fn odds(&self, kind: FaultKind) -> u32 {
        let best = self.0.values().map(|record| record.mean()).fold(0.0, f64::max);
        let share = self.0.get(&kind).filter(|_| best > 0.0).map_or(1.0, |it| it.mean() / best);
        (ODDS_MAX * share.powi(3)).max(1.0) as u32
    }
}

#[cfg(test)]
mod tests {
    use elsewhen_faults::Effect;

    use super::*;

    #[test]
    fn the_kind_that_new_code_follows_is_favoured() {
        let (nodes, second) = (|| vec!["a".into()], REACTION_NS);
        let fault = |effect, start: u64, end: u64| {
            AppliedFault::new(effect, SinceStart(start * second), SinceStart(end * second))
        };
        let kill = fault(Effect::Kill { nodes: nodes() }, 1, 3);
        let pause = fault(Effect::Pause { nodes: nodes(), catch_up_ns: 0 }, 6, 9);
        let mut kind_weights = KindWeights::default();
        kind_weights.credit(&[kill, pause], &vec![(3 * second + 5, 100), (8 * second, 100)]);
        let kinds = [FaultKind::Kill, FaultKind::Pause, FaultKind::Delay];
        assert_eq!(kinds.map(|kind| kind_weights.odds(kind)), [64, 1, 64]);
    }
}
