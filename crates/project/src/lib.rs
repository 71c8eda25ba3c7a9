//! Reads a compose file into a [`Project`]: the nodes to simulate, with nothing left to look up.
//!
//! ```
//! let text = "services: {db: {image: host, command: 'sleep ${NAP:-5}'}}";
//! let loaded = elsewhen_project::parse(text, "demo", "/".as_ref(), &Default::default())?;
//! assert_eq!(loaded.project.services[0].argv, ["sleep", "5"]);
//! # Ok::<(), elsewhen_project::ProjectError>(())
//! ```
//!
//! `syntax` turns text into values that know their place, and `assembly` merges the files into one
//! tree. `compose` gives that its meaning, with the table in `keys`.

#![allow(clippy::disallowed_methods, reason = "the project is read before any timeline starts")]

mod assembly;
mod compose;
mod container;
mod date;
mod error;
mod files;
mod harness;
mod image;
mod keys;
mod known;
mod limits;
mod model;
mod role;
mod script;
mod settings_file;
mod syntax;
mod variables;
mod vary;
mod warnings;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub use compose::SYSCTLS;
pub use container::{
    DEFAULT_CAPABILITIES, InjectedFile, NameSettings, Namespaces, NetworkMode, ProcessSettings,
    Source, Tmpfs, Volume,
};
pub use date::Date;
pub use error::ProjectError;
pub use harness::{CommandKind, Harness, TEMPLATES_FOLDER, TestCommand};
pub use image::{Build, Fetch, FoundImage, ImageDefaults, ImageHealthcheck, WantedImage};
pub use keys::{SECTIONS, Section, Support};
pub use known::KnownFailure;
pub use model::{
    Attachment, Condition, Dependency, Healthcheck, Hook, Image, Loaded, Project, Ready, Restart,
    Service,
};
pub use role::{Lifetime, Observed, Outages, Role, Suite};
pub use script::{COMMAND_NS_MAX, Expected, ScriptStep, StepAction};
pub use settings_file::read_settings;
pub use vary::Varied;

use compose::Context;
use variables::Variables;

/// What a user can choose outside the compose file.
#[derive(Clone, Copy, Default)]
pub struct Choices<'a> {
    /// Further compose files, each merged over those before it.
    pub files: &'a [PathBuf],
    /// They replace `.env`.
    pub env_files: &'a [PathBuf],
    pub name: Option<&'a str>,
    pub profiles: &'a [String],
    /// The name of an image or a service, and the source to use for it.
    pub swaps: &'a [(String, String)],
    /// Without, only `image: host` can be read.
    pub fetch: Option<Fetch<'a>>,
}

/// Reads the compose file at `path`, or those that Compose would choose in the folder `path`.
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
    let mut context = Context::new(variables, choices);
    let listed = split_paths(variables, "COMPOSE_ENV_FILES", ",");
    let named = if choices.env_files.is_empty() { &listed } else { choices.env_files };
    let uses_default = named.is_empty()
        && variables.get("COMPOSE_DISABLE_ENV_FILE").is_none_or(|it| it != "1" && it != "true");
    let default_in = |folder| if uses_default { variables::default_file(folder) } else { vec![] };
    context.read_variables(named)?;

    let mut paths = vec![path.to_path_buf()];
    if path.is_dir() {
        // These may name the compose files.
        context.read_variables(&default_in(path))?;
        let separator = context.variables.get("COMPOSE_PATH_SEPARATOR").filter(|it| !it.is_empty());
        let listed =
            split_paths(&context.variables, "COMPOSE_FILE", separator.map_or(":", |it| it));
        paths = match listed.is_empty() {
            true => files::locate(path, &mut context.warnings)?,
            false => listed.iter().map(|file| path.join(file)).collect(),
        };
    }
    let texts = paths.iter().chain(choices.files).map(|path| files::read(path));
    let texts = texts.collect::<Result<Vec<_>, _>>()?;
    let folder = paths[0].parent().unwrap_or(path);
    context.read_variables(&default_in(folder))?;
    compose::read(&texts, folder, context)
}

fn split_paths(variables: &Variables, name: &str, separator: &str) -> Vec<PathBuf> {
    let parts = variables.get(name).into_iter().flat_map(|list| list.split(separator));
    parts.filter(|part| !part.is_empty()).map(PathBuf::from).collect()
}

/// Reads a compose file's text. Messages call it `name`, and relative paths start at `folder`.
/// No `.env` is read.
pub fn parse(
    text: &str,
    name: &str,
    folder: &Path,
    variables: &BTreeMap<String, String>,
) -> Result<Loaded, ProjectError> {
    let texts = [(name.into(), files::clean(name, text)?)];
    compose::read(&texts, folder, Context::new(variables, Choices::default()))
}

/// Reads one entry of a `schedule` for this project. The error has no place.
pub fn parse_scheduled(
    entry: &str,
    project: &Project,
) -> Result<elsewhen_faults::Scheduled, String> {
    let cause = |error| match error {
        ProjectError::Invalid { cause, .. } => cause,
        other => other.to_string(),
    };
    let node = syntax::yaml::parse(entry, "").map_err(cause)?.ok_or("the entry is empty")?;
    compose::faults::scheduled(&node, &project.planner()).map_err(cause)
}
