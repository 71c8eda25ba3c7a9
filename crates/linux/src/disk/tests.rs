//! Files are written, flushed and cut off from power here with no thread or process at all.

use std::collections::BTreeSet;
use std::rc::Rc;

use elsewhen_faults::Effect;
use elsewhen_random::Seed;

use super::access::Disk;
use super::drive::Drive;
use super::flush::Scope;
use super::journal::{Integrity, Journal};
use crate::base::clock::Now;
use crate::base::id::{FaultId, NodeId, Serials};
use crate::base::stop::*;
use crate::base::wait::Waits;
use crate::file::quota::Quota;
use crate::fs::directory::Origin;
use crate::fs::inode::{Attributes, Inode, Kind};
use crate::fs::mounts::Mounts;
use crate::fs::open_file::{OpenFile, OpenFiles};
use crate::fs::watch::Watches;

/// Runs `work` on an empty file, cuts the power, and returns what is left of the file.
fn after_power_cut(seed: u64, work: impl Fn(&mut Disk, &OpenFile)) -> Vec<u8> {
    let (serials, waits) = (Serials::default(), &mut Waits::default());
    let inode = |kind| Inode::new(serials.next(), 9, kind, Attributes::new(0o644, 0));
    let root = inode(Kind::directory(Origin::Nowhere));
    let file = OpenFiles::new(&serials).open(waits, inode(Kind::empty_file()), "/log".into(), 0);
    let disk = &mut Disk {
        journal: &mut Journal::default(),
        drive: &mut Drive::new(NodeId(0), &Seed::new(seed)),
        mounts: &Mounts::new(Rc::clone(&root), root, false),
        quota: &Quota::new(),
        watches: &mut Watches::new(&serials),
        waits,
        now: Now::default(),
    };
    work(disk, &file);
    disk.journal.power_off(NodeId(0));
    disk.journal.cut(disk.drive, disk.mounts, 0, &BTreeSet::new()).unwrap();
    file.inode.contents().unwrap().borrow().read(0, u64::MAX)
}

fn outcomes(work: impl Fn(&mut Disk, &OpenFile)) -> Vec<String> {
    let all: BTreeSet<_> = (0..100).map(|seed| after_power_cut(seed, &work)).collect();
    all.into_iter().map(|bytes| String::from_utf8(bytes).unwrap()).collect()
}

#[test]
fn a_flush_that_has_only_begun_saves_nothing() {
    let left = outcomes(|disk, file| {
        disk.write_bytes_to(file, 0, b"one").unwrap();
        disk.begin_flush(&Scope::File(file, 0..0, Integrity::Data));
    });
    assert_eq!(left, ["", "one"]);
}

#[test]
fn a_flush_saves_what_came_before_it_began() {
    let left = outcomes(|disk, file| {
        let scope = Scope::File(file, 0..0, Integrity::Data);
        disk.write_bytes_to(file, 0, b"one").unwrap();
        let flush = disk.begin_flush(&scope);
        disk.write_bytes_to(file, 3, b" two").unwrap();
        disk.finish_flush(&scope, flush).unwrap();
    });
    assert_eq!(left, ["one", "one two"]);
}

#[test]
fn a_full_disk_takes_what_fits_until_the_fault_ends() {
    after_power_cut(0, |disk, file| {
        let full = Effect::DiskFull { nodes: Vec::new(), path: "/".into(), free_bytes: 4 };
        disk.drive.begin_fault(FaultId(0), &full);
        assert_eq!(disk.write_bytes_to(file, 0, b"one two"), Ok(4));
        assert_eq!(disk.write_bytes_to(file, 4, b"two"), Err(ENOSPC));
        disk.drive.end_fault(FaultId(0));
        assert_eq!(disk.write_bytes_to(file, 4, b"two"), Ok(3));
    });
}
