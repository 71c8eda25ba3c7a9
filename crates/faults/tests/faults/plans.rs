use std::collections::BTreeSet;

use elsewhen_faults::{
    Effect, Fault, FaultKind, Mix, Parameter, Planner, Quiet, Scheduled, Settings, SinceReady,
    Span, TRIGGER_PATIENCE_NS,
};

use crate::clusters::{
    MINUTE, SECOND, cluster, data_centre, every_kind, faults_of, percent, plans,
};

fn latest_end_ns(fault: &Fault) -> SinceReady {
    fault.end_ns + if fault.trigger.is_some() { TRIGGER_PATIENCE_NS } else { 0 }
}

/// The nodes that may be down at a moment, each as often as a fault takes it down.
fn down_at(faults: &[Fault], time_ns: SinceReady) -> Vec<&String> {
    let holds = |fault: &&Fault| (fault.start_ns..=latest_end_ns(fault)).contains(&time_ns);
    let effects = faults.iter().filter(holds).map(|fault| &fault.effect);
    effects.filter(|effect| effect.takes_down()).flat_map(Effect::victims).collect()
}

fn assert_sound(planner: &Planner, faults: &[Fault], duration_ns: u64) {
    assert!(faults.is_sorted_by_key(|fault| fault.start_ns));
    for fault in faults {
        assert_eq!(fault.effect.check(), Ok(()), "{fault:?}");
        assert_eq!(fault.nodes(), fault.effect.nodes(), "the trigger is elsewhere: {fault:?}");
        assert!(fault.effect.victims().iter().all(|node| node.starts_with('s')), "{fault:?}");
        assert!(fault.start_ns < fault.end_ns, "{fault:?}");
        assert!(fault.fixed || latest_end_ns(fault).0 <= planner.quiet.start_ns(duration_ns));
        let down = down_at(faults, fault.start_ns);
        assert_eq!(BTreeSet::from_iter(&down).len(), down.len(), "{down:?} at {fault:?}");
        assert!(planner.down_max.is_none_or(|max| down.len() <= max as usize), "{fault:?}");
    }
}

fn scheduled_kill() -> Scheduled {
    let times = [(Parameter::StartNs, 5 * SECOND), (Parameter::LengthNs, 9 * SECOND)];
    let parameters = times.map(|(parameter, ns)| (parameter, Span::new(ns, ns))).into();
    let settings = Settings { parameters, nodes: vec!["s1".into()], ..Settings::default() };
    Scheduled { kind: FaultKind::Kill, settings }
}

#[test]
fn plans_and_their_variations_are_sound_at_every_size() {
    let mix = every_kind();
    let sizes = [(1, 0), (1, 1), (2, 0), (0, 2), (3, 1)].map(|(n, clients)| cluster(n, clients));
    for targets in sizes.into_iter().chain([data_centre()]) {
        for (down_max, quiet) in [(None, Quiet::default()), (Some(2), Quiet::LengthNs(1))] {
            let planner = Planner { down_max, quiet, ..Planner::new(&mix, targets.clone()) };
            for duration_ns in [4, SECOND / 100, 5 * SECOND, MINUTE, 5 * MINUTE] {
                for seed in 0..60 {
                    let faults = planner.plan(seed, duration_ns);
                    assert!(!faults.is_empty());
                    assert_sound(&planner, &faults, duration_ns);
                    assert_sound(&planner, &planner.vary(&faults, seed, duration_ns), duration_ns);
                }
            }
        }
    }
}

#[test]
fn the_longest_timeline_has_a_bounded_plan() {
    let mix = every_kind();
    let faults = Planner::new(&mix, cluster(3, 1)).plan(1, u64::MAX);
    assert!((1_000..=23_000).contains(&faults.len()));
}

