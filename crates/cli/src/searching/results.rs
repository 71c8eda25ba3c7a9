//! The end of a search: warnings, the table of properties, the exit status and the summary.

use std::path::Path;

use elsewhen_search::{Ending, Report};

use crate::error::{self, Error, FAILED, HELD, NO_VERDICT};
use crate::summary::{PropertySummary, Summary};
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
        let finding = report.failures.get(name).map(|failure| failure.finding.clone());
        PropertySummary::new(name, status(report, name, unmet), finding)
    });
    Summary {
        instructions: report.instructions,
        simulated_seconds: report.simulated_seconds,
        timelines: report.timelines,
        properties: properties.collect(),
        unsupported: report.unsupported.clone(),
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

fn status(report: &Report, name: &str, unmet: Unmet) -> Status {
    if report.failures.contains_key(name) {
        Status::Failed
    } else if report.properties[name].seen.passes() {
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
        .map(|(name, tally)| (status(report, name, unmet), name, tally))
        .collect();
    // Failures come last, where the eye lands.
    rows.sort_by_key(|&(status, ..)| status == Status::Failed);
    for &(status, name, tally) in &rows {
        verdicts::print_row(name, &tally.seen, status);
        if let Some(failure) = report.failures.get(name) {
            let first = verdicts::describe(&failure.sighting);
            print_detail(format_args!(
                "in {} of {timelines}; first {first}",
                tally.failing_timelines
            ));
            print_detail(terminal::command(&[&"replay", &nearby(&failure.finding)]));
        } else if status == Status::Failed {
            let reached = tally.seen.first_false.is_some();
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
    if let Some((took, seed)) = report.pace.straggler() {
        warn(format_args!(
            "the timeline at seed {seed} was not judged: it still ran after {} real seconds, far \
             longer than any other\n`elsewhen run --seed {seed}` shows whether a program spins",
            took.as_secs()
        ));
    }
    if let Some((seed, waiters)) = &report.blocked {
        let waiters = waiters.join("\n");
        warn(format_args!("at seed {seed}, every thread was blocked for good:\n{waiters}"));
    }
}
