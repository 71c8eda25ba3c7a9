//! The host's paths that a command needs to see on its node.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::error::Error;

/// A node has its own of these, which hide the host's.
const HIDDEN_FOLDERS: [&str; 3] = ["/tmp", "/run", "/dev/shm"];

pub fn current_folder() -> Result<PathBuf, Error> {
    std::env::current_dir()
        .map_err(|cause| Error::Input(format!("cannot find the current folder: {cause}")))
}

/// The host's files and folders that these words name, also as in `--flag=PATH` and `A:B`.
pub fn named_paths<'a>(
    words: impl Iterator<Item = &'a OsStr> + Clone,
    directory: &Path,
) -> Vec<PathBuf> {
    let words = words.map(OsStr::as_bytes);
    let parts = words.clone().flat_map(|word| word.split(|byte| b"=: ".contains(byte)));
    let words = words.chain(parts).filter(|word| word.contains(&b'/'));
    let paths = words.map(|word| directory.join(OsStr::from_bytes(word)));
    let paths: BTreeSet<_> = paths.filter(|path| path.is_file() || path.is_dir()).collect();
    paths.into_iter().collect()
}

/// Brings back the working folder and the named paths, where the node's own folders hide them. A
/// named path comes with all of the outermost folder around it, which may hold its libraries.
pub fn kept_paths(directory: &Path, named: &[PathBuf]) -> BTreeSet<PathBuf> {
    let outermost = |path: &Path| {
        let hidden = HIDDEN_FOLDERS.iter().find(|hidden| path.starts_with(hidden))?;
        let name = path.strip_prefix(hidden).ok()?.iter().next().filter(|&name| name != "..")?;
        Some(Path::new(hidden).join(name))
    };
    // A link may lead into a hidden folder, or out of one.
    let resolved = named.iter().filter_map(|path| path.canonicalize().ok());
    let is_hidden = HIDDEN_FOLDERS.iter().any(|hidden| directory.starts_with(hidden));
    let is_near = |path: &PathBuf| is_hidden && path.starts_with(directory);
    let paths = named.iter().cloned().chain(resolved).filter(|path| !is_near(path));
    let mut targets: BTreeSet<_> = paths.filter_map(|path| outermost(&path)).collect();
    if is_hidden && !targets.iter().any(|target| directory.starts_with(target)) {
        targets.insert(directory.into());
    }
    targets
}
