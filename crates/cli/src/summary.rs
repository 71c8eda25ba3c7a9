//! The JSON object that `--summary` writes. Users' scripts depend on its names.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use elsewhen_faults::Fault;
use elsewhen_world::Outcome;
use serde::Serialize;

use crate::error::Error;
use crate::searching::CoverageSummary;
use crate::verdicts::{self, Status};

#[derive(Default, Serialize)]
pub struct Summary {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
    pub instructions: u64,
    pub simulated_seconds: f64,
    pub timelines: u64,
    pub properties: Vec<PropertySummary>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub faults: Option<Vec<FaultSummary>>,
    pub unsupported: BTreeSet<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub coverage: Option<CoverageSummary>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tests: Option<u64>,
}

#[derive(Serialize)]
pub struct PropertySummary {
    pub name: String,
    pub status: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finding: Option<PathBuf>,
}

impl PropertySummary {
    /// A property that was not reached has no verdict, and is left out.
    pub fn new(name: &str, status: Status, finding: Option<PathBuf>) -> Option<Self> {
        let status = match status {
            Status::Passed => "passed",
            Status::Failed => "failed",
            Status::NotReached => return None,
        };
        Some(Self { name: name.into(), status, finding })
    }
}

#[derive(Serialize)]
pub struct FaultSummary {
    name: &'static str,
    nodes: Vec<String>,
    start: f64,
    end: f64,
}

impl From<&Fault> for FaultSummary {
    fn from(fault: &Fault) -> Self {
        Self {
            name: fault.effect.kind().name(),
            nodes: fault.effect.nodes().into_iter().map(String::from).collect(),
            start: seconds(fault.start_ns),
            end: seconds(fault.end_ns),
        }
    }
}

impl Summary {
    pub fn of_timeline(outcome: &Outcome) -> Self {
        let properties = outcome.properties.iter().filter_map(|(name, seen)| {
            PropertySummary::new(name, verdicts::in_one_timeline(seen), None)
        });
        Self {
            digest: Some(outcome.digest.clone()),
            instructions: outcome.instructions,
            simulated_seconds: seconds(outcome.simulated_ns),
            timelines: 1,
            properties: properties.collect(),
            faults: Some(outcome.faults.iter().map(FaultSummary::from).collect()),
            unsupported: outcome.unsupported.clone(),
            ..Self::default()
        }
    }
}

fn seconds(ns: u64) -> f64 {
    ns as f64 / 1e9
}

pub struct SummaryFile(PathBuf);

impl SummaryFile {
    /// Refuses a hopeless path before the work. It creates nothing yet, as guests could see that.
    pub fn new(path: PathBuf) -> Result<Self, Error> {
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
        let cause = if path.is_dir() {
            "it is a folder"
        } else if folder.is_some_and(|folder| !folder.is_dir()) {
            "its folder does not exist"
        } else {
            return Ok(Self(path));
        };
        Err(Error::Input(format!("--summary {}: {cause}", path.display())))
    }

    pub fn write(&self, summary: &Summary) -> Result<(), Error> {
        let text = serde_json::to_string_pretty(summary).map_err(std::io::Error::from);
        text.and_then(|text| fs::write(&self.0, text + "\n"))
            .map_err(|cause| Error::Input(format!("--summary {}: {cause}", self.0.display())))
    }
}
