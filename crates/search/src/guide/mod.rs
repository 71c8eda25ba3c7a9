//! Guided search: learns sites and interesting states from every timeline, and says what to try next.
//!
//! It reckons in a timeline's effort and never in real time, so one worker always chooses alike.

mod archive;
mod arm;
mod bandit;
pub mod episode;
mod schedules;
mod sites;
mod state;

use std::collections::BTreeSet;
use std::sync::Arc;

use elsewhen_faults::Action;
use elsewhen_project::Project;
use elsewhen_world::{Outcome, Timeline};
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;
use serde::{Deserialize, Serialize};

use crate::Strategy;
use crate::snapshots::fork_effort;
use crate::worker::Segment;
pub use archive::Archive;
use archive::Run;
pub use arm::Arm;
use arm::{Aim, SiteClass};
use bandit::{Bandit, Offer};
pub use bandit::{Grant, Record};
use episode::Visit;
pub use schedules::{Base, Candidate, CommandWork, STRETCH_NS, Schedules};
pub use sites::{Group, HUB_FACTOR, Name, Site, Way};
use state::{Family, Scale};
pub use state::{Key, State};

/// A branch goes on for new edges only if it has this many times the usual number.
const TRICKLE_FACTOR: f64 = 3.0;
const STRETCHES_REMEMBERED: f64 = 8.0;
/// All the arms that aim at sites share this weight.
const SITES_WEIGHT: f64 = 26.0;
/// New boots weigh this much more until each varied value has had its chance.
const UNTRIED_FACTOR: f64 = 6.0;
/// Many bugs need only some action, at almost any site. So an arm's first few turns count for more.
const FIRST_TURNS_BONUS: f64 = 2.0;
const FEW_SITES: f64 = 20.0;
/// A first try at each site of steady running finds most crash bugs, and that work comes to an end.
const FIRST_ROUND_FACTOR: f64 = 2.5;
const STEADY_NETWORK: Group = (SiteClass::Network, false);
const SITE_WORTH: f64 = 0.3;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Spending {
    pub broad_timelines: u64,
    /// What they cost, or would have if they had run to their ends.
    pub on_broad: u64,
    pub boot_effort: u64,
    /// Since the clusters were ready.
    pub running_effort: u64,
    pub running_ns: u64,
    pub bandit: Bandit,
}

impl Spending {
    pub fn add(&mut self, timeline: &Timeline, outcome: &Outcome, is_broad: bool) {
        let boot_ns = outcome.ready_ns.map_or(0, |ns| ns.0);
        let effort = outcome.effort - outcome.inherited.effort.max(outcome.boot_effort);
        let length_ns =
            outcome.simulated_ns.saturating_sub(outcome.inherited.simulated_ns.max(boot_ns));
        (self.running_effort, self.running_ns) =
            (self.running_effort + effort, self.running_ns.saturating_add(length_ns));
        self.boot_effort = outcome.boot_effort;
        if is_broad {
            let is_whole = outcome.is_over && timeline.end_ns.is_none();
            let stretch = if is_whole {
                1.0
            } else {
                (timeline.duration_ns as f64 / (length_ns + 1) as f64).max(1.0)
            };
            self.on_broad += outcome.effort - outcome.inherited.effort - effort
                + (effort as f64 * stretch) as u64;
            self.broad_timelines += 1;
        }
    }
}

/// Where a timeline comes from.
#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    /// It is independent, so what it shows is a fair sample.
    Broad,
    State(Key),
    /// It has this many faults of an episode.
    Episode(u32),
}

pub enum Work {
    Whole,
    Survey,
    /// The flag says whether its branches have faults.
    Visit(Visit, bool),
    // Each of these has some ways to one site.
    Observe(Vec<Way>),
    /// The flag says whether it has faults.
    Sequence(Vec<Way>, bool),
    /// An action that recurs in memory also has the addresses of other sites.
    Strike(Vec<Way>, Action, BTreeSet<u64>),
    StrikeBoot(Vec<Way>, Action),
}

/// What a stretch of a timeline has shown for the first time.
#[derive(Clone, Copy, Default)]
pub struct News {
    /// A new kind of log line is worth 1.
    pub gain: f64,
    pub is_worth_going_on: bool,
}

#[derive(Clone)]
pub struct Guide {
    pub archive: Archive,
    pub spending: Spending,
    /// A search that is not guided has none, and only counts edges.
    arms: Vec<(Arm, f64)>,
    /// New edges in a recent stretch of a branch. A large program shows a few wherever it goes.
    usual_edges: f64,
    /// After so many, most pairs of varied values have been seen.
    boots_wanted: u64,
    is_for_suite: bool,
    duration_ns: u64,
    pub quiet_ns: u64,
    random: Pcg64Mcg,
}

