//! A look at a node's files from outside.

use std::rc::Rc;

use elsewhen_inputs::Inputs;

use crate::cluster::Cluster;
use crate::fs::inode::{Inode, Kind};
use crate::fs::mounts::Mounts;
use crate::fs::root;
use crate::stop::*;
use crate::{KernelError, NodeSpec};

const LINKS_MAX: u32 = 40;

pub struct Browser<'a, 'host> {
    pub(crate) cluster: &'a mut Cluster<'host>,
    pub(crate) mounts: &'a Mounts,
}

/// What a name leads to, with links followed.
pub struct Found {
    pub name: String,
    inode: Rc<Inode>,
}

impl Found {
    /// Equal for two names of one file.
    pub fn id(&self) -> u64 {
        self.inode.id
    }

    pub fn is_folder(&self) -> bool {
        self.inode.is_directory()
    }

    /// `None` unless it is a regular file.
    pub fn size(&self) -> Option<u64> {
        self.inode.contents().map(|contents| contents.borrow().len())
    }

    pub fn is_executable(&self) -> bool {
        self.inode.contents().is_some() && self.inode.attributes.get().permissions & 0o111 != 0
    }
}

/// What a guest could not find or read is not there.
fn if_there<T>(outcome: Outcome<T>) -> Result<Option<T>, KernelError> {
    match outcome {
        Err(Stop::Fail(_)) => Ok(None),
        other => {
            other.map(Some).map_err(|stop| KernelError::new("cannot read a node's files", stop))
        }
    }
}

impl Browser<'_, '_> {
    /// Shows `look` the files that a node will start with.
    pub fn preview<T>(
        inputs: &mut Inputs,
        spec: &NodeSpec,
        look: impl FnOnce(&mut Browser) -> Result<T, KernelError>,
    ) -> Result<T, KernelError> {
        let cluster = &mut Cluster::new(inputs, 0);
        let mounts = &root::build(cluster, spec)
            .map_err(|stop| KernelError::new(root::BUILD_FAILURE, stop))?;
        look(&mut Browser { cluster, mounts })
    }

    pub fn find(&mut self, path: &str) -> Result<Option<Found>, KernelError> {
        let inode = if_there(self.walk(Rc::clone(&self.mounts.root), path.as_bytes(), &mut 0))?;
        Ok(inode.map(|inode| Found { name: path.into(), inode }))
    }

    /// In the order of their names.
    pub fn list(&mut self, folder: &Found) -> Result<Vec<Found>, KernelError> {
        let mut all = Vec::new();
        for (name, _) in if_there(folder.inode.children(self.cluster))?.unwrap_or_default() {
            let inode = if_there(self.walk(Rc::clone(&folder.inode), &name, &mut 0))?;
            all.extend(
                inode.map(|inode| Found { name: String::from_utf8_lossy(&name).into(), inode }),
            );
        }
        Ok(all)
    }

    /// Up to `len` bytes. `None` unless it is a regular file.
    pub fn read(
        &mut self,
        file: &Found,
        offset: u64,
        len: u64,
    ) -> Result<Option<Vec<u8>>, KernelError> {
        let Some(mut contents) = file.inode.contents().map(|it| it.borrow_mut()) else {
            return Ok(None);
        };
        if_there(contents.load(self.cluster.inputs).map(|()| contents.read(offset, len)))
    }

    fn walk(&mut self, start: Rc<Inode>, path: &[u8], links: &mut u32) -> Outcome<Rc<Inode>> {
        let mut at = if path.starts_with(b"/") { Rc::clone(&self.mounts.root) } else { start };
        for name in path.split(|&byte| byte == b'/').filter(|name| !matches!(*name, b"" | b".")) {
            let child = match name {
                b".." => self.mounts.parent_of(&at),
                _ => self.mounts.uncover(at.child(self.cluster, name)?.ok_or(ENOENT)?),
            };
            at = match &child.kind {
                Kind::Symlink(target) => {
                    *links += 1;
                    require(*links <= LINKS_MAX, ELOOP)?;
                    self.walk(at, target, links)?
                }
                _ => child,
            };
        }
        Ok(at)
    }
}
