//! A caller's descriptors, and the files that it opens without a name.

use std::rc::Rc;

use super::Task;
use crate::base::stop::*;
use crate::fs::descriptors::Descriptor;
use crate::fs::inode::{ANONYMOUS_DEVICE, Kind};
use crate::fs::open_file::OpenFile;

impl Task<'_, '_> {
    /// The open file behind a descriptor, even one opened with `O_PATH`.
    pub fn any_file(&self, descriptor: u64) -> Outcome<Rc<OpenFile>> {
        self.process().descriptors.file(descriptor as i32)
    }

    pub fn file(&self, descriptor: u64) -> Outcome<Rc<OpenFile>> {
        let file = self.any_file(descriptor)?;
        require(!file.has_flag(libc::O_PATH), EBADF)?;
        Ok(file)
    }

    /// The file of a call that may wait: the same one at each attempt.
    pub fn held_file(&mut self, descriptor: u64) -> Outcome<Rc<OpenFile>> {
        if let Some(file) = &self.call.file {
            return Ok(Rc::clone(file));
        }
        let file = self.file(descriptor)?;
        self.call.file = Some(Rc::clone(&file));
        Ok(file)
    }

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
        self.process().descriptors.set(number as usize, Descriptor { file, close_on_exec });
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
        self.node.process_mut(self.pid).descriptors.close(&mut self.cluster.waits, process, number)
    }

    pub fn close_where(&mut self, doomed: impl Fn(i32, &Descriptor) -> bool) {
        let process = self.process_id();
        self.node.process_mut(self.pid).descriptors.close_where(
            &mut self.cluster.waits,
            process,
            doomed,
        );
    }

    /// Opens an object that has no name in any directory.
    pub fn anonymous_file(&mut self, flags: i32, make: impl FnOnce(u64) -> Kind) -> Rc<OpenFile> {
        let inode = self.new_inode(ANONYMOUS_DEVICE, 0o600, make);
        let path = match inode.kind {
            Kind::Socket(_) => format!("socket:[{}]", inode.id),
            Kind::EventCounter(_) => "anon_inode:[eventfd]".into(),
            Kind::Epoll(_) => "anon_inode:[eventpoll]".into(),
            Kind::Signals(_) => "anon_inode:[signalfd]".into(),
            Kind::Timer(_) => "anon_inode:[timerfd]".into(),
            Kind::Process(_) => "anon_inode:[pidfd]".into(),
            Kind::Inotify(_) => "anon_inode:inotify".into(),
            _ => format!("pipe:[{}]", inode.id),
        };
        self.cluster.open(inode, path.into(), flags)
    }

    /// Also gives it a descriptor. `flags` may hold `O_CLOEXEC` and `O_NONBLOCK`.
    pub fn open_anonymous(
        &mut self,
        access: i32,
        flags: u64,
        make: impl FnOnce(u64) -> Kind,
    ) -> Outcome {
        let flags = flags as i32;
        require(flags & !(libc::O_CLOEXEC | libc::O_NONBLOCK) == 0, EINVAL)?;
        let file = self.anonymous_file(access | flags & libc::O_NONBLOCK, make);
        self.install(file, flags)
    }
}
