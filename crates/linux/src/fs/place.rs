//! A name in a directory: where a path ends, and how an entry changes.

use std::rc::Rc;

use super::inode::Inode;
use crate::base::stop::*;

/// Where a path ends, whether or not something is there.
pub struct Place {
    pub parent: Rc<Inode>,
    pub name: Vec<u8>,
    pub inode: Option<Rc<Inode>>,
    pub trailing_slash: bool,
}

impl Place {
    pub fn existing(&self) -> Outcome<Rc<Inode>> {
        let inode = self.inode.clone().ok_or(ENOENT)?;
        require(!self.trailing_slash || inode.is_directory(), ENOTDIR)?;
        Ok(inode)
    }

    pub fn is_dots(&self) -> bool {
        self.name == b"." || self.name == b".."
    }
}

/// One entry of a directory, before and after.
pub struct Slot {
    pub directory: Rc<Inode>,
    pub name: Vec<u8>,
    pub old: Option<Rc<Inode>>,
    pub new: Option<Rc<Inode>>,
}

/// Whether `path` is `folder` or lies inside it.
pub fn is_under(path: &[u8], folder: &str) -> bool {
    let rest = path.strip_prefix(folder.trim_end_matches('/').as_bytes());
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(b"/"))
}
