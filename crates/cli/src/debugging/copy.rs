//! Copies files out of a node. Links are followed there, so only plain files and folders arrive.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use elsewhen_world::{Browser, Found, NodeId, Simulation, WorldError};

use crate::error::Error;
use crate::terminal::{say, warn};

const PIECE_BYTES: u64 = 1 << 20;

/// It never writes in place of another file.
pub fn out(
    simulation: &mut Simulation,
    node: NodeId,
    path: &str,
    to: Option<&Path>,
) -> Result<(), Error> {
    if let Err(down) = simulation.require_up(node) {
        warn(format_args!("{down}; this is what its disk holds"));
    }
    let refuse = |cause| Error::Input(format!("--copy {path}: {cause}"));
    let mut browser = simulation.kernel().browse(node);
    let found = browser.find(path).map_err(WorldError::from)?;
    let found = found.ok_or_else(|| refuse("the node has no such file at that moment"))?;
    if !found.is_folder() && found.size().is_none() {
        return Err(refuse(
            "it is no file or folder on a disk; a command such as `cat` can read it",
        ));
    }
    let name = Path::new(path).file_name().map(Path::new);
    let target = match to {
        Some(folder) if folder.is_dir() => name.map(|name| folder.join(name)),
        _ => to.or(name).map(Path::to_owned),
    };
    let target = target.ok_or_else(|| refuse("give the copy a new name with --to"))?;
    let (mut pending, mut seen) = (vec![(found, target.clone())], BTreeSet::new());
    while let Some((found, target)) = pending.pop() {
        let blame = |cause| Error::Input(format!("{}: {cause}", target.display()));
        if found.is_folder() && seen.insert(found.id()) {
            fs::create_dir(&target).map_err(blame)?;
            for child in browser.list(&found).map_err(WorldError::from)? {
                let target = target.join(&child.name);
                pending.push((child, target));
            }
        } else if let Some(size) = found.size() {
            copy_file(&mut browser, &found, size, &target).map_err(blame)?;
        }
    }
    say(target.display());
    Ok(())
}

fn copy_file(browser: &mut Browser, found: &Found, size: u64, target: &Path) -> io::Result<()> {
    let file = File::create_new(target)?;
    for offset in (0..size).step_by(PIECE_BYTES as usize) {
        let bytes = browser.read(found, offset, PIECE_BYTES).map_err(io::Error::other)?;
        let bytes = bytes.ok_or(io::ErrorKind::PermissionDenied)?;
        if bytes.iter().any(|&byte| byte != 0) {
            file.write_all_at(&bytes, offset)?;
        }
    }
    file.set_len(size)
}
