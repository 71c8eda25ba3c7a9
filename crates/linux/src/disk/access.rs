//! Every change that a guest makes to a file or a directory passes here, and so do disk faults.

use std::ops::Range;
use std::rc::Rc;

use elsewhen_faults::DiskOperation;

use super::data::Edit;
use super::names::Slot;
use super::writeback::Emptied;
use super::{Integrity, Stamp};
use crate::file::OpenFile;
use crate::fs::contents::{Contents, FILE_BYTES_MAX};
use crate::fs::inode::Inode;
use crate::fs::walk::Place;
use crate::stop::*;
use crate::task::Task;
use crate::wait::{ANY, Key, OnSignal};

impl Task<'_, '_> {
    /// Waits until `done_ns`, and for as long as faults slow the disk. No signal ends the wait.
    pub(super) fn await_disk(
        &mut self,
        operation: DiskOperation,
        path: Option<&[u8]>,
        done_ns: u64,
    ) -> Outcome<()> {
        let delay_ns = self.node.disk_delay_ns(operation, path);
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
        require(!self.node.disk_fails(operation, &file.path), EIO)
    }

    fn stamp(&mut self, inode: &Inode) -> Stamp {
        self.cluster.journal.stamp(self.node.id, inode.device, self.node.time_ns)
    }

    fn edit(
        &mut self,
        inode: &Rc<Inode>,
        path: &[u8],
        edit: Edit,
        apply: impl FnOnce(&mut Contents) -> Outcome<()>,
    ) -> Outcome<()> {
        let mut contents = inode.contents().expect("only a file is edited").borrow_mut();
        if inode.is_on_disk() {
            let stamp = self.stamp(inode);
            let journal = &mut self.cluster.journal;
            let is_overwrite = matches!(&edit, Edit::Write(range) if range.end <= contents.len());
            let needed_for = if is_overwrite { Integrity::File } else { Integrity::Data };
            journal.dirty_inode(inode, needed_for, stamp);
            // Taking back the emptying of an image file would need bytes that no guest has read.
            let durable = match contents.is_loaded() {
                true => journal.log_of(inode, path).record(stamp, edit, &contents),
                false => Some(stamp),
            };
            journal.horizon.follow(durable);
        }
        contents.is_edited = true;
        self.cluster.notify(inode, libc::IN_MODIFY);
        inode.mark_modified(self.timestamp_ns());
        apply(&mut contents)
    }

    /// Writes as many of `bytes` as the disk has room for.
    pub fn write_bytes_to(&mut self, file: &OpenFile, offset: u64, bytes: &[u8]) -> Outcome<usize> {
        let (inode, size) = (&file.inode, file.inode.size());
        let mut end = offset.saturating_add(bytes.len() as u64);
        require(end <= FILE_BYTES_MAX, EFBIG)?;
        self.cluster.quota.require_room()?;
        if end > size && inode.is_on_disk() {
            let grows_from = size.max(offset);
            end = end.min(grows_from.saturating_add(self.node.free_disk_bytes(&file.path)));
            require(end > offset, ENOSPC)?;
            self.node.use_disk(&file.path, (end - grows_from) as i64);
        }
        let bytes = &bytes[..(end - offset) as usize];
        self.edit(inode, &file.path, Edit::Write(offset..end), |it| it.write(offset, bytes))?;
        if file.direct_io_alignment().is_some() {
            self.start_writeback(inode, offset..end);
        }
        Ok(bytes.len())
    }

