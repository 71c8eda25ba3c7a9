//! Flags that several commands share.

use std::path::{Path, PathBuf};
use std::time::Duration;

use elsewhen_faults::Mix;
use elsewhen_project::Project;

use crate::error::Error;
use crate::terminal;

const DURATION_MAX: Duration = Duration::from_secs(365 * 24 * 3600);

/// What to simulate.
#[derive(clap::Args)]
pub struct Subject {
    /// A compose file, or its folder
    project: PathBuf,
    /// Simulated time in a timeline
    #[arg(long = "duration", value_name = "TIME", default_value = "60s", value_parser = nanoseconds)]
    pub duration_ns: u64,
    /// Fault names with commas between them, or `none` [default: the project's]
    #[arg(long, value_name = "LIST", value_parser = Mix::parse_list)]
    faults: Option<Mix>,
}

impl Subject {
    pub fn load(&self) -> Result<Project, Error> {
        let mut project = load_project(&self.project)?;
        project.faults = self.faults.clone().unwrap_or(project.faults);
        Ok(project)
    }
}

pub fn load_project(path: &Path) -> Result<Project, Error> {
    let variables = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    let loaded = elsewhen_project::load(path, &variables.collect())?;
    loaded.warnings.iter().for_each(terminal::warn);
    Ok(loaded.project)
}

pub fn duration(text: &str) -> Result<Duration, String> {
    match humantime::parse_duration(text) {
        Ok(Duration::ZERO) => Err("it must be longer than zero".into()),
        Ok(duration) if duration > DURATION_MAX => Err("the limit is 365 days".into()),
        Ok(duration) => Ok(duration),
        Err(cause) => Err(format!("{cause} (write a time such as 500ms, 60s or 1m30s)")),
    }
}

fn nanoseconds(text: &str) -> Result<u64, String> {
    Ok(duration(text)?.as_nanos() as u64)
}
