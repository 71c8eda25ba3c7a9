//! Mappings and their contents.

use elsewhen_cpu::{
    ADDRESS_LIMIT, Backing, BadAddress, Exhausted, FrozenPages, Memory, Protection, Region,
    SharedPages, WINDOWS_MAX,
};
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;

use crate::machine::*;

const PAGES: u64 = 16;

/// The reference for one private page: its first byte now, and after a discard.
#[derive(Clone, Copy)]
struct Page {
    protection: Protection,
    byte: u8,
    original: u8,
}

/// A file in which page `n` is full of `n + 1`.
fn numbered_file(pages: u8) -> FrozenPages {
    let bytes: Vec<u8> = (1..=pages).flat_map(|page| [page; PAGE as usize]).collect();
    FrozenPages::from_bytes(&bytes).unwrap()
}

fn change_both(memory: &mut Memory<()>, model: &mut [Option<Page>], random: &mut Pcg64Mcg) {
    let (first, count) = (random.random_range(0..PAGES - 3), random.random_range(1..=4));
    let (range, pages) =
        (first * PAGE..(first + count) * PAGE, first as usize..(first + count) as usize);
    let protection = *[Protection::empty(), Protection::READ, READ_WRITE].choose(random).unwrap();
    match random.random_range(0..8) {
        0 | 1 => {
            // No file, a small one or a large one.
            let size = *[0, 8, 20].choose(random).unwrap();
            let file = Backing::Private { pages: numbered_file(size), offset: 2 * PAGE };
            map(memory, range, protection, if size == 0 { Backing::Zero } else { file });
            for (page, number) in model[pages].iter_mut().zip(3..) {
                let byte = if size == 0 { 0 } else { number };
                *page = Some(Page { protection, byte, original: byte });
            }
        }
        2 => {
            memory.unmap(range).unwrap();
            model[pages].fill(None);
        }
        3 | 4 => {
            memory.protect(range, protection).unwrap();
            model[pages].iter_mut().flatten().for_each(|page| page.protection = protection);
        }
        5 => {
            memory.discard(range).unwrap();
            model[pages].iter_mut().flatten().for_each(|page| page.byte = page.original);
        }
        6 => *memory = memory.duplicate().unwrap(),
        _ => {
            let to = random.random_range(0..PAGES - 3);
            if to.abs_diff(first) >= count {
                memory.relocate(range, to * PAGE).unwrap();
                model.copy_within(pages.clone(), to as usize);
                model[pages].fill(None);
            }
        }
    }
}

#[test]
fn random_changes_match_a_page_by_page_model() {
    let _turn = take_turn();
    let mut random = Pcg64Mcg::seed_from_u64(1);
    let (mut memory, mut model) = (Memory::new().unwrap(), [None; PAGES as usize]);
    for _ in 0..5000 {
        change_both(&mut memory, &mut model, &mut random);
        for (address, page) in (0..).step_by(PAGE as usize).zip(&mut model) {
            let region = memory.regions(address..address + 1).next();
            assert_eq!(region.map(|region| region.protection), page.map(|page| page.protection));
            let mut byte = [0];
            let readable = page.filter(|page| !page.protection.is_empty());
            let read = memory.read(address, &mut byte).map(|()| byte[0]);
            assert_eq!(read.ok(), readable.map(|page| page.byte));
            if random.random_ratio(1, 8) {
                let (byte, writable) =
                    (random.random(), page.as_mut().filter(|page| page.protection == READ_WRITE));
                assert_eq!(memory.write(address, &[byte]).is_ok(), writable.is_some());
                writable.into_iter().for_each(|page| page.byte = byte);
            }
        }
    }
}

#[test]
fn like_regions_merge() {
    let _turn = take_turn();
    let (mut memory, file) = (Memory::new().unwrap(), numbered_file(8));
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
    let (mut parent, pages) = (Memory::new().unwrap(), SharedPages::new(PAGE).unwrap());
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
        let (file, mut buffer) = (numbered_file(pages), [0; 3]);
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

#[test]
fn windows_run_out_and_come_back() {
    let _turn = take_turn();
    let mut all: Vec<Memory<()>> = std::iter::from_fn(|| Memory::new().ok()).collect();
    assert!((WINDOWS_MAX - 2..=WINDOWS_MAX).contains(&all.len()), "{} windows", all.len());
    assert!(matches!(all[0].duplicate(), Err(Exhausted::Windows)));
    all.pop();
    assert!(all[0].duplicate().is_ok());
}