#[test]
fn the_bound_on_nodes_that_are_down_is_reached_and_makes_a_difference() {
    let mix = Mix::default();
    let most_down = |down_max| {
        let planner = Planner { down_max, ..Planner::new(&mix, data_centre()) };
        let most_in = |faults: Vec<Fault>| {
            faults.iter().map(|fault| down_at(&faults, fault.start_ns).len()).max()
        };
        (0..300).filter_map(|seed| most_in(planner.plan(seed, MINUTE))).max().unwrap()
    };
    assert_eq!([Some(0), Some(1), Some(3), None].map(most_down), [0, 1, 3, 8]);
}

#[test]
fn planned_faults_make_way_for_the_schedule_which_never_moves() {
    let (mix, schedule) = (Mix::default(), [scheduled_kill()]);
    let planner =
        Planner { schedule: &schedule, down_max: Some(1), ..Planner::new(&mix, cluster(3, 1)) };
    let kill = Effect::Kill { nodes: vec!["s1".into()] };
    let expected =
        Fault { fixed: true, ..Fault::new(kill, SinceReady(5 * SECOND), SinceReady(14 * SECOND)) };
    for seed in 0..300 {
        let planned = planner.plan(seed, MINUTE);
        for faults in [planner.vary(&planned, seed, MINUTE), planned] {
            assert!(faults.iter().filter(|fault| fault.fixed).eq([&expected]));
            assert_sound(&planner, &faults, MINUTE);
        }
    }
}

#[test]
fn a_quiet_period_that_fills_the_timeline_leaves_only_the_schedule() {
    let (mix, schedule) = (Mix::default(), [scheduled_kill()]);
    let quiet = Quiet::LengthNs(2 * MINUTE);
    let planner = Planner { schedule: &schedule, quiet, ..Planner::new(&mix, cluster(3, 1)) };
    assert_eq!(planner.plan(1, MINUTE).len(), 1);
    assert_eq!(Quiet::default().start_ns(MINUTE), 45 * SECOND);
}

#[test]
fn timelines_range_from_calm_to_storm() {
    let plans = plans(&Mix::default(), cluster(5, 1));
    let kinds = |plan: &Vec<Fault>| BTreeSet::from_iter(plan.iter().map(|f| f.effect.kind()));
    assert!(percent(&plans, |plan| plan.len() <= 3) >= 15);
    assert!(percent(&plans, |plan| plan.len() >= 30) >= 10);
    assert!(percent(&plans, |plan| kinds(plan).len() >= 10) >= 5);
    for kind in FaultKind::ALL {
        let expected = match kind.default_weight() {
            0 => 0..=0,
            1 => 15..=35,
            _ => 50..=75,
        };
        let share = percent(&plans, |plan| kinds(plan).contains(&kind));
        assert!(expected.contains(&share), "{kind} is in {share}% of plans");
    }
    let overlaps = |plan: &Vec<Fault>| plan.windows(2).any(|two| two[1].start_ns < two[0].end_ns);
    assert!(percent(&plans, overlaps) >= 50);
    let lengths = Vec::from_iter(plans.iter().flatten().map(|fault| fault.end_ns - fault.start_ns));
    assert!(percent(&lengths, |&ns| ns < SECOND / 50) >= 5);
    assert!(percent(&lengths, |&ns| ns > 20 * SECOND) >= 2);
}

#[test]
fn counts_follow_the_weights() {
    let mix = Mix::from_iter([(FaultKind::Partition, 3), (FaultKind::Delay, 1)]);
    let faults = plans(&mix, cluster(5, 1)).concat();
    let share = percent(&faults, |fault| fault.effect.kind() == FaultKind::Partition);
    assert!((71..=79).contains(&share), "{share}");
}

#[test]
fn one_kinds_settings_do_not_move_another() {
    let mut changed = Mix::default();
    changed.set(FaultKind::Loss, Settings { nodes: vec!["s0".into()], ..Settings::weighing(1) });
    let [before, after] = [Mix::default(), changed].map(|mix| {
        let faults = plans(&mix, cluster(5, 1)).concat().into_iter();
        faults.partition::<Vec<_>, _>(|fault| fault.effect.kind() == FaultKind::Loss)
    });
    assert_ne!(before.0, after.0);
    assert_eq!(before.1, after.1);
}

