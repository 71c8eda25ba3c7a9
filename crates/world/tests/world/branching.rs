//! A simulation that is paused and given another future must equal one that had it from the start.

use elsewhen_faults::{Effect, Fault};
use elsewhen_inputs::Inputs;
use elsewhen_world::{Machine, Options, Point, Timeline, Turn};

use crate::trial::{MACHINE, SECOND, read};

/// One service starts as another ends, while the third rests. Later two are at work at once.
const RELAY: &str = "
services:
  first: {image: host, command: sleep 0.001}
  second:
    image: host
    command: sh -c 'sleep 0.001; sleep 9'
    depends_on: {first: {condition: service_completed_successfully}}
  other: {image: host, command: sh -c 'sleep 0.002; sleep 9'}
";

#[test]
fn a_branch_from_any_moment_equals_its_timeline_run_from_the_start() {
    let project = read(RELAY);
    let _only = MACHINE.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
    let mut machine = Machine::new(Inputs::live(), Options::default()).unwrap();
    let trunk = Timeline::new(1, SECOND, Vec::new());
    for point in (1..100).map(|step| Point::at(step * 37_000)) {
        let log = &mut drop;
        let mut simulation = machine.start(&project, trunk.clone(), log).unwrap();
        simulation.run_to(point).unwrap();
        let start_ns = Timeline::future_from(point, simulation.ready_ns());
        let effect = Effect::Kill { nodes: vec!["second".into(), "other".into()] };
        let kill = Fault::new(effect, start_ns, start_ns + 1_000_000);
        let branch = trunk.branch(Turn { at: point, seed: 2 }, simulation.ready_ns(), vec![kill]);
        simulation.follow(branch.clone()).unwrap();
        simulation.run_to(Point::NEVER).unwrap();
        let outcome = simulation.outcome();
        drop(simulation);
        assert_eq!(outcome.faults.len(), 1, "at {point:?}");
        let again = machine.run(&project, &branch, &mut drop).unwrap();
        assert_eq!(outcome.digest, again.digest, "at {point:?}");
    }
}
