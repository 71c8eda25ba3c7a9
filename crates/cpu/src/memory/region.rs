//! Runs of pages that are mapped alike.

use std::ops::Range;

use super::{FrozenPages, PAGE_BYTES, SharedPages};
use crate::Access;

bitflags::bitflags! {
    /// As on x86, a page that allows anything allows reading.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Protection: u32 {
        const READ = 1;
        const WRITE = 2;
        const EXECUTE = 4;
    }

    /// How a child's copy of some pages differs from its parent's.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct OnFork: u8 {
        const UNMAP = 1;
        const WIPE = 2;
    }
}

impl Protection {
    pub(super) fn allows(self, access: Access) -> bool {
        match access {
            Access::Read => !self.is_empty(),
            Access::Write => self.contains(Self::WRITE),
            Access::Execute => self.contains(Self::EXECUTE),
        }
    }
}

/// What a region holds. `offset` belongs to the region's first byte and is page-aligned.
#[derive(Clone)]
pub enum Backing {
    Zero,
    Private { pages: FrozenPages, offset: u64 },
    Shared { pages: SharedPages, offset: u64 },
}

impl Backing {
    pub(super) fn advanced(&self, bytes: u64) -> Self {
        let mut backing = self.clone();
        if let Self::Private { offset, .. } | Self::Shared { offset, .. } = &mut backing {
            *offset = offset.saturating_add(bytes);
        }
        backing
    }

    pub(super) fn allow(&self, protection: Protection) -> std::io::Result<()> {
        match self {
            Self::Shared { pages, .. } if protection.contains(Protection::WRITE) => pages.own(),
            _ => Ok(()),
        }
    }

    fn same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Zero, Self::Zero) => true,
            (Self::Private { pages, offset }, Self::Private { pages: others, offset: at }) => {
                pages.same(others) && offset == at
            }
            (Self::Shared { pages, offset }, Self::Shared { pages: others, offset: at }) => {
                pages.same(others) && offset == at
            }
            _ => false,
        }
    }
}

#[derive(Clone)]
pub struct Region<L> {
    pub start: u64,
    pub end: u64,
    pub protection: Protection,
    pub backing: Backing,
    pub label: L,
}

impl<L> Region<L> {
    pub(super) fn range(&self) -> Range<u64> {
        self.start..self.end
    }

    /// Where the pages that lie wholly past the end of the file begin.
    pub(super) fn backed_end(&self) -> u64 {
        let (len, offset) = match &self.backing {
            Backing::Zero => return self.end,
            Backing::Private { pages, offset } => (pages.len(), *offset),
            Backing::Shared { pages, offset } => (pages.len(), *offset),
        };
        let backed = len.next_multiple_of(PAGE_BYTES).saturating_sub(offset);
        self.end.min(self.start.saturating_add(backed))
    }

    /// The part that the host maps. Frozen pages cannot grow, so their tail stays inaccessible.
    pub(super) fn hosted(&self) -> Range<u64> {
        match self.backing {
            Backing::Private { .. } => self.start..self.backed_end(),
            _ => self.range(),
        }
    }
}

/// A region and its history.
#[derive(Clone)]
pub(super) struct Mapping<L> {
    pub region: Region<L>,
    /// Whether it was ever writable, so that it may differ from its backing.
    pub altered: bool,
    pub on_fork: OnFork,
}

impl<L: Clone + PartialEq> Mapping<L> {
    pub fn new(region: Region<L>) -> Self {
        let altered = region.protection.contains(Protection::WRITE);
        Self { region, altered, on_fork: OnFork::empty() }
    }

    /// The part inside `range`, which must overlap it.
    pub fn clipped(&self, range: &Range<u64>) -> Self {
        let mut part = self.clone();
        part.region.start = self.region.start.max(range.start);
        part.region.end = self.region.end.min(range.end);
        part.region.backing = self.region.backing.advanced(part.region.start - self.region.start);
        part
    }

    /// Whether some pages may hold bytes that exist nowhere else.
    pub fn has_own_pages(&self) -> bool {
        self.altered && !matches!(self.region.backing, Backing::Shared { .. })
    }

    pub fn continues_into(&self, next: &Self) -> bool {
        let (left, right) = (&self.region, &next.region);
        // Unaltered file pages stay apart from altered ones, to keep their shared translations.
        let is_file = matches!(left.backing, Backing::Private { .. });
        left.end == right.start
            && left.protection == right.protection
            && left.label == right.label
            && self.on_fork == next.on_fork
            && (self.altered == next.altered || !is_file)
            && left.backing.advanced(left.end - left.start).same(&right.backing)
    }
}
