//! One module for each command.

mod against;
pub mod cause;
mod check;
mod debug;
mod demo;
mod doctor;
mod exec;
mod explain;
mod explore;
mod flaky;
mod launch;
mod plan;
mod query;
mod replay;
mod report;
mod run;
pub mod shrink;
mod test;
mod xds;

use clap::CommandFactory;
use elsewhen_workloads::Workload;
use elsewhen_world::Options;

use crate::error::{Error, HELD};
use crate::flags::Experiment;
use crate::summary::Summary;
use crate::terminal::say;

/// The exit status, and what `--summary` writes.
type Finished = Result<(u8, Summary), Error>;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Find, replay and explain a bug in a small built-in cluster
    Demo(demo::Flags),
    /// Run one program on one simulated node, with no faults
    Exec(exec::Flags),
    /// Run one timeline of a project, and show its logs
    Run(run::Flags),
    /// Run many timelines of a project, and keep those that fail
    Explore(explore::Flags),
    /// Run one command under many schedules, until its tests fail
    Flaky(flaky::Flags),
    /// Write or create a Kubernetes Job that searches on many machines
    Launch(launch::Flags),
    /// Run a finding's timeline again, or test a fix against it
    Replay(replay::Flags),
    /// Shrink a finding, tell why it fails, and update the report
    Explain(Experiment),
    /// Find the fewest and shortest faults with which a finding still fails
    Shrink(Experiment),
    /// Tell why a finding fails, and how likely that was over time
    Cause(cause::Flags),
    /// Go to a moment of a finding: run a command or gdb there, or change what follows
    Debug(debug::Flags),
    /// Count the timelines of a run that logged one thing before or without another
    Query(query::Flags),
    /// Write the report of a run, as HTML, Markdown or JUnit XML
    Report(report::Flags),
    /// Run reliability cases written in Gherkin, each under many seeds
    Test(test::Flags),
    /// Test the xDS transport of a control plane
    Xds(xds::Flags),
    /// Check a recorded history against a model
    Check(check::Flags),
    /// Say how many random partitions cover a goal
    Plan(plan::Flags),
    /// Check this machine, and boot a project once to say what would stop it
    Doctor(doctor::Flags),
    /// Print the completions for a shell
    Completions { shell: clap_complete::Shell },
    /// Run a built-in client, as a service's command
    #[command(subcommand)]
    Workload(Workload),
    #[command(name = elsewhen_search::WORKER_COMMAND, hide = true)]
    Worker,
}

impl Command {
    pub fn run(self, options: Options) -> Finished {
        match self {
            Self::Demo(flags) => demo::run(&flags, options),
            Self::Exec(flags) => exec::run(flags, options),
            Self::Run(flags) => run::run(&flags, options),
            Self::Explore(flags) => explore::run(&flags, options),
            Self::Flaky(flags) => flaky::run(&flags, options),
            Self::Replay(flags) => replay::run(&flags, options),
            Self::Explain(flags) => explain::run(&flags, options),
            Self::Query(flags) => query::run(&flags, options),
            Self::Shrink(flags) => shrink::run(&flags, options),
            Self::Cause(flags) => cause::run(&flags, options),
            Self::Debug(flags) => debug::run(&flags, options),
            Self::Report(flags) => report::run(&flags),
            Self::Test(flags) => test::run(&flags, &options),
            Self::Xds(flags) => xds::run(&flags),
            Self::Check(flags) => check::run(&flags),
            Self::Plan(flags) => plan::run(&flags),
            Self::Launch(flags) => launch::run(flags),
            Self::Doctor(flags) => doctor::run(&flags, options),
            Self::Completions { shell } => completions(shell),
            Self::Worker => elsewhen_search::serve().map(|()| (HELD, Summary::default())),
            Self::Workload(workload) => match elsewhen_workloads::run(workload) {
                Ok(()) => Ok((HELD, Summary::default())),
                Err(error) => Err(Error::Internal(error.to_string())),
            },
        }
    }
}

fn completions(shell: clap_complete::Shell) -> Finished {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut crate::Arguments::command(), "elsewhen", &mut script);
    String::from_utf8_lossy(&script).lines().for_each(say);
    Ok((HELD, Summary::default()))
}
