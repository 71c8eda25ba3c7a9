//! Checks the history that guests record, as it grows. A branch inherits the checkers' state.

use std::collections::BTreeSet;

use elsewhen_check::{Checker, History, Malformed, Spec, Verdict};
use elsewhen_linux::{NodeId, Stream};
use serde_json::Value;

use super::Simulation;
use crate::properties::sdk::Assertion;
use crate::{LogLine, PropertyKind, WorldError};

/// A checker's budget grows with its history, and never depends on real time.
const STEPS_AT_FIRST: u64 = 5_000_000;
const STEPS_PER_LINE: u64 = 2_000;

pub struct Histories {
    checks: Vec<(History, Checker)>,
    /// Failures are put down to it.
    last_writer: NodeId,
    pub are_logged: bool,
}

impl Histories {
    pub fn new(specs: &[Spec]) -> Self {
        let check = |spec| (History::new(spec), Checker::new(spec, STEPS_AT_FIRST));
        Self {
            checks: specs.iter().map(check).collect(),
            last_writer: NodeId(0),
            are_logged: false,
        }
    }

    pub fn is_empty(&self, check: usize) -> bool {
        self.checks.get(check).is_none_or(|(history, _)| history.is_empty())
    }

    pub fn undecided(&self) -> BTreeSet<String> {
        let checkers = self.checks.iter().filter(|(_, checker)| checker.has_run_out());
        checkers.map(|(_, checker)| checker.properties()[0].0.clone()).collect()
    }
}

impl Simulation<'_> {
    pub(super) fn declare_checks(&mut self) {
        self.publish(|_, _| true);
    }

    pub(super) fn take_operation(&mut self, node: NodeId, line: String) -> Result<(), WorldError> {
        let (name, time_ns) = (&self.project.services[node.0].name, self.kernel.now_ns());
        self.histories.last_writer = node;
        for (history, checker) in &mut self.histories.checks {
            history.record(name, &line, time_ns).map_err(|error| {
                let line: String = line.chars().take(300).collect();
                WorldError::Input(format!("history.jsonl of {name}, at {error}\n{line}"))
            })?;
            checker.allow_more(STEPS_PER_LINE);
            checker.advance(history).map_err(refuse)?;
        }
        if self.histories.checks.is_empty() {
            self.warn(format!("{name} records a history, but `x-elsewhen.check` names no model"));
        }
        if self.histories.are_logged {
            (self.log)(LogLine { time_ns, node: Some(name.clone()), text: line });
        }
        self.publish(|_, verdict| matches!(verdict, Verdict::Broken(_)));
        Ok(())
    }

    /// Half a line is no operation: its writer was killed.
    pub(super) fn abandon_operations(&mut self, node: NodeId) {
        self.unfinished_lines.remove(&(node, Stream::History));
        let name = &self.project.services[node.0].name;
        self.histories.checks.iter_mut().for_each(|(history, _)| history.abandon(name));
    }

    pub(super) fn close_histories(&mut self) -> Result<(), WorldError> {
        for (history, checker) in &mut self.histories.checks {
            history.close();
            checker.advance(history).map_err(refuse)?;
        }
        self.publish(|history, _| !history.is_empty());
        Ok(())
    }

    /// Turns the verdicts that are `due` into properties. Only a whole history can pass.
    fn publish(&mut self, due: impl Fn(&History, &Verdict) -> bool) {
        let mut news = Vec::new();
        for (history, checker) in &self.histories.checks {
            for (index, (name, verdict)) in checker.properties().iter().enumerate() {
                if !due(history, verdict) || self.has_failed(name) {
                    continue;
                }
                let (holds, details, signature) = match verdict {
                    Verdict::Broken(witness) => {
                        self.details.histories.insert(name.clone(), history.excerpt(witness));
                        let details = format!("{}: {}", witness.anomaly, witness.text);
                        (Some(false), details.into(), Some(witness.anomaly.into()))
                    }
                    Verdict::Holds if self.is_over => (Some(true), Value::Null, None),
                    _ => (None, Value::Null, None),
                };
                // The others are not judged once the first has failed.
                let kind = [PropertyKind::Always, PropertyKind::AlwaysOrUnreachable][index.min(1)];
                let name = name.clone();
                news.push((Assertion { name, kind, holds, details, location: None }, signature));
            }
        }
        for (assertion, signature) in news {
            self.observe(self.histories.last_writer, assertion, signature);
        }
    }
}

fn refuse(error: Malformed) -> WorldError {
    WorldError::Input(format!("history.jsonl, at {error}"))
}
