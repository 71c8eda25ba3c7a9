//! Enough of a host file to tell later whether it has changed.

use std::fs::File;

use elsewhen_cpu::FrozenPages;
use serde::{Deserialize, Serialize};

use crate::{HostPath, Metadata, host};

const PIECE_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fingerprint {
    /// This is `None` if there was no such file.
    pub metadata: Option<Metadata>,
    /// The hash of the contents, if a guest read them.
    pub hash: Option<String>,
}

impl Fingerprint {
    pub(crate) fn new(metadata: Option<Metadata>, pages: Option<&FrozenPages>) -> Self {
        let hash = pages.map(|pages| {
            let (mut hasher, mut piece) = (blake3::Hasher::new(), Vec::new());
            for offset in (0..pages.len()).step_by(PIECE_BYTES as usize) {
                piece.resize(PIECE_BYTES.min(pages.len() - offset) as usize, 0);
                pages.read_at(offset, &mut piece);
                hasher.update(&piece);
            }
            hasher.finalize().to_hex().to_string()
        });
        Self { metadata, hash }
    }

    /// Takes the fingerprint of the file as it is now. A file that cannot be read counts as
    /// missing.
    pub fn take(path: &HostPath) -> Self {
        Self { metadata: host::metadata(path).ok().flatten(), hash: hash_of(path) }
    }

    /// Whether a guest would see the same file now, with its mode and time.
    pub fn is_current(&self, path: &HostPath) -> bool {
        host::metadata(path).is_ok_and(|now| now == self.metadata) && self.has_same_contents(path)
    }

    /// Contents that were never read count as the same, since no guest depends on them.
    pub fn has_same_contents(&self, path: &HostPath) -> bool {
        self.hash.is_none() || hash_of(path) == self.hash
    }
}

fn hash_of(path: &HostPath) -> Option<String> {
    // Only a regular file is opened. Opening a pipe that has taken the file's place would block.
    std::fs::metadata(path.as_path()).ok().filter(|it| it.is_file())?;
    let mut hasher = blake3::Hasher::new();
    hasher.update_reader(File::open(path.as_path()).ok()?).ok()?;
    Some(hasher.finalize().to_hex().to_string())
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::ffi::OsStrExt;

    use super::*;
    use crate::{InputError, Inputs};

    fn folder_with_file() -> (tempfile::TempDir, HostPath, HostPath) {
        let host = tempfile::tempdir().unwrap();
        let folder = HostPath::new(host.path().as_os_str().as_bytes());
        fs::write(folder.join(b"f").as_path(), "one").unwrap();
        (host, folder.join(b"f"), folder)
    }

    #[test]
    fn new_contents_show_behind_the_same_size_and_time() {
        let (_host, path, _) = folder_with_file();
        let mut inputs = Inputs::live();
        inputs.metadata(&path).and_then(|_| inputs.contents(&path)).unwrap();
        let (_, fingerprint) = inputs.take_opened().pop().unwrap();
        assert!(fingerprint.is_current(&path));
        let time = fs::metadata(path.as_path()).unwrap().modified().unwrap();
        fs::write(path.as_path(), "two").unwrap();
        File::open(path.as_path()).unwrap().set_modified(time).unwrap();
        assert_eq!(Fingerprint::take(&path).metadata, fingerprint.metadata);
        assert!(!fingerprint.is_current(&path));
    }

    #[test]
    fn a_file_that_vanishes_between_two_questions_is_an_error() {
        let (_host, path, folder) = folder_with_file();
        let (mut listed, mut seen) = (Inputs::live(), Inputs::live());
        listed.listing(&folder).unwrap();
        seen.metadata(&path).unwrap();
        fs::remove_file(path.as_path()).unwrap();
        assert!(matches!(listed.metadata(&path), Err(InputError::Changed { .. })));
        assert!(matches!(seen.contents(&path), Err(InputError::Changed { .. })));
    }
}
