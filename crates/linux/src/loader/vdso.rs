//! The vDSO, which reads the clocks with no system call, and the older vsyscall page.
//!
//! The time-stamp counter shows the monotonic clock in nanoseconds. The page before the vDSO holds
//! the real clock's lead on that.

use elsewhen_cpu::{Backing, FrozenPages, PAGE_BYTES, Protection, Region};

use super::link::{Library, RETURN, call};
use crate::base::clock::JIFFY_NS;
use crate::base::stop::*;
use crate::memory::layout::Area;
use crate::memory::space::{AddressSpace, Label};

/// The page has the first three of `functions`, this far apart.
const VSYSCALL_START: u64 = 0xffff_ffff_ff60_0000;
const VSYSCALL_STRIDE: u64 = 0x400;
const VSYSCALL_COUNT: usize = 3;

/// `rdtsc; shl rdx, 32; or rax, rdx`
const READ_MONOTONIC: &[u8] = &[0x0f, 0x31, 0x48, 0xc1, 0xe2, 0x20, 0x48, 0x09, 0xd0];
/// `lea rcx, [rip]; and rcx, -4096; add rax, [rcx - 4096]`
const ADD_LEAD: &[u8] = &[
    0x48, 0x8d, 0x0d, 0, 0, 0, 0, 0x48, 0x81, 0xe1, 0, 0xf0, 0xff, 0xff, 0x48, 0x03, 0x81, 0, 0xf0,
    0xff, 0xff,
];
/// `sub eax, eax; ret`, which leaves no flag undefined.
const SUCCEED: &[u8] = &[0x29, 0xc0, 0xc3];
const IF_NO_CARRY: u8 = 0x73;
const IF_ZERO: u8 = 0x74;
const IF_ABOVE: u8 = 0x77;

fn skip(condition: u8, code: &[u8]) -> Vec<u8> {
    [&[condition, i8::try_from(code.len()).expect("the code is short") as u8], code].concat()
}

/// `xor edx, edx; mov ecx, divisor; div rcx`
fn divide(divisor: u32) -> Vec<u8> {
    [&[0x31, 0xd2, 0xb9][..], &divisor.to_le_bytes(), &[0x48, 0xf7, 0xf1]].concat()
}

/// `mov ecx, clocks; bt ecx, edi`
fn is_among(clocks: &[i32]) -> Vec<u8> {
    vec![0xb9, clocks.iter().map(|clock| 1 << clock).sum(), 0, 0, 0, 0x0f, 0xa3, 0xf9]
}

fn system_call(number: i64) -> Vec<u8> {
    [&call(number as u32), RETURN].concat()
}

fn clock_gettime() -> Vec<u8> {
    use libc::*;
    let real = [CLOCK_REALTIME, CLOCK_REALTIME_COARSE];
    let monotonic = [CLOCK_MONOTONIC, CLOCK_MONOTONIC_RAW, CLOCK_MONOTONIC_COARSE, CLOCK_BOOTTIME];
    // mov [rsi], rax; mov [rsi + 8], rdx
    let store = [0x48, 0x89, 0x06, 0x48, 0x89, 0x56, 0x08];
    // imul rax, rcx
    let round_down = [divide(JIFFY_NS as u32), vec![0x48, 0x0f, 0xaf, 0xc1]].concat();
    let read = [
        READ_MONOTONIC,
        &is_among(&[CLOCK_REALTIME_COARSE, CLOCK_MONOTONIC_COARSE]),
        &skip(IF_NO_CARRY, &round_down),
        &is_among(&real),
        &skip(IF_NO_CARRY, ADD_LEAD),
        &divide(1_000_000_000),
        &store,
        SUCCEED,
    ];
    let known = [is_among(&[&real[..], &monotonic].concat()), skip(IF_NO_CARRY, &read.concat())];
    // cmp edi, 7
    [vec![0x83, 0xff, 0x07], skip(IF_ABOVE, &known.concat()), system_call(SYS_clock_gettime)]
        .concat()
}

