//! `elsewhen replay`: a finding's timeline again, or a search for its failure where that cannot be.

use std::path::PathBuf;
use std::time::Duration;

use elsewhen_search::{Finding, Search, Setup, Strategy, Until};
use elsewhen_world::{LogLine, MACHINE_REVISION, Machine, Options, Point};

use super::{Finished, against};
use crate::debugging::capture::Capture;
use crate::error::{Error, HELD, NO_VERDICT};
use crate::flags::{Budget, Limits};
use crate::loading::ProjectChoices;
use crate::searching::results;
use crate::searching::{self, RunFolder};
use crate::summary::Summary;
use crate::terminal::{complain, note, say, warn};
use crate::verdicts;

const LIMITS: Limits = (Some(Duration::from_secs(120)), Some(200));

#[derive(clap::Args)]
#[command(after_help = "\
The other flags limit the search that --against makes, as does a finding from another machine
revision. With neither --for nor --timelines, --against takes what it needs, up to 15 minutes.")]
pub struct Flags {
    /// A file that `explore` wrote
    finding: PathBuf,
    /// Test a fix: search around the finding's faults, on this project and today's files
    #[arg(long, value_name = "PROJECT", num_args = 0..=1, default_missing_value = ".")]
    against: Option<PathBuf>,
    /// Show every system call among the logs
    #[arg(long, conflicts_with = "against")]
    strace: bool,
    /// Write every packet that arrives to FILE, for Wireshark or tshark
    #[arg(long, value_name = "FILE", conflicts_with = "against")]
    pcap: Option<PathBuf>,
    #[command(flatten)]
    budget: Budget,
    #[command(flatten)]
    choices: ProjectChoices,
    /// With --against and a finding of `flaky`: the command to test [default: the finding's]
    #[arg(last = true, requires = "against", value_name = "COMMAND")]
    command: Vec<String>,
}

pub fn run(flags: &Flags, options: Options) -> Finished {
    let finding = Finding::read(&flags.finding)?;
    match &flags.against {
        Some(project) => against::run(
            (&finding, &flags.finding),
            (project, &flags.command),
            &flags.choices,
            &flags.budget,
            options,
        ),
        None if finding.machine_revision == MACHINE_REVISION => exactly(flags, &finding, options),
        None => on_another_revision(flags, &finding, options),
    }
}

fn exactly(flags: &Flags, finding: &Finding, options: Options) -> Finished {
    let path = &flags.finding;
    let Finding { project, timeline, property, .. } = finding;
    let mut machine =
        Machine::new(finding.recording(path).open()?, Options { wide: true, ..options })?;
    let mut log = verdicts::log_printer(project);
    let mut simulation = machine.start(project, timeline.clone(), &mut log)?;
    simulation.keep_details();
    if flags.strace {
        let (print, services) = (verdicts::marked_printer(project, '>'), project.services.clone());
        simulation.kernel().set_tracer(Box::new(move |time_ns, node, text| {
            print(LogLine { time_ns, node: Some(services[node.0].name.clone()), text });
        }));
    }
    if let Some(pcap) =
        flags.pcap.as_ref().filter(|it| it.canonicalize().ok() == path.canonicalize().ok())
    {
        return Err(Error::Input(format!("--pcap {}: that is the finding", pcap.display())));
    }
    let capture = flags
        .pcap
        .as_ref()
        .map(|path| Capture::begin(path, project, &mut simulation))
        .transpose()?;
    simulation.run_to(Point::NEVER)?;
    capture.as_ref().map(Capture::flush).transpose()?;
    let outcome = simulation.outcome();
    finding.require_same(path, &outcome)?;
    let status = verdicts::print_timeline(&outcome);
    note("The replay is exact: its digest is the finding's.");
    Ok((status, Summary::of_finding(&outcome, &property.name, path)))
}

fn on_another_revision(flags: &Flags, finding: &Finding, options: Options) -> Finished {
    warn(format_args!(
        "this finding is from machine revision {}, and this is revision {MACHINE_REVISION}, so its \
         timeline cannot be repeated exactly\nlooking for the same failure from its faults",
        finding.machine_revision
    ));
    let interrupt = searching::catch_interrupts()?;
    let folder = RunFolder::create(flags.budget.out.as_deref(), &finding.project.name)?;
    let (time_max, timelines_max) = flags.budget.limits_or(LIMITS);
    let recording = Some(finding.recording(&flags.finding).unsealed());
    let (setup, name) =
        (Setup { project: finding.project.clone(), options, recording }, &finding.property.name);
    let strategy = Strategy::Near(finding.described());
    let search = Search::new(setup, strategy, flags.budget.host.resources(), folder.path.clone());
    let search =
        Search { timelines_max, time_max, until: Until::FailureOf(name.clone()), ..search };
    let report = searching::watch(&search, None, &interrupt);
    let (mut status, mut summary) = results::conclude(&report, search.scope)?;
    if report.failures_of(name).next().is_some() {
        say(format_args!("\"{name}\" fails here too, in a new timeline with its own finding."));
    } else {
        let reason = format!("\"{name}\" did not fail again on this revision");
        complain("no verdict", &reason);
        summary.no_verdict.push(reason);
        status = if status == HELD { NO_VERDICT } else { status };
    }
    Ok((status, summary))
}
