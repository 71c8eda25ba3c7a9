//! What one command costs, as GNU time reports it.

use std::path::Path;
use std::process::{Command, Output};

use tempfile::NamedTempFile;

use crate::Result;

/// Each time is the median of this many runs.
pub const RUNS: usize = 3;

/// The figures cover the command and every descendant that it waited for.
pub struct Measured {
    pub output: Output,
    /// User and system time.
    pub processor_seconds: f64,
    /// The peak resident memory of the largest process.
    pub peak_megabytes: f64,
}

/// Runs a command in a folder, and requires one of the given exit codes.
pub fn measure(folder: &Path, command: &[&str], codes: &[i32]) -> Result<Measured> {
    const HINT: &str = "scripts/install-tools installs what the benchmark needs";
    let figures = NamedTempFile::new()?;
    let mut time = Command::new("time");
    time.args(["--quiet", "--format=%U %S %M", "--output"]).arg(figures.path());
    let output = time.args(command).current_dir(folder).output();
    let output = output.map_err(|error| format!("cannot run GNU time: {error}; {HINT}"))?;
    if !output.status.code().is_some_and(|code| codes.contains(&code)) {
        let (command, stderr) = (command.join(" "), String::from_utf8_lossy(&output.stderr));
        let hint = if output.status.code() == Some(127) { HINT } else { "" };
        return Err(format!("`{command}` ended with {}:\n{stderr}{hint}", output.status).into());
    }
    let figures = std::fs::read_to_string(figures.path())?;
    let [user, system, kibibytes] = figures.split_whitespace().collect::<Vec<_>>()[..] else {
        return Err(format!("GNU time printed {figures:?}").into());
    };
    Ok(Measured {
        output,
        processor_seconds: user.parse::<f64>()? + system.parse::<f64>()?,
        peak_megabytes: kibibytes.parse::<f64>()? * 1024.0 / 1e6,
    })
}
