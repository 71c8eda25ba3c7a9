//! A process's table of descriptors.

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

#[derive(Clone, Default)]
pub struct Descriptors(Vec<Option<Descriptor>>);

impl Descriptors {
    pub fn file(&self, number: i32) -> Outcome<&Rc<OpenFile>> {
        let slot = self.0.get(number as usize).and_then(Option::as_ref);
        slot.map(|descriptor| &descriptor.file).ok_or(EBADF)
    }

    pub fn get_mut(&mut self, number: i32) -> Outcome<&mut Descriptor> {
        self.0.get_mut(number as usize).and_then(Option::as_mut).ok_or(EBADF)
    }

    pub fn iter(&self) -> impl Iterator<Item = (i32, &Descriptor)> {
        (0..).zip(&self.0).filter_map(|(number, slot)| Some((number, slot.as_ref()?)))
    }

    /// The size that Linux's table would have.
    pub fn capacity(&self) -> usize {
        self.0.len().next_power_of_two().max(64)
    }

    pub fn lowest_free(&self, from: usize) -> usize {
        (from..self.0.len())
            .find(|&number| self.0[number].is_none())
            .unwrap_or(self.0.len().max(from))
    }

    /// The number must be free.
    pub fn set(&mut self, number: usize, descriptor: Descriptor) {
        if self.0.len() <= number {
            self.0.resize(number + 1, None);
        }
        self.0[number] = Some(descriptor);
    }

    /// Closing any descriptor of a file drops all the classic locks that `process` has on it.
    pub fn close(&mut self, waits: &mut Waits, process: TaskId, number: i32) -> Outcome<()> {
        let closed = self.0.get_mut(number as usize).and_then(Option::take).ok_or(EBADF)?;
        if !closed.file.has_flag(libc::O_PATH) {
            closed.file.inode.release_locks(waits, Owner::Process(process));
        }
        Ok(())
    }

    pub fn close_where(
        &mut self,
        waits: &mut Waits,
        process: TaskId,
        doomed: impl Fn(i32, &Descriptor) -> bool,
    ) {
        let chosen = self.iter().filter(|&(number, descriptor)| doomed(number, descriptor));
        for number in chosen.map(|(number, _)| number).collect::<Vec<_>>() {
            self.close(waits, process, number).expect("just listed");
        }
    }
}
