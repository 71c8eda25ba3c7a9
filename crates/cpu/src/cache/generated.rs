//! Code that a guest generates, which runs as fast as any other while its page is not written.
//!
//! Each fast block starts with a *door*: five bytes that do nothing while it is open, and leave
//! the cache while it is shut. A write shuts the doors of its page. When control comes to one of
//! them, the page is watched again, and only the blocks whose bytes differ are translated anew.

use rustc_hash::FxHashMap;

use super::images::Image;
use super::{Arrival, Cache};
use crate::translate::{
    Block, INSTRUCTION_BYTES_MAX, JUMP_BYTES, Mode, NO_OPERATION, Undecodable, decode_one,
    jump_bytes,
};
use crate::{Addressing, Memory, PAGE_BYTES};

/// Changes are tracked in 64 parts of a page, a bit for each.
const LINE_BYTES: u64 = PAGE_BYTES / 64;
/// A watch costs about as much as checking the bytes of this many instructions as they run.
const PAYBACK_INSTRUCTIONS: u64 = 4_000;
/// After this many more watches that did not pay than that did, a page's blocks check themselves.
const LOSSES_MAX: u32 = 64;

pub(super) struct Door {
    pub host: u32,
    /// Where it leads while shut.
    pub stub: u32,
    /// Where it leads while open. `None` once that translation is out of date.
    pub target: Option<u32>,
    /// Whether its block is one instruction that reaches into the next page.
    pub straddles: bool,
}

#[derive(Clone, Copy)]
enum Resident {
    Fast { door: u32 },
    Careful { key: (u32, u32) },
}

#[derive(Default)]
struct Page {
    /// As the residents were translated from them.
    bytes: Vec<u8>,
    /// Each with the lines that it came from.
    residents: Vec<(Resident, u64)>,
    open_doors: Vec<u32>,
    /// The instruction count at which the present watch began.
    watched_since: Option<u64>,
    losses: u32,
}

/// What one slot has generated. The next process in that slot often generates the same.
#[derive(Default)]
struct Space {
    owner: u64,
    addressing: Addressing,
    pages: FxHashMap<u64, Page>,
}

pub(super) struct Generated {
    spaces: Vec<Space>,
    running: usize,
    pub doors: Vec<Door>,
}

impl Generated {
    pub fn new() -> Self {
        Self { spaces: Vec::new(), running: 0, doors: Vec::new() }
    }

    pub fn clear(&mut self) {
        self.spaces.iter_mut().for_each(|space| space.pages.clear());
        self.doors.clear();
    }

    fn pages(&mut self) -> &mut FxHashMap<u64, Page> {
        &mut self.spaces[self.running].pages
    }

    fn page(&mut self, address: u64) -> &mut Page {
        self.pages().entry(page_of(address)).or_default()
    }
}

fn page_of(address: u64) -> u64 {
    address - address % PAGE_BYTES
}

impl Cache {
    /// Must come between any change to `memory` and the next entry into its code.
    #[inline]
    pub fn notice_changes<L: Clone + PartialEq>(&mut self, memory: &mut Memory<L>) {
        self.generated.running = memory.slot();
        if self.generated.spaces.get(memory.slot()).is_none_or(|space| space.owner != memory.id()) {
            self.change_owner(memory.id(), memory.addressing());
        }
        while let Some(page) = memory.pop_disturbed() {
            self.shut_doors(page);
        }
    }

    #[cold]
    fn change_owner(&mut self, owner: u64, addressing: Addressing) {
        let Generated { spaces, running, .. } = &mut self.generated;
        spaces.resize_with(spaces.len().max(*running + 1), Space::default);
        spaces[*running].owner = owner;
        let has_changed =
            std::mem::replace(&mut spaces[*running].addressing, addressing) != addressing;
        for page in self.generated.pages().keys().copied().collect::<Vec<_>>() {
            self.shut_doors(page);
        }
        if has_changed {
            self.abandon_doors();
        }
    }

    fn shut_doors(&mut self, page: u64) {
        let Some(page) = self.generated.pages().get_mut(&page) else { return };
        page.watched_since = None;
        for door in std::mem::take(&mut page.open_doors) {
            let Door { host, stub, .. } = self.generated.doors[door as usize];
            self.arena.write_code(host, &jump_bytes(host, stub));
        }
    }

    /// Says whether a store that faulted at `address` only met a watch, and can be repeated.
    pub fn allow_store<L: Clone + PartialEq>(
        &mut self,
        memory: &mut Memory<L>,
        address: u64,
    ) -> bool {
        if !memory.disturb(address..address.saturating_add(1)) {
            return false;
        }
        let page = self.generated.page(address);
        page.losses = match page.watched_since {
            Some(since) if self.instructions - since < PAYBACK_INSTRUCTIONS => page.losses + 1,
            _ => page.losses.saturating_sub(1),
        };
        self.notice_changes(memory);
        true
    }

