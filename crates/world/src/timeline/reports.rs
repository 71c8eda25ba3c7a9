//! Keeps the first true and the first false sighting of each property.

use elsewhen_linux::{Frame, NodeId};
use elsewhen_project::Ready;
use serde::Deserialize;
use serde_json::Value;

use super::{Simulation, composer};
use crate::properties::sdk::{self, Assertion, Message};
use crate::{EXIT_PROPERTY, Observation, PropertyKind, Sighting, Sign, signals};

const MEMORY_PROPERTY: &str = "no process comes within 5% of its memory limit";
const LOG_PROPERTY: &str = "logs stay within 200 MB an hour";
const LOG_BYTES_PER_HOUR_MAX: u64 = 200_000_000;
const HOUR_NS: u64 = 3_600_000_000_000;

impl Simulation<'_> {
    /// Those that are known before any guest runs.
    pub(super) fn declare_properties(&mut self) {
        let (harness, usual) = (&self.project.harness, PropertyKind::AlwaysOrUnreachable);
        let mut all = vec![(EXIT_PROPERTY.to_owned(), usual)];
        if harness.is_some() || self.project.services.iter().any(|it| it.memory_bytes.is_some()) {
            all.push((MEMORY_PROPERTY.into(), usual));
        }
        if let Some(harness) = harness {
            all.push((LOG_PROPERTY.into(), usual));
            for (template, commands) in &harness.templates {
                all.extend(
                    commands
                        .iter()
                        .map(|it| (composer::property_of(template, it), PropertyKind::Always)),
                );
            }
            all.extend(harness.assertions.iter().filter_map(|(message, kind)| {
                Some((message.clone(), PropertyKind::deserialize(Value::from(&**kind)).ok()?))
            }));
        }
        for (name, kind) in all {
            self.observe(
                NodeId(0),
                Assertion { name, kind, holds: None, details: Value::Null, location: None },
                None,
            );
        }
    }

    pub(super) fn fail(
        &mut self,
        node: NodeId,
        name: &str,
        description: String,
        signature: Option<String>,
    ) {
        let (name, kind, details) =
            (name.into(), PropertyKind::AlwaysOrUnreachable, description.into());
        self.observe(
            node,
            Assertion { name, kind, holds: Some(false), details, location: None },
            signature,
        );
    }

    pub(super) fn report_memory(&mut self, node: NodeId, description: String) {
        self.fail(node, MEMORY_PROPERTY, description, None);
    }

    pub(super) fn count_logged(&mut self, node: NodeId, bytes: usize) {
        let allowed = (1 + self.kernel.now_ns() / HOUR_NS) * LOG_BYTES_PER_HOUR_MAX;
        let was_within = self.logged_bytes <= allowed;
        self.logged_bytes += bytes as u64 + 1;
        if was_within && self.logged_bytes > allowed && self.project.harness.is_some() {
            self.fail(
                node,
                LOG_PROPERTY,
                format!("the services have logged over {allowed} bytes"),
                None,
            );
        }
    }

    pub(super) fn take_report(&mut self, node: NodeId, line: &str) {
        match sdk::parse(line) {
            Ok(Message::Assertion(assertion)) => self.observe(node, assertion, None),
            Ok(Message::Guidance(sign)) => self.signal(node, || sign),
            Ok(Message::SetupComplete) if self.project.ready == Ready::Message => {
                self.become_ready();
            }
            Ok(Message::SetupComplete | Message::Other) => {}
            Err(cause) if !std::mem::replace(&mut self.containers[node.0].has_garbled, true) => {
                let name = self.name_of(node);
                self.warn(format!(
                    "{name}: a line of sdk.jsonl is ignored, as any more like it will be: {cause}"
                ));
            }
            Err(_) => {}
        }
    }

    pub(super) fn report_crash(
        &mut self,
        node: NodeId,
        description: String,
        signature: &str,
        call_path: u64,
        stack: Vec<Frame>,
    ) {
        self.flush_lines(node);
        self.note_on(node, &description);
        for (depth, frame) in stack.iter().enumerate() {
            self.note_on(node, &format!("  #{depth} {frame}"));
        }
        let had_failed = self.has_failed(EXIT_PROPERTY);
        self.fail_exit_property(node, description, signature, Some(call_path));
        if !had_failed && self.has_failed(EXIT_PROPERTY) {
            self.details.stack = stack;
        }
    }

    pub(super) fn fail_exit_property(
        &mut self,
        node: NodeId,
        description: String,
        how: &str,
        call_path: Option<u64>,
    ) {
        if self.containers[node.0].is_excused() || self.has_failed(EXIT_PROPERTY) {
            return;
        }
        // Replicas, such as db1 and db2, fail alike.
        let service = self.name_of(node).trim_end_matches(|c: char| c.is_ascii_digit());
        self.fail(node, EXIT_PROPERTY, description, Some(format!("{service}: {how}")));
        let seen = self.properties.get_mut(EXIT_PROPERTY).and_then(|it| it.first_false.as_mut());
        seen.expect("it has just failed").call_path = call_path.map(|hash| format!("{hash:016x}"));
    }

    pub(super) fn observe(
        &mut self,
        node: NodeId,
        assertion: Assertion,
        signature: Option<String>,
    ) {
        let Assertion { mut name, kind, holds, details, location } = assertion;
        if self.properties.get(&name).is_some_and(|known| known.kind != kind) {
            name = format!("{name} ({kind})");
        }
        if let Some(holds) = holds {
            self.signal(node, || Sign::Assertion(signals::name(&name) ^ u64::from(holds)));
        }
        let (time_ns, node) = (self.kernel.now_ns(), self.name_of(node).to_owned());
        let observation =
            self.properties.entry(name.clone()).or_insert(Observation::declared(kind));
        let first = match holds {
            None => return,
            Some(true) => &mut observation.first_true,
            Some(false) => &mut observation.first_false,
        };
        if first.is_some() {
            return;
        }
        *first = Some(Sighting { time_ns, node, details, location, signature, call_path: None });
        if let Some(Sighting { node, details, .. }) = observation.violation()
            && holds == Some(false)
        {
            let details = match details {
                Value::Null => String::new(),
                Value::String(text) => format!(": {text}"),
                other => format!(": {other}"),
            };
            let text = format!("property failed on {node}: {name}{details}");
            self.note(text);
            self.failure_points.insert(name, self.kernel.point());
            self.script.is_over = true;
        }
    }
}
