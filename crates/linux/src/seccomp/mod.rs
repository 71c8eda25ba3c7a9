//! The limits that a thread has put on its own system calls.

pub mod program;

use std::rc::Rc;

use self::program::{Data, Program};
use crate::base::stop::*;

/// `AUDIT_ARCH_X86_64`.
pub const ARCHITECTURE: u32 = 0xc000_003e;
/// For all the filters of a thread together. Each counts a few more than it has.
const INSTRUCTIONS_MAX: usize = 32_768;
const INSTRUCTIONS_PER_FILTER: usize = 4;

#[derive(Clone, Default)]
pub enum Seccomp {
    #[default]
    Disabled,
    Strict,
    /// Oldest first. Threads share the filters that they have inherited.
    Filters(Rc<[Rc<Program>]>),
}

impl Seccomp {
    /// As `PR_GET_SECCOMP` and /proc give it.
    pub fn mode(&self) -> u32 {
        match self {
            Self::Disabled => libc::SECCOMP_MODE_DISABLED,
            Self::Strict => libc::SECCOMP_MODE_STRICT,
            Self::Filters(_) => libc::SECCOMP_MODE_FILTER,
        }
    }

    pub fn filters(&self) -> &[Rc<Program>] {
        if let Self::Filters(filters) = self { filters } else { &[] }
    }

    pub fn with_filter(&self, program: Program) -> Outcome<Self> {
        let earlier = self.filters().iter().map(|it| it.len() + INSTRUCTIONS_PER_FILTER);
        require(earlier.sum::<usize>() + program.len() <= INSTRUCTIONS_MAX, ENOMEM)?;
        Ok(Self::Filters(self.filters().iter().cloned().chain([Rc::new(program)]).collect()))
    }

    /// Whether a thread can take `other` in place of this without losing a limit.
    pub fn is_ancestor_of(&self, other: &Self) -> bool {
        let (own, theirs) = (self.filters(), other.filters());
        !matches!(self, Self::Strict)
            && own.len() <= theirs.len()
            && own.iter().zip(theirs).all(|(own, theirs)| Rc::ptr_eq(own, theirs))
    }

    /// The harshest answer of any filter. Among equals, the newest filter's data counts.
    pub fn judge(&self, number: u32, address: u64, registers: [u64; 6]) -> u32 {
        let mut words = [u64::from(number) | u64::from(ARCHITECTURE) << 32; 8];
        words[1] = address;
        words[2..].copy_from_slice(&registers);
        let data: Data = bytemuck::cast(words);
        let answers = self.filters().iter().rev().map(|filter| filter.run(&data));
        let harshest = answers.min_by_key(|answer| (answer & libc::SECCOMP_RET_ACTION_FULL) as i32);
        harshest.unwrap_or(libc::SECCOMP_RET_ALLOW)
    }
}
