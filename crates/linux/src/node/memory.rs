//! A node's memory under a limit. Which pages the host has made resident must not reach a guest.
//! So a fault counts private writable mappings, touched or not, like Linux's strict overcommit.
//! The node's own limit counts the pages of one process that hold data, and so never too many.

use std::collections::BTreeMap;

use super::Node;
use crate::api::event::Event;
use crate::api::refusal;
use crate::api::refusal::{Refusal, RefusalKind};
use crate::base::id::Pid;
use crate::base::identity::MEMORY_BYTES;
use crate::base::stop::*;
use crate::cluster::Cluster;
use crate::process::thread::Thread;
use crate::signal::SignalInfo;

const HIGH_PERCENT: u64 = 95;

impl Node {
    /// A thread of each address space, with that space's charge.
    fn memory_users(&self) -> impl Iterator<Item = (&Thread, u64)> {
        let by_space: BTreeMap<_, _> =
            self.threads.values().rev().map(|thread| (thread.space.borrow().id, thread)).collect();
        by_space.into_values().map(|thread| (thread, thread.space.borrow().charged_bytes()))
    }

    pub fn memory_in_use(&self) -> u64 {
        self.memory_users().map(|(_, bytes)| bytes).sum()
    }

    /// Refuses more memory, or grants it and kills the largest process, if a limit says so.
    pub fn claim_memory(&mut self, cluster: &mut Cluster, wanted: u64) -> Outcome<()> {
        if self.memory_limits().next().is_none() {
            return Ok(());
        }
        let total = self.memory_in_use().saturating_add(wanted);
        let exceeds = |kills| self.memory_limits().any(|limit| total > limit.0 && limit.1 == kills);
        require(wanted == 0 || !exceeds(false), ENOMEM)?;
        if exceeds(true)
            && let Some((thread, _)) = self.memory_users().max_by_key(|&(_, bytes)| bytes)
        {
            self.kill_for_memory(cluster, thread.pid, true);
        }
        Ok(())
    }

    fn kill_for_memory(&mut self, cluster: &mut Cluster, pid: Pid, by_fault: bool) {
        let name = self.threads[&self.processes[&pid].threads[0]].display_name();
        let description = format!("{name} (process {pid}) was killed for lack of memory");
        cluster.events.push_back(Event::OutOfMemory { node: self.id, pid, description, by_fault });
        self.signal_process(&mut cluster.waits, pid, SignalInfo::from_kernel(libc::SIGKILL));
    }

    pub fn memory_bytes(&self) -> u64 {
        self.spec.limits.memory_bytes.unwrap_or(MEMORY_BYTES)
    }

    /// Reports each process that is close to the node's limit, and kills those beyond it.
    pub fn weigh_processes(&mut self, cluster: &mut Cluster) -> Outcome<()> {
        let limit_bytes = self.memory_bytes();
        self.unweighed_bytes = 0;
        let (high_bytes, mut doomed) = (limit_bytes / 100 * HIGH_PERCENT, Vec::new());
        for (thread, _) in self.memory_users().filter(|&(_, charged)| charged > high_bytes) {
            let bytes = thread.space.borrow().memory.filled_bytes()?;
            if bytes > high_bytes && self.spec.limits.memory_bytes.is_some() {
                let (name, [used, limit]) =
                    (thread.display_name(), [bytes >> 20, limit_bytes >> 20]);
                let description = format!("{name} holds {used} MiB, and the limit is {limit} MiB");
                cluster.events.push_back(Event::MemoryHigh { node: self.id, description });
            }
            doomed.extend((bytes > limit_bytes).then_some(thread.pid));
        }
        if let (Some(&pid), None) = (doomed.first(), self.spec.limits.memory_bytes) {
            let (what, kind) = (refusal::MEMORY.into(), RefusalKind::Resource);
            cluster.refusals.add(Refusal { what, kind, node: self.id, pid, time_ns: self.time_ns });
        }
        doomed.into_iter().for_each(|pid| self.kill_for_memory(cluster, pid, false));
        Ok(())
    }
}
