//! Runs healthchecks on Docker's schedule: one at a time, an interval after the last one ended.

use std::collections::BTreeMap;

use elsewhen_linux::{Ending, KernelError, NodeId, Streams};

use super::{Driver, Reply, Request};
use crate::agenda::Agenda;
use crate::evidence::Evidence;
use crate::nodes::{self, Nodes, ProcessId};
use crate::status::Status;
use crate::supervisor::Container;

/// At equal times they happen in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Task {
    TimeOut(NodeId),
    Start(NodeId),
}

#[derive(Default)]
pub struct HealthChecks {
    agenda: Agenda<Task>,
    running: BTreeMap<NodeId, ProcessId>,
}

impl HealthChecks {
    /// Schedules the service's next check, if it has a healthcheck.
    pub fn schedule(&mut self, node: NodeId, container: &Container, now_ns: u64) {
        if let Some(interval_ns) = container.check_interval_ns(now_ns) {
            self.agenda.add(now_ns.saturating_add(interval_ns), Task::Start(node));
        }
    }

    /// Brings the next check forward, unless one is under way.
    pub fn check_now(
        &mut self,
        node: NodeId,
        nodes: &mut Nodes,
        status: Status,
        evidence: &mut Evidence,
    ) -> Reply {
        if !status.container(node).is_running() || self.running.contains_key(&node) {
            return Ok(None);
        }
        self.agenda.cancel(Task::Start(node));
        self.start(node, nodes, status, evidence)
    }

    fn start(
        &mut self,
        node: NodeId,
        nodes: &mut Nodes,
        status: Status,
        evidence: &mut Evidence,
    ) -> Reply {
        let check = nodes.service(node).healthcheck.as_ref();
        let check = check.expect("only a healthcheck schedules checks");
        // Hours of healthchecks would cost far more than all else in a system that is idle.
        if status.is_paused(node) || status.phases().is_settling() {
            self.schedule(node, status.container(node), nodes.now_ns());
            return Ok(None);
        }
        match nodes.launch(node, &nodes::command(check.argv.clone()), Streams::Discarded) {
            Ok(process) => {
                self.running.insert(node, process);
                self.agenda.add(nodes.after_ns(check.timeout_ns), Task::TimeOut(node));
                Ok(None)
            }
            Err(KernelError::Refused(cause)) => {
                evidence.warn(format!("the healthcheck of {}: {cause}", nodes.name(node)));
                Ok(Some(Request::CountCheck { node, has_passed: false }))
            }
            Err(error) => Err(error.into()),
        }
    }

    fn forget(&mut self, node: NodeId) {
        self.running.remove(&node);
        self.agenda.cancel(Task::Start(node));
        self.agenda.cancel(Task::TimeOut(node));
    }
}

impl Driver for HealthChecks {
    fn next_due(&self) -> Option<u64> {
        self.agenda.next_due()
    }

    fn run_due(&mut self, nodes: &mut Nodes, status: Status, evidence: &mut Evidence) -> Reply {
        match self.agenda.take_next() {
            Task::Start(node) => self.start(node, nodes, status, evidence),
            Task::TimeOut(node) => {
                if let Some(&process) = self.running.get(&node) {
                    nodes.kill(process);
                }
                Ok(None)
            }
        }
    }

    fn owns(&self, process: ProcessId) -> bool {
        self.running.get(&process.node) == Some(&process)
    }

    fn process_ended(
        &mut self,
        ProcessId { node, .. }: ProcessId,
        ending: Ending,
        _: &mut Nodes,
        _: Status,
        _: &mut Evidence,
    ) -> Reply {
        self.forget(node);
        Ok(Some(Request::CountCheck { node, has_passed: ending == Ending::Exited(0) }))
    }

    fn node_stopped(&mut self, node: NodeId) {
        self.forget(node);
    }
}
