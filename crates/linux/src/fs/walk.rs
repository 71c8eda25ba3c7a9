//! From a path to an inode, and the permission checks on the way.

use std::rc::Rc;

use super::directory::Images;
use super::inode::{Inode, Kind};
use super::mounts::Mounts;
use super::place::Place;
use crate::base::credentials::Credentials;
use crate::base::stop::*;

const LINKS_MAX: u32 = 40;
pub const CONFINED: u64 = libc::RESOLVE_BENEATH | libc::RESOLVE_IN_ROOT;
const NAME_BYTES_MAX: usize = 255;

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

/// Makes the entry of a generated directory that has this name, if it has one.
pub type Generate<'a> = &'a dyn Fn(&Rc<Inode>, &[u8]) -> Option<Rc<Inode>>;

pub struct Walker<'a, 'host> {
    pub images: &'a mut Images<'host>,
    pub mounts: &'a Mounts,
    /// No `..` leads above it.
    pub root: Rc<Inode>,
    pub credentials: &'a Credentials,
    pub generate: Generate<'a>,
    /// The `RESOLVE_` flags of `openat2`. Under those that confine it, `root` is where it starts.
    pub limits: u64,
}

impl Walker<'_, '_> {
    /// A relative path begins at `start`.
    pub fn walk(&mut self, start: Rc<Inode>, path: &[u8], follow: Follow) -> Outcome<Place> {
        self.walk_from(start, path, follow, &mut 0)
    }

    fn forbid(&self, limits: u64, otherwise: Stop) -> Outcome<()> {
        require(self.limits & limits == 0, otherwise)
    }

    fn check_crossing(&self, from: &Inode, to: &Inode) -> Outcome<()> {
        if from.device == to.device { Ok(()) } else { self.forbid(libc::RESOLVE_NO_XDEV, EXDEV) }
    }

    fn walk_from(
        &mut self,
        start: Rc<Inode>,
        path: &[u8],
        follow: Follow,
        links: &mut u32,
    ) -> Outcome<Place> {
        let mut parent = start;
        if path.starts_with(b"/") {
            self.forbid(libc::RESOLVE_BENEATH, EXDEV)?;
            self.check_crossing(&parent, &self.root)?;
            parent = Rc::clone(&self.root);
        }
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
        require(parent.permits(self.credentials, libc::X_OK), EACCES)?;
        require(name.len() <= NAME_BYTES_MAX, ENAMETOOLONG)?;
        let mut inode = match name {
            b"." => Some(Rc::clone(&parent)),
            b".." if parent.id == self.root.id => {
                self.forbid(libc::RESOLVE_BENEATH, EXDEV)?;
                Some(Rc::clone(&parent))
            }
            b".." => Some(self.mounts.parent_of(&parent)),
            _ => match parent.child(self.images, name)? {
                Some(child) => Some(self.mounts.uncover(child)),
                None => (self.generate)(&parent, name),
            },
        };
        match inode.as_ref().map(|inode| &inode.kind) {
            Some(Kind::Symlink(target)) if follows => {
                self.forbid(libc::RESOLVE_NO_SYMLINKS, ELOOP)?;
                *links += 1;
                require(*links <= LINKS_MAX, ELOOP)?;
                return self.walk_from(parent, target, Follow::Yes, links);
            }
            Some(Kind::MagicLink { target, .. }) if follows => {
                self.forbid(libc::RESOLVE_NO_SYMLINKS | libc::RESOLVE_NO_MAGICLINKS, ELOOP)?;
                self.forbid(CONFINED, EXDEV)?;
                inode = Some(Rc::clone(target));
            }
            _ => {}
        }
        inode.as_ref().map_or(Ok(()), |inode| self.check_crossing(&parent, inode))?;
        Ok(Place { parent, name: name.to_vec(), inode, trailing_slash: false })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::credentials::Ids;
    use crate::base::id::Serials;
    use crate::fs::directory::Origin;
    use crate::fs::inode::Attributes;

    /// The number of the inode that a user finds in a small tree.
    fn find(uid: u32, path: &str, follow: Follow) -> Outcome {
        let inode = |id, mode, kind| Inode::new(id, 9, kind, Attributes::new(mode, 0));
        let root = inode(1, 0o755, Kind::directory(Origin::Nowhere));
        let private = inode(2, 0o700, Kind::directory(Origin::Nowhere));
        private.set_child(b"file", Some(inode(3, 0o644, Kind::empty_file())));
        root.set_child(b"private", Some(private));
        root.set_child(b"link", Some(inode(4, 0o777, Kind::Symlink("../private/file".into()))));
        root.set_child(b"loop", Some(inode(5, 0o777, Kind::Symlink("loop".into()))));
        let mut credentials = Credentials::default();
        credentials.set_user(Ids::all(uid));
        let mut walker = Walker {
            images: &mut Images { inputs: &mut Default::default(), serials: Serials::default() },
            mounts: &Mounts::new(Rc::clone(&root), Rc::clone(&root), false),
            root: Rc::clone(&root),
            credentials: &credentials,
            generate: &|_, _| None,
            limits: 0,
        };
        Ok(walker.walk(root, path.as_bytes(), follow)?.existing()?.id)
    }

    #[test]
    fn links_are_followed_as_asked() {
        assert_eq!(find(0, "/link", Follow::Yes), Ok(3));
        assert_eq!(find(0, "/link", Follow::No), Ok(4));
        assert_eq!(find(0, "/link/", Follow::No), Err(ENOTDIR));
        assert_eq!(find(0, "/loop", Follow::Yes), Err(ELOOP));
    }

    #[test]
    fn a_link_is_no_way_into_a_private_folder() {
        assert_eq!(find(1000, "private", Follow::Yes), Ok(2));
        assert_eq!(find(1000, "link", Follow::Yes), Err(EACCES));
    }
}
