//! The only door from the host's files and images into a simulation.
//!
//! [`Inputs`] asks the host each question once and remembers the answer, so every timeline in a
//! process sees the same files. [`Inputs::save`] stores those answers by hash, and
//! [`Inputs::recorded`] gives them back on any machine without asking the host at all.

#![allow(clippy::disallowed_methods, reason = "this crate records what it reads")]

mod cache;
mod host;
mod path;
mod store;

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;

use elsewhen_cpu::FrozenPages;
use serde::{Deserialize, Serialize};

pub use cache::{Cache, Index, IndexedFile};
pub use path::HostPath;

/// The largest host file that a guest may open.
pub const FILE_BYTES_MAX: u64 = 4 << 30;

#[derive(Debug, thiserror::Error)]
pub enum InputError {
    #[error("cannot read {path}: {cause}")]
    Read { path: PathBuf, cause: io::Error },
    #[error("{path} is larger than the {} GiB that a guest may open", FILE_BYTES_MAX >> 30)]
    TooLarge { path: PathBuf },
    #[error(
        "cannot read the cached image at {path}: {cause}; remove it, and run the project again"
    )]
    Image { path: PathBuf, cause: io::Error },
    #[error("cannot record inputs in {path}: {cause}")]
    Write { path: PathBuf, cause: io::Error },
    #[error("the recorded input {path} is damaged: {cause}")]
    Damaged { path: PathBuf, cause: String },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileKind {
    File { size: u64 },
    Directory,
    Symlink { target: HostPath },
}

/// What a guest may learn about a host file. Inode numbers, link counts and access times are
/// left out on purpose.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Metadata {
    pub kind: FileKind,
    pub permissions: u32,
    pub uid: u32,
    pub gid: u32,
    pub modified_ns: i64,
}

/// In each map, `None` is a failed look-up or a refusal, which is an input like any other.
#[derive(Default)]
pub struct Inputs {
    /// A recording never falls back on the host.
    sealed: bool,
    metadata: BTreeMap<HostPath, Option<Metadata>>,
    listings: BTreeMap<HostPath, Option<Vec<HostPath>>>,
    files: BTreeMap<HostPath, Option<FrozenPages>>,
    /// The hashes of the files that an earlier `save` has already computed.
    hashes: BTreeMap<HostPath, String>,
    /// Files that guests have opened, and links that they have met, since the last `take_opened`.
    opened: Vec<HostPath>,
    images: cache::Images,
}

impl Inputs {
    /// Inputs that come from this machine as guests ask for them.
    pub fn live() -> Self {
        Self::default()
    }

    /// The file at `path` itself, if there is one; a link is not followed.
    pub fn metadata(&mut self, path: &HostPath) -> Result<Option<Metadata>, InputError> {
        let is_new = !self.metadata.contains_key(path);
        let found = remember(&mut self.metadata, self.sealed, path, || match path.in_image() {
            Some((digest, inner)) => Ok(self.images.open(digest)?.metadata(&inner)),
            None => host::metadata(path),
        })?;
        if is_new && matches!(found, Some(Metadata { kind: FileKind::Symlink { .. }, .. })) {
            self.opened.push(path.clone());
        }
        Ok(found)
    }

    /// The names in a folder, sorted, or `None` if it may not be read.
    pub fn listing(&mut self, path: &HostPath) -> Result<Option<Vec<HostPath>>, InputError> {
        remember(&mut self.listings, self.sealed, path, || match path.in_image() {
            Some((digest, inner)) => Ok(Some(self.images.open(digest)?.listing(&inner))),
            None => host::listing(path),
        })
    }

    /// A file's bytes, or `None` if it may not be read.
    pub fn contents(&mut self, path: &HostPath) -> Result<Option<FrozenPages>, InputError> {
        if !self.files.contains_key(path) {
            self.opened.push(path.clone());
        }
        remember(&mut self.files, self.sealed, path, || match path.in_image() {
            Some((digest, inner)) => self.images.open(digest)?.contents(&inner),
            None => host::contents(path),
        })
    }

    /// Lets a recording ask the host what it does not know. A timeline other than the recorded one
    /// may need more files, and would fail for lack of them.
    pub fn unsealed(self) -> Self {
        Self { sealed: false, ..self }
    }

    /// The files that were first read since the last call, so that a change in them can be told.
    pub fn take_opened(&mut self) -> Vec<(HostPath, Option<Metadata>)> {
        let opened = std::mem::take(&mut self.opened).into_iter();
        opened.map(|path| (path.clone(), self.metadata.get(&path).cloned().flatten())).collect()
    }

    /// The memory that the files take.
    pub fn bytes(&self) -> u64 {
        self.files.values().flatten().map(FrozenPages::len).sum()
    }
}

fn remember<T: Clone>(
    answers: &mut BTreeMap<HostPath, Option<T>>,
    sealed: bool,
    path: &HostPath,
    ask: impl FnOnce() -> Result<Option<T>, InputError>,
) -> Result<Option<T>, InputError> {
    if let Some(answer) = answers.get(path) {
        return Ok(answer.clone());
    }
    let answer = if sealed { None } else { ask()? };
    answers.insert(path.clone(), answer.clone());
    Ok(answer)
}
