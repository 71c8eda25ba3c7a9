//! What an explanation needs of the kernel.

use elsewhen_cpu::Addressing;
use elsewhen_postmortem::Frame;

use super::Kernel;
use crate::api::record::{Record, StackId, ThreadSketch};
use crate::base::id::NodeId;
use crate::inspect::blocked;
use crate::recorder::{Recorder, actor};

impl Kernel<'_> {
    /// From here on, records calls and held threads.
    pub fn start_recording(&mut self) {
        self.recorder();
    }

    /// From here on, also records every preemption with its races. That makes the machine slow for good.
    pub fn record_races(&mut self) {
        self.cpu.set_addressing(Addressing::Observed);
        self.recorder().watch_accesses();
    }

    /// All that was recorded since the last call.
    pub fn take_record(&mut self) -> Record {
        self.recorder().take()
    }

    pub fn sketch_threads(&mut self, node: NodeId) -> Vec<ThreadSketch> {
        self.start_recording();
        let (node, recorder) =
            (&self.nodes[node], self.debugger.recorder.as_mut().expect("it has started"));
        let sketches = node.threads.iter().map(|(&tid, thread)| ThreadSketch {
            actor: actor(node, tid),
            state: blocked::state(&self.cluster, node, tid).unwrap_or("can run".into()),
            stack: recorder.stacks.of_thread(thread),
        });
        sketches.collect()
    }

    pub fn name_stacks(&mut self, ids: &[StackId]) -> Vec<Vec<Frame>> {
        self.recorder().stacks.name(ids)
    }

    /// For each edge, the code to which it leads, with the calls that are inlined there.
    pub fn name_edges(&mut self, edges: &[u64]) -> Vec<Vec<Frame>> {
        let stacks = &mut self.recorder().stacks;
        let ids = Vec::from_iter(edges.iter().map(|&edge| stacks.of_edge(edge)));
        stacks.name(&ids)
    }

    fn recorder(&mut self) -> &mut Recorder {
        let hosts = || self.nodes.iter().map(|node| node.host).collect();
        self.debugger.recorder.get_or_insert_with(|| Recorder::new(hosts()).into())
    }
}
