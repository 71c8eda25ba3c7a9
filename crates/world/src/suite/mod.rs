//! Ordinary test suites: each test is a property, and outages are hidden from the tests.

mod course;
mod outage;
mod run;

use std::collections::{BTreeMap, BTreeSet};

pub use course::Course;
use elsewhen_linux::NodeId;
use elsewhen_project::{Project, Restart, Role, Service, Suite};
use elsewhen_runners::{Failure, Results, is_failed_request};
pub use outage::{Hiding, Outage, Wait};
pub use run::Run;
use serde::{Deserialize, Serialize};

use crate::DoubtKind;
use crate::evidence::Evidence;
use crate::nodes::Nodes;
use crate::properties::identity::Identity;

/// What a timeline has shown of its suites, beyond their properties.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SuiteOutcome {
    /// The tests whose failure says nothing of the system, as they gave up on a request.
    pub untested: BTreeSet<String>,
    /// The tests that failed after a hidden outage, and may only have needed more time. The flag
    /// says that it was in the second run.
    pub exposed: BTreeMap<String, bool>,
    /// The first outage that was hidden.
    pub outage: Option<Outage>,
    /// A runner has shown that tests ran.
    pub has_tests: bool,
    /// Only a project that is one command has this.
    pub course: Option<Course>,
}

/// How far the suites have got, so that a search can cut a timeline off.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct TestProgress {
    pub passes_since_outage: usize,
    /// A runner has named a test as failed, and the verdict on that comes at its end.
    pub has_failure: bool,
    pub is_first_run_over: bool,
}

/// What follows from the end of a run.
#[derive(Default)]
pub struct RunEnd {
    /// The tests' results have been judged in place of the exit status.
    pub explains_exit: bool,
    pub repeats: bool,
}

pub struct Suites {
    runs: BTreeMap<NodeId, Run>,
    pub hiding: Hiding,
    outcome: SuiteOutcome,
    /// A first timeline fills this in. In any other, the project says which services are suites.
    learned: Option<BTreeMap<NodeId, Suite>>,
}

impl Suites {
    pub fn new(nodes: &mut Nodes) -> Self {
        let (runs, hiding, outcome, learned) = Default::default();
        let mut suites = Self { runs, hiding, outcome, learned };
        suites.follow(nodes, |_, service| service.suite.is_some());
        suites
    }

    /// Follows each service that may turn out to be a suite.
    pub fn learn(&mut self, nodes: &mut Nodes) {
        self.learned = Some(BTreeMap::new());
        self.follow(nodes, may_be_suite);
    }

    fn follow(&mut self, nodes: &mut Nodes, is_wanted: fn(&Project, &Service) -> bool) {
        for node in nodes.ids() {
            if is_wanted(nodes.project(), nodes.service(node)) {
                nodes.kernel_mut().notes(node);
                self.runs.insert(node, Run::default());
            }
        }
    }

    pub fn learned(&self, node: NodeId) -> Option<Suite> {
        self.learned.as_ref()?.get(&node).copied()
    }

    pub fn read_line(&mut self, node: NodeId, line: &str, nodes: &mut Nodes) {
        if self.runs.get_mut(&node).is_some_and(|run| run.read(line, nodes.now_ns())) {
            self.note_failure(node, nodes);
        }
    }

    /// The node's output shows that a test has just failed.
    pub fn note_failure(&mut self, node: NodeId, nodes: &mut Nodes) {
        if self.runs.contains_key(&node) && self.is_silent_since_outage(node, nodes) {
            self.runs.entry(node).and_modify(|run| run.has_given_up = true);
        }
    }

    pub fn is_silent_since_outage(&self, node: NodeId, nodes: &mut Nodes) -> bool {
        self.hiding.ended_ns().is_some_and(|ns| nodes.kernel_mut().notes(node).sent_ns < ns)
    }

    pub fn runs(&self) -> impl Iterator<Item = (NodeId, &Run)> {
        self.runs.iter().map(|(&node, run)| (node, run))
    }

    pub fn outcome(&self) -> SuiteOutcome {
        SuiteOutcome { outage: self.hiding.first().cloned(), ..self.outcome.clone() }
    }

    pub fn progress(&self) -> TestProgress {
        let since = |run: &Run| self.hiding.ended_ns().map_or(0, |ns| run.passes_since(ns));
        TestProgress {
            passes_since_outage: self.runs.values().map(since).sum(),
            has_failure: self.runs.values().any(Run::has_failure)
                || !self.outcome.untested.is_empty(),
            is_first_run_over: self.runs.values().all(|run| run.first_end_ns().is_some()),
        }
    }

    /// Records the tests that have passed so far, in a timeline that is cut off.
    pub fn cut_off(&mut self, nodes: &mut Nodes, evidence: &mut Evidence) {
        for (&node, run) in self.runs.iter().filter(|_| self.learned.is_none()) {
            let results = run.printed();
            if results.names_tests {
                hold(&results, nodes, evidence);
            }
            if nodes.project().is_one_command() {
                self.outcome.course = Some(Course::of(run, node, nodes));
            }
        }
    }

