//! A service's mounts, and the named volumes that the file declares.

use std::{collections::BTreeSet, io::ErrorKind};

use super::{
    Context,
    keys::{self, Fields},
    names,
};
use crate::{
    Source, Volume,
    error::{Result, unknown},
    syntax::node::{Node, Value},
};

/// Options of the short syntax that tune a real container's mount.
const IGNORED_OPTIONS: &str =
    "z Z cached delegated consistent nocopy shared slave private rshared rslave rprivate";

pub fn declare(node: &Node, context: &mut Context) -> Result<()> {
    for entry in node.entries()? {
        if entry.key.is_empty() || !entry.key.chars().all(|c| names::is_word(c) || c == '.') {
            return Err(entry.error("a volume's name takes letters, digits, `_`, `-` and `.`"));
        }
        if !entry.node.is_null() {
            keys::DECLARED_VOLUME.read(&entry.node, context)?;
        }
        context.declared_volumes.insert(entry.key.to_string());
    }
    Ok(())
}

/// `volumes` and `tmpfs`.
pub fn read(fields: &Fields, context: &mut Context) -> Result<Vec<Volume>> {
    let items = |key| {
        fields.get(key).map_or(Ok(Vec::new()), |node| match node.value {
            Value::Text(_) if key == "tmpfs" => Ok(vec![(key, node.clone())]),
            _ => Ok(node.items()?.into_iter().map(|item| (key, item)).collect()),
        })
    };
    let mut targets = BTreeSet::new();
    let mut volumes = Vec::new();
    for (key, item) in [items("volumes")?, items("tmpfs")?].concat() {
        let volume = match &item.value {
            _ if key == "tmpfs" => {
                let path = item.text()?.split(':').next().unwrap_or_default();
                Volume { source: Source::Tmpfs, target: target(path, &item)?, read_only: false }
            }
            Value::Text(text) => short(text, &item, context)?,
            Value::Map(_) => long(&item, context)?,
            _ => return Err(item.expected("SOURCE:TARGET or a map")),
        };
        if !targets.insert(volume.target.clone()) {
            return Err(item.error(format_args!("`{}` is mounted twice", volume.target)));
        }
        volumes.push(volume);
    }
    Ok(volumes)
}

fn short(text: &str, node: &Node, context: &mut Context) -> Result<Volume> {
    let (source, written_target, options) = match text.split(':').collect::<Vec<_>>()[..] {
        [target] => (None, target, "rw"),
        [source, target] if !source.is_empty() => (Some(source), target, "rw"),
        [source, target, options] if !source.is_empty() => (Some(source), target, options),
        _ => return Err(node.expected("TARGET, SOURCE:TARGET or SOURCE:TARGET:MODE")),
    };
    let target = target(written_target, node)?;
    let mut read_only = false;
    for option in options.split(',') {
        match option {
            "ro" | "rw" => read_only = option == "ro",
            _ if IGNORED_OPTIONS.split(' ').any(|known| known == option) => {
                context.warn(format!("the mount option `{option}` is ignored"));
            }
            _ => {
                let known = ["ro", "rw"].into_iter().chain(IGNORED_OPTIONS.split(' '));
                return Err(node.error(unknown("mount option", option, known)));
            }
        }
    }
    let source = match source {
        None => Source::Anonymous,
        Some(path) if path.starts_with(['.', '/', '~']) => bind(path, true, node, context)?,
        Some(name) => named(name, node, context)?,
    };
    Ok(Volume { source, target, read_only })
}

fn long(node: &Node, context: &mut Context) -> Result<Volume> {
    let fields = keys::MOUNT.read(node, context)?;
    let written_target = fields.require("target")?;
    let target = target(written_target.text()?, written_target)?;
    if let Some(options) = fields.get("volume") {
        keys::MOUNT_VOLUME.read(options, context)?;
    }
    let may_be_missing = match fields.get("bind") {
        Some(node) => keys::MOUNT_BIND.read(node, context)?.boolean("create_host_path", false)?,
        None => false,
    };
    let kind = fields.require("type")?;
    let source = match (kind.text()?, fields.filled("source")) {
        ("bind", _) => {
            let source = fields.require("source")?;
            bind(source.text()?, may_be_missing, source, context)?
        }
        ("volume", Some(source)) => named(source.text()?, source, context)?,
        ("volume", None) => Source::Anonymous,
        ("tmpfs", _) => Source::Tmpfs,
        _ => return Err(kind.expected("bind, volume or tmpfs")),
    };
    Ok(Volume { source, target, read_only: fields.boolean("read_only", false)? })
}

pub fn target(written: &str, node: &Node) -> Result<String> {
    let path = names::absolute_path(written, node)?;
    if path == "/" {
        return Err(node.error("nothing can be mounted on `/`"));
    }
    Ok(path)
}

fn named(name: &str, node: &Node, context: &Context) -> Result<Source> {
    if context.declared_volumes.contains(name) {
        return Ok(Source::Named(name.into()));
    }
    Err(node.error(format_args!(
        "{} (declare it under the top-level `volumes`, or write `./{name}` for a path)",
        unknown("volume", name, context.declared_volumes.iter().map(String::as_str))
    )))
}

fn bind(written: &str, may_be_missing: bool, node: &Node, context: &mut Context) -> Result<Source> {
    let path = context.host_path(written, node)?;
    let shown = path.display();
    match path.canonicalize().map(|real| real.into_os_string().into_string()) {
        Ok(Ok(real)) => Ok(Source::Host(real)),
        Ok(Err(_)) => Err(node.error(format_args!("the real path of {shown} is not UTF-8"))),
        // Compose would create the folder, and all who mount it would share it.
        Err(cause) if may_be_missing && cause.kind() == ErrorKind::NotFound => {
            let name = names::absolute_path(&shown.to_string(), node)?;
            context.warn(format!("{name} does not exist, so an empty folder is mounted"));
            Ok(Source::Named(name))
        }
        Err(cause) => Err(node.error(format_args!("cannot mount {shown}: {cause}"))),
    }
}
