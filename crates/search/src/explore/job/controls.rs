//! Makes sure that a test which failed after a hidden outage shows a fault of the system.
//!
//! It may have failed because it cannot bear a lost request, or a clock that has stood still. So a
//! control freezes the suite in the same way, and harms no server. Or the system may only have been
//! slow to catch up, so the timeline is run again with a long wait.

use std::collections::BTreeSet;
use std::sync::Arc;

use elsewhen_faults::{
    CallKind, Connections, Direction, Effect, Fault, SinceStart, Traffic, Trigger, TriggerEvent,
};
use elsewhen_world::{Outage, Outcome, Point, Timeline};

use super::Job;
use crate::worker::{Goal, Halt, Worker};

const CONTROL_NS: u64 = 1_000_000;

/// The tests of a timeline whose failures are no findings.
#[derive(Default)]
pub struct Dismissed {
    /// They pass once the system has had time.
    slow: BTreeSet<String>,
    untested: BTreeSet<String>,
}

impl Dismissed {
    pub fn contains(&self, test: &str) -> bool {
        self.slow.contains(test) || self.untested.contains(test)
    }

    pub fn remove_from(self, outcome: &mut Outcome) {
        outcome.properties.retain(|name, _| !self.contains(name));
        outcome.suite.untested.extend(self.untested);
    }
}

impl Job<'_> {
    /// `worker` has run the timeline, and is left as it is.
    pub(super) fn dismiss(
        &mut self,
        worker: &mut Worker,
        timeline: &Arc<Timeline>,
        outcome: &Outcome,
    ) -> Result<Dismissed, Halt> {
        let (mut dismissed, mut suspects) = (Dismissed::default(), BTreeSet::new());
        let Some(outage) = outcome.suite.outage.as_ref().filter(|_| self.keeps_findings()) else {
            return Ok(dismissed);
        };
        let faults =
            outcome.faults.iter().map(|it| (it.effect.kind(), it.effect.nodes().join(" ")));
        let faults = Vec::from_iter(faults);
        let mut state = self.shared.lock();
        for (name, sighting) in state.report.new_failures(outcome) {
            if outcome.suite.exposed.contains_key(name) {
                // The same harmless failure comes again and again, and each look at it is costly.
                let count = state
                    .suspicions
                    .entry((sighting.signature.clone(), faults.clone()))
                    .or_default();
                *count += 1;
                let is_due = count.is_power_of_two() || !self.search.strategy.branches();
                if is_due { &mut suspects } else { &mut dismissed.untested }
                    .insert(name.to_owned());
            }
        }
        drop(state);
        if suspects.is_empty() {
            return Ok(dismissed);
        }
        let (spare, is_second) = (&mut worker.fork()?, |name: &String| outcome.suite.exposed[name]);
        let goal = match suspects.iter().any(is_second) {
            true => Goal::END,
            false => Goal::TestsAfterOutage(usize::MAX),
        };
        for control in controls(timeline, outage, outcome) {
            if suspects.is_empty() {
                break;
            }
            let control = self.rerun(spare, control, &goal)?;
            // A control has a second run only if no test has failed in its first.
            let has_failed = |name: &String| match is_second(name) {
                true => control.violations().next().is_some(),
                false => {
                    control.suite.untested.contains(name)
                        || control.violations().any(|it| it.0 == name)
                }
            };
            dismissed.untested.extend(suspects.extract_if(.., has_failed));
        }
        if timeline.settles_briefly && !suspects.is_empty() {
            let long = Timeline { settles_briefly: false, ..Timeline::clone(timeline) };
            let long = self.rerun(spare, long, &goal)?;
            let recurs = |name: &String| {
                let mut again = long.violations().filter(|it| it.0 == name);
                again.any(|again| {
                    outcome.properties[name].violations().any(|it| it.recurs_in(again.1))
                })
            };
            dismissed.slow.extend(suspects.into_iter().filter(|name| !recurs(name)));
        }
        Ok(dismissed)
    }

    fn rerun(
        &mut self,
        spare: &mut Worker,
        timeline: Timeline,
        goal: &Goal,
    ) -> Result<Outcome, Halt> {
        let timeline = Arc::new(timeline);
        let snapshot = match self.snapshots.nearest(&timeline, Point::NEVER) {
            Some(snapshot) => snapshot,
            None => self.reach(spare, &timeline, Point::default())?,
        };
        self.snapshots.with_branch(spare, &snapshot, &timeline, |worker| {
            worker.run(goal.clone()).and_then(|_| worker.outcome())
        })
    }
}

/// Timelines in which the suite is frozen as in this one, and meets no worse than a failed request.
fn controls(timeline: &Timeline, outage: &Outage, outcome: &Outcome) -> Vec<Timeline> {
    let (nodes, ready_ns) = (vec![outage.suite.clone()], outcome.ready_ns.unwrap_or_default());
    let with = |effect, time_ns: u64, trigger| {
        let start_ns = SinceStart(time_ns).since_ready(ready_ns);
        let mut faults = Vec::from_iter(timeline.faults.iter().filter(|it| it.fixed).cloned());
        let fault = Fault { trigger, ..Fault::new(effect, start_ns, start_ns + CONTROL_NS) };
        faults.insert(faults.partition_point(|it| it.start_ns <= start_ns), fault);
        let turns =
            timeline.turns.iter().copied().filter(|turn| turn.at.time_ns <= time_ns).collect();
        Timeline { faults, turns, end_ns: Some(start_ns + CONTROL_NS), ..*timeline }
    };
    let harmless = Effect::Throttle { nodes: nodes.clone(), percent: 100 };
    let mut controls = vec![with(harmless, outage.start_ns, None)];
    let Some(asked_ns) = outage.asked_ns else { return controls };
    let (peers, direction, connections) = (Vec::new(), Direction::Both, Connections::ALL);
    let reset = Effect::Reset { traffic: Traffic { nodes, peers, direction, connections } };
    let sending = Trigger::new(&outage.suite, TriggerEvent::After(CallKind::Send));
    controls.push(with(reset.clone(), asked_ns, Some(sending)));
    // A test that never got its answer may leave things behind, which the second run trips over.
    if !outcome.suite.untested.is_empty() {
        controls.push(with(reset, outage.start_ns, None));
    }
    controls
}
