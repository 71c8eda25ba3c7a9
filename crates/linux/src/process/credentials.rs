//! Who a process is. An effective user of 0 has every capability, and any other has none.

use crate::fs::inode::Inode;
use crate::stop::*;

#[derive(Clone, Copy, Default)]
pub struct Ids {
    pub real: u32,
    pub effective: u32,
    pub saved: u32,
}

impl Ids {
    pub fn all(id: u32) -> Self {
        Self { real: id, effective: id, saved: id }
    }

    pub fn contains(self, id: u32) -> bool {
        [self.real, self.effective, self.saved].contains(&id)
    }
}

#[derive(Clone, Default)]
pub struct Credentials {
    pub user: Ids,
    pub group: Ids,
    pub groups: Vec<u32>,
}

impl Credentials {
    pub fn is_root(&self) -> bool {
        self.user.effective == 0
    }

    pub fn in_group(&self, gid: u32) -> bool {
        self.group.effective == gid || self.groups.contains(&gid)
    }

    pub fn owns(&self, inode: &Inode) -> bool {
        self.is_root() || self.user.effective == inode.attributes.get().uid
    }

    /// `wanted` is made of `R_OK`, `W_OK` and `X_OK`.
    pub fn permits(&self, inode: &Inode, wanted: i32) -> bool {
        let attributes = inode.attributes.get();
        let granted = if self.is_root() {
            if inode.is_directory() || attributes.permissions & 0o111 != 0 { 7 } else { 6 }
        } else if self.user.effective == attributes.uid {
            attributes.permissions >> 6
        } else if self.in_group(attributes.gid) {
            attributes.permissions >> 3
        } else {
            attributes.permissions
        };
        wanted as u32 & !granted == 0
    }

    pub fn check_may_signal(&self, target: &Self) -> Outcome<()> {
        let matches = |id| id == target.user.real || id == target.user.saved;
        require(self.is_root() || matches(self.user.real) || matches(self.user.effective), EPERM)
    }
}
