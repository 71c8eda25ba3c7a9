//! What the keys of a compose file mean.

mod checks;
mod dependencies;
mod environment;
mod extension;
mod faults;
mod health;
mod keys;
mod names;
mod service;
mod volumes;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use crate::{
    Loaded, Project, ProjectError,
    error::Result,
    files,
    limits::SERVICES_MAX,
    syntax::{interpolate::interpolate, node::Node, yaml},
    warnings::Warnings,
};

const NAME_VARIABLE: &str = "COMPOSE_PROJECT_NAME";

/// What reading one part of a project needs to know of the rest.
#[derive(Default)]
pub struct Context {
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

impl Context {
    pub fn new(folder: &Path, variables: &BTreeMap<String, String>) -> Result<Self> {
        // The parent of a bare file name is empty.
        let folder = (Path::new(".").join(folder).canonicalize())
            .map_err(|cause| ProjectError::Read { path: folder.into(), cause })?;
        Ok(Self { folder, variables: variables.clone(), ..Self::default() })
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

pub fn read(text: &str, file: &str, mut context: Context) -> Result<Loaded> {
    let text = files::clean(file, text)?;
    // Values may use the project's name, so it takes a pass of its own.
    let name = project_name(&yaml::parse(&text, file, &mut |text| Ok(text.into()))?, &mut context)?;
    context.variables.insert(NAME_VARIABLE.into(), name.clone());
    let root = yaml::parse(&text, file, &mut |text| context.interpolate(text))?;

    let fields = keys::TOP.read(&root, &mut context)?;
    if let Some(node) = fields.get("volumes") {
        volumes::declare(node, &mut context)?;
    }
    let services = fields.require("services")?;
    let entries = services.entries()?;
    if entries.is_empty() {
        return Err(services.error("there must be at least one service"));
    }
    if let Some(extra) = entries.get(SERVICES_MAX) {
        return Err(extra.error(format_args!("this passes the limit of {SERVICES_MAX} services")));
    }
    let drafts = entries.iter().map(|entry| service::read(entry, &mut context));
    let services = dependencies::resolve(drafts.collect::<Result<_>>()?, &mut context)?;
    let mut project = Project::new(name, services);
    if let Some(node) = fields.get("x-elsewhen") {
        extension::read_project(node, &mut project, &mut context)?;
    }
    Ok(Loaded { project, warnings: context.warnings.finish() })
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
