//! One step of one thread: its signals, its instructions, and the system call that they end in.

mod call;
mod trigger;

use elsewhen_cpu::{Cpu, Exit, Fault, STRING_BYTES_PER_TICK};

use self::call::{begin_call, resume_call};
use self::trigger::reach_instruction;
use crate::api::event::{Ending, Event};
use crate::base::stop::*;
use crate::cluster::Cluster;
use crate::delivery::fault::raise_fault;
use crate::delivery::growth::grow_to;
use crate::delivery::handlers::{enter_handlers, take_default_actions};
use crate::delivery::rseq::abort_restartable_sequence;
use crate::inspect::debugger::Debugger;
use crate::inspect::probe::Subject;
use crate::lifecycle::exit::exit_process;
use crate::node::Node;
use crate::node::neighbours::Neighbours;
use crate::node::schedule::Step;
use crate::signal::signal_name;
use crate::task::Task;

const PAUSE_NS: u64 = 40;

/// Runs one of a node's threads until its next system call, the end of its slice, or `end_ns`.
pub fn step(
    (node, neighbours): (&mut Node, Neighbours),
    cluster: &mut Cluster,
    cpu: &mut Cpu,
    debugger: &mut Debugger,
    end_ns: u64,
) -> Outcome<()> {
    debugger.sites.step_ns = node.time_ns;
    let Some(step) = node.begin_step(cluster, end_ns) else {
        debugger.recorder.iter_mut().for_each(|it| it.note_holds(node));
        return Ok(());
    };
    let mut task = Task::new(cluster, (node, neighbours), step.tid);
    debugger.recorder.iter_mut().for_each(|it| it.begin_step(&task));
    let mut outcome = run_thread(&mut task, cpu, debugger, &step);
    debugger.recorder.iter_mut().for_each(|it| it.end_step(&task));
    if let Err(Stop::Fatal(signal)) = outcome {
        outcome = Err(die_of(&mut task, debugger, signal));
    }
    match outcome {
        Ok(()) | Err(Stop::Diverted) => {}
        Err(stop) => return Err(stop),
    }
    if let Some(probe) = &mut debugger.probe {
        probe.end_step(&subject(&task));
    }
    drop(task);
    node.end_step(cluster, step)
}

fn subject<'a>(task: &'a Task) -> Subject<'a> {
    Subject { node: task.node.id, pid: task.pid, tid: task.tid, space: &task.space }
}

/// `Stop::Diverted` only cuts the step short.
fn run_thread(task: &mut Task, cpu: &mut Cpu, debugger: &mut Debugger, step: &Step) -> Outcome<()> {
    if task.thread().needs_attention {
        take_default_actions(task)?;
    }
    if let Some(call) = task.thread_mut().call.take() {
        if let Some(probe) = &mut debugger.probe {
            probe.resume_call(&subject(task))?;
        }
        return resume_call(task, debugger, *call);
    }
    if step.switched {
        abort_restartable_sequence(task)?;
    }
    if task.thread().needs_attention {
        enter_handlers(task)?;
    }

    prepare_space(task)?;
    cpu.set_clock(task.node.steady_ticks());
    let stops = debugger.sites.stops(task, cpu, step.budget);
    let (node, pid, tid) = (task.node.id, task.pid, task.tid);
    let (context, space) = (&mut task.node.thread_mut(tid).context, &task.space);
    let ran = match &mut debugger.probe {
        Some(probe) => {
            probe.run(cpu, &Subject { node, pid, tid, space }, context, (step.budget, &stops))?
        }
        None => stops.run(cpu, context, &mut space.borrow_mut().memory, step.budget)?,
    };
    debugger.sites.count_steps(&stops, ran.instructions);
    debugger.sites.record_accesses(task, cpu);
    debugger.recorder.iter_mut().for_each(|it| it.add_accesses(task, cpu.accesses()));
    let has_stopped = ran.exit == Exit::Budget && ran.instructions < step.budget;
    task.thread_mut().is_at_trigger = has_stopped && reach_instruction(task, debugger);
    task.cluster.instructions += ran.instructions;
    let cycles = ran.instructions + ran.string_bytes / STRING_BYTES_PER_TICK;
    task.node.time_ns += task.node.spec.limits.time_of_cycles_ns(cycles);
    match ran.exit {
        Exit::Budget => {}
        Exit::Syscall => begin_call(task, debugger)?,
        Exit::Pause => {
            task.node.time_ns += PAUSE_NS;
            task.node.queue.end_slice();
        }
        Exit::Timestamp { with_processor } => {
            let ticks = task.node.monotonic_ns();
            let context = &mut task.thread_mut().context;
            (context.rax, context.rdx) = (ticks & 0xffff_ffff, ticks >> 32);
            if with_processor {
                context.rcx = 0;
            }
        }
        Exit::Fault(Fault::Page { address, .. }) if grow_to(task, address)? => {}
        Exit::Fault(fault) => raise_fault(task, fault),
    }
    Ok(())
}

#[inline]
fn prepare_space(task: &mut Task) -> Outcome<()> {
    if task.space.borrow().memory.is_parked() {
        task.cluster.spaces.make_room_for(&task.space)?;
    }
    let mut space = task.space.borrow_mut();
    space.last_run = task.cluster.instructions;
    space.follow_clocks(task.node.clocks.real_lead_ns())
}

fn die_of(task: &mut Task, debugger: &mut Debugger, signal: i32) -> Stop {
    use libc::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP};
    // The C library's `abort` falls back on a fault, since process 1 ignores its own SIGABRT.
    let signal = if task.process().has_aborted && signal == SIGSEGV { SIGABRT } else { signal };
    if [SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP].contains(&signal) {
        if let Some(probe) = &mut debugger.probe
            && let Err(stop) = probe.crash(&subject(task), signal as u8)
        {
            return stop;
        }
        let thread = task.thread();
        let (name, pid, rip) = (thread.display_name(), task.pid, thread.context.rip);
        let signal_name = signal_name(signal as u8);
        let mut description =
            format!("{name} (process {pid}) died of {signal_name} at instruction {rip:#x}");
        if let Some(address) = thread.last_trap.address.filter(|_| signal != SIGABRT) {
            description += &format!(", touching address {address:#x}");
        }
        let signature = format!("{signal_name} at instruction {rip:#x}");
        let (node, process) = (task.node.id, task.node.postmortem(task.tid));
        let call_path = process.call_path(&thread.context);
        let stack = debugger.keeps_stacks.then(|| process.stack(&thread.context));
        let stack = stack.unwrap_or_default();
        let crash = Event::Crashed { node, pid, description, signature, call_path, stack };
        task.cluster.events.push_back(crash);
    }
    exit_process(task, Ending::Signaled(signal as u8))
}
