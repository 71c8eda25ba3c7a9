//! SHA-256 digests, and streams that are checked against them.

use std::fmt;
use std::io::{self, Read};

use serde::Deserialize;
use sha2::{Digest as _, Sha256};

use crate::{Result, refuse};

/// A digest holds only hexadecimal digits, so it is safe as a file's name.
#[derive(Clone, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Digest(String);

impl TryFrom<String> for Digest {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.strip_prefix("sha256:").map(<[u8; 32] as hex::FromHex>::from_hex) {
            Some(Ok(bytes)) => Ok(Self(hex::encode(bytes))),
            _ => Err(format!("{text:?} is not a sha256 digest")),
        }
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sha256:{}", self.0)
    }
}

impl Digest {
    pub fn of(bytes: &[u8]) -> Self {
        Self(hex::encode(Sha256::digest(bytes)))
    }

    pub fn hex(&self) -> &str {
        &self.0
    }

    pub fn check(&self, found: &Self) -> Result<()> {
        match self == found {
            true => Ok(()),
            false => refuse(format!("wrong digest: expected {self}, found {found}")),
        }
    }
}

/// A reader that passes every byte that it reads to a callback.
pub struct Watched<R, F>(pub R, pub F);

impl<R: Read, F: FnMut(&[u8]) -> io::Result<()>> Read for Watched<R, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.0.read(buffer)?;
        (self.1)(&buffer[..len]).map(|()| len)
    }
}

/// Lets `consume` read what it wants, reads the rest, and returns the digest of the whole stream.
pub fn hash_while(
    reader: impl Read,
    consume: impl FnOnce(&mut dyn Read) -> Result<()>,
) -> Result<Digest> {
    let mut hasher = Sha256::new();
    let mut watched = Watched(reader, |bytes: &[u8]| {
        hasher.update(bytes);
        Ok(())
    });
    consume(&mut watched)?;
    io::copy(&mut watched, &mut io::sink())?;
    Ok(Digest(hex::encode(hasher.finalize())))
}
