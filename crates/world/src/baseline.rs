//! A first timeline with no faults, which shows what each service is for and how long it takes.
//!
//! Its seed is fixed, so every command and every shard learns the same.

use elsewhen_faults::{Mix, SinceStart};
use elsewhen_linux::NodeId;
use elsewhen_project::{
    Condition, Lifetime, Observed, Outages, Project, Ready, Restart, Role, Service, Suite,
};
use serde::{Deserialize, Serialize};

use crate::phases::PHASE_NS_MAX;
use crate::supervisor::{AT_ONCE_NS, Behaviour};
use crate::{DoubtKind, Machine, Outcome, Point, Simulation, Timeline, WorldError};

const SECOND: u64 = 1_000_000_000;
/// The later seeds are tried only while a suite fails.
pub const BASELINE_SEEDS: u64 = 3;
const DURATION_NS: u64 = 60 * SECOND;
/// How long a service that is declared a test is watched, if that is cheap.
const TEST_NS_MAX: u64 = 3600 * SECOND;
/// The least time with faults, if the duration is ours to choose.
const FAULTS_NS: u64 = 45 * SECOND;
/// What it may cost to see whether a service ends after the usual duration: about 0.3 s of a core.
const GLANCE_EFFORT: u64 = 300_000_000;
/// A service that looks like a test suite may cost more: about 15 s.
const SUITE_EFFORT: u64 = 15_000_000_000;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct BaselinePlan {
    /// `None` fits timelines to the project.
    pub duration_ns: Option<u64>,
    /// The project file says when the cluster is ready.
    pub sets_ready: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Baseline {
    /// The project has the roles and the timing that the baseline showed.
    pub project: Project,
    /// The project's timelines last this long.
    pub duration_ns: u64,
    /// One with no faults, long enough to show all that went wrong in this one.
    pub calm: Timeline,
    /// A property failed, or a server did not stay healthy.
    pub has_trouble: bool,
    /// A suite failed or ran no test at each seed that was tried, so no search is worth making.
    pub is_broken: bool,
    /// Services that are taken for servers, but may be test suites that outlasted this timeline.
    pub unsure: Vec<String>,
}

/// What the timeline showed of one service.
struct Facts {
    behaviour: Behaviour,
    has_listened: bool,
}

impl Machine {
    pub fn baseline(
        &mut self,
        project: &Project,
        plan: BaselinePlan,
    ) -> Result<Baseline, WorldError> {
        let first = self.baseline_at(0, project, plan)?;
        for seed in (1..BASELINE_SEEDS).filter(|_| first.is_broken) {
            let other = self.baseline_at(seed, project, plan)?;
            if !other.is_broken {
                return Ok(Baseline { calm: first.calm, has_trouble: true, ..other });
            }
        }
        Ok(first)
    }

    fn baseline_at(
        &mut self,
        seed: u64,
        project: &Project,
        plan: BaselinePlan,
    ) -> Result<Baseline, WorldError> {
        let mut project = Project { fits_timelines: plan.duration_ns.is_none(), ..project.clone() };
        let mut trial = project.clone();
        trial.choose_faults(&Mix::none());
        let has_declared_test =
            trial.services.iter().any(|it| it.declared_role == Some(Role::Test));
        // Test commands end their timeline themselves.
        let limit_ns = match has_commands(&trial) {
            true => plan.duration_ns.unwrap_or(DURATION_NS).min(PHASE_NS_MAX),
            false if has_declared_test => plan.duration_ns.unwrap_or(0).max(TEST_NS_MAX),
            false => plan.duration_ns.unwrap_or(0).max(PHASE_NS_MAX),
        };
        let mut log = drop;
        let mut simulation =
            self.start(&trial, Timeline::new(seed, limit_ns, Vec::new()), &mut log)?;
        simulation.learn_suites();
        let facts = watch(&mut simulation, &trial, plan.duration_ns)?;
        let (outcome, setup_ns) = (simulation.outcome(), simulation.setup_message_ns());

        let mut ready_ns = outcome.ready_ns.unwrap_or_default();
        if let Some(setup_ns) =
            setup_ns.filter(|&ns| !plan.sets_ready && outcome.ready_ns.is_some() && ns > ready_ns)
        {
            (project.ready, ready_ns) = (Ready::Message, setup_ns);
        }
        for (index, facts) in facts.iter().enumerate() {
            let observed = observe(&project, &project.services[index], facts, ready_ns, plan);
            project.services[index].observed = Some(observed);
        }
        learn_suites(&mut project, &facts);
        project.work_ns = match has_commands(&project) {
            true => Some(SinceStart(outcome.simulated_ns).ns_since(ready_ns))
                .filter(|&ns| ns < FAULTS_NS),
            false => work_ns(&project, &facts, ready_ns),
        };
        let first_ns = simulation
            .first_command_ended_ns()
            .map_or(0, |ns| ns.ns_since(outcome.ready_ns.unwrap_or_default()));
        let duration_ns =
            plan.duration_ns.unwrap_or_else(|| fit(&project, &facts, ready_ns, first_ns));
        let (calm, has_failed) = calm_timeline(&outcome, plan, duration_ns);
        let is_suite =
            |name: &str| project.services.iter().any(|it| it.name == name && it.suite.is_some());
        let is_broken = outcome.violations().any(|(_, it)| is_suite(&it.node))
            || outcome.doubts.iter().any(|it| it.kind == DoubtKind::NoTest);
        let is_unhealthy = |(service, facts): (&Service, &Facts)| {
            service.role() == Some(Role::Server)
                && facts.behaviour.was_healthy
                && !facts.behaviour.is_healthy
        };
        let has_trouble =
            has_failed || is_broken || project.services.iter().zip(&facts).any(is_unhealthy);
        let is_unsure = |(service, facts): &(&Service, &Facts)| {
            service.declared_role.is_none()
                && service.role() == Some(Role::Server)
                && facts.behaviour.first_exit.is_none()
                && may_be_suite(&project, service, facts, true)
        };
        let unsure = project.services.iter().zip(&facts).filter(is_unsure);
        let unsure = unsure.map(|(service, _)| service.name.clone()).collect();
        Ok(Baseline {
            project,
            duration_ns,
            calm: Timeline { seed, ..calm },
            has_trouble,
            is_broken,
            unsure,
        })
    }
}

/// Outages are hidden only if there is a server to have them.
fn learn_suites(project: &mut Project, facts: &[Facts]) {
    let has_server = project.services.iter().any(|it| it.role() == Some(Role::Server));
    let has_outages = has_server && !project.faults.is_empty();
    for (service, Facts { behaviour, .. }) in project.services.iter_mut().zip(facts) {
        let hides_outages = has_outages && service.declared_outages != Some(Outages::Shown);
        service.suite = behaviour.suite.map(|suite| Suite { hides_outages, ..suite });
    }
}

fn has_commands(project: &Project) -> bool {
    project.services.iter().any(|service| project.has_test_commands(service))
}

/// Runs for the usual duration, and then for as long as it is worth waiting for a service to end.
fn watch(
    simulation: &mut Simulation,
    project: &Project,
    duration_ns: Option<u64>,
) -> Result<Vec<Facts>, WorldError> {
    let nodes = || (0..project.services.len()).map(NodeId);
    let mut facts: Vec<_> =
        nodes().map(|_| Facts { behaviour: Behaviour::default(), has_listened: false }).collect();
    let (mut now_ns, mut usual_effort) = (0, None);
    loop {
        now_ns += (now_ns / 64).max(SECOND / 4);
        let usual_ns = match duration_ns {
            Some(duration_ns) => duration_ns.min(DURATION_NS),
            None => simulation.ready_ns().map_or(u64::MAX, |ns| ns.0 + DURATION_NS),
        };
        now_ns = if usual_effort.is_none() && !has_commands(project) {
            now_ns.min(usual_ns)
        } else {
            now_ns
        };
        simulation.run_to(Point::at(now_ns))?;
        for (node, facts) in nodes().zip(&mut facts) {
            facts.behaviour = simulation.behaviour_of(node);
            facts.has_listened |= simulation.kernel().is_listening(node);
        }
        if simulation.is_over() {
            return Ok(facts);
        }
        if now_ns >= usual_ns && !has_commands(project) {
            let spent = simulation.effort() - *usual_effort.get_or_insert(simulation.effort());
            let is_suite = |(service, facts): (&Service, &Facts)| {
                facts.behaviour.first_exit.is_none()
                    && may_be_suite(project, service, facts, duration_ns.is_some())
            };
            let suites: Vec<_> =
                project.services.iter().zip(&facts).filter(|&it| is_suite(it)).collect();
            let is_declared = suites.iter().any(|it| it.0.declared_role == Some(Role::Test));
            let late_ns = simulation.ready_ns().unwrap_or_default().0
                + duration_ns.unwrap_or(0).max(PHASE_NS_MAX);
            let budget = match !suites.is_empty() {
                _ if facts.iter().any(|it| it.behaviour.is_testing) => u64::MAX,
                _ if now_ns >= late_ns && !is_declared => 0,
                true => SUITE_EFFORT,
                false if duration_ns.is_some_and(|ns| now_ns >= ns) => 0,
                false => GLANCE_EFFORT,
            };
            if spent >= budget {
                return Ok(facts);
            }
        }
    }
}

/// Its exit status is all that it could ever tell. Under a `--duration` that it outlasts, it must
/// also depend on another service, or every long sleep would be a test that was cut off.
fn may_be_suite(project: &Project, service: &Service, facts: &Facts, has_duration: bool) -> bool {
    let Facts { behaviour, has_listened } = facts;
    let is_silent = !(behaviour.has_reported || behaviour.was_healthy || *has_listened);
    match service.declared_role {
        Some(role) => role != Role::Server && !behaviour.has_reported,
        None => {
            is_silent
                && service.restart != Restart::Always
                && conditions_on(project, service).next().is_none()
                && !(has_duration && service.depends_on.is_empty())
        }
    }
}

/// What other services wait for of this one.
fn conditions_on<'a>(
    project: &'a Project,
    service: &'a Service,
) -> impl Iterator<Item = Condition> + 'a {
    let dependencies = project.services.iter().flat_map(|it| &it.depends_on);
    dependencies.filter(|it| it.service == service.name).map(|it| it.condition)
}

