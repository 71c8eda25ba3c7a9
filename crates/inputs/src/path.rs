//! Host paths and names: any bytes in memory, percent-encoded text in a manifest.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, percent_encode};
use serde::{Deserialize, Serialize};

const ESCAPED: &AsciiSet = &CONTROLS.add(b'%');

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct HostPath(Vec<u8>);

impl HostPath {
    pub fn new(bytes: impl Into<Vec<u8>>) -> Self {
        Self(bytes.into())
    }

    /// The running `elsewhen` binary, which this name reaches even after a rebuild replaced it.
    pub fn own_program() -> Self {
        Self::new("/proc/self/exe")
    }

    pub fn join(&self, name: &[u8]) -> Self {
        let folder = self.0.strip_suffix(b"/").unwrap_or(&self.0);
        Self([folder, b"/", name].concat())
    }

    /// Its folder, and its name there.
    pub fn split(&self) -> Option<(Self, Self)> {
        let slash = self.0.iter().rposition(|&byte| byte == b'/')?;
        Some((Self::new(&self.0[..slash.max(1)]), Self::new(&self.0[slash + 1..])))
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn as_path(&self) -> &Path {
        Path::new(OsStr::from_bytes(&self.0))
    }
}

impl From<String> for HostPath {
    fn from(text: String) -> Self {
        Self(percent_decode_str(&text).collect())
    }
}

impl From<HostPath> for String {
    fn from(path: HostPath) -> Self {
        percent_encode(&path.0, ESCAPED).to_string()
    }
}
