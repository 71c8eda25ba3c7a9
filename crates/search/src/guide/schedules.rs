//! Says what to try next on one command that may be flaky.
//!
//! Most tries repeat a run that has been watched, up to one of its best [`HoldPoint`]s, and hold the
//! thread there. The rest take a new seed, from the start of the tests or of their program.

use std::cmp::Reverse;
use std::sync::Arc;

use elsewhen_faults::{Action, FaultKind};
use elsewhen_world::{Course, HoldPoint, Outcome, Timeline};
use rand::seq::IndexedMutRandom;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;

use super::arm::{Aim, Arm, SiteClass};
use super::bandit::{Bandit, Grant, Offer};

const HOLD: Arm = Arm::Site(Aim {
    action: Action::Single(FaultKind::ThreadPause),
    class: SiteClass::Conflict,
    is_nested: false,
});
const WEIGHTS: [(Arm, f64); 4] =
    [(Arm::Observe, 2.0), (HOLD, 12.0), (Arm::Calm, 2.0), (Arm::Whole, 2.5)];
/// Accesses are watched for about this long at a time.
pub const STRETCH_NS: u64 = 8_000_000;
/// A stretch starts this long before a thread does.
const LEAD_NS: u64 = 100_000;
/// A runner may pass on the line that begins the tests only after they have begun.
const RELAY_NS: u64 = 100_000_000;
const STRETCHES_MAX: u64 = 500;
const CANDIDATES_MAX: usize = 20_000;
/// While no point promises this much, the rest of the first run is watched sooner.
const PROMISE_MIN: f64 = 0.5;
const BARREN_FACTOR: f64 = 3.0;
const GREEDY_TRIES: u64 = 12;
const RETRY_FACTOR: f64 = 0.15;
/// The points of a later run count for less, and less again if that has a hold already.
const LATER_FACTOR: f64 = 0.5;
const HOLDS_MAX: usize = 3;
/// So many tests may be running at once, and any of them may own the thread that is held.
const TESTS_AWAITED: usize = 4;

/// A timeline that others repeat up to some point.
#[derive(Clone)]
pub struct Base {
    pub timeline: Arc<Timeline>,
    pub course: Arc<Course>,
    /// When its last test passed.
    pub end_ns: u64,
}

pub enum CommandWork {
    /// A new seed from this time on.
    Reseed(Base, u64),
    /// Watches the stretch that starts then.
    Watch(Base, u64),
    Hold(Candidate),
}

#[derive(Clone)]
pub struct Candidate {
    pub base: Base,
    /// The start of its stretch, where there is a snapshot.
    pub from_ns: u64,
    pub point: HoldPoint,
    pub tries: u32,
}

pub struct Schedules {
    first: Base,
    /// Where to watch the first run. The best comes last.
    stretches_ns: Vec<u64>,
    latest: Option<Base>,
    candidates: Vec<Candidate>,
    tries: u64,
    random: Pcg64Mcg,
}

impl Base {
    fn of(timeline: &Arc<Timeline>, outcome: &Outcome) -> Self {
        let course = Arc::new(outcome.suite.course.clone().unwrap_or_default());
        let end_ns = course.passes.last().map_or(outcome.simulated_ns, |pass| pass.0);
        Self { timeline: timeline.clone(), course, end_ns }
    }

    /// Those in which the tests start most threads are best, and come last.
    fn stretches_ns(&self) -> Vec<u64> {
        let Course { tests_ns, spawns_ns, .. } = &*self.course;
        let held_ns = self.timeline.turns.last().filter(|_| !self.timeline.faults.is_empty());
        let from_ns = held_ns
            .map_or(self.course.program_ns.max(tests_ns.saturating_sub(RELAY_NS)), |it| {
                it.at.time_ns
            });
        let mut clusters = Vec::<(u64, usize)>::new();
        for &spawn_ns in spawns_ns.iter().filter(|ns| (from_ns..self.end_ns).contains(ns)) {
            match clusters.last_mut().filter(|it| spawn_ns < it.0 + STRETCH_NS / 2) {
                Some((_, count)) => *count += 1,
                None => clusters.push((spawn_ns.saturating_sub(LEAD_NS).max(from_ns), 1)),
            }
        }
        let start_ns = from_ns.max(*tests_ns);
        let step_ns = (self.end_ns.saturating_sub(start_ns) / STRETCHES_MAX).max(STRETCH_NS);
        clusters.extend(
            (start_ns..self.end_ns.max(start_ns + 1)).step_by(step_ns as usize).map(|ns| (ns, 0)),
        );
        clusters
            .sort_by_key(|&(ns, count)| (count > 0, ns + LEAD_NS >= *tests_ns, count, Reverse(ns)));
        clusters.into_iter().map(|it| it.0).collect()
    }

