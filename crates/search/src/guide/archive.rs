//! The interesting states that a search has seen, and which of them deserves more effort.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use elsewhen_world::{Point, Sign, Signal, Timeline};
use rand::Rng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand_pcg::Pcg64Mcg;
use serde::{Deserialize, Serialize};

/// A program may report a new value with every line, so all of these are bounded.
const FAMILIES_MAX: usize = 256;
const STATES_PER_FAMILY_MAX: usize = 8_192;
const NEW_STATES_PER_RUN_MAX: usize = 64;
const NEW_EDGE_STATES_PER_RUN_MAX: usize = 12;
/// The best state may be a dead end, so the last few stay.
const SCORES_KEPT: usize = 8;

/// No state is ever given up.
const SURPRISE_MIN: f64 = 0.5;
const TIME_LEFT_MIN: f64 = 0.1;

/// States compete for effort within their family, so a flood in one cannot drown another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Family {
    Edges,
    Lines,
    Assertions,
    Values(u64),
    Score(u64),
}

pub type Key = (Family, u64);

#[derive(Clone, Serialize, Deserialize)]
pub struct State<T = Arc<Timeline>> {
    pub timeline: T,
    pub facts: Facts,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Facts {
    pub node: usize,
    pub at: Point,
    pub after: Point,
    /// How many broad timelines had run when it first showed.
    found_at: u64,
    /// How many broad timelines have shown it.
    hits: u64,
    /// The surprise of the branches that led to it, added up.
    depth: f64,
    /// How many states of its family were found with it, often for one and the same event.
    siblings: usize,
    /// On branches from it.
    spent: u64,
    score: f64,
}

/// One stretch of one timeline.
pub struct Run<'a> {
    pub timeline: &'a Arc<Timeline>,
    /// The state that it branched from. Without one it is broad, and what it shows is a fair sample.
    pub parent: Option<Key>,
    pub scale: Scale,
}

/// What states are measured against.
#[derive(Clone, Copy)]
pub struct Scale {
    pub broad_timelines: u64,
    /// What a usual one costs.
    pub timeline_effort: u64,
    pub duration_ns: u64,
    /// From here on there are no faults.
    pub quiet_ns: u64,
}

#[derive(Clone, Default)]
pub struct Archive {
    pub families: BTreeMap<Family, BTreeMap<u64, State>>,
    pub edges: BTreeSet<u64>,
}

impl Archive {
    /// Leaves one edge in each signal: its first new one, or else one that names a state.
    pub fn count_edges(&mut self, signals: &mut Vec<Signal>) {
        let states = self.families.get(&Family::Edges);
        signals.retain_mut(|signal| {
            let Sign::Edges(edges) = &mut signal.sign else { return true };
            let known =
                edges.iter().copied().find(|it| states.is_some_and(|all| all.contains_key(it)));
            edges.retain(|&edge| self.edges.insert(edge));
            edges.extend(known);
            edges.truncate(1);
            !edges.is_empty()
        });
    }

    /// Says whether there was anything new. The edges must have been counted.
    pub fn add(&mut self, run: &Run, signals: Vec<Signal>, random: &mut Pcg64Mcg) -> bool {
        let mut new = BTreeMap::<Family, Vec<(u64, Facts)>>::new();
        let depth = run.parent.map_or(0.0, |parent| self.depth_below(parent, run.scale));
        for Signal { sign, node, at, after } in signals {
            let ((family, name), score) = key_and_score(&sign);
            let (found_at, hits) = (run.scale.broad_timelines, run.parent.is_none().into());
            let facts =
                Facts { node, at, after, found_at, hits, depth, siblings: 1, spent: 0, score };
            let states = self.families.get_mut(&family);
            let is_beaten = |states: &BTreeMap<_, State>| {
                matches!(family, Family::Score(_))
                    && states.values().any(|state| state.facts.score > score)
            };
            match states {
                Some(states) if is_beaten(states) => {}
                Some(states) if states.contains_key(&name) => {
                    states.entry(name).and_modify(|it| it.meet_again(family, run, facts, random));
                }
                _ => new.entry(family).or_default().push((name, facts)),
            }
        }
        let has_room = self.families.len() < FAMILIES_MAX;
        new.retain(|family, _| has_room || self.families.contains_key(family));
        let is_new = !new.is_empty();
        for (family, found) in new {
            self.admit(family, run, found, random);
        }
        is_new
    }

