//! A node's asynchronous I/O: its contexts, and the requests that are under way.
//!
//! A request is a call that has no thread. It sleeps in the wait queues as a thread does, under a
//! negative number, and is attempted again when it wakes.

use std::collections::BTreeMap;
use std::rc::Rc;

use elsewhen_cpu::Protection;
use elsewhen_faults::DiskOperation;

use super::Node;
use crate::api::event::Event;
use crate::base::id::{Pid, TaskId};
use crate::base::stop::*;
use crate::base::wait::Key;
use crate::cluster::Cluster;
use crate::disk::journal::Integrity;
use crate::fs::open_file::OpenFile;
use crate::memory::access::GuestMemory;
use crate::memory::buffers::Buffers;
use crate::memory::ring::Ring;
use crate::process::call::Call;

/// A process, and the address of a ring in it.
pub type ContextId = (Pid, u64);

#[derive(Default)]
pub struct Aio {
    pub contexts: BTreeMap<ContextId, Context>,
    pub requests: BTreeMap<Pid, Request>,
    last_id: Pid,
}

pub struct Context {
    pub ring: Ring,
    /// What it counts towards the node's limit.
    pub events_asked: u32,
    /// Each of these needs a slot in the ring.
    pub in_flight: u32,
    /// `io_destroy` is waiting for its last requests.
    pub is_closing: bool,
    pub key: Key,
}

pub struct Request {
    pub context: ContextId,
    /// Where its control block lies, and the word that the guest gets back with its result.
    pub address: u64,
    pub data: u64,
    pub file: Rc<OpenFile>,
    /// The eventfd that hears of its completion.
    pub counter: Option<Rc<OpenFile>>,
    pub work: Work,
    pub call: Call,
}

pub enum Work {
    Read { buffers: Buffers, offset: u64 },
    Write { buffers: Buffers, offset: u64, integrity: Option<Integrity> },
    Sync(Integrity),
    Poll { events: u32 },
}

pub fn is_request(sleeper: TaskId) -> bool {
    sleeper.id < 0
}

impl Aio {
    pub fn new_id(&mut self) -> Pid {
        loop {
            self.last_id = self.last_id.checked_sub(1).unwrap_or(-1);
            if !self.requests.contains_key(&self.last_id) {
                return self.last_id;
            }
        }
    }

    /// What /proc calls `aio-nr`.
    pub fn events_asked(&self) -> u64 {
        self.contexts.values().map(|context| u64::from(context.events_asked)).sum()
    }
}

impl Node {
    /// Comes before a process leaves its address space. Linux waits there for the disk, so the
    /// writes that are under way take effect, though nobody hears of them.
    pub fn end_aio(&mut self, cluster: &mut Cluster, pid: Pid) {
        self.aio.contexts.retain(|&(owner, _), _| owner != pid);
        let own = self.aio.requests.extract_if(.., |_, request| request.context.0 == pid);
        for (id, request) in own.collect::<Vec<_>>().into_iter().rev() {
            cluster.waits.cancel(self.task_id(id));
            if let Err(Stop::Host(why)) = self.land_write(cluster, &request) {
                let event = Event::Unrunnable { node: self.id, description: why.into() };
                cluster.events.push_back(event);
            }
        }
    }

    fn land_write(&mut self, cluster: &mut Cluster, request: &Request) -> Outcome<()> {
        let Request { work: Work::Write { buffers, offset, .. }, file, call, .. } = request else {
            return Ok(());
        };
        // One that waits for its flush has been written already.
        if call.flush.is_some() || self.drive.fails(DiskOperation::Write, &file.path) {
            return Ok(());
        }
        file.check_alignment(*offset, buffers)?;
        let space = &self.threads[&self.processes[&request.context.0].threads[0]].space;
        let buffers = buffers.clone().usable(&space.borrow(), Protection::READ)?;
        let mut memory =
            GuestMemory { space, ledger: &mut cluster.ledger, time_ns: &mut self.time_ns };
        let bytes = buffers.gather(&mut memory, 0, u64::MAX)?;
        self.disk(cluster).write_bytes_to(file, *offset, &bytes).map(drop)
    }
}