    /// The suite has waited in vain for an answer that an outage has lost.
    pub fn give_up(&mut self, node: NodeId, nodes: &mut Nodes) {
        nodes.note(format!("{} still waits for an answer that was lost", nodes.name(node)));
        self.outcome.untested.insert(nodes.name(node).into());
    }

    /// `has_reported` says that the service has assertions or a history of its own.
    pub fn end_run(
        &mut self,
        (node, has_succeeded, has_reported): (NodeId, bool, bool),
        nodes: &mut Nodes,
        evidence: &mut Evidence,
    ) -> RunEnd {
        let Some(run) = self.runs.get_mut(&node) else { return RunEnd::default() };
        let (service, is_second) = (nodes.service(node), run.first_end_ns().is_some());
        let (mut results, last_words) = (run.results(node, nodes), run.last_words());
        let is_known = results.has_runner || run.has_test_program(node, nodes);
        if nodes.project().is_one_command() {
            self.outcome.course = Some(Course::of(run, node, nodes));
        }
        let has_given_up = run.has_given_up;
        run.end(nodes.now_ns());
        let has_given_up = has_given_up || self.is_silent_since_outage(node, nodes);
        let has_passed = has_succeeded && results.failed.is_empty();
        let mut repeats = service.suite.is_some_and(|it| it.repeats) && self.hiding.is_sound();
        if let Some(learned) = &mut self.learned {
            if is_second {
                learned.entry(node).and_modify(|suite| suite.repeats = has_passed);
                return RunEnd { explains_exit: true, repeats: false };
            } else if service.declared_outages.is_none() && (!is_known || has_reported) {
                self.runs.remove(&node);
                return RunEnd::default();
            }
            learned.insert(node, Suite::default());
            repeats = has_passed && nodes.project().services.len() > 1;
        }

        self.outcome.has_tests |= results.has_tests;
        if results.has_runner && !results.has_tests && self.hiding.first().is_none() {
            let text =
                format!("{} ran no test: its last words were \"{last_words}\"", service.name);
            // A runner that cannot load its tests fails, and that is no doubt but a failure.
            if has_succeeded || !last_words.contains("error") {
                evidence.doubt(DoubtKind::NoTest, text);
                return RunEnd { explains_exit: true, repeats: false };
            }
        }
        if self.hiding.first().is_some() && !has_succeeded && results.failed.is_empty() {
            results.failed.push(Failure { name: service.name.clone(), message: last_words });
        }
        hold(&results, nodes, evidence);
        self.judge_failures((node, is_second, has_given_up), &results.failed, nodes, evidence);
        RunEnd { explains_exit: !results.failed.is_empty(), repeats: repeats && !is_second }
    }

    /// Once a test has given up, those after it may lack what it was to do.
    fn judge_failures(
        &mut self,
        (node, is_second, mut has_given_up): (NodeId, bool, bool),
        failures: &[Failure],
        nodes: &mut Nodes,
        evidence: &mut Evidence,
    ) {
        let is_exposed = self.hiding.first().is_some();
        has_given_up |= is_exposed && !self.hiding.is_sound();
        for Failure { name, message } in failures {
            let property = property_of(name);
            has_given_up |= is_exposed && !is_second && is_failed_request(message);
            if has_given_up {
                nodes.note(format!("{name} is untested here, as a request failed in the outage"));
                self.outcome.untested.insert(property.into());
                continue;
            }
            let when = if is_second { " when the suite ran again" } else { "" };
            let colon = if message.is_empty() { "" } else { ": " };
            let identity = Identity::new(format!("failed{when}")).with_message(message);
            let description = format!("{name} failed{when}{colon}{message}");
            if evidence.fail(nodes, node, property, description, identity) && is_exposed {
                self.outcome.exposed.insert(property.into(), is_second);
            }
        }
    }
}

fn may_be_suite(project: &Project, service: &Service) -> bool {
    let mut dependencies = project.services.iter().flat_map(|it| &it.depends_on);
    let is_needed = dependencies.any(|it| it.service == service.name);
    service.declared_role.map_or(!is_needed, |role| role == Role::Test)
        && service.restart != Restart::Always
        && !project.has_test_commands(service)
}

fn hold(results: &Results, nodes: &Nodes, evidence: &mut Evidence) {
    results.passed.iter().for_each(|name| evidence.hold_test(nodes, property_of(name)));
}

/// A test with parameters is one property, since one bug mostly fails several of them.
fn property_of(name: &str) -> &str {
    let stem = name.strip_suffix(']').and_then(|it| it.split_once('[')).map(|it| it.0);
    stem.filter(|it| !it.is_empty()).unwrap_or(name)
}
