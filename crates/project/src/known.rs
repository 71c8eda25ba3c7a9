//! Failures that the project knows of, which a search counts and sets aside.

use std::fmt;

use serde::{Deserialize, Serialize};

/// At least one of its fields is given, and a failure must fit all that are.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KnownFailure {
    /// The whole name.
    pub property: Option<String>,
    /// Some text of the property's name, or of the failure's description.
    pub contains: Option<String>,
}

impl KnownFailure {
    pub fn matches(&self, property: &str, description: &str) -> bool {
        self.property.as_ref().is_none_or(|name| name == property)
            && self
                .contains
                .as_ref()
                .is_none_or(|text| property.contains(text) || description.contains(text))
    }
}

impl fmt::Display for KnownFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts: Vec<_> =
            self.property.iter().chain(&self.contains).map(String::as_str).collect();
        f.write_str(&parts.join(": "))
    }
}
