//! Plays the steps of a scenario in turn. A step that fails breaks a property of its own name.

use std::collections::BTreeSet;

use elsewhen_faults::{Fault, Mix, Planner, Scheduled};
use elsewhen_linux::{Ending, KernelError, NodeId, Pid, Streams};
use elsewhen_project::{Act, COMMAND_NS_MAX, Expected, ScriptStep};
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;

use super::services::describe;
use super::{Action, Simulation};
use crate::properties::sdk::Assertion;
use crate::{DoubtKind, PropertyKind, WorldError};

/// What the log says as a step begins.
pub const STEP_NOTE: &str = "step ";

const POLL_NS: u64 = 10_000_000;
/// A command that has not done as expected is tried about this many times, but not too often.
const TRIES: u64 = 30;
const RETRY_NS_MIN: u64 = 100_000_000;
/// Before each fault, so that seeds strike at different points.
const HESITATION_NS_MAX: u64 = 20_000_000;
const OUTPUT_BYTES_MAX: usize = 1 << 20;
const OUTPUT_CHARACTERS_SHOWN: usize = 300;

pub struct ScriptRunner {
    random: Pcg64Mcg,
    /// Of the step in hand.
    index: usize,
    /// `None` until that has begun.
    deadline_ns: Option<u64>,
    /// It does nothing more before this.
    next_ns: u64,
    command: Option<(NodeId, Pid)>,
    /// The commands that run beside the steps, each with its step.
    started: Vec<((NodeId, Pid), usize)>,
    output: Vec<u8>,
    /// How its latest command ended, until that is judged.
    ending: Option<Ending>,
    /// Why it has not passed so far.
    complaint: String,
    /// Its fault waits for a trigger.
    is_armed: bool,
    /// The steps whose line has been logged.
    sighted: BTreeSet<usize>,
    /// Its last step has passed, or any property has failed.
    pub is_over: bool,
}

impl ScriptRunner {
    pub fn new(seed: u64) -> Self {
        Self {
            random: Pcg64Mcg::seed_from_u64(seed),
            index: 0,
            deadline_ns: None,
            next_ns: 0,
            command: None,
            started: Vec::new(),
            output: Vec::new(),
            ending: None,
            complaint: String::new(),
            is_armed: false,
            sighted: BTreeSet::new(),
            is_over: false,
        }
    }

    pub fn reseed(&mut self, seed: u64) {
        self.random = Pcg64Mcg::seed_from_u64(seed);
    }

    pub fn hear(&mut self, bytes: &[u8]) {
        self.output.extend(bytes.iter().take(OUTPUT_BYTES_MAX - self.output.len()));
    }

    /// Its node has gone down.
    pub fn lose_command(&mut self, node: NodeId) {
        self.started.retain(|((on, _), _)| *on != node);
        if self.command.take_if(|(on, _)| *on == node).is_some() {
            self.ending = Some(Ending::Signaled(libc::SIGKILL as u8));
        }
    }
}

enum Progress {
    Passed,
    /// It fails if this lasts until its deadline.
    NotYet,
    Failed,
}

