//! The JSON files of a run's folder. Each appears whole or not at all.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

const BYTES_MAX: u64 = 256 << 20;

/// Reads a file, and drops any byte-order mark.
pub fn read_text(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(BYTES_MAX + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > BYTES_MAX {
        return Err(io::Error::other(format!("such a file is at most {} MiB", BYTES_MAX >> 20)));
    }
    let text = String::from_utf8(bytes);
    let text = text.map_err(|cause| io::Error::other(format!("it is not UTF-8: {cause}")))?;
    Ok(text.trim_start_matches('\u{feff}').into())
}

/// Writes `STEM.json`, or else `STEM-2.json` and so on, never in place of another file.
pub fn write_new(folder: &Path, stem: &str, bytes: &[u8]) -> io::Result<PathBuf> {
    let mut file = draft(folder, bytes)?;
    let (mut path, mut copies) = (folder.join(format!("{stem}.json")), 1);
    while let Err(refused) = file.persist_noclobber(&path) {
        if refused.error.kind() != ErrorKind::AlreadyExists {
            return Err(refused.error);
        }
        copies += 1;
        (file, path) = (refused.file, folder.join(format!("{stem}-{copies}.json")));
    }
    Ok(path)
}

/// The file holds what it held or else `bytes`, whatever happens meanwhile.
pub fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    draft(path.parent().unwrap_or(&path), bytes)?.persist(&path)?;
    Ok(())
}

/// Makes a folder for results. One that is there already gets the same mode as a new one, if it is
/// empty or holds results. Any other folder is the user's, and keeps its own.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    fs::create_dir_all(path)?;
    let is_ours =
        [crate::STATE_FILE, crate::SHARDS_FOLDER].iter().any(|name| path.join(name).exists());
    if is_ours || fs::read_dir(path)?.next().is_none() {
        let mode_of = |path: &Path| fs::metadata(path).map(|found| found.permissions().mode());
        // A new folder shows the mask, which cannot be read without setting it.
        let allowed = mode_of(tempfile::tempdir_in(path)?.path())?;
        // A shared volume may belong to someone else. The files in it are private all the same.
        let _ =
            fs::set_permissions(path, Permissions::from_mode(mode_of(path)? & (allowed | 0o7700)));
    }
    Ok(())
}

fn draft(folder: &Path, bytes: &[u8]) -> io::Result<NamedTempFile> {
    let mut builder = tempfile::Builder::new();
    let mut file = builder.permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    Ok(file)
}

/// Reads a file of JSON that need not exist.
pub(crate) fn read_if_there<T: serde::de::DeserializeOwned>(
    path: &Path,
) -> Result<Option<T>, crate::SearchError> {
    let read = || read_text(path).and_then(|text| Ok(serde_json::from_str(&text)?));
    let read = path.exists().then(read).transpose();
    read.map_err(|cause| crate::SearchError::Input(format!("{}: {cause}", path.display())))
}
