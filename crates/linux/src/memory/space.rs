//! A process's address space.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use elsewhen_cpu::{ADDRESS_LIMIT, Backing, Memory, PAGE_BYTES, Protection, Region};

use super::layout::{LOWEST_ADDRESS, Layout};
use super::spaces::Spaces;
use crate::base::stop::*;
use crate::fs::open_file::OpenFile;

#[derive(Clone, PartialEq)]
pub enum Label {
    Anonymous,
    Heap,
    Stack,
    /// Anonymous memory that a fault just below it extends.
    GrowsDown,
    Vdso,
    /// The page that the vDSO reads.
    Vvar,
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
    pub layout: Layout,
    pub vdso: u64,
    /// The real clock's lead, as the vDSO has it.
    pub lead_ns: i64,
    /// The cluster's count of instructions when it last ran.
    pub last_run: u64,
    _counted: Rc<()>,
}

impl AddressSpace {
    pub fn new(spaces: &mut Spaces) -> Self {
        spaces.made += 1;
        Self {
            id: spaces.serials.next(),
            memory: Memory::new(),
            heap: 0..0,
            arguments: 0..0,
            environment: 0..0,
            auxiliary: Rc::default(),
            loader: 0..0,
            barriers: 0,
            layout: Layout::default(),
            vdso: 0,
            lead_ns: 0,
            last_run: 0,
            _counted: Rc::clone(&spaces.alive),
        }
    }

    pub fn fork(&mut self, spaces: &mut Spaces) -> Outcome<Self> {
        spaces.made += 1;
        let memory = self.memory.duplicate()?;
        Ok(Self {
            id: spaces.serials.next(),
            memory,
            heap: self.heap.clone(),
            arguments: self.arguments.clone(),
            environment: self.environment.clone(),
            auxiliary: Rc::clone(&self.auxiliary),
            loader: self.loader.clone(),
            _counted: Rc::clone(&spaces.alive),
            ..*self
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

    pub fn map_zero(&mut self, range: Range<u64>, label: Label) -> Outcome<()> {
        let protection = Protection::READ | Protection::WRITE;
        let Range { start, end } = range;
        Ok(self.memory.map(Region { start, end, protection, backing: Backing::Zero, label })?)
    }

    /// Maps `more` as a part of the mapping that holds `address`.
    pub fn extend(&mut self, address: u64, more: Region<Label>) -> Outcome<()> {
        let (range, on_fork) = (more.start..more.end, self.memory.on_fork(address));
        self.memory.map(more)?;
        self.memory.set_on_fork(range, on_fork, true);
        Ok(())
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

    /// The same, with the stack at the size that Linux starts it with. Here it is mapped whole.
    pub fn committed_bytes(&self) -> u64 {
        const FIRST_STACK_BYTES: u64 = 132 << 10;
        let stack = self
            .region_at(self.layout.stack_top.wrapping_sub(1))
            .filter(|it| it.label == Label::Stack);
        let stack_bytes = stack.map_or(0, |it| self.private_bytes(it.start..it.end, true));
        self.charged_bytes() - stack_bytes.saturating_sub(FIRST_STACK_BYTES)
    }

    /// The size of the files that it can run.
    pub fn code_bytes(&self) -> u64 {
        let regions = self.memory.regions(0..ADDRESS_LIMIT).filter(|region| is_code(region));
        regions.map(|region| region.end - region.start).sum()
    }

    pub fn mapped_bytes(&self) -> u64 {
        self.memory.regions(0..ADDRESS_LIMIT).map(|region| region.end - region.start).sum()
    }
}

pub fn is_code(region: &Region<Label>) -> bool {
    matches!(region.backing, Backing::Private { .. })
        && region.protection.contains(Protection::EXECUTE)
}

pub fn page_floor(address: u64) -> u64 {
    address & !(PAGE_BYTES - 1)
}

/// Saturates at the last page, which no guest can map.
pub fn page_ceiling(address: u64) -> u64 {
    page_floor(address.saturating_add(PAGE_BYTES - 1))
}
