//! The host files that a search's guests have read, and whether they are still the same.

use std::collections::BTreeMap;
use std::path::Path;

use elsewhen_inputs::{Fingerprint, HostPath, Metadata};
use serde::{Deserialize, Serialize};

/// Guests choose the names of the files that they miss, so those need a bound.
const MISSING_MAX: usize = 100_000;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Opened {
    /// `None` for a file that a guest looked for in vain.
    #[serde(rename = "opened")]
    metadata: BTreeMap<HostPath, Option<Metadata>>,
    #[serde(default)]
    hashes: BTreeMap<HostPath, String>,
}

impl Opened {
    /// Gives a file that another worker has read with other contents. `own` is the search's folder.
    pub fn add(&mut self, files: Vec<(HostPath, Fingerprint)>, own: &Path) -> Option<HostPath> {
        let mut changed = None;
        for (path, Fingerprint { metadata, hash }) in files {
            if is_written_by_search(&path, own)
                || metadata.is_none() && self.metadata.len() > MISSING_MAX
            {
                continue;
            }
            if let Some(hash) = hash
                && *self.hashes.entry(path.clone()).or_insert_with(|| hash.clone()) != hash
            {
                changed = Some(path.clone());
            }
            self.metadata.entry(path).or_insert(metadata);
        }
        changed
    }

    fn fingerprints(&self) -> impl Iterator<Item = (&HostPath, Fingerprint)> {
        self.metadata.iter().map(|(path, metadata)| {
            (path, Fingerprint { metadata: metadata.clone(), hash: self.hashes.get(path).cloned() })
        })
    }

    /// A file that is gone, or has other contents than guests read.
    pub fn first_rewritten(&self) -> Option<&HostPath> {
        self.fingerprints().find(|(path, then)| !then.has_same_contents(path)).map(|it| it.0)
    }

    /// A file that guests would see otherwise now, be it only in its mode or by being there.
    pub fn first_changed(&self) -> Option<&HostPath> {
        self.fingerprints().find(|(path, then)| !then.is_current(path)).map(|it| it.0)
    }
}

/// A guest that reads all of a mounted folder may come across these.
fn is_written_by_search(path: &HostPath, own: &Path) -> bool {
    [super::STATE_FILE, "report.html"].iter().any(|name| path.as_path() == own.join(name))
}
