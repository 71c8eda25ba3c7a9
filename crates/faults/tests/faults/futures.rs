//! Faults for the rest of a timeline that is under way.

use elsewhen_faults::{
    Density, Fault, FaultKind, Mix, Parameter, Planner, Settings, SinceReady, Span,
};

use crate::clusters::{MINUTE, SECOND, cluster, percent};

const FROM_NS: SinceReady = SinceReady(20 * SECOND);
const QUIET_NS: SinceReady = SinceReady(45 * SECOND);

#[test]
fn no_future_reaches_into_the_past_or_the_quiet_period() {
    let mix = Mix::default();
    let planner = Planner::new(&mix, cluster(3, 1));
    for seed in 0..300 {
        let mut future = planner.future(seed, FROM_NS, MINUTE);
        let drawn = [
            future.fresh(),
            future.burst(SECOND),
            future.barrage(MINUTE, Density::Thick, |_| 1),
            future.aimed("s1", SECOND),
            future.interruption("s1", MINUTE),
        ];
        for faults in drawn {
            assert!(!faults.is_empty());
            let settled = future.settle(&[], &[], faults);
            assert!(settled.is_sorted_by_key(|fault| fault.start_ns));
            assert!(settled.iter().all(|it| it.start_ns >= FROM_NS && it.end_ns <= QUIET_NS));
        }
    }
}

#[test]
fn an_aimed_fault_hits_its_node_on_time() {
    let mix = Mix::default();
    let planner = Planner::new(&mix, cluster(5, 0));
    let first = |seed| planner.future(seed, FROM_NS, MINUTE).aimed("s3", SECOND).remove(0);
    let faults: Vec<Fault> = (0..500).map(first).collect();
    assert!(faults.iter().all(|fault| fault.start_ns == FROM_NS + SECOND));
    assert!(percent(&faults, |fault| fault.effect.nodes().contains(&"s3")) > 85);
}

#[test]
fn a_barrage_follows_its_weights() {
    let mix = Mix::default();
    let planner = Planner::new(&mix, cluster(3, 0));
    let kind_weight = |kind| if kind == FaultKind::Stop { 200 } else { 1 };
    let barrage = |seed| {
        planner.future(seed, SinceReady::ZERO, MINUTE).barrage(MINUTE, Density::Thick, kind_weight)
    };
    let faults: Vec<Fault> = (0..100).flat_map(barrage).collect();
    assert!((60..100).contains(&percent(&faults, |fault| fault.effect.kind() == FaultKind::Stop)));
}

#[test]
fn an_interruption_keeps_to_the_settings_of_pauses() {
    let mut settings = Settings::weighing(1);
    settings.parameters.insert(Parameter::LengthNs, Span::new(SECOND, 2 * SECOND));
    let mut mix = Mix::none();
    mix.set(FaultKind::Pause, settings);
    let planner = Planner::new(&mix, cluster(3, 1));
    assert_eq!(planner.victims(FaultKind::Pause), ["s0", "s1", "s2"]);
    for seed in 0..100 {
        let mut future = planner.future(seed, FROM_NS, MINUTE);
        let [pause] = &future.interruption("s1", 9 * SECOND)[..] else { panic!("not one fault") };
        assert_eq!(pause.effect.nodes(), ["s1"]);
        assert_eq!(pause.end_ns - pause.start_ns, 2 * SECOND);
        assert_eq!(future.interruption("c0", SECOND), []);
    }
}
