//! The translations that exist, and how to find them.

mod chunks;
mod coverage;
mod generated;
mod guessing;
mod images;
mod linking;
mod recent;

use std::collections::BTreeSet;
use std::io;
use std::ops::Range;

use chunks::ChunkTable;
pub(crate) use coverage::Coverage;
use generated::{Door, Generated};
use images::{Image, Images};
use recent::Recent;
use rustc_hash::FxHashMap;

use crate::host::{Arena, layout};
use crate::memory::{CodeRange, Origin};
use crate::shake::Shake;
use crate::translate::{
    Assembler, Block, Emitter, Entry, INDIRECT_PLACE, INDIRECT_STUB, Mode, Site, Stub, StubKind,
    Tables, Undecodable, decode_one, jump_bytes, stub_address,
};
use crate::{Access, Addressing, Fault, Memory, Statistics};

/// More than one block adds to any area.
const BLOCK_BYTES_MAX: u32 = 16 * 1024;
/// Instructions run for each block translated, which take about five times as long as that did.
const RIPE_RUNS: u64 = 16_384;
/// So little code runs as fast wherever it lies.
const RIPE_BLOCKS_MIN: u64 = 1_000;

/// How control came to the address that is looked up.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Arrival {
    /// In no way that can be linked.
    Plain,
    /// Through this stub.
    Edge(u32),
    Indirect,
    /// Through this stub of an indirect branch that has no guess yet.
    Unguessed(u32),
    /// From the address's own translation, whose bytes have changed.
    Stale,
    /// At this door, which is shut.
    Door(u32),
}

/// The translations of one mode.
struct Area {
    range: Range<u32>,
    cursor: u32,
    /// By image number and offset.
    entries: FxHashMap<(u32, u32), Entry>,
    /// In order of host address.
    sites: Vec<Site>,
}

impl Area {
    fn new(range: Range<u32>) -> Self {
        Self { cursor: range.start, range, entries: FxHashMap::default(), sites: Vec::new() }
    }

    fn is_full(&self) -> bool {
        self.range.end - self.cursor < BLOCK_BYTES_MAX
    }
}

impl Image {
    fn key(self, rip: u64) -> (u32, u32) {
        (self.number, (rip - self.range.start) as u32)
    }
}

pub(crate) struct Cache {
    pub arena: Arena,
    pub tables: Tables,
    pub statistics: Statistics,
    pub shake: Shake,
    pub coverage: Option<Coverage>,
    /// All that guests have completed.
    pub instructions: u64,
    /// What that was when this timeline or branch began.
    pub epoch_start: u64,
    /// Nothing is linked to these addresses, so control leaves the cache before each.
    pub breakpoints: BTreeSet<u64>,
    chunks: ChunkTable,
    images: Images,
    generated: Generated,
    recent: Recent,
    fast: Area,
    careful: Area,
    assembler: Assembler,
    /// Stubs below this number have their code, which outlives a flush.
    stubs_written: u32,
}

impl Cache {
    pub fn new(shake: Shake, coverage: bool) -> io::Result<Self> {
        let mut cache = Self {
            arena: Arena::new()?,
            tables: Tables::default(),
            statistics: Statistics::default(),
            shake,
            coverage: coverage.then(Coverage::default),
            instructions: 0,
            epoch_start: 0,
            breakpoints: BTreeSet::new(),
            chunks: ChunkTable::new(),
            images: Images::new(),
            generated: Generated::new(),
            recent: Recent::new(),
            fast: Area::new(layout::FAST),
            careful: Area::new(layout::CAREFUL),
            assembler: Assembler::new(),
            stubs_written: 0,
        };
        cache.assembler.stub_tail();
        cache.write_assembled();
        cache.start_empty();
        Ok(cache)
    }

    fn start_empty(&mut self) {
        self.tables.stubs.push(Stub { kind: StubKind::Indirect, place: INDIRECT_PLACE });
        self.write_stubs();
        self.arena.targets().fill(stub_address(INDIRECT_STUB).into());
    }

    /// Forgets every translation, and with them every stub that an [`Arrival`] names.
    pub fn flush(&mut self) {
        self.statistics.flushes += 1;
        self.shake.start_life();
        self.assembler.has_fast_loop ^= self.shake.is_on();
        self.images.clear();
        self.generated.clear();
        self.recent.clear();
        (self.fast, self.careful) = (Area::new(layout::FAST), Area::new(layout::CAREFUL));
        self.tables = Tables::default();
        self.start_empty();
    }

    fn is_full(&self) -> bool {
        layout::STUBS.end - stub_address(self.tables.stubs.len() as u32) < BLOCK_BYTES_MAX
            || self.fast.is_full()
            || self.careful.is_full()
            || self.images.is_full()
    }