fn observe(
    project: &Project,
    service: &Service,
    facts: &Facts,
    ready_ns: SinceStart,
    plan: BaselinePlan,
) -> Observed {
    let Facts { behaviour, has_listened } = facts;
    let exit = behaviour.first_exit.filter(|exit| {
        plan.duration_ns.is_none_or(|ns| {
            exit.time_ns < SinceStart(ns) || may_be_suite(project, service, facts, true)
        })
    });
    let lifetime = match exit {
        None if behaviour.has_started => Lifetime::Endless,
        Some(exit)
            if exit.has_succeeded
                && exit.time_ns <= ready_ns
                && service.restart != Restart::Always =>
        {
            Lifetime::Boot
        }
        Some(exit) if exit.has_succeeded && exit.run_ns < AT_ONCE_NS => Lifetime::Brief,
        Some(exit) if exit.has_succeeded => Lifetime::Finite,
        _ => Lifetime::Unknown,
    };
    let is_needed = conditions_on(project, service).next().is_some();
    let serves = behaviour.was_healthy
        || *has_listened && (service.depends_on.is_empty() || !lifetime.ends());
    let outlasts_timeline = exit.is_some_and(|exit| exit.run_ns >= DURATION_NS);
    let role = match lifetime {
        _ if project.has_test_commands(service) || behaviour.suite.is_some() => Role::Test,
        _ if conditions_on(project, service).any(|it| it == Condition::CompletedSuccessfully) => {
            Role::Job
        }
        _ if serves
            || behaviour.has_daemonized
            || service.restart == Restart::Always && service.faults =>
        {
            Role::Server
        }
        // An endless client is known only by the project's wish to spare it.
        Lifetime::Endless if service.faults || is_needed => Role::Server,
        Lifetime::Unknown if is_needed || service.faults && service.depends_on.is_empty() => {
            Role::Server
        }
        Lifetime::Finite if is_needed && outlasts_timeline => Role::Server,
        Lifetime::Boot => Role::Job,
        _ if is_needed => Role::Job,
        _ => Role::Test,
    };
    Observed { role, lifetime }
}

