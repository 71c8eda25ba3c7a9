//! Making changes durable. That takes time, during which other threads write and power can fail.

use std::ops::Range;

use elsewhen_faults::{DiskOperation, Durability};
use rand::Rng;

use super::{Journal, Stamp};
use crate::file::OpenFile;
use crate::fs::inode::Inode;
use crate::stop::*;
use crate::task::Task;

/// What a solid-state disk takes to write a few pages and empty its cache.
const LATENCY_NS: Range<u64> = 200_000..1_000_000;

/// POSIX's two kinds of sync.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Integrity {
    /// The bytes, and the metadata that reading them needs, as `fdatasync` gives.
    Data,
    /// All metadata too, as `fsync` gives.
    File,
}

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
    done_ns: u64,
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

impl Task<'_, '_> {
    pub fn flush(&mut self, scope: Scope) -> Outcome<()> {
        let file = match scope {
            Scope::File(file, ..) if !file.inode.is_on_disk() => return Ok(()),
            Scope::File(file, _, integrity) => Some((file, integrity)),
            Scope::Everything => None,
        };
        let flush = match self.call.flush {
            Some(flush) => flush,
            None => self.begin_flush(scope),
        };
        self.await_disk(DiskOperation::Fsync, file.map(|(it, _)| &it.path[..]), flush.done_ns)?;
        self.call.flush = None;
        let Some((file, integrity)) = file else {
            for device in self.node.mounts.devices() {
                self.cluster.journal.horizon.sync(Stamp { device, ..flush.start });
            }
            return Ok(());
        };
        self.finish_flush(file, integrity, flush)
    }

    fn begin_flush(&mut self, scope: Scope) -> Flush {
        let (journal, now_ns) = (&mut self.cluster.journal, self.node.time_ns);
        let (device, commits, is_dirty) = match scope {
            Scope::Everything => {
                journal.notice_stores();
                (self.node.mounts.root.device, true, true)
            }
            Scope::File(OpenFile { inode, .. }, range, integrity) => {
                journal.update_log(inode, range, now_ns);
                let commits = journal.needs_commit(inode, integrity, now_ns);
                (inode.device, commits, journal.is_dirty(inode, commits))
            }
        };
        let start = journal.stamp(self.node.id, device, now_ns);
        let latency_ns = if is_dirty { self.node.disk.random_range(LATENCY_NS) } else { 0 };
        let done_ns = self.node.monotonic_ns() + latency_ns;
        *self.call.flush.insert(Flush { start, commits, done_ns })
    }

    fn finish_flush(&mut self, file: &OpenFile, integrity: Integrity, flush: Flush) -> Outcome<()> {
        let fails = self.node.disk_fails(DiskOperation::Fsync, &file.path);
        let (journal, inode, before) =
            (&mut self.cluster.journal, &file.inode, flush.start.sequence);
        let durability = journal.horizon.durability;
        if fails {
            journal.update_log(inode, 0..u64::MAX, self.node.time_ns);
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
