//! Runs the commands of a test template, by the rules that their prefixes have in Antithesis.

use std::collections::BTreeMap;

use elsewhen_linux::{Ending, KernelError, NodeId, Pid};
use elsewhen_project::{CommandKind, Hook, Project, TEMPLATES_FOLDER, TestCommand};
use rand::seq::{IndexedRandom, IteratorRandom};
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;

use super::exits::with_message;
use super::services::{Phase, blame, describe};
use super::{Action, Simulation};
use crate::properties::sdk::Assertion;
use crate::{PropertyKind, WorldError, nodes};

/// Commands start about 2 to the power of one of these apart, in nanoseconds: 4 ms to 1 s.
const GAP_EXPONENTS: std::ops::Range<u32> = 22..30;
const DRIVERS_MAX: usize = 8;
const ANYTIME_MAX: usize = 2;

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    /// The template has yet to be chosen.
    Unbegun,
    /// One command with this role is to run, once nothing else does.
    Due(CommandKind),
    Driving,
    /// That command runs.
    Alone(CommandKind),
    /// It only remains for the timeline to end.
    Finished,
}

pub struct Composer<'a> {
    random: Pcg64Mcg,
    stage: Stage,
    template: &'a str,
    /// Those of the template that this timeline uses.
    commands: Vec<&'a TestCommand>,
    drivers_max: usize,
    running: BTreeMap<(NodeId, Pid), &'a TestCommand>,
    /// It waits for the other drivers to end, and none starts meanwhile.
    next_serial: Option<&'a TestCommand>,
    /// The template that has yet to be chosen may have a `first_` command.
    awaits_first: bool,
    has_started_driver: bool,
    has_finished_driver: bool,
    has_lost_command: bool,
    /// Zero if there was no `first_` command.
    pub first_ended_ns: u64,
}

/// A command that the timeline still waits for.
pub struct Unfinished<'a> {
    pub name: String,
    pub service: &'a str,
    pub property: String,
    pub is_running: bool,
    pub is_final: bool,
}

fn is_final(kind: CommandKind) -> bool {
    matches!(kind, CommandKind::Eventually | CommandKind::Finally)
}

pub fn property_of(template: &str, command: &TestCommand) -> String {
    format!("{template}/{} exits with status 0", command.name)
}

impl<'a> Composer<'a> {
    pub fn new(project: &Project, seed: u64) -> Self {
        let mut commands = project.harness.iter().flat_map(|it| it.templates.values().flatten());
        Self {
            random: Pcg64Mcg::seed_from_u64(seed),
            stage: Stage::Unbegun,
            template: "",
            commands: Vec::new(),
            drivers_max: 1,
            running: BTreeMap::new(),
            next_serial: None,
            awaits_first: commands.any(|command| command.role == CommandKind::First),
            has_started_driver: false,
            has_finished_driver: false,
            has_lost_command: false,
            first_ended_ns: 0,
        }
    }

    pub fn reseed(&mut self, seed: u64) {
        self.random = Pcg64Mcg::seed_from_u64(seed);
    }

    pub fn is_finished(&self) -> bool {
        self.stage == Stage::Finished
    }

    pub fn forbids_faults(&self) -> bool {
        self.awaits_first || matches!(self.stage, Stage::Due(_) | Stage::Alone(_) | Stage::Finished)
    }

