use std::collections::BTreeSet;

use elsewhen_faults::{Coverage, Effect, Fault, Goal, Progress, SinceReady, random_sides};
use rand::SeedableRng;
use rand_pcg::Pcg64Mcg;

use crate::clusters::cluster;

const TRIALS: usize = 4_000;

fn partition(groups: &[Vec<u32>], one_way: bool, ring_reach: u32) -> Fault {
    let names = |group: &Vec<u32>| group.iter().map(|n| format!("s{n}")).collect();
    let groups = groups.iter().map(names).collect();
    Fault::new(Effect::Partition { groups, one_way, ring_reach }, SinceReady(0), SinceReady(1))
}

fn progress(coverage: &Coverage, goal: Goal) -> Progress {
    coverage.progress().find(|progress| progress.goal == goal).unwrap()
}

/// The share of trials in which `tests` random partitions cover every goal.
fn success_rate(nodes: u32, goal: Goal, tests: u64) -> f64 {
    let (mut dice, members) = (Pcg64Mcg::seed_from_u64(1), Vec::from_iter(0..nodes));
    let empty = Coverage::new(&cluster(nodes as usize, 0));
    let succeeds = |_: &usize| {
        let mut coverage = empty.clone();
        let draw =
            |_| partition(&random_sides(&mut dice, &members, goal.sides() as usize), false, 0);
        coverage.add(&Vec::from_iter((0..tests).map(draw)));
        let Progress { covered, total, .. } = progress(&coverage, goal);
        covered == total
    };
    (0..TRIALS).filter(succeeds).count() as f64 / TRIALS as f64
}

#[test]
fn the_promised_confidence_is_reached_and_a_third_of_the_tests_would_miss_it() {
    for (nodes, goal) in [
        (5, Goal::Split(2)),
        (5, Goal::Split(3)),
        (5, Goal::Separate(1, 2)),
        (4, Goal::Separate(2, 2)),
        (5, Goal::Minority),
        (6, Goal::Minority),
    ] {
        for confidence in [0.8, 0.95] {
            let tests = goal.bound(nodes, confidence).unwrap().tests;
            let [enough, too_few] =
                [tests, tests / 3].map(|tests| success_rate(nodes, goal, tests));
            assert!(too_few < confidence && confidence <= enough, "{goal}: {too_few}, {enough}");
        }
    }
}

/// Six partitions split five nodes with probability 0.89895, by counting all 15^6 cases.
#[test]
fn the_sampled_rate_is_the_exact_one() {
    assert!((success_rate(5, Goal::Split(2), 6) - 0.89895).abs() < 0.015);
}

#[test]
fn counts_and_probabilities_match_an_enumeration() {
    for nodes in 4..=7 {
        let empty = Coverage::new(&cluster(nodes as usize, 0));
        for Progress { goal, total, .. } in empty.progress() {
            let sides = goal.sides();
            let division = |labels: u32| {
                let side =
                    |side| (0..nodes).filter(move |&n| labels / sides.pow(n) % sides == side);
                BTreeSet::from_iter((0..sides).map(|n| Vec::from_iter(side(n))))
            };
            let mut divisions = BTreeSet::from_iter((0..sides.pow(nodes)).map(division));
            divisions.retain(|groups| groups.len() == sides as usize && !groups.contains(&vec![]));
            let covered = |groups: &BTreeSet<Vec<u32>>| {
                let mut coverage = empty.clone();
                coverage.add(&[partition(&Vec::from_iter(groups.clone()), false, 0)]);
                progress(&coverage, goal).covered
            };
            let hits: usize = divisions.iter().map(covered).sum();
            let counted = hits as f64 / (divisions.len() * total) as f64;
            let bound = goal.bound(nodes, 0.5).unwrap();
            assert_eq!(bound.goals, total as f64, "{goal} of {nodes}");
            assert!((bound.probability - counted).abs() < 1e-12, "{goal} of {nodes}: {counted}");
        }
    }
}

/// The chance of missing some goal is at most goals * (1 - probability)^tests.
#[test]
fn every_formula_keeps_the_union_bound() {
    let goals = [Goal::Split(2), Goal::Split(4), Goal::Separate(1, 1), Goal::Separate(3, 1)];
    for nodes in (4..300).chain([9_999, 99_999, 100_000]) {
        for goal in goals.into_iter().chain([Goal::Minority]) {
            for confidence in [0.0, 0.9, 1.0 - 1e-15] {
                let bound = goal.bound(nodes, confidence).unwrap();
                let risk = bound.goals * (1.0 - bound.probability).powf(bound.tests as f64);
                assert!(risk < 1.0 - confidence, "{goal} of {nodes} at {confidence}: {risk}");
                assert!(Some(bound.tests) <= bound.tests_by_closed_form);
            }
        }
    }
}

#[test]
fn only_what_a_partition_really_cuts_is_covered() {
    let halves = [vec![0, 1], vec![2, 3, 4]];
    let ring = [0, 1, 2, 3, 4].map(|n| vec![n]);
    // split:2, split:3, separate:1,2, separate:2,2, minority
    for (fault, expected) in [
        (partition(&halves, false, 0), [6, 0, 9, 6, 2]),
        (partition(&halves, true, 0), [0; 5]),
        (Fault { end_ns: SinceReady(0), ..partition(&halves, false, 0) }, [0; 5]),
        (partition(&[vec![0, 1], vec![3, 4]], false, 0), [4, 0, 4, 2, 0]),
        (partition(&ring, false, 1), [5, 0, 5, 0, 0]),
        (partition(&ring, false, 0), [10, 10, 0, 0, 5]),
    ] {
        let (mut coverage, faults) = (Coverage::new(&cluster(5, 2)), [fault]);
        assert_eq!(coverage.gain(&faults), expected.iter().sum::<usize>());
        coverage.add(&faults);
        assert_eq!(
            Vec::from_iter(coverage.progress().map(|row| row.covered)),
            expected,
            "{faults:?}"
        );
        assert_eq!(coverage.gain(&faults), 0);
    }
}

#[test]
fn a_large_cluster_counts_only_its_small_families() {
    let goals =
        |nodes| Vec::from_iter(Coverage::new(&cluster(nodes, 0)).progress().map(|row| row.goal));
    assert_eq!(goals(250), [Goal::Split(2), Goal::Minority]);
    assert_eq!(goals(1), []);
}
