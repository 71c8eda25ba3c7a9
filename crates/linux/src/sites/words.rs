//! Names the words of memory that another thread could use too.

use std::ops::Range;

use elsewhen_cpu::{ADDRESS_LIMIT, Backing};

use crate::task::Task;

/// Whether processes share it, the id of what they share or else of the address space, and its index there.
pub type Word = (bool, u64, u64);

/// One process's view.
pub struct Words {
    shared: Vec<(Range<u64>, u64, u64)>,
    /// `None` if the process has only one thread.
    space: Option<u64>,
}

impl Words {
    pub fn of(task: &Task) -> Self {
        let space = task.space.borrow();
        let shared = space.memory.regions(0..ADDRESS_LIMIT).filter_map(|it| match &it.backing {
            Backing::Shared { pages, offset } => Some((it.start..it.end, pages.id(), *offset)),
            _ => None,
        });
        let has_siblings = task.process().threads.len() > 1;
        Self { shared: shared.collect(), space: has_siblings.then_some(space.id) }
    }

    pub fn at(&self, address: u64) -> Option<Word> {
        match self.shared.iter().find(|it| it.0.contains(&address)) {
            Some((range, id, offset)) => Some((true, *id, (address - range.start + offset) / 8)),
            None => Some((false, self.space?, address / 8)),
        }
    }
}
