//! Signals: their sets, actions and queues. `node` sends them, and `delivery` makes a thread take them.

use bytemuck::{Pod, Zeroable};

use crate::base::clock::TICK_NS;
use crate::base::id::Pid;
use crate::base::stop::*;

pub const SIGNAL_MAX: i32 = 64;
pub const QUEUED_MAX: usize = 16_384;
const FIRST_REAL_TIME: i32 = 32;
const NAMES: [&str; 31] = [
    "HUP", "INT", "QUIT", "ILL", "TRAP", "ABRT", "BUS", "FPE", "KILL", "USR1", "SEGV", "USR2",
    "PIPE", "ALRM", "TERM", "STKFLT", "CHLD", "CONT", "STOP", "TSTP", "TTIN", "TTOU", "URG",
    "XCPU", "XFSZ", "VTALRM", "PROF", "WINCH", "IO", "PWR", "SYS",
];

pub const UNSTOPPABLE: SignalSet = SignalSet::of(&[libc::SIGKILL, libc::SIGSTOP]);
pub const STOPPING: SignalSet =
    SignalSet::of(&[libc::SIGSTOP, libc::SIGTSTP, libc::SIGTTIN, libc::SIGTTOU]);
const HARMLESS: SignalSet =
    SignalSet::of(&[libc::SIGCHLD, libc::SIGCONT, libc::SIGURG, libc::SIGWINCH]);
/// Caused by the instruction at hand, so delivered before any other.
const SYNCHRONOUS: SignalSet = SignalSet::of(&[
    libc::SIGSEGV,
    libc::SIGBUS,
    libc::SIGILL,
    libc::SIGTRAP,
    libc::SIGFPE,
    libc::SIGSYS,
]);

pub fn signal_name(signal: u8) -> String {
    let name = NAMES.get(usize::from(signal).wrapping_sub(1));
    name.map_or_else(|| format!("signal {signal}"), |name| format!("SIG{name}"))
}

#[derive(Clone, Copy, Default, PartialEq, Pod, Zeroable)]
#[repr(transparent)]
pub struct SignalSet(pub u64);

impl SignalSet {
    pub const fn of(mut signals: &[i32]) -> Self {
        let mut bits = 0;
        while let [signal, rest @ ..] = signals {
            bits |= 1 << (*signal - 1);
            signals = rest;
        }
        Self(bits)
    }

    pub fn contains(self, signal: i32) -> bool {
        self.0 & Self::of(&[signal]).0 != 0
    }

    pub fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    /// The most urgent first.
    pub fn iter(self) -> impl Iterator<Item = i32> {
        let members = |bits: u64| {
            let rests = std::iter::successors(Some(bits), |bits| Some(bits & bits.wrapping_sub(1)));
            rests.take_while(|&bits| bits != 0).map(|bits| bits.trailing_zeros() as i32 + 1)
        };
        members(self.0 & SYNCHRONOUS.0).chain(members(self.0 & !SYNCHRONOUS.0))
    }
}

/// The kernel's `sigaction`.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Action {
    pub handler: u64,
    pub flags: u64,
    pub restorer: u64,
    pub mask: SignalSet,
}

impl Action {
    pub fn is_ignore(&self) -> bool {
        self.handler == libc::SIG_IGN as u64
    }

    pub fn has_handler(&self) -> bool {
        self.handler > libc::SIG_IGN as u64
    }

    pub fn has(&self, flag: i32) -> bool {
        self.flags as i32 & flag != 0
    }

    pub fn discards(&self, signal: i32) -> bool {
        self.is_ignore() || !self.has_handler() && HARMLESS.contains(signal)
    }
}

#[derive(Clone)]
pub struct Actions(Box<[Action; SIGNAL_MAX as usize]>);

impl Default for Actions {
    fn default() -> Self {
        Self(Box::new(Zeroable::zeroed()))
    }
}

impl Actions {
    pub fn get(&self, signal: i32) -> Action {
        self.0[signal as usize - 1]
    }

    pub fn set(&mut self, signal: i32, action: Action) {
        self.0[signal as usize - 1] = action;
    }

    /// Ignored signals stay ignored.
    pub fn forget_handlers(&mut self) {
        for action in self.0.iter_mut() {
            let handler = if action.is_ignore() { action.handler } else { 0 };
            *action = Action { handler, ..Action::default() };
        }
    }

    pub fn matching(&self, test: impl Fn(&Action) -> bool) -> SignalSet {
        let signals: Vec<_> = (1..=SIGNAL_MAX).filter(|&signal| test(&self.get(signal))).collect();
        SignalSet::of(&signals)
    }
}

/// `siginfo_t`. What the later fields mean depends on `code`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct SignalInfo {
    pub signal: i32,
    errno: i32,
    pub code: i32,
    padding: i32,
    /// A process and its user, a timer and its overruns, or the halves of an address.
    pub source: [i32; 2],
    value: u64,
    rest: [u64; 12],
}

impl SignalInfo {
    pub fn from_process(signal: i32, code: i32, pid: Pid, uid: u32) -> Self {
        Self { signal, code, source: [pid, uid as i32], ..Self::zeroed() }
    }

    pub fn from_kernel(signal: i32) -> Self {
        Self::from_process(signal, libc::SI_KERNEL, 0, 0)
    }

