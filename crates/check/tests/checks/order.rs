//! Files whose `time` or `index` runs backward.

use elsewhen_check::{Malformed, ModelName, Spec, Stamp, Verdict};
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_pcg::Pcg64Mcg;
use serde_json::{Value, json};

use crate::brute;
use crate::formats::check;
use crate::linear::Register;
use crate::story::Story;

fn holds(story: &Story) -> bool {
    let checker = story.check_whole(&Spec::of(ModelName::CasRegister));
    !matches!(checker.verdict(), Verdict::Broken(_))
}

#[test]
fn joined_logs_get_the_verdict_of_their_true_order() {
    type Clock = fn(usize) -> Value;
    let stamps: [(&str, Clock); 4] = [
        ("index", |n| json!(n)),
        ("time", |n| json!(1_700_000_000_000_000_000 + n)),
        ("time", |n| json!(9.9 + n as f64 / 100.0)),
        ("time", |n| json!(format!("2024-01-01T0{0}:00:{n:02}.5+0{0}:00", n % 3))),
    ];
    let mut counts = [0, 0];
    for seed in 0..200 {
        let random = &mut Pcg64Mcg::seed_from_u64(seed);
        let original = brute::story(&brute::run::<Register<100>>(random, 12, 30).0);
        counts[usize::from(holds(&original))] += 1;
        for (field, stamp) in stamps {
            let mut story = original.clone();
            story.0.iter_mut().enumerate().for_each(|(n, entry)| entry[field] = stamp(n));
            let mut processes: Vec<_> = (0..12).collect();
            processes.shuffle(random);
            story.0.sort_by_key(|entry| processes.iter().position(|&it| entry["process"] == it));
            if field == "index" {
                story.0.shuffle(random);
            } else if seed % 2 == 0 {
                // Each client has numbered its own entries.
                story.0.iter_mut().zip(0..).for_each(|(entry, n)| entry["index"] = json!(n % 2));
            }
            assert_eq!(holds(&story), holds(&original), "{}", story.text());
        }
    }
    assert!(counts.iter().all(|&count| count > 20), "{counts:?}");
}

/// Each word is a process, a step, a time and perhaps `#` with an index. The steps `w` and `W`
/// begin and end a write of 1, and `r` and `R` a read of nil.
fn judge(words: &str) -> Result<bool, Malformed> {
    let entry = |word: &str| {
        let (kind, f, value) = match &word[1..2] {
            "w" => ("invoke", "write", "1"),
            "W" => ("ok", "write", "1"),
            "r" => ("invoke", "read", "nil"),
            _ => ("ok", "read", "nil"),
        };
        let (time, index) = word[2..].split_once('#').unwrap_or((&word[2..], "nil"));
        let (process, time) = (&word[..1], if time.is_empty() { "nil" } else { time });
        format!(
            "{{:process {process} :type :{kind} :f :{f} :value {value} :time {time} :index {index}}}\n"
        )
    };
    check(&words.split(' ').map(entry).collect::<String>()).map(|it| it == Verdict::Holds)
}

#[test]
fn an_index_outranks_a_time_that_was_read_a_little_early() {
    assert_eq!(judge("0w10#0 0W20#1 1r19#2 1R30#3"), Ok(false));
    assert_eq!(judge("0w10 0W20 1r19 1R30"), Ok(true));
}

#[test]
fn operations_that_touch_overlap_unless_one_process_made_both() {
    assert_eq!(judge("0w10 0W20 2r1 2R2 1r20 1R30"), Ok(true));
    assert_eq!(judge("0w10 0W20 2r1 2R2 1r21 1R30"), Ok(false));
    assert_eq!(judge("0w10 0W20 0r20 0R20 1r5 1R20"), Ok(false));
    assert_eq!(judge("0w10 0W20 1r5 1R20 1r20 1R30"), Ok(true));
}

#[test]
fn an_order_that_is_in_doubt_is_refused_with_its_line() {
    for (words, line, cause) in [
        ("0w#0 0W#1 1r#0 1R#1", 3, "`index` runs backward"),
        ("0w30 0W 1r10 1R20", 3, "`time` runs backward"),
        ("0w30 0W40 0r10 0R20", 3, "of process 0 runs backward from line 2"),
        ("0w30#0 0W40#1 1r10#2 1R20#3", 4, "but `index` says the opposite"),
        ("1r1 1R2 0w30 0W40 1r10 1R20 0w50", 6, "the order of the lines says the opposite"),
        ("0w1 0W5 0w5 0W9 1r1 1R5 1r5 1R9", 7, "the same `time` as line 3"),
    ] {
        let error = judge(words).unwrap_err();
        assert!(error.at == Stamp::Line(line) && error.cause.contains(cause), "{words}: {error}");
    }
}

#[test]
fn joined_files_may_each_be_a_list_with_a_byte_order_mark() {
    let file = |process, f, time| {
        let entry = |kind, time| json!({"process": process, "type": kind, "f": f, "value": process, "time": time});
        format!("\u{feff}{}\r\n", json!([entry("invoke", time), entry("ok", time + 1)]))
    };
    assert_eq!(check(&(file(0, "write", 5) + &file(1, "read", 1))), Ok(Verdict::Holds));
    assert!(matches!(check(&(file(1, "read", 5) + &file(0, "write", 1))), Ok(Verdict::Broken(_))));
}
