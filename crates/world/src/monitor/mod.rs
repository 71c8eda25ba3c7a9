//! Reads what guests write and watches their threads, and turns both into evidence.

mod lines;
mod quota;
mod reports;

use std::collections::BTreeMap;

use elsewhen_faults::SinceStart;
use elsewhen_linux::{NodeId, Pid, Point, Stream, Writer};
use elsewhen_project::Role;
use lines::LineBuffer;
use quota::Quota;
use reports::ReportStream;

use crate::agenda::Agenda;
use crate::evidence::{self, Evidence};
use crate::nodes::Nodes;
use crate::properties::built_in;
use crate::properties::identity::Identity;
use crate::properties::sdk::{self, Message};
use crate::{DoubtKind, Feature, Sighting, features};

/// A process that ends of its panic does so within this time, and the exit is then the failure.
const PANIC_EXIT_NS: u64 = 1_000_000_000;
/// Another thread may yet unlock a mutex that a thread has locked twice.
const SELF_LOCK_NS: u64 = 10_000_000_000;

/// At equal times they happen in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Task {
    JudgePanics(NodeId),
    JudgeSelfLock(NodeId, Pid),
}

/// A report that other parts must know of.
pub enum Reported {
    Assertion,
    SetupComplete,
}

pub struct Monitor {
    agenda: Agenda<Task>,
    /// An entry has the number of its node.
    outputs: Vec<NodeOutput>,
    quota: Quota,
    setup_message_ns: Option<u64>,
    blocked: Vec<String>,
    logs_history: bool,
}

#[derive(Default)]
struct NodeOutput {
    lines: BTreeMap<Stream, LineBuffer>,
    reports: ReportStream,
    has_malformed_report: bool,
    /// When the node logged the first panic that has yet to be judged.
    panic_at: Option<(SinceStart, Point)>,
}

impl Monitor {
    pub fn new(node_count: usize, logs_history: bool) -> Self {
        Self {
            agenda: Agenda::default(),
            outputs: (0..node_count).map(|_| NodeOutput::default()).collect(),
            quota: Quota::default(),
            setup_message_ns: None,
            blocked: Vec::new(),
            logs_history,
        }
    }

    /// When a guest first sent the SDK's `setup_complete`.
    pub fn setup_message_ns(&self) -> Option<u64> {
        self.setup_message_ns
    }

    /// See [`crate::Outcome::blocked`].
    pub fn blocked(&self) -> &[String] {
        &self.blocked
    }

    pub fn has_logged(&self) -> bool {
        self.quota.has_logged()
    }

    pub fn logs_history(&self) -> bool {
        self.logs_history
    }

    pub fn next_due(&self) -> Option<u64> {
        self.agenda.next_due()
    }

    pub fn take_due(&mut self) -> Task {
        self.agenda.take_next()
    }

    /// Counts a write against the quota, and says whether it may still be read.
    pub fn admit(&mut self, bytes: &[u8], nodes: &mut Nodes, evidence: &mut Evidence) -> bool {
        let properties = evidence.guest_property_count();
        if let Some(limit) = self.quota.count_write(bytes, properties, nodes.now_ns()) {
            evidence.meet_limit(nodes, &limit);
        }
        !evidence.is_cut_short()
    }

    /// Gives the lines that this write completes.
    pub fn split_lines(&mut self, node: NodeId, stream: Stream, bytes: &[u8]) -> Vec<String> {
        self.outputs[node.0].lines.entry(stream).or_default().add(bytes)
    }

    /// Gives the lines that the node's processes have left open.
    pub fn take_open_lines(&mut self, node: NodeId) -> Vec<(Stream, String)> {
        let lines = &mut self.outputs[node.0].lines;
        let rest = |stream| Some((stream, lines.remove(&stream)?.rest()?));
        [Stream::Output, Stream::Error, Stream::Captured].into_iter().filter_map(rest).collect()
    }

    /// Gives the messages that this write to `sdk.jsonl` completes.
    pub fn split_reports(&mut self, node: NodeId, writer: Writer, bytes: &[u8]) -> Vec<Vec<u8>> {
        self.outputs[node.0].reports.add(writer, bytes)
    }

    pub fn take_open_reports(&mut self, node: NodeId) -> Vec<Vec<u8>> {
        self.outputs[node.0].reports.take_rest()
    }

    /// Half a line of a history is no operation, because its writer was killed.
    pub fn node_stopped(&mut self, node: NodeId) {
        self.outputs[node.0].lines.remove(&Stream::History);
    }

