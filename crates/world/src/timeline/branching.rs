//! What a search does with a simulation: gives it another future, and asks what it has shown.

use elsewhen_inputs::Inputs;
use elsewhen_linux::{NewCode, NodeId, Point};

use super::{Simulation, faults};
use crate::{Feature, FeatureHit, Inherited, Sighting, Timeline, Turn, WorldError};

impl Simulation<'_> {
    /// Carries on as `timeline`, exactly as if that had run from the start.
    ///
    /// # Panics
    /// If it has another [past](Timeline::past) at the point where this one is paused.
    pub fn follow(&mut self, timeline: Timeline) -> Result<(), WorldError> {
        faults::check_targets(self.project, &timeline)?;
        let past = self.timeline.past(self.paused_at, self.ready_ns);
        assert!(past == timeline.past(self.paused_at, self.ready_ns), "the past cannot change");
        let kept = past.faults.len();
        self.timeline = timeline;
        self.schedule_faults_from(kept);
        Ok(())
    }

    pub(super) fn take_turn(&mut self, turn: Turn) {
        self.turns_taken += 1;
        self.kernel.reseed(turn.seed);
        self.composer.reseed(turn.seed);
        self.script.reseed(turn.seed);
        self.kernel.vary_schedules();
        self.hits.iter_mut().for_each(|hits| hits.turn());
        let failed =
            self.properties.observations.iter().filter(|(_, seen)| seen.violation().is_some());
        self.inherited = Inherited {
            instructions: self.kernel.instructions(),
            simulated_ns: self.kernel.now_ns(),
            effort: self.kernel.effort(),
            faults: self.faults.applied.len(),
            cuts: self.faults.cuts.len(),
            failures: failed
                .map(|(name, seen)| (name.clone(), seen.violations().count()))
                .collect(),
            known: self.properties.known_seen.clone(),
            restarts: self.restarts.clone(),
        };
    }

    /// Call this first in a host process that was forked, while its parent waits.
    pub fn part_from_parent(&mut self) -> Result<(), WorldError> {
        Ok(self.kernel.part_from_parent()?)
    }

    /// Makes the future differ from what the timeline says. See [`crate::Options`].
    pub fn spoil(&mut self) {
        let turns = self.timeline.turns.iter_mut().skip(self.turns_taken);
        turns.for_each(|turn| turn.seed ^= 1);
    }

    pub(super) fn hit(&mut self, node: NodeId, feature: impl FnOnce() -> Feature) {
        if let Some(hits) = &mut self.hits {
            let at = self.kernel.point();
            hits.add(FeatureHit { feature: feature(), node: node.0, at, after: at });
        }
    }

    /// What it has shown since the last call, in order.
    pub fn take_hits(&mut self) -> Vec<FeatureHit> {
        let Some(hits) = &mut self.hits else { return Vec::new() };
        for NewCode { node, before, after, edges } in self.kernel.take_new_code() {
            let feature = Feature::Edges(edges);
            hits.add(FeatureHit { feature, node: node.0, at: before, after });
        }
        hits.pending.sort_by_key(|hit| hit.at);
        std::mem::take(&mut hits.pending)
    }

    /// The latest point that it has run to.
    pub fn point(&self) -> Point {
        self.paused_at
    }

    pub fn ready_ns(&self) -> Option<u64> {
        self.ready_ns
    }

    /// When the nodes of the latest pause that holds now will have caught up.
    pub fn awake_ns(&self) -> Option<u64> {
        self.faults.awake_ns()
    }

    pub fn effort(&self) -> u64 {
        self.kernel.effort()
    }

    /// Whether `failure` has recurred so far, as a failure of this property.
    pub fn shows(&self, property: &str, failure: &Sighting) -> bool {
        let seen = self.properties.observations.get(property);
        seen.is_some_and(|seen| seen.violations().any(|it| failure.recurs_in(it)))
    }

    pub fn inputs(&mut self) -> &mut Inputs {
        self.kernel.inputs()
    }

    /// One for each system call. Those of two timelines agree up to the first call that differs.
    pub fn marks(&self) -> &[u16] {
        self.kernel.marks()
    }

    /// Runs on through the system call with this number, counting from 0, and describes it.
    pub fn describe_call(&mut self, number: u64) -> Result<Option<String>, WorldError> {
        self.kernel.watch_call(number);
        self.run_to(Point::NEVER)?;
        Ok(self.kernel.watched_call().map(String::from))
    }
}
