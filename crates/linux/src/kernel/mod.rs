//! The cluster's event loop: always the node that is furthest behind, or else the next event.

mod branching;
mod containers;
mod evidence;
mod faults;
mod inspection;
mod nodes;
mod recording;

use std::collections::BTreeSet;
use std::io::Read;

use elsewhen_cpu::Cpu;
use elsewhen_inputs::Inputs;
use elsewhen_random::Seed;

use self::nodes::Nodes;
use crate::api::error::KernelError;
use crate::api::event::{NewCode, Progress};
use crate::api::point::Point;
use crate::base::id::NodeId;
use crate::base::readiness::READABLE;
use crate::base::wait::{Alarm, Key};
use crate::cluster::Cluster;
use crate::inspect::blocked;
use crate::inspect::debugger::Debugger;
use crate::node::aio::is_request;
use crate::run;
use crate::syscall::aio;

/// How far a node may run ahead of another that also has work: about the delay of a link.
const SHARED_QUANTUM_NS: u64 = 250_000;
/// A node that is alone needs fewer stops.
const LONE_QUANTUM_NS: u64 = 1_000_000;
/// So does one that has not rested for this long. Each switch of node leaves the host's caches cold.
const LONG_BUSY_NS: u64 = 100_000_000;

pub struct Kernel<'host> {
    cpu: &'host mut Cpu,
    cluster: Cluster<'host>,
    nodes: Nodes,
    debugger: Debugger,
    seed: Seed,
    /// Never goes back. A node's own time may be a quantum either side of it.
    now_ns: u64,
    point: Point,
    steps: u64,
    /// A node that is in the middle of its quantum, and when that ends.
    quantum: Option<(NodeId, u64)>,
    new_code: Vec<NewCode>,
}

impl<'host> Kernel<'host> {
    pub fn new(cpu: &'host mut Cpu, inputs: &'host mut Inputs, seed: u64) -> Self {
        let seed = Seed::new(seed);
        cpu.next_epoch();
        cpu.forget_bytecodes();
        cpu.set_breakpoints(&BTreeSet::new());
        Self {
            cpu,
            cluster: Cluster::new(inputs, &seed),
            nodes: Nodes::default(),
            debugger: Debugger::default(),
            seed,
            now_ns: 0,
            point: Point::default(),
            steps: 0,
            quantum: None,
            new_code: Vec::new(),
        }
    }

    /// Each read of the guest becomes one read of `input`, during which time stands still.
    pub fn attach_input(&mut self, input: &'host mut dyn Read) {
        self.cluster.standard_input = Some(input);
    }

    /// Prints each attempt at a system call to standard error, without changing the timeline.
    pub fn trace_calls(&mut self) {
        self.debugger.prints_calls = true;
    }

    /// Runs until there is something to tell, but not past `until_ns` or `pause`.
    pub fn run(&mut self, until_ns: u64, pause: Point) -> Result<Progress, KernelError> {
        loop {
            if let Some(event) = self.cluster.events.pop_front() {
                return Ok(Progress::Event(event));
            }
            if self.point >= pause {
                return Ok(Progress::Paused);
            }
            if let Some((node, end_ns)) = self.quantum.take()
                && self.nodes[node].time_ns < until_ns
            {
                self.step(node, end_ns, end_ns)?;
                continue;
            }
            self.cluster.journal.sweep(self.now_ns);
            let alarm_ns = self.cluster.waits.alarms.first().map(|&(due_ns, _)| due_ns);
            let due_ns = alarm_ns.into_iter().chain(self.cluster.network.next_due_ns()).min();
            let busy = self.nodes.busy();
            let is_alone = busy.len() == 1;
            let behind = busy.map(|node| (node.time_ns, node.id)).min();
            let next_ns = until_ns.min(due_ns.unwrap_or(u64::MAX));
            // Starting a program moves its node's clock ahead of the point, perhaps past a pause at
            // a time. A pause that counts steps still needs the next one, whenever that starts.
            let is_past_pause = |time_ns| pause.step == 0 && time_ns >= pause.time_ns;
            match (behind, due_ns) {
                (Some((time_ns, node)), _) if time_ns < next_ns && !is_past_pause(time_ns) => {
                    self.begin_quantum(node, is_alone, due_ns)?;
                }
                _ if Point::at(next_ns) >= pause => return Ok(Progress::Paused),
                (_, Some(due_ns)) if due_ns <= until_ns => self.fire(due_ns),
                (None, None) => return Ok(Progress::Idle),
                _ => {
                    self.skip_to(until_ns);
                    return Ok(Progress::Reached);
                }
            }
        }
    }

    /// Lets time pass while the kernel is [idle](Progress::Idle).
    pub fn skip_to(&mut self, time_ns: u64) {
        self.now_ns = self.now_ns.max(time_ns);
        self.point.advance(time_ns);
    }

