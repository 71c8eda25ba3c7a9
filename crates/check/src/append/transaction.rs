//! The steps of a transaction, such as `[["append", 1, 5], ["r", 1, [4, 5]]]`.

use std::fmt;

use serde::de::{Error, IgnoredAny, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::datum::Datum;
use crate::verdict::brief;

pub enum Step {
    Append { key: Datum, element: Datum },
    Read { key: Datum, list: Vec<Datum> },
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Name {
    Append,
    #[serde(alias = "read")]
    R,
}

impl Step {
    /// Its key and element, if it is an append.
    pub fn appended(&self) -> Option<(&Datum, &Datum)> {
        match self {
            Self::Append { key, element } => Some((key, element)),
            Self::Read { .. } => None,
        }
    }
}

pub fn show(list: &[Datum]) -> String {
    brief(format!("[{}]", list.iter().map(Datum::to_string).collect::<Vec<_>>().join(", ")))
}

impl<'de> Deserialize<'de> for Step {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Triple)
    }
}

struct Triple;

impl<'de> Visitor<'de> for Triple {
    type Value = Step;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[append, key, element] or [r, key, list]")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Step, A::Error> {
        let short = |length| A::Error::invalid_length(length, &Self);
        let name = items.next_element()?.ok_or_else(|| short(0))?;
        let key = items.next_element()?.ok_or_else(|| short(1))?;
        let step = match name {
            Name::Append => items.next_element()?.map(|element| Step::Append { key, element }),
            Name::R => {
                let list = items.next_element::<Option<_>>()?;
                list.map(|list| Step::Read { key, list: list.unwrap_or_default() })
            }
        };
        match items.next_element::<IgnoredAny>()? {
            Some(_) => Err(short(4)),
            None => step.ok_or_else(|| short(2)),
        }
    }
}
