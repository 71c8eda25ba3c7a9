//! Tells an endless loop from a long computation, for threads that make no system call.
//!
//! A computation keeps reaching new states. A loop that goes nowhere shows the same few registers
//! and locals whenever it is sampled.

use super::Node;
use crate::api::event::Event;
use crate::base::clock::SECOND_NS;
use crate::cluster::Cluster;

/// After this long with no system call, a thread counts as computing.
const COMPUTING_NS: u64 = 2 * SECOND_NS;
const LOOP_SECONDS_MAX: u64 = 30;
/// A fast processor does this much in about half a minute.
const COMPUTATION_SECONDS_MAX: u64 = 300;

impl Node {
    pub fn is_computing(&self) -> bool {
        self.threads.values().any(|thread| thread.computed_ns() > COMPUTING_NS)
    }

    pub(super) fn report_spinning(&mut self, cluster: &mut Cluster) {
        let computing = self.threads.iter().filter(|(_, it)| it.computed_ns() > COMPUTING_NS);
        let computing: Vec<_> = computing.map(|(&tid, _)| tid).collect();
        computing.iter().for_each(|&tid| self.thread_mut(tid).sample());
        let computing = computing.iter().map(|tid| &self.threads[tid]);
        // A thread may rightly spin until another has done its work, or until a fault lets it.
        let may_wait =
            computing.clone().any(|it| it.samples.show_progress()) || self.queue.holds_by_fault();
        let seconds = if may_wait { COMPUTATION_SECONDS_MAX } else { LOOP_SECONDS_MAX };
        if let Some(thread) =
            computing.into_iter().find(|it| it.computed_ns() > seconds * SECOND_NS)
        {
            let (name, rip) = (thread.display_name(), thread.context.rip);
            let description =
                format!("{name} has run for {seconds} s with no system call, and is at {rip:#x}");
            cluster.events.push_back(Event::Spinning {
                node: self.id,
                description,
                is_stuck: !may_wait,
            });
        }
    }
}
