//! The changes that a file in memory no longer allows.

use libc::{F_SEAL_FUTURE_WRITE, F_SEAL_GROW, F_SEAL_SEAL, F_SEAL_SHRINK, F_SEAL_WRITE};

use crate::base::stop::*;

#[derive(Clone, Copy)]
pub struct Seals(pub i32);

impl Default for Seals {
    /// A file takes no seals unless `memfd_create` was asked to allow them.
    fn default() -> Self {
        Self(F_SEAL_SEAL)
    }
}

impl Seals {
    pub fn with(self, more: i32) -> Outcome<Self> {
        let known = F_SEAL_SEAL | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE | F_SEAL_FUTURE_WRITE;
        require(more & !known == 0, EINVAL)?;
        self.forbid(F_SEAL_SEAL).map(|()| Self(self.0 | more))
    }

    fn forbid(self, seals: i32) -> Outcome<()> {
        require(self.0 & seals == 0, EPERM)
    }

    pub fn check_write(self) -> Outcome<()> {
        self.forbid(F_SEAL_WRITE | F_SEAL_FUTURE_WRITE)
    }

    pub fn check_resize(self, old_len: u64, len: u64) -> Outcome<()> {
        match len.cmp(&old_len) {
            std::cmp::Ordering::Less => self.forbid(F_SEAL_SHRINK),
            std::cmp::Ordering::Equal => Ok(()),
            std::cmp::Ordering::Greater => self.forbid(F_SEAL_GROW),
        }
    }
}
