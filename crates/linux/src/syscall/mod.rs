//! System calls: one attempt at one call here, the list in `table`, and a file for each family.
//!
//! A handler is named after its call and takes the six argument registers.

mod attributes;
mod control;
mod copy;
mod descriptor;
mod epoll;
mod futex;
mod io;
mod ioctl;
mod lock;
mod memory;
mod message;
mod open;
mod path;
mod poll;
mod prctl;
mod process;
mod resource;
mod signal;
mod socket;
mod stat;
mod sync;
mod system;
pub mod table;
mod time;
mod timer;
mod trigger;
mod user;
mod watch;
mod xattr;

use crate::clock::SECOND_NS;
use crate::stop::*;
use crate::task::{Call, Task};
use crate::wait::{Key, OnSignal, Wait};
use crate::{Event, RefusalKind};

/// What each attempt at a call costs, besides the bytes that it moves.
pub const CALL_NS: u64 = 500;
const SYSCALL_INSTRUCTION_BYTES: u64 = 2;

impl Task<'_, '_> {
    pub fn begin_call(&mut self) -> Outcome<()> {
        let thread = self.thread_mut();
        thread.called_at_ns = thread.processor_ns;
        let context = &thread.context;
        let args = [context.rdi, context.rsi, context.rdx, context.r10, context.r8, context.r9];
        let number = u64::from(context.rax as u32);
        self.call = Call { number, args, started_ns: self.node.monotonic_ns(), ..Call::default() };
        self.attempt()
    }

    pub fn resume_call(&mut self, call: Call) -> Outcome<()> {
        self.call = call;
        self.attempt()
    }

    fn attempt(&mut self) -> Outcome<()> {
        let [before, after] = self.trigger_points();
        if self.reach_trigger(before) {
            self.thread_mut().call = Some(Box::new(std::mem::take(&mut self.call)));
            return Ok(());
        }
        self.node.time_ns += CALL_NS;
        if let Some(trace) = &mut self.cluster.trace {
            trace.begin_call();
        }
        let outcome = table::run(self);
        if self.cluster.trace.is_some() {
            self.trace_call(&outcome);
        }
        self.record(&outcome);
        self.reach_trigger(after.filter(|_| outcome.is_ok()));
        let result = match outcome {
            Ok(value) => value,
            Err(Stop::Fail(errno)) => -errno as u64,
            Err(Stop::Unsupported(what, errno)) => {
                let kind = RefusalKind::of_call(&what, errno);
                self.refuse(what.into(), kind);
                -errno as u64
            }
            Err(Stop::Wait(wait)) => match (self.due_handler(), wait.on_signal) {
                (None, _) | (_, OnSignal::KeepWaiting) => {
                    self.sleep(wait);
                    return Ok(());
                }
                (Some(action), OnSignal::Restart) if action.has(libc::SA_RESTART) => {
                    self.thread_mut().context.rip -= SYSCALL_INSTRUCTION_BYTES;
                    return Ok(());
                }
                (Some(_), _) => -libc::EINTR as u64,
            },
            Err(stop) => return Err(stop),
        };
        let thread = self.thread_mut();
        thread.context.rax = result;
        // After an interruption, the call's own mask stays until the handler has its frame.
        if let Some(blocked) = thread.saved_blocked.take_if(|_| result != -libc::EINTR as u64) {
            self.set_blocked(blocked);
        }
        Ok(())
    }

    fn sleep(&mut self, wait: Box<Wait>) {
        let call = Call { resumed: true, woken: false, ..std::mem::take(&mut self.call) };
        self.thread_mut().call = Some(Box::new(call));
        if !self.default_action_is_due() {
            self.node.queue.remove(self.tid);
            let may_deadlock = wait.deadline_ns.is_none()
                && matches!(
                    wait.keys[..],
                    [(Key::Futex { .. } | Key::SharedFutex { .. } | Key::Lock { .. }, _)]
                );
            self.cluster.waits.sleep(self.node.task_id(self.tid), wait);
            if may_deadlock && self.node.deadlock_of(self.cluster, self.tid).is_some() {
                self.cluster
                    .events
                    .push_back(Event::Deadlocked { node: self.node.id, tid: self.tid });
            }
        }
    }

    fn record(&mut self, outcome: &Outcome) {
        let result = match outcome {
            Ok(value) => *value,
            Err(Stop::Fail(errno) | Stop::Unsupported(_, errno)) => -errno as u64,
            Err(_) => 1 << 63,
        };
        let Call { number, args: args @ [a, b, c, d, e, f], .. } = self.call;
        let caller = (self.node.id.0 as u64) << 32 | self.tid as u64;
        let (time_ns, instructions) = (self.now_ns(), self.cluster.instructions);
        let words = [caller, time_ns, instructions, number, a, b, c, d, e, f, result];
        self.cluster.ledger.note_call(&words, || {
            let (host, tid, name) = (&self.node.hostname, self.tid, table::name_of(number));
            let (seconds, ns) = (time_ns / SECOND_NS, time_ns % SECOND_NS);
            format!(
                "{name}{args:x?} = {outcome:?}, by thread {tid} on {host}, at {seconds}.{ns:09}s \
                 and instruction {instructions}"
            )
        });
    }
}
