//! Turns host signals in translated code into exits.

use std::sync::OnceLock;
use std::{io, mem, ptr};

use libc::{c_int, c_void};

use super::{Control, FAULTED, HostFault, layout};

const FAULT_SIGNALS: [c_int; 4] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL];
const STACK_BYTES: usize = 256 * 1024;

static EARLIER_ACTIONS: OnceLock<[libc::sigaction; 4]> = OnceLock::new();

/// Gives this thread a signal stack: in translated code, `rsp` holds a guest address.
pub(crate) struct FaultCatcher {
    _stack: Vec<u8>,
    earlier_stack: libc::stack_t,
}

impl FaultCatcher {
    pub fn new() -> io::Result<Self> {
        let mut stack = vec![0; STACK_BYTES];
        let ours =
            libc::stack_t { ss_sp: stack.as_mut_ptr().cast(), ss_flags: 0, ss_size: STACK_BYTES };
        let mut earlier_stack = ours;
        // SAFETY: the stack lives until `drop` has put the earlier one back.
        if unsafe { libc::sigaltstack(&ours, &mut earlier_stack) } != 0 {
            return Err(io::Error::last_os_error());
        }
        EARLIER_ACTIONS.get_or_init(|| FAULT_SIGNALS.map(install));
        (1..=libc::SIGRTMAX()).for_each(move_to_signal_stack);
        Ok(Self { _stack: stack, earlier_stack })
    }
}

impl Drop for FaultCatcher {
    fn drop(&mut self) {
        // SAFETY: this restores what the thread had. The raw pointer in `self` keeps it on it.
        unsafe { libc::sigaltstack(&self.earlier_stack, ptr::null_mut()) };
    }
}

fn install(signal: c_int) -> libc::sigaction {
    // SAFETY: zeros are a valid `sigaction`, and the handler has the `SA_SIGINFO` signature.
    unsafe {
        let (mut ours, mut earlier): (libc::sigaction, _) = (mem::zeroed(), mem::zeroed());
        ours.sa_sigaction = on_fault as *const () as usize;
        ours.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        libc::sigaction(signal, &ours, &mut earlier);
        earlier
    }
}

/// Lets a handler that someone else installed, say for Ctrl-C, interrupt translated code.
fn move_to_signal_stack(signal: c_int) {
    // SAFETY: zeros are a valid `sigaction`, and the handler stays the same.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        if libc::sigaction(signal, ptr::null(), &mut action) == 0
            && ![libc::SIG_DFL, libc::SIG_IGN].contains(&action.sa_sigaction)
        {
            action.sa_flags |= libc::SA_ONSTACK;
            libc::sigaction(signal, &action, ptr::null_mut());
        }
    }
}

extern "C" fn on_fault(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: Linux passes these two to an `SA_SIGINFO` handler.
    let (info, context) = unsafe { (&*info, &mut *context.cast::<libc::ucontext_t>()) };
    let registers = &mut context.uc_mcontext.gregs;
    let value = |name: c_int| registers[name as usize] as u64;
    let was_sent = info.si_code <= 0;
    let translated = u64::from(layout::FAST.start)..u64::from(layout::CAREFUL.end);
    if was_sent || !translated.contains(&value(libc::REG_RIP)) {
        return step_aside(signal, was_sent);
    }
    // SAFETY: translated code was running, so the arena exists and no reference into it does.
    let control = unsafe { &mut *(layout::CONTROL as usize as *mut Control) };
    control.stub = FAULTED.into();
    control.fault = HostFault {
        rip: value(libc::REG_RIP),
        vector: value(libc::REG_TRAPNO),
        error_code: value(libc::REG_ERR),
        address: value(libc::REG_CR2),
    };
    registers[libc::REG_RIP as usize] = control.exit_routine as i64;
}

/// The fault is the simulator's own. It happens again on return, and ends as it would without us.
fn step_aside(signal: c_int, was_sent: bool) {
    let index = FAULT_SIGNALS.iter().position(|&caught| caught == signal);
    // SAFETY: all three calls are async-signal-safe, and the action is one that Linux gave us.
    unsafe {
        match EARLIER_ACTIONS.get().zip(index) {
            Some((actions, index)) if !was_sent => {
                libc::sigaction(signal, &actions[index], ptr::null_mut());
            }
            _ => {
                libc::signal(signal, libc::SIG_DFL);
                libc::raise(signal);
            }
        }
    }
}
