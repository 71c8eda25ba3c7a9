//! The only door from the host's files and images into a simulation.
//!
//! [`Inputs`] asks the host each question once and remembers the answer, so every timeline in a
//! process sees the same files. [`Inputs::save`] stores those answers by hash, and
//! [`Inputs::recorded`] gives them back on any machine without asking the host at all.

#![allow(clippy::disallowed_methods, reason = "this crate records what it reads")]

mod cache;
mod fingerprint;
mod host;
mod path;
mod pins;
mod shared_log;
mod store;

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;

use elsewhen_cpu::FrozenPages;
use serde::{Deserialize, Serialize};

pub use cache::{Cache, Index, IndexedFile};
pub use fingerprint::Fingerprint;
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
    #[error(
        "{path} changed or vanished during the run: leave the files that guests read alone until it ends"
    )]
    Changed { path: PathBuf },
    #[error("cannot record inputs in {path}: {cause}")]
    Write { path: PathBuf, cause: io::Error },
    #[error("the recorded input {path} is damaged: {cause}")]
    Damaged { path: PathBuf, cause: String },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileKind {
    File {
        size: u64,
    },
    Directory,
    Symlink {
        target: HostPath,
    },
    /// Only an image has these.
    Pipe,
}

/// What the names of one file in an image have in common.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct HardLinks {
    /// Tells the file from the image's others.
    pub file: usize,
    pub count: u32,
}

/// What a guest may learn about a file. The host's inode numbers, link counts and access times are
/// left out, since they differ between copies of the same file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Metadata {
    pub kind: FileKind,
    pub permissions: u32,
    pub uid: u32,
    pub gid: u32,
    pub modified_ns: i64,
    /// Set if an image gives the file several names.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hard_links: Option<HardLinks>,
    /// The value of `security.capability`, if an image gives the file one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub capabilities: Option<Vec<u8>>,
}

impl Metadata {
    /// Owned by root, and as old as the epoch.
    pub fn new(kind: FileKind, permissions: u32) -> Self {
        let (hard_links, capabilities) = (None, None);
        Self { kind, permissions, uid: 0, gid: 0, modified_ns: 0, hard_links, capabilities }
    }
}

/// In each map, `None` is a failed look-up or a refusal, which is an input like any other.
#[derive(Default)]
pub struct Inputs {
    /// A recording never falls back on the host.
    sealed: bool,
    /// All answers come from this host, so two that disagree mean that a file has changed.
    is_live: bool,
    metadata: BTreeMap<HostPath, Option<Metadata>>,
    listings: BTreeMap<HostPath, Option<Vec<HostPath>>>,
    files: BTreeMap<HostPath, Option<FrozenPages>>,
    /// The hashes of the files that an earlier `save` has already computed.
    hashes: BTreeMap<HostPath, String>,
    /// Files that guests have opened or missed, and links that they have met, since the last
    /// `take_opened`.
    opened: Vec<HostPath>,
    images: cache::Images,
    pins: pins::Pins,
}

impl Inputs {
    /// Inputs that come from this machine as guests ask for them.
    pub fn live() -> Self {
        Self { is_live: true, ..Self::default() }
    }

    /// All inputs that are given one file get the same answers, though the host's files change.
    /// The file starts out empty.
    pub fn pinned_in(self, file: Option<PathBuf>) -> Self {
        Self { pins: pins::Pins::new(file), ..self }
    }

    /// The file at `path` itself, if there is one; a link is not followed.
    pub fn metadata(&mut self, path: &HostPath) -> Result<Option<Metadata>, InputError> {
        let is_new = !self.metadata.contains_key(path);
        let found = remember(&mut self.metadata, self.sealed, path, || match path.in_image() {
            Some((digest, inner)) => Ok(self.images.open(digest)?.metadata(&inner)),
            None => self.pins.answer(("metadata", path), || host::metadata(path)),
        })?;
        if is_new && found.is_none() && self.is_live && self.has_vanished(path) {
            self.metadata.remove(path);
            return Err(InputError::Changed { path: path.as_path().into() });
        }
        if is_new && matches!(found, None | Some(Metadata { kind: FileKind::Symlink { .. }, .. })) {
            self.opened.push(path.clone());
        }
        Ok(found)
    }

    /// Whether a file that its folder's listing named is gone.
    fn has_vanished(&self, path: &HostPath) -> bool {
        let Some((folder, name)) = path.split().filter(|_| path.in_image().is_none()) else {
            return false;
        };
        let names = self.listings.get(&folder).and_then(Option::as_ref);
        names.is_some_and(|names| names.binary_search(&name).is_ok()) && host::is_missing(path)
    }

    /// The names in a folder, sorted, or `None` if it may not be read.
    pub fn listing(&mut self, path: &HostPath) -> Result<Option<Vec<HostPath>>, InputError> {
        let was_there = self.is_live && matches!(self.metadata.get(path), Some(Some(_)));
        remember(&mut self.listings, self.sealed, path, || match path.in_image() {
            Some((digest, inner)) => Ok(Some(self.images.open(digest)?.listing(&inner))),
            None => self.pins.answer(("listing", path), || {
                if was_there && host::is_missing(path) {
                    return Err(InputError::Changed { path: path.as_path().into() });
                }
                host::listing(path)
            }),
        })
    }

    /// A file's bytes, or `None` if it may not be read.
    pub fn contents(&mut self, path: &HostPath) -> Result<Option<FrozenPages>, InputError> {
        let is_new = !self.files.contains_key(path);
        let found = remember(&mut self.files, self.sealed, path, || match path.in_image() {
            Some((digest, inner)) => self.images.open(digest)?.contents(&inner),
            None => self.pins.contents(path, || {
                let contents = host::contents(path)?;
                // A guest must not get one version's size, and another's bytes.
                match self.metadata.get(path) {
                    Some(known) if self.is_live && *known != host::metadata(path)? => {
                        Err(InputError::Changed { path: path.as_path().into() })
                    }
                    _ => Ok(contents),
                }
            }),
        })?;
        self.opened.extend(is_new.then(|| path.clone()));
        Ok(found)
    }

    /// Lets a recording ask the host what it does not know. A timeline other than the recorded one
    /// may need more files, and would fail for lack of them.
    pub fn unsealed(self) -> Self {
        Self { sealed: false, ..self }
    }

    /// Returns the files that were first read since the last call, so that the caller can notice if
    /// they change.
    pub fn take_opened(&mut self) -> Vec<(HostPath, Fingerprint)> {
        let mut opened = std::mem::take(&mut self.opened);
        // An image's files need no fingerprints, since its digest pins them all.
        opened.retain(|path| path.in_image().is_none());
        let fingerprint = |path: HostPath| {
            let metadata = self.metadata.get(&path).cloned().flatten();
            let pages = self.files.get(&path).and_then(Option::as_ref);
            (path, Fingerprint::new(metadata, pages))
        };
        opened.into_iter().map(fingerprint).collect()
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
