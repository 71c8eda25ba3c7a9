//! The end of a search: warnings, the table of properties, the exit status and the summary.

use std::path::Path;

use elsewhen_search::{Ending, Failure, Finding, Judgement, Report, Scope, Status, judge};
use elsewhen_world::Observation;

use crate::error::{self, Error};
use crate::explanations::Stories;
use crate::summary::Summary;
use crate::terminal::{self, complain, count, say, warn};
use crate::verdicts::{self, print_detail};

const PASSED_ROWS_MAX: usize = 40;
const OUTPUT_LINES_SHOWN: usize = 60;

/// Prints the results. An error that ended the search comes last, after what was found before it.
pub fn conclude(report: &Report, scope: Scope) -> Result<(u8, Summary), Error> {
    conclude_with(report, scope, &Stories::new())
}

pub fn conclude_with(
    report: &Report,
    scope: Scope,
    stories: &Stories,
) -> Result<(u8, Summary), Error> {
    let input_error = match &report.ending {
        Some(Ending::Error(error @ Error::Input(_))) if report.timelines == 0 => {
            return Err(error.clone());
        }
        Some(Ending::Error(error @ Error::Input(_))) => Some(error),
        _ => None,
    };
    let judgement = judge(report, scope);
    print_warnings(report);
    if report.timelines > 0 {
        print_table(report, &judgement, stories);
    }
    let status = match input_error {
        Some(error) => {
            complain("error", error);
            error::status(error)
        }
        None => verdicts::print_doubts(&judgement, report.blocked.as_ref().map_or(&[], |it| &it.1)),
    };
    Ok((status, Summary::of_search(report, &judgement).with_stories(stories)))
}

/// Shows the output of a suite that has failed in each of so many runs with no fault.
pub fn print_broken(report: &Report, runs: u64) -> Result<(), Error> {
    let Some(failure) = report.failures.first() else { return Ok(()) };
    let (log, node) = (Finding::read(&failure.finding)?.logs, &failure.sighting.node);
    let lines = Vec::from_iter(log.lines.iter().filter(|line| line.node.as_ref() == Some(node)));
    say(format_args!(
        "With no fault, {node} failed in all {runs} runs, so nothing was searched. Its output ends:"
    ));
    lines[lines.len().saturating_sub(OUTPUT_LINES_SHOWN)..]
        .iter()
        .for_each(|it| say(format_args!("  | {}", it.text)));
    say("");
    Ok(())
}

/// The finding as a user would type it from here.
pub fn nearby(path: &Path) -> &Path {
    seen_from(&std::env::current_dir().unwrap_or_default(), path)
}

/// The same, from another folder.
pub fn seen_from<'a>(folder: &Path, path: &'a Path) -> &'a Path {
    // A name that starts with a dash would be taken for a flag.
    let inside = path.strip_prefix(folder).ok();
    inside.filter(|rest| !rest.to_string_lossy().starts_with('-')).unwrap_or(path)
}

/// Failures that need no fault come first.
pub fn in_order(failures: &[Failure]) -> Vec<&Failure> {
    let mut failures: Vec<_> = failures.iter().collect();
    failures.sort_by_key(|failure| !failure.needs_no_fault());
    failures
}

fn print_table(report: &Report, judgement: &Judgement, stories: &Stories) {
    let mut rows: Vec<_> = report
        .properties
        .iter()
        .map(|(name, seen)| (judgement.properties[name], name, seen))
        .collect();
    // Failures come last, where the eye lands.
    rows.sort_by_cached_key(|&(status, name, _)| {
        (
            status == Status::Failed,
            !report.failures_of(name).any(Failure::needs_no_fault) && status == Status::Failed,
        )
    });
    let passed = rows.iter().filter(|row| row.0 == Status::Passed).count();
    let is_long = passed > PASSED_ROWS_MAX && report.has_tests;
    if is_long {
        say(format_args!(
            "{:11}  {passed} tests and other properties, which the report lists",
            "passed"
        ));
    }
    for &(status, name, seen) in rows.iter().filter(|row| !is_long || row.0 != Status::Passed) {
        print_property(report, name, seen, status, stories);
    }
    let failed = rows.iter().filter(|&&(status, ..)| status == Status::Failed).count();
    let properties =
        if rows.len() == 1 { "1 property".into() } else { format!("{} properties", rows.len()) };
    say("");
    verdicts::set_aside(report).into_iter().for_each(say);
    say(format_args!(
        "{failed} of {properties} failed, over {}.",
        count(report.timelines, "timeline")
    ));
    if let Some(command) = report.command.as_ref().filter(|it| it.failed_runs.is_none()) {
        say(format_args!(
            "The command ran under {}.",
            count(command.schedules, "distinct schedule")
        ));
    }
}

fn print_property(
    report: &Report,
    name: &str,
    seen: &Observation,
    status: Status,
    stories: &Stories,
) {
    let timelines = count(report.timelines, "timeline");
    let checked =
        report.checked(name).map(|checked| format!(", checked in {checked} of {timelines}"));
    verdicts::print_row(name, seen, status, &checked.unwrap_or_default());
    let failures: Vec<_> =
        in_order(&report.failures).into_iter().filter(|it| it.property == name).collect();
    for Failure { sighting, fault_kinds, finding, first_seen, count, .. } in &failures {
        let (seconds, needs) = (first_seen.as_secs_f64(), verdicts::needs(fault_kinds));
        let story = stories.get(finding);
        let needs = needs
            .filter(|_| story.is_none_or(|it| it.1.story.is_empty()))
            .map(|needs| format!("; it fails {needs}"))
            .unwrap_or_default();
        print_detail(verdicts::describe(sighting));
        print_detail(format_args!(
            "in {count} of {timelines}, first after {seconds:.1}s of search{needs}"
        ));
        story.iter().flat_map(|it| &it.1.story).for_each(|step| print_detail(&step.text));
        print_detail(terminal::command(&[&"replay", &nearby(story.map_or(finding, |it| &it.0))]));
    }
    if let Some(undecided) = report.undecided.get(name) {
        print_detail(format_args!("its checker ran out of steps in {undecided} of {timelines}"));
    }
    match seen.violation() {
        _ if status != Status::Failed || !failures.is_empty() => {}
        Some(sighting) => print_detail(format_args!(
            "{}; it has no finding, as there are too many like it",
            verdicts::describe(sighting)
        )),
        None => print_detail(format_args!(
            "never {} in {timelines}",
            if seen.first_false.is_some() { "true" } else { "reached" }
        )),
    }
}

pub fn print_warnings(report: &Report) {
    report.warnings.iter().for_each(warn);
    verdicts::warn_of_unsupported(&report.unsupported);
    if let Some((took, origin)) = report.pace.straggler() {
        let hint = format!("\n`elsewhen run --seed {}` shows whether a program spins", origin.seed);
        warn(format_args!(
            "the timeline {origin} was not judged: it still ran after {} real seconds, far longer \
             than any other{}",
            took.as_secs(),
            if origin.is_plain { &hint } else { "" }
        ));
    }
}
