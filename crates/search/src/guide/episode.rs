//! Tactics: where near an interesting state to branch, and with which future.

use std::sync::Arc;

use elsewhen_faults::{Density, FaultKind};
use elsewhen_project::Project;
use elsewhen_world::{Point, Timeline};
use rand::seq::{IndexedRandom, IteratorRandom};
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;

use super::state::{Family, Key, State};
use super::weights::KindWeights;
use crate::snapshots::Snapshot;
use crate::strategy::SEED_SHIFT;
use crate::worker::Goal;

/// How far before a state a branch may start: 16 µs to 4 s, in powers of four.
const LEAD_EXPONENTS: std::ops::RangeInclusive<u32> = 7..=16;
/// A fault that is aimed just after a state comes within about a second.
const DELAY_EXPONENTS: std::ops::RangeInclusive<u32> = 8..=30;
/// The shortest branches cost this many halvings of a whole timeline.
const HORIZON_HALVINGS_MAX: u32 = 6;

/// The faults of a branch. Any branch has new schedules and random numbers.
#[derive(Clone, Copy)]
enum Tactic {
    Calm,
    /// Those that the timeline had ahead.
    Same,
    /// Those of a new timeline, pressed into the branch's length.
    Burst,
    /// One on the state's node, at about the state's time.
    Aimed,
    /// Many, of the kinds that have led to new code.
    Barrage,
    /// Many of one kind.
    Solo,
}

/// The odds of each at first, and once a state has had a whole timeline's effort. Rough handling
/// shows the most at first, but a narrow bug needs a quiet system or one exact blow.
const TACTICS: [(Tactic, [u32; 2]); 6] = [
    (Tactic::Calm, [1, 4]),
    (Tactic::Same, [1, 2]),
    (Tactic::Burst, [1, 3]),
    (Tactic::Aimed, [2, 10]),
    (Tactic::Barrage, [13, 1]),
    (Tactic::Solo, [2, 1]),
];

/// Some branches from one point.
pub struct Episode {
    pub key: Key,
    pub timeline: Arc<Timeline>,
    pub point: Point,
    /// The one kind of fault that the next branch must try.
    pub survey: Option<FaultKind>,
    node: usize,
    /// From `point` to the state, if that lies ahead.
    lead_ns: u64,
    timeline_effort: u64,
    is_tried: bool,
    kind_weights: KindWeights,
    random: Pcg64Mcg,
}

impl Episode {
    pub fn new(
        key: Key,
        State { timeline, facts }: State,
        kind_weights: KindWeights,
        timeline_effort: u64,
        seed: u64,
    ) -> Self {
        let mut random = Pcg64Mcg::seed_from_u64(seed);
        let early_percent = match key.0 {
            Family::Values(_) | Family::Score(_) => 10,
            _ => 25,
        };
        let point = match random.random_range(0..100) {
            percent if percent < early_percent => {
                // On a grid, so that episodes from neighbouring states share a snapshot.
                let grid_ns = 1 << (2 * random.random_range(LEAD_EXPONENTS));
                Point::at((facts.at.time_ns / grid_ns).saturating_sub(1) * grid_ns)
            }
            percent if percent < early_percent + 20 => facts.at,
            _ => facts.after,
        };
        let lead_ns = facts.after.time_ns.saturating_sub(point.time_ns);
        let is_tried = facts.spent >= timeline_effort;
        Self {
            key,
            timeline,
            point,
            survey: None,
            node: facts.node,
            lead_ns,
            timeline_effort,
            random,
            is_tried,
            kind_weights,
        }
    }

    /// The next branch, and where it ends unless it shows something new.
    pub fn branch(&mut self, project: &Project, snapshot: &Snapshot) -> (Timeline, Goal) {
        let random = &mut self.random;
        let delay_ns = match random.random_range(0..3) {
            0 | 1 if self.lead_ns > 0 => random.random_range(0..=self.lead_ns + self.lead_ns / 2),
            0 => 0,
            _ => {
                let longest_ns = 1 << random.random_range(DELAY_EXPONENTS);
                self.lead_ns + random.random_range(0..longest_ns)
            }
        };
        let seed = random.random::<u64>() >> SEED_SHIFT;
        let (mut tactic, _) = *TACTICS
            .choose_weighted(random, |&(_, odds)| odds[usize::from(self.is_tried)])
            .expect("there are odds");
        let mut halvings = random.random_range(0..=HORIZON_HALVINGS_MAX);
        let mut density = Density::Spaced;
        let mut solo = project.faults.iter().map(|(kind, _)| kind).choose(random);
        if let Some(kind) = self.survey.take() {
            (tactic, solo, halvings) = (Tactic::Solo, Some(kind), 1);
        } else if matches!(tactic, Tactic::Barrage) && halvings > 1 {
            // Steady running costs the most and shows the least, so a thick barrage leaves none.
            (density, halvings) = (Density::Thick, 2 + halvings % 2);
        } else if let Tactic::Barrage | Tactic::Solo = tactic {
            // The system needs time to answer each fault.
            halvings /= 2;
        }
        let span_ns = self.timeline.duration_ns >> halvings;
        let node = &project.services[self.node].name;
        let timeline =
            snapshot.branch(project, &self.timeline, seed, |future, ahead| match tactic {
                Tactic::Calm => Vec::new(),
                Tactic::Same => ahead.into(),
                Tactic::Burst => future.burst(span_ns),
                Tactic::Aimed => future.aimed(node, delay_ns),
                Tactic::Barrage => {
                    future.barrage(span_ns, density, |kind| self.kind_weights.odds(kind))
                }
                Tactic::Solo => {
                    future.barrage(span_ns, density, |kind| (Some(kind) == solo).into())
                }
            });
        // Some properties are only checked at the end, so some branches go all the way.
        let goal = match halvings {
            0 => Goal::END,
            _ => Goal::Effort((self.timeline_effort >> halvings).max(snapshot.start_effort())),
        };
        (timeline, goal)
    }
}
