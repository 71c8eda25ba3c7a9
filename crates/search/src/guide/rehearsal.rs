//! Pauses a node while the others move on, and then tries many ways for it to wake.
//!
//! A node that wakes acts on old beliefs. What goes wrong depends on what it was doing when it was
//! paused, and on the order in which it hears the news. The second is far cheaper to vary.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use elsewhen_faults::{FaultKind, SinceStart};
use elsewhen_project::Project;
use elsewhen_world::{Feature, FeatureHit, Point, Timeline};
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;

use crate::snapshots::Snapshot;
use crate::strategy::SEED_SHIFT;

const SECOND: u64 = 1_000_000_000;
const CAST_MAX: usize = 4;
/// How long the others get to miss a node.
const AUDITION_SECONDS: [u64; 8] = [2, 4, 4, 4, 8, 8, 16, 32];
/// The weight of a node that nobody misses aloud, where a line that only its pause brings has 1.
const SILENCE_WEIGHT: f64 = 0.25;
const PAUSES_PER_WEIGHT: f64 = 4.0;
const PAUSES_MAX: usize = 48;
/// After this many, the scene moves on by a second.
const PAUSES_PER_POINT: usize = 4;
/// A waking runs on for at least this long, and one in n for n times as long.
const AFTERMATH_NS: f64 = 4e6;

pub struct Rehearsal {
    /// It has no planned faults.
    pub calm: Arc<Timeline>,
    ready_ns: SinceStart,
    /// Where scenes may start.
    stage: Range<u64>,
    audition_ns: u64,
    /// Those yet to be auditioned. Nobody is paused for `None`, which shows what is routine.
    cast: Vec<Option<String>>,
    /// For each kind of line, in whose pause another node logged it, and after how long.
    reactions: BTreeMap<u64, Vec<(Option<String>, u64)>>,
    plans: Vec<PausePlan>,
    pauses: usize,
    random: Pcg64Mcg,
}

/// A pause that is long enough for the others to react.
struct PausePlan {
    node: String,
    length_ns: u64,
    weight: f64,
}

pub enum Scene {
    /// Run it to the point, and give its hits to [`Rehearsal::review`].
    Audition(Timeline, Point),
    /// Its pause ends at the point or soon after. Branch there with [`Rehearsal::waking`].
    Pause(Timeline, Point),
}

impl Rehearsal {
    /// `ready` is `booted` at the moment when it became ready.
    pub fn new(project: &Project, booted: &Timeline, ready: &Snapshot, seed: u64) -> Self {
        let mut random = Pcg64Mcg::seed_from_u64(seed);
        let calm = ready.branch(project, booted, seed >> SEED_SHIFT, |_, _| Vec::new()).into();
        let (ready_ns, window_ns) =
            (ready.point.time_ns, project.quiet_from_ns(booted.duration_ns));
        let start_ns = 1 + random.random_range(0..=(window_ns / 4).min(2 * SECOND));
        let seconds = AUDITION_SECONDS.choose(&mut random).expect("there are some");
        let mut nodes = project.planner().victims(FaultKind::Pause);
        nodes.shuffle(&mut random);
        Self {
            calm,
            ready_ns: SinceStart(ready_ns),
            stage: ready_ns + start_ns..ready_ns + window_ns / 2,
            audition_ns: (seconds * SECOND).min(window_ns / 4 * 3),
            cast: nodes.into_iter().take(CAST_MAX).map(Some).chain([None]).collect(),
            reactions: BTreeMap::new(),
            plans: Vec::new(),
            pauses: 0,
            random,
        }
    }

    /// Where in the calm timeline the next scene starts. `None` if the rehearsal is over.
    pub fn next_point(&self) -> Option<Point> {
        let weight: f64 = self.plans.iter().map(|plan| plan.weight).sum();
        let wanted = ((PAUSES_PER_WEIGHT * weight) as usize).min(PAUSES_MAX);
        let time_ns = self.stage.start + (self.pauses / PAUSES_PER_POINT) as u64 * SECOND;
        let is_on = !self.cast.is_empty() || self.pauses < wanted && time_ns <= self.stage.end;
        is_on.then_some(Point::at(time_ns))
    }

