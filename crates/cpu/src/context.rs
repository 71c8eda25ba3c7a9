//! One thread's registers.

use std::ops::Range;

/// The size of a standard-format `xsave` image of x87, SSE and AVX state.
pub const EXTENDED_BYTES: usize = 832;

/// Bits of `xcr0` and of an image's header.
pub(crate) mod component {
    pub const X87: u64 = 1;
    pub const SSE: u64 = 2;
    pub const AVX: u64 = 4;
    pub const ALL: u64 = X87 | SSE | AVX;
}

/// Where things are in an `xsave` image.
pub(crate) mod image {
    use std::ops::Range;

    pub const X87_WORDS: Range<usize> = 0..5;
    pub const X87_POINTERS: Range<usize> = 5..24;
    pub const MXCSR: Range<usize> = 24..28;
    pub const MXCSR_MASK: Range<usize> = 28..32;
    pub const X87_STACK: Range<usize> = 32..160;
    pub const XMM: Range<usize> = 160..416;
    pub const PRESENT: Range<usize> = 512..520;
    pub const MUST_BE_ZERO: Range<usize> = 520..536;
    pub const YMM_HIGH: Range<usize> = 576..832;
}

/// Bits of `rflags`.
pub(crate) mod flags {
    pub const CARRY: u64 = 1;
    pub const ZERO: u64 = 0x40;
    pub const STATUS: u64 = 0x8d5;
    pub const DIRECTION: u64 = 0x400;
    /// Trap, nested task, alignment check and ID: a guest can set them, and they do nothing.
    const VIRTUAL: u64 = 0x24_4100;
    /// The interrupt flag, and the bit that is always set.
    const FIXED: u64 = 0x202;

    /// The flags that a user program gets when it loads `value`.
    pub fn sanitized(value: u64) -> u64 {
        value & (STATUS | DIRECTION | VIRTUAL) | FIXED
    }
}

pub(crate) const MXCSR_INITIAL: u32 = 0x1f80;
pub(crate) const MXCSR_MASK: u32 = 0xffff;

#[derive(Clone, Debug, PartialEq, Eq)]
#[repr(C, align(32))]
pub struct Context {
    // The general registers are in encoding order: `registers` and the entry routine rely on it.
    pub rax: u64,
    pub rcx: u64,
    pub rdx: u64,
    pub rbx: u64,
    pub rsp: u64,
    pub rbp: u64,
    pub rsi: u64,
    pub rdi: u64,
    pub r8: u64,
    pub r9: u64,
    pub r10: u64,
    pub r11: u64,
    pub r12: u64,
    pub r13: u64,
    pub r14: u64,
    pub r15: u64,
    pub rip: u64,
    pub rflags: u64,
    pub fs_base: u64,
    /// Never has a bit outside `MXCSR_MASK`.
    pub(crate) mxcsr: u32,
    pub(crate) vectors: Vectors,
    pub(crate) x87: X87,
    /// How many `cpuid` reports, from 1 to [`crate::PROCESSORS_MAX`].
    pub processors: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[repr(C, align(32))]
pub(crate) struct Vectors(pub [[u8; 32]; 16]);

/// The x87 unit without its last-instruction and last-operand pointers, which would hold host
/// addresses. Guests read those as zero.
#[derive(Clone, Debug, PartialEq, Eq)]
#[repr(C)]
pub(crate) struct X87 {
    /// The control word, the status word and the abridged tags.
    words: [u8; 5],
    /// From its top.
    pub stack: [[u8; 10]; 8],
}

impl X87 {
    const INITIAL: Self = Self { words: [0x7f, 0x03, 0, 0, 0], stack: [[0; 10]; 8] };

    pub fn from_image(bytes: &[u8]) -> Self {
        let mut x87 = Self::INITIAL;
        x87.words.copy_from_slice(&bytes[image::X87_WORDS]);
        for (value, slot) in x87.stack.iter_mut().zip(bytes[image::X87_STACK].chunks(16)) {
            value.copy_from_slice(&slot[..10]);
        }
        x87
    }

    /// Masks every exception, as `fnstenv` does.
    pub fn mask_exceptions(&mut self) {
        self.words[0] |= 0x3f;
        // The summary and busy bits stand for an unmasked exception.
        self.words[2] &= 0x7f;
        self.words[3] &= 0x7f;
    }

    pub fn has_pending_exception(&self) -> bool {
        self.words[2] & !self.words[0] & 0x3f != 0
    }

    /// Runs an operation, and says whether it was valid. An exception that the guest has unmasked
    /// is left for its next x87 instruction.
    pub fn with_exceptions_masked(&mut self, operation: impl FnOnce(&mut Self)) -> bool {
        const INVALID: u8 = 1;
        let (control, earlier) = (self.words[0], self.words[2] & INVALID);
        self.mask_exceptions();
        self.words[2] &= !INVALID;
        operation(self);
        let is_valid = self.words[2] & INVALID == 0;
        (self.words[0], self.words[2]) = (control, self.words[2] | earlier);
        if self.has_pending_exception() {
            self.words[2] |= 0x80;
            self.words[3] |= 0x80;
        }
        is_valid
    }

    /// The control word's field: to nearest, down, up or toward zero.
    pub fn rounding(&self) -> usize {
        usize::from(self.words[1] >> 2 & 3)
    }

    /// Makes the status word say that a result was inexact, and not which way it was rounded.
    pub fn forget_rounding(&mut self) {
        const INEXACT: u8 = 0x20;
        const ROUNDED_UP: u8 = 2;
        self.words[2] |= self.words[0] & INEXACT;
        self.words[3] &= !ROUNDED_UP;
    }

