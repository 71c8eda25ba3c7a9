//! The memory that holds translated code and its variables. It sits at a fixed address below
//! 2 GiB, so that code reaches all of it without a register.

use std::io;
use std::ops::Range;

pub(crate) mod layout {
    use std::ops::Range;

    const MEBIBYTE: u32 = 1 << 20;
    pub const CONTROL: u32 = 0x6000_0000;
    /// The table of where an indirect branch goes, by the low 16 bits of its target.
    pub const TARGETS: u32 = CONTROL + MEBIBYTE;
    pub const TARGET_COUNT: u32 = 1 << 16;
    /// The table of shifts for wide code, by bits 32 to 47 of an address.
    pub const CHUNKS: u32 = CONTROL + MEBIBYTE / 4 + 8;
    pub const CHUNK_COUNT: usize = 1 << 16;
    pub const FAST: Range<u32> = CONTROL + 2 * MEBIBYTE..CONTROL + 194 * MEBIBYTE;
    pub const CAREFUL: Range<u32> = FAST.end..FAST.end + 64 * MEBIBYTE;
    pub const STUBS: Range<u32> = CAREFUL.end..CAREFUL.end + 96 * MEBIBYTE;
    /// Observed code appends an address here, and then two halves: a number from
    /// `Tables::accesses`, and the counter.
    pub const LOG: Range<u32> = STUBS.end..STUBS.end + MEBIBYTE;
    pub const RECORD_BYTES: u32 = 16;
    /// A byte for each address of a bytecode, by its low bits, says that it has been fetched.
    pub const FETCHED: Range<u32> = LOG.end..LOG.end + 64 * MEBIBYTE;
    pub const ALL: Range<u32> = CONTROL..FETCHED.end;
    pub const IMAGES_MAX: usize = 1 << 14;
}

/// The variables that translated code shares with the simulator.
#[repr(C, align(64))]
pub(crate) struct Control {
    /// Guest registers whose host register is in use for something else.
    pub spills: [u64; 16],
    /// The instruction counter, while the host's `r11` holds the guest's.
    pub counter: u64,
    pub fs_base: u64,
    pub base: u64,
    /// The base of `gs`. In wide code, that is the shift of the chunk that `rsp` points into.
    pub segment: u64,
    /// What a string instruction in progress has added to `rsi` and to `rdi`.
    pub source_shift: u64,
    pub target_shift: u64,
    pub log_end: u64,
    pub string_bytes: u64,
    /// Not zero if the time-stamp counter is `clock_origin`, plus the instruction counter, plus
    /// the ticks of `string_bytes`.
    pub has_clock: u64,
    pub clock_origin: u64,
    /// Not zero if the host's x87 unit holds the guest's state.
    pub x87_loaded: u64,
    /// The number of the stub through which the code left.
    pub stub: u64,
    pub exit_routine: u64,
    pub(super) entry: u64,
    pub(super) context: u64,
    pub(super) host_rsp: u64,
    pub(super) scratch: u64,
    pub fault: HostFault,
    pub(super) x87_image: FxImage,
    /// For each image, minus its start address if the running process maps it.
    pub biases: [u64; layout::IMAGES_MAX],
}

const _: () = assert!(size_of::<Control>() < (layout::CHUNKS - 8 - layout::CONTROL) as usize);

#[repr(C, align(16))]
pub(super) struct FxImage(pub [u8; 512]);

/// What the host said about a fault in translated code.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct HostFault {
    pub rip: u64,
    pub vector: u64,
    pub error_code: u64,
    pub address: u64,
}

/// The address of a field of [`Control`].
macro_rules! slot {
    ($field:ident) => {
        $crate::host::layout::CONTROL + std::mem::offset_of!($crate::host::Control, $field) as u32
    };
}
pub(crate) use slot;

/// Owns the mapping. Its fixed address lets only one exist in a process.
pub(crate) struct Arena(*mut Control);

