//! `elsewhen doctor`: what would stop a search, on this machine or in a project.

use std::collections::VecDeque;
use std::path::PathBuf;

use elsewhen_faults::SinceStart;
use elsewhen_inputs::Inputs;
use elsewhen_search::{Report, Scope, Setup, Strategy, judge};
use elsewhen_world::{
    Baseline, BaselinePlan, DoubtKind, Machine, Options, Outcome, Point, Timeline,
};

use super::{Finished, demo};
use crate::error::{Error, FAILED, HELD, NO_VERDICT};
use crate::host::{self, Remark, Weight};
use crate::loading::ProjectChoices;
use crate::summary::Summary;
use crate::terminal::{say, time};
use crate::{flags, roles, verdicts};

const STRIDE_NS: u64 = 250_000_000;
/// To see whether faults strike, it plans this many timelines, and runs a few that promise to.
const PLANS: u64 = 64;
const TRIES: usize = 4;
const LOG_LINES_SHOWN: usize = 15;

#[derive(clap::Args)]
#[command(after_help = "\
Exit status: 0 nothing would stop a search; 1 the project would; 2 it cannot be read; 3 this machine would.")]
pub struct Flags {
    /// A compose file, or its folder [default: the demo's cluster]
    project: Option<PathBuf>,
    /// Simulated time in a timeline, as for `explore` [default: what the project needs]
    #[arg(long = "duration", value_name = "TIME", value_parser = flags::nanoseconds)]
    duration_ns: Option<u64>,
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
    let (project, sets_ready) = match &flags.project {
        Some(path) => flags.choices.load(path).map(|it| (it.project, it.sets_ready))?,
        None => (setup.project, true),
    };
    let mut machine = Machine::new(Inputs::live(), options)?;
    let baseline =
        machine.baseline(&project, BaselinePlan { duration_ns: flags.duration_ns, sets_ready })?;
    let (project, mut last_lines) = (&baseline.project, VecDeque::new());
    let mut outcome = machine.run(project, &baseline.calm, &mut |line| {
        last_lines.push_back(line);
        last_lines.drain(..last_lines.len().saturating_sub(LOG_LINES_SHOWN));
    })?;
    let lacks_fault = outcome.doubts.iter().any(|it| it.kind == DoubtKind::NoFault);
    if lacks_fault && faults_strike(&mut machine, &baseline, outcome.ready_ns)? {
        outcome.doubts.retain(|it| it.kind != DoubtKind::NoFault);
    }
    let is_stopped = print(&examine(&baseline, &outcome));
    if is_stopped && !last_lines.is_empty() {
        say("");
        say("The log ends:");
        last_lines.into_iter().for_each(verdicts::log_printer(project));
    }
    Ok((if is_stopped { FAILED } else { HELD }, Summary::of_timeline(&outcome).with_roles(project)))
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

fn faults_strike(
    machine: &mut Machine,
    Baseline { project, duration_ns, .. }: &Baseline,
    ready_ns: Option<SinceStart>,
) -> Result<bool, Error> {
    let Some(ready_ns) = ready_ns else { return Ok(false) };
    let mut timelines: Vec<Timeline> =
        (0..PLANS).map(|seed| Strategy::seeded(project, seed, *duration_ns)).collect();
    timelines.retain(|timeline| !timeline.faults.is_empty());
    timelines.sort_by_key(|timeline| timeline.faults[0].start_ns);
    let mut log = drop;
    // The very earliest may be a stroke of luck, which a short search would not have.
    for timeline in timelines.into_iter().skip(usize::from(project.schedule.is_empty())).take(TRIES)
    {
        let (mut simulation, mut now_ns) =
            (machine.start(project, timeline, &mut log)?, ready_ns.0);
        while !simulation.is_over() && !simulation.has_struck() {
            now_ns += STRIDE_NS.max(now_ns / 16);
            simulation.run_to(Point::at(now_ns))?;
        }
        if simulation.has_struck() {
            return Ok(true);
        }
    }
    Ok(false)
}

fn examine(baseline @ Baseline { project, .. }: &Baseline, outcome: &Outcome) -> Vec<Remark> {
    let ready = |SinceStart(ns)| {
        Weight::Fine.of(format_args!(
            "{} is ready after {} of simulated time",
            project.name,
            time(ns)
        ))
    };
    let mut remarks = Vec::from_iter(outcome.ready_ns.map(ready));
    remarks.push(Weight::Fine.of(roles::describe(baseline)));
    for (property, sighting) in outcome.violations() {
        let place = verdicts::describe(sighting);
        remarks.push(Weight::Stop.of(format_args!("\"{property}\" fails with no faults, {place}")));
    }
    let judgement = judge(&Report::of_timeline(outcome), Scope::Sample);
    remarks.extend(
        judgement
            .no_verdict
            .iter()
            .map(|it| Weight::Stop.of(format_args!("a search would have no verdict: {it}"))),
    );
    let unsupported = |call| Weight::Warning.of(format_args!("the simulator refused {call}"));
    remarks.extend(outcome.unsupported.iter().map(unsupported));
    remarks.extend(outcome.warnings.iter().map(|warning| Weight::Warning.of(warning)));
    remarks
}
