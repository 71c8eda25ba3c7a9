//! The distinct states in which a thread was seen since its last system call.

use elsewhen_cpu::Context;

use crate::memory::space::AddressSpace;

const LOOP_STATES_MAX: usize = 32;
/// A function that calls nothing may keep its locals below the stack pointer.
const RED_ZONE_BYTES: u64 = 128;
const LOCALS_BYTES: usize = 256;

#[derive(Default)]
pub struct Samples {
    called_at_ns: u64,
    states: Vec<(Context, [u8; LOCALS_BYTES])>,
}

impl Samples {
    /// `called_at_ns` tells one system call from the next, after which sampling starts afresh.
    pub fn add(&mut self, called_at_ns: u64, context: &Context, space: &AddressSpace) {
        if self.called_at_ns != called_at_ns {
            *self = Self { called_at_ns, states: Vec::new() };
        }
        let mut locals = [0; LOCALS_BYTES];
        // A stack that cannot be read leaves the registers to tell.
        let _ = space.memory.read(context.rsp.wrapping_sub(RED_ZONE_BYTES), &mut locals);
        let state = (context.clone(), locals);
        if !self.show_progress() && !self.states.contains(&state) {
            self.states.push(state);
        }
    }

    pub fn show_progress(&self) -> bool {
        self.states.len() > LOOP_STATES_MAX
    }
}
