//! Mappings and their contents.

use elsewhen_cpu::{
    ADDRESS_LIMIT, Backing, BadAddress, Cpu, Exit, FrozenPages, Memory, Protection, Region,
    SharedPages,
};
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;

use crate::machine::*;

const CELLS: u64 = 16;

/// The reference for some private pages that are all alike: their bytes now, and after a discard.
#[derive(Clone, Copy)]
struct Cell {
    protection: Protection,
    byte: u8,
    original: u8,
}

/// A file in which cell `n` is full of `n + 1`.
fn numbered_file(cells: u8, cell_bytes: u64) -> FrozenPages {
    let bytes: Vec<_> = (1..=cells).map(|cell| vec![cell; cell_bytes as usize]).collect();
    FrozenPages::from_bytes(&bytes.concat()).unwrap()
}

/// A guest that fills cells, and what they should hold.
struct Modelled {
    guest: Guest,
    cells: [Option<Cell>; CELLS as usize],
    origin: u64,
    cell_bytes: u64,
    /// A small one and a large one.
    files: [FrozenPages; 2],
}

impl Modelled {
    fn address(&self, cell: u64) -> u64 {
        self.origin + cell * self.cell_bytes
    }

    fn change(&mut self, random: &mut Pcg64Mcg) {
        let (first, count) = (random.random_range(0..CELLS - 3), random.random_range(1..=4));
        let (range, cells) = (
            self.address(first)..self.address(first + count),
            first as usize..(first + count) as usize,
        );
        let protection = *[Protection::empty(), Protection::READ, READ_WRITE, READ_WRITE]
            .choose(random)
            .unwrap();
        let to = random.random_range(0..CELLS - 3);
        let (target, memory) = (self.address(to), &mut self.guest.memory);
        match random.random_range(0..11) {
            0..3 => {
                let file = self.files.get(random.random_range(0..4));
                let backing = file.map_or(Backing::Zero, |file| Backing::Private {
                    pages: file.clone(),
                    offset: 2 * self.cell_bytes,
                });
                map(memory, range, protection, backing);
                for (cell, number) in self.cells[cells].iter_mut().zip(3..) {
                    let byte = if file.is_some() { number } else { 0 };
                    *cell = Some(Cell { protection, byte, original: byte });
                }
            }
            3 => {
                memory.unmap(range).unwrap();
                self.cells[cells].fill(None);
            }
            4 | 5 => {
                memory.protect(range, protection).unwrap();
                self.cells[cells]
                    .iter_mut()
                    .flatten()
                    .for_each(|cell| cell.protection = protection);
            }
            6 => {
                memory.discard(range).unwrap();
                self.cells[cells].iter_mut().flatten().for_each(|cell| cell.byte = cell.original);
            }
            7 => *memory = memory.duplicate().unwrap(),
            8 => drop(memory.duplicate().unwrap()),
            9 if random.random() => memory.park().unwrap(),
            _ if to.abs_diff(first) >= count => {
                memory.relocate(range, target).unwrap();
                self.cells.copy_within(cells.clone(), to as usize);
                self.cells[cells].fill(None);
            }
            _ => {}
        }
    }

    /// Says whether the guest's own code, or else the kernel, could fill a cell.
    fn fill(&mut self, cpu: Option<&mut Cpu>, cell: u64, byte: u8) -> bool {
        let (address, guest) = (self.address(cell), &mut self.guest);
        let Some(cpu) = cpu else {
            return guest.memory.write(address, &vec![byte; self.cell_bytes as usize]).is_ok();
        };
        let context = &mut guest.context;
        (context.rip, context.rax, context.rcx, context.rdi) =
            (CODE, byte.into(), self.cell_bytes, address);
        guest.exit(cpu) == Exit::Syscall
    }

    fn check(&self) {
        let (memory, mut filled) = (&self.guest.memory, 0);
        for (number, cell) in (0..).zip(self.cells) {
            let address = self.address(number);
            let region = memory.regions(address..address + 1).next();
            assert_eq!(region.map(|region| region.protection), cell.map(|cell| cell.protection));
            let readable = cell.filter(|cell| !cell.protection.is_empty());
            for address in [address, address + self.cell_bytes - 1] {
                let mut byte = [0];
                let read = memory.read(address, &mut byte).map(|()| byte[0]);
                assert_eq!(read.ok(), readable.map(|cell| cell.byte));
            }
            filled += u64::from(readable.is_some_and(|cell| cell.original == 0 && cell.byte != 0));
        }
        assert_eq!(memory.filled_bytes().unwrap(), filled * self.cell_bytes);
    }
}

