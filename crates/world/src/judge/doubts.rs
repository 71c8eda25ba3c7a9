//! Finds the reasons why a timeline in which nothing failed has still tested nothing.

use elsewhen_project::{Lifetime, Project, Ready, Role, StepAction};

use crate::DoubtKind;
use crate::evidence::Evidence;
use crate::phases::Phases;
use crate::status::Status;
use crate::supervisor::State;

/// A program that is silent and runs fewer instructions has hardly done more than start.
const START_INSTRUCTIONS: u64 = 10_000_000;

/// How much went on in a timeline.
pub struct Activity {
    pub has_planned_faults: bool,
    /// A fault has met nodes that were up, while the system was at work.
    pub has_struck: bool,
    /// A fault that the project file asks for has started.
    pub has_fixed_fault: bool,
    pub has_logged: bool,
    pub instructions: u64,
    pub has_skipped_checks: bool,
}

/// Records the doubts at the end of a timeline that no limit has cut short.
pub fn record(project: &Project, activity: &Activity, status: Status, evidence: &mut Evidence) {
    if !status.phases().is_ready() {
        let cause = why_not_ready(project, status);
        let text = format!("the cluster was never ready, so no fault was injected: {cause}");
        evidence.doubt(DoubtKind::NeverReady, text);
    } else if let Some((_, waiting)) = status.containers().find(|it| it.1.state() == State::Waiting)
    {
        let name = &waiting.service().name;
        let text = format!("{name} never started: it still waited for its `depends_on`");
        evidence.doubt(DoubtKind::NeverStarted, text);
    }
    let asks_for_history = project.script.is_empty()
        || project.script.iter().any(|step| matches!(step.action, StepAction::Model { .. }));
    if let Some(model) = evidence.histories().without_write().filter(|_| asks_for_history) {
        let text = format!(
            "the {model} history has no successful write, so any system would pass: see in `elsewhen run --show-history` why the workload gets nowhere"
        );
        evidence.doubt(DoubtKind::NoWrite, text);
    }
    if activity.has_skipped_checks {
        let text = "the final checks never ran, as a fault had ended a test command: give the test commands a service of their own";
        evidence.doubt(DoubtKind::ChecksSkipped, text.into());
    }
    // A script's own steps are its evidence.
    if project.script.is_empty() {
        record_idleness(project, activity, status, evidence);
    }
}

fn record_idleness(
    project: &Project,
    activity: &Activity,
    status: Status,
    evidence: &mut Evidence,
) {
    let wants_faults = project.has_faults() || activity.has_planned_faults;
    let services = || project.services.iter();
    let has_worked = status.containers().any(|(_, it)| it.has_reported())
        || services().any(|it| it.declared_role == Some(Role::Test) || it.suite.is_some())
        || activity.has_struck && activity.has_fixed_fault
        || !wants_faults && (activity.has_logged || activity.instructions > START_INSTRUCTIONS);
    if !has_worked && services().all(|it| matches!(it.lifetime(), Lifetime::Boot | Lifetime::Brief))
    {
        let text = "every service exited at once, so nothing was tested: run servers in the foreground. For a quick test, set `role: test` and `faults: none` under `x-elsewhen`";
        evidence.doubt(DoubtKind::ExitedAtOnce, text.into());
    } else if wants_faults && !activity.has_struck {
        let cause = why_no_fault(project, status.phases());
        let text = format!("no fault struck while the system was at work: {cause}");
        evidence.doubt(DoubtKind::NoFault, text);
    }
}

fn why_not_ready(project: &Project, status: Status) -> String {
    let unhealthy = status.containers().find(|(_, it)| it.starts() > 0 && !it.has_booted());
    let cause = match (project.ready, unhealthy.map(|(_, it)| &it.service().name)) {
        (Ready::Message, _) => "no program sent the SDK's `setup_complete`. Send it, or set `x-elsewhen: {ready: healthy}`".into(),
        (_, Some(name)) => format!("the healthcheck of {name} never passed. `elsewhen run` shows its log"),
        _ => "a service still waited for its `depends_on`".into(),
    };
    match project.fits_timelines {
        true => cause,
        false => cause + ". A slow boot needs a longer --duration, or none",
    }
}

fn why_no_fault(project: &Project, phases: &Phases) -> String {
    let planner = project.planner();
    let obstacles: Option<Vec<_>> =
        project.faults.iter().map(|(kind, it)| planner.obstacle(kind, it, false)).collect();
    match (obstacles.as_deref(), project.work_ns) {
        (Some([.., obstacle]), _) => format!("none can be drawn, as {obstacle}. Set `x-elsewhen: {{faults: none}}` to test without"),
        _ if phases.is_ready() && phases.boot_ns() >= phases.quiet_from_ns() => "the cluster was ready only in the quiet end. Leave --duration out, raise it, or shorten `quiet`".into(),
        (_, Some(work_ns)) if project.harness.is_none() => format!(
            "the tests were over {:.3} s after the cluster was ready. Make them run for longer, or set `x-elsewhen: {{faults: none}}`. A service that is no test needs `role: job`",
            work_ns as f64 / 1e9
        ),
        _ => "none met its time or its trigger with its nodes up. Look at `faults` and `schedule`, or try another seed".into(),
    }
}
