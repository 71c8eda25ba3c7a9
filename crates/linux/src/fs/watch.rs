//! inotify: who watches which inode, and which events each change gives them.

use std::collections::BTreeMap;
use std::rc::Rc;

use libc::{IN_ATTRIB, IN_DELETE_SELF, IN_IGNORED, IN_ISDIR, IN_MOVE_SELF, IN_ONESHOT};

use super::inode::Inode;
use super::place::Slot;
use crate::base::id::Serials;
use crate::base::stop::*;
use crate::base::wait::Waits;
use crate::file::inotify::Inotify;

struct Watch {
    owner: Rc<Inotify>,
    number: i32,
    mask: u32,
}

pub struct Watches {
    by_inode: BTreeMap<u64, Vec<Watch>>,
    /// The two halves of a rename share a cookie from here.
    serials: Serials,
}

impl Watches {
    pub fn new(serials: &Serials) -> Self {
        Self { by_inode: BTreeMap::new(), serials: serials.clone() }
    }

    /// Returns the watch's number.
    pub fn add(&mut self, owner: &Rc<Inotify>, inode: &Inode, mask: u32) -> Outcome<i32> {
        let watches = self.by_inode.entry(inode.id).or_default();
        if let Some(watch) = watches.iter_mut().find(|watch| watch.owner.key == owner.key) {
            require(mask & libc::IN_MASK_CREATE == 0, EEXIST)?;
            watch.mask = mask | if mask & libc::IN_MASK_ADD != 0 { watch.mask } else { 0 };
            return Ok(watch.number);
        }
        let number = owner.next_watch_number();
        watches.push(Watch { owner: Rc::clone(owner), number, mask });
        Ok(number)
    }

    /// Removes one of `owner`'s watches, or all, and says whether there was any.
    pub fn remove(&mut self, waits: &mut Waits, owner: &Inotify, number: Option<i32>) -> bool {
        let is_chosen = |watch: &mut Watch| {
            watch.owner.key == owner.key && number.is_none_or(|number| number == watch.number)
        };
        let mut found = false;
        self.by_inode.retain(|_, watches| {
            for watch in watches.extract_if(.., is_chosen) {
                owner.add(waits, watch.number, IN_IGNORED, 0, b"");
                found = true;
            }
            !watches.is_empty()
        });
        found
    }

    /// `IN_EXCL_UNLINK` in `mask` says that the event is about a file that has lost its name.
    fn report(&mut self, waits: &mut Waits, inode: &Inode, mask: u32, cookie: u32, name: &[u8]) {
        let Some(watches) = self.by_inode.get_mut(&inode.id) else { return };
        let (unlinked, mask) = (mask & libc::IN_EXCL_UNLINK, mask & !libc::IN_EXCL_UNLINK);
        watches.retain(|Watch { owner, number, mask: wanted }| {
            let is_wanted = wanted & mask & libc::IN_ALL_EVENTS != 0 && wanted & unlinked == 0;
            if is_wanted {
                owner.add(waits, *number, mask, cookie, name);
            }
            let ends = mask == IN_DELETE_SELF || is_wanted && wanted & IN_ONESHOT != 0;
            if ends {
                owner.add(waits, *number, IN_IGNORED, 0, b"");
            }
            !ends
        });
    }

    /// Tells those who watch `inode` or its directory.
    pub fn notify(&mut self, waits: &mut Waits, inode: &Inode, event: u32) {
        if self.by_inode.is_empty() {
            return;
        }
        let is_unlinked = inode.attributes.get().links == 0 && event != IN_ATTRIB;
        let event = event | if is_unlinked { libc::IN_EXCL_UNLINK } else { 0 };
        let (parent, name) = &*inode.home.borrow();
        if let Some(parent) = parent.upgrade() {
            self.report(waits, &parent, event | kind_bit(inode), 0, name);
        }
        self.report(waits, inode, event | kind_bit(inode), 0, b"");
    }

    /// One slot is a creation or a removal. Two are a rename.
    pub fn notify_of_entries(&mut self, waits: &mut Waits, slots: &[Slot]) {
        if self.by_inode.is_empty() {
            return;
        }
        let lost = match slots {
            [from, to] => {
                self.notify_of_move(waits, from, to);
                self.notify_of_move(waits, to, from);
                to.old.as_ref().filter(|_| from.new.is_none())
            }
            _ => slots[0].old.as_ref(),
        };
        if let Some(lost) = lost {
            if !lost.is_directory() {
                self.report(waits, lost, IN_ATTRIB, 0, b"");
            }
            if lost.attributes.get().links == 0 {
                self.report(waits, lost, IN_DELETE_SELF, 0, b"");
            }
        }
        match slots {
            [Slot { directory, name, new: Some(new), .. }] => {
                self.report(waits, new, IN_ATTRIB, 0, b"");
                self.report(waits, directory, libc::IN_CREATE | kind_bit(new), 0, name);
            }
            [Slot { directory, name, old: Some(old), .. }] => {
                self.report(waits, directory, libc::IN_DELETE | kind_bit(old), 0, name);
            }
            _ => {}
        }
    }

    fn notify_of_move(&mut self, waits: &mut Waits, from: &Slot, to: &Slot) {
        let Some(moved) = &to.new else { return };
        let cookie = self.serials.next() as u32;
        self.report(
            waits,
            &from.directory,
            libc::IN_MOVED_FROM | kind_bit(moved),
            cookie,
            &from.name,
        );
        self.report(waits, &to.directory, libc::IN_MOVED_TO | kind_bit(moved), cookie, &to.name);
        self.report(waits, moved, IN_MOVE_SELF, 0, b"");
    }
}

fn kind_bit(inode: &Inode) -> u32 {
    if inode.is_directory() { IN_ISDIR } else { 0 }
}
