//! The host address range behind one address space, and the host calls that change it.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicBool, Ordering};

use libc::{MAP_ANONYMOUS, MAP_FIXED, MAP_NORESERVE, MAP_PRIVATE, PROT_READ, PROT_WRITE, c_void};

use super::pages::Store;
use super::{ADDRESS_LIMIT, Backing, Exhausted, PAGE_BYTES, Protection, Region};

/// How many address spaces can exist at once.
pub const WINDOWS_MAX: usize = 420;

/// Inaccessible space on each side of a window.
const GUARD_BYTES: u64 = 32 << 30;
const STRIDE_BYTES: u64 = ADDRESS_LIMIT + 2 * GUARD_BYTES;
/// The windows end below 80 TiB. Linux loads the simulator itself above 85 TiB.
const FIRST_START: u64 = 1 << 40;
const ANONYMOUS: i32 = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

static TAKEN: [AtomicBool; WINDOWS_MAX] = [const { AtomicBool::new(false) }; WINDOWS_MAX];

pub(super) struct Window {
    pub index: usize,
    /// The host address of guest address zero.
    pub base: u64,
}

impl Window {
    pub fn new() -> Result<Self, Exhausted> {
        for (index, taken) in TAKEN.iter().enumerate() {
            if taken.load(Ordering::Relaxed) || taken.swap(true, Ordering::Acquire) {
                continue;
            }
            let start = FIRST_START + index as u64 * STRIDE_BYTES;
            let flags = ANONYMOUS | libc::MAP_FIXED_NOREPLACE;
            // SAFETY: this replaces no mapping.
            let mapped = unsafe { libc::mmap(start as _, STRIDE_BYTES as _, 0, flags, -1, 0) };
            match checked(mapped) {
                Ok(()) => return Ok(Self { index, base: start + GUARD_BYTES }),
                // An unlimited stack moves the host's libraries here. The window stays taken.
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                Err(error) => {
                    taken.store(false, Ordering::Release);
                    return Err(error.into());
                }
            }
        }
        Err(Exhausted::Windows)
    }

    pub fn pointer(&self, address: u64) -> *mut u8 {
        (self.base + address) as *mut u8
    }

    /// The host's view of a range, which is checked to lie inside the window.
    fn span(&self, range: &Range<u64>) -> (*mut c_void, usize) {
        assert!(range.start <= range.end && range.end <= ADDRESS_LIMIT, "outside the window");
        (self.pointer(range.start).cast(), (range.end - range.start) as usize)
    }

    fn mmap(
        &self,
        range: &Range<u64>,
        protection: i32,
        flags: i32,
        file: Option<(&File, u64)>,
    ) -> io::Result<()> {
        if range.is_empty() {
            return Ok(());
        }
        let (start, len) = self.span(range);
        let (descriptor, offset) = file.map_or((-1, 0), |(file, at)| (file.as_raw_fd(), at as i64));
        // SAFETY: the range is inside the window, to which no reference exists.
        checked(unsafe {
            libc::mmap(start, len, protection, flags | MAP_FIXED, descriptor, offset)
        })
    }

    pub fn clear(&self, range: &Range<u64>) -> io::Result<()> {
        self.mmap(range, libc::PROT_NONE, ANONYMOUS, None)
    }

    /// Maps a region afresh, with `protection` instead of its own.
    pub fn map<L>(&self, region: &Region<L>, protection: Protection) -> io::Result<()> {
        let (range, host) = (region.hosted(), host_protection(protection));
        self.clear(&(range.end..region.end))?;
        match &region.backing {
            _ if range.is_empty() => Ok(()),
            Backing::Zero => self.mmap(&range, host, ANONYMOUS, None),
            Backing::Shared { pages, offset } => {
                self.mmap(&range, host, libc::MAP_SHARED, Some((pages.file(), *offset)))
            }
            Backing::Private { pages, offset } => match pages.store() {
                Store::File(file) => {
                    self.mmap(&range, host, MAP_PRIVATE | MAP_NORESERVE, Some((file, *offset)))
                }
                Store::Heap(bytes) => {
                    let writable = PROT_READ | PROT_WRITE;
                    self.mmap(&range, writable, ANONYMOUS | libc::MAP_POPULATE, None)?;
                    let (start, len) = self.span(&range);
                    let bytes = &bytes[*offset as usize..];
                    // SAFETY: `len` bytes were just mapped writable there.
                    unsafe { start.copy_from(bytes.as_ptr().cast(), len.min(bytes.len())) };
                    if host == writable { Ok(()) } else { self.protect(&range, protection) }
                }
            },
        }
    }

