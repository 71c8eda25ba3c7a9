//! One key of a store of strings, with `get`, `put` and `append`. It starts empty.

use std::rc::Rc;

use crate::Malformed;
use crate::datum::Datum;
use crate::history::Op;
use crate::linear::Model;
use crate::linear::keyed::Told;

pub struct Text;

#[derive(Hash)]
pub enum Access {
    Get(Rc<str>),
    Put(Rc<str>),
    Append(Rc<str>),
}

impl Model for Text {
    type State = Rc<str>;
    type Op = Access;

    fn initial(&self) -> Rc<str> {
        "".into()
    }

    fn step(&self, state: &Rc<str>, op: &Access) -> Option<Rc<str>> {
        match op {
            Access::Get(value) => (value == state).then(|| value.clone()),
            Access::Put(value) => Some(value.clone()),
            Access::Append(tail) => Some([&**state, tail].concat().into()),
        }
    }

    fn is_read(&self, op: &Access) -> bool {
        matches!(op, Access::Get(_))
    }
}

impl Told for Text {
    const NAME: &str = "kv";

    fn parse(&self, op: Op) -> Result<Option<Access>, Malformed> {
        let text = |value| match value {
            Datum::Nil => "".into(),
            Datum::Text(text) => text,
            other => other.to_string().into(),
        };
        match op.f() {
            "get" => op.is_done().then(|| Ok(Access::Get(text(op.output()?)))).transpose(),
            "put" => Ok(Some(Access::Put(text(op.input()?)))),
            "append" => Ok(Some(Access::Append(text(op.input()?)))),
            _ => Err(op.unexpected("get, put and append")),
        }
    }

    fn describe(&self, op: &Access) -> String {
        match op {
            Access::Get(value) => format!("read {value:?}"),
            Access::Put(value) => format!("wrote {value:?}"),
            Access::Append(tail) => format!("appended {tail:?}"),
        }
    }

    fn show(&self, state: &Rc<str>) -> String {
        format!("{state:?}")
    }
}
