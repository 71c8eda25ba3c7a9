//! The address spaces of a cluster, of which the host can only hold some at a time.

use std::cell::RefCell;
use std::rc::{Rc, Weak};

use elsewhen_cpu::FOOTPRINT_MAX;

use super::space::AddressSpace;
use crate::base::id::Serials;
use crate::base::stop::*;

/// Only `fork` is held to this, so that services can always start and `execve` can always work.
const SPACES_MAX: usize = 4096;

pub struct Spaces {
    pub(super) serials: Serials,
    /// Every address space holds a clone.
    pub(super) alive: Rc<()>,
    /// Those that are not parked.
    hosted: Vec<Weak<RefCell<AddressSpace>>>,
    pub made: u64,
}

impl Spaces {
    pub fn new(serials: &Serials) -> Self {
        Self { serials: serials.clone(), alive: Rc::new(()), hosted: Vec::new(), made: 0 }
    }

    pub fn has_room_for_another(&self) -> bool {
        Rc::strong_count(&self.alive) <= SPACES_MAX
    }

    /// Parks those that ran longest ago, if the host needs that before `parked` runs.
    pub fn make_room_for(&mut self, parked: &Rc<RefCell<AddressSpace>>) -> Outcome<()> {
        let mut hosted: Vec<_> = self.hosted.iter().filter_map(Weak::upgrade).collect();
        hosted.sort_by_key(|space| space.borrow().last_run);
        let mut footprint: u64 = hosted.iter().map(|space| space.borrow().memory.footprint()).sum();
        self.hosted = vec![Rc::downgrade(parked)];
        for space in hosted.iter().filter(|space| !Rc::ptr_eq(space, parked)) {
            if footprint > FOOTPRINT_MAX {
                let memory = &mut space.borrow_mut().memory;
                footprint -= memory.footprint();
                memory.park()?;
            } else {
                self.hosted.push(Rc::downgrade(space));
            }
        }
        Ok(())
    }
}
