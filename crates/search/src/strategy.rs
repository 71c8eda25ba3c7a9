//! Which timelines to try. Each depends on its index alone, so the number of workers changes none.

use elsewhen_project::Project;
use elsewhen_world::Timeline;
use rand::{RngCore, SeedableRng};
use rand_pcg::Pcg64Mcg;

#[derive(Clone, Debug)]
pub enum Strategy {
    /// Independent seeds, each with the faults that `elsewhen run` plans for it.
    Random { seed: u64, duration_ns: u64 },
    /// This timeline, then others with its faults moved a little.
    Near(Timeline),
}

impl Strategy {
    /// The one timeline that a seed stands for.
    pub fn seeded(project: &Project, seed: u64, duration_ns: u64) -> Timeline {
        let faults = project.planner().plan(seed, duration_ns);
        Timeline { seed, duration_ns, faults }
    }

    pub(crate) fn timeline(&self, project: &Project, index: u64) -> Timeline {
        match self {
            Self::Random { seed, duration_ns } => {
                Self::seeded(project, derive(*seed, index), *duration_ns)
            }
            Self::Near(original) if index == 0 => original.clone(),
            Self::Near(original) => near(project, original, index),
        }
    }
}

/// Half keep the seed, and so perhaps the same leader. The rest try other schedules too.
fn near(project: &Project, original: &Timeline, index: u64) -> Timeline {
    let fresh = derive(original.seed, index);
    let keeps_seed = index.is_multiple_of(2) && original.faults.iter().any(|fault| !fault.fixed);
    Timeline {
        seed: if keeps_seed { original.seed } else { fresh },
        duration_ns: original.duration_ns,
        faults: project.planner().vary(&original.faults, fresh, original.duration_ns),
    }
}

/// Searches from neighbouring roots share no timeline. 48 bits survive JSON tools that use floats.
fn derive(root: u64, index: u64) -> u64 {
    let mut stream = Pcg64Mcg::seed_from_u64(root);
    stream.advance(index.into());
    stream.next_u64() >> 16
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn neighbouring_roots_share_no_seed() {
        let seeds = (0..10).flat_map(|root| (0..1_000).map(move |index| derive(root, index)));
        assert_eq!(seeds.collect::<BTreeSet<_>>().len(), 10_000);
    }

    #[test]
    fn a_timeline_without_faults_varies_by_its_seed() {
        let original = Timeline { seed: 7, duration_ns: 1_000, faults: Vec::new() };
        let project = Project::new("empty".into(), Vec::new());
        let seeds: BTreeSet<_> =
            (1..=20).map(|index| near(&project, &original, index).seed).collect();
        assert_eq!(seeds.len(), 20);
    }
}
