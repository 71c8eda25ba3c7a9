//! What the shards of one search learn from each other's states, and their sum.

use std::sync::{Arc, Mutex};

use elsewhen_project::Project;

use super::shared::Shared;
use super::{Saved, Search};
use crate::lock;

/// The states of other shards, on their way into a search.
#[derive(Clone, Default)]
pub struct Fellowship(Arc<Mutex<Vec<Saved>>>);

impl Fellowship {
    pub fn tell(&self, saved: Saved) {
        lock(&self.0).push(saved);
    }
}

impl Search {
    /// A fellow's moments are only hints: this search runs them itself, from its own files.
    pub(super) fn hear_fellows(&self, shared: &Shared) {
        let Some(Fellowship(news)) = &self.fellowship else { return };
        for fellow in std::mem::take(&mut *lock(news)) {
            let mut state = shared.lock();
            if !fellow.is_about(&self.setup.project, self.strategy.duration_ns()) {
                let warning = "the store also holds a search of another project, other faults or \
                               another --duration, which this one ignores";
                state.report.warnings.insert(warning.into());
                continue;
            }
            // A shard that takes the place of a dead one goes on with its seeds.
            if fellow.seed == self.strategy.seed() {
                state.broad_index = state.broad_index.max(fellow.broad_index);
            }
            state.guide.adopt(fellow.archive, fellow.spending);
            state.count_archive();
        }
    }
}

impl Saved {
    /// Two machines may keep one project in different folders.
    fn is_about(&self, project: &Project, duration_ns: u64) -> bool {
        let essence = |project: &Project| {
            let mut project = Project { name: String::new(), ..project.clone() };
            project.services.iter_mut().for_each(|service| service.volumes.clear());
            project
        };
        self.duration_ns == duration_ns
            && self.project.as_ref().map(essence) == Some(essence(project))
    }

    /// Adds another shard's results, to be looked at. Refuses those of a different search.
    pub(crate) fn absorb(&mut self, other: Self) -> bool {
        if !self.project.as_ref().is_some_and(|project| other.is_about(project, self.duration_ns)) {
            return false;
        }
        self.elapsed = self.elapsed.max(other.elapsed);
        self.archive.edges.extend(other.archive.edges);
        for (family, states) in other.archive.families {
            self.archive.families.entry(family).or_default().extend(states);
        }
        self.report.absorb(other.report);
        self.report.edges = self.archive.edges.len() as u64;
        self.report.states = self.archive.len() as u64;
        true
    }
}
