//! File contents that guests can map.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Write};
use std::ops::Range;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::rc::{Rc, Weak};

use xxhash_rust::xxh3::xxh3_64;

use super::saved::Snapshot;
use super::span::checked;
use super::{PAGE_BYTES, unique_number};

/// Frozen contents up to this size stay on the heap, and take no descriptor until they are mapped.
const SMALL_BYTES_MAX: u64 = 64 * 1024;

/// Contents that never change. Clones share them, and share their translations.
#[derive(Clone)]
pub struct FrozenPages(Rc<Frozen>);

struct Frozen {
    id: u64,
    fingerprint: u64,
    len: u64,
    store: Store,
}

enum Store {
    Heap(Box<[u8]>, OnceCell<File>),
    File(File),
}

impl FrozenPages {
    pub fn from_reader(reader: &mut impl Read) -> io::Result<Self> {
        let mut head = Vec::new();
        reader.by_ref().take(SMALL_BYTES_MAX + 1).read_to_end(&mut head)?;
        let (mut len, head_hash) = (head.len() as u64, xxh3_64(&head));
        let store = if len <= SMALL_BYTES_MAX {
            Store::Heap(head.into(), OnceCell::new())
        } else {
            let mut file = memory_file()?;
            file.write_all(&head)?;
            len += io::copy(reader, &mut file)?;
            Store::File(file)
        };
        Ok(Self(Rc::new(Frozen { id: unique_number(), fingerprint: head_hash ^ len, len, store })))
    }

    pub fn from_bytes(mut bytes: &[u8]) -> io::Result<Self> {
        Self::from_reader(&mut bytes)
    }

    pub fn len(&self) -> u64 {
        self.0.len
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Fills as much of `buffer` as the contents reach, and says how much that was.
    pub fn read_at(&self, offset: u64, buffer: &mut [u8]) -> usize {
        let buffer = clip(buffer, offset, self.len());
        match &self.0.store {
            _ if buffer.is_empty() => {}
            Store::Heap(bytes, _) => {
                buffer.copy_from_slice(&bytes[offset as usize..][..buffer.len()])
            }
            Store::File(file) => read_inside(file, offset, buffer),
        }
        buffer.len()
    }

    /// Whether one is a clone of the other.
    pub fn same(&self, other: &Self) -> bool {
        self.id() == other.id()
    }

    pub(crate) fn id(&self) -> u64 {
        self.0.id
    }

    /// Tells programs apart by their start and length. Unlike `id`, it is the same in every run.
    pub(crate) fn fingerprint(&self) -> u64 {
        self.0.fingerprint
    }

    /// The file to map. There is none for one page, which is cheaper to copy.
    pub(super) fn file(&self) -> io::Result<Option<&File>> {
        match &self.0.store {
            Store::File(file) => Ok(Some(file)),
            Store::Heap(..) if self.len() <= PAGE_BYTES => Ok(None),
            Store::Heap(bytes, mapped) => {
                if mapped.get().is_none() {
                    let mut file = memory_file()?;
                    file.write_all(bytes)?;
                    mapped.get_or_init(|| file);
                }
                Ok(mapped.get())
            }
        }
    }
}

/// Contents whose changes show in every clone and every mapping.
#[derive(Clone)]
pub struct SharedPages(Rc<Shared>);

struct Shared {
    id: u64,
    len: Cell<u64>,
    file: File,
    /// The file is that of frozen pages, and is copied before the first change.
    is_borrowed: Cell<bool>,
    /// The count of all moves just after its last.
    moved_at: Cell<u64>,
}

thread_local! {
    /// All shared pages that exist, by id.
    static SHARED: RefCell<BTreeMap<u64, Weak<Shared>>> = RefCell::default();
    /// It rises whenever some shared pages get another file, which leaves their mappings stale.
    static MOVES: Cell<u64> = const { Cell::new(0) };
}

impl Drop for Shared {
    fn drop(&mut self) {
        SHARED.with_borrow_mut(|all| all.remove(&self.id));
    }
}

impl SharedPages {
    /// `len` zero bytes, which take no memory until they are written.
    pub fn new(len: u64) -> io::Result<Self> {
        let file = memory_file()?;
        file.set_len(len)?;
        Ok(Self::on(file, len, false))
    }

