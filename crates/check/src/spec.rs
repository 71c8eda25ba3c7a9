//! Which model to check against, and its settings.

use serde::{Deserialize, Serialize};

use crate::Level;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ModelName {
    CasRegister,
    Kv,
    Mutex,
    Etcd,
    Bank,
    Set,
    SetFull,
    Counter,
    ListAppend,
}

impl ModelName {
    pub const ALL: [(&str, Self); 9] = [
        ("cas-register", Self::CasRegister),
        ("kv", Self::Kv),
        ("mutex", Self::Mutex),
        ("etcd", Self::Etcd),
        ("bank", Self::Bank),
        ("set", Self::Set),
        ("set-full", Self::SetFull),
        ("counter", Self::Counter),
        ("list-append", Self::ListAppend),
    ];

    /// Whether it checks each key apart.
    pub fn has_keys(self) -> bool {
        matches!(self, Self::CasRegister | Self::Kv | Self::Mutex)
    }

    pub fn name(self) -> &'static str {
        Self::ALL[self as usize].0
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Spec {
    pub model: ModelName,
    /// For `list-append`.
    pub level: Level,
    /// For `bank`. By default, what the first read shows.
    pub total: Option<i64>,
    /// For `bank`.
    pub allows_negative: bool,
    /// Each value is `[key, value]`, as Jepsen's independent tests write it.
    pub splits_keys: bool,
}

impl Spec {
    pub fn of(model: ModelName) -> Self {
        let level = Level::StrictSerializable;
        Self { model, level, total: None, allows_negative: false, splits_keys: false }
    }
}
