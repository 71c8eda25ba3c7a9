use std::collections::BTreeSet;

use elsewhen_faults::{Effect, Fault, FaultKind, Mix, Target, plan, quiet_from_ns, vary};

const SECOND: u64 = 1_000_000_000;
const MINUTE: u64 = 60 * SECOND;

fn cluster(servers: usize, clients: usize) -> Vec<Target> {
    let servers = (0..servers).map(|n| Target { name: format!("s{n}"), node_faults: true });
    let clients = (0..clients).map(|n| Target { name: format!("c{n}"), node_faults: false });
    servers.chain(clients).collect()
}

fn plans(mix: &Mix) -> impl Iterator<Item = Vec<Fault>> {
    (0..400).map(|seed| plan(seed, mix, &cluster(5, 1), MINUTE))
}

fn stopped(fault: &Fault) -> Option<&str> {
    match &fault.effect {
        Effect::Kill { node } | Effect::Pause { node } => Some(node),
        _ => None,
    }
}

fn assert_sound(faults: &[Fault], duration_ns: u64) {
    assert!(faults.is_sorted_by_key(|fault| fault.start_ns));
    for (index, fault) in faults.iter().enumerate() {
        assert!(fault.start_ns < fault.end_ns, "{fault:?}");
        assert!(fault.end_ns <= quiet_from_ns(duration_ns), "{fault:?}");
        let nodes = fault.effect.nodes();
        assert_eq!(nodes.iter().collect::<BTreeSet<_>>().len(), nodes.len(), "{fault:?}");
        if let Effect::Partition { groups } = &fault.effect {
            assert!(groups.len() >= 2 && groups.iter().all(|group| !group.is_empty()));
        }
        if let Effect::Delay { delay_ns_min, delay_ns_max, .. } = fault.effect {
            assert!(delay_ns_min < delay_ns_max);
        }
        if let Some(node) = stopped(fault) {
            assert!(node.starts_with('s'), "a client was stopped: {fault:?}");
            for later in faults[index + 1..].iter().filter(|other| stopped(other) == Some(node)) {
                assert!(fault.end_ns < later.start_ns, "{fault:?} meets {later:?}");
            }
        }
    }
}

#[test]
fn plans_and_their_variations_are_sound_at_every_size() {
    for (servers, clients) in [(1, 0), (1, 1), (2, 0), (0, 2), (3, 1), (7, 3)] {
        for duration_ns in [4, SECOND / 100, 5 * SECOND, MINUTE, 10 * MINUTE] {
            for seed in 0..40 {
                let faults = plan(seed, &Mix::default(), &cluster(servers, clients), duration_ns);
                assert!(!faults.is_empty());
                assert_sound(&faults, duration_ns);
                assert_sound(&vary(&faults, seed, duration_ns), duration_ns);
            }
        }
    }
    assert_sound(&plan(1, &Mix::default(), &cluster(3, 1), u64::MAX), u64::MAX);
}

#[test]
fn nothing_is_planned_when_nothing_can_happen() {
    assert_eq!(plan(1, &Mix::none(), &cluster(3, 1), MINUTE), []);
    assert_eq!(plan(1, &Mix::default(), &[], MINUTE), []);
    assert_eq!(plan(1, &Mix::default(), &cluster(0, 1), MINUTE), []);
    assert_eq!(plan(1, &Mix::default(), &cluster(3, 1), 0), []);
    assert_eq!(plan(1, &Mix::parse_list("partition,delay").unwrap(), &cluster(1, 0), MINUTE), []);
}

#[test]
fn a_seed_decides_its_plan_and_its_subset_of_kinds() {
    let mix = Mix::default();
    assert!(plans(&mix).eq(plans(&mix)));
    let subsets: BTreeSet<BTreeSet<_>> =
        plans(&mix).map(|faults| faults.iter().map(|f| f.effect.kind()).collect()).collect();
    assert_eq!(subsets.len(), 15);
}

#[test]
fn allowing_more_kinds_leaves_the_partitions_alone() {
    let alone = Mix::parse_list("partition").unwrap();
    let mut compared = 0;
    for (alone, mut mixed) in plans(&alone).zip(plans(&Mix::default())) {
        mixed.retain(|fault| fault.effect.kind() == FaultKind::Partition);
        if mixed.len() > 1 {
            assert_eq!(alone, mixed);
            compared += 1;
        }
    }
    assert!(compared > 100);
}

#[test]
fn weights_set_the_share_of_each_kind() {
    let mix = Mix::from_iter([(FaultKind::Partition, 4), (FaultKind::Delay, 1)]);
    let count = |kind| plans(&mix).flatten().filter(|f| f.effect.kind() == kind).count();
    assert!((3..5).contains(&(count(FaultKind::Partition) / count(FaultKind::Delay))));
    assert_eq!(count(FaultKind::Kill), 0);
}

#[test]
fn faults_run_from_blips_to_failovers() {
    let lengths: BTreeSet<_> =
        plans(&Mix::default()).flatten().map(|fault| fault.end_ns - fault.start_ns).collect();
    assert!((SECOND / 50..SECOND / 20).contains(lengths.first().unwrap()));
    assert!(*lengths.last().unwrap() > 15 * SECOND);
}

#[test]
fn clients_land_on_either_side_or_on_neither() {
    let mut seen = BTreeSet::new();
    for fault in plans(&Mix::default()).flatten() {
        if let Effect::Partition { groups } = fault.effect {
            seen.insert(groups.iter().find(|group| group.contains(&"c0".into())).map(Vec::len));
        }
    }
    assert_eq!(Vec::from_iter(seen), [None, Some(1), Some(2), Some(3), Some(4), Some(5)]);
}

#[test]
fn a_variation_is_near_but_not_the_same() {
    let effect = Effect::Kill { node: "s0".into() };
    let original = [Fault { effect, start_ns: 10 * SECOND, end_ns: 14 * SECOND }];
    for seed in 0..200 {
        let varied = vary(&original, seed, MINUTE);
        assert_eq!(varied, vary(&original, seed, MINUTE));
        assert_ne!(varied, original);
        let [fault] = &varied[..] else { panic!("{varied:?}") };
        assert_eq!(fault.effect, original[0].effect);
        assert!(fault.start_ns.abs_diff(10 * SECOND) <= 2 * SECOND);
        assert!((3 * SECOND..=8 * SECOND).contains(&(fault.end_ns - fault.start_ns)));
    }
}
