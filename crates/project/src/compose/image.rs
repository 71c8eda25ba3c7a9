//! `image`, `build` and `platform`.

use super::{
    Context, environment,
    keys::{self, Fields},
};
use crate::{
    Build, Image, ImageDefaults, WantedImage,
    error::Result,
    syntax::node::{Entry, Node, Value},
};

const HOST: &str = "host";

/// `None` for `image: host`, which has no defaults.
pub fn read(
    entry: &Entry,
    fields: &Fields,
    context: &mut Context,
) -> Result<(Option<Image>, ImageDefaults)> {
    let Some(node) = fields.filled("image").or(fields.get("build")) else {
        return Err(entry.error("`image` is missing; `image: host` uses this machine's programs"));
    };
    let written = fields.string("image")?;
    let is_meant = |name: &str| {
        let rest = written.as_ref().and_then(|written| written.strip_prefix(name));
        name == &*entry.key
            || rest.is_some_and(|rest| rest.is_empty() || rest.starts_with([':', '@']))
    };
    let swaps: Vec<_> = context.choices.swaps.iter().filter(|(name, _)| is_meant(name)).collect();
    context.used_swaps.extend(swaps.iter().map(|(name, _)| name.clone()));
    let wanted = match swaps.last() {
        Some((_, source)) => {
            WantedImage { source: Some(source.clone()), folder: ".".into(), build: None }
        }
        None => {
            check_platform(fields)?;
            let build = fields.get("build").map(|node| build(node, context)).transpose()?;
            WantedImage { source: written, folder: context.folder.clone(), build }
        }
    };
    if wanted.source.as_deref() == Some(HOST) && wanted.build.is_none() {
        return Ok((None, ImageDefaults::default()));
    }
    if !context.images.contains_key(&wanted) {
        let fetch = context.choices.fetch.ok_or_else(|| {
            node.error("only `image: host` can be read with no way to fetch images")
        })?;
        context.images.insert(wanted.clone(), fetch(&wanted).map_err(|cause| node.error(cause))?);
    }
    let found = context.images[&wanted].clone();
    let source = wanted.source.unwrap_or_else(|| format!("the build of {}", entry.key));
    Ok((Some(Image { source, digest: found.digest }), found.defaults))
}

fn check_platform(fields: &Fields) -> Result<()> {
    let Some(node) = fields.filled("platform") else { return Ok(()) };
    match node.text()?.split('/').collect::<Vec<_>>()[..] {
        ["linux" | "amd64"] | ["linux", "amd64" | "x86_64", ..] => Ok(()),
        _ => Err(node.expected("linux/amd64, the only platform that can run")),
    }
}

fn build(node: &Node, context: &mut Context) -> Result<Build> {
    if let Value::Text(path) = &node.value {
        return Ok(Build { context: context.host_path(path, node)?, ..Build::default() });
    }
    let fields = keys::BUILD.read(node, context)?;
    Ok(Build {
        context: context.host_path(&fields.string("context")?.unwrap_or_default(), node)?,
        dockerfile: fields.string("dockerfile")?,
        arguments: environment::assign(fields.get("args"), Default::default(), context)?,
        target: fields.string("target")?,
    })
}
