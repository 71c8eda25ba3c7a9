//! The host's processor. No guest can see it, but it is the first suspect when a replay differs.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HostProcessor {
    pub vendor: String,
    pub model: String,
}

impl HostProcessor {
    pub fn current() -> Option<Self> {
        let text = std::fs::read_to_string("/proc/cpuinfo").ok()?;
        let field = |name| {
            let mut fields = text.lines().filter_map(|line| line.split_once(':'));
            fields.find(|field| field.0.trim() == name).map(|field| field.1.trim().to_owned())
        };
        Some(Self { vendor: field("vendor_id")?, model: field("model name")? })
    }
}

impl fmt::Display for HostProcessor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.model, self.vendor)
    }
}
