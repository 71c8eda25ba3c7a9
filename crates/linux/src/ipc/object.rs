//! What all System V objects have: a key, an owner and a mode.

use std::collections::BTreeMap;

use crate::base::credentials::{Capability, Credentials};
use crate::base::stop::*;
use crate::base::wait::Key;

pub type Table<T> = BTreeMap<i32, Object<T>>;

pub struct Object<T> {
    pub key: i32,
    /// A user and a group.
    pub owner: [u32; 2],
    pub creator: [u32; 2],
    pub mode: u32,
    pub changed_seconds: u64,
    pub wait_key: Key,
    pub body: T,
}

impl<T> Object<T> {
    /// `wanted` is made of `R_OK` and `W_OK`.
    pub fn check_access(&self, caller: &Credentials, wanted: i32) -> Outcome<()> {
        let parties = [self.owner, self.creator];
        let granted = if parties.iter().any(|&[user, _]| user == caller.user.effective) {
            self.mode >> 6
        } else if parties.iter().any(|&[_, group]| caller.in_group(group)) {
            self.mode >> 3
        } else {
            self.mode
        };
        require(wanted as u32 & !granted == 0 || caller.can(Capability::OverrideIpcAccess), EACCES)
    }

    /// The answer to `IPC_STAT`: an `ipc64_perm`, then the kind's own fields.
    pub fn describe(&self, fields: &[u64]) -> Vec<u8> {
        let ([user, group], [maker, maker_group]) = (self.owner, self.creator);
        let permissions =
            [self.key as u32, user, group, maker, maker_group, self.mode, 0, 0, 0, 0, 0, 0];
        [bytemuck::bytes_of(&permissions), bytemuck::cast_slice(fields), &[0; 16]].concat()
    }
}