    /// A file that grows this way has a hole, which takes no room.
    pub fn resize_file(&mut self, inode: &Rc<Inode>, path: &[u8], len: u64) -> Outcome<()> {
        require(len <= FILE_BYTES_MAX, EFBIG)?;
        let is_loaded = inode.contents().is_some_and(|it| it.borrow().is_loaded());
        if inode.is_on_disk() {
            let stamp = self.stamp(inode);
            self.cluster.journal.dirty_inode(inode, Integrity::File, stamp);
            if len == 0 {
                let emptied = Emptied { stamp, is_durable: !is_loaded };
                self.cluster.journal.log_of(inode, path).emptied = Some(emptied);
            }
        }
        if len == inode.size() && is_loaded {
            inode.mark_modified(self.timestamp_ns());
            self.cluster.notify(inode, libc::IN_MODIFY);
            return Ok(());
        }
        if inode.is_on_disk() {
            self.node.use_disk(path, -(inode.size().saturating_sub(len) as i64));
        }
        let apply = |it: &mut Contents| if len == 0 { it.clear() } else { it.set_len(len) };
        self.edit(inode, path, Edit::Resize(len), apply)
    }

    /// Takes the room for a file to reach `len`.
    pub fn reserve_room(&mut self, file: &OpenFile, len: u64) -> Outcome<()> {
        if file.inode.is_on_disk() {
            let growth = len.saturating_sub(file.inode.size());
            require(growth <= self.node.free_disk_bytes(&file.path), ENOSPC)?;
            self.node.use_disk(&file.path, growth as i64);
            let stamp = self.stamp(&file.inode);
            self.cluster.journal.dirty_inode(&file.inode, Integrity::Data, stamp);
        }
        Ok(())
    }

    pub fn zero_file(&mut self, file: &OpenFile, range: Range<u64>) -> Outcome<()> {
        self.edit(&file.inode, &file.path, Edit::Zero(range.clone()), |it| it.punch(range))
    }

    /// From now on, guests may change the file without a system call.
    pub fn expect_stores(&mut self, file: &OpenFile) {
        if let Some(contents) = file.inode.contents().filter(|_| file.inode.is_on_disk()) {
            contents.borrow_mut().watch_stores();
            self.cluster.journal.log_of(&file.inode, &file.path).mapper = Some(self.node.id);
        }
    }

    /// Comes before a change of an inode's mode, owner, times or extended attributes.
    pub fn expect_new_attributes(&mut self, inode: &Rc<Inode>) {
        if inode.is_on_disk() {
            let stamp = self.stamp(inode);
            let journal = &mut self.cluster.journal;
            journal.dirty_inode(inode, Integrity::File, stamp);
            let evicted = journal.attributes.record(stamp, inode);
            journal.horizon.follow(evicted);
        }
    }

    /// Adds, replaces or removes entries, as one change.
    pub fn set_entries<const N: usize>(&mut self, entries: [(&Place, Option<Rc<Inode>>); N]) {
        let slots = entries.map(|(Place { parent, name, .. }, new)| {
            let old = parent.set_child(name, new.clone());
            parent.mark_modified(self.timestamp_ns());
            Slot { directory: Rc::clone(parent), name: name.clone(), old, new }
        });
        self.cluster.notify_of_entries(&slots);
        if !slots[0].directory.is_on_disk() {
            return;
        }
        for slot in &slots {
            if let Some(freed) = slot.old.as_ref().filter(|it| it.attributes.get().links == 0) {
                let path = self.node.mounts.path_of(&slot.directory, &slot.name);
                self.node.use_disk(&path, -(freed.size() as i64));
            }
        }
        self.record_entries(slots.into());
    }

    fn record_entries(&mut self, slots: Vec<Slot>) {
        if let [Slot { new: None, .. }, Slot { old: Some(_), new: Some(moved), .. }] = &slots[..] {
            self.cluster.journal.allocate_delayed_pages(moved, self.node.id, self.node.time_ns);
        }
        let stamp = self.stamp(&slots[0].directory);
        let journal = &mut self.cluster.journal;
        for Slot { directory, old, new, .. } in &slots {
            journal.dirty_inode(directory, Integrity::Data, stamp);
            for inode in old.iter().chain(new) {
                let is_created =
                    slots.len() == 1 && old.is_none() && inode.attributes.get().links == 1;
                let needed_for = if is_created { Integrity::Data } else { Integrity::File };
                journal.dirty_inode(inode, needed_for, stamp);
            }
        }
        let evicted = journal.names.record(stamp, slots);
        journal.horizon.follow(evicted);
    }
}
