//! Which timelines to run from their start. None depends on an outcome.

use elsewhen_faults::{Fault, SinceReady};
use elsewhen_project::Project;
use elsewhen_world::Timeline;
use rand::{RngCore, SeedableRng};
use rand_pcg::Pcg64Mcg;

use crate::Origin;
use crate::steering::Steering;

/// Seeds keep 48 bits, which survive JSON tools that use floats.
pub const SEED_SHIFT: u32 = 16;

#[derive(Clone, Debug)]
pub enum Strategy {
    Random(Seeds),
    /// Seeds are random, but timelines share their boot if that is slow.
    Booted(Seeds),
    /// Timelines also branch from an archive of interesting states, as in Go-Explore.
    Guided(Seeds),
    /// This timeline, then others with its faults moved a little. Half of them keep its seed.
    Near(Timeline),
    /// Its faults moved a little, each time with a new seed. So no timeline has the luck of the
    /// original, which a rebuilt program would not keep.
    Trials(Timeline),
}

/// Independent seeds, each with the faults that `elsewhen run` plans for it. Those whose partitions
/// cover new goals are preferred.
#[derive(Clone, Debug)]
pub struct Seeds {
    pub root: u64,
    pub duration_ns: u64,
    /// Faults that three timelines in four repeat, with variations.
    pub focus: Vec<Fault>,
}

impl Strategy {
    /// The one timeline that a seed stands for.
    pub fn seeded(project: &Project, seed: u64, duration_ns: u64) -> Timeline {
        Timeline::new(seed, duration_ns, project.planner().plan(seed, duration_ns))
    }

    /// Call it for each index in turn, with the same `steering`.
    pub(crate) fn timeline(
        &self,
        project: &Project,
        index: u64,
        steering: &mut Steering,
    ) -> Timeline {
        match self {
            Self::Random(seeds) | Self::Booted(seeds) | Self::Guided(seeds) => {
                seeds.timeline(project, index, steering)
            }
            Self::Near(original) if index == 0 => original.clone(),
            Self::Near(original) => near(project, original, index, index.is_multiple_of(2)),
            Self::Trials(original) => near(project, original, index, false),
        }
    }

    pub(crate) fn branches(&self) -> bool {
        matches!(self, Self::Booted(_) | Self::Guided(_))
    }

    pub(crate) fn seed(&self) -> u64 {
        match self {
            Self::Random(seeds) | Self::Booted(seeds) | Self::Guided(seeds) => seeds.root,
            Self::Near(original) | Self::Trials(original) => original.seed,
        }
    }

    pub(crate) fn duration_ns(&self) -> u64 {
        match self {
            Self::Random(seeds) | Self::Booted(seeds) | Self::Guided(seeds) => seeds.duration_ns,
            Self::Near(original) | Self::Trials(original) => original.duration_ns,
        }
    }

    pub(crate) fn origin(&self, timeline: &Timeline) -> Origin {
        let is_seeded = matches!(self, Self::Random(it) | Self::Guided(it) if it.focus.is_empty());
        Origin {
            seed: timeline.seed,
            is_plain: is_seeded && timeline.turns.is_empty() && timeline.end_ns.is_none(),
        }
    }
}

impl Seeds {
    /// Gives the seeds of one shard, which shares none with another.
    pub fn of_shard(self, index: u32) -> Self {
        Self { root: derive(!self.root, index.into()), ..self }
    }

    fn timeline(&self, project: &Project, index: u64, steering: &mut Steering) -> Timeline {
        let mut timeline = steering.choose(index, |candidate| {
            let first = derive(self.root, index);
            let seed = if candidate == 0 { first } else { derive(first, candidate) };
            Strategy::seeded(project, seed, self.duration_ns)
        });
        // In turn: the focus alone, twice; the focus among the seed's own faults; those alone.
        if !self.focus.is_empty() && index % 4 != 3 {
            let planner = project.planner();
            let mut future = planner.future(timeline.seed, SinceReady::ZERO, self.duration_ns);
            let mut wanted = future.repeat(&self.focus);
            if index % 4 == 2 {
                wanted.extend_from_slice(&timeline.faults);
            }
            timeline.faults = future.settle(&[], &timeline.faults, wanted);
        }
        timeline
    }
}

/// One that keeps the seed may have the same leader. The rest try other schedules too.
fn near(project: &Project, original: &Timeline, index: u64, may_keep_seed: bool) -> Timeline {
    let fresh = derive(original.seed, index);
    let keeps_seed = may_keep_seed && original.faults.iter().any(|fault| !fault.fixed);
    let faults = project.planner().vary(&original.faults, fresh, original.duration_ns);
    let last_ns = |faults: &[Fault]| faults.iter().map(|it| it.end_ns).max().unwrap_or_default();
    let end_ns =
        original.end_ns.map(|ns| ns + last_ns(&faults).ns_since(last_ns(&original.faults)));
    match keeps_seed {
        true => Timeline { faults, end_ns, ..original.clone() },
        false => Timeline { seed: fresh, faults, turns: Vec::new(), end_ns, ..*original },
    }
}

/// Searches from neighbouring roots share no timeline.
pub fn derive(root: u64, index: u64) -> u64 {
    let mut stream = Pcg64Mcg::seed_from_u64(root);
    stream.advance(index.into());
    stream.next_u64() >> SEED_SHIFT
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
        let strategy =
            Strategy::Random(Seeds { root: seed, duration_ns: MINUTE, focus: Vec::new() });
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
            (1..=20).map(|index| near(&project, &original, index, true).seed).collect();
        assert_eq!(seeds.len(), 20);
    }
}
