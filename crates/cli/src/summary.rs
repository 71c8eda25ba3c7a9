//! The JSON object that `--summary` writes. Users' scripts depend on its names.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use elsewhen_faults::{AppliedFault, FaultKind};
use elsewhen_project::{Project, Role};
use elsewhen_search::{
    Explanation, Failure, FaultKinds, Judgement, Report, Scope, SnapshotCosts, Status, Step, Work,
    judge,
};
use elsewhen_world::Outcome;
use serde::Serialize;

use crate::error::Error;
use crate::explanations::Stories;
use crate::searching::CoverageSummary;
use crate::searching::results::in_order;

#[derive(Default, Serialize)]
pub struct Summary {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
    pub instructions: u64,
    pub simulated_seconds: f64,
    pub timelines: u64,
    pub properties: Vec<PropertySummary>,
    pub no_verdict: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outcomes: Option<OutcomesSummary>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub roles: BTreeMap<String, Role>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub known: BTreeMap<String, u64>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub restarts: BTreeMap<String, u64>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub untested: BTreeMap<String, u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schedules: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub boot_seconds: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub control: Option<ControlSummary>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub faults: Option<Vec<FaultSummary>>,
    pub unsupported: BTreeSet<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub coverage: Option<CoverageSummary>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tests: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub findings: Option<Vec<FindingSummary>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub search: Option<SearchSummary>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub causes: Option<Vec<CauseSummary>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub story: Option<Vec<StepSummary>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub query: Option<QuerySummary>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verdict: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub witness: Option<elsewhen_check::Witness>,
}

#[derive(Serialize)]
pub struct OutcomesSummary {
    held: u64,
    failed: u64,
    not_judged: u64,
}

#[derive(Serialize)]
pub struct ControlSummary {
    pub trials: u64,
    pub failures: u64,
    pub passes: u64,
    pub chance: f64,
}

#[derive(Serialize)]
pub struct FindingSummary {
    property: String,
    finding: PathBuf,
    count: u64,
    first_seen: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    fault_kinds: Option<FaultKinds>,
    /// The smallest form of it, which `story` is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    explained: Option<PathBuf>,
    #[serde(skip_serializing_if = "Option::is_none")]
    story: Option<Vec<StepSummary>>,
}

impl From<&Failure> for FindingSummary {
    fn from(Failure { property, finding, count, first_seen, fault_kinds, .. }: &Failure) -> Self {
        let (property, finding) = (property.clone(), finding.clone());
        Self {
            property,
            finding,
            count: *count,
            first_seen: first_seen.as_secs_f64(),
            fault_kinds: fault_kinds.clone(),
            explained: None,
            story: None,
        }
    }
}

#[derive(Serialize)]
pub struct SearchSummary {
    edges: u64,
    states: u64,
    places: u64,
    places_tried: u64,
    branches: u64,
    audits: u64,
    lost: u64,
    snapshots_made: u64,
    snapshots_dropped: u64,
    branch_start_seconds: f64,
    snapshot_seconds: f64,
    worker_seconds: f64,
}

impl From<&Report> for SearchSummary {
    fn from(report: &Report) -> Self {
        let SnapshotCosts { made, dropped, forks, fork_time, other_time, .. } = report.snapshots;
        Self {
            edges: report.edges,
            states: report.states,
            places: report.sites,
            places_tried: report.sites_tried,
            branches: report.branches,
            audits: report.audits,
            lost: report.lost(),
            snapshots_made: made,
            snapshots_dropped: dropped,
            branch_start_seconds: fork_time.as_secs_f64() / forks.max(1) as f64,
            snapshot_seconds: (fork_time + other_time).as_secs_f64(),
            worker_seconds: report.worker_time.as_secs_f64(),
        }
    }
}

#[derive(Serialize)]
pub struct CauseSummary {
    /// `None` if chance did it.
    pub fault: Option<&'static str>,
    /// If chance did it: the faults that were playing out.
    pub during: Vec<&'static str>,
    pub event: String,
    pub time: f64,
    pub before: f64,
    pub after: f64,
}

#[derive(Serialize)]
pub struct StepSummary {
    time: f64,
    text: String,
    fault: Option<&'static str>,
}

impl StepSummary {
    pub fn all_of(explanation: &Explanation) -> Vec<Self> {
        let summarise = |it: &Step| Self {
            time: seconds(it.time_ns),
            text: it.text.clone(),
            fault: it.fault.map(FaultKind::name),
        };
        explanation.story.iter().map(summarise).collect()
    }
}

#[derive(Serialize)]
pub struct QuerySummary {
    pub fitting: u64,
    pub fitting_failed: u64,
    pub others: u64,
    pub others_failed: u64,
}

#[derive(Serialize)]
pub struct PropertySummary {
    pub name: String,
    pub status: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checked: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finding: Option<PathBuf>,
}

impl PropertySummary {
    /// A property that was not reached has no verdict, and is left out.
    pub fn new(name: &str, status: Status, finding: Option<PathBuf>) -> Option<Self> {
        let status = match status {
            Status::Passed => "passed",
            Status::Failed => "failed",
            Status::NotReached | Status::Unknown => return None,
        };
        Some(Self { name: name.into(), status, checked: None, finding })
    }
}

