//! The folder that a search's findings go in.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use elsewhen_search::create_private_folder;

use crate::error::Error;

const RUNS: &str = "elsewhen-runs";

/// A folder that we named ourselves is removed again if nothing was put in it.
pub struct RunFolder {
    /// Absolute.
    pub path: PathBuf,
    ours: bool,
}

impl RunFolder {
    /// Proves now that the folder can be written, not after an hour's search.
    pub fn create(chosen: Option<&Path>, project: &str) -> Result<Self, Error> {
        let refuse = |cause: io::Error| {
            let place = chosen.unwrap_or(RUNS.as_ref()).display();
            Error::Input(format!("cannot keep findings in {place}: {cause} (see --out)"))
        };
        let path = match chosen {
            Some(path) => create_private_folder(path).map(|()| path.into()),
            None => create_new(project),
        };
        let path = path.and_then(fs::canonicalize).map_err(refuse)?;
        let folder = Self { path, ours: chosen.is_none() };
        if folder.path.to_str().is_none() {
            return Err(refuse(io::Error::other("its path is not UTF-8")));
        }
        tempfile::tempfile_in(&folder.path).map_err(refuse)?;
        Ok(folder)
    }

    /// Lets it be removed again, though the caller named it.
    pub fn until_used(mut self) -> Self {
        self.ours = true;
        self
    }

    /// The folder that a finding and its inputs are in.
    pub fn around(finding: &Path) -> Result<Self, Error> {
        let refuse =
            |cause| Error::Input(format!("{}: cannot write beside it: {cause}", finding.display()));
        let mut path = finding.canonicalize().map_err(refuse)?;
        path.pop();
        tempfile::tempfile_in(&path).map_err(refuse)?;
        Ok(Self { path, ours: false })
    }

    /// Two searches would overwrite each other's state. The lock lasts as long as the file is open.
    pub fn lock(&self) -> Result<File, Error> {
        let place = self.path.display();
        let file =
            File::open(&self.path).map_err(|cause| Error::Input(format!("{place}: {cause}")))?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => {
                Err(Error::Input(format!("another search is using {place} (see --out)")))
            }
            // Some network file systems have no locks.
            _ => Ok(file),
        }
    }
}

impl Drop for RunFolder {
    fn drop(&mut self) {
        // This fails, as it should, on a folder with findings in it.
        if self.ours && fs::remove_dir(&self.path).is_ok() {
            let _ = fs::remove_dir(RUNS);
        }
    }
}

fn create_new(project: &str) -> io::Result<PathBuf> {
    // A finding supplies the project's name too, so it is not trusted as a path.
    let plain = project.chars().filter(|&c| c.is_ascii_alphanumeric() || "-_".contains(c));
    let name: String = plain.take(64).collect();
    let time = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
    let stem = format!("{name}-{}", time.replace([':', '-'], ""));
    let (mut path, mut copies) = (Path::new(RUNS).join(&stem), 1);
    fs::create_dir_all(RUNS)?;
    while let Err(error) = fs::create_dir(&path) {
        if error.kind() != ErrorKind::AlreadyExists {
            return Err(error);
        }
        copies += 1;
        path.set_file_name(format!("{stem}-{copies}"));
    }
    Ok(path)
}
