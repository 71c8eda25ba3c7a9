//! The properties of one timeline: the first time that each held, and each way in which it failed.

use std::collections::{BTreeMap, BTreeSet};

use elsewhen_linux::Point;
use elsewhen_project::KnownFailure;

use super::{Observation, PropertyKind, Sighting};

/// Of one property in one timeline.
const FAILURES_MAX: usize = 8;

pub struct Properties<'a> {
    known: &'a [KnownFailure],
    pub observations: BTreeMap<String, Observation>,
    /// The entries of `known` that a failure has matched.
    pub known_seen: BTreeSet<String>,
    /// Just after the step of each failure, by its property and its time.
    points: BTreeMap<(String, u64), Point>,
}

#[derive(PartialEq)]
pub enum Recorded {
    NewFailure,
    /// The first that matches its entry.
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

    pub fn point_of(&self, name: &str, time_ns: u64) -> Option<Point> {
        self.points.get(&(name.into(), time_ns)).copied()
    }
}
