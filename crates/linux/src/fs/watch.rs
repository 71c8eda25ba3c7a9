//! inotify: who watches which inode, and what they have yet to read.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use libc::{IN_ATTRIB, IN_DELETE_SELF, IN_IGNORED, IN_ISDIR, IN_MOVE_SELF, IN_ONESHOT};

use super::inode::Inode;
use crate::cluster::Cluster;
use crate::disk::Slot;
use crate::file::READABLE;
use crate::stop::*;
use crate::wait::{Key, Waits};

pub const QUEUED_MAX: usize = 16_384;
const HEADER_BYTES: usize = 16;

pub struct Inotify {
    key: Key,
    last_number: Cell<i32>,
    /// Each is an `inotify_event`.
    queue: RefCell<VecDeque<Vec<u8>>>,
}

struct Watch {
    owner: Rc<Inotify>,
    number: i32,
    mask: u32,
}

/// By inode.
#[derive(Default)]
pub struct Watches(BTreeMap<u64, Vec<Watch>>);

impl Inotify {
    pub fn new(inode: u64) -> Self {
        Self { key: Key::Inode(inode), last_number: Cell::new(0), queue: RefCell::default() }
    }

    pub fn queued_bytes(&self) -> usize {
        self.queue.borrow().iter().map(Vec::len).sum()
    }

    pub fn readiness(&self) -> u32 {
        if self.queue.borrow().is_empty() { 0 } else { READABLE }
    }

    pub fn read(&self, len: u64) -> Outcome<Vec<u8>> {
        let (mut queue, mut bytes) = (self.queue.borrow_mut(), Vec::new());
        require(!queue.is_empty(), EAGAIN)?;
        while queue.front().is_some_and(|next| (bytes.len() + next.len()) as u64 <= len) {
            bytes.extend(queue.pop_front().expect("just seen"));
        }
        require(!bytes.is_empty(), EINVAL).map(|()| bytes)
    }

    fn add(&self, waits: &mut Waits, number: i32, mask: u32, cookie: u32, name: &[u8]) {
        let mut queue = self.queue.borrow_mut();
        let len = if name.is_empty() { 0 } else { (name.len() + 1).next_multiple_of(HEADER_BYTES) };
        let mut event =
            [bytemuck::bytes_of(&[number as u32, mask, cookie, len as u32]), name].concat();
        event.resize(HEADER_BYTES + len, 0);
        if queue.len() >= QUEUED_MAX {
            event = bytemuck::bytes_of(&[u32::MAX, libc::IN_Q_OVERFLOW, 0, 0]).to_vec();
        }
        if queue.back() != Some(&event) {
            queue.push_back(event);
            waits.wake(self.key, READABLE);
        }
    }
}

impl Watches {
    /// Returns the watch's number.
    pub fn add(&mut self, owner: &Rc<Inotify>, inode: &Inode, mask: u32) -> Outcome<i32> {
        let watches = self.0.entry(inode.id).or_default();
        if let Some(watch) = watches.iter_mut().find(|watch| watch.owner.key == owner.key) {
            require(mask & libc::IN_MASK_CREATE == 0, EEXIST)?;
            watch.mask = mask | if mask & libc::IN_MASK_ADD != 0 { watch.mask } else { 0 };
            return Ok(watch.number);
        }
        owner.last_number.update(|number| number + 1);
        watches.push(Watch { owner: Rc::clone(owner), number: owner.last_number.get(), mask });
        Ok(owner.last_number.get())
    }

    /// Removes one of `owner`'s watches, or all, and says whether there was any.
    pub fn remove(&mut self, waits: &mut Waits, owner: &Inotify, number: Option<i32>) -> bool {
        let is_chosen = |watch: &mut Watch| {
            watch.owner.key == owner.key && number.is_none_or(|number| number == watch.number)
        };
        let mut found = false;
        self.0.retain(|_, watches| {
            for watch in watches.extract_if(.., is_chosen) {
                owner.add(waits, watch.number, IN_IGNORED, 0, b"");
                found = true;
            }
            !watches.is_empty()
        });
        found
    }
}

impl Cluster<'_> {
    /// `IN_EXCL_UNLINK` in `mask` says that the event is about a file that has lost its name.
    fn tell(&mut self, inode: &Inode, mask: u32, cookie: u32, name: &[u8]) {
        let Some(watches) = self.watches.0.get_mut(&inode.id) else { return };
        let (unlinked, mask) = (mask & libc::IN_EXCL_UNLINK, mask & !libc::IN_EXCL_UNLINK);
        watches.retain(|Watch { owner, number, mask: wanted }| {
            let is_wanted = wanted & mask & libc::IN_ALL_EVENTS != 0 && wanted & unlinked == 0;
            if is_wanted {
                owner.add(&mut self.waits, *number, mask, cookie, name);
            }
            let ends = mask == IN_DELETE_SELF || is_wanted && wanted & IN_ONESHOT != 0;
            if ends {
                owner.add(&mut self.waits, *number, IN_IGNORED, 0, b"");
            }
            !ends
        });
    }

    /// Tells those who watch `inode` or its directory.
    pub fn notify(&mut self, inode: &Inode, event: u32) {
        if self.watches.0.is_empty() {
            return;
        }
        let is_unlinked = inode.attributes.get().links == 0 && event != IN_ATTRIB;
        let event = event | if is_unlinked { libc::IN_EXCL_UNLINK } else { 0 };
        let (parent, name) = &*inode.home.borrow();
        if let Some(parent) = parent.upgrade() {
            self.tell(&parent, event | kind_bit(inode), 0, name);
        }
        self.tell(inode, event | kind_bit(inode), 0, b"");
    }

    /// One slot is a creation or a removal. Two are a rename.
    pub fn notify_of_entries(&mut self, slots: &[Slot]) {
        if self.watches.0.is_empty() {
            return;
        }
        let lost = match slots {
            [from, to] => {
                self.notify_of_move(from, to);
                self.notify_of_move(to, from);
                to.old.as_ref().filter(|_| from.new.is_none())
            }
            _ => slots[0].old.as_ref(),
        };
        if let Some(lost) = lost {
            if !lost.is_directory() {
                self.tell(lost, IN_ATTRIB, 0, b"");
            }
            if lost.attributes.get().links == 0 {
                self.tell(lost, IN_DELETE_SELF, 0, b"");
            }
        }
        match slots {
            [Slot { directory, name, new: Some(new), .. }] => {
                self.tell(new, IN_ATTRIB, 0, b"");
                self.tell(directory, libc::IN_CREATE | kind_bit(new), 0, name);
            }
            [Slot { directory, name, old: Some(old), .. }] => {
                self.tell(directory, libc::IN_DELETE | kind_bit(old), 0, name);
            }
            _ => {}
        }
    }

    fn notify_of_move(&mut self, from: &Slot, to: &Slot) {
        let Some(moved) = &to.new else { return };
        let cookie = self.new_id() as u32;
        self.tell(&from.directory, libc::IN_MOVED_FROM | kind_bit(moved), cookie, &from.name);
        self.tell(&to.directory, libc::IN_MOVED_TO | kind_bit(moved), cookie, &to.name);
        self.tell(moved, IN_MOVE_SELF, 0, b"");
    }
}

fn kind_bit(inode: &Inode) -> u32 {
    if inode.is_directory() { IN_ISDIR } else { 0 }
}
