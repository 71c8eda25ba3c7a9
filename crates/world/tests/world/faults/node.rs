use super::{alone, cluster, guest, shell, ticker};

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
fn an_exit_that_a_fault_puts_off_keeps_its_cause() {
    let trace = r#"echo "Traceback (most recent call last):"; echo "  File \"/a.py\", line 3, in load"; echo "KeyError: 7""#;
    let failure = |keys: &str, rest: &str, fault: &str| {
        let service = shell(&format!("{trace}; {rest}; exit 1")).replacen('{', keys, 1);
        let trial = cluster(&[service], &format!("schedule: [{{at: 1s, fault: {fault}}}]"), 22);
        trial.exit_failure().map(String::from)
    };
    let at_once = failure("{", "true", "pause, for: 20s").unwrap();
    assert!(at_once.ends_with("KeyError: 7"), "{at_once}");
    assert_eq!(failure("{", "sleep 2", "pause, for: 20s"), Some(at_once.clone()));
    assert_eq!(failure("{", "sleep 20", "throttle, for: 20s"), Some(at_once));

    let unexplained = Some("a exited with status 1".into());
    assert_eq!(failure("{", "sleep 20", "pause, for: 2s"), unexplained);
    assert_eq!(failure("{", "sleep 20", "clock-jump, for: 20s"), unexplained);
    assert_eq!(failure("{", "sleep 20; seq 20", "throttle, for: 20s"), unexplained);
    // The program may have caught the old exception, so its restart policy still covers the exit.
    assert_eq!(failure("{restart: always, ", "sleep 20", "throttle, for: 20s"), None);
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
