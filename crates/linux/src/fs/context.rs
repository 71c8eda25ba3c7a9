//! Where a process's paths begin, and the mask for the files that it creates.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use super::inode::Inode;

/// Linux's `fs_struct`, which processes share under `CLONE_FS`.
#[derive(Clone)]
pub struct FsContext {
    pub directory: RefCell<Rc<Inode>>,
    /// Set by `chroot`.
    pub root: RefCell<Option<Rc<Inode>>>,
    pub umask: Cell<u32>,
}

impl FsContext {
    pub fn new(directory: Rc<Inode>) -> Self {
        Self { directory: directory.into(), root: None.into(), umask: Cell::new(0o022) }
    }

    pub fn directory(&self) -> Rc<Inode> {
        self.directory.borrow().clone()
    }

    pub fn root(&self) -> Option<Rc<Inode>> {
        self.root.borrow().clone()
    }
}
