//! Open files, and the kinds of object behind them that are more than bytes on a disk.

pub mod descriptors;
pub mod device;
pub mod epoll;
pub mod event_counter;
pub mod pipe;
pub mod signals;
pub mod timer;
pub mod transfer;

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;

use crate::cluster::Cluster;
use crate::fs::inode::{ANONYMOUS_DEVICE, Inode, Kind};
use crate::fs::locks::{Owner, WHOLE_FILE};
use crate::process::Pid;
use crate::stop::*;
use crate::task::Task;
use crate::wait::{ANY, Key};

pub const READABLE: u32 = (libc::EPOLLIN | libc::EPOLLRDNORM) as u32;
pub const WRITABLE: u32 = (libc::EPOLLOUT | libc::EPOLLWRNORM) as u32;
pub const FAILED: u32 = libc::EPOLLERR as u32;
pub const HUNG_UP: u32 = libc::EPOLLHUP as u32;

/// An open file description, shared by the descriptors that `dup` and `fork` make.
pub struct OpenFile {
    pub id: u64,
    pub inode: Rc<Inode>,
    /// As /proc shows it.
    pub path: Vec<u8>,
    pub flags: Cell<i32>,
    pub position: Cell<u64>,
    /// A generated file's text or a directory's entries, as of the last read from the start.
    pub snapshot: RefCell<Option<Vec<u8>>>,
    /// How many of its inode's failed syncs it need not report.
    pub sync_errors_seen: Cell<u32>,
    /// As `F_SETOWN` gave it.
    pub owner: Cell<Pid>,
    closed_files: ClosedFiles,
}

impl PartialEq for OpenFile {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl OpenFile {
    pub fn new(cluster: &mut Cluster, inode: Rc<Inode>, path: Vec<u8>, flags: i32) -> Rc<Self> {
        let file = Self {
            id: cluster.new_id(),
            sync_errors_seen: inode.sync_errors.clone(),
            inode,
            path,
            flags: Cell::new(flags),
            position: Cell::new(0),
            snapshot: RefCell::new(None),
            owner: Cell::new(0),
            closed_files: cluster.closed_files.clone(),
        };
        if !file.has_flag(libc::O_PATH) {
            match &file.inode.kind {
                Kind::Pipe(pipe) => pipe.attach(&file, &mut cluster.waits),
                Kind::Terminal(terminal, side) => terminal.attach(*side),
                _ => {}
            }
            cluster.notify(&file.inode, libc::IN_OPEN);
        }
        Rc::new(file)
    }

    pub fn has_flag(&self, flag: i32) -> bool {
        self.flags.get() & flag != 0
    }

    pub fn can_read(&self) -> bool {
        can_read(self.flags.get())
    }

    pub fn can_write(&self) -> bool {
        can_write(self.flags.get())
    }

    /// Whether `O_ASYNC` can be switched on for it.
    pub fn can_signal(&self) -> bool {
        matches!(self.inode.kind, Kind::Socket(_) | Kind::Terminal(..) | Kind::Inotify(_))
            || self.inode.file_type() == libc::S_IFIFO
    }

    /// Its poll events right now.
    pub fn readiness(&self, task: &Task) -> u32 {
        match &self.inode.kind {
            Kind::Pipe(pipe) => pipe.readiness(self),
            Kind::Socket(socket) => with_synonyms(task.cluster.network.readiness(*socket)),
            Kind::EventCounter(counter) => counter.readiness(),
            Kind::Epoll(epoll) => epoll.readiness(task),
            Kind::Signals(signals) => signals.readiness(task),
            Kind::Timer(timer) => timer.readiness(task.node),
            Kind::Process(process) => match task.node.processes.get(&process.id) {
                Some(process) if !process.has_ended() => 0,
                _ => READABLE,
            },
            Kind::Inotify(inotify) => inotify.readiness(),
            Kind::Terminal(terminal, side) => terminal.readiness(*side),
            Kind::Output(_) => WRITABLE,
            Kind::Input => READABLE,
            _ => READABLE | WRITABLE,
        }
    }

    /// What `task` waits on for a change in that. A signalfd is about whoever uses it.
    pub fn key(&self, task: &Task) -> Key {
        match self.inode.kind {
            Kind::Signals(_) => Key::Signal(task.process_id()),
            _ => self.inode.key(),
        }
    }
}

/// `POLLIN` and `POLLOUT` each have a second bit that means the same.
pub fn with_synonyms(events: u32) -> u32 {
    let pairs = [READABLE, WRITABLE].into_iter().filter(|pair| events & pair != 0);
    pairs.fold(events, |events, pair| events | pair)
}

pub fn can_read(flags: i32) -> bool {
    matches!(flags & (libc::O_ACCMODE | libc::O_PATH), libc::O_RDONLY | libc::O_RDWR)
}

pub fn can_write(flags: i32) -> bool {
    matches!(flags & (libc::O_ACCMODE | libc::O_PATH), libc::O_WRONLY | libc::O_RDWR)
}

impl Task<'_, '_> {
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
        OpenFile::new(self.cluster, inode, path.into(), flags)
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

/// The last reference to a file can go anywhere, far from the network and the wait queues that
/// must hear of it. So it is noted here, and the cluster acts on it before anyone runs again.
#[derive(Clone, Default)]
pub struct ClosedFiles(Rc<RefCell<VecDeque<ClosedFile>>>);

pub struct ClosedFile {
    id: u64,
    inode: Rc<Inode>,
    flags: i32,
}

impl Drop for OpenFile {
    fn drop(&mut self) {
        let (inode, flags) = (Rc::clone(&self.inode), self.flags.get());
        self.closed_files.0.borrow_mut().push_back(ClosedFile { id: self.id, inode, flags });
    }
}

impl ClosedFiles {
    pub fn pop(&self) -> Option<ClosedFile> {
        self.0.borrow_mut().pop_front()
    }
}

impl ClosedFile {
    pub fn release(self, cluster: &mut Cluster, now_ns: u64) {
        let Self { id, inode, flags } = self;
        cluster.waits.unwatch(inode.key(), |_, interest| interest.file == id);
        for owner in [Owner::OpenFile(id), Owner::Flock(id)] {
            release_locks(cluster, &inode, owner);
        }
        cluster.waits.listeners.remove(&(inode.key(), id));
        if flags & libc::O_PATH != 0 {
            return;
        }
        match &inode.kind {
            Kind::File(_) => cluster.journal.close(&inode, now_ns),
            Kind::Pipe(pipe) => pipe.detach(flags, &mut cluster.waits),
            Kind::Socket(socket) => cluster.network.close(now_ns, *socket),
            Kind::Timer(timer) => timer.disarm(&mut cluster.waits),
            Kind::Inotify(inotify) => _ = cluster.watches.remove(&mut cluster.waits, inotify, None),
            Kind::Terminal(terminal, side) => terminal.detach(*side, &mut cluster.waits),
            _ => {}
        }
        let event = if can_write(flags) { libc::IN_CLOSE_WRITE } else { libc::IN_CLOSE_NOWRITE };
        cluster.notify(&inode, event);
    }
}

pub fn release_locks(cluster: &mut Cluster, inode: &Inode, owner: Owner) {
    if inode.locks.borrow_mut().release(owner, WHOLE_FILE) {
        cluster.waits.wake(Key::Lock { inode: inode.id }, ANY);
    }
}
