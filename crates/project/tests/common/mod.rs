use std::{collections::BTreeMap, fs};

use elsewhen_project::{Loaded, ProjectError, load};
use tempfile::TempDir;

pub fn folder(files: &[(&str, &str)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        fs::write(folder.path().join(name), text).unwrap();
    }
    folder
}

pub fn load_folder(folder: &TempDir) -> Result<Loaded, ProjectError> {
    let variables = [("SET", "value"), ("EMPTY", "")].map(|(k, v)| (k.into(), v.into()));
    load(folder.path(), &BTreeMap::from(variables))
}

pub fn load_text(text: &str) -> Result<Loaded, ProjectError> {
    load_folder(&folder(&[("compose.yaml", text)]))
}

/// A file whose one service, `a`, has `line` as the file's fifth.
pub fn with_line(line: &str) -> String {
    format!("services:\n  a:\n    image: host\n    command: run\n    {line}\n")
}
