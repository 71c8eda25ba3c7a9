//! How a judgement and a timeline's log are shown on the terminal.

use std::collections::BTreeSet;

use elsewhen_project::Project;
use elsewhen_search::{Judgement, LostFile, Report, Scope, Status, judge, lost_before};
use elsewhen_world::{LogLine, Observation, Outcome, Sighting};
use serde_json::Value;

use crate::error::status_of;
use crate::explanations::print_lost_files;
use crate::terminal::{self, complain, count, say, time, warn};

/// The finding has the rest.
const DETAILS_CHARACTERS_MAX: usize = 2_000;

pub fn label(status: Status) -> &'static str {
    match status {
        Status::Passed => "passed",
        Status::Failed => "FAILED",
        Status::NotReached => "not reached",
        Status::Unknown => "unknown",
    }
}

/// Prints log lines under their simulated time and node.
pub fn log_printer(project: &Project) -> impl Fn(LogLine) + use<> {
    marked_printer(project, '|')
}

/// The mark tells a guest's own lines from others about it.
pub fn marked_printer(project: &Project, mark: char) -> impl Fn(LogLine) + use<> {
    let names = project.services.iter().map(|service| service.name.chars().count());
    let width = names.max().unwrap_or(0);
    move |line| {
        // No service may be named `*`, so a guest cannot forge the simulator's own notes.
        let node = line.node.as_deref().unwrap_or("*");
        say(format_args!("{:>11} {node:width$} {mark} {}", time(line.time_ns), line.text));
    }
}

/// Prints the end of one timeline, and returns the exit status.
pub fn print_timeline(outcome: &Outcome) -> u8 {
    print_warnings(outcome);
    let report = Report::of_timeline(outcome);
    let judgement = judge(&report, Scope::Sample);
    say("");
    for (name, seen) in &outcome.properties {
        let status = judgement.properties[name];
        print_row(
            name,
            seen,
            status,
            if status == Status::Passed && !seen.is_checked() { ", not checked" } else { "" },
        );
        seen.violations().map(describe).for_each(print_detail);
    }
    set_aside(&report).into_iter().for_each(say);
    let failed_ns = outcome.violations().map(|(_, sighting)| sighting.time_ns.0).max();
    if let Some(failed_ns) = failed_ns {
        print_lost_files(&LostFile::all_of(&lost_before(outcome, failed_ns)));
    }
    say("");
    say(format_args!(
        "{} simulated, {} instructions, digest {}",
        time(outcome.simulated_ns),
        outcome.instructions,
        outcome.digest
    ));
    print_doubts(&judgement, &outcome.blocked)
}

/// Prints why there is no verdict, if there is none, and returns the exit status.
pub fn print_doubts(judgement: &Judgement, blocked: &[String]) -> u8 {
    judgement
        .unjudged
        .iter()
        .for_each(|reason| terminal::note(format_args!("Not judged: {reason}")));
    judgement.no_verdict.iter().for_each(|reason| complain("no verdict", reason));
    if !judgement.no_verdict.is_empty() && !blocked.is_empty() {
        complain(
            "before the cluster was ready, every thread came to wait",
            format_args!("\n{}", blocked.join("\n")),
        );
    }
    status_of(judgement.conclusion)
}

/// What went wrong and is no failure.
pub fn set_aside(report: &Report) -> Vec<String> {
    let known = report.known.iter().map(|(entry, &timelines)| {
        format!("Set aside: the known failure \"{entry}\", in {}.", count(timelines, "timeline"))
    });
    let restarts = report.restarts.iter().map(|(service, &exits)| {
        format!(
            "{service} exited with an error {}, and its restart policy started it again.",
            count(exits, "time")
        )
    });
    let untested = report.untested.iter().map(|(test, &timelines)| {
        format!(
            "Untested in {}, as a request failed in an outage: {test}",
            count(timelines, "timeline")
        )
    });
    known.chain(restarts).chain(untested).collect()
}

/// What a failure needs, as a phrase.
pub fn needs(fault_kinds: &Option<elsewhen_search::FaultKinds>) -> Option<String> {
    let names: Vec<_> = fault_kinds.as_ref()?.iter().map(|kind| kind.name()).collect();
    Some(match &names[..] {
        [] => "with no fault at all".into(),
        [name] => format!("with {name} faults alone"),
        [names @ .., last] => format!("with {} and {last} faults", names.join(", ")),
    })
}

pub fn print_warnings(outcome: &Outcome) {
    outcome.warnings.iter().for_each(warn);
    warn_of_unsupported(&outcome.unsupported);
}

pub fn warn_of_unsupported(unsupported: &BTreeSet<String>) {
    if !unsupported.is_empty() {
        warn("programs asked for these, which the simulator does not support:");
        unsupported.iter().for_each(|call| terminal::note(format_args!("  {call}")));
    }
}

/// One row of the table of properties.
pub fn print_row(name: &str, seen: &Observation, status: Status, remark: &str) {
    say(format_args!("{:11}  {name} ({}){remark}", label(status), seen.kind));
}

pub fn print_detail(text: impl std::fmt::Display) {
    say(format_args!("{:13}{text}", ""));
}

pub fn describe(sighting: &Sighting) -> String {
    let mut text = format!("at {} on {}", time(sighting.time_ns.0), sighting.node);
    if let Some(location) = &sighting.location {
        text += &format!(", {location}");
    }
    match &sighting.details {
        Value::Null => text,
        Value::String(details) => format!("{text}: {details:.DETAILS_CHARACTERS_MAX$}"),
        details => format!("{text}: {:.DETAILS_CHARACTERS_MAX$}", details.to_string()),
    }
}
