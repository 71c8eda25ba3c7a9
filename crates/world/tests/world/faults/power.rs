//! The model of docs/disk.md: what a power cut must keep, and that it takes all that it may.

use std::collections::{BTreeMap, BTreeSet};

use super::{cluster, guest, shell};
use crate::trial::Trial;

const CUTS: u64 = 80;
/// The more states a sequence has, the rarer its rarest. Of four, that follows one cut in 25.
const CUTS_PER_STATE: u64 = 40;
const DURABLE: [&str; 6] = ["fsync", "fdatasync", "o_sync", "rwf_dsync", "msync", "committed"];

pub(super) fn cut_every_second(program: &str, durability: &str, count: u64) -> Trial {
    let cuts = (1..=count).map(|at| format!("{{fault: power, at: {at}s, for: 1ms}}"));
    let schedule = cuts.collect::<Vec<_>>().join(", ");
    let extension = format!("durability: {durability}, schedule: [{schedule}]");
    let trial = cluster(&[guest(program)], &extension, count + 1);
    assert_eq!(trial.exit_failure(), None, "{:?}", trial.lines_of("a").last());
    trial
}

/// Each of the program's changes, with all the states in which the cuts left it.
fn assert_survivors(durability: &str, expected: [(&str, &str); 7]) {
    let trial = cut_every_second("survivors.py", durability, CUTS);
    let mut seen = BTreeMap::<_, BTreeSet<_>>::new();
    for line in trial.lines_of("a") {
        let (change, state) = line.split_once(' ').unwrap();
        seen.entry(change).or_default().insert(state);
    }
    let expected = DURABLE.map(|change| (change, "new")).into_iter().chain(expected);
    assert_eq!(
        seen,
        expected.map(|(change, states)| (change, states.split(' ').collect())).collect()
    );
}

#[test]
#[ignore = "needs Python"]
fn the_strict_model_keeps_only_what_posix_promises() {
    assert_survivors(
        "strict",
        [
            ("overwrite", "old mixed new"),
            ("store", "old mixed new"),
            ("append", "empty prefix torn holes new"),
            ("created", "absent new"),
            ("renamed", "old new"),
            ("replaced", "old empty torn holes new"),
            ("order", "kept broken"),
        ],
    );
}

#[test]
#[ignore = "needs Python"]
fn the_standard_model_keeps_appends_and_names_in_order() {
    assert_survivors(
        "standard",
        [
            ("overwrite", "old mixed new"),
            ("store", "old mixed new"),
            ("append", "empty prefix new"),
            ("created", "new"),
            ("renamed", "old new"),
            ("replaced", "old new"),
            ("order", "kept"),
        ],
    );
}

#[test]
#[ignore = "needs Python"]
fn the_gentle_model_keeps_whole_changes_in_order() {
    assert_survivors(
        "gentle",
        [
            ("overwrite", "old new"),
            ("store", "old new"),
            ("append", "empty prefix new"),
            ("created", "new"),
            ("renamed", "old new"),
            ("replaced", "old new"),
            ("order", "kept"),
        ],
    );
}

/// Every state in which the cuts leave one of the sequences in `sequences.py`.
fn states_of(sequence: &str, durability: &str, cuts: u64) -> BTreeSet<String> {
    let trial = cut_every_second(&format!("sequences.py {sequence}"), durability, cuts);
    trial.lines_of("a").into_iter().map(String::from).collect()
}

/// scripts/check-ext4 finds each of these states on a real file system.
macro_rules! on_ext4 {
    ($($sequence:ident: $($state:literal)|+,)*) => {$(
        #[test]
        #[ignore = "needs Python"]
        fn $sequence() {
            let expected = BTreeSet::from([$($state.to_owned()),+]);
            let cuts = CUTS_PER_STATE * expected.len() as u64;
            let sequence = stringify!($sequence).replace('_', "-");
            assert_eq!(states_of(&sequence, "standard", cuts), expected);
        }
    )*};
}

on_ext4! {
    fresh: "nothing" | "f=" | "f=n3",
    fresh_then_fsync: "f= g=n1" | "f=n3 g=n1",
    two_names: "nothing" | "f=" | "f= g=",
    rename_then_fsync: "g=n1 h=o3",
    rename_then_overwrite: "f=o3 g=n1" | "g=n1 h=o3",
    rename_then_append: "g=o1+n1 h=o3",
    rename_then_fill: "g=n1+01 h=o3",
    rename_then_clean_fsync: "f=o3 g=o1" | "g=o1 h=o3",
    rename_then_o_dsync: "f=o3 g=n1" | "g=n1 h=o3",
    rename_then_o_sync: "g=n1 h=o3",
    truncate_then_name: "f=o3" | "f=o1" | "f=o1 g=",
    truncate_then_fsync: "f=o1 g=n1",
    rename_then_chmod: "f=o3" | "h=o3" | "h*=o3",
    replace_by_rename: "f=o3" | "f=o3 g=" | "f=o3 g=n3" | "f=n3",
    rename_to_new_name: "f=" | "f=n3",
    replace_by_truncate: "f=o3" | "f=n3",
    truncate_left_open: "f=o3" | "f=" | "f=n3",
    append_in_page: "f=o500" | "f=o500+n100",
    append_over_pages: "f=o4096" | "f=o4096+n4096" | "f=o4096+n6000",
    append_then_fsync: "f=o300+n100 g=n1",
    write_then_grow: "f=" | "f=n3" | "f=05" | "f=n3+02",
    direct_then_fsync: "f=n4096 g=n1",
}

