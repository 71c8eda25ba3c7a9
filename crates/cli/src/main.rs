//! The `elsewhen` command: reads flags, runs one of `commands`, and reports how it went.

#![allow(clippy::disallowed_methods, reason = "this crate lives outside the simulation")]

#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
compile_error!("Elsewhen needs Linux on an x86-64-v3 processor. A virtual machine will do.");

mod commands;
mod date;
mod debugging;
mod error;
mod explanations;
mod flags;
mod host;
mod loading;
mod one_command;
mod report;
mod roles;
mod scenarios;
mod searching;
mod summary;
mod terminal;
mod verdicts;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use elsewhen_world::Options;

use commands::Command;
use error::{EXEC_ERROR, Error, NO_VERDICT};
use summary::SummaryFile;

/// Runs unmodified programs on a simulated cluster, finds their bugs, and replays them exactly.
#[derive(Parser)]
#[command(
    version,
    after_help = "\
Exit status: 0 everything held; 1 a property failed; 2 bad input; 3 our own error, or no verdict."
)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Write the result to FILE as one JSON object
    #[arg(long, global = true, value_name = "FILE", display_order = 100)]
    summary: Option<PathBuf>,
    /// Show the lines of history.jsonl among the logs
    #[arg(long, global = true, display_order = 101)]
    show_history: bool,
    /// What others may not do with the files that are written. 022 lets everyone read them
    #[arg(long, global = true, value_name = "MODE", default_value = "077", display_order = 102)]
    #[arg(value_parser = flags::umask)]
    umask: rustix::fs::Mode,
    /// Flush translations and vary their length at random, which must change nothing
    #[arg(long, global = true, hide = true, value_name = "N")]
    shake: Option<u64>,
    /// Look up every address as a replay does, which must change nothing
    #[arg(long, global = true, hide = true)]
    wide: bool,
    /// Show every system call
    #[arg(long, global = true, hide = true)]
    trace_calls: bool,
    /// Make every snapshot go wrong, which a search must notice
    #[arg(long, global = true, hide = true)]
    spoil_snapshots: bool,
}

fn main() -> ExitCode {
    let arguments = Arguments::try_parse().unwrap_or_else(|error| refuse_flags(&error));
    // Findings, states and reports hold environments, logs and files. A worker inherits the mask.
    if !matches!(arguments.command, Command::Worker | Command::Workload(_)) {
        rustix::process::umask(arguments.umask);
    }
    let passes_status_through = matches!(arguments.command, Command::Exec(_));
    let own_error = if passes_status_through { EXEC_ERROR } else { NO_VERDICT };
    match arguments.command {
        Command::Workload(_) => {}
        // A worker must stay a single thread, to be copied. The others have no guests.
        Command::Worker | Command::Check(_) | Command::Xds(_) => exit_on_panic(own_error),
        _ => {
            exit_on_panic(own_error);
            host::guard_memory(own_error);
        }
    }
    ExitCode::from(run(arguments).unwrap_or_else(|error| {
        terminal::complain("error", &error);
        if passes_status_through { EXEC_ERROR } else { error::status(&error) }
    }))
}

/// Under `exec`, a bad flag must not pass for the program's own status 2.
fn refuse_flags(error: &clap::Error) -> ! {
    let partial = Arguments::command().ignore_errors(true).try_get_matches();
    if error.use_stderr() && partial.is_ok_and(|found| found.subcommand_name() == Some("exec")) {
        let _ = error.print();
        std::process::exit(EXEC_ERROR.into());
    }
    error.exit()
}

/// A panic on any thread is our own error, and must not pass for a verdict or a guest's status.
fn exit_on_panic(status: u8) {
    let print = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        print(panic);
        terminal::complain("error", "this is a bug in Elsewhen, not in the system under test");
        std::process::exit(status.into());
    }));
}

fn run(arguments: Arguments) -> Result<u8, Error> {
    let file = arguments.summary.map(SummaryFile::new).transpose()?;
    let Arguments { shake, wide, trace_calls, show_history, spoil_snapshots, .. } = arguments;
    let options = Options { shake, wide, trace_calls, show_history, spoil_snapshots };
    let (status, summary) = arguments.command.run(options)?;
    if let Some(file) = file {
        file.write(&summary)?;
    }
    terminal::finish()?;
    Ok(status)
}
