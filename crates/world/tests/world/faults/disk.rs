use super::{alone, cluster, guest, shell};

const WELL: &str = "0.0 0.0 0.0";

fn probe(fault: &str) -> Vec<String> {
    alone(guest("disk.py probe"), fault).lines_of("a").into_iter().map(String::from).collect()
}

#[test]
#[ignore = "needs Python"]
fn a_slow_disk_delays_the_operations_and_paths_that_it_names() {
    let slow = "disk-slow, stall: false, delay: 200ms";
    assert_eq!(probe(&format!("{slow}, operations: [read, write]"))[..2], [WELL, "0.2 0.0 0.2"]);
    assert_eq!(probe(&format!("{slow}, operations: [fsync], path: /dat")), [WELL; 4]);
}

#[test]
#[ignore = "needs Python"]
fn a_stalled_disk_answers_when_the_fault_ends() {
    assert_eq!(probe("disk-slow, stall: true, operations: [fsync]"), [WELL, "0.0 1.5 0.0", WELL]);
}

#[test]
#[ignore = "needs Python"]
fn each_operation_can_fail() {
    for (operation, failed) in
        [("write", "EIO 0.0 0.0"), ("fsync", "0.0 EIO 0.0"), ("read", "0.0 0.0 EIO")]
    {
        let fault = format!("disk-error, probability: 1, operations: [{operation}]");
        assert_eq!(probe(&fault), [WELL, failed, failed, WELL]);
    }
}

#[test]
#[ignore = "needs Python"]
fn a_failed_sync_is_reported_once_to_each_descriptor_and_a_retry_saves_nothing() {
    let fault = "fault: disk-error, probability: 1, operations: [fsync], at: 1s, for: 1.1s";
    let trial = cluster(&[guest("disk.py retry_sync")], &format!("schedule: [{{{fault}}}]"), 3);
    let zeros = format!("b'{}'", r"\x00".repeat(8));
    assert_eq!(trial.lines_of("a"), ["failed", "synced", "failed", &zeros]);
    assert_eq!(trial.outcome.lost_writes[0].what, "bytes 0 to 8 were dropped by a failed sync");
}

#[test]
#[ignore = "needs Python"]
fn a_full_disk_refuses_growth() {
    let full = "ENOSPC 0.0 0.0";
    assert_eq!(probe("disk-full, free: 0"), [WELL, full, full, WELL]);
}

#[test]
#[ignore = "needs Python"]
fn a_nearly_full_disk_takes_part_of_a_write_and_more_after_a_removal() {
    let trial = alone(guest("disk.py make_room"), "disk-full, free: 8KiB");
    assert_eq!(trial.lines_of("a"), ["2 8192", "4096"]);
}

#[test]
#[ignore = "needs Python"]
fn free_space_follows_blocks_and_not_sizes() {
    let trial = alone(guest("disk.py fill_holes"), "disk-full, free: 8KiB");
    assert_eq!(trial.lines_of("a"), ["0", "3", "5", "0", "-5", "2", "0", "-4"]);
}

#[test]
fn an_exit_under_an_injected_error_fails_unless_it_is_allowed() {
    let writer = || shell("echo started; while printf x >> n; do sleep 1; done; exit 1");
    assert!(alone(writer(), "disk-full, free: 0").exit_failure().is_some());
    let allowed = alone(writer(), "disk-full, free: 0, may_exit: true");
    assert_eq!((allowed.exit_failure(), allowed.times_of("a restarted")), (None, vec![3.5]));
}

#[test]
fn a_lost_disk_takes_synced_files_and_spares_a_volume_that_another_node_has() {
    let lister = |volumes| {
        let script = "echo $$(ls /own /shared /tmp); touch /own/f /shared/f /tmp/f; sync; sleep 9";
        format!("{{image: host, volumes: [{volumes}], command: [sh, -c, '{script}']}}")
    };
    let other = "{image: host, volumes: [./faults/guests:/shared], command: sleep 9}".into();
    let services = [lister("/own, ./faults/guests:/shared"), other];
    let trial =
        cluster(&services, "schedule: [{fault: disk-loss, nodes: [a], at: 1s, for: 1s}]", 3);
    let [before, after] = trial.lines_of("a")[..] else { panic!("it should start twice") };
    assert_ne!(before, after);
    assert_eq!(before, after.replacen(" f ", " ", 1));
    assert!(after.starts_with("/own: /shared:") && after.ends_with("/tmp:"), "{after}");
}

#[test]
#[ignore = "needs Python"]
fn flipped_bits_stay_flipped() {
    let trial = alone(guest("disk.py count_bits"), "bit-rot, bits: 3");
    assert_eq!(trial.lines_of("a"), ["0", "3", "3", "3"]);
    assert_eq!(trial.outcome.lost_writes.len(), 3);
}

#[test]
#[ignore = "needs Python"]
fn a_flag_that_we_lack_is_refused_and_listed() {
    let trial = cluster(&[guest("refusals.py")], "faults: []", 1);
    assert_eq!(trial.lines_of("a"), ["ENOTSUP", "EINVAL", "EINVAL", "EINVAL"]);
    assert_eq!(trial.outcome.unsupported.len(), 4, "{:?}", trial.outcome.unsupported);
}
