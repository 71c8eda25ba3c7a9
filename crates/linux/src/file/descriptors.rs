//! A process's table of descriptors.

use std::rc::Rc;

use super::{OpenFile, release_locks};
use crate::cluster::Cluster;
use crate::fs::locks::Owner;
use crate::stop::*;
use crate::task::Task;
use crate::wait::TaskId;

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

    fn lowest_free(&self, from: usize) -> usize {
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
    pub fn close(&mut self, cluster: &mut Cluster, process: TaskId, number: i32) -> Outcome<()> {
        let closed = self.0.get_mut(number as usize).and_then(Option::take).ok_or(EBADF)?;
        if !closed.file.has_flag(libc::O_PATH) {
            release_locks(cluster, &closed.file.inode, Owner::Process(process));
        }
        Ok(())
    }

    pub fn close_where(
        &mut self,
        cluster: &mut Cluster,
        process: TaskId,
        doomed: impl Fn(i32, &Descriptor) -> bool,
    ) {
        let chosen = self.iter().filter(|&(number, descriptor)| doomed(number, descriptor));
        for number in chosen.map(|(number, _)| number).collect::<Vec<_>>() {
            self.close(cluster, process, number).expect("just listed");
        }
    }
}

impl Task<'_, '_> {
    pub fn descriptors_max(&self) -> u64 {
        self.process().limits.soft(libc::RLIMIT_NOFILE)
    }

    pub fn free_descriptor(&self, from: u64) -> Outcome {
        let number = self.process().descriptors.lowest_free(from as usize) as u64;
        require(number < self.descriptors_max(), EMFILE)?;
        Ok(number)
    }

    pub fn install_from(&mut self, from: u64, file: Rc<OpenFile>, close_on_exec: bool) -> Outcome {
        let number = self.free_descriptor(from)?;
        self.process_mut().descriptors.set(number as usize, Descriptor { file, close_on_exec });
        Ok(number)
    }

    /// Gives a file the lowest free descriptor. Of `flags`, only `O_CLOEXEC` counts.
    pub fn install(&mut self, file: Rc<OpenFile>, flags: i32) -> Outcome {
        self.install_from(0, file, flags & libc::O_CLOEXEC != 0)
    }

    /// Installs both files and writes their numbers to the guest, or does neither.
    pub fn install_pair(&mut self, files: [Rc<OpenFile>; 2], flags: i32, address: u64) -> Outcome {
        let first = self.free_descriptor(0)?;
        let second = self.free_descriptor(first + 1)?;
        self.write(address, &[first as i32, second as i32])?;
        for file in files {
            self.install(file, flags)?;
        }
        Ok(0)
    }

    pub fn close(&mut self, number: i32) -> Outcome<()> {
        let process = self.process_id();
        self.node.process_mut(self.pid).descriptors.close(self.cluster, process, number)
    }

    pub fn close_where(&mut self, doomed: impl Fn(i32, &Descriptor) -> bool) {
        let process = self.process_id();
        self.node.process_mut(self.pid).descriptors.close_where(self.cluster, process, doomed);
    }
}
