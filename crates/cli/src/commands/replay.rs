//! `elsewhen replay`: a finding's timeline again, or a search for its failure where that cannot be.

use std::path::{Path, PathBuf};
use std::time::Duration;

use elsewhen_project::Project;
use elsewhen_search::{Finding, Recording, Report, Search, Strategy, Until};
use elsewhen_world::{MACHINE_REVISION, Machine, Options, Outcome};

use super::Finished;
use crate::error::{Error, HELD, NO_VERDICT};
use crate::flags::{self, Budget, Limits};
use crate::searching::results::{self, Unmet};
use crate::searching::{self, RunFolder};
use crate::summary::Summary;
use crate::terminal::{complain, count, note, say, warn};
use crate::verdicts;

const LIMITS: Limits = (Some(Duration::from_secs(120)), Some(200));

#[derive(clap::Args)]
#[command(after_help = "\
The other flags limit the search that --against makes, as does a finding from another machine
revision. With neither --for nor --timelines, it stops after 200 timelines or 2 minutes.")]
pub struct Flags {
    /// A file that `explore` wrote
    finding: PathBuf,
    /// Test a fix: search around the finding's faults, on this project and today's files
    #[arg(long, value_name = "PROJECT")]
    against: Option<PathBuf>,
    #[command(flatten)]
    budget: Budget,
}

pub fn run(flags: &Flags, options: Options) -> Finished {
    let finding = Finding::read(&flags.finding)?;
    match &flags.against {
        Some(project) => against(flags, &finding, project, options),
        None if finding.machine_revision == MACHINE_REVISION => {
            exactly(&flags.finding, &finding, options)
        }
        None => on_another_revision(flags, &finding, options),
    }
}

fn exactly(path: &Path, finding: &Finding, options: Options) -> Finished {
    let Finding { project, timeline, property, .. } = finding;
    let mut machine = Machine::new(finding.recording(path).open()?, options)?;
    let outcome = machine.run(project, timeline, &mut verdicts::log_printer(project))?;
    require_same(path, finding, &outcome)?;
    let status = verdicts::print_timeline(&outcome);
    note("The replay is exact: its digest is the finding's.");
    let mut summary = Summary::of_timeline(&outcome);
    for failed in summary.properties.iter_mut().filter(|failed| failed.name == property.name) {
        failed.finding = path.canonicalize().ok();
    }
    Ok((status, summary))
}

/// Refuses to pass any other timeline off as the finding's.
pub fn require_same(path: &Path, finding: &Finding, outcome: &Outcome) -> Result<(), Error> {
    let (path, name) = (path.display(), &finding.property.name);
    if outcome.digest != finding.digest {
        return Err(Error::Internal(format!(
            "this is not the timeline of {path}: its digest is {}, and the finding's is {}\n\
             unless the finding was edited, this is a bug in Elsewhen",
            outcome.digest, finding.digest
        )));
    }
    match outcome.properties.get(name).and_then(|seen| seen.violation()) {
        Some(_) => Ok(()),
        None => Err(Error::Input(format!(
            "{path}: property.name: its timeline does not break `{name}`"
        ))),
    }
}

fn against(flags: &Flags, finding: &Finding, path: &Path, options: Options) -> Finished {
    let project = flags::load_project(path)?;
    let mut struck = finding.timeline.faults.iter().flat_map(|fault| fault.nodes());
    if let Some(node) = struck.find(|node| project.services.iter().all(|s| s.name != *node)) {
        let path = path.display();
        return Err(Error::Input(format!(
            "{path} has no service `{node}`, which the finding's faults name"
        )));
    }
    let report = search_near(flags, finding, project, None, options)?;
    let (mut status, summary) = results::conclude(&report, Unmet::IsOpen)?;
    let name = &finding.property.name;
    if report.failures.contains_key(name) {
        say(format_args!("Not fixed: \"{name}\" still fails."));
    } else if let Some(doubt) = doubt(finding, &report) {
        complain("no verdict on the fix", doubt);
        status = if status == HELD { NO_VERDICT } else { status };
    } else {
        let timelines = count(report.timelines, "timeline");
        say(format_args!("\"{name}\" held in {timelines} near the finding's."));
    }
    Ok((status, summary))
}

/// Why the failure's absence might prove nothing.
fn doubt(finding: &Finding, report: &Report) -> Option<String> {
    let property = &finding.property;
    // These hold by being checked. For the other kinds, silence is what a fix looks like.
    let must_be_reached = property.kind == elsewhen_world::PropertyKind::Always;
    let seen = report.properties.get(&property.name).map(|tally| &tally.seen);
    if report.ending.is_some() {
        Some("the search was cut short".into())
    } else if report.never_ready == report.timelines && !finding.faults.is_empty() {
        Some("the cluster never became ready, so it met none of the faults".into())
    } else if must_be_reached && !seen.is_some_and(|seen| seen.passes()) {
        Some(format!("no timeline checked \"{}\"", property.name))
    } else {
        None
    }
}

fn on_another_revision(flags: &Flags, finding: &Finding, options: Options) -> Finished {
    warn(format_args!(
        "this finding is from machine revision {}, and this is revision {MACHINE_REVISION}, so its \
         timeline cannot be repeated exactly\nlooking for the same failure from its faults",
        finding.machine_revision
    ));
    let recording = Some(finding.recording(&flags.finding));
    let report = search_near(flags, finding, finding.project.clone(), recording, options)?;
    let (mut status, summary) = results::conclude(&report, Unmet::IsOpen)?;
    let name = &finding.property.name;
    if report.failures.contains_key(name) {
        say(format_args!("\"{name}\" fails here too, in a new timeline with its own finding."));
    } else {
        complain("no verdict", format_args!("\"{name}\" did not fail again on this revision"));
        status = if status == HELD { NO_VERDICT } else { status };
    }
    Ok((status, summary))
}

fn search_near(
    flags: &Flags,
    finding: &Finding,
    project: Project,
    recording: Option<Recording>,
    options: Options,
) -> Result<Report, Error> {
    let interrupt = searching::catch_interrupts()?;
    let folder = RunFolder::create(flags.budget.out.as_deref(), &project.name)?;
    let (time_max, timelines_max) = flags.budget.limits_or(LIMITS);
    let search = Search {
        project,
        strategy: Strategy::Near(finding.timeline.clone()),
        options,
        recording,
        jobs: flags.budget.jobs(),
        timelines_max,
        time_max,
        until: Until::FailureOf(finding.property.name.clone()),
        folder: folder.path.clone(),
    };
    Ok(searching::watch(&search, &interrupt))
}
