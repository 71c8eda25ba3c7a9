//! `elsewhen exec`: one program, with the standard streams and the exit status passed through.

use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};
use std::os::unix::ffi::OsStringExt;

use clap::builder::{OsStringValueParser, TypedValueParser};
use elsewhen_inputs::{HostPath, Inputs};
use elsewhen_world::{Console, Exec, Executed, Machine, Options};

use super::Finished;
use crate::date::DateFlag;
use crate::error::EXEC_ERROR;
use crate::host::paths::{current_folder, kept_paths, named_paths};
use crate::summary::Summary;
use crate::{terminal, verdicts};

#[derive(clap::Args)]
pub struct Flags {
    /// Fixes the thread schedule and every random number
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Set a variable; the environment otherwise holds only PATH and HOME
    #[arg(short, long = "env", value_name = "NAME=VALUE")]
    #[arg(value_parser = OsStringValueParser::new().try_map(assignment))]
    environment: Vec<OsString>,
    #[command(flatten)]
    date: DateFlag,
    /// The program, then its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    arguments: Vec<OsString>,
}

fn assignment(text: OsString) -> Result<OsString, &'static str> {
    match text.as_encoded_bytes().iter().position(|&byte| byte == b'=') {
        Some(1..) => Ok(text),
        _ => Err("write a name, then `=`, then its value"),
    }
}

pub fn run(flags: Flags, options: Options) -> Finished {
    let directory = current_folder()?;
    let named =
        named_paths(flags.arguments.iter().chain(&flags.environment).map(|it| &**it), &directory);
    let kept = kept_paths(&directory, &named).into_iter();
    let exec = Exec {
        kept_paths: kept.map(|path| HostPath::new(path.into_os_string().into_vec())).collect(),
        date: flags.date.choose(None, [named, vec![directory.clone()]].concat())?.date,
        seed: flags.seed,
        arguments: flags.arguments.into_iter().map(OsString::into_vec).collect(),
        environment: flags.environment.into_iter().map(OsString::into_vec).collect(),
        directory: directory.into_os_string().into_vec(),
    };
    let console = Console {
        input_is_terminal: io::stdin().is_terminal(),
        input: &mut io::stdin(),
        output: &mut Unbuffered(io::stdout()),
        error: &mut io::stderr(),
    };
    let Executed { mut status, death, outcome } =
        Machine::new(Inputs::live(), options)?.exec(&exec, console)?;
    verdicts::print_warnings(&outcome);
    death.inspect(|death| terminal::complain("elsewhen", death));
    if !outcome.blocked.is_empty() {
        let waiters = outcome.blocked.join("\n");
        terminal::complain("error", format_args!("every thread is blocked for good:\n{waiters}"));
        status = EXEC_ERROR;
    }
    Ok((status, Summary::default().with_run(&outcome)))
}

/// The program buffers for itself. A second buffer would hold back its prompts.
struct Unbuffered(io::Stdout);

impl Write for Unbuffered {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write_all(bytes)?;
        self.0.flush().map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
