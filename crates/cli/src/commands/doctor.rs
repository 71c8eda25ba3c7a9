//! `elsewhen doctor`: what would stop a search, on this machine or in a project.

use std::collections::VecDeque;
use std::path::PathBuf;

use elsewhen_faults::Mix;
use elsewhen_inputs::Inputs;
use elsewhen_project::Project;
use elsewhen_search::Setup;
use elsewhen_world::{LogLine, Machine, Options, Outcome, Point, Timeline};

use super::{Finished, demo};
use crate::error::{Error, FAILED, HELD, NO_VERDICT};
use crate::host::{self, Remark, Weight};
use crate::loading::ProjectChoices;
use crate::summary::Summary;
use crate::terminal::{say, time};
use crate::{flags, verdicts};

const STRIDE_NS: u64 = 250_000_000;
/// A service that cannot work tends to say so soon after the cluster is ready.
const WATCH_NS: u64 = 5_000_000_000;
const LOG_LINES_SHOWN: usize = 15;

#[derive(clap::Args)]
#[command(after_help = "\
Exit status: 0 nothing would stop a search; 1 the project would; 2 it cannot be read; 3 this machine would.")]
pub struct Flags {
    /// A compose file, or its folder [default: the demo's cluster]
    project: Option<PathBuf>,
    /// The most simulated time to wait for the cluster
    #[arg(long = "duration", value_name = "TIME", default_value = "60s", value_parser = flags::nanoseconds)]
    duration_ns: u64,
    #[command(flatten)]
    choices: ProjectChoices,
}

pub fn run(flags: &Flags, options: Options) -> Finished {
    let setup = Setup { project: demo::project()?, options: options.clone(), recording: None };
    let mut remarks = host::examine();
    remarks.push(match elsewhen_search::try_worker(&setup) {
        Ok(()) => {
            Weight::Fine.of("the processor suits, and workers start under their seccomp filter")
        }
        Err(cause) => Weight::Stop.of(cause),
    });
    if print(&remarks) {
        return Ok((NO_VERDICT, Summary::default()));
    }
    let mut project = match &flags.project {
        Some(path) => flags.choices.load(path)?,
        None => setup.project,
    };
    (project.faults, project.schedule) =
        (Mix::parse_list("none").map_err(|cause| Error::Internal(cause.to_string()))?, Vec::new());
    let (outcome, last_lines) = boot(&project, flags.duration_ns, options)?;
    let is_stopped = print(&judge(&project, &outcome));
    if is_stopped && !last_lines.is_empty() {
        say("");
        say("The log ends:");
        last_lines.into_iter().for_each(verdicts::log_printer(&project));
    }
    Ok((if is_stopped { FAILED } else { HELD }, Summary::of_timeline(&outcome)))
}

/// Says whether any of them stops a search.
fn print(remarks: &[Remark]) -> bool {
    for Remark { weight, text } in remarks {
        for (index, line) in text.lines().enumerate() {
            say(format_args!("{:9}{line}", if index == 0 { weight.label() } else { "" }));
        }
    }
    remarks.iter().any(|remark| remark.weight == Weight::Stop)
}

fn boot(
    project: &Project,
    duration_ns: u64,
    options: Options,
) -> Result<(Outcome, VecDeque<LogLine>), Error> {
    let (mut machine, mut lines) = (Machine::new(Inputs::live(), options)?, VecDeque::new());
    let mut keep = |line| {
        lines.push_back(line);
        lines.drain(..lines.len().saturating_sub(LOG_LINES_SHOWN));
    };
    let mut simulation =
        machine.start(project, Timeline::new(0, duration_ns, Vec::new()), &mut keep)?;
    let mut now_ns = 0;
    while !simulation.is_over() && simulation.ready_ns().is_none_or(|ns| now_ns < ns + WATCH_NS) {
        now_ns += STRIDE_NS;
        simulation.run_to(Point::at(now_ns))?;
    }
    let outcome = simulation.outcome();
    drop(simulation);
    Ok((outcome, lines))
}

fn judge(project: &Project, outcome: &Outcome) -> Vec<Remark> {
    let name = &project.name;
    let mut remarks = vec![match outcome.ready_ns {
        Some(ns) => {
            Weight::Fine.of(format_args!("{name} is ready after {} of simulated time", time(ns)))
        }
        None => Weight::Stop.of(format_args!(
            "{name} is not ready after {}, so no fault would be injected\n\
             look at its healthchecks and at `x-elsewhen: ready`",
            time(outcome.simulated_ns)
        )),
    }];
    for (property, seen) in &outcome.properties {
        remarks.extend(seen.violation().map(|sighting| {
            let place = verdicts::describe(sighting);
            Weight::Stop.of(format_args!("\"{property}\" fails with no faults, {place}"))
        }));
    }
    if !outcome.blocked.is_empty() {
        let waiters = outcome.blocked.join("\n");
        remarks
            .push(Weight::Warning.of(format_args!("every thread is blocked for good:\n{waiters}")));
    }
    let unsupported = |call| Weight::Warning.of(format_args!("the simulator refused {call}"));
    remarks.extend(outcome.unsupported.iter().map(unsupported));
    remarks.extend(outcome.warnings.iter().map(|warning| Weight::Warning.of(warning)));
    remarks
}
