//! Flips bits in the files that guests wrote.

use std::rc::Rc;

use rand::Rng;
use rand::seq::IndexedRandom;

use super::drive::Drive;
use crate::api::event::Loss;
use crate::base::stop::*;
use crate::fs::inode::Inode;
use crate::fs::mounts::Mounts;
use crate::fs::place::is_under;

/// Each bit is in a page that holds data, so that room set aside for later does not draw them.
pub fn flip_bits(
    drive: &mut Drive,
    mounts: &Mounts,
    time_ns: u64,
    under: &str,
    bits: u32,
) -> Outcome<Vec<Loss>> {
    let mut files = Vec::new();
    for (path, inode) in edited_files(mounts) {
        let extents = inode.contents().map(|it| it.borrow().save(0..u64::MAX)).unwrap_or_default();
        let pages: Vec<_> =
            extents.iter().map(|(at, bytes)| *at..at + bytes.len() as u64).collect();
        if is_under(&path, under) && !pages.is_empty() {
            files.push((path, inode, pages));
        }
    }
    let mut losses = Vec::new();
    for _ in 0..bits {
        let Some((path, inode, pages)) = files.choose(&mut drive.random) else { break };
        let page = pages.choose(&mut drive.random).expect("empty files were left out").clone();
        let (offset, bit) = (drive.random.random_range(page), drive.random.random_range(0..8));
        let mut contents = inode.contents().expect("it has pages").borrow_mut();
        let byte = contents.read(offset, 1)[0];
        contents.write(offset, &[byte ^ 1 << bit])?;
        losses.push(Loss {
            time_ns,
            path: String::from_utf8_lossy(path).into(),
            what: format!("bit {bit} of byte {offset} was flipped"),
        });
    }
    Ok(losses)
}

fn edited_files(mounts: &Mounts) -> Vec<(Vec<u8>, Rc<Inode>)> {
    let mut files = Vec::new();
    let mut unvisited = vec![(Vec::new(), Rc::clone(&mounts.root))];
    while let Some((path, inode)) = unvisited.pop() {
        if !inode.is_on_disk() || mounts.is_read_only(&inode) {
            continue;
        }
        for (name, child) in inode.known_children() {
            unvisited.push(([&path[..], b"/", &name].concat(), mounts.uncover(child)));
        }
        if inode.contents().is_some_and(|contents| contents.borrow().is_edited) {
            files.push((path, inode));
        }
    }
    files
}
