//! Open files, from their opening to the loss of their last reference.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;

use super::inode::{Inode, Kind};
use crate::base::id::{Pid, Serials};
use crate::base::wait::Waits;
use crate::file::flags::{can_read, can_write};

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
    pub fn is_seekable(&self) -> bool {
        use Kind::{Device, Directory, File, Generated};
        matches!(self.inode.kind, File(_) | Directory(_) | Device(_) | Generated(_))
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
}

/// The last reference to a file can go anywhere, far from the network and the wait queues that
/// must hear of it. So it is noted here, and the cluster acts on it before anyone runs again.
#[derive(Clone, Default)]
struct ClosedFiles(Rc<RefCell<VecDeque<ClosedFile>>>);

pub struct ClosedFile {
    pub id: u64,
    pub inode: Rc<Inode>,
    pub flags: i32,
}

impl Drop for OpenFile {
    fn drop(&mut self) {
        self.inode.open_files.update(|count| count - 1);
        let (inode, flags) = (Rc::clone(&self.inode), self.flags.get());
        self.closed_files.0.borrow_mut().push_back(ClosedFile { id: self.id, inode, flags });
    }
}

/// Opens a cluster's files, and hears when each is closed.
pub struct OpenFiles {
    serials: Serials,
    closed_files: ClosedFiles,
}

impl OpenFiles {
    pub fn new(serials: &Serials) -> Self {
        Self { serials: serials.clone(), closed_files: ClosedFiles::default() }
    }

    pub fn open(
        &self,
        waits: &mut Waits,
        inode: Rc<Inode>,
        path: Vec<u8>,
        flags: i32,
    ) -> Rc<OpenFile> {
        inode.open_files.update(|count| count + 1);
        let file = OpenFile {
            id: self.serials.next(),
            sync_errors_seen: inode.sync_errors.clone(),
            inode,
            path,
            flags: Cell::new(flags),
            position: Cell::new(0),
            snapshot: RefCell::new(None),
            owner: Cell::new(0),
            closed_files: self.closed_files.clone(),
        };
        match &file.inode.kind {
            _ if file.has_flag(libc::O_PATH) => {}
            // Pipes cannot seek, so the position is free to hold what `readiness` needs.
            Kind::Pipe(pipe) => file.position.set(pipe.attach(flags, waits)),
            Kind::Terminal(terminal, side) => terminal.attach(*side),
            _ => {}
        }
        Rc::new(file)
    }

    pub fn pop_closed(&self) -> Option<ClosedFile> {
        self.closed_files.0.borrow_mut().pop_front()
    }
}
