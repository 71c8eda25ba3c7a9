//! What the keys of a compose file mean.

mod checks;
mod dependencies;
mod environment;
mod extension;
pub mod faults;
mod health;
mod image;
mod keys;
mod merge;
mod names;
mod networks;
mod resources;
mod service;
mod volumes;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use crate::{
    Choices, FoundImage, Loaded, Project, ProjectError, WantedImage,
    error::Result,
    files,
    limits::SERVICES_MAX,
    syntax::{
        interpolate::interpolate,
        node::{Entry, Node},
        yaml,
    },
    warnings::Warnings,
};

const NAME_VARIABLE: &str = "COMPOSE_PROJECT_NAME";

/// What reading one part of a project needs to know of the rest.
#[derive(Default)]
pub struct Context<'a> {
    choices: Choices<'a>,
    images: BTreeMap<WantedImage, FoundImage>,
    used_swaps: BTreeSet<String>,
    /// The services of profiles that were not chosen.
    left_out: BTreeSet<String>,
    pub warnings: Warnings,
    /// Where relative paths start. Canonical.
    folder: PathBuf,
    variables: BTreeMap<String, String>,
    /// The service being read, for warnings.
    service: Option<String>,
    declared_volumes: BTreeSet<String>,
    /// Each name that resolves, in lower case, and its service.
    host_names: BTreeMap<String, String>,
    environment_bytes: usize,
}

impl<'a> Context<'a> {
    pub fn new(
        folder: &Path,
        variables: &BTreeMap<String, String>,
        choices: Choices<'a>,
    ) -> Result<Self> {
        // The parent of a bare file name is empty.
        let folder = (Path::new(".").join(folder).canonicalize())
            .map_err(|cause| ProjectError::Read { path: folder.into(), cause })?;
        Ok(Self { folder, variables: variables.clone(), choices, ..Self::default() })
    }

    fn warn(&mut self, message: String) {
        match &self.service {
            Some(service) => self.warnings.add_for(service, message),
            None => self.warnings.add(message),
        }
    }

    fn interpolate(&mut self, text: &str) -> Result<String, String> {
        let lookup = |name: &str| self.variables.get(name).map(String::as_str);
        interpolate(text, &lookup, &mut self.warnings).map_err(|error| error.to_string())
    }

    /// Where a path that the file gives lies on the host.
    fn host_path(&self, written: &str, node: &Node) -> Result<PathBuf> {
        let Ok(in_home) = Path::new(written).strip_prefix("~") else {
            return Ok(self.folder.join(written).components().collect());
        };
        let home = self.variables.get("HOME").ok_or_else(|| node.error("`~` needs HOME set"))?;
        Ok(self.folder.join(home).join(in_home))
    }
}

/// The files as one, with `rewrite` applied to every value.
fn parse_all(texts: &[(String, String)], rewrite: yaml::Rewrite) -> Result<Node> {
    let mut merged = None;
    for (file, text) in texts {
        let root = yaml::parse(&files::clean(file, text)?, file, &mut *rewrite)?;
        merged = Some(merged.map_or(root.clone(), |base| merge::merge(&base, &root)));
    }
    Ok(merged.expect("there is a file"))
}

/// Each of `texts` comes after its file's name.
pub fn read(texts: &[(String, String)], mut context: Context) -> Result<Loaded> {
    // Values may use the project's name, so it takes a pass of its own.
    let name = project_name(&parse_all(texts, &mut |text| Ok(text.into()))?, &mut context)?;
    context.variables.insert(NAME_VARIABLE.into(), name.clone());
    let root = parse_all(texts, &mut |text| context.interpolate(text))?;

    let fields = keys::TOP.read(&root, &mut context)?;
    if let Some(node) = fields.get("volumes") {
        volumes::declare(node, &mut context)?;
    }
    let networks = networks::declare(fields.get("networks"), &mut context)?;
    let entries = chosen_services(fields.require("services")?, &mut context)?;
    let drafts = entries.iter().map(|entry| service::read(entry, &mut context));
    let mut drafts = drafts.collect::<Result<Vec<_>>>()?;
    context.service = None;
    if let Some((name, _)) =
        context.choices.swaps.iter().find(|(name, _)| !context.used_swaps.contains(name))
    {
        return Err(ProjectError::IdleSwap(name.clone()));
    }
    networks.attach(&mut drafts)?;
    let mut project = Project::new(name, dependencies::resolve(drafts, &mut context)?);
    let sets_ready = match fields.get("x-elsewhen") {
        Some(node) => extension::read_project(node, &mut project, &mut context)?,
        None => false,
    };
    Ok(Loaded { project, warnings: context.warnings.finish(), sets_ready })
}

/// Gives the services that have no profile, or one that was chosen.
fn chosen_services(services: &Node, context: &mut Context) -> Result<Vec<Entry>> {
    let chosen: Vec<_> = match context.variables.get("COMPOSE_PROFILES") {
        Some(list) if context.choices.profiles.is_empty() => {
            list.split(',').map(|it| it.trim().to_owned()).collect()
        }
        _ => context.choices.profiles.to_vec(),
    };
    let (mut entries, mut known) = (Vec::new(), BTreeSet::from(["*".to_owned(), String::new()]));
    for entry in services.entries()? {
        let profiles = entry
            .node
            .entries()?
            .into_iter()
            .find(|it| &*it.key == "profiles" && !it.node.is_null());
        let profiles = profiles.map_or(Ok(Vec::new()), |it| it.node.texts())?;
        match profiles.is_empty() || chosen.iter().any(|it| it == "*" || profiles.contains(it)) {
            true => entries.push(entry),
            false => _ = context.left_out.insert(entry.key.to_string()),
        }
        known.extend(profiles);
    }
    for profile in chosen.iter().filter(|profile| !known.contains(*profile)) {
        context.warn(format!("no service has the profile `{profile}`"));
    }
    if entries.is_empty() {
        let hint = if context.left_out.is_empty() { "" } else { "; choose a --profile" };
        return Err(services.error(format_args!("there must be at least one service{hint}")));
    }
    if let Some(extra) = entries.get(SERVICES_MAX) {
        return Err(extra.error(format_args!("this passes the limit of {SERVICES_MAX} services")));
    }
    Ok(entries)
}

fn project_name(root: &Node, context: &mut Context) -> Result<String> {
    let entry = root.entries()?.into_iter().find(|e| &*e.key == "name" && !e.node.is_null());
    let written = match entry.map(|entry| entry.node) {
        Some(node) => Some(context.interpolate(node.text()?).map_err(|cause| node.error(cause))?),
        None => None,
    };
    if let Some(name) = written.as_ref().filter(|n| names::for_project(n) != n.to_lowercase()) {
        context.warn(format!("the name `{name}` is cut down to a-z, 0-9 and inner `_` and `-`"));
    }
    let folder = context.folder.file_name().map(|name| name.to_string_lossy().into_owned());
    let candidates = [context.variables.get(NAME_VARIABLE).cloned(), written, folder];
    let mut names = candidates.into_iter().flatten().map(|name| names::for_project(&name));
    Ok(names.find(|name| !name.is_empty()).unwrap_or_else(|| "project".into()))
}
