//! `elsewhen flaky`: one command, under many schedules, until it fails.

use std::time::Duration;

use elsewhen_world::Options;

use super::Finished;
use crate::date::DateFlag;
use crate::flags::{self, Limits};
use crate::one_command;
use crate::searching::{SearchFlags, Subject};

const LIMITS: Limits = (Some(Duration::from_secs(60)), None);

#[derive(clap::Args)]
#[command(after_help = "\
With neither --for nor --timelines, the search runs for a minute. The command's first run, with its
build, does not count toward that. The search stops at the first failure.")]
pub struct Flags {
    #[command(flatten)]
    search: SearchFlags,
    /// The longest time for which a thread is held. With 0s, none is
    #[arg(long = "hold", value_name = "TIME", default_value = "500ms", value_parser = flags::time_from_zero)]
    hold_ns_max: u64,
    /// Simulated time in which threads are held. A command that still runs 10 minutes later has hung
    #[arg(long = "duration", value_name = "TIME", default_value = "5m", value_parser = flags::nanoseconds)]
    duration_ns: u64,
    #[command(flatten)]
    date: DateFlag,
    /// The program, then its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<String>,
}

pub fn run(flags: &Flags, options: Options) -> Finished {
    let (project, start) = one_command::project(&flags.command, flags.hold_ns_max, &flags.date)?;
    let subject = Subject::Command { duration_ns: flags.duration_ns };
    flags.search.run((project, start, subject), LIMITS, options)
}
