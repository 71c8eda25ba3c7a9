//! Finds the reasons why a timeline in which nothing failed has still tested nothing.

use elsewhen_project::{Act, Lifetime, Ready, Role};

use super::Simulation;
use super::services::Phase;
use crate::{Doubt, DoubtKind};

/// A program that is silent and runs fewer instructions has hardly done more than start.
const START_INSTRUCTIONS: u64 = 10_000_000;

impl Simulation<'_> {
    /// Only the first of each kind is kept.
    pub(super) fn doubt(&mut self, kind: DoubtKind, text: String) {
        if self.doubts.iter().all(|it| it.kind != kind) {
            self.doubts.push(Doubt { kind, text });
        }
    }

    /// Whether a fault that strikes now tests anything.
    pub(super) fn is_at_work(&self) -> bool {
        let mut services = self.project.services.iter().zip(&self.containers);
        self.project.work_ns.is_none()
            || services.any(|(it, container)| {
                (it.role() == Some(Role::Test) || self.project.has_test_commands(it))
                    && !container.is_over()
            })
    }

    /// Call it at the end of a timeline that no limit has cut short.
    pub(super) fn weigh_evidence(&mut self) {
        for node in self.nodes() {
            if self.containers[node.0].phase == Phase::Waiting && self.ready_ns.is_some() {
                let name = self.name_of(node);
                self.doubt(
                    DoubtKind::NeverStarted,
                    format!("{name} never started: it still waited for its `depends_on`"),
                );
            }
        }
        if self.ready_ns.is_none() {
            let text = format!(
                "the cluster was never ready, so no fault was injected: {}",
                self.why_not_ready()
            );
            self.doubt(DoubtKind::NeverReady, text);
        }
        let script = &self.project.script;
        let asks_for_history =
            script.is_empty() || script.iter().any(|step| matches!(step.act, Act::Model { .. }));
        if let Some(model) = self.histories.without_write().filter(|_| asks_for_history) {
            let text = format!(
                "the {model} history has no successful write, so any system would pass: see in `elsewhen run --show-history` why the workload gets nowhere"
            );
            self.doubt(DoubtKind::NoWrite, text);
        }
        if self.composer.has_skipped_checks() {
            let text = "the final checks never ran, as a fault had ended a test command: give the test commands a service of their own";
            self.doubt(DoubtKind::ChecksSkipped, text.into());
        }
        // A script's own steps are its evidence.
        if self.project.script.is_empty() {
            self.weigh_work();
        }
    }

    fn weigh_work(&mut self) {
        let wants_faults = self.project.has_faults() || !self.timeline.faults.is_empty();
        let services = || self.project.services.iter();
        let has_worked = self.containers.iter().any(|it| it.has_reported)
            || services().any(|it| it.declared_role == Some(Role::Test))
            || self.faults.has_struck && self.faults.applied.iter().any(|it| it.fixed)
            || !wants_faults
                && (self.logged_bytes > 0 || self.kernel.instructions() > START_INSTRUCTIONS);
        if !has_worked
            && services().all(|it| matches!(it.lifetime(), Lifetime::Boot | Lifetime::Brief))
        {
            let text = "every service exited at once, so nothing was tested: run servers in the foreground. For a quick test, set `role: test` and `faults: none` under `x-elsewhen`";
            self.doubt(DoubtKind::ExitedAtOnce, text.into());
        } else if wants_faults && !self.faults.has_struck {
            let text =
                format!("no fault struck while the system was at work: {}", self.why_no_fault());
            self.doubt(DoubtKind::NoFault, text);
        }
    }

    fn why_not_ready(&self) -> String {
        let unwell =
            self.nodes().find(|&node| self.containers[node.0].starts > 0 && !self.is_up(node));
        let cause = match (self.project.ready, unwell) {
            (Ready::Message, _) => "no program sent the SDK's `setup_complete`. Send it, or set `x-elsewhen: {ready: healthy}`".into(),
            (_, Some(node)) => format!("the healthcheck of {} never passed. `elsewhen run` shows its log", self.name_of(node)),
            _ => "a service still waited for its `depends_on`".into(),
        };
        if self.project.fits_timelines {
            cause
        } else {
            cause + ". A slow boot needs a longer --duration, or none"
        }
    }

    fn why_no_fault(&self) -> String {
        let planner = self.project.planner();
        let obstacles: Option<Vec<_>> = self
            .project
            .faults
            .iter()
            .map(|(kind, it)| planner.obstacle(kind, it, false))
            .collect();
        match (obstacles.as_deref(), self.project.work_ns) {
            (Some([.., obstacle]), _) => format!("none can be drawn, as {obstacle}. Set `x-elsewhen: {{faults: none}}` to test without"),
            _ if self.ready_ns.is_some_and(|ns| ns >= self.quiet_from_ns()) => "the cluster was ready only in the quiet end. Leave --duration out, raise it, or shorten `quiet`".into(),
            (_, Some(work_ns)) if self.project.harness.is_none() => format!(
                "the tests were over {:.3} s after the cluster was ready. Make them run for longer, or set `x-elsewhen: {{faults: none}}`. A service that is no test needs `role: job`",
                work_ns as f64 / 1e9
            ),
            _ => "none met its time or its trigger with its nodes up. Look at `faults` and `schedule`, or try another seed".into(),
        }
    }
}
