//! Which of a node's threads runs, for how long, and what that costs.

use super::Node;
use super::style::Style;
use crate::api::event::Event;
use crate::base::id::{FaultId, Pid};
use crate::base::stop::*;
use crate::base::wait::{Alarm, Waits};
use crate::cluster::Cluster;

/// Of processor time.
const WEIGHING_PERIOD_NS: u64 = 1 << 28;
/// Any large odd number mixes well enough.
const ORDER_FACTOR: u64 = 0x9e37_79b9_7f4a_7c15;

/// One thread's turn, until its next system call or the end of its budget.
pub struct Step {
    pub tid: Pid,
    /// The most instructions that it may run.
    pub budget: u64,
    /// Another thread has run since this one last did.
    pub switched: bool,
    pid: Pid,
    start_ns: u64,
    /// Its slice counts down.
    contended: bool,
    instructions_before: u64,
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
        self.count_switch(tid, |switches| switches.voluntary += 1);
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
            if let Some(previous) = queue.running.replace(next) {
                queue.waiting.push(previous);
                self.count_switch(previous, |switches| switches.involuntary += 1);
            }
        }
        let queue = &mut self.queue;
        queue.slice_left_ns = queue.style.slice_ns(&mut self.schedule);
        queue.running.expect("the node has work")
    }

    pub(super) fn hold(&mut self, cluster: &mut Cluster, fault: FaultId, tid: Pid) {
        self.end_fault(cluster, fault);
        self.queue.remove(tid);
        self.queue.held.push((Some(fault), tid));
        let thread = &self.threads[&tid];
        let (name, rip) = (thread.display_name(), thread.context.rip);
        let description = format!("thread {tid} ({name}) is held at instruction {rip:#x}");
        cluster.events.push_back(Event::ThreadHeld { node: self.id, description });
    }

    fn starve(&mut self, waits: &mut Waits, tid: Pid, length_ns: u64) {
        self.queue.remove(tid);
        self.queue.held.push((None, tid));
        waits.alarms.insert((self.time_ns + length_ns, Alarm::Starved(self.task_id(tid))));
    }

    /// Chooses a step that is over by `end_ns`. There is none if a fault holds the chosen thread.
    #[inline]
    pub fn begin_step(&mut self, cluster: &mut Cluster, end_ns: u64) -> Option<Step> {
        self.queue.triggered = None;
        let tid = self.choose_thread();
        let next_pause = self.thread_pauses().map(|(id, left)| (*left, id)).min_by_key(|it| it.0);
        if let Some((0, fault)) = next_pause {
            self.hold(cluster, fault, tid);
            return None;
        }
        let mut allowance = next_pause.map_or(u64::MAX, |it| it.0);
        if let Some(jitter) = &mut self.queue.jitter {
            if let Some(length_ns) = jitter.take_hold(tid) {
                self.starve(&mut cluster.waits, tid, length_ns);
                return None;
            }
            allowance = allowance.min(jitter.allowance(tid));
        }
        let start_ns = self.time_ns;
        let contended = !self.queue.waiting.is_empty() || self.queue.style.may_starve(start_ns);
        let slice_ns = if contended { self.queue.slice_left_ns } else { u64::MAX };
        let switched = std::mem::replace(&mut self.queue.last_ran, tid) != tid;

        let affordable_ns = ((end_ns - start_ns) * self.speed_percent).div_ceil(100);
        let cycles = self.spec.limits.cycles_in(affordable_ns.min(slice_ns));
        let budget = cycles.min(allowance);
        let thread = &self.threads[&tid];
        if switched {
            let switch = thread.context.rip ^ (tid as u64) << 48;
            self.queue.order =
                (self.queue.order.rotate_left(5) ^ switch).wrapping_mul(ORDER_FACTOR);
        }
        let (pid, instructions_before) = (thread.pid, cluster.instructions);
        Some(Step { tid, budget, switched, pid, start_ns, contended, instructions_before })
    }

    /// Charges the time that a step took.
    #[inline]
    pub fn end_step(&mut self, cluster: &mut Cluster, step: Step) -> Outcome<()> {
        let Step { tid, pid, start_ns, contended, instructions_before, .. } = step;
        let spent_ns = self.time_ns - start_ns;
        self.busy_ns += spent_ns;
        if !self.faults.is_empty() || self.speed_percent < 100 {
            self.time_ns = start_ns + spent_ns * 100 / self.speed_percent;
            for (_, left) in self.thread_pauses() {
                *left = left.saturating_sub(cluster.instructions - instructions_before);
            }
        }
        if let Some(jitter) = &mut self.queue.jitter {
            jitter.count(tid, cluster.instructions - instructions_before);
        }
        if contended {
            self.queue.slice_left_ns = self.queue.slice_left_ns.saturating_sub(spent_ns);
            self.queue.style.spend(spent_ns, self.queue.slice_left_ns == 0);
            if self.queue.slice_left_ns == 0
                && self.queue.running == Some(tid)
                && let Some(length_ns) =
                    self.queue.style.starvation_ns(&mut self.schedule, self.time_ns)
            {
                self.starve(&mut cluster.waits, tid, length_ns);
            }
        }
        if let Some(thread) = self.threads.get_mut(&tid) {
            thread.processor_ns += spent_ns;
        }
        if let Some(process) = self.processes.get_mut(&pid) {
            process.processor_ns += spent_ns;
            if !process.timers.is_empty() {
                self.expire_processor_timers(&mut cluster.waits, pid);
            }
        }
        if (self.busy_ns - spent_ns) / WEIGHING_PERIOD_NS != self.busy_ns / WEIGHING_PERIOD_NS {
            self.weigh_processes(cluster)?;
            self.report_spinning(cluster);
        }
        Ok(())
    }
}
