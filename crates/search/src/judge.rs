//! The one place that turns what timelines showed into a verdict, for every command and output.

use std::collections::BTreeMap;

use elsewhen_world::{Doubt, DoubtKind, Gravity, Observation, Outcome, PropertyKind, Verdict};
use serde::{Deserialize, Serialize};

use crate::{Origin, Report};

const UNREADY_TIMELINES_MAX: u64 = 30;

/// How the timelines of a search ended. Each is in one count.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Tally {
    pub held: u64,
    /// Branches that held until they were cut off.
    pub held_so_far: u64,
    pub failed: u64,
    pub not_judged: BTreeMap<DoubtKind, Unjudged>,
}

/// The timelines that have one kind of doubt.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Unjudged {
    pub count: u64,
    /// The text comes from the first such timeline.
    pub text: String,
    pub origin: Option<Origin>,
}

impl Tally {
    pub(crate) fn add(&mut self, origin: Option<Origin>, outcome: &Outcome) {
        match outcome.verdict() {
            Verdict::Held if outcome.is_over => self.held += 1,
            Verdict::Held => self.held_so_far += 1,
            Verdict::Failed => self.failed += 1,
            Verdict::NotJudged(doubt) => self.add_doubt(doubt.clone(), origin, 1),
        }
    }

    pub(crate) fn add_doubt(
        &mut self,
        Doubt { kind, text }: Doubt,
        origin: Option<Origin>,
        count: u64,
    ) {
        self.not_judged.entry(kind).or_insert(Unjudged { count: 0, text, origin }).count += count;
    }

    pub(crate) fn absorb(&mut self, other: Self) {
        self.held += other.held;
        self.held_so_far += other.held_so_far;
        self.failed += other.failed;
        for (kind, Unjudged { count, text, origin }) in other.not_judged {
            self.add_doubt(Doubt { kind, text }, origin, count);
        }
    }

    /// The timelines that were not judged, for a doubt that `is_meant` picks.
    pub fn count(&self, is_meant: impl Fn(DoubtKind) -> bool) -> u64 {
        self.not_judged.iter().filter(|it| is_meant(*it.0)).map(|it| it.1.count).sum()
    }

    /// Whether enough timelines have shown that the cluster needs mending, and not more time.
    pub(crate) fn is_never_ready(&self) -> bool {
        self.count(|kind| kind == DoubtKind::NeverReady) >= self.total().max(UNREADY_TIMELINES_MAX)
    }

    pub fn total(&self) -> u64 {
        self.held + self.held_so_far + self.failed + self.count(|_| true)
    }
}

/// How much of a project the timelines stand for.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    /// A search of its own, so a property that must happen somewhere had to happen there.
    Search,
    /// One timeline, one shard, or timelines near a finding. Others may reach what these did not.
    Sample,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Passed,
    Failed,
    /// Another timeline may yet reach it.
    NotReached,
    /// Nothing failed, but the timelines are no evidence for it.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Conclusion {
    Held,
    Failed,
    NoVerdict,
}

pub struct Judgement {
    pub conclusion: Conclusion,
    pub properties: BTreeMap<String, Status>,
    /// Each says why a pass would mean nothing, and what to change. There may be failures as well.
    pub no_verdict: Vec<String>,
    /// These say the same of timelines that the verdict does without.
    pub unjudged: Vec<String>,
}

pub fn judge(report: &Report, scope: Scope) -> Judgement {
    let tally = &report.tally;
    let lost = tally.count(|kind| kind.gravity() == Gravity::LosesTimeline);
    let is_mostly_lost =
        lost > tally.held + tally.failed + tally.count(|kind| kind.gravity() == Gravity::Routine);
    let has_evidence = tally.held > 0 && !is_mostly_lost;
    let has_failure = report.properties.values().any(|seen| seen.violation().is_some());

    let (mut no_verdict, mut unjudged) = (Vec::from_iter(report.error.clone()), Vec::new());
    for (kind, timelines) in &tally.not_judged {
        let decides = match kind.gravity() {
            Gravity::HidesFailure => true,
            Gravity::LosesTimeline => !has_evidence && !has_failure || is_mostly_lost,
            Gravity::Routine => tally.held == 0 && !has_failure,
        };
        let text = match timelines.text.split_once(": ") {
            // What chance gives now and then needs no advice.
            Some((what, _)) if !decides && kind.gravity() == Gravity::Routine => what,
            _ => &timelines.text,
        };
        if decides { &mut no_verdict } else { &mut unjudged }.push(describe(
            text,
            timelines,
            tally.total(),
        ));
    }
    if report.command.as_ref().is_some_and(|it| it.schedules == 1)
        && !report.has_tests
        && no_verdict.is_empty()
        && !has_failure
    {
        no_verdict.push("the command showed no test, and ran in just the same way each time: give the command that runs your tests".into());
    }
    if no_verdict.is_empty() && !has_evidence && !has_failure {
        no_verdict.push("no timeline ran to its end: search --for longer".into());
    }

    let is_void = !has_evidence && !no_verdict.is_empty();
    let must_reach = scope == Scope::Search && report.statistics.is_whole && no_verdict.is_empty();
    let status = |(name, seen): (&String, &Observation)| {
        let status = match seen.violation() {
            Some(_) => Status::Failed,
            None if is_void || report.undecided.contains_key(name) => Status::Unknown,
            None if seen.passes() => Status::Passed,
            None if must_reach && !seen.has_known_failure => Status::Failed,
            None => Status::NotReached,
        };
        (name.clone(), status)
    };
    let properties: BTreeMap<_, _> = report.properties.iter().map(status).collect();
    let is_open = |(name, status): (&String, &Status)| {
        *status == Status::NotReached && !report.properties[name].has_known_failure
    };
    if scope == Scope::Search
        && !report.statistics.is_whole
        && !has_failure
        && no_verdict.is_empty()
        && properties.iter().any(is_open)
    {
        no_verdict.push("the search was stopped before it reached every property".into());
    }
    let conclusion = match properties.values().any(|&status| status == Status::Failed) {
        true => Conclusion::Failed,
        false if no_verdict.is_empty() => Conclusion::Held,
        false => Conclusion::NoVerdict,
    };
    Judgement { conclusion, properties, no_verdict, unjudged }
}

