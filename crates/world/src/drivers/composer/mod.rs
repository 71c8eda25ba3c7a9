//! Runs the commands of a test template, as Antithesis's test composer does.

mod template;

use std::collections::BTreeMap;

use elsewhen_linux::{Ending, KernelError, NodeId, Streams};
use elsewhen_project::{CommandKind, Project, TEMPLATES_FOLDER, TestCommand};
use elsewhen_random::Stream;
use rand::Rng;
use template::{TemplateRun, is_final};

use super::{Driver, Reply, Request};
use crate::PropertyKind;
use crate::evidence::Evidence;
use crate::nodes::{self, Nodes, ProcessId, blame, describe};
use crate::properties::sdk::Assertion;
use crate::status::Status;

/// Commands start about 2 to the power of one of these apart, in nanoseconds: 4 ms to 1 s.
const GAP_EXPONENTS: std::ops::Range<u32> = 22..30;

static NO_TEMPLATES: BTreeMap<String, Vec<TestCommand>> = BTreeMap::new();

pub struct Composer<'a> {
    templates: &'a BTreeMap<String, Vec<TestCommand>>,
    random: Stream,
    due_ns: Option<u64>,
    /// This is `None` until a template has been chosen.
    run: Option<TemplateRun<'a>>,
    first_ended_ns: Option<u64>,
}

/// A command that the timeline still waits for.
pub struct Unfinished<'a> {
    pub name: String,
    pub service: &'a str,
    pub property: String,
    pub is_running: bool,
    pub is_final: bool,
}

fn property_of(template: &str, command: &TestCommand) -> String {
    format!("{template}/{} exits with status 0", command.name)
}

impl<'a> Composer<'a> {
    pub fn new(project: &'a Project, random: Stream) -> Self {
        Self {
            templates: project.harness.as_ref().map_or(&NO_TEMPLATES, |it| &it.templates),
            random,
            due_ns: None,
            run: None,
            first_ended_ns: None,
        }
    }

    /// Each command of each template has a property of its own.
    pub fn properties(&self) -> Vec<String> {
        let templates = self.templates.iter();
        templates.flat_map(|(name, all)| all.iter().map(|it| property_of(name, it))).collect()
    }

    /// When the `first_` command ended, if there was one.
    pub fn first_ended_ns(&self) -> Option<u64> {
        self.first_ended_ns
    }

    pub fn is_finished(&self) -> bool {
        self.run.as_ref().is_some_and(TemplateRun::is_finished)
    }

    /// Until a template is chosen, the `first_` command of any one may yet have to run.
    pub fn forbids_faults(&self) -> bool {
        match &self.run {
            Some(run) => run.forbids_faults(),
            None => self.templates.values().flatten().any(|it| it.role == CommandKind::First),
        }
    }

    pub fn has_skipped_checks(&self) -> bool {
        self.run.as_ref().is_some_and(TemplateRun::has_skipped_checks)
    }

    pub fn has_work(&self) -> bool {
        self.run.as_ref().is_some_and(|run| run.awaited(true).is_some())
    }

    /// Drivers that repeat count only with `awaits_drivers`, or if a final check waits for them.
    pub fn unfinished(&self, awaits_drivers: bool) -> Option<Unfinished<'a>> {
        let run = self.run.as_ref()?;
        let (command, is_running) = run.awaited(awaits_drivers)?;
        Some(Unfinished {
            name: format!("{}/{}", run.name(), command.name),
            service: &command.service,
            property: property_of(run.name(), command),
            is_running,
            is_final: is_final(command.role),
        })
    }

    /// The first choice comes a while after the cluster is ready, so branches from there differ.
    pub fn schedule(&mut self, now_ns: u64) {
        if !self.templates.is_empty() {
            let shortest_ns = 1 << self.random.random_range(GAP_EXPONENTS);
            let gap_ns = self.random.random_range(shortest_ns..2 * shortest_ns);
            self.due_ns = Some(now_ns.saturating_add(gap_ns));
        }
    }
}