    /// The tests whose passes show that a hold at this time did no harm.
    pub fn tests_after(&self, time_ns: u64) -> Vec<u64> {
        let later = self.course.passes.iter().filter(|pass| pass.0 > time_ns);
        later.take(TESTS_AWAITED).map(|pass| pass.1).collect()
    }
}

impl Schedules {
    pub fn new(timeline: &Arc<Timeline>, outcome: &Outcome) -> Self {
        let (first, random) = (Base::of(timeline, outcome), Pcg64Mcg::seed_from_u64(timeline.seed));
        let (stretches_ns, (latest, candidates)) = (first.stretches_ns(), Default::default());
        Self { first, stretches_ns, latest, candidates, tries: 0, random }
    }

    /// It may be watched next.
    pub fn add(&mut self, timeline: &Arc<Timeline>, outcome: &Outcome) {
        let is_wanted = timeline.faults.is_empty() || self.random.random_ratio(1, 4);
        if is_wanted && timeline.faults.len() < HOLDS_MAX && outcome.violations().next().is_none() {
            self.latest = Some(Base::of(timeline, outcome));
        }
    }

    pub fn add_points(&mut self, base: &Base, from_ns: u64, points: Vec<HoldPoint>) {
        let lateness =
            usize::from(base.timeline != self.first.timeline) + base.timeline.faults.len();
        for mut point in points {
            point.promise *=
                LATER_FACTOR.powi(lateness as i32) * self.random.random_range(0.7..1.0);
            self.candidates.push(Candidate { base: base.clone(), from_ns, point, tries: 0 });
        }
        self.candidates.sort_by(|a, b| b.point.promise.total_cmp(&a.point.promise));
        self.candidates.truncate(CANDIDATES_MAX);
    }

    /// The grant must be settled with the bandit.
    pub fn next_work(
        &mut self,
        bandit: &mut Bandit,
        holds: bool,
    ) -> Option<(Grant, CommandWork, Pcg64Mcg)> {
        let Base { course, end_ns, .. } = &self.first;
        let is_barren = !self.stretches_ns.is_empty()
            && self.candidates.iter().all(|it| it.point.promise < PROMISE_MIN);
        let offer = |&(arm, weight): &(Arm, f64)| {
            let guess = match arm {
                Arm::Observe => holds.then_some(0)?,
                Arm::Whole => end_ns.saturating_sub(course.program_ns) + STRETCH_NS,
                Arm::Calm if course.tests_ns > course.program_ns => {
                    end_ns.saturating_sub(course.tests_ns) + STRETCH_NS
                }
                HOLD if !self.candidates.is_empty() => STRETCH_NS,
                _ => return None,
            };
            Some(Offer {
                arm,
                weight: if arm == Arm::Observe && is_barren {
                    BARREN_FACTOR * weight
                } else {
                    weight
                },
                guess,
            })
        };
        let grant = bandit.choose(&Vec::from_iter(WEIGHTS.iter().filter_map(offer)))?;
        let work = match grant.arm {
            Arm::Whole => CommandWork::Reseed(self.first.clone(), course.program_ns),
            Arm::Calm => CommandWork::Reseed(self.first.clone(), course.tests_ns),
            Arm::Observe => self.next_stretch(),
            _ => CommandWork::Hold(self.next_candidate()?),
        };
        Some((grant, work, Pcg64Mcg::from_rng(&mut self.random)))
    }

    fn next_stretch(&mut self) -> CommandWork {
        let is_first = self.tries < GREEDY_TRIES || self.random.random();
        if let Some(from_ns) = self.stretches_ns.pop_if(|_| is_first) {
            return CommandWork::Watch(self.first.clone(), from_ns);
        }
        let base = self.latest.take().unwrap_or(self.first.clone());
        let stretches_ns = base.stretches_ns();
        let rank = self.random.random::<f64>().powi(4) * stretches_ns.len() as f64;
        CommandWork::Watch(base, stretches_ns[stretches_ns.len() - 1 - rank as usize])
    }

    /// It is mostly the best one. The others get some tries too, or each new run's best would crowd them out.
    fn next_candidate(&mut self) -> Option<Candidate> {
        let candidate = match self.tries > GREEDY_TRIES && self.random.random_ratio(1, 4) {
            true => self
                .candidates
                .choose_weighted_mut(&mut self.random, |it| it.point.promise.sqrt())
                .ok(),
            false => self
                .candidates
                .iter_mut()
                .max_by(|a, b| a.point.promise.total_cmp(&b.point.promise)),
        }?;
        let chosen = candidate.clone();
        candidate.point.promise = (candidate.point.promise * RETRY_FACTOR).max(f64::MIN_POSITIVE);
        (candidate.tries, self.tries) = (candidate.tries + 1, self.tries + 1);
        Some(chosen)
    }
}
