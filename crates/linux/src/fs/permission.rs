//! What an inode's owner and mode let a caller do.

use super::inode::Inode;
use crate::base::credentials::{Capability, Credentials};

impl Inode {
    pub fn is_owned_by(&self, caller: &Credentials) -> bool {
        caller.can(Capability::ActAsOwner) || caller.file_user() == self.attributes.get().uid
    }

    /// `wanted` is made of `R_OK`, `W_OK` and `X_OK`.
    pub fn permits(&self, caller: &Credentials, wanted: i32) -> bool {
        let attributes = self.attributes.get();
        let granted = if caller.can(Capability::OverrideAccess) {
            if self.is_directory() || attributes.permissions & 0o111 != 0 { 7 } else { 6 }
        } else if caller.file_user() == attributes.uid {
            attributes.permissions >> 6
        } else if caller.in_group(attributes.gid) {
            attributes.permissions >> 3
        } else {
            attributes.permissions
        };
        wanted as u32 & !granted == 0
    }
}