    /// Code lies in the order first run, so a program's start scatters what it runs from then on.
    /// One flush gathers that. A short branch would not win back the cost, so each counts alone.
    fn is_ripe(&self) -> bool {
        let Statistics { blocks, flushes, .. } = self.statistics;
        flushes == 0
            && self.instructions - self.epoch_start > RIPE_RUNS * blocks.max(RIPE_BLOCKS_MIN)
    }

    fn area(&mut self, mode: Mode) -> &mut Area {
        match mode {
            Mode::Fast => &mut self.fast,
            Mode::Careful => &mut self.careful,
        }
    }

    #[inline]
    pub fn activate<L: Clone + PartialEq>(&mut self, memory: &mut Memory<L>) {
        self.arena.control().base = memory.base();
        if memory.addressing() == Addressing::Fast {
            self.arena.select_segment(memory.base());
        } else {
            self.chunks.activate(&mut self.arena, memory);
        }
        self.images.activate(&mut self.arena, memory);
        self.notice_changes(memory);
    }

    /// The site of a host instruction that faulted.
    pub fn site(&mut self, mode: Mode, host: u64) -> Site {
        let sites = &self.area(mode).sites;
        match sites.binary_search_by_key(&host, |site| site.host.into()) {
            Ok(index) => sites[index],
            Err(_) => panic!("translated code faulted at {host:#x}, where it cannot"),
        }
    }

    /// The code to run for `rip`, with its mode and how much of `budget` it may use.
    #[inline]
    pub fn find<L: Clone + PartialEq>(
        &mut self,
        memory: &mut Memory<L>,
        rip: u64,
        budget: u64,
        arrival: Arrival,
    ) -> Result<(u32, Mode, u64), Fault> {
        let mode = if budget < Mode::FAST_BUDGET_MIN { Mode::Careful } else { Mode::Fast };
        let budget = budget.min(Mode::BUDGET_MAX);
        if (arrival, mode) == (Arrival::Plain, Mode::Fast)
            && !self.shake.is_due(self.tables.stubs.len())
            && let Some(entry) = self.recent.get(memory.code_stamp(), rip)
        {
            return Ok((entry, mode, budget));
        }
        self.look_up(memory, rip, mode, budget, arrival)
    }

    #[inline(never)]
    fn look_up<L: Clone + PartialEq>(
        &mut self,
        memory: &mut Memory<L>,
        rip: u64,
        mode: Mode,
        budget: u64,
        mut arrival: Arrival,
    ) -> Result<(u32, Mode, u64), Fault> {
        if self.keeps_probe(memory, rip, arrival) {
            arrival = Arrival::Plain;
        }
        if self.is_full() || self.is_ripe() || self.shake.is_due(self.tables.stubs.len()) {
            self.flush();
            arrival = Arrival::Plain;
        }
        let image = self.images.at(&mut self.arena, rip);
        let mut image = image.ok_or_else(|| memory.fault_at(rip, Access::Execute))?;
        if matches!(image.range.origin, Origin::Changing { .. }) && self.watch(memory, rip) {
            image = self.images.watched_at(&mut self.arena, rip, memory.addressing());
        }
        if let Arrival::Door(door) = arrival {
            if image.range.origin != Origin::Watched {
                self.abandon_doors();
                arrival = Arrival::Plain;
            } else if mode == Mode::Careful {
                arrival = Arrival::Plain;
            } else if let Some(entry) = self.reopen(memory, door, rip) {
                return Ok((entry, mode, budget));
            }
        }
        if let Arrival::Unguessed(stub) = arrival {
            arrival = self.guess(stub, image, rip, mode);
        }
        self.bridge(arrival, image, rip);
        if let Some(entry) = self.reuse(image, rip, mode, arrival) {
            if (arrival, mode) == (Arrival::Plain, Mode::Fast) {
                self.recent.insert(memory.code_stamp(), rip, entry);
            }
            return Ok((entry, mode, budget));
        }
        // A thread that was stopped inside a block finishes it where it stopped. Otherwise every
        // instruction would come to start a fast block of its own.
        if (arrival, mode) == (Arrival::Plain, Mode::Fast)
            && let Some(entry) = self.careful.entries.get(&image.key(rip))
            && entry.rest_of_block > 0
        {
            return Ok((entry.host, Mode::Careful, entry.rest_of_block.into()));
        }
        Ok((self.translate(memory, image, rip, mode, arrival)?, mode, budget))
    }

