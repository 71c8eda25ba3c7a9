//! Prefers timelines whose partitions cover new goals.
//!
//! It chooses among seeds, so `elsewhen run` still repeats a timeline from its seed alone. And it
//! looks at plans, never at outcomes, which arrive in an order that depends on the workers.

use elsewhen_faults::Coverage;
use elsewhen_project::Project;
use elsewhen_world::Timeline;

const CANDIDATES: u64 = 8;
/// A planned partition may never happen, so each goal is aimed at this many times.
const ROUNDS: u32 = 3;
/// The settings may rule some goals out. A round gives up after this many choices with no gain.
const PATIENCE: u32 = 16;

pub struct Steering {
    nothing_covered: Coverage,
    planned: Coverage,
    rounds_left: u32,
    patience_left: u32,
}

impl Steering {
    pub fn new(project: &Project) -> Self {
        let planned = Coverage::new(&project.targets());
        let rounds_left = if project.has_partitions() { ROUNDS } else { 0 };
        Self { nothing_covered: planned.clone(), planned, rounds_left, patience_left: PATIENCE }
    }

    /// Call it for each index in turn. Every other timeline is the first candidate, whatever it
    /// covers, so that calm timelines and other faults keep their share.
    pub fn choose(&mut self, index: u64, candidate: impl Fn(u64) -> Timeline) -> Timeline {
        let mut chosen = candidate(0);
        if self.rounds_left == 0 {
            return chosen;
        }
        if !index.is_multiple_of(2) {
            let mut best_gain = self.planned.gain(&chosen.faults);
            for other in (1..CANDIDATES).map(candidate) {
                let gain = self.planned.gain(&other.faults);
                if gain > best_gain {
                    (chosen, best_gain) = (other, gain);
                }
            }
            self.patience_left = if best_gain > 0 { PATIENCE } else { self.patience_left - 1 };
        }
        self.planned.add(&chosen.faults);
        if self.planned.is_complete() || self.patience_left == 0 {
            self.planned = self.nothing_covered.clone();
            (self.rounds_left, self.patience_left) = (self.rounds_left - 1, PATIENCE);
        }
        chosen
    }
}
