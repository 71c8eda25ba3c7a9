//! A small guest to run test code in.

use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use elsewhen_cpu::{
    Addressing, Backing, Context, Cpu, FrozenPages, Memory, Protection, Region, Tuning,
};

pub const CODE: u64 = 0x40_0000;
/// Two writable pages. A read-only page follows them, and then a hole.
pub const DATA: Range<u64> = 0x60_0000..0x60_2000;
/// The same again beyond the window, where one chunk meets the next.
pub const FAR_DATA: Range<u64> = 0x12ff_ffff_f000..0x1300_0000_1000;
pub const ADDRESSINGS: [Addressing; 3] = [Addressing::Fast, Addressing::Wide, Addressing::Observed];
pub const STACK: Range<u64> = 0x70_0000..0x70_4000;
pub const PAGE: u64 = elsewhen_cpu::PAGE_BYTES;
pub const READ_WRITE: Protection = Protection::READ.union(Protection::WRITE);
pub const READ_EXECUTE: Protection = Protection::READ.union(Protection::EXECUTE);

/// The machine code for some lines of assembly.
macro_rules! code {
    ($($line:literal),* $(,)?) => {{
        let (start, end): (*const u8, *const u8);
        // SAFETY: the lines go into read-only data, between the two labels, and are not run.
        unsafe {
            std::arch::asm!(
                ".pushsection .rodata", "88:", $($line,)* "99:", ".popsection",
                "lea {}, [rip + 88b]", "lea {}, [rip + 99b]", out(reg) start, out(reg) end,
            );
            std::slice::from_raw_parts(start, end.offset_from_unsigned(start))
        }
    }};
}

/// Runs `body` in a fork of this process, and returns its wait status.
pub fn in_fork(body: impl FnOnce() -> bool) -> i32 {
    let mut status = 0;
    // SAFETY: other tests wait for their turn, so they hold no lock that the child needs.
    unsafe {
        match libc::fork() {
            0 => {
                libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
                let passed = std::panic::catch_unwind(std::panic::AssertUnwindSafe(body));
                libc::_exit(i32::from(!passed.unwrap_or(false)))
            }
            child => libc::waitpid(child, &mut status, 0),
        }
    };
    status
}

/// A process has one processor, so tests take turns.
pub fn take_turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn try_new_cpu(shake: Option<u64>) -> Result<Cpu, elsewhen_cpu::CpuError> {
    // SAFETY: these tests write the guests themselves, and install no signal handler.
    unsafe { Cpu::new(Tuning { shake, ..Tuning::default() }) }
}

pub fn new_cpu(shake: Option<u64>) -> Cpu {
    try_new_cpu(shake).unwrap()
}

pub fn map(memory: &mut Memory<()>, range: Range<u64>, protection: Protection, backing: Backing) {
    let region = Region { start: range.start, end: range.end, protection, backing, label: () };
    memory.map(region).unwrap();
}

pub fn private(pages: &FrozenPages) -> Backing {
    Backing::Private { pages: pages.clone(), offset: 0 }
}

pub fn bytes_at<L: Clone + PartialEq>(memory: &Memory<L>, range: Range<u64>) -> Vec<u8> {
    let mut bytes = vec![0; (range.end - range.start) as usize];
    memory.read(range.start, &mut bytes).unwrap();
    bytes
}

pub struct Guest {
    pub memory: Memory<()>,
    pub context: Context,
}

impl Guest {
    pub fn new(code: &[u8]) -> Self {
        Self::at(CODE, &FrozenPages::from_bytes(code).unwrap())
    }

    /// A guest about to run `code`, which is mapped at `start`.
    pub fn at(start: u64, code: &FrozenPages) -> Self {
        let mut memory = Memory::new();
        let end = start + code.len().next_multiple_of(PAGE);
        map(&mut memory, start..end, READ_EXECUTE, private(code));
        map(&mut memory, DATA, READ_WRITE, Backing::Zero);
        map(&mut memory, DATA.end..DATA.end + PAGE, Protection::READ, Backing::Zero);
        map(&mut memory, STACK, READ_WRITE, Backing::Zero);
        let mut context = Context::new();
        (context.rip, context.rsp) = (start, STACK.end - PAGE);
        Self { memory, context }
    }

    /// Runs until the guest needs the kernel.
    pub fn exit(&mut self, cpu: &mut Cpu) -> elsewhen_cpu::Exit {
        self.run(cpu, u64::MAX).exit
    }

    pub fn run(&mut self, cpu: &mut Cpu, budget: u64) -> elsewhen_cpu::Ran {
        cpu.run(&mut self.context, &mut self.memory, budget).unwrap()
    }
}
