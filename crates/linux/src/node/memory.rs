//! A node's memory: how much is in use, and what a limit does.
//!
//! Which pages the host has made resident must not reach a guest. So a fault counts private writable
//! mappings, touched or not, like Linux's strict overcommit. The node's own limit counts the pages
//! that hold data. A failure must be real, so where pages may be shared it counts too few.

use std::collections::BTreeMap;

use super::Node;
use crate::api::event::Event;
use crate::api::refusal;
use crate::api::refusal::{Refusal, RefusalKind};
use crate::base::id::Pid;
use crate::base::identity::{FREE_MEMORY_BYTES, MEMORY_BYTES};
use crate::base::stop::*;
use crate::cluster::Cluster;
use crate::memory::space::AddressSpace;
use crate::process::footprint::{Footprint, Origin};
use crate::process::thread::Thread;
use crate::signal::SignalInfo;

const HIGH_PERCENT: u64 = 95;
/// What a machine uses before any process starts.
const SYSTEM_BYTES: u64 = MEMORY_BYTES - FREE_MEMORY_BYTES;
/// Of private writable mappings, half of which is the usual stack.
const SMALL_PROCESS_BYTES: u64 = 16 << 20;

impl Node {
    /// A thread of each address space, with that space's charge.
    fn memory_users(&self) -> impl Iterator<Item = (&Thread, u64)> {
        let by_space: BTreeMap<_, _> =
            self.threads.values().rev().map(|thread| (thread.space.borrow().id, thread)).collect();
        by_space.into_values().map(|thread| (thread, thread.space.borrow().charged_bytes()))
    }

    pub fn memory_in_use(&self) -> u64 {
        self.memory_users().map(|(thread, _)| thread.space.borrow().committed_bytes()).sum()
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
        self.activity.memory_kills += 1;
        let name = self.threads[&self.processes[&pid].threads[0]].display_name();
        let description = format!("{name} (process {pid}) was killed for lack of memory");
        cluster.events.push_back(Event::OutOfMemory { node: self.id, pid, description, by_fault });
        self.signal_process(&mut cluster.waits, pid, SignalInfo::from_kernel(libc::SIGKILL));
    }

    pub fn memory_bytes(&self) -> u64 {
        self.spec.limits.memory_bytes.unwrap_or(MEMORY_BYTES)
    }

    /// A machine has room for its container's limit.
    pub fn machine_bytes(&self) -> u64 {
        MEMORY_BYTES.max(self.spec.limits.memory_bytes.unwrap_or(0).saturating_add(SYSTEM_BYTES))
    }

    pub fn free_bytes(&self) -> u64 {
        (self.machine_bytes() - SYSTEM_BYTES).saturating_sub(self.held_bytes())
    }

    /// Notes how much a new process may share with the thread that made it.
    pub fn inherit_memory(&mut self, parent: Pid, child: Pid) -> Outcome<()> {
        let (parent, id) = (&self.threads[&parent], self.threads[&child].space.borrow().id);
        let space = parent.space.borrow();
        let mut origin = self.processes[&parent.pid].footprint.origin_of(&space);
        if id != space.id {
            // Only a limit is worth the time that an exact count takes.
            let inherited_bytes = match self.spec.limits.memory_bytes {
                Some(_) => space.memory.filled_bytes()?,
                None => space.charged_bytes(),
            };
            origin = Origin { space: id, inherited_bytes, ..origin };
        }
        drop(space);
        self.process_mut(child).footprint.forked = Some(origin);
        Ok(())
    }

    fn update_footprint(
        &mut self,
        pid: Pid,
        update: impl FnOnce(&mut Footprint, &AddressSpace, u64) -> Outcome<()>,
    ) -> Outcome<()> {
        let process = self.processes.get_mut(&pid).ok_or(ESRCH)?;
        let Some(tid) = process.threads.first() else { return Ok(()) };
        update(&mut process.footprint, &self.threads[tid].space.borrow(), process.processor_ns)
    }

    /// Brings the footprint of a process up to date, as far as that is due.
    pub fn measure(&mut self, pid: Pid) -> Outcome<()> {
        let now_ns = self.time_ns;
        self.update_footprint(pid, |it, space, processor_ns| {
            it.refresh(space, processor_ns, now_ns)
        })
    }

    pub fn measure_all(&mut self) -> Outcome<()> {
        for pid in self.processes.keys().copied().collect::<Vec<_>>() {
            self.measure(pid)?;
        }
        self.activity.peak_bytes = self.activity.peak_bytes.max(self.held_bytes());
        Ok(())
    }

