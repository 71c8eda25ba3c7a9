//! `elsewhen demo`: the whole path, on a store that is built into this program.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::time::Duration;

use elsewhen_project::Project;
use elsewhen_search::{Ending, Finding, Log, Search, Seeds, Setup, Strategy, Until, judge};
use elsewhen_workloads::{DEMO_EXPLANATION, DEMO_PROPERTY, demo_compose};
use elsewhen_world::Options;

use super::Finished;
use crate::error::{Error, HELD};
use crate::flags::{Budget, Limits};
use crate::searching::results::{self, nearby};
use crate::searching::{self, RunFolder};
use crate::summary::Summary;
use crate::terminal::{command, count, say};
use crate::verdicts;

const DURATION_NS: u64 = 20_000_000_000;
const LIMITS: Limits = (Some(Duration::from_secs(600)), None);
const LOG_LINES_SHOWN: usize = 24;
const TEXT_WIDTH: usize = 92;

#[derive(clap::Args)]
pub struct Flags {
    /// Fixes every timeline of the search
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    budget: Budget,
}

pub fn run(flags: &Flags, options: Options) -> Finished {
    let interrupt = searching::catch_interrupts()?;
    let folder = RunFolder::create(flags.budget.out.as_deref(), "demo")?;
    let (time_max, timelines_max) = flags.budget.limits_or(LIMITS);
    let seeds = Seeds { root: flags.seed, duration_ns: DURATION_NS, focus: Vec::new() };
    let setup = Setup { project: project()?, options: options.clone(), recording: None };
    let (resources, until) =
        (flags.budget.host.resources(), Until::FailureOf(DEMO_PROPERTY.into()));
    let search = Search::new(setup, Strategy::Random(seeds), resources, folder.path.clone());
    let search = Search { timelines_max, time_max, until, ..search };
    paragraph(&format!(
        "1. Find. Three copies of a small store and one client run on a simulated cluster, while \
         nodes are killed, paused and cut off. The client checks that {DEMO_PROPERTY}."
    ));
    let report = searching::watch(&search, None, &interrupt);
    results::print_warnings(&report);
    let failure = match (&report.ending, report.failures_of(DEMO_PROPERTY).next()) {
        (Some(Ending::Error(error)), _) => return Err(error.clone()),
        (_, None) => return Err(Error::Internal("the search ended before it met the bug".into())),
        (_, Some(failure)) => failure,
    };
    let place = verdicts::describe(&failure.sighting);
    say(format_args!("Timeline {} broke that, {place}", failure.timeline_index + 1));

    say("");
    paragraph("2. Replay. A new process runs that timeline again, from the finding alone.");
    let finding = Finding::read(&failure.finding)?;
    let (outcome, log) = finding.rerun(&failure.finding, options, &interrupt)?;
    print_lead_up(&finding, log);
    let instructions = count(outcome.instructions, "instruction");
    say(format_args!("The same failure and the same digest, over {instructions}:"));
    say(&outcome.digest);

    say("");
    paragraph(&format!("3. Explain. {DEMO_EXPLANATION}"));
    print_next_steps(&failure.finding)?;
    Ok((HELD, Summary::of_search(&report, &judge(&report, search.scope))))
}

pub fn project() -> Result<Project, Error> {
    let loaded =
        elsewhen_project::parse(&demo_compose(false), "demo", "/".as_ref(), &BTreeMap::new());
    let loaded = loaded.map_err(|error| Error::Internal(error.to_string()))?;
    Ok(Project { name: "demo".into(), ..loaded.project })
}

/// The last lines up to the failure, and what the client said of it just afterwards.
fn print_lead_up(finding: &Finding, log: Log) {
    let end_ns = finding.property.sighting.time_ns.0 + 1_000_000;
    let lines: Vec<_> = log.lines.into_iter().filter(|line| line.time_ns <= end_ns).collect();
    let skipped = lines.len().saturating_sub(LOG_LINES_SHOWN);
    if skipped > 0 {
        say(format_args!("({} left out)", count(skipped as u64, "earlier line")));
    }
    lines.into_iter().skip(skipped).for_each(verdicts::log_printer(&finding.project));
    say("");
}

fn print_next_steps(finding: &Path) -> Result<(), Error> {
    let mended = finding.with_file_name("demo-mended.yaml");
    fs::write(&mended, demo_compose(true))
        .map_err(|cause| Error::Internal(format!("cannot write {}: {cause}", mended.display())))?;
    let (finding, mended) = (nearby(finding), nearby(&mended));
    say("See the whole timeline again:");
    say(format_args!("  {}", command(&[&"replay", &finding])));
    say("Test the fix against it:");
    say(format_args!("  {}", command(&[&"replay", &finding, &"--against", &mended])));
    Ok(())
}

fn paragraph(text: &str) {
    textwrap::wrap(text, TEXT_WIDTH).into_iter().for_each(say);
    say("");
}
