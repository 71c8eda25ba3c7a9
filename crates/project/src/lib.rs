//! Reads a compose file into a [`Project`]: the nodes to simulate, with nothing left to look up.
//!
//! ```
//! let text = "services: {db: {image: host, command: 'sleep ${NAP:-5}'}}";
//! let loaded = elsewhen_project::parse(text, "demo", "/".as_ref(), &Default::default())?;
//! assert_eq!(loaded.project.services[0].argv, ["sleep", "5"]);
//! # Ok::<(), elsewhen_project::ProjectError>(())
//! ```
//!
//! `syntax` turns text into values that know their place, and `compose` gives them meaning.

#![allow(clippy::disallowed_methods, reason = "the project is read before any timeline starts")]

mod compose;
mod error;
mod files;
mod limits;
mod model;
mod syntax;
mod warnings;

use std::{collections::BTreeMap, path::Path};

pub use error::ProjectError;
pub use model::{
    Condition, Dependency, Healthcheck, Loaded, Project, Ready, Restart, Service, Source, Volume,
};

use compose::Context;

/// Reads the compose file at `path`, or the one in the folder `path`.
///
/// `variables` fills in `${NAME}`. A `.env` beside the file supplies the names that it lacks.
pub fn load(path: &Path, variables: &BTreeMap<String, String>) -> Result<Loaded, ProjectError> {
    let (file, passed_over) = files::locate(path)?;
    let text = files::read_text(&file)?;
    let mut context = Context::new(file.parent().unwrap_or(path), variables)?;
    for other in passed_over {
        context.warnings.add(format!("{} is ignored: only one file is read", other.display()));
    }
    context.read_default_variables()?;
    compose::read(&text, &file.display().to_string(), context)
}

/// Reads a compose file's text. Messages call it `name`, and relative paths start at `folder`.
/// No `.env` is read.
pub fn parse(
    text: &str,
    name: &str,
    folder: &Path,
    variables: &BTreeMap<String, String>,
) -> Result<Loaded, ProjectError> {
    compose::read(text, name, Context::new(folder, variables)?)
}