    /// `before` is at the next point.
    pub fn next_scene(&mut self, project: &Project, before: &Snapshot) -> Scene {
        let (seed, mut end_ns) = (self.seed(), before.point.time_ns);
        if let Some(node) = self.cast.last() {
            let timeline = before.branch(project, &self.calm, seed, |future, _| {
                node.iter().filter_map(|node| future.pause(node, self.audition_ns)).collect()
            });
            return Scene::Audition(timeline, Point::at(end_ns + self.audition_ns));
        }
        self.pauses += 1;
        let plan = self.plans.choose_weighted(&mut self.random, |it| it.weight).expect("it is on");
        let length_ns = self.random.random_range(plan.length_ns..=2 * plan.length_ns);
        let timeline = before.branch(project, &self.calm, seed, |future, _| {
            let faults = future.interruption(&plan.node, length_ns);
            end_ns =
                faults.last().map_or(end_ns, |pause| pause.end_ns.since_start(self.ready_ns).0);
            faults
        });
        Scene::Pause(timeline, Point::at(end_ns))
    }

    /// Takes what an audition showed.
    pub fn review(&mut self, project: &Project, hits: &[FeatureHit]) {
        let paused = self.cast.pop().expect("one was auditioned");
        for hit in hits {
            let lag_ns = hit.at.time_ns.saturating_sub(self.stage.start);
            if let Feature::Line(kind) | Feature::Assertion(kind) = hit.feature
                && paused.as_ref() != Some(&project.services[hit.node].name)
            {
                self.reactions.entry(kind).or_default().push((paused.clone(), lag_ns));
            }
        }
        let length_ns = self.audition_ns / 2;
        self.plans.extend(paused.map(|node| PausePlan { node, length_ns, weight: SILENCE_WEIGHT }));
        if self.cast.is_empty() {
            self.plans.extend(self.reactions.values().flat_map(|seen| plans(seen)));
        }
    }

    /// Another way for the pause of `timeline` to end, and the point up to which it runs.
    pub fn waking(
        &mut self,
        project: &Project,
        timeline: &Timeline,
        (paused, awake_ns): (&Snapshot, u64),
    ) -> (Timeline, Point) {
        let timeline = paused.branch(project, timeline, self.seed(), |_, _| Vec::new());
        let aftermath_ns = AFTERMATH_NS / self.random.random::<f64>();
        (timeline, Point::at(awake_ns.saturating_add(aftermath_ns as u64)))
    }

    fn seed(&mut self) -> u64 {
        self.random.random::<u64>() >> SEED_SHIFT
    }
}

/// A line counts for less if the pauses of several nodes bring it, and for nothing if it is routine.
fn plans(seen: &[(Option<String>, u64)]) -> Vec<PausePlan> {
    let weight = (seen.len() as f64).powi(-2);
    let plan = |(node, length_ns): &(Option<String>, u64)| {
        Some(PausePlan { node: node.clone()?, length_ns: *length_ns, weight })
    };
    seen.iter().map(plan).collect::<Option<_>>().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn weights(paused: &[Option<&str>]) -> Vec<f64> {
        let seen: Vec<_> = paused.iter().map(|node| (node.map(String::from), SECOND)).collect();
        plans(&seen).iter().map(|plan| plan.weight).collect()
    }

    #[test]
    fn a_line_that_only_one_pause_brings_counts_most_and_a_routine_one_not_at_all() {
        assert_eq!(weights(&[Some("a")]), [1.0]);
        assert_eq!(weights(&[Some("a"), Some("b")]), [0.25, 0.25]);
        assert!(weights(&[None, Some("a")]).is_empty());
    }
}
