//! The distinct failures of a search, and which failure in a timeline deserves a finding of its own.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use elsewhen_faults::FaultKind;
use elsewhen_world::{Outcome, Sighting, blank};
use serde::{Deserialize, Serialize};

/// Findings that differ only in the kinds of fault that they need.
const PER_SIGNATURE_MAX: usize = 4;
/// Findings whose messages differ only in what may be data.
const PER_FAMILY_MAX: usize = 6;
/// Properties whose names differ only in numbers and ids count as one.
const PER_PROPERTY_MAX: usize = 20;
const FINDINGS_MAX: usize = 100;

pub type FaultKinds = BTreeSet<FaultKind>;

/// One way in which a property fails, and the first timeline to show it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Failure {
    pub property: String,
    pub sighting: Sighting,
    /// See [`crate::Finding::fault_kinds`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fault_kinds: Option<FaultKinds>,
    pub finding: PathBuf,
    /// Counts from 0, in the strategy's order.
    pub timeline_index: u64,
    /// In real time, from the start of the search.
    pub first_seen: Duration,
    /// The timelines that showed it. A branch that only inherits it does not count.
    pub count: u64,
}

impl Failure {
    pub fn is(
        &self,
        property: &str,
        sighting: &Sighting,
        fault_kinds: &Option<FaultKinds>,
    ) -> bool {
        self.looks_like(property, sighting) && self.fault_kinds == *fault_kinds
    }

    pub fn needs_no_fault(&self) -> bool {
        self.fault_kinds.as_ref().is_some_and(BTreeSet::is_empty)
    }

    fn looks_like(&self, property: &str, sighting: &Sighting) -> bool {
        self.property == property && self.sighting.is_like(sighting)
    }

    /// A failure that looks the same is another if it came without a fault that this one needs.
    fn explains(&self, property: &str, sighting: &Sighting, struck: &FaultKinds) -> bool {
        self.looks_like(property, sighting)
            && self.fault_kinds.as_ref().is_none_or(|it| it.is_subset(struck))
    }
}

/// Counts a timeline's own failures under the findings that stand for them.
pub(crate) fn count(failures: &mut [Failure], outcome: &Outcome) {
    for (name, seen) in &outcome.properties {
        let inherited = outcome.inherited.failures.get(name).copied().unwrap_or(0);
        for (index, sighting) in seen.violations().enumerate() {
            let struck = outcome.fault_kinds_by(sighting.time_ns);
            let place = failures.iter().position(|it| it.explains(name, sighting, &struck));
            let place =
                place.or_else(|| failures.iter().position(|it| it.looks_like(name, sighting)));
            if let Some(failure) =
                place.map(|it| &mut failures[it]).filter(|it| it.count == 0 || index >= inherited)
            {
                failure.count += 1;
            }
        }
    }
}

/// The failures in `outcome` that get a finding, the earliest first.
pub(crate) fn new_in<'a>(
    failures: &[Failure],
    outcome: &'a Outcome,
) -> Vec<(&'a str, &'a Sighting)> {
    let mut violations: Vec<_> = outcome.violations().collect();
    if violations.is_empty() {
        return violations;
    }
    violations.sort_by_key(|(_, sighting)| sighting.time_ns);
    let mut kept: Vec<_> =
        failures.iter().map(|it| (blank(&it.property), &*it.property, &it.sighting)).collect();
    violations.retain(|&(name, sighting)| {
        let struck = outcome.fault_kinds_by(sighting.time_ns);
        if kept.len() >= FINDINGS_MAX
            || failures.iter().any(|it| it.explains(name, sighting, &struck))
        {
            return false;
        }
        let words = blank(name);
        let own = || kept.iter().filter(|it| it.1 == name);
        let lookalikes = own().filter(|it| it.2.is_like(sighting)).count();
        let has_room = lookalikes < PER_SIGNATURE_MAX
            && own().filter(|it| it.2.recurs_in(sighting)).count() < PER_FAMILY_MAX
            && kept.iter().filter(|it| it.0 == words).count() < PER_PROPERTY_MAX;
        // That a failure needs no fault is news, however many examples it has.
        let is_new = has_room || lookalikes > 0 && struck.is_empty();
        kept.extend(is_new.then_some((words, name, sighting)));
        is_new
    });
    violations
}

#[cfg(test)]
mod tests {
    use elsewhen_faults::{Effect, Fault, SinceStart};
    use elsewhen_world::{Observation, PropertyKind};

    use super::*;

    fn failing(names: impl IntoIterator<Item = String>, effects: &[Effect]) -> Outcome {
        let sighting =
            Sighting { time_ns: SinceStart(9), family: Some("x".into()), ..Sighting::default() };
        let seen = Observation {
            first_false: Some(sighting),
            ..Observation::declared(PropertyKind::Always)
        };
        let faults = effects
            .iter()
            .map(|effect| Fault::new(effect.clone(), SinceStart(1), SinceStart(2)))
            .collect();
        Outcome {
            properties: names.into_iter().map(|name| (name, seen.clone())).collect(),
            faults,
            ..Outcome::default()
        }
    }

    #[test]
    fn a_failure_without_a_fault_that_its_finding_needs_is_another() {
        let (kill, power) =
            (Effect::Kill { nodes: Vec::new() }, Effect::Power { nodes: Vec::new() });
        let after = |effects: &[Effect]| failing(["p".into()], effects);
        let known = Failure {
            property: "p".into(),
            sighting: after(&[]).properties["p"].violation().unwrap().clone(),
            fault_kinds: Some([FaultKind::Kill].into()),
            finding: PathBuf::new(),
            timeline_index: 0,
            first_seen: Duration::ZERO,
            count: 1,
        };
        let new = [&[kill, power.clone()][..], &[power], &[]]
            .map(|it| new_in(std::slice::from_ref(&known), &after(it)).len());
        assert_eq!(new, [0, 1, 1]);
    }

    #[test]
    fn ids_in_names_leave_room_for_other_properties() {
        let names =
            (0..1_000).map(|id| format!("order {id} is paid")).chain(["stock is kept".into()]);
        let outcome = failing(names, &[]);
        let new = new_in(&[], &outcome);
        assert_eq!((new.len(), new.last().unwrap().0), (PER_PROPERTY_MAX + 1, "stock is kept"));
    }
}
