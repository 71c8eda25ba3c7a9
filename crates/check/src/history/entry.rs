//! One entry of a history, as JSON gives it.

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::datum::Datum;

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Invoke,
    Ok,
    Fail,
    Info,
}

/// The value stays JSON text, since only the model knows what shape it must have.
#[derive(Deserialize)]
#[serde(expecting = "an operation, with `type`, `process`, `f` and `value`")]
pub struct Entry<'a> {
    #[serde(rename = "type")]
    pub kind: Kind,
    #[serde(default)]
    pub process: Datum,
    #[serde(default)]
    pub key: Datum,
    /// If this is set, other models skip the entry.
    pub model: Option<crate::ModelName>,
    #[serde(borrow)]
    f: Option<&'a RawValue>,
    #[serde(borrow)]
    value: Option<&'a RawValue>,
    /// Whom the client asked. It is only shown to people.
    #[serde(borrow)]
    server: Option<&'a RawValue>,
    /// `index` and `time` order the entries of a file. A timeline ignores them.
    #[serde(borrow)]
    index: Option<&'a RawValue>,
    #[serde(borrow)]
    time: Option<&'a RawValue>,
}

/// An entry that outlives its text, so that a file's entries can be sorted.
pub struct OwnedEntry {
    pub kind: Kind,
    pub process: Datum,
    key: Datum,
    f: Option<Box<RawValue>>,
    value: Option<Box<RawValue>>,
}

impl From<&Entry<'_>> for OwnedEntry {
    fn from(entry: &Entry) -> Self {
        let (f, value) = (entry.f.map(RawValue::to_owned), entry.value.map(RawValue::to_owned));
        Self { kind: entry.kind, process: entry.process.clone(), key: entry.key.clone(), f, value }
    }
}

impl OwnedEntry {
    pub fn as_entry(&self) -> Entry<'_> {
        let (kind, process, key) = (self.kind, self.process.clone(), self.key.clone());
        let (f, value) = (self.f.as_deref(), self.value.as_deref());
        Entry { kind, process, key, model: None, f, value, server: None, index: None, time: None }
    }
}

impl<'a> Entry<'a> {
    /// Returns `None` for a blank line or a comment.
    pub fn of_line(line: &'a str) -> Result<Option<Self>, String> {
        let line = line.trim_start_matches('\u{feff}').trim();
        if line.is_empty() || ["#", ";", "//"].iter().any(|mark| line.starts_with(mark)) {
            return Ok(None);
        }
        serde_json::from_str(line).map(Some).map_err(without_position)
    }

    pub fn is_of_nemesis(&self) -> bool {
        matches!(&self.process, Datum::Text(name) if name.trim_start_matches(':') == "nemesis")
    }

    pub fn f(&self) -> &'a str {
        self.f.map_or("", |f| f.get().trim_matches('"'))
    }

    pub fn value(&self) -> &'a str {
        self.value.map_or("null", RawValue::get)
    }

    pub fn server(&self) -> Option<&'a str> {
        self.server.map(|it| it.get().trim_matches('"'))
    }

    pub fn index(&self) -> Option<&'a str> {
        self.index.map(RawValue::get)
    }

    pub fn time(&self) -> Option<&'a str> {
        self.time.map(RawValue::get)
    }

    /// Takes the key from a value of the form `[key, value]`, as Jepsen's independent tests write.
    pub fn split_key(&mut self) -> Result<(), String> {
        match serde_json::from_str(self.value()) {
            Ok((key, value)) => (self.key, self.value) = (key, Some(value)),
            Err(_) if matches!(self.kind, Kind::Fail | Kind::Info) => {}
            Err(_) => return Err("the value is not a pair of a key and a value".into()),
        }
        Ok(())
    }
}

/// Serde counts lines from the start of the piece that it was given, which would mislead.
pub fn without_position(error: serde_json::Error) -> String {
    let text = error.to_string();
    text.rsplit_once(" at line ").map_or(text.clone(), |(cause, _)| cause.into())
}