#[test]
#[ignore = "needs Python"]
fn each_model_leaves_all_that_a_milder_one_does() {
    for sequence in ["append-then-fsync", "replace-by-truncate", "rename-then-chmod"] {
        let [gentle, standard, strict] = [("gentle", 40), ("standard", 120), ("strict", 200)]
            .map(|(durability, cuts)| states_of(sequence, durability, cuts));
        assert!(standard.is_subset(&strict) && standard != strict, "{standard:?} in {strict:?}");
        assert!(gentle.is_subset(&standard), "{gentle:?} in {standard:?}");
    }
}

#[test]
fn the_timed_commit_holds_a_replacement_and_not_a_new_file() {
    let script = "test -e old && echo $$(cat old rewritten) $$(wc -c < fresh); \
                  rm -f fresh; echo 1 | tee old > rewritten; sync; \
                  echo 2 > new; mv new old; echo 2 > rewritten; echo 2 > fresh; sleep 99";
    let cuts = (1..=30).map(|n| format!("{{fault: power, at: {}s, for: 1ms}}", n * 6));
    let schedule = format!("schedule: [{}]", cuts.collect::<Vec<_>>().join(", "));
    let trial = cluster(&[shell(script)], &schedule, 181);
    assert_eq!(BTreeSet::from_iter(trial.lines_of("a")), ["2 2 0", "2 2 2"].into());
}

#[test]
fn a_shared_volume_loses_writes_only_with_the_last_node_that_runs() {
    let service = |script: &str| {
        format!("{{image: host, volumes: [./faults/guests:/v], command: [sh, -c, '{script}']}}")
    };
    let writer = service(
        "test -e /once || { touch /once; sync; for n in $$(seq 50); do echo > /v/f$$n; \
         echo > /own$$n; done; }; sleep 99",
    );
    let services = [writer, service("while sleep 1; do cat /v/f* 2>&- | wc -l; done")];
    let lost_by = |nodes: &str| {
        let cut = format!("{{fault: power, nodes: [{nodes}], at: 1.5s, for: 100ms}}");
        let trial = cluster(&services, &format!("durability: strict, schedule: [{cut}]"), 3);
        let lost = |start| trial.outcome.lost_writes.iter().any(|it| it.path.starts_with(start));
        (trial.lines_of("b") == ["50", "50"], lost("/v/"), lost("/own"))
    };
    assert_eq!(lost_by("a"), (true, false, true));
    assert_eq!(lost_by("b"), (true, false, false));
    assert!(matches!(lost_by("a, b"), (false, true, _)));
    assert!(matches!(lost_by("b, a"), (false, true, _)));
}

#[test]
#[ignore = "needs Python"]
fn random_changes_end_in_a_state_that_a_disk_could_hold() {
    for durability in ["strict", "standard", "gentle"] {
        let trial = cut_every_second("shuffle.py", durability, CUTS);
        assert_eq!(trial.lines_of("a").len() as u64, CUTS);
        assert!(trial.lines_of("a").contains(&"file damaged"));
    }
}

#[test]
fn old_writes_are_durable_except_in_the_strict_model() {
    let script = "cat f* 2>&- | wc -l; for n in $$(seq 20); do echo > f$$n; done; sleep 100";
    for (durability, keeps_all) in [("standard", true), ("strict", false)] {
        let extension =
            format!("durability: {durability}, schedule: [{{fault: power, at: 36s, for: 1s}}]");
        let trial = cluster(&[shell(script)], &extension, 38);
        assert_eq!(trial.lines_of("a")[1] == "20", keeps_all);
        assert_eq!(trial.outcome.lost_writes.is_empty(), keeps_all);
    }
}

#[test]
fn the_outcome_lists_what_was_lost_even_after_a_kill() {
    const KEPT_PER_FILE: usize = 10;
    let script = "touch log; wc -c < log; rm log; touch log; sync; \
                  for n in $$(seq 50); do echo abc >> log; done; sleep 9";
    let outages = (0..10).map(|n| n * 4).map(|at| {
        let (kill, cut) = (at + 1, at + 2);
        format!("{{fault: kill, at: {kill}s, for: 2s}}, {{fault: power, at: {cut}s, for: 2s}}")
    });
    let schedule = format!("schedule: [{}]", outages.collect::<Vec<_>>().join(", "));
    let trial = cluster(&[shell(script)], &schedule, 41);
    assert_eq!(trial.times_of("restarted")[..2], [4.0, 8.0]);
    let kept = trial.lines_of("a").into_iter().skip(1).map(|line| line.parse().unwrap());
    let lost = trial.outcome.lost_writes.iter().map(|it| format!("{}: {}", it.path, it.what));
    let expected: Vec<_> = kept
        .flat_map(|kept: usize| (kept.max(200 - 4 * KEPT_PER_FILE)..200).step_by(4))
        .map(|start| format!("/data/log: the write of bytes {start} to {} was lost", start + 4))
        .collect();
    assert!(!expected.is_empty());
    assert_eq!(lost.collect::<Vec<_>>(), expected);
}

#[test]
fn a_rewritten_file_of_the_image_is_not_left_empty() {
    let script = "n=0; test -e count && n=$$(cat count) && cat /guests/$$(ls /guests | sed -n $${n}p); \
                  n=$$((n + 1)); echo $$n > count; sync; \
                  echo new > /guests/$$(ls /guests | sed -n $${n}p); sleep 9";
    let place = "image: host, volumes: [./faults/guests:/guests], working_dir: /data";
    let service = format!("{{{place}, command: [sh, -c, '{script}']}}");
    let cuts = (1..=5).map(|at| format!("{{fault: power, at: {at}s, for: 1ms}}"));
    let schedule = format!("schedule: [{}]", cuts.collect::<Vec<_>>().join(", "));
    assert_eq!(cluster(&[service], &schedule, 6).lines_of("a"), ["new"; 5]);
}
