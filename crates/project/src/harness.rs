//! What a project holds by Antithesis's conventions: test templates and catalogs of assertions.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub const TEMPLATES_FOLDER: &str = "/opt/antithesis/test/v1";

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Harness {
    /// Each template is under its name, and has at least one command.
    pub templates: BTreeMap<String, Vec<TestCommand>>,
    /// Each assertion's message, and its `display_type`.
    pub assertions: Vec<(String, String)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestCommand {
    pub service: String,
    /// The name of the command's file.
    pub name: String,
    pub role: CommandKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CommandKind {
    First,
    ParallelDriver,
    SerialDriver,
    SingletonDriver,
    Anytime,
    Eventually,
    Finally,
}

impl CommandKind {
    pub const PREFIXES: [(&str, Self); 7] = [
        ("first_", Self::First),
        ("parallel_driver_", Self::ParallelDriver),
        ("serial_driver_", Self::SerialDriver),
        ("singleton_driver_", Self::SingletonDriver),
        ("anytime_", Self::Anytime),
        ("eventually_", Self::Eventually),
        ("finally_", Self::Finally),
    ];

    pub fn of(file_name: &str) -> Option<Self> {
        Self::PREFIXES
            .into_iter()
            .find(|(prefix, _)| file_name.starts_with(prefix))
            .map(|(_, role)| role)
    }

    pub fn is_driver(self) -> bool {
        matches!(self, Self::ParallelDriver | Self::SerialDriver | Self::SingletonDriver)
    }
}