#[derive(Serialize)]
pub struct FaultSummary {
    name: &'static str,
    nodes: Vec<String>,
    start: f64,
    end: f64,
}

impl From<&AppliedFault> for FaultSummary {
    fn from(fault: &AppliedFault) -> Self {
        Self {
            name: fault.effect.kind().name(),
            nodes: fault.effect.nodes().into_iter().map(String::from).collect(),
            start: seconds(fault.start_ns.0),
            end: seconds(fault.end_ns.0),
        }
    }
}

impl Summary {
    fn of_judgement(report: &Report, judgement: &Judgement) -> Self {
        let failures = in_order(&report.failures);
        let properties = judgement.properties.iter().filter_map(|(name, &status)| {
            let finding =
                failures.iter().find(|it| it.property == *name).map(|it| it.finding.clone());
            Some(PropertySummary {
                checked: report.checked(name),
                ..PropertySummary::new(name, status, finding)?
            })
        });
        let tally = &report.tally;
        Self {
            instructions: report.instructions,
            simulated_seconds: report.simulated_seconds,
            timelines: report.timelines,
            properties: properties.collect(),
            no_verdict: judgement.no_verdict.clone(),
            outcomes: Some(OutcomesSummary {
                held: tally.held + tally.held_so_far,
                failed: tally.failed,
                not_judged: tally.count(|_| true),
            }),
            known: report.known.clone(),
            restarts: report.restarts.clone(),
            untested: report.untested.clone(),
            schedules: report.command.as_ref().map(|it| it.schedules),
            boot_seconds: report.command.as_ref().map(|it| it.boot_time.as_secs_f64()),
            unsupported: report.unsupported.clone(),
            ..Self::default()
        }
    }

    pub fn of_search(report: &Report, judgement: &Judgement) -> Self {
        Self {
            findings: Some(
                in_order(&report.failures).into_iter().map(FindingSummary::from).collect(),
            ),
            search: Some(SearchSummary::from(report)),
            ..Self::of_judgement(report, judgement)
        }
    }

    pub fn of_timeline(outcome: &Outcome) -> Self {
        let report = Report::of_timeline(outcome);
        Self::of_judgement(&report, &judge(&report, Scope::Sample)).with_run(outcome)
    }

    /// Adds the work of a timeline, from its start.
    pub fn with_run(self, outcome: &Outcome) -> Self {
        Self {
            digest: Some(outcome.digest.clone()),
            instructions: outcome.instructions,
            simulated_seconds: seconds(outcome.simulated_ns),
            timelines: 1,
            faults: Some(outcome.faults.iter().map(FaultSummary::from).collect()),
            unsupported: outcome.unsupported.clone(),
            ..self
        }
    }

    pub fn with_stories(mut self, stories: &Stories) -> Self {
        for entry in self.findings.iter_mut().flatten() {
            let story = stories.get(&entry.finding);
            (entry.explained, entry.story) =
                story.map(|(path, it)| (path.clone(), StepSummary::all_of(it))).unzip();
        }
        self
    }

    pub fn with_roles(self, project: &Project) -> Self {
        let roles = project.services.iter().filter_map(|it| Some((it.name.clone(), it.role()?)));
        Self { roles: roles.collect(), ..self }
    }

    /// Sums up the timeline of the finding at `path`.
    pub fn of_finding(outcome: &Outcome, property: &str, path: &Path) -> Self {
        let mut summary = Self::of_timeline(outcome);
        for failed in summary.properties.iter_mut().filter(|failed| failed.name == property) {
            failed.finding = path.canonicalize().ok();
        }
        summary
    }

    pub fn with_work(self, Work { timelines, instructions, simulated_ns }: Work) -> Self {
        Self { timelines, instructions, simulated_seconds: seconds(simulated_ns), ..self }
    }
}

pub fn seconds(ns: u64) -> f64 {
    ns as f64 / 1e9
}

pub struct SummaryFile(PathBuf);

impl SummaryFile {
    /// Refuses a hopeless path before the work. It creates nothing yet, as guests could see that.
    pub fn new(path: PathBuf) -> Result<Self, Error> {
        require_place_for("--summary", &path).map(|()| Self(path))
    }

    pub fn write(&self, summary: &Summary) -> Result<(), Error> {
        let text = serde_json::to_string_pretty(summary).map_err(std::io::Error::from);
        text.and_then(|text| fs::write(&self.0, text + "\n"))
            .map_err(|cause| Error::Input(format!("--summary {}: {cause}", self.0.display())))
    }
}

pub fn require_place_for(what: &str, path: &Path) -> Result<(), Error> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
    let cause = if path.is_dir() {
        "it is a folder"
    } else if folder.is_some_and(|folder| !folder.is_dir()) {
        "its folder does not exist"
    } else {
        return Ok(());
    };
    Err(Error::Input(format!("{what} {}: {cause}", path.display())))
}