    /// Watches the page of `address` if that pays, and drops the blocks that it no longer holds.
    pub(super) fn watch<L: Clone + PartialEq>(
        &mut self,
        memory: &mut Memory<L>,
        address: u64,
    ) -> bool {
        let (start, page) = (page_of(address), self.generated.page(address));
        if page.watched_since.is_some() {
            return true;
        }
        if page.losses >= LOSSES_MAX || !memory.watch(start) {
            return false;
        }
        page.watched_since = Some(self.instructions);
        // SAFETY: the bytes are only compared and copied, and no guest memory is written here.
        let bytes = unsafe { memory.code(start, PAGE_BYTES) };
        let lines = page.bytes.chunks(LINE_BYTES as usize).zip(bytes.chunks(LINE_BYTES as usize));
        let changed: u64 = lines.zip(0..).map(|((old, new), n)| u64::from(old != new) << n).sum();
        bytes.clone_into(&mut page.bytes);
        let evicted = page.residents.extract_if(.., |(_, lines)| *lines & changed != 0);
        for (resident, _) in evicted.collect::<Vec<_>>() {
            match resident {
                Resident::Fast { door } => self.generated.doors[door as usize].target = None,
                Resident::Careful { key } => _ = self.careful.entries.remove(&key),
            }
        }
        true
    }

    /// Makes the running process's doors unreachable, as one of them leads where it cannot.
    pub(super) fn abandon_doors(&mut self) {
        self.images.retire_watched(&mut self.arena);
        self.recent.clear();
        for page in self.generated.pages().values_mut() {
            (page.residents, page.open_doors) = Default::default();
        }
    }

    /// Opens the door at which control has stopped, unless its block is out of date.
    pub(super) fn reopen<L: Clone + PartialEq>(
        &mut self,
        memory: &mut Memory<L>,
        door: u32,
        rip: u64,
    ) -> Option<u32> {
        if self.generated.doors[door as usize].straddles && !self.watch(memory, rip + PAGE_BYTES) {
            self.generated.doors[door as usize].target = None;
        }
        self.generated.doors[door as usize].target?;
        self.open(door, rip);
        Some(self.generated.doors[door as usize].host)
    }

    fn open(&mut self, number: u32, rip: u64) {
        let Door { host, target, straddles, .. } = self.generated.doors[number as usize];
        let target = target.expect("only a door with a translation opens");
        let is_next = target == host + JUMP_BYTES;
        self.arena.write_code(host, &if is_next { NO_OPERATION } else { jump_bytes(host, target) });
        self.generated.page(rip).open_doors.push(number);
        if straddles {
            self.generated.page(rip + PAGE_BYTES).open_doors.push(number);
        }
    }

    /// Translates a block of a watched page. If that fails, the block must check itself.
    pub(super) fn translate_watched<L: Clone + PartialEq>(
        &mut self,
        memory: &mut Memory<L>,
        image: Image,
        rip: u64,
        mode: Mode,
        arrival: Arrival,
    ) -> Result<u32, Undecodable> {
        let (start, limit) = (page_of(rip), self.shake.block_limit());
        let straddles = mode == Mode::Fast
            && rip + INSTRUCTION_BYTES_MAX > start + PAGE_BYTES
            && decode_one(memory, rip).is_ok_and(|first| first.next_ip() > start + PAGE_BYTES)
            && self.watch(memory, start + PAGE_BYTES);
        let (len, limit) = if straddles { (2 * PAGE_BYTES, 1) } else { (PAGE_BYTES, limit) };
        // SAFETY: decoding writes no guest memory, and nor does emitting the block.
        let code = unsafe { memory.code(start, len) };
        let block = Block::decode(
            code,
            start,
            image.range.origin,
            memory.addressing(),
            rip,
            limit,
            &self.breakpoints,
        )?;
        let mut lines = [0; 2];
        for line in block.ranges().flat_map(|range| [range.start, range.end - 1]) {
            let line = (line - start) / LINE_BYTES;
            lines[line as usize / 64] |= 1 << (line % 64);
        }
        let entry = self.emit(&block, image, rip, mode, arrival);
        if mode == Mode::Careful {
            let keys = block.ranges().map(|range| image.key(range.start));
            let residents = keys.map(|key| (Resident::Careful { key }, lines[0]));
            self.generated.page(rip).residents.extend(residents);
            return Ok(entry);
        }
        let (door, target) = match arrival {
            Arrival::Door(door) => (door, entry),
            _ => (self.generated.doors.len() as u32 - 1, entry + JUMP_BYTES),
        };
        let shut = &mut self.generated.doors[door as usize];
        (shut.target, shut.straddles) = (Some(target), straddles);
        for (page, lines) in [start, start + PAGE_BYTES].into_iter().zip(lines) {
            if lines != 0 {
                self.generated.page(page).residents.push((Resident::Fast { door }, lines));
            }
        }
        self.open(door, rip);
        Ok(entry)
    }
}
