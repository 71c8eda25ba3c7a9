//! `environment`, `env_file` and `.env`.

use std::{collections::BTreeMap, io::ErrorKind, path::Path};

use super::{
    Context,
    keys::{self, Fields},
};
use crate::{
    ProjectError,
    error::{Place, Result},
    files,
    limits::EXPANDED_BYTES_MAX,
    syntax::{
        env_file,
        interpolate::interpolate,
        node::{Node, Value},
    },
};

type Environment = BTreeMap<String, String>;

/// `inherited` is the image's, and yields to the rest.
pub fn read(fields: &Fields, inherited: &[String], context: &mut Context) -> Result<Environment> {
    let mut environment = Environment::new();
    if let Some(node) = fields.get("env_file") {
        let items = match node.value {
            Value::Text(_) => vec![node.clone()],
            Value::List(_) => node.items()?,
            _ => return Err(node.expected("a path or a list")),
        };
        for item in items {
            include(&item, &mut environment, context)?;
        }
    }
    for (name, value) in inherited.iter().filter_map(|entry| entry.split_once('=')) {
        environment.entry(name.into()).or_insert(value.into());
    }
    assign(fields.get("environment"), environment, context)
}

pub fn assign(
    node: Option<&Node>,
    mut environment: Environment,
    context: &Context,
) -> Result<Environment> {
    for (name, value, node) in node.map(assignments).transpose()?.unwrap_or_default() {
        if name.is_empty() || name.contains('=') {
            return Err(node.error(format_args!("`{name}` cannot name a variable")));
        }
        if value.is_none() && name.contains(char::is_whitespace) {
            return Err(node.error(format_args!("expected NAME=value, found `{name}`")));
        }
        // A name on its own takes the caller's value, or else is unset.
        match value.or_else(|| context.variables.get(&name).cloned()) {
            Some(value) => environment.insert(name, value),
            None => environment.remove(&name),
        };
    }
    Ok(environment)
}

fn assignments(node: &Node) -> Result<Vec<(String, Option<String>, Node)>> {
    let mut assignments = Vec::new();
    match node.value {
        Value::Map(_) => {
            for entry in node.entries()? {
                let value = if entry.node.is_null() { None } else { Some(entry.node.text()?) };
                assignments.push((entry.key.to_string(), value.map(String::from), entry.node));
            }
        }
        Value::List(_) => {
            for item in node.items()? {
                let text = item.text().map_err(|_| item.expected("NAME=value"))?;
                let (name, value) = text.split_once('=').unzip();
                assignments.push((name.unwrap_or(text).into(), value.map(String::from), item));
            }
        }
        _ => return Err(node.expected("a map or a list")),
    }
    Ok(assignments)
}

/// Adds the file that one item of `env_file` names.
fn include(item: &Node, environment: &mut Environment, context: &mut Context) -> Result<()> {
    let (path, required, raw) = if let Value::Map(_) = item.value {
        let fields = keys::ENV_FILE.read(item, context)?;
        let raw =
            fields.filled("format").map_or(Ok(false), |node| node.choice(&[("raw", true)]))?;
        (fields.require("path")?.clone(), fields.boolean("required", true)?, raw)
    } else {
        (item.clone(), true, false)
    };
    match context.read_env_file(&context.host_path(path.text()?, &path)?, raw, environment) {
        Err(ProjectError::Read { cause, .. })
            if !required && cause.kind() == ErrorKind::NotFound =>
        {
            Ok(())
        }
        Err(error @ ProjectError::Read { .. }) => Err(path.error(error)),
        other => other,
    }
}

impl Context<'_> {
    /// Reads `.env`, whose variables yield to the caller's.
    pub fn read_default_variables(&mut self) -> Result<()> {
        let path = self.folder.join(".env");
        // It is also a common name for a Python environment's folder.
        if path.is_file() {
            let mut defaults = Environment::new();
            self.read_env_file(&path, false, &mut defaults)?;
            defaults.append(&mut self.variables);
            self.variables = defaults;
        }
        Ok(())
    }

    fn read_env_file(&mut self, path: &Path, raw: bool, into: &mut Environment) -> Result<()> {
        let file = path.display().to_string();
        let text = files::clean(&file, &files::read_text(path)?)?;
        self.spend(text.len()).map_err(|cause| Place::after(&file, "").error(cause))?;
        for assignment in env_file::parse(&text, &file, raw)? {
            let place = || Place::after(&file, &text[..assignment.offset]);
            let lookup =
                |name: &str| self.variables.get(name).or(into.get(name)).map(String::as_str);
            let value = match &assignment.template {
                Some(template) => interpolate(template, &lookup, &mut self.warnings)
                    .map_err(|cause| place().error(cause))?,
                None => match lookup(assignment.name) {
                    Some(value) => value.into(),
                    None => continue,
                },
            };
            let growth = value.len().saturating_sub(assignment.template.map_or(0, |t| t.len()));
            self.spend(growth).map_err(|cause| place().error(cause))?;
            into.insert(assignment.name.into(), value);
        }
        Ok(())
    }

    fn spend(&mut self, bytes: usize) -> Result<(), String> {
        self.environment_bytes += bytes;
        if self.environment_bytes > EXPANDED_BYTES_MAX {
            let limit = EXPANDED_BYTES_MAX >> 20;
            return Err(format!("the env files of all services pass the limit of {limit} MiB"));
        }
        Ok(())
    }
}
