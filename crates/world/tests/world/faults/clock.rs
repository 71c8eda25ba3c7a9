use super::{alone, cluster, guest};

#[test]
#[ignore = "needs Python"]
fn a_jump_moves_the_real_clock_of_one_node_and_moves_it_back() {
    let services = [guest("node.py clocks"), guest("node.py clocks")];
    let schedule = "schedule: [{fault: clock-jump, nodes: [a], offset: -60s, at: 1.5s, for: 2s}]";
    let trial = cluster(&services, schedule, 5);
    assert_eq!(trial.lines_of("a"), ["1.0 1.0", "-59.0 1.0", "1.0 1.0", "61.0 1.0"]);
    assert_eq!(trial.lines_of("b"), ["1.0 1.0"; 4]);
}

#[test]
#[ignore = "needs Python"]
fn a_jump_fires_absolute_deadlines_and_leaves_relative_ones() {
    let trial = alone(guest("node.py alarms"), "clock-jump, offset: 2h");
    assert_eq!((trial.times_of("absolute"), trial.times_of("relative")), (vec![1.5], vec![3.0]));
}

#[test]
#[ignore = "needs Python"]
fn drift_shortens_sleeps_and_only_the_real_clock_is_set_right() {
    let trial = alone(guest("node.py clocks"), "clock-drift, drift: 50%");
    assert_eq!(trial.times_of(" 1.0"), [1.0, 1.9, 2.5, 3.2, 4.0]);
    assert_eq!(trial.lines_of("a"), ["1.0 1.0", "1.0 1.0", "1.0 1.0", "1.0 1.0", "0.0 1.0"]);
}

#[test]
#[ignore = "needs Python"]
fn only_a_loss_of_power_restarts_the_clocks_that_count_from_the_boot() {
    let schedule = "schedule: [{fault: kill, at: 2s, for: 1s}, {fault: power, at: 5s, for: 2s}, \
                    {fault: disk-loss, at: 9s, for: 1s}]";
    let trial = cluster(&[guest("node.py uptimes")], schedule, 12);
    let boots = trial.lines_of("a").into_iter().filter_map(|line| line.split_once(' '));
    let (ids, times): (Vec<_>, Vec<_>) = boots.unzip();
    assert_eq!(times, ["1893455000 1000", "1893455000 1003", "1893456006 1", "1893456009 1"]);
    assert!(ids[0] == ids[1] && ids[1] != ids[2] && ids[2] != ids[3], "{ids:?}");
    assert_eq!(
        trial.times_of("slept").iter().map(|it| *it as u64).collect::<Vec<_>>(),
        [1, 4, 8, 11]
    );
}