    pub fn read_line(
        &mut self,
        (node, stream): (NodeId, Stream),
        text: String,
        nodes: &mut Nodes,
        evidence: &mut Evidence,
    ) {
        let now_ns = nodes.now_ns();
        if stream != Stream::Captured {
            let transcript = evidence.transcript_mut(node);
            transcript.read(&text, stream == Stream::Error, now_ns);
            let panic_at = &mut self.outputs[node.0].panic_at;
            if panic_at.is_none() && transcript.has_fatal() {
                *panic_at = Some((SinceStart(now_ns), nodes.kernel().point()));
                self.agenda.add(nodes.after_ns(PANIC_EXIT_NS), Task::JudgePanics(node));
            }
        }
        if let Some(allowed) = self.quota.count_logged(text.len(), now_ns)
            && nodes.project().harness.is_some()
        {
            let description = format!("the services have logged over {allowed} bytes");
            evidence.fail(nodes, node, built_in::LOG_SIZE, description, Identity::default());
        }
        evidence.hit(nodes, node, || Feature::Line(features::line_kind(&text)));
        nodes.log(node, text);
    }

    /// `is_whole` is false for what a writer had yet to finish when it was stopped.
    pub fn read_report(
        &mut self,
        node: NodeId,
        message: &[u8],
        is_whole: bool,
        nodes: &mut Nodes,
        evidence: &mut Evidence,
    ) -> Option<Reported> {
        let (message, name) = (String::from_utf8_lossy(message), nodes.name(node));
        let message = message.trim_end_matches('\0');
        if !is_whole && !message.ends_with('\n') && !sdk::is_surely_false(message) {
            return None;
        }
        match sdk::parse(message) {
            Ok(Message::Assertion(assertion)) => {
                evidence.observe(nodes, node, assertion, None);
                return Some(Reported::Assertion);
            }
            Ok(Message::SetupComplete) => {
                self.setup_message_ns.get_or_insert(nodes.now_ns());
                return Some(Reported::SetupComplete);
            }
            Ok(Message::Guidance(feature)) => evidence.hit(nodes, node, || feature),
            Ok(Message::Other) => {}
            Err(cause) if sdk::may_be_assertion(message) => {
                let text = format!(
                    "{name} wrote an assertion that cannot be read, so it may have been false: {cause}. Mend this line: {:.200}",
                    message.trim()
                );
                evidence.doubt(DoubtKind::UnreadableAssertion, text);
            }
            Err(cause) => {
                if !std::mem::replace(&mut self.outputs[node.0].has_malformed_report, true) {
                    evidence.warn(format!(
                        "{name}: a line of sdk.jsonl is ignored, as any more like it will be: {cause}"
                    ));
                }
            }
        }
        None
    }

    /// Fails the node for each panic that no exit has explained. A test that has reported nothing
    /// is judged by its exit alone.
    pub fn judge_panics(
        &mut self,
        node: NodeId,
        has_reported: bool,
        nodes: &mut Nodes,
        evidence: &mut Evidence,
    ) {
        let Some((time_ns, at)) = self.outputs[node.0].panic_at.take() else { return };
        self.agenda.cancel(Task::JudgePanics(node));
        let traces = evidence.transcript_mut(node).take_fatal();
        let is_judged_by_exit = evidence.transcript(node).has_runner
            || nodes.service(node).declared_role == Some(Role::Test) && !has_reported;
        for trace in traces.iter().filter(|it| it.is_sanitizers() || !is_judged_by_exit) {
            let description = format!("{} logged: {}", nodes.name(node), trace.headline);
            let sighting =
                Sighting { time_ns, ..evidence::sighting(nodes, node, description.into()) };
            let identity = trace.identify(nodes.replica_name(node));
            evidence.record_false(nodes, node, built_in::PANICS, (sighting, at), identity);
        }
    }

    /// Says whether the thread is deadlocked for good. `has_lasted` marks the second look at one
    /// that waits for its own lock.
    pub fn judge_deadlock(
        &mut self,
        (node, tid): (NodeId, Pid),
        has_lasted: bool,
        nodes: &mut Nodes,
        evidence: &mut Evidence,
    ) -> bool {
        let Some(deadlock) = nodes.kernel().deadlock_of(node, tid) else { return false };
        if deadlock.is_self_lock && !has_lasted {
            self.agenda.cancel(Task::JudgeSelfLock(node, tid));
            self.agenda.add(nodes.after_ns(SELF_LOCK_NS), Task::JudgeSelfLock(node, tid));
            return false;
        }
        let identity =
            Identity::new(nodes.replica_name(node)).with_call_path(Some(deadlock.call_path));
        evidence.fail(nodes, node, built_in::DEADLOCKS, deadlock.description, identity);
        true
    }

    pub fn record_blocked_threads(&mut self, node: NodeId, nodes: &Nodes) {
        // A process that only sleeps holds nothing up.
        let threads = nodes.kernel().blocked_threads(node).into_iter();
        let threads = threads.filter(|it| !it.ends_with("for a signal"));
        self.blocked.extend(threads.map(|line| format!("{}: {line}", nodes.name(node))));
    }
}
