//! Finds and reads a project's files on the host.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use crate::{
    error::{Place, ProjectError, Result},
    limits::FILE_BYTES_MAX,
};

/// In Compose's order of preference.
pub const DEFAULT_NAMES: [&str; 4] =
    ["compose.yaml", "compose.yml", "docker-compose.yaml", "docker-compose.yml"];

/// The compose files that `path` means, and those beside them that a user might expect to count.
pub fn locate(path: &Path) -> Result<(Vec<PathBuf>, Vec<PathBuf>)> {
    if !path.is_dir() {
        return Ok((vec![path.into()], Vec::new()));
    }
    let mut found = DEFAULT_NAMES.iter().map(|name| path.join(name)).filter(|file| file.is_file());
    let file = found.next().ok_or_else(|| ProjectError::NoComposeFile { folder: path.into() })?;
    let overrides = DEFAULT_NAMES.iter().map(|name| path.join(name.replace('.', ".override.")));
    let mut overrides = overrides.filter(|file| file.is_file());
    let chosen = [file].into_iter().chain(overrides.next()).collect();
    Ok((chosen, found.chain(overrides).collect()))
}

pub fn read_text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(FILE_BYTES_MAX as u64 + 1).read_to_end(&mut bytes))
        .map_err(|cause| ProjectError::Read { path: path.into(), cause })?;
    let name = path.display().to_string();
    check_size(&name, bytes.len())?;
    String::from_utf8(bytes).map_err(|error| {
        let valid = String::from_utf8_lossy(&error.as_bytes()[..error.utf8_error().valid_up_to()]);
        Place::after(&name, &valid).error("this is not UTF-8 text; save the file as UTF-8")
    })
}

/// The text without a byte-order mark, and with `\n` for every line end.
pub fn clean(name: &str, text: &str) -> Result<String> {
    check_size(name, text.len())?;
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    match text.split_once('\0') {
        Some((before, _)) => {
            Err(Place::after(name, before).error("a NUL byte; save the file as UTF-8 text"))
        }
        None => Ok(text),
    }
}

fn check_size(name: &str, bytes: usize) -> Result<()> {
    if bytes > FILE_BYTES_MAX {
        let cause = format!("the file is larger than the limit of {} MiB", FILE_BYTES_MAX >> 20);
        return Err(Place::after(name, "").error(cause));
    }
    Ok(())
}
