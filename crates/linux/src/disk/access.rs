//! Every change that a guest makes to a file or a directory passes here, and so do disk faults.

use std::ops::Range;
use std::rc::Rc;

use super::data::{Edit, Emptied};
use super::drive::Drive;
use super::horizon::Stamp;
use super::journal::{Integrity, Journal};
use crate::base::clock::Now;
use crate::base::stop::*;
use crate::base::wait::Waits;
use crate::file::contents::{Contents, FILE_BYTES_MAX};
use crate::file::quota::Quota;
use crate::fs::inode::{Attributes, Inode};
use crate::fs::mounts::Mounts;
use crate::fs::open_file::OpenFile;
use crate::fs::place::{Place, Slot};
use crate::fs::watch::Watches;

/// One node's way to its files at one moment. It needs no thread and never waits: whoever starts a
/// transfer asks the [`Drive`] how long it takes, and waits in whatever way suits.
pub struct Disk<'a> {
    pub journal: &'a mut Journal,
    pub drive: &'a mut Drive,
    pub mounts: &'a Mounts,
    pub quota: &'a Quota,
    pub watches: &'a mut Watches,
    pub waits: &'a mut Waits,
    pub now: Now,
}

impl Disk<'_> {
    pub fn start_writeback(&mut self, inode: &Inode, range: Range<u64>) {
        self.journal.write_back(inode, range, self.drive.node, self.now.time_ns);
    }

    fn stamp(&mut self, inode: &Inode) -> Stamp {
        self.journal.stamp(self.drive.node, inode.device, self.now.time_ns)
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
            let journal = &mut *self.journal;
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
        self.watches.notify(self.waits, inode, libc::IN_MODIFY);
        inode.mark_modified(self.now.timestamp_ns());
        apply(&mut contents)
    }

    /// Writes as many of `bytes` as the disk has room for.
    pub fn write_bytes_to(&mut self, file: &OpenFile, offset: u64, bytes: &[u8]) -> Outcome<usize> {
        let (inode, size) = (&file.inode, file.inode.size());
        let mut end = offset.saturating_add(bytes.len() as u64);
        require(end <= FILE_BYTES_MAX, EFBIG)?;
        self.quota.require_room()?;
        if end > size && inode.is_on_disk() {
            let grows_from = size.max(offset);
            end = end.min(grows_from.saturating_add(self.drive.free_bytes(&file.path)));
            require(end > offset, ENOSPC)?;
            self.drive.use_bytes(&file.path, (end - grows_from) as i64);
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
            self.journal.dirty_inode(inode, Integrity::File, stamp);
            if len == 0 {
                let emptied = Emptied { stamp, is_durable: !is_loaded };
                self.journal.log_of(inode, path).emptied = Some(emptied);
            }
        }
        if len == inode.size() && is_loaded {
            inode.mark_modified(self.now.timestamp_ns());
            self.watches.notify(self.waits, inode, libc::IN_MODIFY);
            return Ok(());
        }
        if inode.is_on_disk() {
            self.drive.use_bytes(path, -(inode.size().saturating_sub(len) as i64));
        }
        let apply = |it: &mut Contents| if len == 0 { it.clear() } else { it.set_len(len) };
        self.edit(inode, path, Edit::Resize(len), apply)
    }

    /// Takes the room for a file to reach `len`.
    pub fn reserve_room(&mut self, file: &OpenFile, len: u64) -> Outcome<()> {
        if file.inode.is_on_disk() {
            let growth = len.saturating_sub(file.inode.size());
            require(growth <= self.drive.free_bytes(&file.path), ENOSPC)?;
            self.drive.use_bytes(&file.path, growth as i64);
            let stamp = self.stamp(&file.inode);
            self.journal.dirty_inode(&file.inode, Integrity::Data, stamp);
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
            self.journal.log_of(&file.inode, &file.path).mapper = Some(self.drive.node);
        }
    }

    /// Changes an inode's mode, owner, times or extended attributes.
    pub fn change_attributes(&mut self, inode: &Rc<Inode>, edit: impl FnOnce(&mut Attributes)) {
        if inode.is_on_disk() {
            let stamp = self.stamp(inode);
            self.journal.dirty_inode(inode, Integrity::File, stamp);
            let evicted = self.journal.attributes.record(stamp, inode);
            self.journal.horizon.follow(evicted);
        }
        inode.change(self.now.timestamp_ns(), edit);
        self.watches.notify(self.waits, inode, libc::IN_ATTRIB);
    }

    /// Adds, replaces or removes entries, as one change.
    pub fn set_entries<const N: usize>(&mut self, entries: [(&Place, Option<Rc<Inode>>); N]) {
        let slots = entries.map(|(Place { parent, name, .. }, new)| {
            let old = parent.set_child(name, new.clone());
            parent.mark_modified(self.now.timestamp_ns());
            Slot { directory: Rc::clone(parent), name: name.clone(), old, new }
        });
        self.watches.notify_of_entries(self.waits, &slots);
        if !slots[0].directory.is_on_disk() {
            return;
        }
        for slot in &slots {
            if let Some(freed) = slot.old.as_ref().filter(|it| it.attributes.get().links == 0) {
                let path = self.mounts.path_of(&slot.directory, &slot.name);
                self.drive.use_bytes(&path, -(freed.size() as i64));
            }
        }
        self.record_entries(slots.into());
    }

    fn record_entries(&mut self, slots: Vec<Slot>) {
        if let [Slot { new: None, .. }, Slot { old: Some(_), new: Some(moved), .. }] = &slots[..] {
            self.journal.allocate_delayed_pages(moved, self.drive.node, self.now.time_ns);
        }
        let stamp = self.stamp(&slots[0].directory);
        let journal = &mut *self.journal;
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
