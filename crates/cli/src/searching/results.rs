//! The end of a search: warnings, the table of properties, the exit status and the summary.

use std::path::Path;

use elsewhen_search::{Ending, Failure, Report};

use crate::error::{self, Error, FAILED, HELD, NO_VERDICT};
use crate::summary::{FindingSummary, PropertySummary, SearchSummary, Summary};
use crate::terminal::{self, complain, count, say, warn};
use crate::verdicts::{self, Status, print_detail};

/// What to make of a property that must happen somewhere, and did not.
#[derive(Clone, Copy, PartialEq)]
pub enum Unmet {
    Fails,
    /// The search was too narrow to tell.
    IsOpen,
}

/// Prints the results. An error that ended the search comes last, after what was found before it.
pub fn conclude(report: &Report, unmet: Unmet) -> Result<(u8, Summary), Error> {
    if report.timelines == 0 {
        warn_of_losses(report);
        return Err(match &report.ending {
            Some(Ending::Error(error)) => error.clone(),
            Some(_) => Error::Internal("no verdict: no timeline had finished".into()),
            None => Error::Internal(
                "no verdict: no timeline finished in time; search --for longer".into(),
            ),
        });
    }
    print_warnings(report);
    // A search that was cut short might still have reached it.
    let judged = if report.ending.is_some() { Unmet::IsOpen } else { unmet };
    let statuses = print_table(report, judged);
    let status = if let Some(Ending::Error(error)) = &report.ending {
        complain("error", error);
        error::status(error)
    } else if statuses.contains(&Status::Failed) {
        FAILED
    } else if let Some(crash) = &report.crash {
        complain("no verdict", format_args!("{crash}\nthis is a bug in Elsewhen"));
        NO_VERDICT
    } else if statuses.contains(&Status::Unknown) {
        complain("no verdict", "a checker ran out of steps");
        NO_VERDICT
    } else if statuses.contains(&Status::NotReached) && unmet == Unmet::Fails {
        complain("no verdict", "the search was stopped before it reached every property");
        NO_VERDICT
    } else {
        HELD
    };
    Ok((status, summary(report, judged)))
}

pub fn summary(report: &Report, unmet: Unmet) -> Summary {
    let properties = report.properties.keys().filter_map(|name| {
        let finding = report.failures_of(name).next().map(|failure| failure.finding.clone());
        PropertySummary::new(name, status(report, name, unmet), finding)
    });
    Summary {
        instructions: report.instructions,
        simulated_seconds: report.simulated_seconds,
        timelines: report.timelines,
        properties: properties.collect(),
        unsupported: report.unsupported.clone(),
        findings: Some(report.failures.iter().map(FindingSummary::from).collect()),
        search: Some(SearchSummary::from(report)),
        ..Summary::default()
    }
}

/// The finding as a user would type it from here.
pub fn nearby(path: &Path) -> &Path {
    let here = std::env::current_dir().unwrap_or_default();
    // A name that starts with a dash would be taken for a flag.
    let inside = path.strip_prefix(here).ok();
    inside.filter(|rest| !rest.to_string_lossy().starts_with('-')).unwrap_or(path)
}

pub fn status(report: &Report, name: &str, unmet: Unmet) -> Status {
    if report.failures_of(name).next().is_some() {
        Status::Failed
    } else if report.undecided.contains_key(name) {
        Status::Unknown
    } else if report.properties[name].passes() {
        Status::Passed
    } else if unmet == Unmet::Fails {
        Status::Failed
    } else {
        Status::NotReached
    }
}

fn print_table(report: &Report, unmet: Unmet) -> Vec<Status> {
    let timelines = count(report.timelines, "timeline");
    let mut rows: Vec<_> = report
        .properties
        .iter()
        .map(|(name, seen)| (status(report, name, unmet), name, seen))
        .collect();
    // Failures come last, where the eye lands.
    rows.sort_by_key(|&(status, ..)| status == Status::Failed);
    for &(status, name, seen) in &rows {
        verdicts::print_row(name, seen, status);
        for Failure { sighting, finding, first_seen, count, .. } in report.failures_of(name) {
            let seconds = first_seen.as_secs_f64();
            print_detail(verdicts::describe(sighting));
            print_detail(format_args!(
                "in {count} of {timelines}, first after {seconds:.1}s of search"
            ));
            print_detail(terminal::command(&[&"replay", &nearby(finding)]));
        }
        if let Some(undecided) = report.undecided.get(name) {
            print_detail(format_args!(
                "its checker ran out of steps in {undecided} of {timelines}"
            ));
        }
        if status == Status::Failed && report.failures_of(name).next().is_none() {
            let reached = seen.first_false.is_some();
            print_detail(format_args!(
                "never {} in {timelines}",
                if reached { "true" } else { "reached" }
            ));
        }
    }
    let failed = rows.iter().filter(|&&(status, ..)| status == Status::Failed).count();
    say("");
    say(format_args!(
        "{failed} of {} failed, over {timelines}.",
        match rows.len() {
            1 => "1 property".into(),
            many => format!("{many} properties"),
        }
    ));
    rows.into_iter().map(|(status, ..)| status).collect()
}

pub fn print_warnings(report: &Report) {
    report.warnings.iter().for_each(warn);
    verdicts::warn_of_unsupported(&report.unsupported);
    if report.never_ready > 0 {
        warn(format_args!(
            "the cluster never became ready in {} of {}, so no fault was injected there\n\
             `elsewhen run` shows the logs; look at the healthchecks and at `x-elsewhen: ready`",
            report.never_ready,
            count(report.timelines, "timeline")
        ));
    }
    if let Some((took, origin)) = report.pace.straggler() {
        let hint = format!("\n`elsewhen run --seed {}` shows whether a program spins", origin.seed);
        warn(format_args!(
            "the timeline {origin} was not judged: it still ran after {} real seconds, far longer \
             than any other{}",
            took.as_secs(),
            if origin.is_plain { &hint } else { "" }
        ));
    }
    if let Some((origin, waiters)) = &report.blocked {
        warn(format_args!("{origin}, every thread was blocked for good:\n{}", waiters.join("\n")));
    }
    warn_of_losses(report);
}

fn warn_of_losses(report: &Report) {
    if let Some(first) = report.losses.first() {
        let lost = count(report.losses.len() as u64, "timeline");
        warn(format_args!("up to {lost} went unjudged; the first was {first}"));
    }
}
