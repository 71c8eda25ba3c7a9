//! A process's address space, and where things go in it.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use elsewhen_cpu::{ADDRESS_LIMIT, Backing, Memory, PAGE_BYTES, Protection, Region, WINDOWS_MAX};

use crate::api::refusal;
use crate::base::id::Serials;
use crate::base::stop::*;
use crate::fs::open_file::OpenFile;

/// Nothing is mapped below this, so that null pointers fault.
pub const LOWEST_ADDRESS: u64 = 0x1_0000;
pub const PROGRAM_BASE: u64 = 0x1000_0000;
/// Code below 2 GiB translates to shorter and faster instructions.
pub const LOW_AREA: Range<u64> = 0x4000_0000..0x7fff_0000;
pub const HIGH_AREA: Range<u64> = 4 << 30..ADDRESS_LIMIT - (2 << 30);
pub const STACK_TOP: u64 = ADDRESS_LIMIT - 0x1_0000;
pub const STACK_BYTES_MAX: u64 = 1 << 30;
/// Windows held back from `fork`, so that services can always start and `execve` can always work.
const WINDOWS_RESERVED: usize = 64;

#[derive(Clone, PartialEq)]
pub enum Label {
    Anonymous,
    /// Anonymous memory that a child does not get.
    Unforked,
    /// Anonymous memory that a child gets as zeros.
    Wiped,
    Heap,
    Stack,
    File(Rc<MappedFile>),
}

impl Label {
    pub fn shared_file(&self) -> Option<&Rc<OpenFile>> {
        match self {
            Self::File(mapped) => mapped.shared.as_ref(),
            _ => None,
        }
    }
}

#[derive(PartialEq)]
pub struct MappedFile {
    pub path: Vec<u8>,
    pub inode: u64,
    /// A shared mapping keeps its file open.
    pub shared: Option<Rc<OpenFile>>,
}

/// Counts a cluster's address spaces.
pub struct Spaces {
    serials: Serials,
    /// Every address space holds a clone.
    alive: Rc<()>,
    pub made: u64,
}

impl Spaces {
    pub fn new(serials: &Serials) -> Self {
        Self { serials: serials.clone(), alive: Rc::new(()), made: 0 }
    }

    pub fn has_room_for_another(&self) -> bool {
        Rc::strong_count(&self.alive) + WINDOWS_RESERVED < WINDOWS_MAX
    }
}

pub struct AddressSpace {
    pub id: u64,
    pub memory: Memory<Label>,
    /// From the end of the program to the current break.
    pub heap: Range<u64>,
    pub arguments: Range<u64>,
    pub environment: Range<u64>,
    /// The vector that its program started with.
    pub auxiliary: Rc<[u8]>,
    /// Where the dynamic loader lies, if the program has one.
    pub loader: Range<u64>,
    /// The commands of `membarrier` by which it has registered.
    pub barriers: u32,
    _counted: Rc<()>,
}

impl AddressSpace {
    pub fn new(spaces: &mut Spaces) -> Outcome<Self> {
        spaces.made += 1;
        Ok(Self {
            id: spaces.serials.next(),
            memory: Memory::new()?,
            heap: 0..0,
            arguments: 0..0,
            environment: 0..0,
            auxiliary: Rc::default(),
            loader: 0..0,
            barriers: 0,
            _counted: Rc::clone(&spaces.alive),
        })
    }

    pub fn fork(&self, spaces: &mut Spaces) -> Outcome<Self> {
        spaces.made += 1;
        let mut memory = self.memory.duplicate()?;
        for region in self.memory.regions(0..ADDRESS_LIMIT) {
            match region.label {
                Label::Unforked => memory.unmap(region.start..region.end)?,
                Label::Wiped => memory.discard(region.start..region.end)?,
                _ => {}
            }
        }
        Ok(Self {
            id: spaces.serials.next(),
            memory,
            heap: self.heap.clone(),
            arguments: self.arguments.clone(),
            environment: self.environment.clone(),
            auxiliary: Rc::clone(&self.auxiliary),
            loader: self.loader.clone(),
            barriers: self.barriers,
            _counted: Rc::clone(&spaces.alive),
        })
    }

    pub fn into_shared(self) -> Rc<RefCell<Self>> {
        Rc::new(RefCell::new(self))
    }

    pub fn region_at(&self, address: u64) -> Option<&Region<Label>> {
        self.memory.regions(address..address.saturating_add(1)).next()
    }

    pub fn is_free(&self, range: &Range<u64>) -> bool {
        range.start >= LOWEST_ADDRESS
            && range.end <= ADDRESS_LIMIT
            && self.memory.regions(range.clone()).next().is_none()
    }

    /// How many bytes from the start of `range` are mapped, without a hole, with `needed`.
    pub fn reach(&self, range: Range<u64>, needed: Protection) -> u64 {
        let mut reached = range.start;
        for region in self.memory.regions(range.clone()) {
            // The processor can read whatever it can write or run.
            let implied =
                if region.protection.is_empty() { Protection::empty() } else { Protection::READ };
            if region.start > reached || !(region.protection | implied).contains(needed) {
                break;
            }
            reached = region.end;
        }
        reached.min(range.end) - range.start
    }

    pub fn is_mapped(&self, range: &Range<u64>) -> bool {
        self.reach(range.clone(), Protection::empty()) == range.end - range.start
    }

    /// The highest gap of `len` bytes in the first of `areas` that has one.
    pub fn find_gap(&self, len: u64, areas: &[Range<u64>]) -> Outcome {
        let in_area = |area: &Range<u64>| {
            let mut top = area.end;
            for region in self.memory.regions(area.clone()).rev() {
                if top.saturating_sub(region.end) >= len {
                    break;
                }
                top = region.start;
            }
            top.checked_sub(len).filter(|&start| start >= area.start)
        };
        areas.iter().find_map(in_area).ok_or_else(|| unsupported(refusal::ADDRESSES, ENOMEM))
    }

    pub fn map_zero(&mut self, range: Range<u64>, label: Label) -> Outcome<()> {
        let protection = Protection::READ | Protection::WRITE;
        let Range { start, end } = range;
        Ok(self.memory.map(Region { start, end, protection, backing: Backing::Zero, label })?)
    }

    /// How much of `range` is private, and writable or not as asked.
    pub fn private_bytes(&self, range: Range<u64>, writable: bool) -> u64 {
        let regions = self.memory.regions(range.clone()).filter(|region| {
            !matches!(region.backing, Backing::Shared { .. })
                && region.protection.contains(Protection::WRITE) == writable
        });
        regions.map(|region| region.end.min(range.end) - region.start.max(range.start)).sum()
    }

    pub fn charged_bytes(&self) -> u64 {
        self.private_bytes(0..ADDRESS_LIMIT, true)
    }

    pub fn mapped_bytes(&self) -> u64 {
        self.memory.regions(0..ADDRESS_LIMIT).map(|region| region.end - region.start).sum()
    }
}

pub fn page_floor(address: u64) -> u64 {
    address & !(PAGE_BYTES - 1)
}

/// Saturates at the last page, which no window holds.
pub fn page_ceiling(address: u64) -> u64 {
    page_floor(address.saturating_add(PAGE_BYTES - 1))
}