    /// Drivers that repeat count only with `awaits_drivers`, or if a final check waits for them.
    pub fn unfinished(&self, awaits_drivers: bool) -> Option<Unfinished<'a>> {
        let has_ending = self.has(CommandKind::Eventually)
            || self.has(CommandKind::Finally) && !self.has_lost_command;
        let is_awaited = |it: &&&TestCommand| {
            awaits_drivers
                || has_ending
                || self.stage != Stage::Driving
                || it.role == CommandKind::SingletonDriver
        };
        let running = self.running.values().find(is_awaited);
        let due = self.commands.iter().find(|it| match self.stage {
            Stage::Due(kind) => it.role == kind,
            Stage::Driving => has_ending && is_final(it.role),
            _ => false,
        });
        running.or(due).map(|&command| Unfinished {
            name: format!("{}/{}", self.template, command.name),
            service: &command.service,
            property: property_of(self.template, command),
            is_running: running.is_some(),
            is_final: is_final(command.role),
        })
    }

    /// A fault has ended a command, so the only kind of final check that it has cannot run.
    pub fn has_skipped_checks(&self) -> bool {
        self.has_lost_command
            && self.stage == Stage::Driving
            && self.has(CommandKind::Finally)
            && !self.has(CommandKind::Eventually)
    }

    /// Its node has gone down.
    pub fn lose_commands(&mut self, node: NodeId) {
        if self.running.extract_if(.., |&(on, _), _| on == node).count() > 0 {
            self.has_lost_command = true;
            self.stage = match self.stage {
                Stage::Alone(CommandKind::First) => Stage::Driving,
                Stage::Alone(_) => Stage::Finished,
                other => other,
            };
        }
    }

    fn has(&self, role: CommandKind) -> bool {
        self.commands.iter().any(|command| command.role == role)
    }

    fn count(&self, is_counted: fn(CommandKind) -> bool) -> usize {
        self.running.values().filter(|command| is_counted(command.role)).count()
    }

    /// A timeline has one singleton driver and no other, or else no singleton.
    fn begin(&mut self, templates: &'a BTreeMap<String, Vec<TestCommand>>) {
        let (name, commands) =
            templates.iter().choose(&mut self.random).expect("there is a template");
        let driver = commands.iter().filter(|it| it.role.is_driver()).choose(&mut self.random);
        let singleton = driver.filter(|driver| driver.role == CommandKind::SingletonDriver);
        let is_used = |it: &&TestCommand| match singleton {
            Some(singleton) => *it == singleton || !it.role.is_driver(),
            None => it.role != CommandKind::SingletonDriver,
        };
        (self.template, self.commands) = (name, commands.iter().filter(is_used).collect());
        self.drivers_max = self.random.random_range(1..=DRIVERS_MAX);
        self.awaits_first = false;
        // The workload may be a service's own process.
        (self.has_started_driver, self.has_finished_driver) = (driver.is_none(), driver.is_none());
        self.stage = if self.has(CommandKind::First) {
            Stage::Due(CommandKind::First)
        } else {
            Stage::Driving
        };
    }

    fn singleton_is_over(&self) -> bool {
        self.has(CommandKind::SingletonDriver)
            && self.has_started_driver
            && self.count(CommandKind::is_driver) == 0
    }

    fn choose_ending(&mut self) -> Option<CommandKind> {
        let will_finish = self.has_finished_driver || self.count(CommandKind::is_driver) > 0;
        let allowed = [
            (CommandKind::Eventually, self.has_started_driver),
            (CommandKind::Finally, will_finish && !self.has_lost_command),
        ];
        let roles: Vec<_> = allowed
            .into_iter()
            .filter(|&(role, is_allowed)| is_allowed && self.has(role))
            .collect();
        roles.choose(&mut self.random).map(|&(role, _)| role)
    }

    fn may_start(&self, role: CommandKind) -> bool {
        let is_clear =
            self.count(|role| role == CommandKind::SerialDriver) == 0 && self.next_serial.is_none();
        match (self.stage, role) {
            (Stage::Due(due), _) => role == due && self.running.is_empty(),
            (Stage::Driving, CommandKind::ParallelDriver) => {
                is_clear && self.count(CommandKind::is_driver) < self.drivers_max
            }
            (Stage::Driving, CommandKind::SerialDriver) => is_clear,
            (Stage::Driving, CommandKind::SingletonDriver) => !self.has_started_driver,
            (Stage::Driving, CommandKind::Anytime) => {
                self.count(|role| role == CommandKind::Anytime) < ANYTIME_MAX
            }
            _ => false,
        }
    }

    fn choose_command(&mut self) -> Option<&'a TestCommand> {
        let has_drivers = self.count(CommandKind::is_driver) > 0;
        if let Some(serial) =
            self.next_serial.take_if(|_| !has_drivers).filter(|_| self.stage == Stage::Driving)
        {
            return Some(serial);
        }
        let allowed: Vec<_> =
            self.commands.iter().copied().filter(|it| self.may_start(it.role)).collect();
        let chosen = *allowed.choose(&mut self.random)?;
        if chosen.role == CommandKind::SerialDriver && has_drivers {
            self.next_serial = Some(chosen);
            return None;
        }
        Some(chosen)
    }
}

impl<'a> Simulation<'a> {
    /// The first choice comes a while after the cluster is ready, so branches from there differ.
    pub(super) fn schedule_command(&mut self) {
        if self.project.harness.as_ref().is_some_and(|harness| !harness.templates.is_empty()) {
            let shortest_ns = 1 << self.composer.random.random_range(GAP_EXPONENTS);
            let gap_ns = self.composer.random.random_range(shortest_ns..2 * shortest_ns);
            self.schedule(gap_ns, Action::Compose);
        }
    }

