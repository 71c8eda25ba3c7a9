//! A log in which processes leave the host's first answer to each question for one another.
//!
//! Editors and other builds keep writing to the caches that a test command reads. With pins, all
//! the timelines of a search still see one version of each file.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use elsewhen_cpu::FrozenPages;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::shared_log::{Key, SharedLog};
use crate::{HostPath, InputError};

/// Larger files cost too much to copy. They are mostly programs, which seldom change.
const PINNED_BYTES_MAX: u64 = 8 << 20;

/// Without a log, each question goes to the host.
#[derive(Default)]
pub struct Pins(Option<SharedLog>);

impl Pins {
    pub fn new(log: Option<PathBuf>) -> Self {
        Self(log.map(SharedLog::new))
    }

    pub fn answer<T: Serialize + DeserializeOwned>(
        &mut self,
        (question, path): (&str, &HostPath),
        ask: impl FnOnce() -> Result<T, InputError>,
    ) -> Result<T, InputError> {
        let encode = |it: &T| Some(serde_json::to_vec(it).expect("an answer is plain data"));
        self.first(key(question, path), ask, encode, |bytes| Ok(serde_json::from_slice(bytes)?))
    }

    pub fn contents(
        &mut self,
        path: &HostPath,
        ask: impl FnOnce() -> Result<Option<FrozenPages>, InputError>,
    ) -> Result<Option<FrozenPages>, InputError> {
        let encode = |answer: &Option<FrozenPages>| {
            let pages = answer.as_ref().filter(|it| it.len() <= PINNED_BYTES_MAX)?;
            let mut bytes = vec![0; pages.len() as usize];
            pages.read_at(0, &mut bytes);
            Some(bytes)
        };
        let decode = |bytes: &[u8]| FrozenPages::from_bytes(bytes).map(Some);
        self.first(key("contents", path), ask, encode, decode)
    }

    /// An answer for which `encode` gives nothing is not pinned.
    fn first<T>(
        &mut self,
        key: Key,
        ask: impl FnOnce() -> Result<T, InputError>,
        encode: impl FnOnce(&T) -> Option<Vec<u8>>,
        decode: impl FnOnce(&[u8]) -> io::Result<T>,
    ) -> Result<T, InputError> {
        let Some(log) = &mut self.0 else { return ask() };
        let path = log.path().to_owned();
        let unread = |cause| InputError::Read { path: path.clone(), cause };
        if let Some(bytes) = log.get(&key).map_err(unread)? {
            return decode(&bytes).map_err(unread);
        }
        let answer = ask()?;
        let Some(bytes) = encode(&answer) else { return Ok(answer) };
        match log.offer(&key, &bytes) {
            Ok(None) => Ok(answer),
            Ok(Some(earlier)) => decode(&earlier).map_err(unread),
            Err(cause) => Err(InputError::Write { path, cause }),
        }
    }
}

fn key(question: &str, path: &HostPath) -> Key {
    let parts = [question.as_bytes(), path.as_path().as_os_str().as_bytes()];
    blake3::hash(&parts.join(&0)).into()
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;

    use super::*;
    use crate::Inputs;

    #[test]
    fn inputs_that_share_pins_see_the_first_version() {
        let (host, pins) = (tempfile::tempdir().unwrap(), tempfile::NamedTempFile::new().unwrap());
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
