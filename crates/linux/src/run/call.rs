//! One attempt at one system call.

use elsewhen_faults::TriggerEvent::{After, Before};

use super::trigger::{reach_trigger, site_call};
use crate::api::event::Event;
use crate::base::stop::*;
use crate::base::wait::{Key, OnSignal, Wait};
use crate::inspect::debugger::Debugger;
use crate::process::arguments;
use crate::process::call::{CALL_NS, Call};
use crate::syscall::{seccomp, table};
use crate::task::Task;

const SYSCALL_INSTRUCTION_BYTES: u64 = 2;

pub fn begin_call(task: &mut Task, debugger: &mut Debugger) -> Outcome<()> {
    let thread = task.thread_mut();
    thread.called_at_ns = thread.processor_ns;
    let context = &thread.context;
    let registers = [context.rdi, context.rsi, context.rdx, context.r10, context.r8, context.r9];
    let number = u64::from(context.rax as u32);
    let args = arguments::from_registers(number, registers);
    task.call = Call { number, args, started_ns: task.node.monotonic_ns(), ..Call::default() };
    let Some(outcome) = seccomp::intercept(task, registers) else { return attempt(task, debugger) };
    charge(task);
    conclude(task, debugger, outcome)
}

pub fn resume_call(task: &mut Task, debugger: &mut Debugger, call: Call) -> Outcome<()> {
    task.call = call;
    attempt(task, debugger)
}

fn attempt(task: &mut Task, debugger: &mut Debugger) -> Outcome<()> {
    let site = site_call(task, debugger);
    if let Some(site) = site.as_ref().filter(|it| it.is_beginning && !task.call.has_triggered)
        && reach_trigger(task, debugger, Before(site.kind), Some(site))
    {
        task.call.has_triggered = true;
        task.thread_mut().call = Some(Box::new(std::mem::take(&mut task.call)));
        return Ok(());
    }
    charge(task);
    let (mut notes, step_ns) = (debugger.notes.get_mut(&task.node.id), debugger.sites.step_ns);
    notes.iter_mut().for_each(|notes| notes.before_call(task, step_ns));
    let outcome = table::run(task);
    if let Some((notes, site)) = notes.zip(site.as_ref()) {
        notes.after_call(site, &outcome, step_ns);
        debugger.sites.log.iter_mut().for_each(|log| log.is_awaited = notes.asked_ns.is_some());
    }
    if let Some(recorder) =
        debugger.recorder.as_mut().filter(|_| task.node.threads.get(&task.tid).is_some())
    {
        recorder.calls.add(
            task,
            site.as_ref(),
            &outcome,
            &mut recorder.stacks,
            &mut debugger.sites,
        );
    }
    if let Some(site) = site.as_ref().filter(|_| outcome.is_ok()) {
        reach_trigger(task, debugger, After(site.kind), Some(site));
        if task.node.has_jitter_at_calls() {
            let name = debugger.sites.site_of(task, site);
            task.node.jitter_after(task.tid, name);
        }
    }
    conclude(task, debugger, outcome)
}

fn charge(task: &mut Task) {
    task.node.time_ns += CALL_NS;
    task.cluster.ledger.copies.iter_mut().for_each(Vec::clear);
}

/// Records an attempt, and gives the thread its result or puts it to sleep.
fn conclude(task: &mut Task, debugger: &mut Debugger, outcome: Outcome) -> Outcome<()> {
    debugger.observe_call(task, &outcome);
    record(task, &outcome);
    let result = match task.result_word(outcome) {
        Ok(word) => word,
        Err(Stop::Wait(wait)) => match (task.due_handler(), wait.on_signal) {
            (None, _) | (_, OnSignal::KeepWaiting) => {
                sleep(task, wait);
                return Ok(());
            }
            (Some(action), rule)
                if rule == OnSignal::AlwaysRestart
                    || rule == OnSignal::Restart && action.has(libc::SA_RESTART) =>
            {
                task.thread_mut().context.rip -= SYSCALL_INSTRUCTION_BYTES;
                return Ok(());
            }
            (Some(_), _) => -libc::EINTR as u64,
        },
        Err(stop) => return Err(stop),
    };
    let thread = task.thread_mut();
    thread.context.rax = result;
    // After an interruption, the call's own mask stays until the handler has its frame.
    if let Some(blocked) = thread.saved_blocked.take_if(|_| result != -libc::EINTR as u64) {
        task.set_blocked(blocked);
    }
    Ok(())
}

fn sleep(task: &mut Task, wait: Box<Wait>) {
    let call = Call { resumed: true, woken: false, ..std::mem::take(&mut task.call) };
    task.thread_mut().call = Some(Box::new(call));
    if !task.default_action_is_due() {
        task.node.queue.remove(task.tid);
        let may_deadlock = wait.deadline_ns.is_none()
            && matches!(
                wait.keys[..],
                [(Key::Futex { .. } | Key::SharedFutex { .. } | Key::Lock { .. }, _)]
            );
        task.cluster.waits.sleep(task.node.task_id(task.tid), wait);
        if may_deadlock && task.node.deadlock_of(&task.cluster.waits, task.tid).is_some() {
            task.cluster.events.push_back(Event::Deadlocked { node: task.node.id, tid: task.tid });
        }
    }
}

fn record(task: &mut Task, outcome: &Outcome) {
    let result = match outcome {
        Ok(value) => *value,
        Err(Stop::Fail(errno) | Stop::Unsupported(_, errno)) => -errno as u64,
        Err(_) => 1 << 63,
    };
    let Call { number, args: [a, b, c, d, e, f], .. } = task.call;
    let caller = (task.node.id.0 as u64) << 32 | task.tid as u64;
    let (time_ns, instructions) = (task.now_ns(), task.cluster.instructions);
    let words = [caller, time_ns, instructions, number, a, b, c, d, e, f, result];
    task.cluster.ledger.note_call(&words);
}
