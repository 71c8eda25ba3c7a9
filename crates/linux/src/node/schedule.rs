//! Which of a node's threads runs, and one step of running it.

use elsewhen_cpu::{Cpu, Exit};

use super::Node;
use super::style::Style;
use crate::cluster::Cluster;
use crate::memory::access::BYTES_PER_NS;
use crate::process::Pid;
use crate::stop::*;
use crate::task::Task;
use crate::wait::Alarm;
use crate::{Event, FaultId};

const PAUSE_NS: u64 = 40;
/// Of processor time.
const WEIGHING_PERIOD_NS: u64 = 1 << 28;

/// Every thread is running, waiting or held here, asleep in the cluster's waits, or parked by a stop.
#[derive(Default)]
pub struct RunQueue {
    running: Option<Pid>,
    waiting: Vec<Pid>,
    /// By a fault, or else by the style.
    held: Vec<(Option<FaultId>, Pid)>,
    style: Style,
    /// Counts down only while its end would matter.
    slice_left_ns: u64,
    /// The running thread has asked for another to go first.
    has_yielded: bool,
    last_ran: Pid,
}

impl RunQueue {
    pub fn remove(&mut self, tid: Pid) {
        self.running = self.running.filter(|&running| running != tid);
        self.waiting.retain(|&waiting| waiting != tid);
        self.held.retain(|&(_, held)| held != tid);
    }

    /// Lets the thread go that this fault holds.
    pub(super) fn release(&mut self, fault: FaultId) {
        let released = self.held.extract_if(.., |(holder, _)| *holder == Some(fault));
        self.waiting.extend(released.map(|(_, tid)| tid));
    }

    /// After a pause, the thread that was running has no head start.
    pub(super) fn wake_in_any_order(&mut self) {
        self.waiting.extend(self.running.take());
    }

    /// Ends a thread's starvation.
    pub fn feed(&mut self, tid: Pid) {
        if self.held.extract_if(.., |held| *held == (None, tid)).count() > 0 {
            self.add(tid);
        }
    }

    fn add(&mut self, tid: Pid) {
        if self.running.is_some_and(|running| self.style.outranks(tid, running)) {
            self.slice_left_ns = 0;
        }
        self.waiting.push(tid);
    }

    pub fn contains(&self, tid: Pid) -> bool {
        self.running == Some(tid)
            || self.waiting.contains(&tid)
            || self.held.iter().any(|&(_, held)| held == tid)
    }

    pub(super) fn holds_by_fault(&self) -> bool {
        self.held.iter().any(|(fault, _)| fault.is_some())
    }

    pub fn end_slice(&mut self) {
        (self.slice_left_ns, self.has_yielded) = (0, true);
    }
}

impl Node {
    pub fn draw_style(&mut self) {
        self.queue.style = Style::draw(&mut self.schedule);
        self.queue.slice_left_ns = self.queue.style.slice_ns(&mut self.schedule);
    }

    pub fn has_work(&self) -> bool {
        !self.paused && (self.queue.running.is_some() || !self.queue.waiting.is_empty())
    }

    pub fn make_runnable(&mut self, tid: Pid) {
        self.queue.add(tid);
    }

    /// Makes a thread runnable because what it waited for has happened.
    pub fn wake(&mut self, tid: Pid) {
        if let Some(call) = &mut self.thread_mut(tid).call {
            call.woken = true;
        }
        self.make_runnable(tid);
    }

    fn choose_thread(&mut self) -> Pid {
        let queue = &mut self.queue;
        if let Some(tid) = queue.running.filter(|_| queue.slice_left_ns > 0) {
            return tid;
        }
        let has_yielded = std::mem::take(&mut queue.has_yielded);
        let rival = queue.running.filter(|_| !has_yielded);
        if let Some(index) = queue.style.choose(&mut self.schedule, rival, &queue.waiting) {
            let next = queue.waiting.swap_remove(index);
            queue.waiting.extend(queue.running.replace(next));
        }
        queue.slice_left_ns = queue.style.slice_ns(&mut self.schedule);
        queue.running.expect("the node has work")
    }

    fn hold(&mut self, cluster: &mut Cluster, fault: FaultId, tid: Pid) {
        self.end_fault(cluster, fault);
        self.queue.remove(tid);
        self.queue.held.push((Some(fault), tid));
        let thread = &self.threads[&tid];
        let (name, rip) = (thread.display_name(), thread.context.rip);
        let description = format!("thread {tid} ({name}) is held at instruction {rip:#x}");
        cluster.events.push_back(Event::ThreadHeld { node: self.id, description });
    }