    /// What took long to find from a surprising state is more surprising still.
    fn depth_below(&self, (family, name): Key, scale: Scale) -> f64 {
        let parent = self.families.get(&family).and_then(|states| states.get(&name));
        parent.map_or(0.0, |State { facts, .. }| {
            facts.surprise(family, scale)
                + (facts.spent as f64 / scale.timeline_effort as f64).ln_1p()
        })
    }

    fn admit(
        &mut self,
        family: Family,
        run: &Run,
        mut found: Vec<(u64, Facts)>,
        random: &mut Pcg64Mcg,
    ) {
        let (new_max, kept_max) = match family {
            Family::Edges => (NEW_EDGE_STATES_PER_RUN_MAX, STATES_PER_FAMILY_MAX),
            Family::Score(_) => (1, SCORES_KEPT),
            _ => (NEW_STATES_PER_RUN_MAX, STATES_PER_FAMILY_MAX),
        };
        // The last has all the others behind it, so it is always kept.
        found.reverse();
        found[1..].shuffle(random);
        let states = self.families.entry(family).or_default();
        found.truncate(new_max);
        let siblings = if matches!(family, Family::Values(_)) { 1 } else { found.len() };
        for (name, facts) in found {
            let facts = Facts { siblings, ..facts };
            states.insert(name, State { timeline: run.timeline.clone(), facts });
        }
        if states.len() > kept_max {
            let worth = |state: &State| match family {
                Family::Score(_) => state.facts.score,
                _ => state.facts.weight(family, run.scale),
            };
            let mut ranked: Vec<_> = states.iter().map(|(&name, it)| (worth(it), name)).collect();
            ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
            for (_, name) in &ranked[kept_max - kept_max / 8..] {
                states.remove(name);
            }
        }
    }

    pub fn pick(&self, scale: Scale, random: &mut Pcg64Mcg) -> Option<(Key, State)> {
        let weights = self.families.iter().map(|(&family, states)| {
            let facts = states.values().map(|state| state.facts);
            let promise = facts.clone().map(|it| it.promise(family, scale)).fold(0.0, f64::max);
            let spent = facts.map(|it| it.spent).sum();
            (family, weight(family.importance() * promise, spent, scale))
        });
        let weights: Vec<_> = weights.collect();
        let &(family, _) = weights.choose_weighted(random, |&(_, weight)| weight).ok()?;
        let states: Vec<_> = self.families[&family].iter().collect();
        let weight = |(_, state): &(_, &State)| state.facts.weight(family, scale);
        let &(&name, state) = states.choose_weighted(random, weight).ok()?;
        Some(((family, name), state.clone()))
    }

    pub fn charge(&mut self, (family, name): Key, effort: u64) {
        if let Some(state) = self.families.get_mut(&family).and_then(|it| it.get_mut(&name)) {
            state.facts.spent += effort;
        }
    }

    pub fn len(&self) -> usize {
        self.families.values().map(BTreeMap::len).sum()
    }
}

fn key_and_score(sign: &Sign) -> (Key, f64) {
    match *sign {
        Sign::Edges(ref edges) => ((Family::Edges, edges[0]), 0.0),
        Sign::Line(kind) => ((Family::Lines, kind), 0.0),
        Sign::Assertion(outcome) => ((Family::Assertions, outcome), 0.0),
        Sign::Values { source, values } => ((Family::Values(source), values), 0.0),
        Sign::Score { source, score } => ((Family::Score(source), score.to_bits()), score),
    }
}

impl Family {
    /// What a program says on purpose counts for more.
    fn importance(self) -> f64 {
        match self {
            Self::Edges | Self::Lines => 1.0,
            Self::Assertions => 1.5,
            Self::Values(_) | Self::Score(_) => 3.0,
        }
    }
}

impl State {
    /// An earlier way there leaves more time. And the same line in another setting may lead further.
    fn meet_again(&mut self, family: Family, run: &Run, new: Facts, random: &mut Pcg64Mcg) {
        let old = &mut self.facts;
        old.hits += new.hits;
        let (old_left, new_left) = (old.time_left(run.scale), new.time_left(run.scale));
        let is_earlier = new.at.time_ns < old.at.time_ns - old.at.time_ns / 8;
        let has_settings =
            matches!(family, Family::Lines | Family::Assertions) && run.parent.is_none();
        if is_earlier || has_settings && new_left > 0.7 && random.random_ratio(1, 8) {
            (old.node, old.at, old.after) = (new.node, new.at, new.after);
            old.spent = (old.spent as f64 * (old_left / new_left).min(1.0)) as u64;
            self.timeline = run.timeline.clone();
        }
    }
}