#[test]
fn random_changes_match_a_simple_model() {
    let _turn = take_turn();
    let (mut random, mut cpu) = (Pcg64Mcg::seed_from_u64(1), new_cpu(None));
    // The larger cells add up to enough for a fork to share them.
    for (origin, cell_bytes, rounds) in
        [(0, PAGE, 2000), (FAR_DATA.start - (2 << 20), 80 * PAGE, 400)]
    {
        let (guest, cells) = (Guest::new(code!("rep stosb", "syscall")), [None; _]);
        let files = [8, 20].map(|cells| numbered_file(cells, cell_bytes));
        let mut modelled = Modelled { guest, cells, origin, cell_bytes, files };
        for round in 0..rounds {
            cpu.set_addressing(ADDRESSINGS[round / 100 % 2]);
            modelled.change(&mut random);
            modelled.check();
            for _ in 0..random.random_range(0..5) {
                let (number, byte) = (random.random_range(0..CELLS), random.random_range(0..20));
                let is_filled =
                    modelled.fill(random.random::<bool>().then_some(&mut cpu), number, byte);
                let writable = modelled.cells[number as usize]
                    .as_mut()
                    .filter(|cell| cell.protection == READ_WRITE);
                assert_eq!(is_filled, writable.is_some());
                writable.into_iter().for_each(|cell| cell.byte = byte);
            }
        }
    }
}

#[test]
fn like_regions_merge() {
    let _turn = take_turn();
    let (mut memory, file) = (Memory::new(), numbered_file(8, PAGE));
    for (page, file_page, label) in
        [(0, 0, 'a'), (2, 2, 'a'), (1, 1, 'a'), (3, 3, 'b'), (4, 6, 'b')]
    {
        let backing = Backing::Private { pages: file.clone(), offset: file_page * PAGE };
        let (start, protection) = (page * PAGE, Protection::READ);
        memory.map(Region { start, end: start + PAGE, protection, backing, label }).unwrap();
    }
    let ends: Vec<u64> = memory.regions(1..u64::MAX).map(|region| region.end / PAGE).collect();
    assert_eq!(ends, [3, 4, 5]);
}

#[test]
fn a_bad_access_changes_nothing() {
    let _turn = take_turn();
    let mut memory = Guest::new(&[0]).memory;
    for address in [0, DATA.end - 4, ADDRESS_LIMIT - 4, ADDRESS_LIMIT, u64::MAX - 3, u64::MAX] {
        assert_eq!(memory.write(address, &[1; 8]), Err(BadAddress));
    }
    assert_eq!(bytes_at(&memory, DATA.end - 4..DATA.end + 4), [0; 8]);
    assert_eq!(memory.read(u64::MAX, &mut []), Ok(()));
}

#[test]
fn shared_pages_show_in_every_mapping() {
    let _turn = take_turn();
    let (mut parent, pages) = (Memory::new(), SharedPages::new(PAGE).unwrap());
    map(&mut parent, 0..10 << 30, READ_WRITE, Backing::Shared { pages: pages.clone(), offset: 0 });
    let mut child = parent.duplicate().unwrap();
    assert_eq!(child.write(PAGE, b"ab"), Err(BadAddress));
    assert!(pages.write_at(PAGE, b"c").is_err());
    pages.set_len(PAGE + 3).unwrap();
    child.write(PAGE, b"ab").unwrap();
    pages.write_at(PAGE + 2, b"c").unwrap();
    pages.zero(0..PAGE + 1).unwrap();
    assert_eq!(bytes_at(&parent, PAGE..PAGE + 3), b"\0bc");
    let mut buffer = [9; 4];
    assert_eq!((pages.read_at(PAGE, &mut buffer), &buffer), (3, b"\0bc\x09"));
}

#[test]
fn frozen_pages_read_up_to_their_end() {
    let _turn = take_turn();
    for pages in [2, 20] {
        let (file, mut buffer) = (numbered_file(pages, PAGE), [0; 3]);
        assert_eq!((file.read_at(file.len() - 2, &mut buffer), buffer), (2, [pages, pages, 0]));
        assert_eq!(file.read_at(u64::MAX, &mut buffer), 0);
    }
}

#[test]
fn a_fork_of_the_host_duplicates_its_own_pages() {
    let _turn = take_turn();
    let mut memory = Guest::new(&[0]).memory;
    memory.write(DATA.start, b"before").unwrap();
    drop(memory.duplicate().unwrap());
    let status = in_fork(|| {
        memory.write(STACK.start, b"after").unwrap();
        let copy = memory.duplicate().unwrap();
        bytes_at(&copy, DATA).starts_with(b"before") && bytes_at(&copy, STACK).starts_with(b"after")
    });
    assert_eq!(status, 0);
}
