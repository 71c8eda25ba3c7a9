//! All printing. Guests, projects and findings supply text, and none of it may drive the terminal.

use std::ffi::OsStr;
use std::fmt::Display;
use std::io::{self, ErrorKind, Write};
use std::sync::OnceLock;

use crate::error::Error;

/// The first failure to write a result. The work goes on, so that the exit status is still right.
static OUTPUT_ERROR: OnceLock<io::Error> = OnceLock::new();

/// Prints one line of the result, on standard output.
pub fn say(line: impl Display) {
    if OUTPUT_ERROR.get().is_none()
        && let Err(error) = io::stdout().write_all(printable_line(line).as_bytes())
    {
        OUTPUT_ERROR.get_or_init(|| error);
    }
}

/// Prints one line on standard error.
pub fn note(line: impl Display) {
    // With standard error gone there is nobody left to tell.
    let _ = io::stderr().write_all(printable_line(line).as_bytes());
}

pub fn warn(message: impl Display) {
    complain("warning", message);
}

/// Further lines are indented, so that quoted text cannot pass for another message.
pub fn complain(label: &str, message: impl Display) {
    for (index, line) in message.to_string().lines().enumerate() {
        note(if index == 0 { format!("{label}: {line}") } else { format!("  {line}") });
    }
}

/// A reader that has seen enough and closed the pipe is no error. A full disk is.
pub fn finish() -> Result<(), Error> {
    match OUTPUT_ERROR.get().filter(|error| error.kind() != ErrorKind::BrokenPipe) {
        Some(error) => Err(Error::Internal(format!("cannot write standard output: {error}"))),
        None => Ok(()),
    }
}

/// Simulated time, cut to whole microseconds.
pub fn time(ns: u64) -> String {
    format!("{}.{:06}s", ns / 1_000_000_000, ns % 1_000_000_000 / 1_000)
}

/// A command for the user to paste, which starts this program the way they did.
pub fn command(arguments: &[&dyn AsRef<OsStr>]) -> String {
    let program = std::env::args_os().next().unwrap_or_else(|| "elsewhen".into());
    command_of(&program, arguments)
}

pub fn command_of(program: &OsStr, arguments: &[&dyn AsRef<OsStr>]) -> String {
    let words = [program].into_iter().chain(arguments.iter().map(AsRef::as_ref));
    let words: Vec<_> = words.map(OsStr::to_string_lossy).collect();
    shlex::try_join(words.iter().map(AsRef::as_ref)).expect("arguments and paths hold no NUL")
}

/// A number and its noun, such as `1 timeline` or `2 timelines`.
pub fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

fn printable_line(text: impl Display) -> String {
    printable(text) + "\n"
}

/// Escapes each character that a terminal would act on, or that XML forbids.
pub fn printable(text: impl Display) -> String {
    let mut line = String::new();
    for character in text.to_string().chars() {
        let reorders_text = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        let is_no_character = matches!(character, '\u{fffe}' | '\u{ffff}');
        if reorders_text || is_no_character || character.is_control() && character != '\t' {
            line.extend(character.escape_default());
        } else {
            line.push(character);
        }
    }
    line
}
