//! Reports properties in the format of the Antithesis SDKs.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::{Value, json};

use super::Output;
use crate::WorkloadError;

#[derive(Clone, Copy)]
pub enum Property {
    /// The property must be checked at least once, and never be false.
    Always(&'static str),
    /// The property must be true at least once, in some timeline.
    Sometimes(&'static str),
}

impl Property {
    fn message(self) -> &'static str {
        let (Self::Always(message) | Self::Sometimes(message)) = self;
        message
    }

    #[track_caller]
    fn assertion(self, hit: bool, condition: bool, details: Value) -> Value {
        let (assert_type, display_type) = match self {
            Self::Always(_) => ("always", "Always"),
            Self::Sometimes(_) => ("sometimes", "Sometimes"),
        };
        let caller = std::panic::Location::caller();
        json!({"antithesis_assert": {
            "id": self.message(),
            "message": self.message(),
            "assert_type": assert_type,
            "display_type": display_type,
            "must_hit": true,
            "hit": hit,
            "condition": condition,
            "details": details,
            "location": {
                "class": "",
                "function": "",
                "file": caller.file(),
                "begin_line": caller.line(),
                "begin_column": caller.column(),
            },
        }})
    }
}

#[derive(Default)]
pub struct Sdk {
    output: Output,
    /// Only a property's first pass and first failure tell anything new.
    sent: BTreeSet<(&'static str, bool)>,
}

impl Sdk {
    pub fn open(folder: Option<&Path>) -> Result<Self, WorkloadError> {
        Ok(Self { output: Output::open(folder, "sdk.jsonl")?, sent: BTreeSet::new() })
    }

    /// Makes a property known, so that it fails if no timeline reaches it.
    #[track_caller]
    pub fn declare(&mut self, property: Property) -> Result<(), WorkloadError> {
        self.output.append(&property.assertion(false, false, Value::Null))
    }

    #[track_caller]
    pub fn pass(&mut self, property: Property) -> Result<(), WorkloadError> {
        self.assert(property, true, Value::Null)
    }

    #[track_caller]
    pub fn fail(&mut self, property: Property, what: &str) -> Result<(), WorkloadError> {
        self.assert(property, false, json!({"what": what}))
    }

    /// Says that the system is up, so faults may begin.
    pub fn setup_complete(&mut self) -> Result<(), WorkloadError> {
        self.output.append(&json!({"antithesis_setup": {"status": "complete", "details": null}}))
    }

    #[track_caller]
    fn assert(
        &mut self,
        property: Property,
        holds: bool,
        details: Value,
    ) -> Result<(), WorkloadError> {
        if self.sent.insert((property.message(), holds)) {
            self.output.append(&property.assertion(true, holds, details))?;
        }
        Ok(())
    }
}

/// The conditions that were reported in `folder` for a property, in order.
#[cfg(test)]
pub fn reported(folder: &Path, property: Property) -> Vec<bool> {
    let text = std::fs::read_to_string(folder.join("sdk.jsonl")).unwrap();
    text.lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap()["antithesis_assert"].take())
        .filter(|assertion| assertion["id"] == property.message() && assertion["hit"] == true)
        .map(|assertion| assertion["condition"] == true)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_first_pass_and_the_first_failure_are_sent() {
        let folder = tempfile::tempdir().unwrap();
        let property = Property::Always("it holds");
        let mut sdk = Sdk::open(Some(folder.path())).unwrap();
        sdk.declare(property).unwrap();
        for _ in 0..3 {
            sdk.pass(property).unwrap();
            sdk.fail(property, "two\nlines").unwrap();
        }
        assert_eq!(reported(folder.path(), property), [true, false]);
    }

    #[test]
    fn a_missing_output_folder_is_named() {
        let folder = tempfile::tempdir().unwrap();
        let error = Sdk::open(Some(&folder.path().join("absent"))).err().unwrap();
        assert!(error.to_string().contains("absent/sdk.jsonl"), "{error}");
    }
}
