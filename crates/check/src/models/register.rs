//! A register with `read`, `write` and `cas`, which starts as nil.

use crate::Malformed;
use crate::datum::Datum;
use crate::history::Op;
use crate::linear::keyed::Told;
use crate::linear::{Model, fingerprint};

pub struct Register;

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
        Datum::Nil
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

    fn deed(&self, op: &Access) -> String {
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