    fn begin_quantum(
        &mut self,
        id: NodeId,
        is_alone: bool,
        due_ns: Option<u64>,
    ) -> Result<(), KernelError> {
        let start_ns = self.nodes[id].time_ns;
        let is_long_busy = start_ns - self.nodes[id].woke_ns > LONG_BUSY_NS;
        let shared_end_ns =
            start_ns + if is_long_busy { LONE_QUANTUM_NS } else { SHARED_QUANTUM_NS };
        let mut end_ns = shared_end_ns;
        if is_alone {
            end_ns = due_ns.unwrap_or(u64::MAX).clamp(shared_end_ns, start_ns + LONE_QUANTUM_NS);
        }
        self.now_ns = self.now_ns.max(start_ns);
        self.debugger.sites.quantum = (start_ns, self.cluster.instructions);
        // Only the first step may be long: it may give another node work, or set an earlier event.
        self.step(id, end_ns, shared_end_ns)
    }

    #[inline]
    fn step(&mut self, id: NodeId, end_ns: u64, quantum_end_ns: u64) -> Result<(), KernelError> {
        if let Some(probe) = &mut self.debugger.probe {
            probe.point = self.point;
        }
        let stepped = run::step(
            self.nodes.split(id),
            &mut self.cluster,
            self.cpu,
            &mut self.debugger,
            end_ns,
        );
        stepped.map_err(|stop| KernelError::new("run", stop))?;
        let (before, time_ns) = (self.point, self.nodes[id].time_ns);
        self.settle(time_ns);
        self.point.advance(time_ns);
        self.steps += 1;
        if let Some(edges) = self.cpu.take_edges().or_else(|| self.cluster.coverage.take()) {
            self.new_code.push(NewCode { node: id, before, after: self.point, edges });
        }
        if !self.cluster.events.is_empty() {
            self.now_ns = self.now_ns.max(time_ns);
        } else if time_ns < quantum_end_ns && self.nodes[id].has_work() {
            self.quantum = Some((id, quantum_end_ns));
        }
        Ok(())
    }

    fn fire(&mut self, due_ns: u64) {
        self.skip_to(due_ns);
        self.cluster.network.advance(due_ns);
        while let Some(&(alarm_ns, alarm)) = self.cluster.waits.alarms.first()
            && alarm_ns <= due_ns
        {
            self.cluster.waits.alarms.pop_first();
            match alarm {
                Alarm::Thread(request) if is_request(request) => {
                    self.cluster.waits.cancel(request);
                    self.cluster.waits.woken.push_back(request);
                }
                Alarm::Thread(thread) => {
                    self.cluster.waits.cancel(thread);
                    let node = &mut self.nodes[thread.node];
                    node.advance_idle_clock(due_ns);
                    node.make_runnable(thread.id);
                }
                Alarm::Starved(thread) => {
                    let node = &mut self.nodes[thread.node];
                    node.advance_idle_clock(due_ns);
                    node.queue.feed(thread.id);
                }
                Alarm::Timer { process, timer } => {
                    let node = &mut self.nodes[process.node];
                    node.advance_idle_clock(due_ns);
                    node.expire_timer(&mut self.cluster.waits, process.id, timer);
                }
                Alarm::TimerFile { inode } => self.cluster.waits.wake(Key::Inode(inode), READABLE),
            }
        }
        self.settle(due_ns);
    }

    /// Hands the threads that were just woken to their nodes.
    fn settle(&mut self, now_ns: u64) {
        self.cluster.settle(now_ns);
        while let Some((target, signal)) = self.cluster.waits.signals.pop_front() {
            let node = &mut self.nodes[target.node];
            node.advance_idle_clock(now_ns);
            node.signal_from_kernel(&mut self.cluster.waits, target.id, signal);
        }
        while let Some(thread) = self.cluster.waits.woken.pop_front() {
            let node = &mut self.nodes[thread.node];
            node.advance_idle_clock(now_ns);
            if is_request(thread) {
                aio::request::resume(&mut self.cluster, self.nodes.split(thread.node), thread.id);
                self.cluster.settle(now_ns);
            } else {
                node.wake(thread.id);
            }
        }
    }

    pub fn now_ns(&self) -> u64 {
        self.now_ns
    }

    pub fn instructions(&self) -> u64 {
        self.cluster.instructions
    }

    /// A hash of every system call so far: its caller, time, arguments, data and result.
    pub fn digest(&self) -> String {
        self.cluster.ledger.digest(self.cluster.instructions)
    }

    /// Whether a guest has faulted far from all its mappings.
    pub fn has_wild_pointer(&self) -> bool {
        self.cluster.has_wild_pointer
    }

    /// What guests asked for and real Linux would have given.
    pub fn unsupported(&self) -> &BTreeSet<String> {
        &self.cluster.refusals.unsupported
    }

    /// For each thread on a node that cannot run, who it is and what it waits for.
    pub fn blocked_threads(&self, node: NodeId) -> Vec<String> {
        blocked::describe(&self.cluster, &self.nodes[node])
    }
}