impl Facts {
    /// As a share of the timeline. Time with faults counts for more.
    fn time_left(&self, scale: Scale) -> f64 {
        let until = |end_ns: u64| (1.0 - self.at.time_ns as f64 / end_ns as f64).max(TIME_LEFT_MIN);
        (until(scale.duration_ns) + until(scale.quiet_ns)) / 2.0
    }

    /// The logarithm of how many broad timelines it would take to get there.
    fn surprise(&self, family: Family, scale: Scale) -> f64 {
        let mut one_in = (scale.broad_timelines + 1) as f64 / self.hits.max(1) as f64;
        if let Family::Edges | Family::Score(_) = family {
            // These do not show every time. But one that was found at once is hardly rare.
            one_in = one_in.min(((self.found_at + 1) as f64).powi(2));
        }
        one_in.ln().max(if self.hits == 0 { self.depth } else { 0.0 })
    }

    fn promise(&self, family: Family, scale: Scale) -> f64 {
        let surprise = SURPRISE_MIN + self.surprise(family, scale);
        surprise.powi(3) * self.time_left(scale).powi(2) / (self.siblings as f64).sqrt()
    }

    fn weight(&self, family: Family, scale: Scale) -> f64 {
        weight(self.promise(family, scale), self.spent, scale)
    }
}

/// Effort follows promise. The power lets a newcomer catch up with the others quickly.
fn weight(promise: f64, spent: u64, scale: Scale) -> f64 {
    (promise / (spent + scale.timeline_effort) as f64).powi(3)
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;

    const SCALE: Scale =
        Scale { broad_timelines: 10, timeline_effort: 10, duration_ns: 100, quiet_ns: 100 };

    fn add(archive: &mut Archive, time_ns: u64, signs: impl IntoIterator<Item = Sign>) -> bool {
        let (timeline, at) = (&Arc::new(Timeline::new(0, 100, Vec::new())), Point::at(time_ns));
        let signal = |sign| Signal { sign, node: 0, at, after: at };
        let mut signals = signs.into_iter().map(signal).collect();
        archive.count_edges(&mut signals);
        let run = Run { timeline, parent: None, scale: SCALE };
        archive.add(&run, signals, &mut Pcg64Mcg::seed_from_u64(0))
    }

    fn picks(archive: &Archive, key: Key) -> usize {
        let random = &mut Pcg64Mcg::seed_from_u64(0);
        (0..1_000).filter(|_| archive.pick(SCALE, random).unwrap().0 == key).count()
    }

    #[test]
    fn a_rare_state_gets_more_effort_until_it_is_exhausted() {
        let (mut archive, rare) = (Archive::default(), (Family::Lines, 2));
        assert!(add(&mut archive, 5, [Sign::Line(1), Sign::Line(2)]));
        assert!((0..9).all(|_| !add(&mut archive, 5, [Sign::Line(1)])));
        assert!(picks(&archive, rare) > 950);
        archive.charge(rare, 10_000);
        assert!(picks(&archive, rare) < 50);
    }

    #[test]
    fn a_flood_of_values_is_bounded_and_leaves_others_their_share() {
        let mut archive = Archive::default();
        add(&mut archive, 5, [Sign::Line(1)]);
        for run in 0..200 {
            add(
                &mut archive,
                5,
                (0..100).map(|n| Sign::Values { source: 0, values: run * 100 + n }),
            );
        }
        assert!(archive.len() <= STATES_PER_FAMILY_MAX + 1);
        let random = &mut Pcg64Mcg::seed_from_u64(0);
        for _ in 0..100 {
            archive.charge(archive.pick(SCALE, random).unwrap().0, 10);
        }
        assert!(archive.families[&Family::Lines][&1].facts.spent > 150);
    }

    #[test]
    fn only_a_better_score_and_an_unseen_edge_are_new() {
        let mut archive = Archive::default();
        let scores = [1.0, 1.0, 0.5, 2.0].map(|score| Sign::Score { source: 0, score });
        assert_eq!(scores.map(|sign| add(&mut archive, 5, [sign])), [true, false, false, true]);
        let edges = [vec![1, 2], vec![2], vec![2, 3]].map(Sign::Edges);
        assert_eq!(edges.map(|sign| add(&mut archive, 5, [sign])), [true, false, true]);
    }

    #[test]
    fn the_earliest_way_to_some_values_is_kept() {
        let mut archive = Archive::default();
        for time_ns in [50, 20, 70] {
            add(&mut archive, time_ns, [Sign::Values { source: 0, values: 1 }]);
        }
        assert_eq!(archive.families[&Family::Values(0)][&1].facts.at, Point::at(20));
    }
}