impl Guide {
    pub fn new(
        project: &Project,
        strategy: &Strategy,
        archive: Archive,
        spending: Spending,
    ) -> Self {
        let random = Pcg64Mcg::seed_from_u64(strategy.seed() ^ spending.running_effort);
        let duration_ns = strategy.duration_ns();
        let quiet_ns = match project.quiet_from_ns(duration_ns) {
            quiet_ns if quiet_ns > 0 && !project.faults.is_empty() => quiet_ns,
            _ => duration_ns,
        };
        let arms = match strategy {
            Strategy::Guided(seeds) if !project.is_one_command() => {
                Arm::all(project, !seeds.focus.is_empty())
            }
            _ => Vec::new(),
        };
        let boots_wanted = project.vary.iter().map(|it| it.values.len() as u64 - 1).sum();
        Self {
            archive,
            spending,
            arms,
            usual_edges: 0.0,
            boots_wanted,
            is_for_suite: project.hides_outages(),
            duration_ns,
            quiet_ns,
            random,
        }
    }

    pub fn is_guided(&self) -> bool {
        !self.arms.is_empty()
    }

    pub fn aims_at_sites(&self) -> bool {
        self.arms.iter().any(|(arm, _)| matches!(arm, Arm::Site(_)))
    }

    pub fn timeline_effort(&self) -> u64 {
        self.spending.on_broad / self.spending.broad_timelines.max(1) + 1
    }

    pub fn fork_effort(&self) -> u64 {
        fork_effort(self.spending.boot_effort)
    }

    /// How long a cluster runs for this much effort, on average.
    pub fn time_for(&self, effort: u64) -> u64 {
        let Spending { running_effort, running_ns, .. } = self.spending;
        (effort as f64 * running_ns as f64 / (running_effort + 1) as f64) as u64
    }

    fn scale(&self) -> Scale {
        let Self { spending: Spending { broad_timelines, .. }, duration_ns, quiet_ns, .. } = *self;
        Scale { broad_timelines, timeline_effort: self.timeline_effort(), duration_ns, quiet_ns }
    }

    fn offer(&self, (arm, weight): (Arm, f64)) -> Option<Offer> {
        let has_sites = |class| self.archive.sites.0.contains_key(&(class, false));
        let bonus = 1.0 + FIRST_TURNS_BONUS / (self.spending.bandit.turns(arm) + 1) as f64;
        let factor = match arm {
            Arm::Survey if self.spending.bandit.turns(arm) < self.boots_wanted => UNTRIED_FACTOR,
            Arm::Whole | Arm::Survey => 1.0,
            Arm::Calm | Arm::Sequence => (self.archive.len() > 0).then_some(1.0)?,
            Arm::Observe => {
                (has_sites(SiteClass::Disk) || has_sites(SiteClass::Network)).then_some(bonus)?
            }
            // The fewer sites are left to try, the likelier is each to be the one.
            Arm::Site(aim) => match self.archive.sites.untried(aim)? {
                untried @ 1.. if aim.depends_on_site() => {
                    let haste = if aim.is_nested { 1.0 } else { FIRST_ROUND_FACTOR };
                    bonus * haste * (1.0 + 2.0 * FEW_SITES / (untried as f64 + FEW_SITES))
                }
                _ => bonus,
            },
        };
        let (whole, boot) = (self.timeline_effort(), self.spending.boot_effort);
        let guess = match arm {
            Arm::Whole => whole,
            Arm::Survey => boot + whole / 8,
            Arm::Sequence => boot / 2 + whole / 8,
            Arm::Site(aim) if aim.class == SiteClass::Boot => 2 * boot,
            Arm::Site(aim) if aim.action.restarts() => boot / 2 + whole / 32,
            _ => whole / 32,
        };
        Some(Offer { arm, weight: weight * factor, guess })
    }

