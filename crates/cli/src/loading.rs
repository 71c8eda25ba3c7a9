//! From a compose file to a project whose images are in the cache.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use elsewhen_inputs::Cache;
use elsewhen_project::{Choices, Loaded, Project, Source};

use crate::date::{DateFlag, Start};
use crate::error::Error;
use crate::terminal;

#[derive(Clone, clap::Args)]
pub struct ProjectChoices {
    /// Merge another compose file over the project's
    #[arg(short = 'f', long = "file", value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// Take variables from this file, in place of .env
    #[arg(long = "env-file", value_name = "FILE")]
    env_files: Vec<PathBuf>,
    /// The project's name, which its containers and networks are named after
    #[arg(short = 'p', long = "project-name", value_name = "NAME")]
    project_name: Option<String>,
    /// Also run the services of this profile
    #[arg(long = "profile", value_name = "NAME")]
    profiles: Vec<String>,
    /// Use another source for the image or the service of this name
    #[arg(long = "image", value_name = "NAME=SOURCE", value_parser = swap)]
    swaps: Vec<(String, String)>,
    #[command(flatten)]
    pub date: DateFlag,
}

fn swap(text: &str) -> Result<(String, String), &'static str> {
    let parts =
        text.split_once('=').filter(|(name, source)| !name.is_empty() && !source.is_empty());
    parts
        .map(|(name, source)| (name.into(), source.into()))
        .ok_or("write a name, then `=`, then a source")
}

impl ProjectChoices {
    pub fn load(&self, path: &Path) -> Result<Loaded, Error> {
        Ok(self.load_with(path, Vec::new())?.0)
    }

    /// `more` variables win over the environment's. The project gets the start's date.
    pub fn load_with(
        &self,
        path: &Path,
        more: Vec<(String, String)>,
    ) -> Result<(Loaded, Start), Error> {
        let variables = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        let Self { files, env_files, project_name, profiles, swaps, date } = self;
        let fetch = |wanted: &_| {
            elsewhen_images::fetch(wanted, &Cache::of_user(), &|line| terminal::note(line))
        };
        let name = project_name.as_deref();
        let choices = Choices { files, env_files, name, profiles, swaps, fetch: Some(&fetch) };
        let mut loaded =
            elsewhen_project::load_with(path, &variables.chain(more).collect(), choices)
                .map_err(|error| Error::Input(error.to_string()))?;
        let surveyed = elsewhen_world::survey(&mut loaded);
        loaded.warnings.iter().for_each(terminal::warn);
        surveyed?;
        let start = date.choose(loaded.project.date, host_places(&loaded.project))?;
        loaded.project.date = Some(start.date);
        Ok((loaded, start))
    }
}

/// What its services mount, and what those that see the host's files name.
fn host_places(project: &Project) -> Vec<PathBuf> {
    let mut places = BTreeSet::new();
    for service in &project.services {
        places.extend(service.volumes.iter().filter_map(|volume| match &volume.source {
            Source::Host(path) => Some(PathBuf::from(path)),
            _ => None,
        }));
        if service.image.is_none() {
            let words = service.argv.iter().chain(service.environment.values());
            let words = words.chain(&service.working_dir).flat_map(|it| it.split([' ', '=']));
            places.extend(words.filter(|it| it.starts_with('/')).map(PathBuf::from));
        }
    }
    places.into_iter().collect()
}
