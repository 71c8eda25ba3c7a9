//! Faults at places in the code, faults that follow them, and the project's own commands.

use super::{alone, cluster, shell};

fn scheduled(script: &str, faults: &str) -> crate::trial::Trial {
    cluster(&[shell(script)], &format!("durability: gentle, schedule: [{faults}]"), 9)
}

#[test]
fn a_trigger_waits_for_its_call_on_its_file() {
    let script =
        "for name in old log1 old log2 log3; do sleep 1; touch t; mv t $$name; done; sleep 9";
    for (place, second) in
        [("", 1.0), (", file: log", 2.0), (", file: log7, skip: 1", 4.0), (", skip: 2", 3.0)]
    {
        let fault = format!("{{fault: pause, on: after-rename{place}, at: 0s, for: 1ms}}");
        assert_eq!(scheduled(script, &fault).times_of("fault: "), [second], "{place}");
    }
    let elsewhere = "{fault: pause, on: after-rename, file: other, at: 0s, for: 1ms}";
    assert_eq!(scheduled(script, elsewhere).outcome.faults, []);
}

#[test]
fn a_trigger_waits_for_a_function() {
    let script = "sleep 1; touch f; sleep 1; mkdir d; sleep 9";
    for (place, second) in [
        ("on: before-create", 1.0),
        ("on: before-create, in: mkdir", 2.0),
        ("on: reach, in: mkdir", 2.0),
    ] {
        let fault = format!("{{fault: pause, {place}, at: 0s, for: 1ms}}");
        assert_eq!(scheduled(script, &fault).times_of("fault: "), [second], "{place}");
    }
}

#[test]
fn a_fault_that_follows_is_as_late_as_the_one_before() {
    let faults = "{fault: throttle, on: after-rename, at: 1s, for: 1ms},
                  {fault: pause, at: 3s, for: 1ms, follows: true}";
    let trial = scheduled("sleep 4; touch t; mv t u; sleep 9", faults);
    assert_eq!(trial.times_of("fault: "), [4.0, 6.0]);
    assert_eq!(scheduled("sleep 9", faults).outcome.faults, []);
}

#[test]
fn a_command_runs_as_its_fault_starts_and_is_undone_as_it_ends() {
    let trial = alone(
        shell("sleep 9"),
        "command, run: {do: echo out$((1)), undo: echo in$((2))}".replace('$', "$$").as_str(),
    );
    assert_eq!([trial.times_of("out1"), trial.times_of("in2")], [[1.5], [3.5]]);
    let missing = alone(shell("sleep 9"), "command, run: no-such-program");
    assert!(missing.outcome.warnings[0].contains("no-such-program"));
}

#[test]
fn a_guest_can_ask_whether_faults_are_over() {
    let script = "until read state < /proc/elsewhen/faults; [ $$state = over ]; do sleep 0.25; done
        echo calm; sleep 9";
    let over_at = |faults| scheduled(&script.replace('\n', ";"), faults).times_of("calm")[0];
    assert!((6.75..7.1).contains(&over_at("{fault: throttle, at: 1s, for: 1s}")));
    assert!((8.0..8.3).contains(&over_at("{fault: throttle, at: 7.5s, for: 0.5s}")));
}

#[test]
fn jitter_holds_a_thread_again_and_again_and_only_while_it_lasts() {
    let script = "while :; do echo >> log; echo tick; sleep 0.1; done";
    let ticks = |odds| {
        let fault =
            format!("{{fault: thread-pause, probability: {odds}, delay: 400ms, at: 2s, for: 4s}}");
        let times = scheduled(script, &fault).times_of("tick");
        [0.0..2.0, 2.0..4.0, 4.0..6.0, 6.5..8.5]
            .map(|span| times.iter().filter(|it| span.contains(*it)).count())
    };
    assert!(ticks("0%").iter().all(|&count| count >= 18));
    let [before, first, second, after] = ticks("100%");
    assert!(
        before >= 18 && after >= 18 && (1..17).contains(&first) && (1..17).contains(&second),
        "{first} {second}"
    );
}