#[test]
fn a_share_of_faults_waits_for_a_trigger() {
    use FaultKind::{Kill, Loss, Power};
    for (kind, expected) in [(Power, 58..=71), (Kill, 27..=38), (Loss, 8..=16)] {
        let faults = faults_of(kind, Settings::default(), cluster(5, 1));
        let share = percent(&faults, |fault| fault.trigger.is_some());
        assert!(expected.contains(&share), "{kind}: {share}%");
        let events = faults.iter().filter_map(|fault| Some(fault.trigger.as_ref()?.event));
        assert_eq!(BTreeSet::from_iter(events).len(), 6);
    }
}

#[test]
fn faults_mostly_hit_one_node_and_sometimes_a_rack_a_zone_or_all() {
    let sizes = |kind| {
        let faults = faults_of(kind, Settings::default(), data_centre());
        Vec::from_iter(faults.iter().map(|fault| fault.effect.victims().len()))
    };
    for kind in [FaultKind::Power, FaultKind::DiskSlow, FaultKind::ClockJump] {
        assert!(percent(&sizes(kind), |&size| size == 1) >= 65);
        assert_eq!(BTreeSet::from_iter(sizes(kind)), [1, 2, 4, 8].into());
    }
    assert_eq!(BTreeSet::from_iter(sizes(FaultKind::DiskLoss)), [1].into());
}

#[test]
fn a_wide_range_is_drawn_over_all_its_scales() {
    let parameters = [(Parameter::OffsetNs, Span::around_zero(1_000 * SECOND))].into();
    let settings = Settings { parameters, ..Settings::default() };
    let faults = faults_of(FaultKind::ClockJump, settings, cluster(3, 0));
    let offsets = Vec::from_iter(faults.iter().map(|fault| match fault.effect {
        Effect::ClockJump { offset_ns, .. } => offset_ns / SECOND as i64,
        _ => unreachable!(),
    }));
    for range in [-1_000..-100, -10..0, 1..10, 100..1_000] {
        assert!(percent(&offsets, |offset| range.contains(offset)) >= 10, "{range:?}");
    }
    assert!(offsets.iter().all(|offset| offset.abs() <= 1_000));
}

#[test]
fn a_variation_moves_faults_of_every_kind_and_keeps_them() {
    let mix = every_kind();
    let planner = Planner::new(&mix, data_centre());
    let mut moved = BTreeSet::new();
    for seed in 0..200 {
        let faults = planner.plan(seed, MINUTE);
        let varied = planner.vary(&faults, seed, MINUTE);
        let identities = |faults: &[Fault]| {
            let identity = |f: &Fault| format!("{:?}", (f.effect.kind(), f.nodes(), &f.trigger));
            let mut all = Vec::from_iter(faults.iter().map(identity));
            all.sort();
            all
        };
        assert_eq!(identities(&faults), identities(&varied));
        moved
            .extend(varied.iter().filter(|new| !faults.contains(new)).map(|new| new.effect.kind()));
    }
    assert_eq!(moved, FaultKind::ALL.into());
}

#[test]
fn a_variation_is_no_longer_than_the_project_allows() {
    let longest_ns = |settings| {
        let mut mix = Mix::none();
        mix.set(FaultKind::Pause, settings);
        let planner = Planner::new(&mix, cluster(3, 0));
        let effect = planner.plan(1, MINUTE).remove(0).effect;
        let faults = [Fault::new(effect, SinceReady(10 * SECOND), SinceReady(12 * SECOND))];
        let varied = (0..200).flat_map(|seed| planner.vary(&faults, seed, MINUTE));
        varied.map(|fault| fault.end_ns - fault.start_ns).max().unwrap()
    };
    let mut settings = Settings::weighing(1);
    assert!(longest_ns(settings.clone()) > 3 * SECOND);
    settings.parameters.insert(Parameter::LengthNs, Span::new(SECOND, 3 * SECOND));
    assert_eq!(longest_ns(settings), 3 * SECOND);
}
