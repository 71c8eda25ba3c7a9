//! Makes a caller wait for its disk.

use elsewhen_faults::DiskOperation;

use super::Task;
use crate::base::stop::*;
use crate::base::wait::{ANY, Key, OnSignal};
use crate::disk::access::Disk;
use crate::disk::flush::Scope;
use crate::fs::open_file::OpenFile;

impl Task<'_, '_> {
    pub fn disk(&mut self) -> Disk<'_> {
        self.node.disk(self.cluster)
    }

    /// Waits until `done_ns`, and for as long as faults slow the disk. No signal ends the wait.
    fn await_disk(
        &mut self,
        operation: DiskOperation,
        path: Option<&[u8]>,
        done_ns: u64,
    ) -> Outcome<()> {
        let delay_ns = self.node.drive.delay_ns(operation, path);
        let deadline_ns = delay_ns.map(|delay_ns| done_ns.saturating_add(delay_ns));
        if self.is_past(deadline_ns) {
            return Ok(());
        }
        Err(self.wait(vec![(Key::Disk(self.node.id), ANY)], deadline_ns, OnSignal::KeepWaiting))
    }

    /// Comes before a read or a write. An image's own files are always in the cache.
    pub fn reach_disk(&mut self, operation: DiskOperation, file: &OpenFile) -> Outcome<()> {
        let Some(contents) = file.inode.contents() else { return Ok(()) };
        let is_cached = operation == DiskOperation::Read && !contents.borrow().is_edited;
        if is_cached || !file.inode.is_on_disk() {
            return Ok(());
        }
        self.await_disk(operation, Some(&file.path), self.call.started_ns)?;
        require(!self.node.drive.fails(operation, &file.path), EIO)
    }

    /// The first attempt begins a flush, and the one after its wait finishes it.
    pub fn flush(&mut self, scope: Scope) -> Outcome<()> {
        let path = match scope {
            Scope::File(file, ..) if !file.inode.is_on_disk() => return Ok(()),
            Scope::File(file, ..) => Some(&file.path[..]),
            Scope::Everything => None,
        };
        let flush = self.call.flush.unwrap_or_else(|| self.disk().begin_flush(&scope));
        self.call.flush = Some(flush);
        self.await_disk(DiskOperation::Fsync, path, flush.done_ns)?;
        self.call.flush = None;
        self.disk().finish_flush(&scope, flush)
    }
}
