//! What the kernel's caller can do to a node or a link.

use elsewhen_faults::{Durability, Effect, Place, TriggerEvent};
use elsewhen_net::LinkFault;

use super::Kernel;
use crate::api::error::KernelError;
use crate::api::event::Loss;
use crate::base::id::{FaultId, INIT, NodeId, Pid};
use crate::base::stop::*;
use crate::disk::rot;
use crate::node::Node;
use crate::rootfs;
use crate::signal::SignalInfo;

fn disk_failure(stop: Stop) -> KernelError {
    KernelError::new("cannot apply a disk fault", stop)
}

impl Kernel<'_> {
    pub fn set_durability(&mut self, durability: Durability) {
        self.cluster.journal.set_durability(durability);
    }

    /// Replaces all faults on one direction of a link.
    pub fn set_link_faults(&mut self, from: NodeId, to: NodeId, faults: Vec<LinkFault>) {
        let (from, to) = (self.nodes[from].host, self.nodes[to].host);
        self.cluster.network.set_link_faults(self.now_ns, from, to, faults);
        self.settle(self.now_ns);
    }

    /// Brings a node up to the present, so that nothing is done to it in its past.
    fn present_of(&mut self, node: NodeId) -> u64 {
        let node = &mut self.nodes[node];
        node.time_ns = node.time_ns.max(self.now_ns);
        node.time_ns
    }

    /// Starts a fault that changes how a running node behaves. Others have no effect here.
    pub fn begin_fault(&mut self, node: NodeId, id: FaultId, effect: &Effect) {
        let now_ns = self.present_of(node);
        self.nodes[node].begin_fault(&mut self.cluster, id, effect.clone());
        self.settle(now_ns);
    }

    pub fn end_fault(&mut self, node: NodeId, id: FaultId) {
        let now_ns = self.present_of(node);
        self.nodes[node].end_fault(&mut self.cluster, id);
        self.settle(now_ns);
    }

    /// Stops a node and its clocks, or lets them go on. Its network stack keeps answering.
    pub fn freeze(&mut self, node: NodeId, is_frozen: bool) {
        let now_ns = self.present_of(node);
        self.nodes[node].freeze(&mut self.cluster.waits, is_frozen);
        self.settle(now_ns);
    }

    /// From this time on, guests that ask are told that faults are over.
    pub fn announce_quiet(&mut self, from_ns: u64) {
        self.nodes.iter_mut().for_each(|node| node.faults_over_ns = from_ns);
    }

    /// Asks for one [`crate::Event::Triggered`], or withdraws the request.
    pub fn watch(&mut self, node: NodeId, event: (TriggerEvent, Place), wanted: bool) {
        let watched = &mut self.nodes[node].watched;
        _ = if wanted { watched.insert(event) } else { watched.remove(&event) };
        if self.debugger.probe.is_none() && self.nodes.iter().all(|it| it.watched.is_empty()) {
            self.cpu.set_breakpoints(&Default::default());
        }
    }

    /// Sends a signal to a launched process.
    pub fn signal(&mut self, node: NodeId, pid: Pid, signal: u8) {
        let now_ns = self.present_of(node);
        let info = SignalInfo::from_process(signal.into(), libc::SI_USER, INIT, 0);
        if self.nodes[node].processes.contains_key(&pid) {
            self.nodes[node].signal_process(&mut self.cluster.waits, pid, info);
        }
        self.settle(now_ns);
    }

    /// Ends every process with no word to any peer, and takes back some of what is not durable.
    /// It takes nothing from a volume that a running node has mounted.
    pub fn cut_power(&mut self, node: NodeId) -> Result<Vec<Loss>, KernelError> {
        let now_ns = self.present_of(node);
        if !self.nodes[node].shares_host {
            self.cluster.network.power_off(now_ns, self.nodes[node].host);
        }
        self.cluster.journal.power_off(node);
        self.kill_all(node)?;
        let live = self.nodes.iter().filter(|other| other.threads.len() > 0);
        let live_devices = live.flat_map(|other| other.mounts.own_devices()).collect();
        let Node { drive, mounts, time_ns, .. } = &mut self.nodes[node];
        self.cluster.journal.cut(drive, mounts, *time_ns, &live_devices).map_err(disk_failure)
    }

    pub fn restore_power(&mut self, node: NodeId) {
        let now_ns = self.present_of(node);
        self.cluster.network.power_on(now_ns, self.nodes[node].host);
        self.cluster.journal.power_on(node);
        self.nodes[node].reboot();
    }

    /// Gives a node that is down its first files again. Volumes that `others` mount are spared.
    pub fn replace_disk(&mut self, node: NodeId, others: &[NodeId]) -> Result<(), KernelError> {
        for volume in &self.nodes[node].spec.volumes {
            let mut theirs = others.iter().flat_map(|&other| &self.nodes[other].spec.volumes);
            if !theirs.any(|other| other.source == volume.source) {
                self.cluster.volumes.roots.remove(&volume.source);
            }
        }
        let node = &mut self.nodes[node];
        node.mounts =
            rootfs::build(&mut self.cluster.images, &mut self.cluster.volumes, &node.spec)
                .map_err(disk_failure)?;
        Ok(())
    }

    /// Flips bits in files under `path` that guests wrote.
    pub fn rot(&mut self, node: NodeId, path: &str, bits: u32) -> Result<Vec<Loss>, KernelError> {
        let now_ns = self.present_of(node);
        let Node { drive, mounts, .. } = &mut self.nodes[node];
        rot::flip_bits(drive, mounts, now_ns, path, bits).map_err(disk_failure)
    }

    /// Drops from the cache the pages that failed syncs left unwritten, so that reads show the disk.
    pub fn evict_unwritten_pages(&mut self, node: NodeId) -> Result<Vec<Loss>, KernelError> {
        self.cluster.journal.evict_unwritten_pages(node).map_err(disk_failure)
    }
}