    /// As `fninit`, which empties the registers and keeps their bits.
    pub fn reset(&mut self) {
        // The stack is stored from its top, and the top goes back to register zero.
        self.stack.rotate_right(usize::from(self.words[3] >> 3 & 7));
        self.words = Self::INITIAL.words;
    }

    pub fn write_image(&self, bytes: &mut [u8]) {
        bytes[image::X87_WORDS].copy_from_slice(&self.words);
        bytes[image::X87_POINTERS].fill(0);
        for (value, slot) in self.stack.iter().zip(bytes[image::X87_STACK].chunks_mut(16)) {
            slot[..10].copy_from_slice(value);
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the saved processor state has reserved bits set")]
pub struct BadExtendedState;

impl Default for Context {
    fn default() -> Self {
        Self::new()
    }
}

impl Context {
    pub const EXTENDED_BYTES: usize = EXTENDED_BYTES;

    /// The state in which Linux starts a program, but for `rip` and `rsp`.
    pub fn new() -> Self {
        Self {
            rax: 0,
            rcx: 0,
            rdx: 0,
            rbx: 0,
            rsp: 0,
            rbp: 0,
            rsi: 0,
            rdi: 0,
            r8: 0,
            r9: 0,
            r10: 0,
            r11: 0,
            r12: 0,
            r13: 0,
            r14: 0,
            r15: 0,
            rip: 0,
            rflags: flags::sanitized(0),
            fs_base: 0,
            mxcsr: MXCSR_INITIAL,
            vectors: Vectors([[0; 32]; 16]),
            x87: X87::INITIAL,
            processors: crate::PROCESSORS,
        }
    }

    /// The general registers, in encoding order.
    pub fn registers_mut(&mut self) -> &mut [u64; 16] {
        // SAFETY: the struct is `repr(C)` and starts with sixteen `u64`s.
        unsafe { &mut *std::ptr::from_mut(self).cast() }
    }

    /// The general registers, in encoding order.
    pub fn registers(&self) -> &[u64; 16] {
        // SAFETY: the struct is `repr(C)` and starts with sixteen `u64`s.
        unsafe { &*std::ptr::from_ref(self).cast() }
    }

    /// The x87, SSE and AVX state as an `xsave` image that is the same on every host.
    pub fn save_extended(&self) -> [u8; EXTENDED_BYTES] {
        let mut bytes = [0; EXTENDED_BYTES];
        self.x87.write_image(&mut bytes);
        bytes[image::MXCSR].copy_from_slice(&self.mxcsr.to_le_bytes());
        bytes[image::MXCSR_MASK].copy_from_slice(&MXCSR_MASK.to_le_bytes());
        bytes[image::PRESENT].copy_from_slice(&component::ALL.to_le_bytes());
        for (index, vector) in self.vectors.0.iter().enumerate() {
            bytes[image::XMM][index * 16..][..16].copy_from_slice(&vector[..16]);
            bytes[image::YMM_HIGH][index * 16..][..16].copy_from_slice(&vector[16..]);
        }
        bytes
    }

    /// Loads an image as `xrstor` does. Nothing changes if it is refused.
    pub fn load_extended(&mut self, bytes: &[u8; EXTENDED_BYTES]) -> Result<(), BadExtendedState> {
        self.load_components(bytes, component::ALL)
    }

    /// Puts the x87, SSE and AVX state back to that of a new program.
    pub fn reset_extended(&mut self) {
        self.mxcsr = MXCSR_INITIAL;
        self.vectors.0 = [[0; 32]; 16];
        self.x87 = X87::INITIAL;
    }

    pub(crate) fn load_components(
        &mut self,
        bytes: &[u8; EXTENDED_BYTES],
        wanted: u64,
    ) -> Result<(), BadExtendedState> {
        let present = little_endian(&bytes[image::PRESENT]);
        if present & !component::ALL != 0 || bytes[image::MUST_BE_ZERO] != [0; 16] {
            return Err(BadExtendedState);
        }
        if wanted & (component::SSE | component::AVX) != 0 {
            self.set_mxcsr(little_endian(&bytes[image::MXCSR]) as u32)?;
        }
        if wanted & component::X87 != 0 {
            let saved = present & component::X87 != 0;
            self.x87 = if saved { X87::from_image(bytes) } else { X87::INITIAL };
        }
        let halves: [(u64, Range<usize>, usize); 2] =
            [(component::SSE, image::XMM, 0), (component::AVX, image::YMM_HIGH, 16)];
        for (bit, place, start) in halves.into_iter().filter(|half| wanted & half.0 != 0) {
            for (vector, saved) in self.vectors.0.iter_mut().zip(bytes[place].chunks(16)) {
                let value = if present & bit != 0 { saved } else { &[0; 16] };
                vector[start..start + 16].copy_from_slice(value);
            }
        }
        Ok(())
    }

    pub(crate) fn set_mxcsr(&mut self, value: u32) -> Result<(), BadExtendedState> {
        if value & !MXCSR_MASK != 0 {
            return Err(BadExtendedState);
        }
        self.mxcsr = value;
        Ok(())
    }
}

/// The value of up to eight bytes.
pub(crate) fn little_endian(bytes: &[u8]) -> u64 {
    let mut word = [0; 8];
    word[..bytes.len()].copy_from_slice(bytes);
    u64::from_le_bytes(word)
}
