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
mod date;
mod error;
mod files;
mod harness;
mod image;
mod known;
mod limits;
mod model;
mod role;
mod script;
mod settings_file;
mod syntax;
mod warnings;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub use date::Date;
pub use error::ProjectError;
pub use harness::{CommandKind, Harness, TEMPLATES_FOLDER, TestCommand};
pub use image::{Build, Fetch, FoundImage, ImageDefaults, ImageHealthcheck, WantedImage};
pub use known::KnownFailure;
pub use model::{
    Attachment, Condition, Dependency, Healthcheck, Hook, Image, Loaded, Project, Ready, Restart,
    Service, Source, Volume,
};
pub use role::{Lifetime, Observed, Role};
pub use script::{COMMAND_NS_MAX, Expected, ScriptStep, StepAction};
pub use settings_file::read_settings;

use compose::Context;

/// What a user can choose outside the compose file.
#[derive(Clone, Copy, Default)]
pub struct Choices<'a> {
    /// Further compose files, each merged over those before it.
    pub files: &'a [PathBuf],
    pub profiles: &'a [String],
    /// The name of an image or a service, and the source to use for it.
    pub swaps: &'a [(String, String)],
    /// Without, only `image: host` can be read.
    pub fetch: Option<Fetch<'a>>,
}

/// Reads the compose file at `path`, or the one in the folder `path` and its override file.
///
/// `variables` fills in `${NAME}`. A `.env` beside the file supplies the names that it lacks.
pub fn load(path: &Path, variables: &BTreeMap<String, String>) -> Result<Loaded, ProjectError> {
    load_with(path, variables, Choices::default())
}

pub fn load_with(
    path: &Path,
    variables: &BTreeMap<String, String>,
    choices: Choices,
) -> Result<Loaded, ProjectError> {
    let (found, passed_over) = files::locate(path)?;
    let read = |file: &PathBuf| Ok((file.display().to_string(), files::read_text(file)?));
    let texts =
        found.iter().chain(choices.files).map(read).collect::<Result<Vec<_>, ProjectError>>()?;
    let mut context = Context::new(found[0].parent().unwrap_or(path), variables, choices)?;
    for other in passed_over {
        context.warnings.add(format!(
            "{} is ignored, in favour of {}",
            other.display(),
            texts[0].0
        ));
    }
    context.read_default_variables()?;
    compose::read(&texts, context)
}

/// Reads a compose file's text. Messages call it `name`, and relative paths start at `folder`.
/// No `.env` is read.
pub fn parse(
    text: &str,
    name: &str,
    folder: &Path,
    variables: &BTreeMap<String, String>,
) -> Result<Loaded, ProjectError> {
    compose::read(
        &[(name.into(), text.into())],
        Context::new(folder, variables, Choices::default())?,
    )
}

/// Reads one entry of a `schedule` for this project. The error has no place.
pub fn parse_scheduled(
    entry: &str,
    project: &Project,
) -> Result<elsewhen_faults::Scheduled, String> {
    let node = syntax::yaml::parse(entry, "", &mut |text| Ok(text.into()));
    node.and_then(|node| compose::faults::scheduled(&node, &project.planner())).map_err(|error| {
        match error {
            ProjectError::Invalid { cause, .. } => cause,
            other => other.to_string(),
        }
    })
}
