//! One machine of the cluster: its processes, its files and its own time.

pub mod activity;
pub mod aio;
mod clocks;
pub mod deadlock;
mod exit;
mod faults;
mod jitter;
mod memory;
pub mod neighbours;
mod pid_map;
mod postmortem;
pub mod ptrace;
mod run_queue;
pub mod schedule;
mod signals;
mod spinning;
mod style;
mod terminals;
mod timers;

use std::cell::Cell;
use std::collections::BTreeSet;
use std::rc::Rc;

use elsewhen_faults::{Effect, Place, TriggerEvent};
use elsewhen_net::HostId;
use elsewhen_random::{Purpose, Seed, Stream};

use self::activity::Activity;
use self::pid_map::PidMap;
use self::run_queue::RunQueue;
use crate::api::refusal;
use crate::api::spec::NodeSpec;
use crate::base::clock::Clocks;
use crate::base::id::{FaultId, INIT, NodeId, Pid, TaskId};
use crate::base::stop::*;
use crate::cluster::Cluster;
use crate::disk::access::Disk;
use crate::disk::drive::Drive;
use crate::fs::mounts::Mounts;
use crate::process::Process;
use crate::process::thread::Thread;

const THREADS_MAX: usize = 16_384;
const PID_MAX: Pid = 4_194_304;

pub struct Node {
    pub id: NodeId,
    pub host: HostId,
    /// Another node uses the same network stack, so no fault of this node's may stop that.
    pub shares_host: bool,
    pub hostname: String,
    pub spec: NodeSpec,
    pub mounts: Mounts,
    pub processes: PidMap<Process>,
    pub threads: PidMap<Thread>,
    pub aio: aio::Aio,
    pub tracees: ptrace::Tracees,
    /// The nodes that share a namespace of processes count together.
    pub last_pid: Rc<Cell<Pid>>,
    /// Stands still while the node is idle, and catches up when it wakes.
    pub time_ns: u64,
    /// When it was last idle.
    pub woke_ns: u64,
    pub busy_ns: u64,
    pub activity: Activity,
    /// Mapped since its processes were last weighed.
    pub unweighed_bytes: u64,
    pub clocks: Clocks,
    faults: Vec<(FaultId, Effect)>,
    /// From when guests are told that no more faults will come.
    pub faults_over_ns: u64,
    /// A paused node runs no thread, while its clocks and its network stack go on.
    paused: bool,
    is_frozen: bool,
    speed_percent: u64,
    pub watched: BTreeSet<(TriggerEvent, Place)>,
    pub queue: RunQueue,
    /// The stream behind slices, choices of thread and timer slack.
    pub schedule: Stream,
    /// The stream behind all that guests take for random.
    pub entropy: Stream,
    pub drive: Drive,
    pub boot_id: u128,
}

impl Node {
    pub fn new(id: NodeId, host: HostId, spec: NodeSpec, mounts: Mounts, seed: &Seed) -> Self {
        let node = id.0;
        Self {
            id,
            host,
            shares_host: false,
            hostname: spec.hostname.clone(),
            speed_percent: spec.limits.speed_percent(),
            clocks: Clocks::new(spec.date_ns),
            spec,
            mounts,
            processes: PidMap::new(),
            threads: PidMap::new(),
            aio: Default::default(),
            tracees: Default::default(),
            last_pid: Rc::new(Cell::new(INIT)),
            time_ns: 0,
            woke_ns: 0,
            busy_ns: 0,
            activity: Activity::default(),
            unweighed_bytes: 0,
            faults: Vec::new(),
            faults_over_ns: u64::MAX,
            paused: false,
            is_frozen: false,
            watched: BTreeSet::new(),
            queue: RunQueue::default(),
            schedule: seed.stream(Purpose::Schedule { node }),
            entropy: seed.stream(Purpose::Entropy { node }),
            drive: Drive::new(id, seed),
            boot_id: rand::Rng::random(&mut seed.stream(Purpose::Boot { node })),
        }
    }

    pub fn task_id(&self, id: Pid) -> TaskId {
        TaskId { node: self.id, id }
    }

    pub fn advance_idle_clock(&mut self, now_ns: u64) {
        if !self.has_work() {
            self.time_ns = self.time_ns.max(now_ns);
            self.woke_ns = self.time_ns;
        }
    }

    pub fn disk<'a>(&'a mut self, cluster: &'a mut Cluster) -> Disk<'a> {
        let (now, Cluster { journal, quota, watches, waits, .. }) = (self.now(), cluster);
        Disk { journal, drive: &mut self.drive, mounts: &self.mounts, quota, watches, waits, now }
    }

    pub fn add_thread(&mut self, tid: Pid, mut thread: Thread) {
        thread.context.processors = self.spec.limits.processors();
        thread.affinity &= self.spec.limits.processor_mask();
        self.process_mut(thread.pid).threads.push(tid);
        self.threads.insert(tid, thread);
        self.queue.add(tid);
    }

    pub fn new_pid(&mut self) -> Outcome<Pid> {
        if self.threads.len() + self.processes.len() >= THREADS_MAX {
            return Err(unsupported(refusal::THREADS, EAGAIN));
        }
        loop {
            self.last_pid.update(|last| if last + 1 < PID_MAX { last + 1 } else { INIT + 1 });
            let pid = self.last_pid.get();
            if !self.threads.contains_key(&pid) && !self.processes.contains_key(&pid) {
                self.activity.threads_made += 1;
                return Ok(pid);
            }
        }
    }

    /// Whether its `pids_limit` is reached. A process that has ended counts until it is reaped.
    pub fn is_out_of_pids(&self) -> bool {
        let count = || self.processes.values().map(|it| it.threads.len().max(1)).sum::<usize>();
        self.spec.limits.threads_max.is_some_and(|limit| count() >= limit as usize)
    }

    /// Starts afresh all that counts from the machine's boot.
    pub fn reboot(&mut self) {
        self.clocks.restart(self.time_ns);
        (self.busy_ns, self.activity) = (0, Activity::since(self.time_ns));
        self.boot_id = rand::Rng::random(&mut self.drive.random);
    }

    /// A container that starts again numbers its processes from the beginning.
    pub fn restart_pids(&mut self) {
        if Rc::strong_count(&self.last_pid) == 1 {
            self.last_pid.set(INIT);
        }
    }

    pub fn process_mut(&mut self, pid: Pid) -> &mut Process {
        self.processes.get_mut(&pid).expect("the caller knows that this process exists")
    }

    pub fn thread_mut(&mut self, tid: Pid) -> &mut Thread {
        self.threads.get_mut(&tid).expect("the caller knows that this thread exists")
    }

    /// The process that a container without an init would have as number 1.
    pub fn main_process(&self) -> Option<Pid> {
        self.processes.values().find(|process| process.launched).map(|process| process.pid)
    }

    /// The process that has this number, or a thread with it.
    pub fn process_of(&self, id: Pid) -> Outcome<&Process> {
        let pid = self.threads.get(&id).map_or(id, |thread| thread.pid);
        self.processes.get(&pid).ok_or(ESRCH)
    }
}