impl Arena {
    pub fn new() -> io::Result<Self> {
        let flags = libc::MAP_PRIVATE
            | libc::MAP_ANONYMOUS
            | libc::MAP_NORESERVE
            | libc::MAP_FIXED_NOREPLACE;
        let data = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: this replaces no mapping.
        let mapped = unsafe {
            libc::mmap(layout::CONTROL as usize as _, layout::ALL.len(), data, flags, -1, 0)
        };
        if mapped == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        let mut arena = Self(mapped.cast());
        let (code, len) =
            (layout::FAST.start as usize, (layout::FAST.start..layout::STUBS.end).len());
        // SAFETY: the range is inside the mapping just made. The advice changes no contents.
        unsafe {
            if libc::mprotect(code as _, len, data | libc::PROT_EXEC) != 0 {
                return Err(io::Error::last_os_error());
            }
            libc::madvise(code as _, layout::FAST.len(), libc::MADV_HUGEPAGE);
            let sparse = layout::FETCHED;
            libc::madvise(sparse.start as usize as _, sparse.len(), libc::MADV_NOHUGEPAGE);
        }
        arena.control().exit_routine = super::switch::exit_routine();
        arena.control().log_end = layout::LOG.start.into();
        Ok(arena)
    }

    #[inline]
    pub fn control(&mut self) -> &mut Control {
        // SAFETY: the mapping starts with a `Control`, for which any bytes are valid.
        unsafe { &mut *self.0 }
    }

    pub fn targets(&mut self) -> &mut [u64; layout::TARGET_COUNT as usize] {
        // SAFETY: the table is inside the mapping, and aligned.
        unsafe { &mut *(layout::TARGETS as usize as *mut _) }
    }

    /// The entry before the table's first, which a small negative address selects.
    pub fn set_negative_chunk(&mut self, shift: u64) {
        // SAFETY: this word is inside the mapping, aligned, and past the variables.
        unsafe { *((layout::CHUNKS - 8) as usize as *mut u64) = shift };
    }

    #[inline]
    pub fn chunks(&mut self) -> &mut [u64; layout::CHUNK_COUNT] {
        // SAFETY: the table is inside the mapping, and aligned.
        unsafe { &mut *(layout::CHUNKS as usize as *mut _) }
    }

    /// Empties the log, and shows what it held.
    pub fn take_log(&mut self) -> &[[u64; 2]] {
        let end = std::mem::replace(&mut self.control().log_end, layout::LOG.start.into());
        let count = (end as u32 - layout::LOG.start) / layout::RECORD_BYTES;
        // SAFETY: the records are inside the mapping, and no code runs while `self` is borrowed.
        unsafe { std::slice::from_raw_parts(layout::LOG.start as usize as _, count as usize) }
    }

    pub fn mark_fetched(&mut self, address: u64) {
        let place = layout::FETCHED.start as usize + address as usize % layout::FETCHED.len();
        // SAFETY: the byte is inside the mapping, and no code runs while `self` is borrowed.
        unsafe { *(place as *mut u8) = 1 };
    }

    pub fn forget_fetches(&mut self) {
        let map = layout::FETCHED;
        // SAFETY: this zeroes a part of the mapping to which no reference exists.
        unsafe { libc::madvise(map.start as usize as _, map.len(), libc::MADV_DONTNEED) };
    }

    pub fn code(&mut self, range: Range<u32>) -> &mut [u8] {
        assert!(layout::FAST.start <= range.start && range.end <= layout::STUBS.end);
        // SAFETY: the range is inside the mapping, and no code runs while `self` is borrowed.
        unsafe { std::slice::from_raw_parts_mut(range.start as usize as _, range.len()) }
    }

    pub fn write_code(&mut self, address: u32, bytes: &[u8]) {
        self.code(address..address + bytes.len() as u32).copy_from_slice(bytes);
    }
}

impl Drop for Arena {
    fn drop(&mut self) {
        // SAFETY: this is the mapping that `new` made, and nothing refers to it any more.
        unsafe { libc::munmap(self.0.cast(), layout::ALL.len()) };
    }
}
