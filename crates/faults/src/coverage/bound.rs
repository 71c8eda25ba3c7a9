//! How many random partitions suffice. These floats are only ever reported: none reaches a plan.

use super::Goal;

const NODES_MAX: u32 = 100_000;
const GOAL_NODES_MAX: u64 = 64;
/// Past this, a float no longer holds every whole number.
const TESTS_MAX: f64 = (1u64 << 53) as f64;

/// For independent partitions, with every division into [`Goal::sides`] sides equally likely.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bound {
    pub goals: f64,
    /// That one partition covers any one goal.
    pub probability: f64,
    pub tests: u64,
    /// This comes from the paper's simpler and looser formula, unless that passes the limit.
    pub tests_by_closed_form: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BoundError {
    #[error("the goal `{0}` needs at least {min} nodes", min = .0.nodes_min())]
    TooFewNodes(Goal),
    #[error("the limit is {NODES_MAX} nodes")]
    TooManyNodes,
    #[error("a goal may name at most {GOAL_NODES_MAX} nodes")]
    GoalTooLarge,
    #[error("the confidence must be at least 0 and below 1: random tests are never certain")]
    Confidence,
    #[error("the probability must be above 0, and at most 1")]
    Probability,
    #[error("that would take more than 2^53 tests, the limit")]
    TooManyTests,
}

/// The paper's general theorem: how many independent tests cover all of `goals` with this
/// confidence, if one test covers each with at least this probability.
///
/// Confidence 0 gives a number of tests that some lucky choice achieves.
pub fn tests_for(goals: f64, probability: f64, confidence: f64) -> Result<u64, BoundError> {
    if !(probability > 0.0 && probability <= 1.0) {
        return Err(BoundError::Probability);
    }
    whole((goals.ln() + margin(confidence)?) / probability)
}

/// ln 1/ε, where ε is the accepted risk of missing a goal.
fn margin(confidence: f64) -> Result<f64, BoundError> {
    let is_valid = (0.0..1.0).contains(&confidence);
    if is_valid { Ok(-(-confidence).ln_1p()) } else { Err(BoundError::Confidence) }
}

fn whole(tests: f64) -> Result<u64, BoundError> {
    if tests <= TESTS_MAX {
        Ok((tests.ceil() as u64).max(1))
    } else {
        Err(BoundError::TooManyTests)
    }
}

impl Goal {
    pub fn bound(self, nodes: u32, confidence: f64) -> Result<Bound, BoundError> {
        if nodes > NODES_MAX {
            return Err(BoundError::TooManyNodes);
        }
        if u64::from(nodes) < self.nodes_min() {
            return Err(BoundError::TooFewNodes(self));
        }
        if self.size() > GOAL_NODES_MAX {
            return Err(BoundError::GoalTooLarge);
        }
        let (n, size, margin) = (f64::from(nodes), self.size() as f64, margin(confidence)?);
        let (goals, probability) = (self.count(nodes), self.probability(nodes));
        let is_odd = !nodes.is_multiple_of(2);
        // The least probability for any number of nodes.
        let floor = match self {
            Self::Split(k) => (1..=k).map(|i| f64::from(i) / f64::from(k)).product(),
            Self::Separate(..) => (1.0 - size).exp2(),
            Self::Minority => 1.0 / if is_odd { 3.0 } else { 7.0 },
        };
        // The paper's best formula for each goal.
        let tests = match self {
            Self::Split(2) => whole(2.0 * n.log2() - (1.0 - confidence).log2() - 1.0),
            Self::Separate(..) => tests_for(goals, floor, confidence),
            // The paper proves this for halves. It holds for all divisions too, as a test checks.
            Self::Minority if is_odd => tests_for(goals, (n - 1.0) / (2.0 * n), confidence),
            _ => tests_for(goals, probability.min(1.0), confidence),
        }?;
        let tests_by_closed_form = whole((size * n.ln() + margin) / floor).ok();
        Ok(Bound { goals, probability, tests, tests_by_closed_form })
    }

    /// The two sets of `Separate` count in either order, as in the paper. It needs enough nodes.
    pub(super) fn count(self, nodes: u32) -> f64 {
        match self {
            Self::Split(k) => choose(nodes, k),
            Self::Separate(k, l) => choose(nodes, k) * choose(nodes - k, l),
            Self::Minority => nodes.into(),
        }
    }

    fn probability(self, nodes: u32) -> f64 {
        // Of all ways to give each node one of two sides, the share that leaves neither empty.
        let proper = 1.0 - (1.0 - f64::from(nodes)).exp2();
        match self {
            Self::Split(k) => 1.0 / divisions_per_splitting_one(nodes, k),
            Self::Separate(..) => (1.0 - self.size() as f64).exp2() / proper,
            Self::Minority => {
                // The number of others that join a node is binomial. That is symmetric, so only
                // its middle terms keep the odds of a minority from being a half.
                let pairs = (1..=(nodes - 1) / 2).map(f64::from);
                let middle: f64 = pairs.map(|i| (2.0 * i - 1.0) / (2.0 * i)).product();
                let excess = if nodes.is_multiple_of(2) {
                    (1.0 - 1.0 / f64::from(nodes)) * 2.0
                } else {
                    1.0
                };
                (1.0 - middle * excess) / 2.0 / proper
            }
        }
    }
}

fn choose(n: u32, k: u32) -> f64 {
    (0..k.min(n - k)).fold(1.0, |ways, i| ways * f64::from(n - i) / f64::from(i + 1))
}

/// S(n, k) / k^(n-k), by the recurrence of the Stirling numbers, scaled so that it cannot overflow.
fn divisions_per_splitting_one(n: u32, k: u32) -> f64 {
    let mut row = vec![0.0; k as usize + 1];
    row[0] = 1.0;
    for _ in 0..n {
        for j in (1..row.len()).rev() {
            row[j] = row[j] * j as f64 / f64::from(k) + row[j - 1];
        }
        row[0] = 0.0;
    }
    row[k as usize]
}
