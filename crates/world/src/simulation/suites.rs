//! The sequences that span a suite and other parts: its freezing, its thawing and its second run.

use elsewhen_linux::{Event, NodeId};

use super::Simulation;
use crate::WorldError;
use crate::suite::{Outage, RunEnd, TestProgress, Wait};
use crate::supervisor::{ServiceEnd, State};

/// A suite's output shows that another test has begun, but no more often than this.
const TEST_NS_MIN: u64 = 10_000_000;
/// One that is silent is taken to begin a test this often.
const TEST_NS_MAX: u64 = 1_000_000_000;

impl Simulation<'_> {
    /// Call it before the first step, to learn which services are suites.
    pub(crate) fn learn_suites(&mut self) {
        self.suites.learn(&mut self.nodes);
    }

    pub fn test_progress(&self) -> TestProgress {
        self.suites.progress()
    }

    /// Whether all the tests with these [hashes](crate::Course::passes) have passed.
    pub fn has_passed(&self, tests: &[u64]) -> bool {
        let passes = || self.suites.runs().flat_map(|(_, run)| run.passes.iter().rev());
        tests.iter().all(|test| passes().any(|pass| pass.1 == *test))
    }

    /// Whether a suite was at its tests then, and had yet to meet a fault.
    pub(super) fn is_in_first_tests(&self, time_ns: u64) -> bool {
        self.suites.hiding.first().is_none_or(|outage| time_ns < outage.start_ns)
            && self.suites.runs().any(|(node, run)| {
                let begin_ns = run.begin_ns.unwrap_or(self.supervisor.container(node).started_ns());
                (begin_ns..run.first_end_ns().unwrap_or(u64::MAX)).contains(&time_ns)
            })
    }

    /// The same code is another site in each test.
    pub(super) fn number_test(&mut self, event: &Event) {
        let (now_ns, (number, since_ns)) = (self.nodes.now_ns(), self.test);
        let is_own =
            matches!(*event, Event::Wrote { node, .. } if self.nodes.service(node).suite.is_some());
        if now_ns - since_ns >= if is_own { TEST_NS_MIN } else { TEST_NS_MAX } {
            self.test = (number + 1, now_ns);
            self.nodes.kernel_mut().number_test(number + 1);
        }
    }

    /// A fault has just started.
    pub(super) fn hide_outage(&mut self) {
        for node in self.nodes.ids() {
            let service = self.nodes.service(node);
            if !service.suite.is_some_and(|it| it.hides_outages)
                || !self.supervisor.container(node).is_running()
            {
                continue;
            }
            let (start_ns, asked_ns) =
                (self.nodes.now_ns(), self.nodes.kernel_mut().notes(node).asked_ns);
            if self
                .suites
                .hiding
                .begin(node, Outage { start_ns, suite: service.name.clone(), asked_ns })
            {
                self.nodes.note(format!(
                    "{} and its clock stand still, until the outage is over",
                    service.name
                ));
                self.nodes.kernel_mut().freeze(node, true);
            }
        }
    }

    pub(super) fn check_outage(&mut self) -> Result<(), WorldError> {
        let now_ns = self.nodes.now_ns();
        let status = crate::status::Status::new(&self.supervisor, &self.injector, &self.phases);
        let now = (now_ns, self.nodes.kernel().instructions());
        let facts = (self.cursor.timeline().settles_briefly, self.recovery.is_waived());
        let wait = self.suites.hiding.check(status, now, facts);
        let frozen_ns = match wait {
            Wait::ForServers(_) | Wait::ToSettle => {
                self.suites.hiding.next_due().map_or(0, |ns| ns - now_ns)
            }
            Wait::Over | Wait::AnswerIsLate => 0,
        };
        self.phases.wait_for_outage(frozen_ns, matches!(wait, Wait::ToSettle));
        match wait {
            Wait::ForServers(nodes) => self.check_health(nodes)?,
            Wait::ToSettle => {}
            Wait::Over => {
                for node in self.suites.hiding.take_frozen() {
                    self.nodes.note(format!("{} goes on", self.nodes.name(node)));
                    self.nodes.kernel_mut().freeze(node, false);
                }
            }
            Wait::AnswerIsLate => self.give_up_on_answer()?,
        }
        Ok(())
    }

    fn give_up_on_answer(&mut self) -> Result<(), WorldError> {
        let Some(outage) = self.suites.hiding.first() else { return Ok(()) };
        let node = self.nodes.named(&outage.suite).expect("it is a service");
        if self.supervisor.container(node).is_running()
            && self.suites.is_silent_since_outage(node, &mut self.nodes)
        {
            self.suites.give_up(node, &mut self.nodes);
            self.stop_service(node, State::Exited { succeeded: true })?;
        }
        Ok(())
    }

    /// A service that a fault has told to stop has no results to judge.
    pub(super) fn end_suite_run(&mut self, end: &ServiceEnd) -> RunEnd {
        let container = self.supervisor.container(end.node);
        if container.is_stopping() {
            return RunEnd::default();
        }
        let facts = (end.node, end.has_succeeded(), container.has_reported());
        self.suites.end_run(facts, &mut self.nodes, &mut self.evidence)
    }

    pub(super) fn repeat_suite(&mut self, node: NodeId) -> Result<(), WorldError> {
        self.injector.suspend_until(u64::MAX);
        self.nodes.note(format!("{} runs again, with no faults", self.nodes.name(node)));
        self.start_service(node)
    }
}
