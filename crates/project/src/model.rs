//! The resolved project. Findings store it for ever, so a new field needs a serde default.

use std::collections::BTreeMap;

use elsewhen_faults::{Durability, Mix, Target};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Loaded {
    pub project: Project,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Project {
    pub name: String,
    /// In the order of the file.
    pub services: Vec<Service>,
    pub ready: Ready,
    pub faults: Mix,
    #[serde(default)]
    pub durability: Durability,
    /// How many nodes planned faults may have down at once.
    #[serde(default)]
    pub down_max: Option<u32>,
}

impl Project {
    pub fn targets(&self) -> Vec<Target> {
        let target = |s: &Service| Target { name: s.name.clone(), node_faults: s.faults };
        self.services.iter().map(target).collect()
    }
}

/// When faults may start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ready {
    /// Once every service has started and every healthcheck has passed.
    #[default]
    Healthy,
    /// Once any guest sends the SDK's setup message.
    Message,
}

/// One node. No other service shares its name, its hostname or an alias.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Service {
    pub name: String,
    pub hostname: String,
    /// Further names that resolve to this node.
    pub aliases: Vec<String>,
    /// The entrypoint, then the command. Never empty.
    pub argv: Vec<String>,
    pub environment: BTreeMap<String, String>,
    /// An absolute path on the node.
    pub working_dir: Option<String>,
    /// As written: a name or uid, then perhaps `:` and a group or gid.
    pub user: Option<String>,
    pub volumes: Vec<Volume>,
    pub depends_on: Vec<Dependency>,
    pub healthcheck: Option<Healthcheck>,
    pub restart: Restart,
    /// If false, the node is never killed or paused.
    pub faults: bool,
    pub zone: Option<String>,
    pub rack: Option<String>,
}

impl Service {
    /// A service that runs `argv`, with every other key at its default.
    pub fn new(name: &str, argv: Vec<String>) -> Self {
        Self {
            name: name.into(),
            hostname: name.into(),
            aliases: Vec::new(),
            argv,
            environment: BTreeMap::new(),
            working_dir: None,
            user: None,
            volumes: Vec::new(),
            depends_on: Vec::new(),
            healthcheck: None,
            restart: Restart::No,
            faults: true,
            zone: None,
            rack: None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Volume {
    pub source: Source,
    /// An absolute path other than `/`, with no `.`, `..` or spare slash.
    pub target: String,
    pub read_only: bool,
}

/// Services that mount an equal `Host` or `Named` source share it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(tag = "kind", content = "name", rename_all = "snake_case")]
pub enum Source {
    /// The absolute, canonical path of a file or folder that exists.
    Host(String),
    /// A folder that starts empty. One that stands in for a missing host path is named by that
    /// path, so the name may hold slashes.
    Named(String),
    Anonymous,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dependency {
    pub service: String,
    pub condition: Condition,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Condition {
    Started,
    Healthy,
    CompletedSuccessfully,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Healthcheck {
    pub argv: Vec<String>,
    pub interval_ns: u64,
    pub timeout_ns: u64,
    pub start_period_ns: u64,
    pub start_interval_ns: u64,
    pub retries: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "policy", rename_all = "snake_case")]
pub enum Restart {
    #[default]
    No,
    Always,
    OnFailure {
        retries_max: Option<u32>,
    },
}