    #[inline]
    fn reuse(&mut self, image: Image, rip: u64, mode: Mode, arrival: Arrival) -> Option<u32> {
        let margin = self.margin(arrival, image, mode);
        let entry = self.area(mode).entries.get_mut(&image.key(rip))?;
        let host = entry.host;
        match arrival {
            Arrival::Plain | Arrival::Unguessed(_) => {}
            Arrival::Stale | Arrival::Door(_) => return None,
            Arrival::Edge(_) if margin < entry.margin => return None,
            Arrival::Edge(_) => self.link(arrival, image, mode, host),
            Arrival::Indirect if mode == Mode::Careful || entry.has_landing => {}
            Arrival::Indirect => {
                entry.has_landing = true;
                self.assembler.start_at(self.fast.cursor);
                self.start_landing(image, rip);
                self.assembler.jump(host);
                self.fast.cursor = self.write_assembled();
            }
        }
        Some(host)
    }

    #[cold]
    fn translate<L: Clone + PartialEq>(
        &mut self,
        memory: &mut Memory<L>,
        image: Image,
        rip: u64,
        mode: Mode,
        arrival: Arrival,
    ) -> Result<u32, Fault> {
        let CodeRange { start, end, origin, addressing } = image.range;
        let changing = matches!(origin, Origin::Changing { .. });
        // An entry in the middle of a block would skip the check of its bytes.
        let limit = if changing && mode == Mode::Careful { 1 } else { self.shake.block_limit() };
        let translated = match origin {
            Origin::Watched => self.translate_watched(memory, image, rip, mode, arrival),
            _ => Block::decode(
                // SAFETY: decoding writes no guest memory, and nor does emitting the block.
                unsafe { memory.code(start, end - start) },
                start,
                origin,
                addressing,
                rip,
                limit,
                &self.breakpoints,
            )
            .map(|block| self.emit(&block, image, rip, mode, arrival)),
        };
        match translated {
            Ok(entry) => Ok(entry),
            Err(Undecodable::Faults(fault)) => Err(fault),
            Err(Undecodable::Truncated) => {
                // An instruction that spans two images is an image of its own, linked to no other.
                let end = decode_one(memory, rip)?.next_ip();
                let origin = Origin::Changing { slot: memory.slot() };
                let image = self.images.of(CodeRange { start: rip, end, origin, addressing });
                let arrival = if arrival == Arrival::Stale { arrival } else { Arrival::Plain };
                match self.reuse(image, rip, mode, arrival) {
                    Some(entry) => Ok(entry),
                    None => self.translate(memory, image, rip, mode, arrival),
                }
            }
        }
    }

    fn emit(&mut self, block: &Block, image: Image, rip: u64, mode: Mode, arrival: Arrival) -> u32 {
        self.statistics.blocks += 1;
        // A block that one edge could not afford is replaced by one that any can. Code that
        // changes always checks, since old links lead on to each new translation.
        let key = image.key(rip);
        let is_behind_door = matches!(arrival, Arrival::Door(_));
        let is_renewal = is_behind_door || arrival == Arrival::Stale;
        let replaces = !is_renewal && self.area(mode).entries.remove(&key).is_some();
        let must_check = replaces || is_renewal || block.changing || arrival == Arrival::Plain;
        let margin = if must_check { 0 } else { self.margin(arrival, image, mode) };
        self.link_to_next(arrival, image, mode);
        let cursor = self.area(mode).cursor;
        self.assembler.start_at(cursor);
        let has_landing = (arrival, mode) == (Arrival::Indirect, Mode::Fast);
        if has_landing {
            self.start_landing(image, rip);
        }
        let start = self.assembler.here();
        let area = if mode == Mode::Fast { &mut self.fast } else { &mut self.careful };
        let (code, tables) = (&mut self.assembler, &mut self.tables);
        let mut emitter =
            Emitter::new(code, tables, &mut area.sites, block, image.number, mode, margin);
        if (image.range.origin, mode) == (Origin::Watched, Mode::Fast) && !is_behind_door {
            let doors = &mut self.generated.doors;
            let stub = emitter.door(doors.len() as u32);
            doors.push(Door { host: start, stub, target: None, straddles: false });
        }
        if self.coverage.is_some() && mode == Mode::Fast {
            emitter.cover_bytecodes();
        }
        emitter.emit(|address, entry| {
            let host = if address == rip { start } else { entry.host };
            area.entries.entry(image.key(address)).or_insert(Entry { host, has_landing, ..entry });
        });
        // Whatever led to a stale translation now leads on to this one.
        let first = area.entries[&key].host;
        self.area(mode).cursor = self.write_assembled();
        if first != start && !is_behind_door {
            self.arena.write_code(first, &jump_bytes(first, start));
        }
        self.write_stubs();
        start
    }

    /// Copies the assembler's code into the arena, and says where it ends.
    fn write_assembled(&mut self) -> u32 {
        self.arena.write_code(self.assembler.origin(), self.assembler.bytes());
        self.assembler.here()
    }

    fn write_stubs(&mut self) {
        while (self.stubs_written as usize) < self.tables.stubs.len() {
            self.assembler.stub(self.stubs_written);
            self.write_assembled();
            self.stubs_written += 1;
        }
    }
}