    pub fn protect(&self, range: &Range<u64>, protection: Protection) -> io::Result<()> {
        let (start, len) = self.span(range);
        // SAFETY: the range is inside the window, to which no reference exists.
        succeeded(unsafe { libc::mprotect(start, len, host_protection(protection)) })
    }

    pub fn advise(&self, range: &Range<u64>, advice: i32) -> io::Result<()> {
        let (start, len) = self.span(range);
        // SAFETY: the range is inside the window, to which no reference exists.
        succeeded(unsafe { libc::madvise(start, len, advice) })
    }

    /// Moves pages without copying. The host may refuse if they span several of its mappings.
    pub fn remap(&self, from: &Range<u64>, to: &Range<u64>) -> io::Result<()> {
        let ((old, old_len), (new, new_len)) = (self.span(from), self.span(to));
        let flags = libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED;
        // SAFETY: both ranges are inside the window, to which no reference exists.
        checked(unsafe { libc::mremap(old, old_len, new_len, flags, new) })
    }

    /// Maps `target` here with the bytes that `source` has at `from`, a range of the same size.
    pub fn map_copy<L>(
        &self,
        target: &Region<L>,
        source: &Window,
        from: u64,
        page_map: &PageMap,
    ) -> io::Result<()> {
        let hosted = target.hosted();
        let old = from..from + (hosted.end - hosted.start);
        let runs = page_map.own_pages(source, &old)?;
        if runs.is_empty() {
            return self.map(target, target.protection);
        }
        let hidden = target.protection.is_empty();
        self.map(target, Protection::WRITE)?;
        if hidden {
            source.protect(&old, Protection::READ)?;
        }
        for run in runs {
            let new = run.start - from + target.start..run.end - from + target.start;
            // Only saves a fault for each page, and Linux before 5.14 lacks it.
            let _ = self.advise(&new, libc::MADV_POPULATE_WRITE);
            let ((old_start, len), (new_start, _)) = (source.span(&run), self.span(&new));
            // SAFETY: the old pages are readable and the new ones writable, as arranged above.
            unsafe { new_start.copy_from(old_start, len) };
        }
        if hidden {
            source.protect(&old, target.protection)?;
        }
        if !target.protection.contains(Protection::WRITE) {
            self.protect(&hosted, target.protection)?;
        }
        Ok(())
    }
}

impl Drop for Window {
    fn drop(&mut self) {
        // SAFETY: this is the range that `new` reserved, and nothing refers to it any more.
        unsafe { libc::munmap((self.base - GUARD_BYTES) as _, STRIDE_BYTES as _) };
        TAKEN[self.index].store(false, Ordering::Release);
    }
}

/// The host's record of which pages exist. It describes the process that opened it, so it is
/// not kept: the simulator may fork.
pub(super) struct PageMap(File);

impl PageMap {
    #[allow(clippy::disallowed_methods, reason = "it only spares copying pages that are equal")]
    pub fn open() -> Result<Self, Exhausted> {
        File::open("/proc/self/pagemap").map(Self).map_err(Exhausted::PageMap)
    }

    /// The runs of pages that may differ from their backing.
    pub fn own_pages(&self, window: &Window, range: &Range<u64>) -> io::Result<Vec<Range<u64>>> {
        const PRESENT_OR_SWAPPED: u64 = 3 << 62;
        const OF_FILE: u64 = 1 << 61;
        const BATCH: u64 = 2048;
        let mut runs: Vec<Range<u64>> = Vec::new();
        let mut entries = [[0; 8]; BATCH as usize];
        for start in range.clone().step_by((BATCH * PAGE_BYTES) as usize) {
            let entries = &mut entries[..BATCH.min((range.end - start) / PAGE_BYTES) as usize];
            let offset = (window.base + start) / PAGE_BYTES * 8;
            self.0.read_exact_at(entries.as_flattened_mut(), offset)?;
            for (page, entry) in (start..).step_by(PAGE_BYTES as usize).zip(entries) {
                let entry = u64::from_ne_bytes(*entry);
                match runs.last_mut() {
                    _ if entry & PRESENT_OR_SWAPPED == 0 || entry & OF_FILE != 0 => {}
                    Some(run) if run.end == page => run.end += PAGE_BYTES,
                    _ => runs.push(page..page + PAGE_BYTES),
                }
            }
        }
        Ok(runs)
    }
}

/// Guest code is read, never run in place.
fn host_protection(protection: Protection) -> i32 {
    match protection {
        _ if protection.is_empty() => libc::PROT_NONE,
        _ if protection.contains(Protection::WRITE) => PROT_READ | PROT_WRITE,
        _ => PROT_READ,
    }
}

fn checked(mapped: *mut c_void) -> io::Result<()> {
    if mapped == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(()) }
}

fn succeeded(status: i32) -> io::Result<()> {
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