/// From readiness to the end of the last test, if nothing keeps the system at work after that.
fn work_ns(project: &Project, facts: &[Facts], ready_ns: SinceStart) -> Option<u64> {
    let mut ends_ns = Vec::new();
    for (service, Facts { behaviour, .. }) in project.services.iter().zip(facts) {
        let exit = behaviour.first_exit.filter(|_| service.restart != Restart::Always);
        match (service.role(), exit) {
            (Some(Role::Test), Some(exit)) => ends_ns.push(exit.time_ns.ns_since(ready_ns)),
            (Some(Role::Test), None) => return None,
            (_, None) if behaviour.has_reported => return None,
            _ => {}
        }
    }
    ends_ns.into_iter().max()
}

/// A duration whose stretch with faults covers the jobs, the tests and the schedule.
fn fit(project: &Project, facts: &[Facts], ready_ns: SinceStart, first_command_ns: u64) -> u64 {
    let workers =
        project.services.iter().zip(facts).filter(|(it, _)| it.role() != Some(Role::Server));
    let exits_ns =
        workers.filter_map(|(_, it)| Some(it.behaviour.first_exit?.time_ns.ns_since(ready_ns)));
    // A scheduled fault that is longer than any recovery is meant to last.
    let schedule_ns = project.schedule.iter().map(|entry| match entry.latest_ns() {
        (start_ns, length_ns) if length_ns > PHASE_NS_MAX => start_ns,
        (start_ns, length_ns) => start_ns + length_ns,
    });
    let faults_ns =
        exits_ns.chain(schedule_ns).fold(FAULTS_NS + first_command_ns / SECOND * SECOND, u64::max);
    let duration_ns = project.quiet.duration_ns(faults_ns).unwrap_or(faults_ns);
    duration_ns.max(DURATION_NS).next_multiple_of(SECOND)
}

/// Also says whether a property failed within it.
fn calm_timeline(outcome: &Outcome, plan: BaselinePlan, duration_ns: u64) -> (Timeline, bool) {
    let failed_ns = outcome.violations().map(|(_, it)| it.time_ns).min();
    let (duration_ns, has_failed) = match (failed_ns, plan.duration_ns) {
        (Some(ns), None) => {
            (duration_ns.max(ns.ns_since(outcome.ready_ns.unwrap_or_default()) + SECOND), true)
        }
        _ => (duration_ns, failed_ns.is_some_and(|ns| ns <= SinceStart(duration_ns))),
    };
    (Timeline::new(0, duration_ns, Vec::new()), has_failed)
}
