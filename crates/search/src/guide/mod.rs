//! Guided search: divides effort between broad timelines and branches from interesting states.
//!
//! It reckons in a timeline's effort and never in real time, so one worker always chooses alike.

mod archive;
mod favour;
mod state;
mod visit;

use std::sync::Arc;

use elsewhen_faults::FaultKind;
use elsewhen_project::Project;
use elsewhen_world::{Signal, Timeline};
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;
use serde::{Deserialize, Serialize};

use crate::Strategy;
pub use archive::Archive;
use archive::Run;
pub use favour::{Discoveries, Favour};
use state::{Family, Scale};
pub use state::{Key, State};
pub use visit::Visit;

/// The share of effort that goes where `random` would put it. So where signals mislead, guided
/// search is still less than twice as slow.
const BROAD_PERCENT: u64 = 62;
/// A branch goes on for new edges only if it has this many times the usual number.
const TRICKLE_FACTOR: f64 = 3.0;
const STRETCHES_REMEMBERED: f64 = 8.0;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Spending {
    pub broad_timelines: u64,
    pub on_broad: u64,
    /// With the snapshots that they needed.
    pub on_branches: u64,
    pub visits: usize,
}

#[derive(Clone)]
pub struct Guide {
    pub archive: Archive,
    pub spending: Spending,
    /// If not, it only counts edges.
    branches: bool,
    /// The first visits each try one of these alone, the least often planned first. In a whole
    /// timeline, other faults tend to mask such a kind.
    survey: Vec<FaultKind>,
    /// New edges in a recent stretch of a branch. A large program shows a few wherever it goes.
    usual_edges: f64,
    duration_ns: u64,
    quiet_ns: u64,
    random: Pcg64Mcg,
}

impl Guide {
    pub fn new(
        project: &Project,
        strategy: &Strategy,
        archive: Archive,
        spending: Spending,
    ) -> Self {
        let random = Pcg64Mcg::seed_from_u64(strategy.seed() ^ spending.on_broad);
        let duration_ns = strategy.duration_ns();
        let quiet_ns = match project.quiet_from_ns(duration_ns) {
            quiet_ns if quiet_ns > 0 && !project.faults.is_empty() => quiet_ns,
            _ => duration_ns,
        };
        let mut survey: Vec<_> = project.faults.iter().map(|(kind, _)| kind).collect();
        survey.sort_by_key(|&kind| (project.faults.weight(kind), kind.is_network()));
        Self {
            archive,
            spending,
            branches: strategy.branches(),
            survey,
            usual_edges: 0.0,
            duration_ns,
            quiet_ns,
            random,
        }
    }

    fn scale(&self) -> Scale {
        let Self {
            spending: Spending { broad_timelines, on_broad, .. },
            duration_ns,
            quiet_ns,
            ..
        } = *self;
        let timeline_effort = on_broad / broad_timelines.max(1) + 1;
        Scale { broad_timelines, timeline_effort, duration_ns, quiet_ns }
    }

    /// `None` if a broad timeline is due.
    pub fn next_visit(&mut self) -> Option<Visit> {
        let Spending { on_broad, on_branches, .. } = self.spending;
        if on_broad <= (on_broad + on_branches) / 100 * BROAD_PERCENT {
            return None;
        }
        let (key, state) = self.archive.pick(self.scale(), &mut self.random)?;
        let favour = self.archive.favour.clone();
        let effort = self.scale().timeline_effort;
        let mut visit = Visit::new(key, state, favour, effort, self.random.random());
        visit.survey = self.survey.get(self.spending.visits).copied();
        self.spending.visits += 1;
        Some(visit)
    }

    /// Says whether there was enough that is new to go on for.
    pub fn learn(
        &mut self,
        timeline: &Arc<Timeline>,
        parent: Option<Key>,
        signals: Vec<Signal>,
        discoveries: &mut Discoveries,
    ) -> bool {
        let known = self.archive.edges.len();
        let signals = self.archive.count_edges(signals, discoveries);
        let edges = (self.archive.edges.len() - known) as f64;
        let is_trickle = edges > 0.0 && edges <= TRICKLE_FACTOR * self.usual_edges;
        if parent.is_some() {
            self.usual_edges += (edges - self.usual_edges) / STRETCHES_REMEMBERED;
        }
        let run = Run { timeline, parent, scale: self.scale() };
        let new =
            self.branches.then(|| self.archive.add(&run, signals, &mut self.random)).flatten();
        new.is_some_and(|family| family != Family::Edges || !is_trickle)
    }

    /// `key` is the state that it was spent on, or `None` for broad timelines.
    pub fn spend(&mut self, key: Option<Key>, effort: u64) {
        match key {
            Some(key) => {
                self.spending.on_branches += effort;
                self.archive.charge(key, effort);
            }
            None => self.spending.on_broad += effort,
        }
    }
}