impl Simulation<'_> {
    pub(super) fn play_script(&mut self) -> Result<(), WorldError> {
        while let Some(step) = self.project.script.get(self.script.index) {
            let now_ns = self.kernel.now_ns();
            let deadline_ns = match self.script.deadline_ns {
                Some(deadline_ns) => deadline_ns,
                None => self.begin_step(step),
            };
            let progress = if now_ns < self.script.next_ns {
                Progress::NotYet
            } else {
                self.try_step(&step.act)?
            };
            let wake_ns =
                if now_ns < self.script.next_ns { self.script.next_ns } else { now_ns + POLL_NS };
            match progress {
                Progress::NotYet if now_ns < deadline_ns => {
                    self.agenda.insert((wake_ns.min(deadline_ns), Action::PlayScript));
                    return Ok(());
                }
                Progress::Passed => self.end_step(step, true),
                _ => {
                    self.end_step(step, false);
                    break;
                }
            }
        }
        self.script.is_over = true;
        Ok(())
    }

    /// Returns its deadline.
    fn begin_step(&mut self, step: &ScriptStep) -> u64 {
        self.note(format!("{STEP_NOTE}{}: {}", self.script.index + 1, step.text));
        let (now_ns, script) = (self.kernel.now_ns(), &mut self.script);
        let delay_ns = match step.act {
            Act::Wait { least_ns, most_ns } => {
                script.random.random_range(least_ns..=most_ns.max(least_ns))
            }
            Act::Strike { .. } => script.random.random_range(0..HESITATION_NS_MAX),
            _ => 0,
        };
        script.next_ns = now_ns.saturating_add(delay_ns);
        *script.deadline_ns.insert(script.next_ns.max(now_ns.saturating_add(step.act.longest_ns())))
    }

    fn end_step(&mut self, step: &ScriptStep, has_passed: bool) {
        let complaint = std::mem::take(&mut self.script.complaint);
        // These steps set the scene or ask for evidence, so the program is not what failed.
        if !has_passed && matches!(step.act, Act::Strike { .. }) {
            let text = format!("no fault struck at {}: {complaint}", step.place);
            self.doubt(DoubtKind::NoFault, text);
        } else if !has_passed && matches!(step.act, Act::AwaitReady { .. } | Act::Model { .. }) {
            self.note(complaint);
        } else if !matches!(step.act, Act::Setting | Act::Wait { .. } | Act::Heal { .. }) {
            let node = step
                .act
                .nodes()
                .first()
                .and_then(|name| self.node_named(name))
                .unwrap_or(NodeId(0));
            let details = Some(complaint).filter(|_| !has_passed).into();
            let (name, location) = (step.text.clone(), Some(step.place.clone()));
            self.observe(
                node,
                Assertion {
                    name,
                    kind: PropertyKind::Always,
                    holds: Some(has_passed),
                    details,
                    location,
                },
                None,
            );
        }
        (self.script.index, self.script.deadline_ns) = (self.script.index + 1, None);
    }

    /// Passes unless there is a complaint.
    fn unless(&mut self, complaint: Option<impl ToString>, otherwise: Progress) -> Progress {
        let Some(complaint) = complaint else { return Progress::Passed };
        self.script.complaint = complaint.to_string();
        otherwise
    }

    fn try_step(&mut self, act: &Act) -> Result<Progress, WorldError> {
        use Progress::*;
        let is_sighted = self.script.sighted.contains(&self.script.index);
        Ok(match act {
            Act::Setting | Act::Wait { .. } => Passed,
            Act::AwaitReady { .. } => self.unless(
                self.ready_ns.is_none().then_some("the cluster never became ready"),
                NotYet,
            ),
            Act::Strike { fault, .. } => {
                let is_waiting = self.strike_as_scripted(fault)?;
                self.unless(is_waiting.then_some("its trigger never came"), NotYet)
            }
            Act::Heal { nodes } => {
                let nodes: Vec<_> = nodes.iter().flat_map(|name| self.node_named(name)).collect();
                self.heal_where(|touched| {
                    nodes.is_empty() || touched.iter().any(|it| nodes.contains(it))
                })?;
                Passed
            }
            Act::Start { node, command } => {
                let launched = self.launch_scripted(node, command, Streams::Logged)?;
                self.script.started.extend(launched.iter().map(|&it| (it, self.script.index)));
                self.unless(launched.err(), Failed)
            }
            Act::Run { node, command, expected, within_ns } => {
                self.try_command(node, command, expected, *within_ns)?
            }
            Act::Log { is_wanted: true, .. } => {
                self.unless((!is_sighted).then_some("no such line came"), NotYet)
            }
            Act::Log { is_wanted: false, .. } => {
                self.unless(is_sighted.then_some("such a line came"), Failed)
            }
            Act::Holds { property, .. } => {
                let holds =
                    self.properties.observations.get(property).is_some_and(|seen| seen.passes());
                self.unless((!holds).then_some("no program has reported it true"), NotYet)
            }
            Act::Model { check } => {
                let is_empty = self.histories.is_empty(*check);
                self.unless(is_empty.then_some("no program has recorded an operation"), Failed)
            }
        })
    }

    /// Says whether the fault still waits for its trigger.
    fn strike_as_scripted(&mut self, entry: &Scheduled) -> Result<bool, WorldError> {
        if !self.script.is_armed {
            let (mix, schedule) = (&Mix::none(), std::slice::from_ref(entry));
            let planned: Vec<Fault> = Planner { mix, schedule, ..self.project.planner() }
                .plan(self.script.random.random(), 0);
            planned
                .into_iter()
                .try_for_each(|fault| self.launch_fault(super::faults::SCRIPTED, fault))?;
        }
        self.script.is_armed = self.faults.is_armed(super::faults::SCRIPTED);
        Ok(self.script.is_armed)
    }

    /// The inner error says why the node cannot run it now.
    fn launch_scripted(
        &mut self,
        name: &str,
        command: &str,
        streams: Streams,
    ) -> Result<Result<(NodeId, Pid), String>, WorldError> {
        let node = self.node_named(name).expect("the script's nodes were checked");
        if self.require_up(node).is_err() {
            return Ok(Err(format!("{name} is down")));
        }
        match self.launch(node, &["/bin/sh".into(), "-c".into(), command.into()], streams) {
            Ok(pid) => Ok(Ok((node, pid))),
            Err(KernelError::Refused(cause)) if self.is_excused(node) => Ok(Err(cause)),
            Err(error) => Err(super::blame(name, error)),
        }
    }

    fn try_command(
        &mut self,
        node: &str,
        command: &str,
        expected: &Expected,
        within_ns: Option<u64>,
    ) -> Result<Progress, WorldError> {
        let complaint = match self.script.ending.take() {
            Some(ending) => {
                let output =
                    String::from_utf8_lossy(&std::mem::take(&mut self.script.output)).into_owned();
                self.require_found(self.script.index, ending, &output)?;
                objection(expected, ending, &output)
            }
            None if self.script.command.is_some() => return Ok(Progress::NotYet),
            None => match self.launch_scripted(node, command, Streams::Captured)? {
                Ok(running) => {
                    self.script.command = Some(running);
                    if self.script.complaint.is_empty() {
                        let limit =
                            std::time::Duration::from_nanos(within_ns.unwrap_or(COMMAND_NS_MAX));
                        self.script.complaint = format!("it had not ended after {limit:?}");
                    }
                    return Ok(Progress::NotYet);
                }
                Err(cause) => Some(cause),
            },
        };
        self.script.next_ns =
            self.kernel.now_ns() + within_ns.map_or(0, |ns| RETRY_NS_MIN.max(ns / TRIES));
        Ok(self.unless(
            complaint,
            if within_ns.is_some() { Progress::NotYet } else { Progress::Failed },
        ))
    }

    /// A command that never ran shows nothing, whether its step expects success or failure.
    fn require_found(&self, step: usize, ending: Ending, output: &str) -> Result<(), WorldError> {
        // In a pipeline or a list, only the shell's complaint tells.
        let is_complaint =
            |line: &&str| line.starts_with("/bin/sh: ") && line.ends_with("not found");
        let complaint = match output.lines().find(is_complaint) {
            Some(line) => line,
            None if matches!(ending, Ending::Exited(126 | 127)) => {
                output.lines().last().unwrap_or_default()
            }
            None => return Ok(()),
        };
        let ScriptStep { place, text, .. } = &self.project.script[step];
        Err(WorldError::Input(
            format!("{place}: a command was not found, or cannot be run: {text}\n{complaint}")
                .trim_end()
                .into(),
        ))
    }

    /// Says whether the process was one of the script's commands.
    pub(super) fn script_takes_ending(
        &mut self,
        node: NodeId,
        pid: Pid,
        ending: Ending,
    ) -> Result<bool, WorldError> {
        if let Some(index) = self.script.started.iter().position(|it| it.0 == (node, pid)) {
            let (_, step) = self.script.started.remove(index);
            let is_missing = matches!(ending, Ending::Exited(126 | 127));
            let said =
                if is_missing { self.containers[node.0].transcript.last_error() } else { "" };
            return self.require_found(step, ending, said).map(|()| true);
        }
        let is_ours = self.script.command.take_if(|it| *it == (node, pid)).is_some();
        if is_ours {
            self.script.ending = Some(ending);
        }
        Ok(is_ours)
    }

    pub(super) fn script_reads_line(&mut self, node: NodeId, text: &str) {
        for (index, step) in self.project.script.iter().enumerate().skip(self.script.index) {
            if let Act::Log { node: name, line, since, .. } = &step.act
                && *since <= self.script.index
                && name == self.name_of(node)
                && text.contains(line)
            {
                self.script.sighted.insert(index);
            }
        }
    }
}

fn objection(expected: &Expected, ending: Ending, output: &str) -> Option<String> {
    let (has_succeeded, output) = (ending == Ending::Exited(0), output.trim());
    let is_met = match expected {
        Expected::Failure => !has_succeeded,
        Expected::Success => has_succeeded,
        Expected::Containing(text) => has_succeeded && output.contains(text),
        Expected::Lacking(text) => has_succeeded && !output.contains(text),
        Expected::Exactly(text) => has_succeeded && output == text,
    };
    let start = output.char_indices().nth_back(OUTPUT_CHARACTERS_SHOWN).map_or(0, |(at, _)| at);
    (!is_met).then(|| format!("it {} and printed {:?}", describe(ending), &output[start..]))
}
