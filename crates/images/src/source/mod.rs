//! Where an image comes from.

pub mod engine;
mod files;
mod registry;

use std::path::Path;

use elsewhen_project::FoundImage;

use self::engine::Engine;
use crate::import::Importer;
use crate::{Result, refuse};

/// The prefixes are those of containers-transports(5).
pub fn fetch(source: &str, folder: &Path, importer: &Importer) -> Result<FoundImage> {
    let in_engine =
        |name| Engine::ALL.into_iter().find_map(|engine| Some((engine, engine.id_of(name)?)));
    match source.split_once(':') {
        Some(("oci" | "oci-archive" | "docker-archive", place)) => {
            let (path, name) = place.split_once(':').unzip();
            files::fetch(&folder.join(path.unwrap_or(place)), name, importer)
        }
        Some(("docker", name)) if name.starts_with("//") => registry::fetch(&name[2..], importer),
        Some(("docker-daemon", name)) => match in_engine(name) {
            Some((engine, id)) => engine.export(&id, importer),
            None => refuse("neither Docker nor Podman has it"),
        },
        _ if source.starts_with(['.', '/']) || source.ends_with(".tar") => {
            files::fetch(&folder.join(source), None, importer)
        }
        _ => match in_engine(source) {
            Some((engine, id)) => engine.export(&id, importer),
            None => registry::fetch(source, importer),
        },
    }
}
