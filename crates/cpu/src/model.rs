//! The one processor that guests see, whatever the host's: x86-64-v3 with AES and PCLMUL.

use crate::context::{EXTENDED_BYTES, component, image, little_endian};

/// glibc and Go read cache sizes only from vendors that they know.
pub const VENDOR: &str = "GenuineIntel";
pub const MODEL_NAME: &str = "Elsewhen x86-64-v3 processor";
pub const FAMILY: u32 = 6;
pub const MODEL: u32 = 0x3d;
pub const STEPPING: u32 = 4;
/// Unless a node says otherwise.
pub const PROCESSORS: u32 = 2;
/// The most that leaf 4 can count.
pub const PROCESSORS_MAX: u32 = 64;

/// The `flags` line of `/proc/cpuinfo`.
pub const FEATURE_FLAGS: &str = "fpu tsc cx8 cmov clflush mmx fxsr sse sse2 ht syscall nx rdtscp \
    lm constant_tsc nonstop_tsc cpuid pni pclmulqdq ssse3 fma cx16 sse4_1 sse4_2 movbe popcnt aes \
    xsave avx f16c lahf_lm abm 3dnowprefetch bmi1 avx2 bmi2 erms";

/// The auxiliary vector's `AT_HWCAP`, which is `edx` of leaf 1.
pub const AT_HWCAP: u64 = bits(&[0, 4, 8, 15, 19, 23, 24, 25, 26, 28]) as u64;

const LEAF_1_ECX: u32 = bits(&[0, 1, 9, 12, 13, 19, 20, 22, 23, 25, 26, 27, 28, 29]);
const LEAF_7_EBX: u32 = bits(&[3, 5, 8, 9]);
const EXTENDED_ECX: u32 = bits(&[0, 5, 8]);
const EXTENDED_EDX: u32 = bits(&[11, 20, 27, 29]);

/// In the order of leaf 4.
pub const CACHES: [Cache; 4] = [
    Cache { kind: CacheKind::Data, level: 1, kibibytes: 32, ways: 8, is_shared: false },
    Cache { kind: CacheKind::Instruction, level: 1, kibibytes: 32, ways: 8, is_shared: false },
    Cache { kind: CacheKind::Unified, level: 2, kibibytes: 256, ways: 8, is_shared: false },
    Cache { kind: CacheKind::Unified, level: 3, kibibytes: 8192, ways: 16, is_shared: true },
];
const LINE_BYTES: u32 = Cache::LINE_BYTES;

#[derive(Clone, Copy, Debug)]
pub enum CacheKind {
    Data = 1,
    Instruction,
    Unified,
}

#[derive(Clone, Copy)]
pub struct Cache {
    pub kind: CacheKind,
    pub level: u32,
    pub kibibytes: u32,
    pub ways: u32,
    /// All processors use the same one.
    pub is_shared: bool,
}

impl Cache {
    pub const LINE_BYTES: u32 = 64;

    pub fn sets(self) -> u32 {
        self.kibibytes * 1024 / self.ways / LINE_BYTES
    }

    fn leaf(self, processors: u32) -> [u32; 4] {
        let sharers = if self.is_shared { processors } else { 1 };
        let counts = (processors - 1) << 26 | (sharers - 1) << 14;
        let eax = counts | 1 << 8 | self.level << 5 | self.kind as u32;
        [eax, (self.ways - 1) << 22 | (LINE_BYTES - 1), self.sets() - 1, 0]
    }
}

const fn bits(positions: &[u32]) -> u32 {
    match positions {
        [] => 0,
        [first, rest @ ..] => 1 << *first | bits(rest),
    }
}

/// `eax`, `ebx`, `ecx` and `edx` after `cpuid`.
pub(crate) fn cpuid(leaf: u32, subleaf: u32, processors: u32) -> [u32; 4] {
    let signature = (MODEL >> 4) << 16 | FAMILY << 8 | (MODEL & 15) << 4 | STEPPING;
    let image_bytes = EXTENDED_BYTES as u32;
    match (leaf, subleaf) {
        (0, _) => [0xd, text(VENDOR, 0), text(VENDOR, 2), text(VENDOR, 1)],
        (1, _) => {
            [signature, processors << 16 | (LINE_BYTES / 8) << 8, LEAF_1_ECX, AT_HWCAP as u32]
        }
        // One descriptor, which says to ask leaf 4.
        (2, _) => [0xff01, 0, 0, 0],
        (4, 0..4) => CACHES[subleaf as usize].leaf(processors),
        (7, 0) => [0, LEAF_7_EBX, 0, 0],
        (0xb, 0) => [0, 1, 0x100, 0],
        (0xb, 1) => [processors.next_power_of_two().ilog2(), processors, 0x201, 0],
        (0xb, _) => [0, 0, subleaf & 0xff, 0],
        (0xd, 0) => [component::ALL as u32, image_bytes, image_bytes, 0],
        (0xd, 2) => [image::YMM_HIGH.len() as u32, image::YMM_HIGH.start as u32, 0, 0],
        (0x8000_0000, _) => [0x8000_0008, 0, 0, 0],
        (0x8000_0001, _) => [0, 0, EXTENDED_ECX, EXTENDED_EDX],
        (0x8000_0002..=0x8000_0004, _) => {
            std::array::from_fn(|word| text(MODEL_NAME, (leaf - 0x8000_0002) as usize * 4 + word))
        }
        (0x8000_0006, _) => [0, 0, 256 << 16 | 6 << 12 | LINE_BYTES, 0],
        // The time-stamp counter runs at a constant rate.
        (0x8000_0007, _) => [0, 0, 0, 1 << 8],
        (0x8000_0008, _) => [48 << 8 | 46, 0, 0, 0],
        _ => [0; 4],
    }
}

/// Four bytes of a string padded with zeros.
fn text(string: &str, word: usize) -> u32 {
    string.as_bytes().chunks(4).nth(word).map_or(0, little_endian) as u32
}
