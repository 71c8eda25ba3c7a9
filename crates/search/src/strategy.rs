//! Which timelines to try. None depends on an outcome, so the number of workers changes none.

use elsewhen_project::Project;
use elsewhen_world::Timeline;
use rand::{RngCore, SeedableRng};
use rand_pcg::Pcg64Mcg;

use crate::steering::Steering;

#[derive(Clone, Debug)]
pub enum Strategy {
    /// Independent seeds, each with the faults that `elsewhen run` plans for it. Those whose
    /// partitions cover new goals are preferred.
    Random { seed: u64, duration_ns: u64 },
    /// This timeline, then others with its faults moved a little.
    Near(Timeline),
}

impl Strategy {
    /// The one timeline that a seed stands for.
    pub fn seeded(project: &Project, seed: u64, duration_ns: u64) -> Timeline {
        let faults = project.planner().plan(seed, duration_ns);
        Timeline::new(seed, duration_ns, faults)
    }

    /// Call it for each index in turn, with the same `steering`.
    pub(crate) fn timeline(
        &self,
        project: &Project,
        index: u64,
        steering: &mut Steering,
    ) -> Timeline {
        match self {
            Self::Random { seed, duration_ns } => steering.choose(index, |candidate| {
                let first = derive(*seed, index);
                let seed = if candidate == 0 { first } else { derive(first, candidate) };
                Self::seeded(project, seed, *duration_ns)
            }),
            Self::Near(original) if index == 0 => original.clone(),
            Self::Near(original) => near(project, original, index),
        }
    }
}

/// Half keep the seed, and so perhaps the same leader. The rest try other schedules too.
fn near(project: &Project, original: &Timeline, index: u64) -> Timeline {
    let fresh = derive(original.seed, index);
    let keeps_seed = index.is_multiple_of(2) && original.faults.iter().any(|fault| !fault.fixed);
    let faults = project.planner().vary(&original.faults, fresh, original.duration_ns);
    match keeps_seed {
        true => Timeline { faults, ..original.clone() },
        false => Timeline::new(fresh, original.duration_ns, faults),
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

    use elsewhen_faults::Coverage;
    use elsewhen_project::Service;

    use super::*;

    const MINUTE: u64 = 60_000_000_000;

    #[test]
    fn neighbouring_roots_share_no_seed() {
        let seeds = (0..10).flat_map(|root| (0..1_000).map(move |index| derive(root, index)));
        assert_eq!(seeds.collect::<BTreeSet<_>>().len(), 10_000);
    }

    fn six_servers() -> Project {
        let services = (0..6).map(|n| Service::new(&format!("s{n}"), vec!["run".into()]));
        Project::new("six".into(), services.collect())
    }

    fn steered(project: &Project, seed: u64) -> impl Iterator<Item = Timeline> {
        let strategy = Strategy::Random { seed, duration_ns: MINUTE };
        let mut steering = Steering::new(project);
        (0..).map(move |index| strategy.timeline(project, index, &mut steering))
    }

    fn unsteered(project: &Project, seed: u64) -> impl Iterator<Item = Timeline> {
        (0..).map(move |index| Strategy::seeded(project, derive(seed, index), MINUTE))
    }

    fn timelines_to_cover(project: &Project, timelines: impl Iterator<Item = Timeline>) -> usize {
        let mut coverage = Coverage::new(&project.targets());
        let completes = |timeline: Timeline| {
            coverage.add(&timeline.faults);
            coverage.is_complete()
        };
        timelines.take(10_000).position(completes).unwrap()
    }

    #[test]
    fn steering_covers_every_goal_in_half_the_timelines() {
        let project = six_servers();
        let with: usize = (0..30).map(|s| timelines_to_cover(&project, steered(&project, s))).sum();
        let without: usize =
            (0..30).map(|s| timelines_to_cover(&project, unsteered(&project, s))).sum();
        assert!(2 * with < without, "{with} with steering, {without} without");
    }

    #[test]
    fn a_steered_timeline_is_that_of_its_seed_and_steering_ends() {
        let project = six_servers();
        let pairs = steered(&project, 1).zip(unsteered(&project, 1)).take(1_000);
        let changed: Vec<_> = pairs.enumerate().filter(|(_, (a, b))| a != b).collect();
        assert!(!changed.is_empty());
        for (index, (timeline, _)) in changed {
            assert!(index % 2 == 1 && index < 500, "{index}");
            assert_eq!(timeline, Strategy::seeded(&project, timeline.seed, MINUTE));
        }
    }

    #[test]
    fn a_timeline_without_faults_varies_by_its_seed() {
        let original = Timeline::new(7, 1_000, Vec::new());
        let project = Project::new("empty".into(), Vec::new());
        let seeds: BTreeSet<_> =
            (1..=20).map(|index| near(&project, &original, index).seed).collect();
        assert_eq!(seeds.len(), 20);
    }
}