    /// They cost nothing until they change, also in a fork of the host's process. The JVM maps its
    /// class library in this way.
    pub fn from_frozen(frozen: &FrozenPages) -> io::Result<Self> {
        match &frozen.0.store {
            Store::File(file) => Ok(Self::on(file.try_clone()?, frozen.len(), true)),
            Store::Heap(bytes, _) => {
                let pages = Self::new(frozen.len())?;
                pages.write_at(0, bytes).map(|()| pages)
            }
        }
    }

    fn on(file: File, len: u64, is_borrowed: bool) -> Self {
        let (len, is_borrowed) = (Cell::new(len), Cell::new(is_borrowed));
        let shared =
            Rc::new(Shared { id: unique_number(), len, file, is_borrowed, moved_at: Cell::new(0) });
        SHARED.with_borrow_mut(|all| all.insert(shared.id, Rc::downgrade(&shared)));
        Self(shared)
    }

    /// It must come before any change, and before any mapping that allows one.
    pub(super) fn own(&self) -> io::Result<()> {
        if self.0.is_borrowed.get() { self.copy() } else { Ok(()) }
    }

    #[inline]
    pub(super) fn moves() -> u64 {
        MOVES.get()
    }

    pub(super) fn has_moved_since(&self, moves: u64) -> bool {
        self.0.moved_at.get() > moves
    }

    /// After a host `fork`, gives this process its own copy of all shared pages. The other process
    /// must wait meanwhile.
    pub fn copy_all() -> io::Result<()> {
        Snapshot::forget_recent();
        Self::all().iter().try_for_each(Self::copy)
    }

    /// The host memory that all shared pages take, with what guests' forks share since `copy_all`.
    pub fn host_bytes() -> io::Result<u64> {
        let bytes = |pages: &Self| Ok(pages.0.file.metadata()?.blocks() * 512);
        Ok(Self::all().iter().map(bytes).sum::<io::Result<u64>>()? + Snapshot::recent_bytes())
    }

    /// Those that have a file of their own.
    fn all() -> Vec<Self> {
        let is_own = |shared: &Rc<Shared>| !shared.is_borrowed.get();
        SHARED.with_borrow(|all| {
            all.values().filter_map(Weak::upgrade).filter(is_own).map(Self).collect()
        })
    }

    fn copy(&self) -> io::Result<()> {
        let copy = memory_file()?;
        copy.set_len(self.len())?;
        let mut buffer = vec![0; SMALL_BYTES_MAX as usize];
        for part in self.data_in(0..self.len()) {
            for offset in part.clone().step_by(buffer.len()) {
                let piece = clip(&mut buffer, offset, part.end);
                self.0.file.read_exact_at(piece, offset)?;
                copy.write_all_at(piece, offset)?;
            }
        }
        self.0.is_borrowed.set(false);
        MOVES.set(MOVES.get() + 1);
        self.0.moved_at.set(MOVES.get());
        // SAFETY: both descriptors are ours, and the one that is replaced stays open.
        match unsafe { libc::dup3(copy.as_raw_fd(), self.0.file.as_raw_fd(), libc::O_CLOEXEC) } {
            -1 => Err(io::Error::last_os_error()),
            _ => Ok(()),
        }
    }

