//! What a debugger needs of the kernel.

use elsewhen_cpu::Addressing;
use elsewhen_postmortem::Process;

use super::Kernel;
use crate::base::id::{NodeId, Pid};
use crate::file::terminal::console::Screen;
use crate::inspect::files::Browser;
use crate::inspect::notes::Notes;
use crate::inspect::probe::Probe;
use crate::inspect::processes::{ProcessEntry, ProcessState};
use crate::inspect::scan::{Hit, Scan};
use crate::inspect::trace::Tracer;

impl<'host> Kernel<'host> {
    /// From here on, a crash comes with its stack.
    pub fn keep_stacks(&mut self) {
        self.debugger.keeps_stacks = true;
    }

    /// The first call for a node starts its notes.
    pub fn notes(&mut self, node: NodeId) -> &mut Notes {
        self.debugger.notes.entry(node).or_default()
    }

    pub fn set_tracer(&mut self, tracer: Tracer) {
        self.debugger.tracer = Some(tracer);
        self.cluster.ledger.copies = Some(Vec::new());
    }

    /// `tap` is given each IP packet that arrives, with the time and the node.
    pub fn set_tap(&mut self, mut tap: impl FnMut(u64, NodeId, &[u8]) + 'static) {
        let hosts: Vec<_> = self.nodes.iter().map(|node| node.host).collect();
        self.cluster.network.tap = Some(Box::new(move |time_ns, host, packet| {
            let node = hosts.iter().position(|&it| it == host).expect("each host is a node");
            tap(time_ns, NodeId(node), packet);
        }));
    }

    /// If the scan goes forward, its hit ends [`Kernel::run`] with an error.
    pub fn start_scan(&mut self, scan: Scan) {
        self.cpu.set_breakpoints(&scan.breakpoints);
        if !scan.read_watches.is_empty() {
            self.cpu.set_addressing(Addressing::Observed);
        }
        self.debugger.probe = Some(Box::new(Probe::new(scan)));
    }

    pub fn hit(&self) -> Option<Hit> {
        self.debugger.probe.as_ref()?.hit
    }

    pub fn browse(&mut self, node: NodeId) -> Browser<'_, 'host> {
        Browser { images: &mut self.cluster.images, mounts: &self.nodes[node].mounts }
    }

    pub fn processes(&self, node: NodeId) -> Vec<ProcessEntry> {
        self.nodes[node].list_processes()
    }

    /// # Panics
    /// Unless the process lives. So do the next two.
    pub fn process_state(&self, node: NodeId, pid: Pid) -> ProcessState {
        self.nodes[node].process_state(pid)
    }

    pub fn read_memory(&self, node: NodeId, pid: Pid, address: u64, len: u64) -> Vec<u8> {
        self.nodes[node].read_memory(pid, address, len)
    }

    pub fn postmortem(&self, node: NodeId, tid: Pid) -> Process<'_> {
        self.nodes[node].postmortem(tid)
    }

    /// Types on the terminal of [`crate::Streams::Terminal`], and takes what it shows. Keys that do
    /// not fit stay in `keys`.
    pub fn use_console(&mut self, keys: &mut Vec<u8>, window: [u16; 2]) -> Screen {
        let console = self.debugger.console.clone().expect("a program was launched on it");
        let screen = console.attend(&mut self.cluster.waits, keys, window);
        self.settle(self.now_ns);
        screen
    }
}