    pub fn from_fault(signal: i32, code: i32, address: u64) -> Self {
        Self { signal, code, source: bytemuck::cast(address), ..Self::zeroed() }
    }

    /// The `SIGSYS` of a seccomp filter. `call` is a number and its architecture.
    pub fn from_filter(data: u32, address: u64, call: [u32; 2]) -> Self {
        const SYS_SECCOMP: i32 = 1;
        let (errno, value) = (data as i32, bytemuck::cast(call));
        Self { errno, value, ..Self::from_fault(libc::SIGSYS, SYS_SECCOMP, address) }
    }

    pub fn from_timer(signal: i32, timer: i32, overruns: i32, value: u64) -> Self {
        Self { signal, code: libc::SI_TIMER, source: [timer, overruns], value, ..Self::zeroed() }
    }

    pub fn with_value(self, value: u64) -> Self {
        Self { value, ..self }
    }

    pub fn with_child_status(self, status: i32, processor_ns: u64) -> Self {
        let mut info = self;
        info.value = status as u64;
        info.rest[0] = processor_ns / TICK_NS;
        info
    }

    /// As a `signalfd_siginfo`, which has a place for each field.
    pub fn as_record(&self) -> [i32; 32] {
        let ([first, second], [low, high]) = (self.source, bytemuck::cast(self.value));
        let fields: &[_] = match (self.code, self.signal) {
            (libc::SI_TIMER, _) => &[(6, first), (8, second), (11, low), (12, low), (13, high)],
            (1.., libc::SIGCHLD) => {
                &[(3, first), (4, second), (10, low), (14, self.rest[0] as i32)]
            }
            _ => &[(3, first), (4, second), (11, low), (12, low), (13, high)],
        };
        let mut record = [0; 32];
        record[..3].copy_from_slice(&[self.signal, self.errno, self.code]);
        fields.iter().for_each(|&(index, value)| record[index] = value);
        record
    }
}

/// Signals sent and not yet taken.
#[derive(Default)]
pub struct Pending {
    pub set: SignalSet,
    queue: Vec<SignalInfo>,
}

impl Pending {
    pub fn is_full(&self) -> bool {
        self.queue.len() >= QUEUED_MAX
    }

    /// Only real-time signals queue behind one of their own kind.
    pub fn add(&mut self, info: SignalInfo) {
        if !self.set.contains(info.signal) || info.signal >= FIRST_REAL_TIME && !self.is_full() {
            self.set = self.set.with(SignalSet::of(&[info.signal]));
            self.queue.push(info);
        }
    }

    pub fn take(&mut self, signal: i32) -> Option<SignalInfo> {
        let info = self.queue.remove(self.queue.iter().position(|info| info.signal == signal)?);
        if self.queue.iter().all(|info| info.signal != signal) {
            self.set = self.set.without(SignalSet::of(&[signal]));
        }
        Some(info)
    }

    pub fn discard(&mut self, signals: SignalSet) {
        self.set = self.set.without(signals);
        self.queue.retain(|info| !signals.contains(info.signal));
    }

    /// Counts expiries against a timer's signal if that is still queued, and says whether it is.
    pub fn add_overruns(&mut self, timer: i32, count: i32) -> bool {
        let mut queue = self.queue.iter_mut();
        let queued = queue.find(|info| info.code == libc::SI_TIMER && info.source[0] == timer);
        queued.map(|info| info.source[1] = info.source[1].saturating_add(count)).is_some()
    }
}

/// `stack_t`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct AlternateStack {
    pub base: u64,
    pub flags: i32,
    padding: i32,
    pub len: u64,
}

impl AlternateStack {
    pub const DISABLED: Self = Self { base: 0, flags: 0, padding: 0, len: 0 };
    pub const AUTO_DISARM: i32 = i32::MIN;
    const LEN_MIN: u64 = 2048;

    pub fn holds(&self, rsp: u64) -> bool {
        self.flags & Self::AUTO_DISARM == 0 && rsp > self.base && rsp - self.base <= self.len
    }

    /// As a thread whose stack pointer is `rsp` is told of it.
    pub fn seen_from(self, rsp: u64) -> Self {
        let state = match self.len {
            0 => libc::SS_DISABLE,
            _ if self.holds(rsp) => libc::SS_ONSTACK,
            _ => 0,
        };
        Self { flags: self.flags | state, ..self }
    }

    pub fn replace(&mut self, new: Self, rsp: u64) -> Outcome<()> {
        require(!self.holds(rsp), EPERM)?;
        *self = match new.flags & !Self::AUTO_DISARM {
            libc::SS_DISABLE => Self::DISABLED,
            0 | libc::SS_ONSTACK if new.len < Self::LEN_MIN => return Err(ENOMEM),
            0 | libc::SS_ONSTACK => {
                Self { flags: new.flags & Self::AUTO_DISARM, padding: 0, ..new }
            }
            _ => return Err(EINVAL),
        };
        Ok(())
    }
}

/// A thread's last processor exception, which signal frames report.
#[derive(Clone, Copy, Default)]
pub struct Trap {
    pub vector: u64,
    pub error_code: u64,
    pub address: Option<u64>,
}
