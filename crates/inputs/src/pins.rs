//! A folder in which processes leave the host's first answer to each question for one another.
//!
//! Editors and other builds keep writing to the caches that a test command reads. With pins, all
//! the timelines of a search still see one version of each file.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use elsewhen_cpu::FrozenPages;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{HostPath, InputError};

/// Larger files cost too much to copy. They are mostly programs, which seldom change.
const PINNED_BYTES_MAX: u64 = 8 << 20;

/// Without a folder, each question goes to the host.
#[derive(Default)]
pub struct Pins(pub Option<PathBuf>);

impl Pins {
    pub fn answer<T: Serialize + DeserializeOwned>(
        &self,
        (question, path): (&str, &HostPath),
        ask: impl FnOnce() -> Result<T, InputError>,
    ) -> Result<T, InputError> {
        let Some(pin) = self.place(question, path) else { return ask() };
        if !pin.exists() {
            let answer = ask()?;
            if offer(&pin, &serde_json::to_vec(&answer).expect("an answer is plain data"))? {
                return Ok(answer);
            }
        }
        let answer = fs::read(&pin).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?));
        answer.map_err(|cause| InputError::Read { path: pin, cause })
    }

    pub fn contents(
        &self,
        path: &HostPath,
        ask: impl FnOnce() -> Result<Option<FrozenPages>, InputError>,
    ) -> Result<Option<FrozenPages>, InputError> {
        let Some(pin) = self.place("contents", path) else { return ask() };
        if !pin.exists() {
            let answer = ask()?;
            let Some(pages) = answer.as_ref().filter(|it| it.len() <= PINNED_BYTES_MAX) else {
                return Ok(answer);
            };
            let mut bytes = vec![0; pages.len() as usize];
            pages.read_at(0, &mut bytes);
            if offer(&pin, &bytes)? {
                return Ok(answer);
            }
        }
        let pages = File::open(&pin).and_then(|mut file| FrozenPages::from_reader(&mut file));
        pages.map(Some).map_err(|cause| InputError::Read { path: pin, cause })
    }

    fn place(&self, question: &str, path: &HostPath) -> Option<PathBuf> {
        let hash = || blake3::hash(path.as_path().as_os_str().as_bytes());
        self.0.as_ref().map(|folder| folder.join(format!("{}.{question}", hash())))
    }
}

/// Says whether this answer was the first.
fn offer(pin: &Path, bytes: &[u8]) -> Result<bool, InputError> {
    let write = || -> io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(pin.with_file_name(""))?;
        file.write_all(bytes)?;
        Ok(file.persist_noclobber(pin).map(drop)?)
    };
    match write() {
        Ok(()) => Ok(true),
        Err(cause) if cause.kind() == ErrorKind::AlreadyExists => Ok(false),
        Err(cause) => Err(InputError::Write { path: pin.into(), cause }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Inputs;

    #[test]
    fn inputs_that_share_pins_see_the_first_version() {
        let (host, pins) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let folder = HostPath::new(host.path().as_os_str().as_bytes());
        let (old, new) = (folder.join(b"old"), folder.join(b"new"));
        let view = |pins: Option<&Path>| {
            let mut inputs = Inputs::live().pinned_in(pins.map(Into::into));
            let names = inputs.listing(&folder).unwrap();
            let metadata = [&old, &new].map(|it| inputs.metadata(it).unwrap());
            inputs.contents(&old).unwrap();
            (names, metadata, inputs.take_opened())
        };
        fs::write(old.as_path(), "one").unwrap();
        let first = view(Some(pins.path()));
        fs::write(old.as_path(), "another").unwrap();
        fs::write(new.as_path(), "").unwrap();
        assert_eq!(view(Some(pins.path())), first);
        assert_ne!(view(None), first);
    }
}
