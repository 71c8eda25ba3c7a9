use super::{alone, guest, shell, ticker};

#[test]
fn a_killed_node_restarts_with_its_page_cache_and_is_no_failure() {
    let trial = alone(ticker(), "kill");
    assert_eq!(trial.times_of("tick"), [0.0, 1.0, 3.5, 4.5]);
    assert_eq!(trial.lines_of("a").last(), Some(&"tick 4"));
    assert_eq!(trial.exit_failure(), None);
}

#[test]
fn a_stopped_service_may_clean_up_and_exit_as_it_likes() {
    let script = r#"trap "echo goodbye; exit 3" TERM; echo hello; sleep 100 & wait"#;
    let trial = alone(shell(script), "stop");
    assert_eq!((trial.times_of("goodbye"), trial.times_of("hello")), (vec![1.5], vec![0.0, 3.5]));
    assert_eq!(trial.exit_failure(), None);
}

#[test]
fn a_service_that_ignores_a_stop_is_killed_after_the_grace_period() {
    let trial = alone(shell(r#"trap "" TERM; echo hello; sleep 100"#), "stop, grace: 3s");
    assert_eq!(trial.times_of("grace period is over"), [4.5]);
    assert_eq!(trial.times_of("hello"), [0.0, 4.5]);
}

#[test]
fn a_paused_node_carries_on() {
    let trial = alone(ticker(), "pause");
    assert_eq!(trial.times_of("tick"), [0.0, 1.0, 3.5, 4.5]);
    assert!(trial.times_of("restarted").is_empty());
}

#[test]
#[ignore = "needs Python"]
fn a_thread_pause_holds_one_thread_and_not_the_other() {
    let trial = alone(guest("node.py threads"), "thread-pause, instructions: 100000");
    let during =
        |name| trial.times_of(name).into_iter().filter(|it| (1.8..3.5).contains(it)).count();
    let mut counts = [during("first"), during("second")];
    counts.sort();
    assert!(counts[0] == 0 && counts[1] >= 8, "{counts:?}");
    assert!(["first", "second"].iter().all(|name| trial.times_of(name).last() > Some(&4.5)));
    assert_eq!(trial.times_of("is held at instruction").len(), 1);
}

#[test]
#[ignore = "needs Python"]
fn throttling_stretches_work() {
    let trial = alone(guest("node.py spin"), "throttle, speed: 10%");
    let taken: Vec<f64> = trial.lines_of("a").iter().map(|line| line.parse().unwrap()).collect();
    let slowest = taken.iter().copied().fold(0.0, f64::max);
    assert!((9.0..11.0).contains(&(slowest / taken[0])), "{taken:?}");
    assert_eq!(taken.last(), taken.first());
}

#[test]
#[ignore = "needs Python"]
fn a_memory_limit_refuses_allocations() {
    let trial = alone(guest("node.py allocate"), "memory, headroom: 50MiB, kills: false");
    assert_eq!(trial.lines_of("a"), ["granted", "refused", "refused", "granted"]);
}

#[test]
#[ignore = "needs Python"]
fn a_memory_limit_kills_and_that_is_no_failure() {
    let trial = alone(guest("node.py allocate"), "memory, limit: 80MiB, kills: true");
    assert_eq!(trial.times_of("killed for lack of memory"), [2.0]);
    assert_eq!(trial.times_of("granted"), [1.0, 4.5]);
    assert_eq!(trial.exit_failure(), None);
}
