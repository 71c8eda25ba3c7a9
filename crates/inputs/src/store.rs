//! A folder of objects, each named by its BLAKE3 hash: the files, and manifests that list them.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use elsewhen_cpu::FrozenPages;
use serde::{Deserialize, Serialize};

use crate::{HostPath, InputError, Inputs, Metadata};

#[derive(Serialize, Deserialize)]
struct Manifest {
    metadata: BTreeMap<HostPath, Option<Metadata>>,
    listings: BTreeMap<HostPath, Option<Vec<HostPath>>>,
    files: BTreeMap<HostPath, Option<String>>,
}

impl Inputs {
    /// Stores every answer given so far in `folder`, and returns the hash of their manifest.
    /// Several processes may save to one folder at once.
    pub fn save(&mut self, folder: &Path) -> Result<String, InputError> {
        self.write_objects(folder).map_err(|cause| InputError::Write { path: folder.into(), cause })
    }

    /// The inputs that `save` stored under `manifest`, each checked against its hash.
    pub fn recorded(folder: &Path, manifest: &str) -> Result<Self, InputError> {
        let Manifest { metadata, listings, files } =
            serde_json::from_slice(&read_object(folder, manifest)?).map_err(|error| {
                InputError::Damaged { path: folder.join(manifest), cause: error.to_string() }
            })?;
        let mut inputs = Self { sealed: true, metadata, listings, ..Self::default() };
        for (path, hash) in files {
            let Some(hash) = hash else {
                inputs.files.insert(path, None);
                continue;
            };
            let pages = FrozenPages::from_bytes(&read_object(folder, &hash)?)
                .map_err(|cause| InputError::Read { path: folder.join(&hash), cause })?;
            inputs.hashes.insert(path.clone(), hash);
            inputs.files.insert(path, Some(pages));
        }
        Ok(inputs)
    }

    fn write_objects(&mut self, folder: &Path) -> io::Result<String> {
        fs::create_dir_all(folder)?;
        let mut files = BTreeMap::new();
        for (path, pages) in &self.files {
            let stored = self.hashes.get(path).is_some_and(|hash| folder.join(hash).exists());
            if let (Some(pages), false) = (pages, stored) {
                let mut bytes = vec![0; pages.len() as usize];
                pages.read_at(0, &mut bytes);
                let metadata = self.metadata.get(path).and_then(Option::as_ref);
                let public = metadata.is_some_and(|found| found.permissions & 0o004 != 0);
                self.hashes.insert(path.clone(), write_object(folder, &bytes, public)?);
            }
            files.insert(path.clone(), self.hashes.get(path).cloned());
        }
        let (metadata, listings) = (self.metadata.clone(), self.listings.clone());
        write_object(folder, &serde_json::to_vec(&Manifest { metadata, listings, files })?, true)
    }
}

/// Stores an object under its hash. If other users could not read the original, they cannot read
/// the copy.
fn write_object(folder: &Path, bytes: &[u8], public: bool) -> io::Result<String> {
    let hash = blake3::hash(bytes).to_hex().to_string();
    let permissions = Permissions::from_mode(if public { 0o644 } else { 0o600 });
    let mut file = tempfile::Builder::new().permissions(permissions).tempfile_in(folder)?;
    file.write_all(bytes)?;
    // A finding that survives a power cut of the host is useless unless its inputs survive too.
    file.as_file().sync_all()?;
    file.persist(folder.join(&hash))?;
    Ok(hash)
}

fn read_object(folder: &Path, hash: &str) -> Result<Vec<u8>, InputError> {
    let path = folder.join(hash);
    let damaged = |cause: &str| InputError::Damaged { path: path.clone(), cause: cause.into() };
    let expected = blake3::Hash::from_hex(hash).map_err(|_| damaged("its name is not a hash"))?;
    let bytes = fs::read(&path).map_err(|cause| InputError::Read { path: path.clone(), cause })?;
    if blake3::hash(&bytes) != expected {
        return Err(damaged("its contents do not match its hash"));
    }
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use std::os::unix::ffi::OsStrExt;

    use super::*;

    fn bytes_of(inputs: &mut Inputs, path: &HostPath) -> Option<Vec<u8>> {
        let pages = inputs.contents(path).unwrap()?;
        let mut bytes = vec![0; pages.len() as usize];
        pages.read_at(0, &mut bytes);
        Some(bytes)
    }

    #[test]
    fn a_recording_answers_as_the_host_did_and_never_asks_it() {
        let (host, store) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let folder = HostPath::new(host.path().as_os_str().as_bytes());
        let (odd, late) = (folder.join(b"100%\xff\n"), folder.join(b"late"));
        fs::write(odd.as_path(), "before").unwrap();
        let mut live = Inputs::live();
        let (metadata, listing) = (live.metadata(&odd).unwrap(), live.listing(&folder).unwrap());
        assert_eq!(bytes_of(&mut live, &odd).unwrap(), b"before");
        let manifest = live.save(store.path()).unwrap();

        fs::write(odd.as_path(), "after").unwrap();
        fs::write(late.as_path(), "new").unwrap();
        for inputs in [&mut live, &mut Inputs::recorded(store.path(), &manifest).unwrap()] {
            assert_eq!(bytes_of(inputs, &odd).unwrap(), b"before");
            assert_eq!(inputs.metadata(&odd).unwrap(), metadata);
            assert_eq!(inputs.listing(&folder).unwrap(), listing);
        }
        let mut recorded = Inputs::recorded(store.path(), &manifest).unwrap();
        assert_eq!(recorded.metadata(&late).unwrap(), None);
    }

    #[test]
    fn a_changed_object_is_refused() {
        let store = tempfile::tempdir().unwrap();
        let manifest = Inputs::live().save(store.path()).unwrap();
        fs::write(store.path().join(&manifest), "{}").unwrap();
        for name in [&manifest, "../outside"] {
            let result = Inputs::recorded(store.path(), name);
            assert!(matches!(result, Err(InputError::Damaged { .. })));
        }
    }
}
