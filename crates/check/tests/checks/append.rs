use std::collections::BTreeMap;

use elsewhen_check::{Level, ModelName, Spec, Verdict};
use rand::Rng;
use rand_pcg::Pcg64Mcg;
use serde_json::{Value, json};

use crate::brute::{self, Request, Subject};
use crate::story::Story;

#[derive(Clone, Default)]
struct Lists(BTreeMap<u64, Vec<Value>>);

impl Subject for Lists {
    fn draw(&self, random: &mut Pcg64Mcg, unique: usize) -> Request {
        let step = |index| match (random.random(), unique / 20 + random.random_range(0..2)) {
            (true, key) => json!(["r", key, null]),
            (false, key) => json!(["append", key, 10 * unique + index]),
        };
        ("txn", (0..1 + unique % 3).map(step).collect())
    }

    fn apply(&mut self, (_, steps): &Request) -> Option<Value> {
        let mut steps = steps.clone();
        for step in steps.as_array_mut()? {
            let list = self.0.entry(step[1].as_u64()?).or_default();
            if step[0] == "r" { step[2] = json!(list) } else { list.push(step[2].clone()) }
        }
        Some(steps)
    }
}

fn spec(level: Level) -> Spec {
    Spec { level, ..Spec::of(ModelName::ListAppend) }
}

#[test]
fn verdicts_agree_with_brute_force() {
    brute::compare::<Lists>(&spec(Level::StrictSerializable), true);
    brute::compare::<Lists>(&spec(Level::Serializable), false);
    Level::ALL.iter().for_each(|&(_, level)| brute::accept_long::<Lists>(&spec(level), 1_000));
}

#[test]
fn a_sound_run_may_be_cut_off_anywhere() {
    Level::ALL.iter().for_each(|&(_, level)| brute::accept_cut_off::<Lists>(&spec(level)));
}

/// Transactions such as `x+1 y=12`, which appends 1 to x and reads [1, 2] at y. A first word of `!`
/// makes it fail. Those between two `;` run at the same time, each on its own process.
fn story(text: &str) -> Story {
    let step = |word: &str| {
        let digits: Vec<_> = word[2..].bytes().map(|digit| digit - b'0').collect();
        match &word[1..2] {
            "+" => json!(["append", word[..1], digits[0]]),
            _ => json!(["r", word[..1], digits]),
        }
    };
    let mut story = Story::default();
    for group in text.split(';') {
        for is_end in [false, true] {
            for (process, words) in
                group.split(',').enumerate().filter(|(_, it)| !it.trim().is_empty())
            {
                let kind = if !is_end {
                    "invoke"
                } else if words.contains('!') {
                    "fail"
                } else {
                    "ok"
                };
                let steps = words.split_whitespace().filter(|&word| word != "!").map(step);
                story = story.add(process, kind, "txn", steps.collect());
            }
        }
    }
    story
}

#[test]
fn each_anomaly_is_forbidden_at_its_levels() {
    // One column for each of `Level::ALL`.
    for (text, anomaly, forbidden) in [
        ("x+1 y+1, x+2 y+2; x=12 y=21", "G0", "XXXXXXXXXX"),
        ("x+1 x=", "internal", "XXXXXXXXXX"),
        ("x+1; x=11", "duplicate element", "XXXXXXXXXX"),
        ("x+1, x+2; x=12, x=21", "incompatible order", "XXXXXXXXXX"),
        ("x=7", "unknown element", "XXXXXXXXXX"),
        ("x+1 x+2; x=2", "torn append", "XXXXXXXXXX"),
        ("! x+1, x=1", "G1a", ".XXXXXXXXX"),
        ("x+1 x+2, x=1", "G1b", ".XXXXXXXXX"),
        ("x+1 y=1, y+1 x=1", "G1c", ".XXXXXXXXX"),
        ("x= x+1, x= x+2", "lost update", "..XXXXXXXX"),
        ("x+1 y+1, x= y=1", "G-single", "...XXXXXXX"),
        ("x+1, y+1, x=1 y=, x= y=1", "G-nonadjacent", "...XXXXXXX"),
        ("x= y+1, y= x+1", "G2-item", "...X...XXX"),
        ("x+1; x=", "G-single-", ".....XX.XX"),
        ("x+1; , x=", "G-single-realtime", "......X..X"),
        ("x+1, x=; x=1 y+1; y=1", "", ".........."),
    ] {
        for (&(name, level), mark) in Level::ALL.iter().zip(forbidden.chars()) {
            let found = story(text).witness_by(&spec(level)).map(|witness| witness.anomaly);
            let is_right = found.map_or(mark == '.', |it| mark == 'X' && it.starts_with(anomaly));
            assert!(is_right, "{text} at {name}: {found:?}");
        }
    }
}

#[test]
fn the_witness_of_a_cycle_gives_each_reason() {
    let checker = story("x+1; y+1; y+2; , x=").check_whole(&spec(Level::StrictSerializable));
    let Verdict::Broken(witness) = checker.verdict() else { panic!("it is valid") };
    assert_eq!(witness.operations.len(), 2, "{}", witness.text);
    for reason in
        ["append of 1 to key \"x\"", "it finished before", "process 1 ran it (lines 7 to 8)"]
    {
        assert!(witness.text.contains(reason), "{}", witness.text);
    }
}