    /// The grant must be [settled](Self::settle). The generator is for all the work's own choices.
    pub fn next_work(&mut self) -> Option<(Grant, Work, Pcg64Mcg)> {
        let mut offers = Vec::from_iter(self.arms.iter().filter_map(|&arm| self.offer(arm)));
        let aims = Vec::from_iter(offers.iter_mut().filter(|it| matches!(it.arm, Arm::Site(_))));
        let total: f64 = aims.iter().map(|it| it.weight).sum();
        aims.into_iter().for_each(|it| it.weight *= SITES_WEIGHT / total);
        let (grant, scale) = (self.spending.bandit.choose(&offers)?, self.scale());
        let (archive, random) = (&mut self.archive, &mut self.random);
        let work = match grant.arm {
            Arm::Whole => Work::Whole,
            Arm::Survey => Work::Survey,
            // Most states lie before a suite's tests, or after them.
            Arm::Calm | Arm::Sequence if self.is_for_suite => {
                Work::Sequence(archive.sites.pick_call(random)?, grant.arm == Arm::Sequence)
            }
            // States lie mostly in the first boot, and sites in all of them.
            Arm::Sequence if random.random() && archive.sites.0.contains_key(&STEADY_NETWORK) => {
                Work::Sequence(archive.sites.pick(STEADY_NETWORK, None, random)?, true)
            }
            Arm::Calm | Arm::Sequence => {
                let (key, state) = archive.pick(scale, random)?;
                Work::Visit(Visit::new(key, state, random), grant.arm == Arm::Sequence)
            }
            Arm::Observe => Work::Observe(archive.sites.pick_call(random)?),
            // Addresses hold in every boot, and not only in the one that was watched.
            Arm::Site(Aim { action: Action::Jitter, class, is_nested }) if !class.is_of_calls() => {
                let addresses = archive.sites.some_addresses((class, is_nested), random);
                Work::Strike(archive.sites.pick_call(random)?, Action::Jitter, addresses)
            }
            Arm::Site(Aim { action, class, is_nested }) => {
                let ways = archive.sites.pick((class, is_nested), Some(action), random)?;
                match class {
                    SiteClass::Boot => Work::StrikeBoot(ways, action),
                    _ => Work::Strike(ways, action, BTreeSet::new()),
                }
            }
        };
        Some((grant, work, Pcg64Mcg::from_rng(random)))
    }

    pub fn settle(&mut self, grant: Grant, effort: u64, gain: f64) {
        // One event often shows many new things at once.
        self.spending.bandit.settle(grant, effort, gain.sqrt());
    }

    pub fn learn(
        &mut self,
        timeline: &Arc<Timeline>,
        source: Source,
        segment: &mut Segment,
    ) -> News {
        let (known_edges, known_worth) = (self.archive.edges.len(), self.archive.worth());
        let mut hits = self.archive.count_edges(std::mem::take(&mut segment.hits));
        // A branch from the midst of a boot would mostly pay for the rest of that.
        hits.retain(|hit| segment.ready_ns.is_some_and(|ns| hit.after.time_ns >= ns.0));
        if !self.is_guided() {
            return News::default();
        }
        let edges = (self.archive.edges.len() - known_edges) as f64;
        let is_trickle = edges > 0.0 && edges <= TRICKLE_FACTOR * self.usual_edges;
        if source != Source::Broad {
            self.usual_edges += (edges - self.usual_edges) / STRETCHES_REMEMBERED;
        }
        let run = Run { timeline, source, scale: self.scale() };
        let family = self.archive.add(&run, hits, &mut self.random);
        let sites = self.learn_sites(timeline, source, segment) as f64;
        let states = (self.archive.worth() - known_worth).max(0.0);
        let is_worth_going_on = family.is_some_and(|it| {
            it != Family::Situations
                && (!matches!(it, Family::Edges | Family::Bytecode) || !is_trickle)
        });
        News { gain: SITE_WORTH * sites + states, is_worth_going_on }
    }

    /// Counts the new ones.
    pub fn learn_sites(
        &mut self,
        timeline: &Arc<Timeline>,
        source: Source,
        segment: &mut Segment,
    ) -> usize {
        // What follows a failure that faults have caused is no place to look for another.
        let is_spoilt = segment.has_own_failure && !timeline.faults.is_empty();
        if is_spoilt {
            return 0;
        }
        let ready_ns = segment.ready_ns.unwrap_or_default();
        let depth = if let Source::Episode(depth) = source { depth } else { 0 };
        let is_new = |&(occurrence, situation): &_| {
            let way = Way { timeline: timeline.clone(), ready_ns, depth, occurrence };
            self.archive.sites.add(way, situation, &mut self.random)
        };
        std::mem::take(&mut segment.occurrences).into_iter().filter(is_new).count()
    }

    /// Takes in what another shard has seen.
    pub fn adopt(&mut self, archive: Archive, spending: &Spending) {
        if self.is_guided() {
            self.archive.adopt(archive.families, spending.broad_timelines, self.scale());
            self.archive.sites.adopt(archive.sites);
        }
        self.archive.edges.extend(archive.edges);
    }
}
