//! Making changes durable. That takes time, during which other threads write and power can fail.

use std::ops::Range;

use elsewhen_faults::{DiskOperation, Durability};
use rand::Rng;

use crate::file::OpenFile;
use crate::stop::*;
use crate::task::Task;

/// What a solid-state disk takes to write a few pages and empty its cache.
const LATENCY_NS: Range<u64> = 200_000..1_000_000;

pub enum Scope<'a> {
    /// All that was written to a file, and of stores through mappings, those in the range.
    File(&'a OpenFile, Range<u64>),
    Everything,
}

impl<'a> Scope<'a> {
    pub fn whole(file: &'a OpenFile) -> Self {
        Self::File(file, 0..u64::MAX)
    }
}

/// A flush under way.
#[derive(Clone, Copy)]
pub struct Flush {
    /// It covers the changes before this sequence number.
    before: u64,
    /// On the node's monotonic clock, if no fault slows it.
    done_ns: u64,
}

impl Task<'_, '_> {
    pub fn flush(&mut self, scope: Scope) -> Outcome<()> {
        let file = match scope {
            Scope::File(file, _) if !file.inode.is_on_disk() => return Ok(()),
            Scope::File(file, _) => Some(file),
            Scope::Everything => None,
        };
        let Flush { before, done_ns } = match self.call.flush {
            Some(flush) => flush,
            None => self.begin_flush(scope),
        };
        self.await_disk(DiskOperation::Fsync, file.map(|file| &file.path[..]), done_ns)?;
        self.call.flush = None;
        let Some(file) = file else {
            self.cluster.journal.horizon.raise(self.node.id, before);
            return Ok(());
        };
        self.finish_flush(file, before)
    }

    fn begin_flush(&mut self, scope: Scope) -> Flush {
        let journal = &mut self.cluster.journal;
        let is_dirty = match scope {
            Scope::Everything => {
                journal.notice_stores();
                true
            }
            Scope::File(OpenFile { inode, .. }, range) => {
                let is_strict = journal.horizon.durability == Durability::Strict;
                let has_data = journal.files.get_mut(&inode.id).is_some_and(|log| {
                    let evicted =
                        log.notice_stores(range, journal.swept_ns, &mut journal.next_sequence);
                    journal.horizon.follow(evicted);
                    log.stamps().next().is_some()
                });
                has_data || journal.names.is_dirty(inode, is_strict)
            }
        };
        let latency_ns = if is_dirty { self.node.disk.random_range(LATENCY_NS) } else { 0 };
        let done_ns = self.node.monotonic_ns() + latency_ns;
        *self.call.flush.insert(Flush { before: journal.next_sequence, done_ns })
    }

    fn finish_flush(&mut self, file: &OpenFile, before: u64) -> Outcome<()> {
        let fails = self.node.disk_fails(DiskOperation::Fsync, &file.path);
        let (journal, inode) = (&mut self.cluster.journal, &file.inode);
        let log = journal.files.get_mut(&inode.id);
        if fails {
            if let Some((log, contents)) = log.zip(inode.contents()) {
                log.notice_stores(0..u64::MAX, journal.swept_ns, &mut journal.next_sequence);
                log.abandon_dirty_pages(&mut contents.borrow_mut())?;
            }
            inode.sync_errors.update(|count| count + 1);
        } else {
            if let Some(log) = log {
                log.commit_while(|stamp| stamp.sequence < before);
            }
            let durability = journal.horizon.durability;
            journal.names.sync(inode, before, durability == Durability::Strict);
            if durability == Durability::Gentle {
                journal.horizon.raise(self.node.id, before);
            }
        }
        // Linux tells each file that was open at the time, once.
        let errors = inode.sync_errors.get();
        require(file.sync_errors_seen.replace(errors) == errors, EIO)
    }
}
