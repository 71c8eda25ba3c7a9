//! Counts the goals that partitions have covered.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::Goal;
use crate::{Effect, Fault, Target, effect::places_apart};

const GOALS: [Goal; 5] =
    [Goal::Split(2), Goal::Split(3), Goal::Separate(1, 2), Goal::Separate(2, 2), Goal::Minority];

/// A larger family is not counted: each partition is checked against every open goal.
const FAMILY_GOALS_MAX: f64 = 50_000.0;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Coverage {
    nodes: Vec<String>,
    families: Vec<Family>,
    partitions: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Family {
    goal: Goal,
    total: usize,
    /// The nodes of each goal that is not covered yet. For `Separate`, one set and then the other.
    open: Vec<Vec<usize>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress {
    pub goal: Goal,
    pub covered: usize,
    pub total: usize,
}

impl Coverage {
    /// Starts with nothing covered, for the nodes of [`Target::cluster`].
    pub fn new(targets: &[Target]) -> Self {
        let nodes: Vec<_> = Target::cluster(targets).iter().map(|node| node.name.clone()).collect();
        let n = nodes.len() as u32;
        let fits = |goal: &Goal| goal.nodes_min() <= n.into() && goal.count(n) <= FAMILY_GOALS_MAX;
        let families = GOALS.into_iter().filter(fits).map(|goal| Family::new(goal, nodes.len()));
        Self { families: families.collect(), nodes, partitions: 0 }
    }

    pub fn add(&mut self, faults: &[Fault<impl Ord>]) {
        let cuts = self.cuts(faults);
        self.partitions += cuts.len() as u64;
        for Family { goal, open, .. } in &mut self.families {
            open.retain(|nodes| !cuts.iter().any(|cut| cut.covers(*goal, nodes)));
        }
    }

    /// Adds what another search of the same nodes has covered.
    pub fn absorb(&mut self, other: &Self) {
        self.partitions += other.partitions;
        for (ours, theirs) in self.families.iter_mut().zip(&other.families) {
            let still_open: std::collections::BTreeSet<_> = theirs.open.iter().collect();
            ours.open.retain(|nodes| still_open.contains(nodes));
        }
    }

    /// How many more goals these faults would cover.
    pub fn gain(&self, faults: &[Fault<impl Ord>]) -> usize {
        let cuts = self.cuts(faults);
        let gain = |Family { goal, open, .. }: &Family| {
            open.iter().filter(|nodes| cuts.iter().any(|cut| cut.covers(*goal, nodes))).count()
        };
        self.families.iter().map(gain).sum()
    }

    pub fn is_complete(&self) -> bool {
        self.families.iter().all(|family| family.open.is_empty())
    }

    pub fn nodes(&self) -> &[String] {
        &self.nodes
    }

    /// How many two-way partitions were added.
    pub fn partitions(&self) -> u64 {
        self.partitions
    }

    pub fn progress(&self) -> impl Iterator<Item = Progress> {
        self.families.iter().map(|&Family { goal, total, ref open }| Progress {
            goal,
            covered: total - open.len(),
            total,
        })
    }

    /// The paper's goals are about nodes that cannot talk at all, so one-way cuts do not count.
    fn cuts(&self, faults: &[Fault<impl Ord>]) -> Vec<Cut> {
        let cut = |fault: &Fault<_>| match &fault.effect {
            Effect::Partition { groups, one_way: false, ring_reach } => {
                let place = |node| groups.iter().position(|group| group.contains(node));
                let places = self.nodes.iter().map(place).collect();
                Some(Cut { places, groups: groups.len(), ring_reach: *ring_reach as usize })
            }
            _ => None,
        };
        faults.iter().filter(|fault| fault.start_ns < fault.end_ns).filter_map(cut).collect()
    }
}

impl Family {
    fn new(goal: Goal, n: usize) -> Self {
        let open: Vec<_> = match goal {
            Goal::Separate(k, l) => {
                let with_others = |one: Vec<usize>| {
                    let rest: Vec<_> = (0..n).filter(|node| !one.contains(node)).collect();
                    let others = rest.into_iter().combinations(l as usize);
                    others.map(move |other| [&one[..], &other].concat())
                };
                (0..n).combinations(k as usize).flat_map(with_others).collect()
            }
            _ => (0..n).combinations(goal.size() as usize).collect(),
        };
        Self { goal, total: open.len(), open }
    }
}

/// A partition, by the numbers of the nodes.
struct Cut {
    /// Each node's group.
    places: Vec<Option<usize>>,
    groups: usize,
    ring_reach: usize,
}

impl Cut {
    fn parts(&self, a: usize, b: usize) -> bool {
        let places = self.places[a].zip(self.places[b]);
        places.is_some_and(|(a, b)| places_apart(a, b, self.groups) > self.ring_reach)
    }

    fn covers(&self, goal: Goal, nodes: &[usize]) -> bool {
        let mut pairs = (0..nodes.len()).flat_map(|j| (0..j).map(move |i| (i, j)));
        match goal {
            Goal::Split(_) => pairs.all(|(i, j)| self.parts(nodes[i], nodes[j])),
            Goal::Separate(k, _) => {
                let crosses = |i, j| i < k as usize && j >= k as usize;
                pairs.all(|(i, j)| self.parts(nodes[i], nodes[j]) == crosses(i, j))
            }
            Goal::Minority => {
                let reached = (0..self.places.len()).filter(|&other| !self.parts(nodes[0], other));
                2 * reached.count() < self.places.len()
            }
        }
    }
}
