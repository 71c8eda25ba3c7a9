//! An OCI layout, as a folder or an archive, and the archive that `docker save` writes.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Component, Path, PathBuf};

use elsewhen_project::FoundImage;
use serde::Deserialize;

use crate::digest::Digest;
use crate::import::Importer;
use crate::manifest::{self, Descriptor, Document};
use crate::{Result, layer, refuse};

const NAME_KEYS: [&str; 2] = ["io.containerd.image.name", "org.opencontainers.image.ref.name"];

enum Bundle {
    Folder(PathBuf),
    /// A tar file, with the range of bytes of each member.
    Archive(File, BTreeMap<PathBuf, Range<u64>>),
}

/// An item of the manifest.json of `docker save`.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Saved {
    config: PathBuf,
    repo_tags: Option<Vec<String>>,
    layers: Option<Vec<PathBuf>>,
}

/// `name` chooses among several images.
pub fn fetch(path: &Path, name: Option<&str>, importer: &Importer) -> Result<FoundImage> {
    import(path, name, importer).map(|(found, _)| found)
}

/// Like [`fetch`], but also returns the configuration.
pub fn import(
    path: &Path,
    name: Option<&str>,
    importer: &Importer,
) -> Result<(FoundImage, Vec<u8>)> {
    let bundle = Bundle::open(path, importer)?;
    let document =
        |path: &Path, digest: Option<&Digest>| manifest::read(bundle.member(path)?, digest);
    let blob = |digest: &Digest| Path::new("blobs/sha256").join(digest.hex());
    let (configuration, layers): (_, Vec<_>) = if bundle.member("manifest.json".as_ref()).is_ok() {
        let all: Vec<Saved> =
            manifest::parse(&document("manifest.json".as_ref(), None)?, "manifest.json")?;
        let chosen =
            choose(all, name, |saved| saved.repo_tags.clone().unwrap_or_default())?.swap_remove(0);
        let stated = chosen
            .config
            .file_stem()
            .and_then(|it| Digest::try_from(format!("sha256:{}", it.display())).ok());
        (
            document(&chosen.config, stated.as_ref())?,
            chosen.layers.into_iter().flatten().map(|path| (path, None)).collect(),
        )
    } else {
        let mut index: Document =
            manifest::parse(&document("index.json".as_ref(), None)?, "index.json")?;
        index.manifests = Some(choose(index.manifests.take().unwrap_or_default(), name, names_of)?);
        let (config, layers) = index.resolve(|digest| document(&blob(digest), Some(digest)))?;
        (
            document(&blob(&config), Some(&config))?,
            layers.into_iter().map(|it| (blob(&it), Some(it))).collect(),
        )
    };
    let found = importer.import(&configuration, |number| match layers.get(number) {
        Some((path, digest)) => Ok((bundle.member(path)?, digest.as_ref())),
        None => refuse("the manifest lacks it"),
    })?;
    Ok((found, configuration))
}

fn names_of(descriptor: &Descriptor) -> Vec<String> {
    NAME_KEYS.iter().filter_map(|&key| descriptor.annotations.as_ref()?.get(key).cloned()).collect()
}

/// Keeps the images with the wanted name. The result has at least one, and more only if the image
/// has several platforms.
fn choose<T>(
    mut all: Vec<T>,
    wanted: Option<&str>,
    names_of: impl Fn(&T) -> Vec<String>,
) -> Result<Vec<T>> {
    let known: Vec<_> = all.iter().flat_map(&names_of).collect();
    if let Some(wanted) = wanted {
        let endings = [format!("/{wanted}"), format!("/{wanted}:latest")];
        all.retain(|it| {
            names_of(it)
                .iter()
                .any(|name| endings.iter().any(|end| format!("/{name}").ends_with(end)))
        });
    }
    match (&all[..], wanted) {
        ([], Some(wanted)) => {
            refuse(format!("it holds no image named {wanted} (it has: {})", known.join(", ")))
        }
        ([], None) => refuse("it holds no image"),
        ([first, rest @ ..], _) if rest.iter().all(|it| names_of(it) == names_of(first)) => Ok(all),
        _ => refuse(format!("it holds several images; add `:` and one of: {}", known.join(", "))),
    }
}

/// Normalizes a member's path, so that `..` or a leading `/` cannot lead out of the bundle.
fn inside(path: &Path) -> PathBuf {
    let mut kept = PathBuf::new();
    for component in path.components() {
        match component {
            Component::Normal(name) => kept.push(name),
            Component::ParentDir => _ = kept.pop(),
            _ => {}
        }
    }
    kept
}

impl Bundle {
    fn open(path: &Path, importer: &Importer) -> Result<Self> {
        if path.is_dir() {
            return Ok(Self::Folder(path.into()));
        }
        let mut file = File::open(path)
            .or_else(|cause| refuse(format!("cannot read {}: {cause}", path.display())))?;
        let mut start = Vec::new();
        (&file).take(4).read_to_end(&mut start)?;
        file.rewind()?;
        let damaged = |cause| {
            crate::Error::Refused(format!("the archive is truncated, or no tar file ({cause})"))
        };
        if layer::is_compressed(&start) {
            let plain = importer.scratch()?.into_file();
            layer::copy_within_limit(file, &plain, |_| Ok(()))
                .map_err(|cause| damaged(cause.to_string()))?;
            file = plain;
            file.rewind()?;
        }
        let members = list(&file).map_err(|cause| damaged(cause.kind().to_string()))?;
        Ok(Self::Archive(file, members))
    }

    fn member(&self, path: &Path) -> Result<Box<dyn Read + '_>> {
        let path = inside(path);
        let opened: io::Result<Box<dyn Read>> = match self {
            Self::Folder(folder) => File::open(folder.join(&path)).map(|file| Box::new(file) as _),
            Self::Archive(file, members) => match members.get(&path) {
                Some(place) => (&*file)
                    .seek(SeekFrom::Start(place.start))
                    .map(|_| Box::new(file.take(place.end - place.start)) as _),
                None => {
                    return refuse(format!(
                        "the archive has no {}, so it is truncated or no image",
                        path.display()
                    ));
                }
            },
        };
        opened.or_else(|cause| refuse(format!("cannot read its {}: {cause}", path.display())))
    }
}

fn list(file: &File) -> io::Result<BTreeMap<PathBuf, Range<u64>>> {
    let (len, mut members, mut links) = (file.metadata()?.len(), BTreeMap::new(), Vec::new());
    for entry in tar::Archive::new(file).entries_with_seek()? {
        let entry = entry?;
        let (path, start) = (inside(&entry.path()?), entry.raw_file_position());
        if start.saturating_add(entry.size()) > len {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        // Docker stores a layer that occurs twice as a link to its first copy.
        match entry.link_name()? {
            Some(target) => links.push((inside(&path.with_file_name("").join(target)), path)),
            None => drop(members.insert(path, start..start + entry.size())),
        }
    }
    for (target, path) in links {
        members.extend(members.get(&target).cloned().map(|place| (path, place)));
    }
    Ok(members)
}