    /// Gives a parent the peak of its child. Most processes are small and brief, and get no count.
    pub(super) fn measure_at_exit(&mut self, pid: Pid) {
        if self.processes[&pid].launched {
            return;
        }
        // The process must end in any case, and trouble on the host shows at the next mapping.
        let _ = self.update_footprint(pid, |footprint, space, processor_ns| {
            footprint.peak_bytes = footprint.peak_bytes.max(space.code_bytes());
            match space.charged_bytes() > SMALL_PROCESS_BYTES {
                true => footprint.count(space, processor_ns),
                false => Ok(()),
            }
        });
    }

    /// Each address space, with what the last count found.
    fn holders(&self) -> Vec<Holder> {
        let holder = |(thread, charged_bytes): (&Thread, u64)| {
            let footprint = &self.processes[&thread.pid].footprint;
            let origin = footprint.origin_of(&thread.space.borrow());
            Holder { pid: thread.pid, origin, charged_bytes, bytes: footprint.anonymous_bytes }
        };
        self.memory_users().map(holder).collect()
    }

    /// The anonymous memory of all its processes, as of their last counts.
    pub fn held_bytes(&self) -> u64 {
        total(&self.holders(), |holder| holder.bytes)
    }

    /// How much the killer would like a process that holds `bytes`, in thousandths of the limit.
    /// It spares one that has none.
    pub fn badness(&self, pid: Pid, bytes: u64) -> Option<i64> {
        let adjustment = self.processes[&pid].settings.oom_score_adjustment;
        let share = bytes / (self.memory_bytes() / 1000).max(1);
        (adjustment > -1000).then(|| share as i64 + i64::from(adjustment))
    }

    /// Reports a node that is close to its limit, and kills processes until it is within it.
    pub fn weigh_processes(&mut self, cluster: &mut Cluster) -> Outcome<()> {
        self.unweighed_bytes = 0;
        let (limit_bytes, has_limit) =
            (self.memory_bytes(), self.spec.limits.memory_bytes.is_some());
        let high_bytes = limit_bytes / 100 * HIGH_PERCENT;
        let mut holders = self.holders();
        if total(&holders, |holder| holder.charged_bytes) <= high_bytes {
            return Ok(());
        }
        for holder in &mut holders {
            self.update_footprint(holder.pid, Footprint::count)?;
            holder.bytes = self.processes[&holder.pid].footprint.anonymous_bytes;
        }
        let held_bytes = total(&holders, |holder| holder.bytes);
        self.activity.peak_bytes = self.activity.peak_bytes.max(held_bytes.min(limit_bytes));
        if has_limit && held_bytes > high_bytes {
            let description = self.describe_use(&holders, held_bytes);
            cluster.events.push_back(Event::MemoryHigh { node: self.id, description });
        }
        // If every process asks to be spared, the host must still be.
        holders.sort_by_key(|holder| (self.badness(holder.pid, holder.bytes), holder.bytes));
        while total(&holders, |holder| holder.bytes) > limit_bytes
            && let Some(Holder { pid, .. }) = holders.pop()
        {
            if !has_limit {
                let (what, kind, time_ns) =
                    (refusal::MEMORY.into(), RefusalKind::Resource, self.time_ns);
                cluster.refusals.add(Refusal { what, kind, node: self.id, pid, time_ns });
            }
            self.kill_for_memory(cluster, pid, false);
        }
        Ok(())
    }

    fn describe_use(&self, holders: &[Holder], held_bytes: u64) -> String {
        let largest = holders.iter().max_by_key(|holder| holder.bytes).expect("one holds memory");
        let name = self.threads[&self.processes[&largest.pid].threads[0]].display_name();
        let [own, all, limit] = [largest.bytes, held_bytes, self.memory_bytes()].map(|it| it >> 20);
        match holders.len() {
            1 => format!("{name} holds {own} MiB, and the limit is {limit} MiB"),
            count => format!(
                "{name} holds {own} MiB, all {count} processes hold {all} MiB, and the limit is {limit} MiB"
            ),
        }
    }
}

/// An address space, and a process that uses it.
struct Holder {
    pid: Pid,
    origin: Origin,
    charged_bytes: u64,
    bytes: u64,
}

/// No more than Linux would need. What a process holds beyond its inheritance is its own work, so no
/// page counts twice. A family needs no less than its largest member, whose ancestors may be gone.
fn total(holders: &[Holder], bytes: fn(&Holder) -> u64) -> u64 {
    let mut families = BTreeMap::<u64, (u64, u64)>::new();
    for holder in holders {
        let (own, largest) = families.entry(holder.origin.family).or_default();
        *own += bytes(holder).saturating_sub(holder.origin.inherited_bytes);
        *largest = bytes(holder).max(*largest);
    }
    families.into_values().map(|(own, largest)| own.max(largest)).sum()
}