    pub(super) fn compose(&mut self) -> Result<(), WorldError> {
        self.schedule_command();
        if self.composer.stage == Stage::Unbegun {
            self.composer
                .begin(&self.project.harness.as_ref().expect("it has templates").templates);
        }
        let is_late = self.kernel.now_ns() >= self.quiet_from_ns();
        if self.composer.stage == Stage::Driving
            && (is_late || self.composer.singleton_is_over())
            && let Some(role) = self.composer.choose_ending()
        {
            self.composer.stage = Stage::Due(role);
        }
        if self.composer.forbids_faults() {
            self.heal()?;
        }
        match self.composer.stage {
            Stage::Due(CommandKind::Eventually) => {
                for (node, pid) in std::mem::take(&mut self.composer.running).into_keys() {
                    self.kernel.kill_session(node, pid);
                }
            }
            Stage::Due(CommandKind::Finally) if self.composer.has_lost_command => {
                self.composer.stage = Stage::Driving
            }
            _ => {}
        }
        if self.is_in_overtime()
            && self.composer.stage == Stage::Driving
            && self.composer.has_started_driver
        {
            return Ok(());
        }
        self.composer.choose_command().map_or(Ok(()), |command| self.start_command(command))
    }

    /// Does nothing while the command's node cannot run it.
    fn start_command(&mut self, command: &'a TestCommand) -> Result<(), WorldError> {
        let is_up = |node: &NodeId| {
            matches!(self.containers[node.0].phase, Phase::Running(_)) && !self.is_paused(*node)
        };
        let Some(node) = self.node_named(&command.service).filter(is_up) else { return Ok(()) };
        let name = format!("{}/{}", self.composer.template, command.name);
        let hook = Hook { argv: vec![format!("{TEMPLATES_FOLDER}/{name}")], ..Hook::default() };
        let pid =
            match self.kernel.launch(node, &nodes::launch(&self.project.services[node.0], &hook)) {
                Err(KernelError::Refused(_)) if self.is_excused(node) => return Ok(()),
                other => other.map_err(|error| blame(&command.service, error))?,
            };
        self.note_on(node, &format!("{name} starts as process {pid}"));
        if is_final(command.role) {
            self.renew_overtime();
        }
        let composer = &mut self.composer;
        composer.running.insert((node, pid), command);
        composer.has_started_driver |= command.role.is_driver();
        if let Stage::Due(role) = composer.stage {
            composer.stage = Stage::Alone(role);
        }
        Ok(())
    }

    /// Says whether the process was a command's.
    pub(super) fn command_ended(&mut self, node: NodeId, pid: Pid, ending: Ending) -> bool {
        let Some(command) = self.composer.running.remove(&(node, pid)) else { return false };
        let (template, now_ns, how) =
            (self.composer.template, self.kernel.now_ns(), describe(ending));
        self.flush_lines(node);
        let description = format!("{template}/{} (process {pid}) {how}", command.name);
        self.note_on(node, &description);
        let has_succeeded = ending == Ending::Exited(0);
        let accounts = match has_succeeded {
            true => Vec::new(),
            false => self.containers[node.0].transcript.take_accounts(&how, now_ns),
        };
        let is_excused =
            !has_succeeded && self.is_excused(node) && accounts.iter().all(|it| !it.is_crash);
        let composer = &mut self.composer;
        composer.has_finished_driver |= command.role.is_driver();
        composer.has_lost_command |= is_excused;
        if command.role == CommandKind::First {
            (composer.stage, composer.first_ended_ns) = (Stage::Driving, now_ns);
        } else if is_final(command.role) {
            composer.stage = Stage::Finished;
            self.schedule(0, Action::Probe);
        }
        let assertion = |holds, details: String| {
            let (name, kind) = (property_of(template, command), PropertyKind::Always);
            Assertion { name, kind, holds: Some(holds), details: details.into(), location: None }
        };
        if has_succeeded {
            self.observe(node, assertion(true, description), None);
        } else if !is_excused
            && !self.blames_refusal(node, &accounts[0].message, Some(accounts[0].has_trace))
        {
            for account in accounts {
                self.observe(
                    node,
                    assertion(false, with_message(&description, &account)),
                    Some(account.identity),
                );
            }
        }
        true
    }
}
