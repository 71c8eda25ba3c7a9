//! Checks the history that guests record, as it grows. A branch inherits the checkers' state.

use std::collections::BTreeSet;

use elsewhen_check::{Checker, History, Malformed, Spec, Verdict};
use elsewhen_linux::{NodeId, Stream};
use serde_json::Value;

use super::Simulation;
use crate::properties::identity::Identity;
use crate::properties::sdk::Assertion;
use crate::{DoubtKind, LogLine, PropertyKind, WorldError};

/// A checker's budget grows with its history, and never depends on real time.
const STEPS_AT_FIRST: u64 = 5_000_000;
const STEPS_PER_LINE: u64 = 2_000;

pub struct Histories {
    checks: Vec<(History, Checker)>,
    models: Vec<&'static str>,
    /// Failures are put down to it.
    last_writer: NodeId,
    /// The properties whose failure has been passed on.
    reported: BTreeSet<String>,
    pub are_logged: bool,
}

impl Histories {
    pub fn new(specs: &[Spec]) -> Self {
        let check = |spec| (History::new(spec), Checker::new(spec, STEPS_AT_FIRST));
        Self {
            checks: specs.iter().map(check).collect(),
            models: specs.iter().map(|spec| spec.model.name()).collect(),
            last_writer: NodeId(0),
            reported: BTreeSet::new(),
            are_logged: false,
        }
    }

    pub fn is_empty(&self, check: usize) -> bool {
        self.checks.get(check).is_none_or(|(history, _)| history.is_empty())
    }

    /// A model whose history has no successful write.
    pub fn without_write(&self) -> Option<&'static str> {
        self.checks
            .iter()
            .position(|(history, _)| !history.has_successful_write())
            .map(|it| self.models[it])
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
        self.containers[node.0].has_reported = true;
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

    /// A history that is not whole fails only by what no later operation could have mended.
    pub(super) fn close_histories(&mut self, are_whole: bool) -> Result<(), WorldError> {
        for (history, checker) in &mut self.histories.checks {
            if are_whole {
                history.close()
            } else {
                history.cut_off()
            }
            checker.advance(history).map_err(refuse)?;
        }
        self.publish(|history, verdict| {
            history.has_successful_write() || matches!(verdict, Verdict::Broken(_))
        });
        if let Some(name) = self.histories.undecided().first() {
            let text = format!(
                "the checker of \"{name}\" ran out of steps: use fewer clients at once, or more keys"
            );
            self.doubt(DoubtKind::OutOfSteps, text);
        }
        Ok(())
    }

    /// Turns the verdicts that are `due` into properties.
    fn publish(&mut self, due: impl Fn(&History, &Verdict) -> bool) {
        let mut news = Vec::new();
        for (history, checker) in &self.histories.checks {
            for (index, (name, verdict)) in checker.properties().iter().enumerate() {
                if !due(history, verdict) || self.histories.reported.contains(name) {
                    continue;
                }
                let (holds, details, identity) = match verdict {
                    Verdict::Broken(witness) => {
                        self.details.histories.insert(name.clone(), history.excerpt(witness));
                        self.histories.reported.insert(name.clone());
                        let details = format!("{}: {}", witness.anomaly, witness.text);
                        (Some(false), details.into(), Some(Identity::new(witness.anomaly)))
                    }
                    Verdict::Holds if history.has_successful_write() => {
                        (Some(true), Value::Null, None)
                    }
                    _ => (None, Value::Null, None),
                };
                // The others are not judged once the first has failed.
                let kind = [PropertyKind::Always, PropertyKind::AlwaysOrUnreachable][index.min(1)];
                let name = name.clone();
                news.push((Assertion { name, kind, holds, details, location: None }, identity));
            }
        }
        for (assertion, identity) in news {
            self.observe(self.histories.last_writer, assertion, identity);
        }
    }
}

fn refuse(error: Malformed) -> WorldError {
    WorldError::Input(format!("history.jsonl, at {error}"))
}
