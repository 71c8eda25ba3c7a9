//! Guided search: divides effort between broad timelines and branches from interesting states.
//!
//! It reckons in a timeline's effort and never in real time, so one worker always chooses alike.

mod archive;
mod episode;
mod rehearsal;
mod state;
mod weights;

use std::sync::Arc;

use elsewhen_faults::FaultKind;
use elsewhen_project::Project;
use elsewhen_world::{FeatureHit, Timeline};
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;
use serde::{Deserialize, Serialize};

use crate::Strategy;
pub use archive::Archive;
use archive::Run;
pub use episode::Episode;
pub use rehearsal::{Rehearsal, Scene};
use state::{Family, Scale};
pub use state::{Key, State};
pub use weights::{Discoveries, KindWeights};

/// The share of effort that goes where `random` would put it. So where features mislead, guided
/// search is still less than twice as slow.
const BROAD_PERCENT: u64 = 62;
/// A branch goes on for new edges only if it has this many times the usual number.
const TRICKLE_FACTOR: f64 = 3.0;
const STRETCHES_REMEMBERED: f64 = 8.0;
/// Rehearsals seldom show anything new, so they get little at first. Their effort is at most this
/// many times that of episodes.
const REHEARSAL_ODDS_MAX: f64 = 2.0;
/// If every fault is a pause, those odds grow by one with this much effort: some minutes of a core.
const REHEARSAL_RAMP_EFFORT: f64 = 1e11;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Spending {
    pub broad_timelines: u64,
    pub on_broad: u64,
    /// With the snapshots that they needed.
    pub on_branches: u64,
    #[serde(rename = "visits")]
    pub episodes: usize,
    /// What rehearsals may spend. Episodes earn it.
    #[serde(default)]
    pub rehearsal_credit: i64,
}

/// What a timeline's effort counts toward.
#[derive(Clone, Copy, PartialEq)]
pub enum Account {
    Broad,
    State(Key),
    Rehearsals,
}

/// Work other than a broad timeline.
pub enum GuidedWork {
    Episode(Box<Episode>),
    /// One scene, with a seed in case that takes a new rehearsal.
    Rehearse(u64),
}

#[derive(Clone)]
pub struct Guide {
    pub archive: Archive,
    pub spending: Spending,
    /// If not, it only counts edges.
    branches: bool,
    /// The first episodes each try one of these alone, the least often planned first. In a whole
    /// timeline, other faults tend to mask such a kind.
    survey: Vec<FaultKind>,
    /// New edges in a recent stretch of a branch. A large program shows a few wherever it goes.
    usual_edges: f64,
    /// Of the weights of all faults.
    pause_share: f64,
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
        let weights = survey.iter().map(|&kind| f64::from(project.faults.weight(kind)));
        let pause_weight = f64::from(project.faults.weight(FaultKind::Pause));
        Self {
            pause_share: pause_weight / weights.sum::<f64>().max(1.0),
            archive,
            spending,
            branches: matches!(strategy, Strategy::Guided(_)),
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
    pub fn next_work(&mut self) -> Option<GuidedWork> {
        let Spending { on_broad, on_branches, rehearsal_credit, .. } = self.spending;
        if on_broad <= (on_broad + on_branches) / 100 * BROAD_PERCENT {
            return None;
        }
        let effort = self.scale().timeline_effort;
        if rehearsal_credit > effort as i64 {
            return Some(GuidedWork::Rehearse(self.random.random()));
        }
        let (key, state) = self.archive.pick(self.scale(), &mut self.random)?;
        let kind_weights = self.archive.kind_weights.clone();
        let mut episode = Episode::new(key, state, kind_weights, effort, self.random.random());
        episode.survey = self.survey.get(self.spending.episodes).copied();
        self.spending.episodes += 1;
        Some(GuidedWork::Episode(episode.into()))
    }

    /// Says whether there was enough that is new to go on for.
    pub fn learn(
        &mut self,
        timeline: &Arc<Timeline>,
        account: Account,
        hits: Vec<FeatureHit>,
        discoveries: &mut Discoveries,
    ) -> bool {
        let known = self.archive.edges.len();
        let hits = self.archive.count_edges(hits, discoveries);
        let edges = (self.archive.edges.len() - known) as f64;
        let is_trickle = edges > 0.0 && edges <= TRICKLE_FACTOR * self.usual_edges;
        if let Account::State(_) = account {
            self.usual_edges += (edges - self.usual_edges) / STRETCHES_REMEMBERED;
        }
        let run = Run { timeline, account, scale: self.scale() };
        let new = self.branches.then(|| self.archive.add(&run, hits, &mut self.random)).flatten();
        new.is_some_and(|family| family != Family::Edges || !is_trickle)
    }

    /// Takes in what another shard has seen.
    pub fn adopt(&mut self, archive: Archive, spending: Spending) {
        if self.branches {
            self.archive.adopt(archive.families, spending.broad_timelines, self.scale());
        }
        self.archive.edges.extend(archive.edges);
    }

    pub fn spend(&mut self, account: Account, effort: u64) {
        let Spending { on_broad, on_branches, rehearsal_credit, .. } = &mut self.spending;
        match account {
            Account::Broad => return *on_broad += effort,
            Account::State(key) => {
                let age = (*on_broad + *on_branches) as f64 / REHEARSAL_RAMP_EFFORT;
                let odds = (self.pause_share * (self.pause_share + age)).min(REHEARSAL_ODDS_MAX);
                *rehearsal_credit += (odds * effort as f64) as i64;
                self.archive.charge(key, effort);
            }
            Account::Rehearsals => *rehearsal_credit -= effort as i64,
        }
        *on_branches += effort;
    }
}