fn gettimeofday() -> Vec<u8> {
    // mov [rdi], rax; mov [rdi + 8], rdx
    let store = [0x48, 0x89, 0x07, 0x48, 0x89, 0x57, 0x08];
    let read = [READ_MONOTONIC, ADD_LEAD, &divide(1000), &divide(1_000_000), &store].concat();
    // test rdi, rdi
    let time = [vec![0x48, 0x85, 0xff], skip(IF_ZERO, &read)].concat();
    // test rsi, rsi; and then mov qword ptr [rsi], 0
    let zone = [vec![0x48, 0x85, 0xf6], skip(IF_ZERO, &[0x48, 0xc7, 0x06, 0, 0, 0, 0])].concat();
    [&time, &zone, SUCCEED].concat()
}

fn time() -> Vec<u8> {
    // cmp rdi, 0; and then mov [rdi], rax
    let store = [vec![0x48, 0x83, 0xff, 0], skip(IF_ZERO, &[0x48, 0x89, 0x07])].concat();
    [READ_MONOTONIC, ADD_LEAD, &divide(1_000_000_000), &store, RETURN].concat()
}

struct Vdso {
    pages: FrozenPages,
    starts: Vec<usize>,
}

thread_local! {
    /// All timelines share one, and so share its translations.
    static VDSO: Vdso = {
        let functions = vec![
            ("__vdso_gettimeofday", gettimeofday()),
            ("__vdso_time", time()),
            ("__vdso_getcpu", system_call(libc::SYS_getcpu)),
            ("__vdso_clock_gettime", clock_gettime()),
            ("__vdso_clock_getres", system_call(libc::SYS_clock_getres)),
        ];
        let (name, version) = ("linux-vdso.so.1", Some("LINUX_2.6"));
        let (bytes, starts) = Library { name, functions, command: Vec::new(), version }.link();
        Vdso { pages: FrozenPages::from_bytes(&bytes).expect("one page stays on the heap"), starts }
    };
}

impl AddressSpace {
    pub fn map_vdso(&mut self, lead_ns: i64) -> Outcome<()> {
        self.vdso = self.find_gap(2 * PAGE_BYTES, Area::Low)? + PAGE_BYTES;
        let pages = VDSO.with(|vdso| vdso.pages.clone());
        self.map_page(self.vdso, Protection::READ | Protection::EXECUTE, pages, Label::Vdso)?;
        self.map_lead(lead_ns)
    }

    /// Must come before the process runs, in case the clocks have been set.
    #[inline]
    pub fn follow_clocks(&mut self, lead_ns: i64) -> Outcome<()> {
        let has_page = |space: &Self| {
            space.region_at(space.vdso - PAGE_BYTES).is_some_and(|it| it.label == Label::Vvar)
        };
        if self.lead_ns != lead_ns && has_page(self) { self.map_lead(lead_ns) } else { Ok(()) }
    }

    fn map_lead(&mut self, lead_ns: i64) -> Outcome<()> {
        self.lead_ns = lead_ns;
        let pages = FrozenPages::from_bytes(&lead_ns.to_le_bytes())?;
        self.map_page(self.vdso - PAGE_BYTES, Protection::READ, pages, Label::Vvar)
    }

    fn map_page(
        &mut self,
        start: u64,
        protection: Protection,
        pages: FrozenPages,
        label: Label,
    ) -> Outcome<()> {
        let backing = Backing::Private { pages, offset: 0 };
        Ok(self.memory.map(Region {
            start,
            end: start + PAGE_BYTES,
            protection,
            backing,
            label,
        })?)
    }

    /// The function of the vDSO that stands in for this address of the vsyscall page.
    pub fn vsyscall_target(&self, address: u64) -> Option<u64> {
        let offset = address.checked_sub(VSYSCALL_START).filter(|it| it % VSYSCALL_STRIDE == 0)?;
        let start = VDSO.with(|vdso| {
            vdso.starts[..VSYSCALL_COUNT].get((offset / VSYSCALL_STRIDE) as usize).copied()
        })?;
        Some(self.vdso + start as u64)
    }
}
