//! A process's table of descriptors.

use std::cell::RefCell;
use std::rc::Rc;

use super::open_file::OpenFile;
use crate::base::id::TaskId;
use crate::base::stop::*;
use crate::base::wait::Waits;
use crate::file::locks::Owner;

#[derive(Clone)]
pub struct Descriptor {
    pub file: Rc<OpenFile>,
    pub close_on_exec: bool,
}

/// A clone is the same table, as processes share it under `CLONE_FILES`.
#[derive(Clone, Default)]
pub struct Descriptors(Rc<RefCell<Vec<Option<Descriptor>>>>);

impl Descriptors {
    /// A table of its own, with the same open files.
    pub fn fork(&self) -> Self {
        Self(Rc::new(RefCell::clone(&self.0)))
    }

    fn is_shared(&self) -> bool {
        Rc::strong_count(&self.0) > 1
    }

    pub fn get(&self, number: i32) -> Outcome<Descriptor> {
        self.0.borrow().get(number as usize).and_then(Option::clone).ok_or(EBADF)
    }

    pub fn file(&self, number: i32) -> Outcome<Rc<OpenFile>> {
        self.get(number).map(|descriptor| descriptor.file)
    }

    pub fn set_close_on_exec(&self, number: i32, close_on_exec: bool) -> Outcome<()> {
        self.set(number as usize, Descriptor { close_on_exec, ..self.get(number)? });
        Ok(())
    }

    pub fn iter(&self) -> impl Iterator<Item = (i32, Descriptor)> {
        let numbers = 0..self.0.borrow().len() as i32;
        numbers.filter_map(|number| Some((number, self.get(number).ok()?)))
    }

    /// The size that Linux's table would have.
    pub fn capacity(&self) -> usize {
        self.0.borrow().len().next_power_of_two().max(64)
    }

    pub fn lowest_free(&self, from: usize) -> usize {
        let slots = self.0.borrow();
        (from..slots.len()).find(|&number| slots[number].is_none()).unwrap_or(slots.len().max(from))
    }

    /// The number must not hold another file.
    pub fn set(&self, number: usize, descriptor: Descriptor) {
        let mut slots = self.0.borrow_mut();
        if slots.len() <= number {
            slots.resize(number + 1, None);
        }
        slots[number] = Some(descriptor);
    }

    /// Closing any descriptor of a file drops all the classic locks that `process` has on it.
    pub fn close(&self, waits: &mut Waits, process: TaskId, number: i32) -> Outcome<()> {
        let closed = self.0.borrow_mut().get_mut(number as usize).and_then(Option::take);
        let file = closed.ok_or(EBADF)?.file;
        if !file.has_flag(libc::O_PATH) {
            file.inode.release_locks(waits, Owner::Process(process));
        }
        Ok(())
    }

    /// Lets go of a shared table, so that later changes are the caller's alone.
    pub fn unshare(&mut self) {
        if self.is_shared() {
            *self = self.fork();
        }
    }

    pub fn close_where(
        &self,
        waits: &mut Waits,
        process: TaskId,
        doomed: impl Fn(i32, &Descriptor) -> bool,
    ) {
        let chosen = self.iter().filter(|(number, descriptor)| doomed(*number, descriptor));
        for number in chosen.map(|(number, _)| number).collect::<Vec<_>>() {
            self.close(waits, process, number).expect("just listed");
        }
    }
}
