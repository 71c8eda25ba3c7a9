//! One module for each command.

mod exec;
mod run;

use elsewhen_workloads::Workload;
use elsewhen_world::Options;

use crate::error::{Error, HELD};
use crate::summary::Summary;

/// The exit status, and what `--summary` writes.
type Finished = Result<(u8, Summary), Error>;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run one program on one simulated node, with no faults
    Exec(exec::Flags),
    /// Run one timeline of a project, and show its logs
    Run(run::Flags),
    /// Run a built-in client, as a service's command
    #[command(subcommand)]
    Workload(Workload),
}

impl Command {
    pub fn run(self, options: Options) -> Finished {
        match self {
            Self::Exec(flags) => exec::run(flags, options),
            Self::Run(flags) => run::run(&flags, options),
            Self::Workload(workload) => match elsewhen_workloads::run(workload) {
                Ok(()) => Ok((HELD, Summary::default())),
                Err(error) => Err(Error::Internal(error.to_string())),
            },
        }
    }
}
