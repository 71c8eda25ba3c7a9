//! What became of each property, and how that and a timeline's log are shown.

use std::collections::BTreeSet;

use elsewhen_project::Project;
use elsewhen_search::lost_before;
use elsewhen_world::{LogLine, LostWrite, Observation, Outcome, Sighting};
use serde_json::Value;

use crate::error::{FAILED, HELD, NO_VERDICT};
use crate::terminal::{self, say, time, warn};

const LOST_WRITES_SHOWN: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Passed,
    Failed,
    /// Another timeline may yet reach it.
    NotReached,
    /// Its checker ran out of steps.
    Unknown,
}

impl Status {
    pub fn label(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Failed => "FAILED",
            Self::NotReached => "not reached",
            Self::Unknown => "unknown",
        }
    }
}

pub fn in_one_timeline(outcome: &Outcome, name: &str) -> Status {
    let seen = &outcome.properties[name];
    match (seen.violation(), seen.passes()) {
        (Some(_), _) => Status::Failed,
        _ if outcome.undecided.contains(name) => Status::Unknown,
        (None, true) => Status::Passed,
        (None, false) => Status::NotReached,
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
    if outcome.ready_ns.is_none() {
        warn("the cluster never became ready, so no fault was injected");
    }
    say("");
    for (name, seen) in &outcome.properties {
        print_row(name, seen, in_one_timeline(outcome, name));
        seen.violation().map(describe).into_iter().for_each(print_detail);
    }
    let failed_ns =
        outcome.properties.values().filter_map(|seen| Some(seen.violation()?.time_ns)).max();
    if let Some(failed_ns) = failed_ns {
        print_lost_writes(&lost_before(outcome, failed_ns));
    }
    say("");
    say(format_args!(
        "{} simulated, {} instructions, digest {}",
        time(outcome.simulated_ns),
        outcome.instructions,
        outcome.digest
    ));
    match failed_ns {
        Some(_) => FAILED,
        None if outcome.undecided.is_empty() => HELD,
        None => NO_VERDICT,
    }
}

fn print_lost_writes(writes: &[LostWrite]) {
    if writes.is_empty() {
        return;
    }
    say("");
    say("Written before the failure, and lost to a fault:");
    let skipped = writes.len().saturating_sub(LOST_WRITES_SHOWN);
    if skipped > 0 {
        say("(earlier ones are left out)");
    }
    for LostWrite { time_ns, node, path, what } in &writes[skipped..] {
        say(format_args!("{:>11} {node} {path}: {what}", time(*time_ns)));
    }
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
pub fn print_row(name: &str, seen: &Observation, status: Status) {
    say(format_args!("{:11}  {name} ({})", status.label(), seen.kind));
}

pub fn print_detail(text: impl std::fmt::Display) {
    say(format_args!("{:13}{text}", ""));
}

pub fn describe(sighting: &Sighting) -> String {
    let mut text = format!("at {} on {}", time(sighting.time_ns), sighting.node);
    if let Some(location) = &sighting.location {
        text += &format!(", {location}");
    }
    match &sighting.details {
        Value::Null => text,
        Value::String(details) => format!("{text}: {details}"),
        details => format!("{text}: {details}"),
    }
}
