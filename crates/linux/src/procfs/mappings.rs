//! The files that list a process's mappings.
//!
//! Memory is counted for a whole process. `smaps` shares the sum out by the size of each mapping.

use elsewhen_cpu::{ADDRESS_LIMIT, Backing, PAGE_BYTES, Protection, Region};

use super::node_files::sizes;
use super::process_files::Subject;
use crate::memory::space::{Label, is_code};

pub fn maps(subject: &Subject) -> Vec<u8> {
    let Some(space) = subject.space() else { return Vec::new() };
    space.memory.regions(0..ADDRESS_LIMIT).flat_map(map_line).collect()
}

pub fn smaps(subject: &Subject) -> Vec<u8> {
    let Some(space) = subject.space() else { return Vec::new() };
    let size = |region: &Region<Label>| region.end - region.start;
    let may_hold =
        |it: &Region<Label>| matches!(it.backing, Backing::Zero) && !it.protection.is_empty();
    let regions = || space.memory.regions(0..ADDRESS_LIMIT);
    let mut room: u64 = regions().filter(|it| may_hold(it)).map(size).sum();
    let (mut left, mut text) = (subject.footprint().anonymous_bytes.min(room), Vec::new());
    for region in regions() {
        let (bytes, mut held) = (size(region), 0);
        if may_hold(region) {
            let pages = u128::from(left / PAGE_BYTES) * u128::from(bytes) / u128::from(room);
            held = pages as u64 * PAGE_BYTES;
            (left, room) = (left - held, room - bytes);
        }
        let head = [("Size", bytes), ("KernelPageSize", PAGE_BYTES), ("MMUPageSize", PAGE_BYTES)];
        let usage = usage(held, if is_code(region) { bytes } else { 0 });
        text.extend(map_line(region));
        text.extend(format!("{}{usage}VmFlags: {}\n", sizes(&head, ""), flags(region)).bytes());
    }
    text
}

pub fn rollup(subject: &Subject) -> Vec<u8> {
    let Some(space) = subject.space() else { return Vec::new() };
    let regions = || space.memory.regions(0..ADDRESS_LIMIT);
    let start = regions().next().map_or(0, |region| region.start);
    let end = regions().next_back().map_or(0, |region| region.end);
    let (head, footprint) =
        (format!("{start:08x}-{end:08x} ---p 00000000 00:00 0"), subject.footprint());
    format!("{head:73}[rollup]\n{}", usage(footprint.anonymous_bytes, footprint.code_bytes)).into()
}

fn map_line(region: &Region<Label>) -> Vec<u8> {
    let letters = [(Protection::READ, 'r'), (Protection::WRITE, 'w'), (Protection::EXECUTE, 'x')];
    let letters =
        letters.map(|(flag, letter)| if region.protection.contains(flag) { letter } else { '-' });
    let (sharing, offset) = match region.backing {
        Backing::Zero => ('p', 0),
        Backing::Private { offset, .. } => ('p', offset),
        Backing::Shared { offset, .. } => ('s', offset),
    };
    let (inode, name): (_, &[u8]) = match &region.label {
        Label::Anonymous | Label::GrowsDown => (0, b""),
        Label::Heap => (0, b"[heap]"),
        Label::Stack => (0, b"[stack]"),
        Label::Vdso => (0, b"[vdso]"),
        Label::Vvar => (0, b"[vvar]"),
        Label::File(file) => (file.inode, &file.path),
    };
    let (start, end, letters) = (region.start, region.end, String::from_iter(letters));
    let numbers = format!("{start:08x}-{end:08x} {letters}{sharing} {offset:08x} 00:00 {inode} ");
    let width = if name.is_empty() { 0 } else { 73 };
    [format!("{numbers:width$}").as_bytes(), name, b"\n"].concat()
}

fn usage(anonymous: u64, code: u64) -> String {
    let counted = [
        ("Rss", anonymous + code),
        ("Pss", anonymous + code),
        ("Shared_Clean", 0),
        ("Shared_Dirty", 0),
        ("Private_Clean", code),
        ("Private_Dirty", anonymous),
        ("Referenced", anonymous + code),
        ("Anonymous", anonymous),
    ];
    sizes(&counted, "LazyFree AnonHugePages Shared_Hugetlb Private_Hugetlb Swap SwapPss Locked")
}

fn flags(region: &Region<Label>) -> String {
    let flags = [
        (region.protection.contains(Protection::READ), "rd "),
        (region.protection.contains(Protection::WRITE), "wr "),
        (region.protection.contains(Protection::EXECUTE), "ex "),
        (matches!(region.backing, Backing::Shared { .. }), "sh "),
        (true, "mr mw me "),
    ];
    flags.into_iter().filter_map(|(is_set, name)| is_set.then_some(name)).collect()
}
