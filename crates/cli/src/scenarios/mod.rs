//! What `test` and `xds` share: their feature files, and the ways in which results are written.

pub mod cases;
mod results;
pub mod rules;

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use elsewhen_scenarios::{FILE_BYTES_MAX, Filter, Scenario};

use crate::error::Error;
pub use results::{Played, Stop, Stopped};

#[derive(clap::Args)]
pub struct Features {
    /// Feature files, or folders of them
    #[arg(value_name = "FEATURE")]
    pub paths: Vec<PathBuf>,
    /// Run only the scenarios that fit, such as '@quick and not @disk'
    #[arg(short = 't', long, value_name = "EXPRESSION")]
    tags: Option<Filter>,
    /// Also write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Also write the results as cucumber JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// List the steps that scenarios can use
    #[arg(long)]
    pub steps: bool,
}

impl Features {
    /// `built_in` holds the names and texts that stand in if no path was given.
    pub fn read(&self, built_in: &[(&str, &str)]) -> Result<Vec<Scenario>, Error> {
        let mut scenarios = Vec::new();
        for (name, text) in built_in.iter().filter(|_| self.paths.is_empty()) {
            scenarios.extend(elsewhen_scenarios::read(name, text).map_err(Error::Internal)?);
        }
        for path in &self.paths {
            let refuse = |path: &Path, cause| Error::Input(format!("{}: {cause}", path.display()));
            for file in files_in(path).map_err(|cause| refuse(path, cause))? {
                let text = read_text(&file).map_err(|cause| refuse(&file, cause))?;
                scenarios.extend(
                    elsewhen_scenarios::read(&file.to_string_lossy(), &text)
                        .map_err(Error::Input)?,
                );
            }
        }
        if scenarios.is_empty() {
            return Err(Error::Input("name a .feature file, or a folder that has one".into()));
        }
        scenarios.retain(|it| self.tags.as_ref().is_none_or(|tags| tags.admits(it)));
        for path in self.junit.iter().chain(&self.json) {
            crate::summary::require_place_for("results in", path)?;
        }
        Some(scenarios)
            .filter(|all| !all.is_empty())
            .ok_or(Error::Input("no scenario fits --tags".into()))
    }
}

fn files_in(path: &Path) -> io::Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let mut files =
        fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    files.retain(|file| file.extension().is_some_and(|it| it == "feature"));
    files.sort();
    Ok(files)
}

pub fn read_text(path: &Path) -> io::Result<String> {
    let text = io::read_to_string(File::open(path)?.take(FILE_BYTES_MAX as u64 + 1))?;
    match text.len() > FILE_BYTES_MAX {
        true => {
            Err(io::Error::other(format!("such a file is at most {} MiB", FILE_BYTES_MAX >> 20)))
        }
        false => Ok(text.trim_start_matches('\u{feff}').into()),
    }
}