    fn starve(&mut self, cluster: &mut Cluster, tid: Pid) {
        if let Some(length_ns) = self.queue.style.starvation_ns(&mut self.schedule, self.time_ns) {
            self.queue.remove(tid);
            self.queue.held.push((None, tid));
            let alarm = Alarm::Starved(self.task_id(tid));
            cluster.waits.alarms.insert((self.time_ns + length_ns, alarm));
        }
    }

    /// Runs one thread until its next system call, the end of its slice, or `end_ns`.
    pub fn step(&mut self, cluster: &mut Cluster, cpu: &mut Cpu, end_ns: u64) -> Outcome<()> {
        let tid = self.choose_thread();
        let next_pause = self.thread_pauses().map(|(id, left)| (*left, id)).min_by_key(|it| it.0);
        if let Some((0, fault)) = next_pause {
            self.hold(cluster, fault, tid);
            return Ok(());
        }
        let start_ns = self.time_ns;
        let contended = !self.queue.waiting.is_empty() || self.queue.style.may_starve(start_ns);
        let slice_ns = if contended { self.queue.slice_left_ns } else { u64::MAX };
        let switched = std::mem::replace(&mut self.queue.last_ran, tid) != tid;

        let affordable_ns = ((end_ns - start_ns) * self.speed_percent).div_ceil(100);
        let budget = affordable_ns.min(slice_ns).min(next_pause.map_or(u64::MAX, |it| it.0));
        let instructions_before = cluster.instructions;

        let pid = {
            let mut task = Task::new(cluster, self, tid);
            let pid = task.pid;
            match task.step(cpu, budget, switched) {
                Ok(()) | Err(Stop::Diverted) => {}
                Err(stop) => return Err(stop),
            }
            if task.cluster.probe.is_some() {
                task.probe_end_of_step();
            }
            pid
        };

        let spent_ns = self.time_ns - start_ns;
        self.busy_ns += spent_ns;
        if !self.faults.is_empty() || self.speed_percent < 100 {
            self.time_ns = start_ns + spent_ns * 100 / self.speed_percent;
            for (_, left) in self.thread_pauses() {
                *left = left.saturating_sub(cluster.instructions - instructions_before);
            }
        }
        if contended {
            self.queue.slice_left_ns = self.queue.slice_left_ns.saturating_sub(spent_ns);
            if self.queue.slice_left_ns == 0 && self.queue.running == Some(tid) {
                self.starve(cluster, tid);
            }
        }
        if let Some(thread) = self.threads.get_mut(&tid) {
            thread.processor_ns += spent_ns;
        }
        if let Some(process) = self.processes.get_mut(&pid) {
            process.processor_ns += spent_ns;
            if !process.timers.is_empty() {
                self.expire_processor_timers(cluster, pid);
            }
        }
        if (self.busy_ns - spent_ns) / WEIGHING_PERIOD_NS != self.busy_ns / WEIGHING_PERIOD_NS {
            self.weigh_processes(cluster)?;
            self.report_spinning(cluster);
        }
        Ok(())
    }
}

impl Task<'_, '_> {
    /// `Stop::Diverted` only cuts the step short.
    fn step(&mut self, cpu: &mut Cpu, budget: u64, switched: bool) -> Outcome<()> {
        if self.thread().needs_attention {
            self.take_default_actions()?;
        }
        if let Some(call) = self.thread_mut().call.take() {
            if self.cluster.probe.is_some() {
                self.probe_resumed_call()?;
            }
            return self.resume_call(*call);
        }
        if switched {
            self.abort_restartable_sequence()?;
        }
        if self.thread().needs_attention {
            self.enter_handlers()?;
        }

        let ran = if self.cluster.probe.is_some() {
            self.run_probed(cpu, budget)?
        } else {
            let context = &mut self.node.thread_mut(self.tid).context;
            cpu.run(context, &mut self.space.borrow_mut().memory, budget)
        };
        self.cluster.instructions += ran.instructions;
        self.node.time_ns += ran.instructions + ran.string_bytes / BYTES_PER_NS;
        match ran.exit {
            Exit::Budget => {}
            Exit::Syscall => self.begin_call()?,
            Exit::Pause => {
                self.node.time_ns += PAUSE_NS;
                self.node.queue.end_slice();
            }
            Exit::Timestamp { with_processor } => {
                let ticks = self.node.monotonic_ns();
                let context = &mut self.thread_mut().context;
                (context.rax, context.rdx) = (ticks & 0xffff_ffff, ticks >> 32);
                if with_processor {
                    context.rcx = 0;
                }
            }
            Exit::Fault(fault) => self.raise_fault(fault),
        }
        Ok(())
    }
}
