//! A command or a shell on a node, joined to the user's terminal or pipes.

use std::io::{self, IsTerminal, Write};

use elsewhen_project::Hook;
use elsewhen_world::{NodeId, Patience, Pipes, ShellCommand, Simulation};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::termios::{self, OptionalActions, Termios};

use crate::error::Error;
use crate::terminal::{note, printable, warn};
use crate::verdicts;

/// The terminal is served after each.
const SLICE_NS: u64 = 5_000_000;
const SHELLS: [&str; 3] = ["/bin/bash", "/bin/sh", "/bin/busybox"];
const HUNG_UP: u8 = 128 + 1;

pub struct Streams(io::Stdin, io::Stdout, io::Stderr);

impl Streams {
    pub fn standard() -> Self {
        Self(io::stdin(), io::stdout(), io::stderr())
    }
}

/// Returns the command's exit status. An empty command is a shell.
pub fn run<'a>(
    simulation: &mut Simulation<'a>,
    node: NodeId,
    command: &[String],
    allows_faults: bool,
    Streams(input, output, error): &'a mut Streams,
) -> Result<u8, Error> {
    simulation.require_up(node)?;
    let argv = if command.is_empty() { shell(simulation, node)? } else { command.to_vec() };
    let (mut hook, earlier) = (Hook { argv, ..Hook::default() }, simulation.outcome());
    let is_on_terminal = input.is_terminal() && output.is_terminal();
    if is_on_terminal {
        hook.environment.insert("TERM".into(), "xterm".into());
        note("Simulated time stands still while it waits for you.");
    }
    let pipes = (!is_on_terminal).then_some(Pipes { input, output, error });
    simulation.start_shell(ShellCommand { node, command: hook, pipes, allows_faults })?;
    let status = match is_on_terminal {
        true => relay_terminal(simulation)?,
        false => std::iter::repeat_with(|| simulation.continue_shell(SLICE_NS))
            .find_map(Result::transpose)
            .expect("it repeats")?,
    };
    let outcome = simulation.outcome();
    outcome.warnings[earlier.warnings.len()..].iter().for_each(warn);
    verdicts::warn_of_unsupported(&(&outcome.unsupported - &earlier.unsupported));
    Ok(status)
}

/// Shows a line of the service's own on standard error, so that the command's output stays clean.
pub fn show_beside(service: &str, text: &str) {
    // A terminal in raw mode does not return to the margin by itself.
    let ending = if io::stderr().is_terminal() { "\r\n" } else { "\n" };
    _ = write!(io::stderr(), "{service} | {}{ending}", printable(text));
}

fn shell(simulation: &mut Simulation, node: NodeId) -> Result<Vec<String>, Error> {
    let mut browser = simulation.kernel().browse(node);
    let found = SHELLS.into_iter().find(|path| matches!(browser.find(path), Ok(Some(_))));
    let path = found.ok_or(Error::Input(
        "the node has no shell; give a command after `--`, or use --copy".into(),
    ))?;
    Ok([path]
        .into_iter()
        .chain(path.ends_with("busybox").then_some("sh"))
        .map(String::from)
        .collect())
}

fn relay_terminal(simulation: &mut Simulation) -> Result<u8, Error> {
    let lost = |cause: io::Error| Error::Internal(format!("cannot use the terminal: {cause}"));
    let (_raw, mut keys, mut status) = (RawMode::enter().map_err(lost)?, Vec::new(), None);
    loop {
        let size = termios::tcgetwinsize(io::stdout()).map_err(|cause| lost(cause.into()))?;
        let screen = simulation.kernel().use_console(&mut keys, [size.ws_row, size.ws_col]);
        io::stdout().write_all(&screen.output).and_then(|()| io::stdout().flush()).map_err(lost)?;
        if let Some(status) = status {
            return Ok(status);
        }
        if !read_keys(screen.patience, &mut keys).map_err(lost)? {
            return Ok(HUNG_UP);
        }
        if keys.is_empty() || screen.patience == Patience::None {
            status = simulation.continue_shell(SLICE_NS)?;
        }
    }
}

/// Says whether the terminal is still there. A program that waits for a time does so in real time.
fn read_keys(patience: Patience, keys: &mut Vec<u8>) -> io::Result<bool> {
    let timeout = match patience {
        Patience::None => Some(Timespec::default()),
        Patience::Limited => Some(Timespec { tv_sec: 0, tv_nsec: SLICE_NS as i64 }),
        Patience::Endless => None,
    };
    if poll(&mut [PollFd::new(&io::stdin(), PollFlags::IN)], timeout.as_ref())? == 0 {
        return Ok(true);
    }
    let mut buffer = [0; 4096];
    let count = rustix::io::read(io::stdin(), &mut buffer)?;
    keys.extend(&buffer[..count]);
    Ok(count > 0)
}

/// Every key goes to the guest's terminal, Ctrl-C too, until this is dropped.
struct RawMode(Termios);

impl RawMode {
    fn enter() -> io::Result<Self> {
        let usual = termios::tcgetattr(io::stdin())?;
        let mut raw = usual.clone();
        raw.make_raw();
        termios::tcsetattr(io::stdin(), OptionalActions::Now, &raw)?;
        Ok(Self(usual))
    }
}

impl Drop for RawMode {
    fn drop(&mut self) {
        // It fails only if the terminal has gone.
        let _ = termios::tcsetattr(io::stdin(), OptionalActions::Now, &self.0);
    }
}
