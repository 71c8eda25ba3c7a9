//! `elsewhen exec`: one program, with the standard streams and the exit status passed through.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::io::{self, IsTerminal, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use clap::builder::{OsStringValueParser, TypedValueParser};
use elsewhen_inputs::{HostPath, Inputs};
use elsewhen_world::{Console, Exec, Executed, Machine, Options};

use super::Finished;
use crate::date::DateFlag;
use crate::error::{EXEC_ERROR, Error};
use crate::summary::Summary;
use crate::{terminal, verdicts};

/// A node has its own of these, which hide the host's.
const HIDDEN_FOLDERS: [&str; 3] = ["/tmp", "/run", "/dev/shm"];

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
    let directory = std::env::current_dir()
        .map_err(|cause| Error::Input(format!("cannot find the current folder: {cause}")))?;
    let named = named_paths(&flags, &directory);
    let exec = Exec {
        kept_paths: kept_paths(&directory, &named),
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

/// The host's files and folders that the command line names, also as in `--flag=PATH` and `A:B`.
fn named_paths(flags: &Flags, directory: &Path) -> Vec<PathBuf> {
    let words = flags.arguments.iter().chain(&flags.environment).map(|word| word.as_bytes());
    let parts = words.clone().flat_map(|word| word.split(|byte| b"=: ".contains(byte)));
    let words = words.chain(parts).filter(|word| word.contains(&b'/'));
    let paths = words.map(|word| directory.join(OsStr::from_bytes(word)));
    let paths: BTreeSet<_> = paths.filter(|path| path.is_file() || path.is_dir()).collect();
    paths.into_iter().collect()
}

/// Brings back the working folder and the named paths, where the node's own folders hide them. A
/// named path comes with all of the outermost folder around it, which may hold its libraries.
fn kept_paths(directory: &Path, named: &[PathBuf]) -> Vec<HostPath> {
    let outermost = |path: &Path| {
        let hidden = HIDDEN_FOLDERS.iter().find(|hidden| path.starts_with(hidden))?;
        let name = path.strip_prefix(hidden).ok()?.iter().next().filter(|&name| name != "..")?;
        Some(Path::new(hidden).join(name))
    };
    // A link may lead into a hidden folder, or out of one.
    let resolved = named.iter().filter_map(|path| path.canonicalize().ok());
    let is_hidden = HIDDEN_FOLDERS.iter().any(|hidden| directory.starts_with(hidden));
    let is_near = |path: &PathBuf| is_hidden && path.starts_with(directory);
    let paths = named.iter().cloned().chain(resolved).filter(|path| !is_near(path));
    let mut targets: BTreeSet<_> = paths.filter_map(|path| outermost(&path)).collect();
    if is_hidden && !targets.iter().any(|target| directory.starts_with(target)) {
        targets.insert(directory.into());
    }
    targets.into_iter().map(|path| HostPath::new(path.into_os_string().into_vec())).collect()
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
