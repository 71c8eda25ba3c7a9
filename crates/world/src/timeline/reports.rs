//! Turns what guests report, log and do into sightings of properties.

use elsewhen_linux::{NodeId, Pid, Point};
use elsewhen_project::{Ready, Role};
use serde::Deserialize;
use serde_json::Value;

use super::{Action, Simulation, composer};
use crate::properties::built_in;
use crate::properties::identity::Identity;
use crate::properties::sdk::{self, Assertion, Message};
use crate::properties::store::Recorded;
use crate::{DoubtKind, Feature, PropertyKind, Sighting, features};

const LOG_BYTES_PER_HOUR_MAX: u64 = 200_000_000;
const HOUR_NS: u64 = 3_600_000_000_000;
/// A process that ends of its panic does so within this time, and the exit is then the failure.
const PANIC_EXIT_NS: u64 = 1_000_000_000;
/// Another thread may yet unlock a mutex that a thread has locked twice.
const SELF_LOCK_NS: u64 = 10_000_000_000;
const NOTE_CHARACTERS_MAX: usize = 2_000;

impl Simulation<'_> {
    /// Those that are known before any guest runs.
    pub(super) fn declare_properties(&mut self) {
        let harness = &self.project.harness;
        let has_limit = self.project.services.iter().any(|it| it.memory_bytes.is_some());
        for name in built_in::WATCHED {
            match name {
                built_in::MEMORY if harness.is_none() && !has_limit => {}
                built_in::LOG_SIZE if harness.is_none() => {}
                _ => self.declare_built_in(name),
            }
        }
        self.declare_recovery();
        self.declare_checks();
        for (template, commands) in harness.iter().flat_map(|it| &it.templates) {
            for command in commands {
                self.properties
                    .declare(composer::property_of(template, command), PropertyKind::Always);
            }
        }
        self.output.own_properties = self.properties.observations.len();
        for (message, kind) in harness.iter().flat_map(|it| &it.assertions) {
            if let Ok(kind) = PropertyKind::deserialize(Value::from(&**kind)) {
                self.properties.declare(message.clone(), kind);
            }
        }
    }

    pub(super) fn declare_built_in(&mut self, name: &str) {
        self.properties.declare(name.into(), PropertyKind::AlwaysOrUnreachable);
    }

    /// Notes that this timeline has checked a built-in property.
    pub(super) fn hold_built_in(&mut self, name: &str) {
        let sighting = self.sighting(NodeId(0), Value::Null);
        self.properties.record_true(name, || sighting);
    }

    pub(super) fn has_held(&self, name: &str) -> bool {
        self.properties.observations.get(name).is_some_and(|seen| seen.first_true.is_some())
    }

    /// Breaks a built-in property. Says whether the failure is new to this timeline.
    pub(super) fn fail(
        &mut self,
        node: NodeId,
        name: &str,
        description: String,
        identity: Identity,
    ) -> bool {
        self.declare_built_in(name);
        let sighting = self.sighting(node, description.into());
        self.record_false(node, name, (sighting, self.kernel.point()), identity)
    }

    /// Without an `identity`, its details tell one failure from another.
    pub(super) fn observe(
        &mut self,
        node: NodeId,
        assertion: Assertion,
        identity: Option<Identity>,
    ) {
        let Assertion { name, kind, holds, details, location } = assertion;
        let name = self.properties.declare(name, kind);
        let Some(holds) = holds else { return };
        self.hit(node, || Feature::Assertion(features::name(&name) ^ u64::from(holds)));
        let sighting = Sighting { location, ..self.sighting(node, details) };
        match kind {
            _ if holds => self.properties.record_true(&name, || sighting),
            PropertyKind::Sometimes => {
                _ = self.properties.record_false(&name, &sighting, self.kernel.point())
            }
            _ => {
                let identity = identity.unwrap_or_else(|| {
                    Identity::of_assertion(&sighting.details, sighting.location.as_deref())
                });
                self.record_false(node, &name, (sighting, self.kernel.point()), identity);
            }
        }
    }

    fn sighting(&self, node: NodeId, details: Value) -> Sighting {
        Sighting {
            time_ns: self.kernel.now_ns(),
            node: self.name_of(node).into(),
            details,
            ..Sighting::default()
        }
    }

    fn record_false(
        &mut self,
        node: NodeId,
        name: &str,
        (sighting, at): (Sighting, Point),
        identity: Identity,
    ) -> bool {
        let details = match &sighting.details {
            Value::Null => String::new(),
            Value::String(text) => format!(": {text:.NOTE_CHARACTERS_MAX$}"),
            other => format!(": {:.NOTE_CHARACTERS_MAX$}", other.to_string()),
        };
        if self.blames_refusal(node, &details, None) {
            return false;
        }
        let Identity { signature, family, call_path } = identity;
        let (signature, family) = (Some(signature).filter(|it| !it.is_empty()), Some(family));
        let sighting = Sighting {
            signature,
            family,
            call_path: call_path.map(|hash| format!("{hash:016x}")),
            ..sighting
        };
        let recorded = self.properties.record_false(name, &sighting, at);
        match recorded {
            Recorded::NewFailure => {
                self.hit(node, || Feature::Assertion(features::name(name)));
                self.note(format!("property failed on {}: {name}{details}", sighting.node));
                self.script.is_over = true;
            }
            Recorded::KnownFailure => {
                self.note(format!("a known failure on {}: {name}{details}", sighting.node))
            }
            Recorded::NothingNew => {}
        }
        recorded == Recorded::NewFailure
    }

    pub(super) fn count_logged(&mut self, node: NodeId, bytes: usize) {
        let allowed = (1 + self.kernel.now_ns() / HOUR_NS) * LOG_BYTES_PER_HOUR_MAX;
        let was_within = self.logged_bytes <= allowed;
        self.logged_bytes += bytes as u64 + 1;
        if was_within && self.logged_bytes > allowed && self.project.harness.is_some() {
            let description = format!("the services have logged over {allowed} bytes");
            self.fail(node, built_in::LOG_SIZE, description, Identity::default());
        }
    }

    /// `is_whole` is false for what a writer had yet to finish when it was stopped.
    pub(super) fn take_report(&mut self, node: NodeId, message: &[u8], is_whole: bool) {
        let (message, name) = (String::from_utf8_lossy(message), self.name_of(node));
        let message = message.trim_end_matches('\0');
        if !is_whole && !message.ends_with('\n') && !sdk::is_surely_false(message) {
            return;
        }
        match sdk::parse(message) {
            Ok(Message::Assertion(assertion)) => {
                self.containers[node.0].has_reported = true;
                self.observe(node, assertion, None);
            }
            Ok(Message::Guidance(feature)) => self.hit(node, || feature),
            Ok(Message::SetupComplete) => {
                self.setup_message_ns.get_or_insert(self.kernel.now_ns());
                if self.project.ready == Ready::Message {
                    self.become_ready();
                }
            }
            Ok(Message::Other) => {}
            Err(cause) if sdk::may_be_assertion(message) => {
                let text = format!(
                    "{name} wrote an assertion that cannot be read, so it may have been false: {cause}. Mend this line: {:.200}",
                    message.trim()
                );
                self.doubt(DoubtKind::UnreadableAssertion, text);
            }
            Err(cause) => {
                let text = format!(
                    "{name}: a line of sdk.jsonl is ignored, as any more like it will be: {cause}"
                );
                if !std::mem::replace(&mut self.containers[node.0].has_garbled, true) {
                    self.warn(text);
                }
            }
        }
    }

    /// Call it after each line that a node logs.
    pub(super) fn watch_for_panic(&mut self, node: NodeId) {
        let container = &mut self.containers[node.0];
        if container.panic_at.is_none() && container.transcript.has_fatal() {
            container.panic_at = Some((self.kernel.now_ns(), self.kernel.point()));
            self.schedule(PANIC_EXIT_NS, Action::JudgePanics(node));
        }
    }

    /// Those that no exit has accounted for.
    pub(super) fn judge_panics(&mut self, node: NodeId) {
        let container = &mut self.containers[node.0];
        let Some((time_ns, at)) = container.panic_at.take() else { return };
        let traces = container.transcript.take_fatal();
        let is_judged_by_exit = container.transcript.has_runner
            || self.project.services[node.0].declared_role == Some(Role::Test)
                && !container.has_reported;
        self.cancel(Action::JudgePanics(node));
        for trace in traces.iter().filter(|_| !is_judged_by_exit) {
            let description = format!("{} logged: {}", self.name_of(node), trace.headline);
            let sighting = Sighting { time_ns, ..self.sighting(node, description.into()) };
            self.record_false(
                node,
                built_in::PANICS,
                (sighting, at),
                trace.identify(self.replica_name(node)),
            );
        }
    }

    pub(super) fn report_deadlock(&mut self, node: NodeId, tid: Pid, has_lasted: bool) {
        let Some(deadlock) = self.kernel.deadlock_of(node, tid) else { return };
        if deadlock.is_self_lock && !has_lasted {
            self.cancel(Action::JudgeSelfLock(node, tid));
            return self.schedule(SELF_LOCK_NS, Action::JudgeSelfLock(node, tid));
        }
        let identity =
            Identity::new(self.replica_name(node)).with_call_path(Some(deadlock.call_path));
        self.fail(node, built_in::DEADLOCKS, deadlock.description, identity);
        self.recovery.is_moot = true;
    }

    /// Replicas, such as db1 and db2, fail alike.
    pub(super) fn replica_name(&self, node: NodeId) -> &str {
        self.name_of(node).trim_end_matches(|c: char| c.is_ascii_digit())
    }
}
