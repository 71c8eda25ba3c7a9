//! The values of an etcd history. The workload writes them, and the checker reads them.

use serde::{Deserialize, Serialize};

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// A range with this `end` holds every key from its first on.
pub const NO_END: &str = "\0";

/// The value of `range`. With no `end` it is one key.
#[derive(Clone, Debug, Default, PartialEq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Range {
    pub key: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub end: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub limit: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub revision: i64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub keys_only: bool,
}

#[derive(Clone, Debug, Default, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Put {
    pub key: String,
    pub value: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub lease: i64,
}

#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase", deny_unknown_fields)]
pub enum Step {
    Range(Range),
    Put(Put),
    Delete { key: String },
}

/// Tests the key's version if `version` is above 0. Otherwise it tests the key's revision, which is
/// 0 for an absent key.
#[derive(Clone, Debug, Default, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Condition {
    pub key: String,
    #[serde(default)]
    pub mod_revision: i64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub version: i64,
}

#[derive(Clone, Debug, Default, Hash, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Txn {
    #[serde(rename = "if", skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    pub then: Vec<Step>,
    #[serde(rename = "else", skip_serializing_if = "Vec::is_empty")]
    pub otherwise: Vec<Step>,
}

/// The value of `grant` and `revoke`.
#[derive(Serialize, Deserialize)]
pub struct Lease {
    pub lease: i64,
}

/// The value of `compact`.
#[derive(Serialize, Deserialize)]
pub struct Compaction {
    pub revision: i64,
}

#[derive(Clone, Debug, Default, PartialEq, Hash, Serialize, Deserialize)]
pub struct KeyValue {
    pub key: String,
    #[serde(default)]
    pub value: String,
    pub mod_revision: i64,
    /// Older robustness reports leave the version out.
    #[serde(default = "no_version")]
    pub version: i64,
}

fn no_version() -> i64 {
    i64::MIN
}

impl KeyValue {
    pub(crate) fn known_version(&self) -> Option<i64> {
        Some(self.version).filter(|&version| version != no_version())
    }

    pub(crate) fn may_have_version(&self, version: i64) -> bool {
        self.known_version().is_none_or(|known| known == version)
    }
}

#[derive(Clone, Debug, Default, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct StepResult {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub kvs: Vec<KeyValue>,
    #[serde(skip_serializing_if = "is_default")]
    pub count: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub deleted: u64,
}

/// The two errors with which etcd refuses a compaction. They count as answers, since they tell
/// something of the store.
#[derive(Clone, Copy, Debug, PartialEq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Refusal {
    Compacted,
    Future,
}

/// The value of every `ok`.
#[derive(Clone, Debug, Default, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Response {
    pub revision: i64,
    #[serde(rename = "else", skip_serializing_if = "is_default")]
    pub took_else: bool,
    /// There is one result for each step that ran.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub results: Vec<StepResult>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refused: Option<Refusal>,
}

/// The value of the note `watch`. It replaces the last watch of its process.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Watch {
    pub key: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub end: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub revision: i64,
    /// No write changes more than one key, so no two events may share a revision.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unique_revisions: bool,
    /// The watch's events do not say whether they create their key.
    #[serde(default, skip_serializing_if = "is_default")]
    pub omits_creates: bool,
}

/// The note `events` has a list of these, and the note `progress` has a revision.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Event {
    pub key: String,
    /// The new value, or `None` for a delete.
    pub value: Option<String>,
    pub revision: i64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_create: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub previous: Option<KeyValue>,
}

/// The `end` of the keys that start with `prefix`.
pub fn end_of_prefix(prefix: &str) -> String {
    let mut end = prefix.to_owned();
    while let Some(last) = end.pop() {
        if let Some(next) = (last..=char::MAX).nth(1) {
            end.push(next);
            return end;
        }
    }
    NO_END.into()
}
