//! Turns EDN into JSON, so that models know one syntax.

use clojure_reader::edn::{self, Edn};
use clojure_reader::error::Code;
use serde_json::Value;

const DEPTH_MAX: usize = 100;

/// The first form of `text`, and what follows it.
pub fn to_json(text: &str) -> Result<(String, &str), String> {
    let (form, rest) = edn::read(text).map_err(|error| match error.code {
        Code::UnexpectedEOF => "this entry is not complete".into(),
        Code::UnmatchedDelimiter(bracket) => format!("a `{bracket}` has no partner"),
        Code::HashMapDuplicateKey => "a map has the same key twice".into(),
        code => format!("this is not valid EDN ({code:?})"),
    })?;
    Ok((convert(&form, 0)?.to_string(), rest))
}

fn convert(form: &Edn, depth: usize) -> Result<Value, String> {
    if depth > DEPTH_MAX {
        return Err(format!("a value is nested more than {DEPTH_MAX} deep"));
    }
    let inner = |form| convert(form, depth + 1);
    Ok(match form {
        Edn::Nil => Value::Null,
        Edn::Bool(value) => (*value).into(),
        Edn::Int(value) => (*value).into(),
        Edn::Double(value) => value.0.into(),
        Edn::Key(text) | Edn::Symbol(text) | Edn::Str(text) => text.as_ref().into(),
        Edn::Vector(items) | Edn::List(items) => {
            items.iter().map(inner).collect::<Result<_, _>>()?
        }
        Edn::Set(items) => items.iter().map(inner).collect::<Result<_, _>>()?,
        Edn::Map(entries) => {
            let name = |key: Value| key.as_str().map_or_else(|| key.to_string(), String::from);
            let entry = |(key, value)| Ok((name(inner(key)?), inner(value)?));
            Value::Object(entries.iter().map(entry).collect::<Result<_, String>>()?)
        }
        Edn::Tagged(_, form) => inner(form)?,
        other => other.to_string().into(),
    })
}
