//! Runs a guest's code on the real processor, one instruction at a time, under `ptrace`.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::{mem, ptr};

use elsewhen_cpu::{ADDRESS_LIMIT, Context, EXTENDED_BYTES};

use crate::machine::{Guest, bytes_at};

const NT_X86_XSTATE: usize = 0x202;
/// The trap and resume flags, which tracing itself sets.
const TRACING_FLAGS: u64 = 0x1_0100;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Signal {
    pub number: i32,
    /// For a fault on a page.
    pub address: Option<u64>,
}

pub struct Tracee(libc::pid_t);

/// Keeps this thread and its children on one core. Waking another would be most of a step's cost.
fn share_one_core() {
    // SAFETY: zeros are an empty set, and the call only reads it.
    unsafe {
        let mut cores = mem::zeroed();
        libc::CPU_SET(libc::sched_getcpu() as usize, &mut cores);
        libc::sched_setaffinity(0, size_of_val(&cores), &cores);
    }
}

impl Tracee {
    /// A stopped process with the memory and registers of `guest`.
    pub fn copy_of(guest: &Guest) -> Self {
        let regions: Vec<_> = (guest.memory.regions(0..ADDRESS_LIMIT))
            .map(|r| (r.start, bytes_at(&guest.memory, r.start..r.end), r.protection.bits() as i32))
            .collect();
        share_one_core();
        // SAFETY: the child makes only system calls and copies, and never returns.
        let tracee = Self(unsafe {
            let pid = libc::fork();
            if pid == 0 {
                for (start, bytes, protection) in &regions {
                    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED;
                    let at = libc::mmap(*start as _, bytes.len(), libc::PROT_WRITE, flags, -1, 0);
                    at.copy_from(bytes.as_ptr().cast(), bytes.len());
                    libc::mprotect(at, bytes.len(), *protection);
                }
                libc::ptrace(libc::PTRACE_TRACEME, 0, 0, 0);
                libc::raise(libc::SIGSTOP);
                libc::_exit(1);
            }
            pid
        });
        assert_eq!(tracee.wait(), libc::SIGSTOP);
        tracee.set_registers(&guest.context);
        let mut state = tracee.extended_state();
        state[..464].copy_from_slice(&guest.context.save_extended()[..464]);
        state[512..EXTENDED_BYTES].copy_from_slice(&guest.context.save_extended()[512..]);
        tracee.transfer_extended(libc::PTRACE_SETREGSET, &mut state);
        tracee
    }

    fn request<T>(&self, request: u32, address: usize, data: *mut T) {
        // SAFETY: each caller passes the buffer that its request needs.
        let status = unsafe { libc::ptrace(request, self.0, address, data) };
        assert_eq!(status, 0, "ptrace {request}: {}", std::io::Error::last_os_error());
    }

    fn wait(&self) -> i32 {
        let mut status = 0;
        // SAFETY: `status` is a valid place.
        assert_eq!(unsafe { libc::waitpid(self.0, &mut status, 0) }, self.0);
        assert!(libc::WIFSTOPPED(status), "the traced process ended with {status:#x}");
        libc::WSTOPSIG(status)
    }

    fn raw_registers(&self) -> libc::user_regs_struct {
        // SAFETY: zeros are valid registers.
        let mut raw = unsafe { mem::zeroed() };
        self.request(libc::PTRACE_GETREGS, 0, &raw mut raw);
        raw
    }

    fn transfer_extended(&self, request: u32, state: &mut Vec<u8>) {
        let mut buffer = libc::iovec { iov_base: state.as_mut_ptr().cast(), iov_len: state.len() };
        self.request(request, NT_X86_XSTATE, &raw mut buffer);
        state.truncate(buffer.iov_len);
    }

    fn extended_state(&self) -> Vec<u8> {
        let mut state = vec![0; 16384];
        self.transfer_extended(libc::PTRACE_GETREGSET, &mut state);
        state
    }

    pub fn set_registers(&self, context: &Context) {
        let mut r = self.raw_registers();
        [
            r.rax, r.rcx, r.rdx, r.rbx, r.rsp, r.rbp, r.rsi, r.rdi, r.r8, r.r9, r.r10, r.r11,
            r.r12, r.r13, r.r14, r.r15,
        ] = *context.registers();
        (r.rip, r.eflags, r.fs_base) = (context.rip, context.rflags, context.fs_base);
        // Not in a system call, so that none is restarted.
        r.orig_rax = u64::MAX;
        r.gs_base = 0;
        self.request(libc::PTRACE_SETREGS, 0, &raw mut r);
    }

    pub fn context(&self) -> Context {
        let (r, mut context) = (self.raw_registers(), Context::new());
        *context.registers_mut() = [
            r.rax, r.rcx, r.rdx, r.rbx, r.rsp, r.rbp, r.rsi, r.rdi, r.r8, r.r9, r.r10, r.r11,
            r.r12, r.r13, r.r14, r.r15,
        ];
        (context.rip, context.fs_base) = (r.rip, r.fs_base);
        context.rflags = r.eflags & !TRACING_FLAGS;
        let mut state = *self.extended_state().first_chunk().unwrap();
        let present = state[512] & 7;
        state[512..576].fill(0);
        state[512] = present;
        context.load_extended(&state).unwrap();
        context
    }

    /// Runs one instruction, or one round of a `rep`.
    pub fn step(&self) -> Option<Signal> {
        self.request(libc::PTRACE_SINGLESTEP, 0, ptr::null_mut::<u8>());
        let number = self.wait();
        (number != libc::SIGTRAP).then(|| {
            // SAFETY: zeros are a valid `siginfo_t`.
            let mut info: libc::siginfo_t = unsafe { mem::zeroed() };
            self.request(libc::PTRACE_GETSIGINFO, 0, &raw mut info);
            let on_page = number == libc::SIGSEGV && info.si_code != libc::SI_KERNEL;
            // SAFETY: a page fault fills in the address.
            Signal { number, address: on_page.then(|| unsafe { info.si_addr() } as u64) }
        })
    }

    #[allow(clippy::disallowed_methods, reason = "the real process is the reference")]
    pub fn bytes_at(&self, range: Range<u64>) -> Vec<u8> {
        let mut bytes = vec![0; (range.end - range.start) as usize];
        let file = File::open(format!("/proc/{}/mem", self.0)).unwrap();
        file.read_exact_at(&mut bytes, range.start).unwrap();
        bytes
    }
}

impl Drop for Tracee {
    fn drop(&mut self) {
        // SAFETY: the process is our own child.
        unsafe {
            libc::kill(self.0, libc::SIGKILL);
            libc::waitpid(self.0, ptr::null_mut(), 0);
        }
    }
}
