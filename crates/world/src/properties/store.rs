//! The properties of one timeline: the first time that each held, and each way in which it failed.

use std::collections::{BTreeMap, BTreeSet};

use elsewhen_faults::SinceStart;
use elsewhen_linux::Point;
use elsewhen_project::KnownFailure;

use super::{Observation, PropertyKind, Sighting};

/// One timeline keeps at most this many distinct failures of a property.
const FAILURES_MAX: usize = 8;

pub struct Properties<'a> {
    known: &'a [KnownFailure],
    observations: BTreeMap<String, Observation>,
    known_seen: BTreeSet<String>,
    /// Each failure, by its property and its time, has the point just after its step.
    points: BTreeMap<(String, SinceStart), Point>,
}

#[derive(PartialEq)]
pub enum Recorded {
    NewFailure,
    /// It is the first failure to match its entry of `known`.
    KnownFailure,
    NothingNew,
}

impl<'a> Properties<'a> {
    pub fn new(known: &'a [KnownFailure]) -> Self {
        Self {
            known,
            observations: BTreeMap::new(),
            known_seen: BTreeSet::new(),
            points: BTreeMap::new(),
        }
    }

    pub fn observations(&self) -> &BTreeMap<String, Observation> {
        &self.observations
    }

    /// The entries of the project's `known` that a failure has matched.
    pub fn known_seen(&self) -> &BTreeSet<String> {
        &self.known_seen
    }

    pub fn has_held(&self, name: &str) -> bool {
        self.observations.get(name).is_some_and(|seen| seen.first_true.is_some())
    }

    /// In how many ways each property has failed, if it has.
    pub fn failure_counts(&self) -> BTreeMap<String, usize> {
        let failed = self.observations.iter().filter(|(_, seen)| seen.violation().is_some());
        failed.map(|(name, seen)| (name.clone(), seen.violations().count())).collect()
    }

    /// Gives the name that it goes by, which is another if a property of another kind has this one.
    pub fn declare(&mut self, mut name: String, kind: PropertyKind) -> String {
        if self.observations.get(&name).is_some_and(|known| known.kind != kind) {
            name = format!("{name} ({kind})");
        }
        if !self.observations.contains_key(&name) {
            self.observations.insert(name.clone(), Observation::declared(kind));
        }
        name
    }

    /// Does nothing unless the property is declared.
    pub fn record_true(&mut self, name: &str, sighting: impl FnOnce() -> Sighting) {
        if let Some(seen) = self.observations.get_mut(name) {
            seen.first_true.get_or_insert_with(sighting);
        }
    }

    /// The property must be declared.
    pub fn record_false(&mut self, name: &str, sighting: &Sighting, at: Point) -> Recorded {
        let seen = self.observations.get_mut(name).expect("it is declared");
        if matches!(seen.kind, PropertyKind::Sometimes | PropertyKind::Reachable) {
            seen.first_false.get_or_insert_with(|| sighting.clone());
            return Recorded::NothingNew;
        }
        if let Some(entry) = self.known.iter().find(|it| it.matches(name, &sighting.description()))
        {
            seen.has_known_failure = true;
            let is_first = self.known_seen.insert(entry.to_string());
            return if is_first { Recorded::KnownFailure } else { Recorded::NothingNew };
        }
        // Repeats with other data must not use up the room for another bug.
        let relatives = seen.violations().filter(|it| it.recurs_in(sighting)).count();
        if seen.violations().any(|it| it.is_like(sighting))
            || relatives >= FAILURES_MAX / 4
            || seen.violations().count() >= FAILURES_MAX
        {
            return Recorded::NothingNew;
        }
        match seen.first_false {
            None => seen.first_false = Some(sighting.clone()),
            Some(_) => seen.later_false.push(sighting.clone()),
        }
        self.points.entry((name.into(), sighting.time_ns)).or_insert(at);
        Recorded::NewFailure
    }

    pub fn point_of(&self, name: &str, time_ns: SinceStart) -> Option<Point> {
        self.points.get(&(name.into(), time_ns)).copied()
    }
}
