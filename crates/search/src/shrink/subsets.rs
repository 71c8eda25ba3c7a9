//! Which of a timeline's faults to try without the others.

use std::collections::BTreeSet;

use elsewhen_faults::{Fault, SinceStart};
use elsewhen_world::Timeline;

use super::changes::due_ns;

/// An earlier fault that is enough alone is found by halving.
const SINGLES_MAX: usize = 6;
const LAST_FEW_MAX: usize = 3;

/// The indexes of some faults.
pub type Subset = BTreeSet<usize>;

/// The last fault, alone and with the grave ones just before it.
pub fn last_few(faults: &[Fault]) -> Vec<Subset> {
    let is_wanted =
        |&index: &usize| index + 1 == faults.len() || faults[index].effect.kind().is_grave();
    let latest = Vec::from_iter((0..faults.len()).rev().filter(is_wanted).take(LAST_FEW_MAX));
    let subsets = (1..=latest.len()).map(|count| latest[..count].iter().copied().collect());
    subsets.filter(|it: &Subset| it.len() < faults.len()).collect()
}

/// None, the last few, those since each turn, the grave ones, single faults and each kind alone, with the latest first.
pub fn likeliest_subsets(timeline: &Timeline, ready_ns: SinceStart) -> Vec<Subset> {
    let faults = &timeline.faults;
    let those = |is_kept: &dyn Fn(&Fault) -> bool| {
        (0..faults.len()).filter(|&it| is_kept(&faults[it])).collect()
    };
    let mut subsets = vec![Subset::new()];
    subsets.extend(faults.len().checked_sub(1).map(|last| Subset::from([last])));
    subsets.extend(
        timeline
            .turns
            .iter()
            .rev()
            .map(|turn| those(&|it| due_ns(it, ready_ns) >= turn.at.time_ns)),
    );
    subsets.extend(
        (1..8)
            .map(|power| Subset::from_iter(faults.len().saturating_sub(1 << power)..faults.len())),
    );
    subsets.push(those(&|it| it.effect.kind().is_grave()));
    subsets.extend((0..faults.len()).rev().take(SINGLES_MAX).map(|index| Subset::from([index])));
    subsets
        .extend(faults.iter().rev().map(|own| those(&|it| it.effect.kind() == own.effect.kind())));
    let mut seen = BTreeSet::new();
    subsets.retain(|it| it.len() < faults.len() && seen.insert(it.clone()));
    subsets
}

/// All but one run of `size` faults, for each such run.
pub fn complements(count: usize, size: usize) -> Vec<Subset> {
    let without = |first| (0..first).chain(first + size..count).collect();
    (0..count).step_by(size).map(without).collect()
}

#[cfg(test)]
mod tests {
    use elsewhen_faults::Effect;

    use super::super::changes::tests::timeline;
    use super::*;

    #[test]
    fn the_likeliest_sets_come_first_and_none_twice() {
        let subsets = likeliest_subsets(&timeline(), SinceStart(100));
        let subsets = Vec::from_iter(subsets.into_iter().map(Vec::from_iter));
        assert_eq!(subsets, [&[][..], &[2], &[1, 2], &[1], &[0], &[0, 2]]);
    }

    #[test]
    fn the_last_few_pass_over_slight_faults() {
        let mut faults = timeline().faults;
        faults[1].effect = Effect::Throttle { nodes: Vec::new(), percent: 50 };
        assert_eq!(last_few(&faults), [Subset::from([2]), Subset::from([0, 2])]);
    }
}
