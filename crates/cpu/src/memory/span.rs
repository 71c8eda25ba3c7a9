//! Guest pages at their place in the host's address space, and the host calls that change them.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;

use libc::{MAP_ANONYMOUS, MAP_FIXED, MAP_NORESERVE, MAP_PRIVATE, PROT_READ, PROT_WRITE, c_void};

use super::{Backing, Exhausted, PAGE_BYTES, Protection, Region};

pub(super) const ANONYMOUS: i32 = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

/// Guest pages that lie inside the claims of a `Placement`. Nothing else uses those host
/// addresses, and no reference to them outlives a call.
#[derive(Clone)]
pub(super) struct Span {
    pub range: Range<u64>,
    /// The host address less the guest's, which may wrap.
    pub shift: u64,
}

impl Span {
    /// The part inside `range`, which may be empty.
    pub fn clipped(&self, range: &Range<u64>) -> Self {
        let start = range.start.clamp(self.range.start, self.range.end);
        Self { range: start..range.end.clamp(start, self.range.end), shift: self.shift }
    }

    fn start(&self) -> *mut c_void {
        self.range.start.wrapping_add(self.shift) as _
    }

    fn len(&self) -> usize {
        (self.range.end - self.range.start) as usize
    }

    fn mmap(&self, protection: i32, flags: i32, file: Option<(&File, u64)>) -> io::Result<()> {
        if self.range.is_empty() {
            return Ok(());
        }
        let (descriptor, offset) = file.map_or((-1, 0), |(file, at)| (file.as_raw_fd(), at as i64));
        // SAFETY: the pages are a span's.
        checked(unsafe {
            libc::mmap(self.start(), self.len(), protection, flags | MAP_FIXED, descriptor, offset)
        })
    }

    pub fn clear(&self) -> io::Result<()> {
        self.mmap(libc::PROT_NONE, ANONYMOUS, None)
    }

    /// Maps this part of `region` afresh, with `protection` instead of its own.
    pub fn map<L>(&self, region: &Region<L>, protection: Protection) -> io::Result<()> {
        let (span, host) = (self.clipped(&region.hosted()), host_protection(protection));
        if span.range.is_empty() {
            return Ok(());
        }
        let skipped = span.range.start - region.start;
        match &region.backing {
            Backing::Zero => span.mmap(host, ANONYMOUS, None),
            Backing::Shared { pages, offset } => {
                span.mmap(host, libc::MAP_SHARED, Some((pages.file(), offset + skipped)))
            }
            Backing::Private { pages, offset } => {
                if let Some(file) = pages.file()? {
                    return span.map_private(file, offset + skipped, protection);
                }
                let (writable, mut page) = (PROT_READ | PROT_WRITE, [0; PAGE_BYTES as usize]);
                pages.read_at(0, &mut page);
                span.mmap(writable, ANONYMOUS | libc::MAP_POPULATE, None)?;
                // SAFETY: the span was just mapped writable.
                unsafe { span.fill(&page) };
                if host == writable { Ok(()) } else { span.protect(protection) }
            }
        }
    }

    pub fn map_private(&self, file: &File, offset: u64, protection: Protection) -> io::Result<()> {
        self.mmap(host_protection(protection), MAP_PRIVATE | MAP_NORESERVE, Some((file, offset)))
    }

    /// Copies as much of `bytes` as fits.
    ///
    /// # Safety
    /// The span must be mapped writable.
    pub unsafe fn fill(&self, bytes: &[u8]) {
        // SAFETY: the caller vouches for the target, and `bytes` lies in no span.
        unsafe { self.start().copy_from(bytes.as_ptr().cast(), self.len().min(bytes.len())) };
    }

    /// # Safety
    /// The span must be mapped readable, and stay unchanged while the slice lives.
    pub unsafe fn bytes(&self) -> &[u8] {
        // SAFETY: the caller vouches for it.
        unsafe { std::slice::from_raw_parts(self.start().cast(), self.len()) }
    }

    pub fn protect(&self, protection: Protection) -> io::Result<()> {
        // SAFETY: the pages are a span's.
        succeeded(unsafe { libc::mprotect(self.start(), self.len(), host_protection(protection)) })
    }

    pub fn advise(&self, advice: i32) -> io::Result<()> {
        // SAFETY: the pages are a span's.
        succeeded(unsafe { libc::madvise(self.start(), self.len(), advice) })
    }

    /// Moves pages without copying. The host may refuse if they span several of its mappings.
    pub fn move_to(&self, target: &Self) -> io::Result<()> {
        let flags = libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED;
        // SAFETY: both ranges are spans.
        let moved = checked(unsafe {
            libc::mremap(self.start(), self.len(), target.len(), flags, target.start())
        });
        // Either way there is now a hole in a claim, which the host could give to something else.
        if moved.is_ok() { self.clear() } else { target.clear().and(moved) }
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

    /// The runs of pages that may differ from what the host mapped there.
    pub fn own_pages(&self, span: &Span) -> io::Result<Vec<Span>> {
        const PRESENT_OR_SWAPPED: u64 = 3 << 62;
        const OF_FILE: u64 = 1 << 61;
        const BATCH: u64 = 2048;
        let Span { range, shift } = span.clone();
        let mut runs: Vec<Span> = Vec::new();
        let mut entries = [[0; 8]; BATCH as usize];
        for start in range.clone().step_by((BATCH * PAGE_BYTES) as usize) {
            let entries = &mut entries[..BATCH.min((range.end - start) / PAGE_BYTES) as usize];
            let offset = start.wrapping_add(shift) / PAGE_BYTES * 8;
            self.0.read_exact_at(entries.as_flattened_mut(), offset)?;
            for (page, entry) in (start..).step_by(PAGE_BYTES as usize).zip(entries) {
                let entry = u64::from_ne_bytes(*entry);
                match runs.last_mut() {
                    _ if entry & PRESENT_OR_SWAPPED == 0 || entry & OF_FILE != 0 => {}
                    Some(run) if run.range.end == page => run.range.end += PAGE_BYTES,
                    _ => runs.push(Span { range: page..page + PAGE_BYTES, shift }),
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

pub(super) fn checked(mapped: *mut c_void) -> io::Result<()> {
    if mapped == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(()) }
}

fn succeeded(status: i32) -> io::Result<()> {
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
