//! An epoll set. As in Linux, an event only queues an interest; what is reported is the file's
//! readiness at the moment of the harvest.

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::rc::{Rc, Weak};

use super::inode::Kind;
use super::open_file::OpenFile;
use crate::base::readiness::{FAILED, HUNG_UP, READABLE};
use crate::base::wait::{InterestKey, Key, Poller};

const EDGE: u32 = libc::EPOLLET as u32;
const ONE_SHOT: u32 = libc::EPOLLONESHOT as u32;
pub const EXCLUSIVE: u32 = libc::EPOLLEXCLUSIVE as u32;
const NESTING_MAX: u32 = 4;

/// Gives a file's poll events, which can depend on who asks.
pub type Readiness<'a> = &'a dyn Fn(&OpenFile) -> u32;

struct Interest {
    file: Weak<OpenFile>,
    /// Zero once a one-shot interest has fired.
    events: u32,
    data: u64,
    queued: bool,
}

impl Interest {
    fn pending(&self, readiness: Readiness) -> u32 {
        self.file.upgrade().map_or(0, |file| readiness(&file) & self.events)
    }
}

pub struct Epoll {
    inode: u64,
    interests: RefCell<BTreeMap<InterestKey, Interest>>,
    queue: RefCell<VecDeque<InterestKey>>,
}

impl Epoll {
    pub fn new(inode: u64) -> Self {
        Self { inode, interests: RefCell::default(), queue: RefCell::default() }
    }

    pub fn contains(&self, key: InterestKey) -> bool {
        self.interests.borrow().contains_key(&key)
    }

    pub fn is_exclusive(&self, key: InterestKey) -> bool {
        self.interests.borrow().get(&key).is_some_and(|interest| interest.events & EXCLUSIVE != 0)
    }

    pub fn files(&self) -> Vec<Rc<OpenFile>> {
        self.interests.borrow().values().filter_map(|interest| interest.file.upgrade()).collect()
    }

    /// Whether putting this set inside `outer` would close a loop, or nest too deep.
    pub fn cannot_nest_in(&self, outer: &Self, depth: u32) -> bool {
        let inner = |file: &Rc<OpenFile>| match &file.inode.kind {
            Kind::Epoll(inner) => inner.cannot_nest_in(outer, depth + 1),
            _ => false,
        };
        self.inode == outer.inode || depth >= NESTING_MAX || self.files().iter().any(inner)
    }

    /// Adds or changes an interest.
    pub fn set(&self, key: InterestKey, file: &Rc<OpenFile>, events: u32, data: u64) {
        let mut interests = self.interests.borrow_mut();
        let queued = interests.get(&key).is_some_and(|interest| interest.queued);
        let events = events | FAILED | HUNG_UP;
        interests.insert(key, Interest { file: Rc::downgrade(file), events, data, queued });
    }

    pub fn has_candidates(&self) -> bool {
        !self.queue.borrow().is_empty()
    }

    pub fn readiness(&self, readiness: Readiness) -> u32 {
        let interests = self.interests.borrow();
        let ready = self.queue.borrow().iter().any(|key| interests[key].pending(readiness) != 0);
        if ready { READABLE } else { 0 }
    }

    /// Up to `count_max` pairs of events and their owner's data.
    pub fn harvest(&self, readiness: Readiness, count_max: usize) -> Vec<(u32, u64)> {
        let (mut interests, mut queue) = (self.interests.borrow_mut(), self.queue.borrow_mut());
        let mut harvest = Vec::new();
        for _ in 0..queue.len() {
            if harvest.len() == count_max {
                break;
            }
            let key = queue.pop_front().expect("counted");
            let interest = interests.get_mut(&key).expect("only interests are queued");
            let pending = interest.pending(readiness);
            interest.queued = pending != 0 && interest.events & (EDGE | ONE_SHOT) == 0;
            if interest.queued {
                queue.push_back(key);
            }
            if pending != 0 {
                harvest.push((pending, interest.data));
                if interest.events & ONE_SHOT != 0 {
                    interest.events = 0;
                }
            }
        }
        harvest
    }
}

impl Poller for Epoll {
    fn key(&self) -> Key {
        Key::Inode(self.inode)
    }

    fn forget(&self, key: InterestKey) {
        if self.interests.borrow_mut().remove(&key).is_some_and(|interest| interest.queued) {
            self.queue.borrow_mut().retain(|&queued| queued != key);
        }
    }

    fn notice(&self, key: InterestKey, events: u32) -> bool {
        let mut interests = self.interests.borrow_mut();
        let caring = interests.get_mut(&key).filter(|interest| interest.events & events != 0);
        let Some(interest) = caring else { return false };
        if !std::mem::replace(&mut interest.queued, true) {
            self.queue.borrow_mut().push_back(key);
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::id::Serials;
    use crate::base::wait::Waits;
    use crate::fs::inode::{Attributes, Inode};
    use crate::fs::open_file::OpenFiles;

    /// How many of three harvests report a file that stays readable after one event.
    fn reports(flags: u32) -> usize {
        let (epoll, waits) = (Rc::new(Epoll::new(1)), &mut Waits::default());
        let inode = Inode::new(2, 1, Kind::Input, Attributes::default());
        let file = OpenFiles::new(&Serials::default()).open(waits, inode, Vec::new(), 0);
        let interest = InterestKey { descriptor: 0, file: file.id };
        epoll.set(interest, &file, READABLE | flags, 7);
        waits.watch(file.inode.key(), &epoll, interest);
        assert!(!epoll.has_candidates());
        waits.wake(file.inode.key(), READABLE);
        (0..3).filter(|_| epoll.harvest(&|_| READABLE, 1) == [(READABLE, 7)]).count()
    }

    #[test]
    fn only_a_level_is_reported_again() {
        assert_eq!([0, EDGE, ONE_SHOT].map(reports), [3, 1, 1]);
    }
}
