//! Faults for the rest of a timeline that is under way.

use elsewhen_faults::{
    Action, CallKind, Direction, Effect, Fault, FaultKind, Mix, Parameter, Place, Planner,
    Settings, SinceReady, Span, Trigger, TriggerEvent,
};

use crate::clusters::{MINUTE, SECOND, cluster, percent};

const FROM_NS: SinceReady = SinceReady(20 * SECOND);
const QUIET_NS: SinceReady = SinceReady(45 * SECOND);

fn at_a_rename(node: &str) -> Trigger {
    let functions = ["save", "commit", "main"].map(String::from).into();
    let place = Place { site: Some(7), file: Some("/data/meta".into()), functions };
    Trigger { place, ..Trigger::new(node, TriggerEvent::After(CallKind::Rename)) }
}

#[test]
fn no_future_reaches_into_the_past_or_the_quiet_period() {
    let mix = Mix::default();
    let planner = Planner::new(&mix, cluster(3, 1));
    for seed in 0..300 {
        let mut future = planner.future(seed, FROM_NS, MINUTE);
        let actions = [
            Action::HoldAndKill,
            Action::HoldAndPause,
            Action::StopAndCutPower,
            Action::DelayAndPause,
        ];
        let acts = actions.map(|action| future.act(action, at_a_rename("s1")).unwrap());
        for faults in [future.fresh(), future.sequence("s1", SECOND)].into_iter().chain(acts) {
            assert!(!faults.is_empty());
            let settled = future.settle(&[], &[], faults);
            assert!(settled.is_sorted_by_key(|fault| fault.start_ns));
            assert!(settled.iter().all(|it| it.start_ns >= FROM_NS && it.end_ns <= QUIET_NS));
        }
    }
}

#[test]
fn a_sequence_starts_on_its_node_and_on_time() {
    let mix = Mix::default();
    let planner = Planner::new(&mix, cluster(5, 0));
    let first = |seed| planner.future(seed, FROM_NS, MINUTE).sequence("s3", SECOND).remove(0);
    let faults: Vec<Fault> = (0..500).map(first).collect();
    assert!(faults.iter().all(|fault| fault.start_ns == FROM_NS + SECOND));
    assert!(percent(&faults, |fault| fault.effect.nodes().contains(&"s3")) > 85);
}

#[test]
fn before_a_pause_the_links_to_peers_are_slow_both_ways_for_several_trips() {
    let mix = Mix::default();
    let planner = Planner::new(&mix, cluster(3, 1));
    for seed in 0..100 {
        let mut future = planner.future(seed, FROM_NS, MINUTE);
        let faults = future.act(Action::DelayAndPause, at_a_rename("s1")).unwrap();
        let [slow, pause] = &faults[..] else { panic!("not two faults") };
        let Effect::Delay { traffic, delay_ns_max, .. } = &slow.effect else { panic!("{slow:?}") };
        assert_eq!(traffic.nodes, ["s1"]);
        assert_eq!(traffic.peers, ["s0", "s2"]);
        assert_eq!(traffic.direction, Direction::Both);
        assert!(slow.length_ns() >= 4 * delay_ns_max);
        assert!((slow.start_ns..slow.end_ns).contains(&pause.start_ns));
    }
}

#[test]
fn an_action_keeps_to_the_projects_settings() {
    let mut settings = Settings::weighing(1);
    settings.parameters.insert(Parameter::LengthNs, Span::new(2 * SECOND, 2 * SECOND));
    let mut mix = Mix::none();
    mix.set(FaultKind::Pause, settings);
    let planner = Planner::new(&mix, cluster(3, 1));
    for seed in 0..100 {
        let mut future = planner.future(seed, FROM_NS, MINUTE);
        let mut act = |kind, node| future.act(Action::Single(kind), at_a_rename(node));
        let [pause] = &act(FaultKind::Pause, "s1").unwrap()[..] else { panic!("not one fault") };
        assert!(pause.effect.nodes().contains(&"s1") && pause.length_ns() == 2 * SECOND);
        assert_eq!([act(FaultKind::Pause, "c0"), act(FaultKind::Kill, "s1")], [None, None]);
    }
}

#[test]
fn most_variations_name_a_place_as_another_build_would_know_it() {
    let mix = Mix::default();
    let planner = Planner::new(&mix, cluster(3, 0));
    let kill = Action::Single(FaultKind::Kill);
    let original = planner.future(0, FROM_NS, MINUTE).act(kill, at_a_rename("s1")).unwrap();
    let varied: Vec<Fault> = (0..400).flat_map(|it| planner.vary(&original, it, MINUTE)).collect();
    let place = |fault: &Fault| fault.trigger.clone().unwrap().place;
    assert!((65..85).contains(&percent(&varied, |fault| place(fault).site.is_none())));
    let whole = place(&original[0]);
    assert!(varied.iter().map(place).all(|it| whole.functions.starts_with(&it.functions)));
}