/// Does nothing while the command's node cannot run it.
fn start<'a>(
    run: &mut TemplateRun<'a>,
    command: &'a TestCommand,
    nodes: &mut Nodes,
    status: Status,
) -> Reply {
    let is_up = |&node: &NodeId| status.container(node).is_running() && !status.is_paused(node);
    let Some(node) = nodes.named(&command.service).filter(is_up) else { return Ok(None) };
    let name = format!("{}/{}", run.name(), command.name);
    let hook = nodes::command(vec![format!("{TEMPLATES_FOLDER}/{name}")]);
    let process = match nodes.launch(node, &hook, Streams::Logged) {
        Err(KernelError::Refused(_)) if status.is_excused(node, nodes.now_ns()) => return Ok(None),
        other => other.map_err(|error| blame(&command.service, error))?,
    };
    nodes.note_on(node, &format!("{name} starts as process {}", process.pid));
    run.command_started(process, command);
    Ok(is_final(command.role).then_some(Request::RenewOvertime))
}

impl Driver for Composer<'_> {
    fn next_due(&self) -> Option<u64> {
        self.due_ns
    }

    fn run_due(&mut self, nodes: &mut Nodes, status: Status, evidence: &mut Evidence) -> Reply {
        self.schedule(nodes.now_ns());
        let random = &mut self.random;
        let run = self.run.get_or_insert_with(|| TemplateRun::choose(self.templates, random));
        run.choose_ending(nodes.now_ns() >= status.phases().quiet_from_ns(), random);
        match run.forbids_faults() {
            true => Ok(Some(Request::Heal(Vec::new()))),
            false => self.resume(nodes, status, evidence),
        }
    }

    fn resume(&mut self, nodes: &mut Nodes, status: Status, _: &mut Evidence) -> Reply {
        let Some(run) = &mut self.run else { return Ok(None) };
        run.prepare_ending().into_iter().for_each(|process| nodes.kill(process));
        // Overtime is for finishing, so it starts no more load.
        if status.phases().is_in_overtime() && run.is_under_load() {
            return Ok(None);
        }
        match run.choose_command(&mut self.random) {
            Some(command) => start(run, command, nodes, status),
            None => Ok(None),
        }
    }

    fn owns(&self, process: ProcessId) -> bool {
        self.run.as_ref().is_some_and(|run| run.command_of(process).is_some())
    }

    fn process_ended(
        &mut self,
        process: ProcessId,
        ending: Ending,
        nodes: &mut Nodes,
        status: Status,
        evidence: &mut Evidence,
    ) -> Reply {
        let Some(run) = &mut self.run else { return Ok(None) };
        let Some(command) = run.command_of(process) else { return Ok(None) };
        let (ProcessId { node, pid }, now_ns, how) = (process, nodes.now_ns(), describe(ending));
        let description = format!("{}/{} (process {pid}) {how}", run.name(), command.name);
        nodes.note_on(node, &description);
        let name = property_of(run.name(), command);
        let assertion = |holds, details: String| Assertion {
            name: name.clone(),
            kind: PropertyKind::Always,
            holds: Some(holds),
            details: details.into(),
            location: None,
        };
        let mut is_lost = false;
        if ending == Ending::Exited(0) {
            evidence.observe(nodes, node, assertion(true, description), None);
        } else {
            let diagnoses = evidence.diagnose_exit(node, &how, now_ns);
            let first = &diagnoses[0];
            is_lost = status.is_excused(node, now_ns) && diagnoses.iter().all(|it| !it.is_crash);
            if !is_lost
                && !evidence.blames_refusal(nodes, node, &first.message, Some(first.has_trace))
            {
                for diagnosis in diagnoses {
                    let failure = assertion(false, diagnosis.appended_to(&description));
                    evidence.observe(nodes, node, failure, Some(diagnosis.identity));
                }
            }
        }
        run.command_ended(process, is_lost);
        if command.role == CommandKind::First {
            self.first_ended_ns = Some(now_ns);
        }
        Ok(is_final(command.role).then_some(Request::ProbeRecovery))
    }

    fn node_stopped(&mut self, node: NodeId) {
        self.run.iter_mut().for_each(|run| run.node_stopped(node));
    }
}
