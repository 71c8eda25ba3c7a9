//! Keeps the first true and the first false sighting of each property.

use std::collections::BTreeMap;

use elsewhen_linux::NodeId;
use elsewhen_project::Ready;
use serde_json::Value;

use super::Simulation;
use crate::properties::sdk::{self, Assertion, Message};
use crate::{EXIT_PROPERTY, Observation, PropertyKind, Sighting, Sign, signals};

pub fn built_in() -> BTreeMap<String, Observation> {
    let observation = Observation::declared(PropertyKind::AlwaysOrUnreachable);
    BTreeMap::from([(EXIT_PROPERTY.into(), observation)])
}

impl Simulation<'_> {
    pub(super) fn take_report(&mut self, node: NodeId, line: &str) {
        match sdk::parse(line) {
            Ok(Message::Assertion(assertion)) => self.observe(node, assertion, None),
            Ok(Message::Guidance(sign)) => self.signal(node, || sign),
            Ok(Message::SetupComplete) if self.project.ready == Ready::Message => {
                self.become_ready();
            }
            Ok(Message::SetupComplete | Message::Other) => {}
            Err(cause) => {
                self.warn(format!(
                    "{}: a line of sdk.jsonl is ignored: {cause}",
                    self.name_of(node)
                ));
            }
        }
    }

    pub(super) fn report_crash(&mut self, node: NodeId, description: String, signature: &str) {
        self.flush_lines(node);
        self.note_on(node, &description);
        self.fail_exit_property(node, description, signature);
    }

    pub(super) fn fail_exit_property(&mut self, node: NodeId, description: String, how: &str) {
        let container = &self.containers[node.0];
        if container.may_exit || container.may_always_exit {
            return;
        }
        let assertion = Assertion {
            name: EXIT_PROPERTY.into(),
            kind: PropertyKind::AlwaysOrUnreachable,
            holds: Some(false),
            details: Value::String(description),
            location: None,
        };
        // Replicas, such as db1 and db2, fail alike.
        let service = self.name_of(node).trim_end_matches(|c: char| c.is_ascii_digit());
        self.observe(node, assertion, Some(format!("{service}: {how}")));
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
        *first = Some(Sighting { time_ns, node, details, location, signature });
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
        }
    }
}
