//! The JSON documents of an image, and the way from an index to the manifest for our platform.

use std::collections::BTreeMap;
use std::fmt;
use std::io::Read;

use elsewhen_project::ImageDefaults;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::digest::Digest;
use crate::{Result, refuse};

const DOCUMENT_BYTES_MAX: u64 = 4 << 20;
const NESTING_MAX: usize = 4;

#[derive(Deserialize)]
pub struct Descriptor {
    pub digest: Digest,
    pub platform: Option<Platform>,
    pub annotations: Option<BTreeMap<String, String>>,
}

#[derive(Deserialize)]
pub struct Platform {
    os: String,
    architecture: String,
}

impl Platform {
    pub fn is_ours(&self) -> bool {
        self.os == "linux" && self.architecture == "amd64"
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.os, self.architecture)
    }
}

/// An index or a manifest. An index has only `manifests`, and a manifest has only the other fields.
#[derive(Default, Deserialize)]
pub struct Document {
    pub manifests: Option<Vec<Descriptor>>,
    config: Option<Descriptor>,
    layers: Option<Vec<Descriptor>>,
}

#[derive(Deserialize)]
pub struct Configuration {
    #[serde(flatten)]
    pub platform: Platform,
    pub config: Option<ImageDefaults>,
    pub rootfs: RootFs,
}

#[derive(Deserialize)]
pub struct RootFs {
    pub diff_ids: Option<Vec<Digest>>,
}

pub fn read(reader: impl Read, expected: Option<&Digest>) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if reader.take(DOCUMENT_BYTES_MAX + 1).read_to_end(&mut bytes)? as u64 > DOCUMENT_BYTES_MAX {
        return refuse(format!(
            "a manifest or configuration passes the limit of {} MiB",
            DOCUMENT_BYTES_MAX >> 20
        ));
    }
    expected.map_or(Ok(()), |digest| digest.check(&Digest::of(&bytes)))?;
    Ok(bytes)
}

pub fn parse<T: DeserializeOwned>(bytes: &[u8], what: &str) -> Result<T> {
    serde_json::from_slice(bytes)
        .or_else(|cause| refuse(format!("its {what} is malformed: {cause}")))
}

pub fn wrong_platform<'a, T>(found: impl Iterator<Item = &'a Platform>) -> Result<T> {
    let found: Vec<_> = found.filter(|it| it.os != "unknown").map(Platform::to_string).collect();
    refuse(format!("it is built for {}, and only linux/amd64 can run", found.join(", ")))
}

impl Document {
    /// Follows indexes to the manifest for linux/amd64, and returns the digests of its
    /// configuration and its layers. `fetch` gives a document by its digest.
    pub fn resolve(
        mut self,
        fetch: impl Fn(&Digest) -> Result<Vec<u8>>,
    ) -> Result<(Digest, Vec<Digest>)> {
        for _ in 0..=NESTING_MAX {
            if let Some(config) = self.config {
                return Ok((
                    config.digest,
                    self.layers.into_iter().flatten().map(|it| it.digest).collect(),
                ));
            }
            let Some(all) = self.manifests.filter(|all| !all.is_empty()) else {
                return refuse("it has no manifest");
            };
            let Some(ours) =
                all.iter().find(|it| it.platform.as_ref().is_none_or(Platform::is_ours))
            else {
                return wrong_platform(all.iter().filter_map(|it| it.platform.as_ref()));
            };
            self = parse(&fetch(&ours.digest)?, "manifest")?;
        }
        refuse(format!("its indexes nest deeper than the limit of {NESTING_MAX}"))
    }
}