fn describe(text: &str, Unjudged { count, origin, .. }: &Unjudged, total: u64) -> String {
    let first = origin.map(|origin| format!(", first {origin}")).unwrap_or_default();
    if total == 1 {
        text.into()
    } else {
        format!("{text} (in {count} of {total} timelines{first})")
    }
}

impl Report {
    /// Makes a report of machine revision 2 or before, which has no tally, say what it said then.
    pub(crate) fn tally_in_hindsight(&mut self) {
        if self.tally.total() > 0 || self.timelines == 0 {
            return;
        }
        let undecided = self.undecided.values().copied().max().unwrap_or(0);
        let doubts = [
            (
                DoubtKind::NeverReady,
                "the cluster was never ready, so no fault was injected",
                self.never_ready,
            ),
            (DoubtKind::OutOfSteps, "a checker ran out of steps", undecided),
        ];
        for (kind, text, count) in doubts.into_iter().filter(|it| it.2 > 0) {
            self.tally.add_doubt(Doubt { kind, text: text.into() }, None, count);
        }
        let rest = self.timelines.saturating_sub(self.tally.total());
        // Only timelines that ran to their end were counted as never ready.
        match self.never_ready >= self.timelines.saturating_sub(self.branches) {
            true => self.tally.held_so_far = rest,
            false => self.tally.held = rest,
        }
    }

    /// In how many timelines a property was checked. `None` if the search did not count that.
    pub fn checked(&self, property: &str) -> Option<u64> {
        self.checks.as_ref().map(|checks| checks.get(property).copied().unwrap_or(0))
    }

    /// A finding decides that its property failed, even if the state of its search is lost.
    pub fn add_violation(
        &mut self,
        property: &str,
        kind: PropertyKind,
        sighting: &elsewhen_world::Sighting,
    ) {
        let seen =
            Observation { first_false: Some(sighting.clone()), ..Observation::declared(kind) };
        self.properties
            .entry(property.into())
            .and_modify(|merged| merged.merge(&seen))
            .or_insert(seen);
    }
}

#[cfg(test)]
mod tests {
    use elsewhen_world::Sighting;

    use super::*;

    /// A whole search of so many timelines with each doubt, where `None` is one that held.
    fn search(timelines: &[(Option<DoubtKind>, u64)]) -> Report {
        let mut report = Report::default();
        report.statistics.is_whole = true;
        for &(kind, count) in timelines {
            let doubts = Vec::from_iter(kind.map(|kind| Doubt { kind, text: format!("{kind:?}") }));
            let held = Observation {
                first_true: Some(Sighting::default()),
                ..Observation::declared(PropertyKind::Always)
            };
            let outcome = Outcome {
                doubts,
                is_over: true,
                properties: [("p".into(), held)].into(),
                ..Outcome::default()
            };
            (0..count).for_each(|_| report.add(None, &outcome));
        }
        report
    }

    #[test]
    fn a_pass_needs_a_timeline_that_held_and_no_doubt_that_could_hide_a_failure() {
        use DoubtKind::*;
        let table = [
            (vec![], Conclusion::NoVerdict),
            (vec![(None, 1)], Conclusion::Held),
            (vec![(Some(NoFault), 9)], Conclusion::NoVerdict),
            (vec![(Some(NoFault), 9), (None, 1)], Conclusion::Held),
            (vec![(Some(WorkerKilled), 4), (None, 5)], Conclusion::Held),
            (vec![(Some(WorkerKilled), 6), (None, 5)], Conclusion::NoVerdict),
            (vec![(Some(Unfinished), 1), (None, 99)], Conclusion::NoVerdict),
            (vec![(Some(Limit), 1), (None, 99)], Conclusion::NoVerdict),
        ];
        for (timelines, expected) in table {
            let judgement = judge(&search(&timelines), Scope::Search);
            assert_eq!(judgement.conclusion, expected, "{timelines:?}");
            assert_eq!(judgement.no_verdict.is_empty(), expected == Conclusion::Held);
        }
    }

    #[test]
    fn an_unreached_property_fails_only_a_whole_search_that_has_a_verdict() {
        let status = |timelines: &[_], scope| {
            let mut report = search(timelines);
            report.properties.insert("s".into(), Observation::declared(PropertyKind::Sometimes));
            judge(&report, scope).properties["s"]
        };
        assert_eq!(status(&[(None, 1)], Scope::Search), Status::Failed);
        assert_eq!(status(&[(None, 1)], Scope::Sample), Status::NotReached);
        assert_eq!(status(&[(Some(DoubtKind::NeverReady), 1)], Scope::Search), Status::Unknown);
    }

    #[test]
    fn a_failure_stands_whatever_the_doubts() {
        let mut report = search(&[(Some(DoubtKind::Limit), 3)]);
        report.add_violation("p", PropertyKind::Always, &Sighting::default());
        assert_eq!(judge(&report, Scope::Search).conclusion, Conclusion::Failed);
    }
}
