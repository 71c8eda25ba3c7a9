use elsewhen_check::ModelName::{CasRegister, Kv, Mutex};
use elsewhen_check::{Checker, History, Spec, Verdict};
use rand::Rng;
use rand_pcg::Pcg64Mcg;
use serde_json::{Value, json};

use crate::brute::{self, Request, Subject};
use crate::story::Story;

/// It holds numbers below `VALUES`.
#[derive(Clone, Default)]
pub struct Register<const VALUES: usize>(Value);

impl<const VALUES: usize> Subject for Register<VALUES> {
    fn draw(&self, random: &mut Pcg64Mcg, unique: usize) -> Request {
        match random.random_range(0..5) {
            0 | 1 => ("read", Value::Null),
            2 | 3 => ("write", json!(unique % VALUES)),
            _ => ("cas", json!([self.0, unique % VALUES])),
        }
    }

    fn apply(&mut self, (f, input): &Request) -> Option<Value> {
        match *f {
            "read" => return Some(self.0.clone()),
            "write" => self.0 = input.clone(),
            _ if self.0 == input[0] => self.0 = input[1].clone(),
            _ => return None,
        }
        Some(input.clone())
    }
}

#[derive(Clone, Default)]
struct Text(String);

impl Subject for Text {
    fn draw(&self, random: &mut Pcg64Mcg, unique: usize) -> Request {
        (
            ["get", "get", "put", "append", "append"][random.random_range(0..5)],
            json!(format!("{}", unique % 3)),
        )
    }

    fn apply(&mut self, (f, input): &Request) -> Option<Value> {
        match *f {
            "get" => return Some(json!(self.0)),
            "put" => self.0 = input.as_str()?.into(),
            _ => self.0 += input.as_str()?,
        }
        Some(input.clone())
    }
}

#[derive(Clone, Default)]
struct Lock(bool);

impl Subject for Lock {
    fn draw(&self, random: &mut Pcg64Mcg, _: usize) -> Request {
        (if random.random() { "acquire" } else { "release" }, Value::Null)
    }

    fn apply(&mut self, (f, _): &Request) -> Option<Value> {
        (std::mem::replace(&mut self.0, *f == "acquire") != self.0).then_some(Value::Null)
    }
}

#[test]
fn verdicts_agree_with_brute_force() {
    let from_nil = Spec { initial: "nil".parse().ok(), ..Spec::of(CasRegister) };
    brute::compare::<Register<3>>(&from_nil, true);
    brute::compare::<Register<100>>(&Spec::of(CasRegister), true);
    brute::compare::<Text>(&Spec::of(Kv), true);
    brute::compare::<Lock>(&Spec::of(Mutex), true);
}

#[test]
fn many_unanswered_writes_do_not_swamp_the_search() {
    brute::accept_long::<Register<5>>(&Spec::of(CasRegister), 5_000);
    brute::accept_long::<Register<100_000>>(&Spec::of(CasRegister), 5_000);
}

#[test]
fn a_sound_run_may_be_cut_off_anywhere() {
    brute::accept_cut_off::<Register<3>>(&Spec::of(CasRegister));
    brute::accept_cut_off::<Register<100>>(&Spec::of(CasRegister));
    brute::accept_cut_off::<Text>(&Spec::of(Kv));
    brute::accept_cut_off::<Lock>(&Spec::of(Mutex));
}

fn stale_read() -> Story {
    let write = |story: Story, value| story.ok("write", json!(value), json!(value));
    write(write(Story::default(), 1), 2).ok("read", Value::Null, json!(1))
}

#[test]
fn the_witness_names_the_read_and_the_write_that_it_missed() {
    let witness = stale_read().witness(CasRegister).unwrap();
    let text = "process 104 read 1 (lines 5 to 6), but in every possible order it was 2 by then. \
                Before that began, process 102 wrote 2 (lines 3 to 4)";
    assert_eq!(witness.text, text);
    assert_eq!(witness.operations.iter().map(|op| op.index).collect::<Vec<_>>(), [2, 1]);
}

#[test]
fn keys_are_checked_apart() {
    let mut story = stale_read();
    story.0[2..4].iter_mut().for_each(|entry| entry["key"] = json!("other"));
    assert_eq!(story.witness(CasRegister), None);
    for entry in &mut story.0 {
        entry["value"] = json!([entry["key"].take(), entry["value"]]);
    }
    assert_eq!(story.witness_by(&Spec { splits_keys: true, ..Spec::of(CasRegister) }), None);
    story.0[2..4].iter_mut().for_each(|entry| entry["value"][0] = Value::Null);
    assert!(story.witness_by(&Spec { splits_keys: true, ..Spec::of(CasRegister) }).is_some());
}

#[test]
fn running_out_of_steps_is_no_pass() {
    let spec = Spec::of(CasRegister);
    let mut checker = Checker::new(&spec, 1);
    checker.advance(&History::parse(&stale_read().text(), &spec).unwrap()).unwrap();
    assert!(matches!(checker.verdict(), Verdict::Unknown(_)) && checker.has_run_out());
}

#[test]
fn a_growing_history_pays_once_for_its_past() {
    let spec = Spec::of(CasRegister);
    let (mut history, mut checker) = (History::new(&spec), Checker::new(&spec, 0));
    let story = (0..1_000).fold(Story::default(), |story, n| story.ok("write", json!(n), json!(n)));
    for line in story.text().lines() {
        history.record("node", line, 0).unwrap();
        checker.allow_more(1);
        checker.advance(&history).unwrap();
    }
    history.close();
    checker.advance(&history).unwrap();
    assert_eq!(*checker.verdict(), Verdict::Holds);
}
