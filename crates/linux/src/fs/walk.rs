//! From a path to an inode, and the permission checks on the way.

use std::rc::Rc;

use super::inode::{Inode, Kind};
use super::procfs;
use crate::stop::*;
use crate::task::Task;

const LINKS_MAX: u32 = 40;
const NAME_BYTES_MAX: usize = 255;
pub const CURRENT_DIRECTORY: u64 = libc::AT_FDCWD as u64;

/// Whether a link in a path's last place is followed.
#[derive(Clone, Copy, PartialEq)]
pub enum Follow {
    Yes,
    /// Only if a slash comes after it.
    No,
    /// The call is about the entry itself.
    Never,
}

impl Follow {
    pub fn unless(flag_set: bool) -> Self {
        if flag_set { Self::No } else { Self::Yes }
    }
}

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

impl Task<'_, '_> {
    /// `directory` is a descriptor or [`CURRENT_DIRECTORY`].
    pub fn walk(&mut self, directory: u64, path: &[u8], follow: Follow) -> Outcome<Place> {
        require(!path.is_empty(), ENOENT)?;
        let start = if path[0] == b'/' { Rc::clone(self.root()) } else { self.start(directory)? };
        self.walk_from(start, path, follow, &mut 0)
    }

    pub fn walk_at(&mut self, directory: u64, address: u64, follow: Follow) -> Outcome<Place> {
        let path = self.read_path(address)?;
        self.walk(directory, &path, follow)
    }

    /// The inode that a call with `AT_EMPTY_PATH` and `AT_SYMLINK_NOFOLLOW` flags means.
    pub fn inode_at(&mut self, directory: u64, address: u64, flags: i32) -> Outcome<Rc<Inode>> {
        let path = self.read_path(address)?;
        if path.is_empty() && flags & libc::AT_EMPTY_PATH != 0 {
            return self.start(directory);
        }
        let follow = Follow::unless(flags & libc::AT_SYMLINK_NOFOLLOW != 0);
        self.walk(directory, &path, follow)?.existing()
    }

    pub fn root(&self) -> &Rc<Inode> {
        self.process().root.as_ref().unwrap_or(&self.node.mounts.root)
    }

    fn start(&self, directory: u64) -> Outcome<Rc<Inode>> {
        if directory as i32 == libc::AT_FDCWD {
            return Ok(Rc::clone(&self.process().directory));
        }
        Ok(Rc::clone(&self.any_file(directory)?.inode))
    }

    fn walk_from(
        &mut self,
        start: Rc<Inode>,
        path: &[u8],
        follow: Follow,
        links: &mut u32,
    ) -> Outcome<Place> {
        let mut parent = if path[0] == b'/' { Rc::clone(self.root()) } else { start };
        let mut names = path.split(|&byte| byte == b'/').filter(|name| !name.is_empty());
        let last = names.next_back().unwrap_or(b".");
        for name in names {
            parent = self.descend(parent, name, true, links)?.inode.ok_or(ENOENT)?;
        }
        let trailing_slash = path.ends_with(b"/");
        let follows = follow == Follow::Yes || follow == Follow::No && trailing_slash;
        let mut place = self.descend(parent, last, follows, links)?;
        place.trailing_slash |= trailing_slash;
        Ok(place)
    }

    fn descend(
        &mut self,
        parent: Rc<Inode>,
        name: &[u8],
        follows: bool,
        links: &mut u32,
    ) -> Outcome<Place> {
        require(parent.is_directory(), ENOTDIR)?;
        self.check_access(&parent, libc::X_OK)?;
        require(name.len() <= NAME_BYTES_MAX, ENAMETOOLONG)?;
        let mut inode = match name {
            b"." => Some(Rc::clone(&parent)),
            b".." if parent.id == self.root().id => Some(Rc::clone(&parent)),
            b".." => Some(self.node.mounts.parent_of(&parent)),
            _ => match parent.child(self.cluster, name)? {
                Some(child) => Some(self.node.mounts.uncover(child)),
                None => procfs::child(self, &parent, name),
            },
        };
        match inode.as_ref().map(|inode| &inode.kind) {
            Some(Kind::Symlink(target)) if follows => {
                *links += 1;
                require(*links <= LINKS_MAX, ELOOP)?;
                return self.walk_from(parent, target, Follow::Yes, links);
            }
            Some(Kind::MagicLink { target, .. }) if follows => inode = Some(Rc::clone(target)),
            _ => {}
        }
        Ok(Place { parent, name: name.to_vec(), inode, trailing_slash: false })
    }

    /// The absolute path of a place, with links resolved.
    pub fn path_of(&self, place: &Place) -> Vec<u8> {
        match &place.inode {
            Some(inode) if inode.is_directory() => self.node.mounts.path_of_directory(inode),
            _ => self.node.mounts.path_of(&place.parent, &place.name),
        }
    }

    /// `wanted` is made of `R_OK`, `W_OK` and `X_OK`.
    pub fn check_access(&self, inode: &Inode, wanted: i32) -> Outcome<()> {
        if wanted & libc::W_OK != 0 && matches!(inode.kind, Kind::File(_) | Kind::Directory(_)) {
            require(!self.node.mounts.is_read_only(inode), EROFS)?;
        }
        require(self.process().credentials.permits(inode, wanted), EACCES)
    }

    /// Creates an entry at a free place.
    pub fn create(
        &mut self,
        place: &Place,
        permissions: u32,
        make: impl FnOnce(u64) -> Kind,
    ) -> Outcome<Rc<Inode>> {
        self.check_creatable(place)?;
        self.cluster.quota.require_inode()?;
        let inode = self.new_inode(place.parent.device, permissions, make);
        let parent = place.parent.attributes.get();
        if parent.permissions & libc::S_ISGID != 0 {
            let inherited = if inode.is_directory() { libc::S_ISGID } else { 0 };
            inode.change(self.timestamp_ns(), |attributes| {
                attributes.gid = parent.gid;
                attributes.permissions |= inherited;
            });
        }
        self.set_entries([(place, Some(Rc::clone(&inode)))]);
        Ok(inode)
    }

    pub fn check_creatable(&self, place: &Place) -> Outcome<()> {
        require(place.inode.is_none(), EEXIST)?;
        require(place.parent.attributes.get().links > 0, ENOENT)?;
        self.check_access(&place.parent, libc::W_OK)
    }
}
