//! A register with `read`, `write` and `cas`.

use super::initial;
use crate::datum::Datum;
use crate::history::{Ending, Op};
use crate::linear::keyed::{Keyed, Told};
use crate::linear::{Model, fingerprint};
use crate::verdict::{Judge, brief};
use crate::{History, Initial, Malformed, Rules, Spec, Verdict};

const ZERO: Datum = Datum::Integer(0);

/// One register for each key.
pub struct Registers {
    keyed: Keyed<Register>,
    knows_initial: bool,
}

impl Registers {
    pub fn new(spec: &Spec) -> Self {
        let initial = spec.initial.as_ref().map(Initial::datum).unwrap_or_default();
        Self { keyed: Keyed::new(Register { initial }), knows_initial: spec.initial.is_some() }
    }
}

impl Rules for Registers {
    fn properties(&self) -> Vec<String> {
        self.keyed.properties()
    }

    fn advance(&mut self, history: &History, judge: &mut Judge) -> Result<(), Malformed> {
        // A timeline's history starts at boot, so only a file needs its start inferred.
        let is_known = std::mem::replace(&mut self.knows_initial, true);
        if is_known || history.ending() != Some(Ending::Complete) {
            return self.keyed.advance(history, judge);
        }
        let inferred = initial::infer(history);
        let start = inferred.as_ref().map_or(Datum::Nil, |(start, _)| start.clone());
        judge.assumption = inferred.map(|(start, op)| {
            let proof = op.did("found a value that no write explains");
            format!("the register started as {}, since {proof}", brief(start))
        });
        self.keyed = Keyed::new(Register { initial: start.clone() });
        self.keyed.advance(history, judge)?;
        if !judge.is_open(0) && start != ZERO && holds_from_zero(history, judge.steps_left)? {
            let reason = format!(
                "the history is invalid if the register started as {}, but not if it started as \
                 0. Say which with --initial",
                brief(start)
            );
            (judge.properties[0].1, judge.assumption) = (Verdict::Unknown(reason), None);
        }
        Ok(())
    }
}

/// Overlapping writes may hide that a register started at zero, which many tests set it to.
fn holds_from_zero(history: &History, steps: u64) -> Result<bool, Malformed> {
    if !initial::may_have_found(history, &ZERO) {
        return Ok(false);
    }
    let mut keyed = Keyed::new(Register { initial: ZERO });
    let mut judge = Judge::new(keyed.properties(), steps);
    keyed.advance(history, &mut judge)?;
    Ok(judge.properties[0].1 == Verdict::Holds)
}

pub struct Register {
    initial: Datum,
}

#[derive(Hash)]
pub enum Access {
    Read(Datum),
    Write(Datum),
    Swap(Datum, Datum),
}

impl Model for Register {
    type State = Datum;
    type Op = Access;

    fn initial(&self) -> Datum {
        self.initial.clone()
    }

    fn step(&self, state: &Datum, op: &Access) -> Option<Datum> {
        match op {
            Access::Read(value) => (value == state).then(|| value.clone()),
            Access::Write(value) => Some(value.clone()),
            Access::Swap(old, new) => (old == state).then(|| new.clone()),
        }
    }

    fn is_read(&self, op: &Access) -> bool {
        matches!(op, Access::Read(_))
    }

    fn gives(&self, op: &Access) -> Option<u64> {
        let (Access::Read(value) | Access::Write(value) | Access::Swap(_, value)) = op;
        Some(fingerprint(value) as u64)
    }

    fn needs(&self, op: &Access) -> impl Iterator<Item = u64> {
        match op {
            Access::Read(value) | Access::Swap(value, _) => Some(fingerprint(value) as u64),
            Access::Write(_) => None,
        }
        .into_iter()
    }
}

impl Told for Register {
    const NAME: &str = "cas-register";

    fn parse(&self, op: Op) -> Result<Option<Access>, Malformed> {
        match op.f() {
            "read" => op.is_done().then(|| op.output().map(Access::Read)).transpose(),
            "write" => Ok(Some(Access::Write(op.input()?))),
            "cas" => op.input().map(|(old, new)| Some(Access::Swap(old, new))),
            _ => Err(op.unexpected("read, write and cas")),
        }
    }

    fn describe(&self, op: &Access) -> String {
        match op {
            Access::Read(value) => format!("read {value}"),
            Access::Write(value) => format!("wrote {value}"),
            Access::Swap(old, new) => format!("changed {old} to {new}"),
        }
    }

    fn show(&self, state: &Datum) -> String {
        state.to_string()
    }
}
