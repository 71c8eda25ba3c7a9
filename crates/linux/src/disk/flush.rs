//! Making changes durable. That takes time, during which other threads write and power can fail.

use std::ops::Range;

use elsewhen_faults::{DiskOperation, Durability};
use rand::Rng;

use super::access::Disk;
use super::horizon::Stamp;
use super::journal::{Integrity, Journal};
use crate::base::clock::Clock;
use crate::base::stop::*;
use crate::fs::inode::Inode;
use crate::fs::open_file::OpenFile;

/// What a solid-state disk takes to write a few pages and empty its cache.
const LATENCY_NS: Range<u64> = 200_000..1_000_000;

pub enum Scope<'a> {
    /// All that was written to a file, and of stores through mappings, those in the range.
    File(&'a OpenFile, Range<u64>, Integrity),
    Everything,
}

/// A flush under way.
#[derive(Clone, Copy)]
pub struct Flush {
    /// It covers the changes before this.
    start: Stamp,
    /// It commits the journal, and so saves the metadata of other files too.
    commits: bool,
    /// On the node's monotonic clock, if no fault slows it.
    pub done_ns: u64,
}

impl Journal {
    /// Makes a file's log hold just what is dirty now, with the stores in `range`.
    pub(super) fn update_log(&mut self, inode: &Inode, range: Range<u64>, now_ns: u64) {
        if let Some(log) = self.files.get_mut(&inode.id) {
            log.commit_while(|stamp| self.horizon.keeps_data(stamp, now_ns));
            let evicted = log.notice_stores(range, self.swept_ns, &mut self.last_sequence);
            self.horizon.follow(evicted);
        }
    }

    fn needs_commit(&self, inode: &Inode, integrity: Integrity, now_ns: u64) -> bool {
        if self.horizon.durability != Durability::Standard {
            return self.horizon.durability == Durability::Gentle;
        }
        let is_running = |stamp| !self.horizon.keeps_metadata(stamp, now_ns);
        let log = self.files.get(&inode.id);
        // A store through a mapping changes the file's times, as a write does.
        let last_edit = log.and_then(|log| log.stamps().next_back());
        self.last_changes.get(&(inode.id, integrity)).copied().is_some_and(is_running)
            || integrity == Integrity::File && last_edit.is_some_and(is_running)
            || log.is_some_and(|log| log.has_delayed_pages())
    }

    fn is_dirty(&self, inode: &Inode, commits: bool) -> bool {
        self.files.get(&inode.id).is_some_and(|log| log.stamps().next().is_some())
            || match self.horizon.durability {
                Durability::Standard => commits,
                other => self.names.is_dirty(inode, other == Durability::Strict),
            }
    }
}

impl Disk<'_> {
    /// Nothing is durable until the flush is [finished](Self::finish_flush).
    pub fn begin_flush(&mut self, scope: &Scope) -> Flush {
        if let Scope::File(file, range, _) = scope {
            self.notice_stores(&file.inode, range.clone());
        }
        let (journal, now_ns) = (&mut *self.journal, self.now.time_ns);
        let (device, commits, is_dirty) = match scope {
            Scope::Everything => {
                journal.notice_stores();
                (self.mounts.root.device, true, true)
            }
            Scope::File(OpenFile { inode, .. }, _, integrity) => {
                let commits = journal.needs_commit(inode, *integrity, now_ns);
                (inode.device, commits, journal.is_dirty(inode, commits))
            }
        };
        let start = journal.stamp(self.drive.node, device, now_ns);
        let latency_ns = if is_dirty { self.drive.random.random_range(LATENCY_NS) } else { 0 };
        let done_ns = self.now.read(Clock::Monotonic) + latency_ns;
        Flush { start, commits, done_ns }
    }

    pub fn finish_flush(&mut self, scope: &Scope, flush: Flush) -> Outcome<()> {
        let &Scope::File(file, _, integrity) = scope else {
            for device in self.mounts.devices() {
                self.journal.horizon.sync(Stamp { device, ..flush.start });
            }
            return Ok(());
        };
        let fails = self.drive.fails(DiskOperation::Fsync, &file.path);
        let (journal, inode, before) = (&mut *self.journal, &file.inode, flush.start.sequence);
        let durability = journal.horizon.durability;
        if fails {
            journal.update_log(inode, 0..u64::MAX, self.now.time_ns);
            if let Some((log, contents)) = journal.files.get_mut(&inode.id).zip(inode.contents()) {
                log.abandon_dirty_pages(&mut contents.borrow_mut())?;
                // The file's size is durable from here on, so all metadata before it must be.
                if flush.commits && durability == Durability::Standard {
                    journal.horizon.commit(flush.start);
                }
            }
            inode.sync_errors.update(|count| count + 1);
        } else {
            if let Some(log) = journal.files.get_mut(&inode.id) {
                log.commit_while(|stamp| stamp.sequence < before);
            }
            if flush.commits {
                journal.horizon.commit(flush.start);
                let horizon = &journal.horizon;
                journal.names.commit(|stamp| horizon.keeps_metadata(stamp, flush.start.time_ns));
            } else if durability == Durability::Strict {
                journal.names.sync_entries(inode, before);
                if integrity == Integrity::File {
                    journal.attributes.sync(inode, before);
                }
            }
        }
        // Linux tells each file that was open at the time, once.
        let errors = inode.sync_errors.get();
        require(file.sync_errors_seen.replace(errors) == errors, EIO)
    }
}