    pub fn len(&self) -> u64 {
        self.0.len.get()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn set_len(&self, len: u64) -> io::Result<()> {
        self.own()?;
        self.0.file.set_len(len)?;
        self.0.len.set(len);
        Ok(())
    }

    /// Fills as much of `buffer` as the contents reach, and says how much that was.
    pub fn read_at(&self, offset: u64, buffer: &mut [u8]) -> usize {
        let buffer = clip(buffer, offset, self.len());
        read_inside(&self.0.file, offset, buffer);
        buffer.len()
    }

    /// Overwrites bytes, which must all be inside the length.
    pub fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        if bytes.len() as u64 > self.len().saturating_sub(offset) {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, "write past shared pages"));
        }
        self.own()?;
        self.0.file.write_all_at(bytes, offset)
    }

    /// Shows the bytes from `offset` to the end of its page, which starts inside the length. Unlike
    /// a read or a write, this also reaches those past the length, as a guest's mapping does.
    pub(super) fn with_mapped(&self, offset: u64, visit: impl FnOnce(&mut [u8])) {
        let (within, len) = (offset % PAGE_BYTES, PAGE_BYTES as usize);
        let (descriptor, start) = (self.0.file.as_raw_fd(), (offset - within) as i64);
        let writable = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: the page is mapped anew, is backed by the file, and is unmapped after its only use.
        unsafe {
            let page = libc::mmap(
                std::ptr::null_mut(),
                len,
                writable,
                libc::MAP_SHARED,
                descriptor,
                start,
            );
            checked(page).expect("the host maps one more page (see vm.max_map_count)");
            visit(&mut std::slice::from_raw_parts_mut(page.cast(), len)[within as usize..]);
            libc::munmap(page, len);
        }
    }

    /// Zeroes the part of `range` that is inside the length, and frees its memory.
    pub fn zero(&self, range: Range<u64>) -> io::Result<()> {
        let len = range.end.min(self.len()).saturating_sub(range.start);
        if len == 0 {
            return Ok(());
        }
        self.own()?;
        let mode = libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE;
        // SAFETY: this changes only the contents of our own file, to which no reference exists.
        match unsafe { libc::fallocate(self.0.file.as_raw_fd(), mode, range.start as _, len as _) }
        {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }

    /// Parts of `range`, in order, outside which all is zero. They depend on the host, so they may
    /// only guide a search for bytes.
    pub fn data_in(&self, range: Range<u64>) -> Vec<Range<u64>> {
        if range.end - range.start <= SMALL_BYTES_MAX {
            return vec![range];
        }
        let seek = |from: u64, whence| {
            // SAFETY: this moves the position of our own file, which nothing else uses.
            let found = unsafe { libc::lseek(self.0.file.as_raw_fd(), from as _, whence) };
            u64::try_from(found).map_or(range.end, |found| found.min(range.end))
        };
        let mut parts = Vec::new();
        let mut start = seek(range.start, libc::SEEK_DATA);
        while start < range.end {
            let end = seek(start, libc::SEEK_HOLE);
            parts.push(start..end);
            start = seek(end, libc::SEEK_DATA);
        }
        parts
    }

    /// Whether one is a clone of the other.
    pub fn same(&self, other: &Self) -> bool {
        self.id() == other.id()
    }

    /// A key that later pages have larger. Its value depends on earlier timelines, so it must not
    /// reach a guest or a digest.
    pub fn id(&self) -> u64 {
        self.0.id
    }

    pub(super) fn file(&self) -> &File {
        &self.0.file
    }
}

fn clip(buffer: &mut [u8], offset: u64, len: u64) -> &mut [u8] {
    let count = len.saturating_sub(offset).min(buffer.len() as u64);
    &mut buffer[..count as usize]
}

pub(super) fn read_inside(file: &File, offset: u64, buffer: &mut [u8]) {
    file.read_exact_at(buffer, offset).expect("a memory file is readable inside its length");
}

pub(super) fn memory_file() -> io::Result<File> {
    // SAFETY: the name is a C string, and nothing else owns a new descriptor.
    unsafe {
        match libc::memfd_create(c"elsewhen".as_ptr(), libc::MFD_CLOEXEC) {
            -1 => Err(io::Error::last_os_error()),
            descriptor => Ok(File::from_raw_fd(descriptor)),
        }
    }
}
