//! Shares effort among the arms, by what each has lately yielded for its cost.
//!
//! It is weighted fair queueing, so a costly arm waits until its share has paid for a turn.

use serde::{Deserialize, Serialize};

use super::arm::Arm;

/// The weight of an arm's record so far, at each new turn.
const MEMORY: f64 = 0.9;
/// Novelty is only a sign of where bugs are, so yield moves a weight by at most this factor.
const FACTOR_MAX: f64 = 1.5;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Bandit {
    records: Vec<Record>,
    /// The virtual time at which the last turn began.
    now: f64,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    pub arm: Arm,
    pub turns: u64,
    pub effort: u64,
    /// Sums over recent turns, in which older ones count for less.
    recent_turns: f64,
    recent_gain: f64,
    recent_effort: f64,
    /// The virtual time up to which it has been served.
    served: f64,
}

/// An arm that could take a turn now.
pub struct Offer {
    pub arm: Arm,
    pub weight: f64,
    /// What a turn may cost, until one has been measured.
    pub guess: u64,
}

/// What a turn was charged in advance, so that other jobs choose other arms meanwhile.
#[derive(Clone, Copy)]
pub struct Grant {
    pub arm: Arm,
    weight: f64,
    advance: f64,
}

impl Bandit {
    pub fn records(&self) -> &[Record] {
        &self.records
    }

    pub fn turns(&self, arm: Arm) -> u64 {
        self.records.iter().find(|it| it.arm == arm).map_or(0, |it| it.turns)
    }

    fn record(&mut self, arm: Arm) -> &mut Record {
        let index = self.records.iter().position(|it| it.arm == arm).unwrap_or_else(|| {
            let (recent_turns, recent_gain, recent_effort) = Default::default();
            self.records.push(Record {
                arm,
                turns: 0,
                effort: 0,
                recent_turns,
                recent_gain,
                recent_effort,
                served: self.now,
            });
            self.records.len() - 1
        });
        &mut self.records[index]
    }

    pub fn choose(&mut self, offers: &[Offer]) -> Option<Grant> {
        let sum = |part: fn(&Record) -> f64| self.records.iter().map(part).sum::<f64>();
        let usual = (sum(|it| it.recent_gain) + 1.0) / (sum(|it| it.recent_effort) + 1.0);
        let now = self.now;
        // An arm that had nothing to offer has saved up no claim.
        for idle in
            self.records.iter_mut().filter(|it| offers.iter().all(|offer| offer.arm != it.arm))
        {
            idle.served = idle.served.max(now);
        }
        let bids = offers.iter().map(|&Offer { arm, weight, guess }| {
            let record = self.record(arm);
            let advance = if record.turns == 0 {
                guess as f64
            } else {
                record.recent_effort / record.recent_turns
            };
            let factor = (record.recent_gain + 1.0) / (record.recent_effort * usual + 1.0);
            let weight = weight * factor.clamp(1.0 / FACTOR_MAX, FACTOR_MAX);
            (record.served + advance / weight, Grant { arm, weight, advance })
        });
        let (served, grant) = bids.min_by(|a, b| a.0.total_cmp(&b.0))?;
        self.now = now.max(std::mem::replace(&mut self.record(grant.arm).served, served));
        Some(grant)
    }

    /// `gain` is how much the turn showed that was new.
    pub fn settle(&mut self, Grant { arm, weight, advance }: Grant, effort: u64, gain: f64) {
        let record = self.record(arm);
        record.served += (effort as f64 - advance) / weight;
        (record.turns, record.effort) = (record.turns + 1, record.effort + effort);
        record.recent_turns = record.recent_turns * MEMORY + 1.0;
        record.recent_gain = record.recent_gain * MEMORY + gain;
        record.recent_effort = record.recent_effort * MEMORY + effort as f64;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Gives each arm's share of the effort, for arms with these weights, costs and gains.
    fn shares(arms: [(f64, u64, f64); 2]) -> [f64; 2] {
        let (mut bandit, names) = (Bandit::default(), [Arm::Whole, Arm::Calm]);
        let offers =
            [0, 1].map(|it| Offer { arm: names[it], weight: arms[it].0, guess: arms[it].1 });
        for _ in 0..20_000 {
            let grant = bandit.choose(&offers).unwrap();
            let (_, effort, gain) = arms[usize::from(grant.arm == Arm::Calm)];
            bandit.settle(grant, effort, gain);
        }
        let efforts = names.map(|arm| bandit.record(arm).effort as f64);
        efforts.map(|it| it / (efforts[0] + efforts[1]))
    }

    #[test]
    fn arms_that_yield_alike_share_effort_by_weight_whatever_a_turn_costs() {
        let [costly, _] = shares([(1.0, 10_000, 10.0), (3.0, 1_000, 1.0)]);
        assert!((0.23..0.27).contains(&costly), "{costly}");
    }

    #[test]
    fn an_arm_that_yields_gets_more_and_one_that_does_not_still_gets_some() {
        let [barren, _] = shares([(1.0, 1_000, 0.0), (1.0, 1_000, 1.0)]);
        assert!((0.28..0.36).contains(&barren), "{barren}");
    }
}
