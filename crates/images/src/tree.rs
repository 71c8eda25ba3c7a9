//! Stacks layers into one tree, as an overlay file system shows them.

use std::fs::File;
use std::io::{BufReader, Read};

use elsewhen_inputs::{FileKind, HostPath, Index, IndexedFile, Metadata};
use tar::EntryType;

use crate::{Result, refuse};

const ENTRIES_MAX: usize = 1_000_000;
const PATH_BYTES_MAX: usize = 4096;
const WHITEOUT: &[u8] = b".wh.";
const OPAQUE: &[u8] = b".wh..wh..opq";

enum Item {
    File(IndexedFile),
    HardLink(HostPath),
    /// A device or a pipe. It hides what is below it, and does not exist for a guest.
    Special,
}

/// Splits a path into its names. As in a `chroot`, `..` stops at the root.
fn names_in(written: &[u8]) -> Result<Vec<Vec<u8>>> {
    if written.len() > PATH_BYTES_MAX {
        return refuse(format!("a path passes the limit of {PATH_BYTES_MAX} bytes"));
    }
    let mut names = Vec::new();
    for name in written.split(|&byte| byte == b'/') {
        match name {
            b"" | b"." => {}
            b".." => drop(names.pop()),
            _ => names.push(name.to_vec()),
        }
    }
    Ok(names)
}

fn path_of(names: &[Vec<u8>]) -> HostPath {
    names.iter().fold(HostPath::new("/"), |path, name| path.join(name))
}

fn read_item(entry: &tar::Entry<impl Read>, layer: usize) -> Result<Item> {
    let (header, link) = (entry.header(), entry.link_name_bytes().unwrap_or_default());
    let kind = match header.entry_type() {
        EntryType::Directory => FileKind::Directory,
        EntryType::Regular | EntryType::Continuous => FileKind::File { size: entry.size() },
        EntryType::Symlink if !link.is_empty() => FileKind::Symlink { target: HostPath::new(link) },
        EntryType::Link => return Ok(Item::HardLink(path_of(&names_in(&link)?))),
        _ => return Ok(Item::Special),
    };
    // Some writers leave these fields blank.
    let [uid, gid, seconds] =
        [header.uid(), header.gid(), header.mtime()].map(|field| field.unwrap_or(0));
    let modified_ns = (seconds as i64).saturating_mul(1_000_000_000);
    let metadata = Metadata {
        kind,
        permissions: header.mode()? & 0o7777,
        uid: uid as u32,
        gid: gid as u32,
        modified_ns,
    };
    Ok(Item::File(IndexedFile { metadata, layer, offset: entry.raw_file_position() }))
}

fn empty_folder(index: &mut Index, folder: &HostPath) {
    let start = folder.join(b"");
    let inside = index.files.range(&start..).map(|(path, _)| path.clone());
    for path in
        inside.take_while(|path| path.as_bytes().starts_with(start.as_bytes())).collect::<Vec<_>>()
    {
        index.files.remove(&path);
    }
}

fn is_folder(file: Option<&IndexedFile>) -> bool {
    file.is_some_and(|file| file.metadata.kind == FileKind::Directory)
}

fn set(index: &mut Index, path: HostPath, file: Option<IndexedFile>) {
    if !is_folder(file.as_ref()) {
        empty_folder(index, &path);
    }
    match file {
        Some(file) => index.files.insert(path, file),
        None => index.files.remove(&path),
    };
}

/// Lays a layer over those that `index` has.
pub fn add_layer(index: &mut Index, digest: &str, file: File) -> Result<()> {
    let (layer, mut items) = (index.layers.len(), Vec::new());
    index.layers.push(digest.into());
    let too_many = || refuse(format!("it passes the limit of {ENTRIES_MAX} entries"));
    // Whiteouts are applied before any file is added, because they hide only what lower layers
    // have.
    for entry in tar::Archive::new(BufReader::new(file)).entries_with_seek()? {
        let entry = entry?;
        let names = names_in(&entry.path_bytes())?;
        let Some((name, folder)) = names.split_last() else { continue };
        match name.strip_prefix(WHITEOUT) {
            _ if name == OPAQUE => empty_folder(index, &path_of(folder)),
            Some(hidden) => set(index, path_of(folder).join(hidden), None),
            None if items.len() == ENTRIES_MAX => return too_many(),
            None => items.push((names, read_item(&entry, layer)?)),
        }
    }
    let metadata =
        Metadata { kind: FileKind::Directory, permissions: 0o755, uid: 0, gid: 0, modified_ns: 0 };
    let implied = IndexedFile { metadata, layer, offset: 0 };
    for (names, item) in items {
        for folder in (1..names.len()).rev().map(|len| path_of(&names[..len])) {
            if is_folder(index.files.get(&folder)) {
                break;
            }
            index.files.insert(folder, implied.clone());
        }
        let file = match item {
            Item::File(file) => Some(file),
            Item::HardLink(target) => index.files.get(&target).cloned(),
            Item::Special => None,
        };
        set(index, path_of(&names), file);
        if index.files.len() > ENTRIES_MAX {
            return too_many();
        }
    }
    Ok(())
}
