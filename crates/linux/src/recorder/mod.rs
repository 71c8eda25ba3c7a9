//! Records calls and preemptions with their stacks, to explain a failure. It only reads guests.

mod calls;
mod races;
mod stacks;

use elsewhen_cpu::MemoryAccess;
use elsewhen_net::HostId;
use rustc_hash::FxHashMap;

pub use self::calls::Calls;
use self::races::Races;
pub use self::stacks::Stacks;
use crate::api::record::{Actor, Preemption, Record};
use crate::base::id::{Pid, TaskId};
use crate::node::Node;
use crate::task::Task;

/// Short slices make many, so later ones are left out.
const PREEMPTIONS_MAX: usize = 100_000;

pub struct Recorder {
    pub calls: Calls,
    pub stacks: Stacks,
    preemptions: Vec<Preemption>,
    /// The threads that have yet to run again, each with the index of its preemption.
    open: FxHashMap<TaskId, usize>,
    /// For each node, the thread that ran last and when it stopped.
    last_steps: FxHashMap<usize, (Pid, u64)>,
    /// Only with these is every preemption kept, and not just the holds.
    races: Option<Races>,
}

pub fn actor(node: &Node, tid: Pid) -> Actor {
    let thread = &node.threads[&tid];
    Actor { node: node.id.0, pid: thread.pid, tid, name: thread.display_name().into() }
}

impl Recorder {
    /// Each node's host comes in the order of the nodes.
    pub fn new(hosts: Vec<HostId>) -> Self {
        let (stacks, preemptions, open, last_steps, races) = Default::default();
        Self { calls: Calls::new(hosts), stacks, preemptions, open, last_steps, races }
    }

    pub fn watch_accesses(&mut self) {
        self.races.get_or_insert_default();
    }

    pub fn take(&mut self) -> Record {
        self.open.clear();
        self.races.iter_mut().for_each(|it| *it = Races::default());
        Record { calls: self.calls.take(), preemptions: std::mem::take(&mut self.preemptions) }
    }

    #[cold]
    pub fn begin_step(&mut self, task: &Task) {
        let (node, tid) = (&*task.node, task.tid);
        if let Some(&(last, stopped_ns)) = self.last_steps.get(&node.id.0).filter(|it| it.0 != tid)
        {
            self.note_preemption(node, last, stopped_ns);
        }
        if let Some(index) = self.open.remove(&node.task_id(tid)) {
            let preemption = &mut self.preemptions[index];
            preemption.end_ns = Some(node.time_ns);
            self.races.iter_mut().for_each(|races| {
                races.resume(node.task_id(tid), index, preemption, &mut self.stacks)
            });
        }
    }

    /// A fault may catch a thread that has yet to take a step, or one that is alone.
    #[cold]
    pub fn note_holds(&mut self, node: &Node) {
        node.queue.held_by_faults().for_each(|tid| self.note_preemption(node, tid, node.time_ns));
    }

    #[cold]
    pub fn end_step(&mut self, task: &Task) {
        self.last_steps.insert(task.node.id.0, (task.tid, task.node.time_ns));
    }

    #[cold]
    pub fn add_accesses(&mut self, task: &Task, accesses: &[MemoryAccess]) {
        if let Some(races) = &mut self.races {
            races.add(task, accesses, &mut self.stacks, &mut self.preemptions);
        }
    }

    fn note_preemption(&mut self, node: &Node, tid: Pid, start_ns: u64) {
        let Some(thread) = node.threads.get(&tid) else { return };
        let has_slept = thread.call.as_ref().is_some_and(|call| call.resumed);
        let is_held = node.queue.holds(tid);
        let is_wanted =
            (is_held || self.races.is_some()) && self.preemptions.len() < PREEMPTIONS_MAX;
        let is_new = !self.open.contains_key(&node.task_id(tid));
        if is_wanted && is_new && (is_held || !has_slept) && node.queue.contains(tid) {
            let (actor, stack) = (actor(node, tid), self.stacks.of_thread(thread));
            self.open.insert(node.task_id(tid), self.preemptions.len());
            self.preemptions.push(Preemption {
                actor,
                start_ns,
                end_ns: None,
                is_held,
                stack,
                races: Vec::new(),
            });
        }
    }
}
