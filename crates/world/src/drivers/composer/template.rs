//! Decides which command of a test template may run, by the rules that their prefixes have in
//! Antithesis. It starts nothing itself.

use std::collections::BTreeMap;

use elsewhen_linux::NodeId;
use elsewhen_project::{CommandKind, TestCommand};
use rand::Rng;
use rand::seq::{IndexedRandom, IteratorRandom};

use crate::nodes::ProcessId;

const DRIVERS_MAX: usize = 8;
const ANYTIME_MAX: usize = 2;

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    /// One command of this kind is to run, once nothing else does.
    Due(CommandKind),
    Driving,
    /// That command runs.
    Alone(CommandKind),
    /// It only remains for the timeline to end.
    Finished,
}

/// One timeline's run of a template. Here a driver is a command with a `_driver_` prefix.
pub struct TemplateRun<'a> {
    name: &'a str,
    /// The timeline uses only these of the template's commands.
    commands: Vec<&'a TestCommand>,
    stage: Stage,
    drivers_max: usize,
    running: BTreeMap<ProcessId, &'a TestCommand>,
    /// This command waits for the other drivers to end, and none starts meanwhile.
    next_serial: Option<&'a TestCommand>,
    has_started_driver: bool,
    has_finished_driver: bool,
    has_lost_command: bool,
}

pub fn is_final(kind: CommandKind) -> bool {
    matches!(kind, CommandKind::Eventually | CommandKind::Finally)
}

impl<'a> TemplateRun<'a> {
    /// A timeline has one singleton driver and no other, or else no singleton.
    pub fn choose(
        templates: &'a BTreeMap<String, Vec<TestCommand>>,
        random: &mut impl Rng,
    ) -> Self {
        let (name, commands) = templates.iter().choose(random).expect("there is a template");
        let driver = commands.iter().filter(|it| it.role.is_driver()).choose(random);
        let singleton = driver.filter(|driver| driver.role == CommandKind::SingletonDriver);
        let is_used = |it: &&TestCommand| match singleton {
            Some(singleton) => *it == singleton || !it.role.is_driver(),
            None => it.role != CommandKind::SingletonDriver,
        };
        let has_first = commands.iter().any(|it| it.role == CommandKind::First);
        Self {
            name,
            commands: commands.iter().filter(is_used).collect(),
            stage: if has_first { Stage::Due(CommandKind::First) } else { Stage::Driving },
            drivers_max: random.random_range(1..=DRIVERS_MAX),
            running: BTreeMap::new(),
            next_serial: None,
            // With no driver, the workload may be a service's own process.
            has_started_driver: driver.is_none(),
            has_finished_driver: driver.is_none(),
            has_lost_command: false,
        }
    }

    pub fn name(&self) -> &'a str {
        self.name
    }

    pub fn is_finished(&self) -> bool {
        self.stage == Stage::Finished
    }

    /// Whether drivers have begun to run, and no final check is due yet.
    pub fn is_under_load(&self) -> bool {
        self.stage == Stage::Driving && self.has_started_driver
    }

    pub fn forbids_faults(&self) -> bool {
        self.stage != Stage::Driving
    }

    pub fn command_of(&self, process: ProcessId) -> Option<&'a TestCommand> {
        self.running.get(&process).copied()
    }

    /// A command that the timeline still waits for, and whether it runs. Drivers that repeat count
    /// only with `awaits_drivers`, or if a final check waits for them.
    pub fn awaited(&self, awaits_drivers: bool) -> Option<(&'a TestCommand, bool)> {
        let has_ending = self.has(CommandKind::Eventually)
            || self.has(CommandKind::Finally) && !self.has_lost_command;
        let running = self.running.values().find(|it| {
            awaits_drivers
                || has_ending
                || self.stage != Stage::Driving
                || it.role == CommandKind::SingletonDriver
        });
        let due = self.commands.iter().find(|it| match self.stage {
            Stage::Due(kind) => it.role == kind,
            Stage::Driving => has_ending && is_final(it.role),
            _ => false,
        });
        running.or(due).map(|&command| (command, running.is_some()))
    }

    /// A fault has ended a command, so the only kind of final check that it has cannot run.
    pub fn has_skipped_checks(&self) -> bool {
        self.has_lost_command
            && self.stage == Stage::Driving
            && self.has(CommandKind::Finally)
            && !self.has(CommandKind::Eventually)
    }

    /// Makes a final check due, if the quiet end has come or the singleton driver is over.
    pub fn choose_ending(&mut self, is_quiet: bool, random: &mut impl Rng) {
        let has_drivers = self.count(CommandKind::is_driver) > 0;
        let is_singleton_over =
            self.has(CommandKind::SingletonDriver) && self.has_started_driver && !has_drivers;
        if self.stage != Stage::Driving || !(is_quiet || is_singleton_over) {
            return;
        }
        let will_finish = self.has_finished_driver || has_drivers;
        let allowed = [
            (CommandKind::Eventually, self.has_started_driver),
            (CommandKind::Finally, will_finish && !self.has_lost_command),
        ];
        let kinds: Vec<_> = allowed
            .into_iter()
            .filter(|&(kind, is_allowed)| is_allowed && self.has(kind))
            .collect();
        if let Some(&(kind, _)) = kinds.choose(random) {
            self.stage = Stage::Due(kind);
        }
    }

    /// Gives the processes to kill, because an `eventually_` command does not wait for them. A
    /// `finally_` command is called off once a command has been lost.
    pub fn prepare_ending(&mut self) -> Vec<ProcessId> {
        match self.stage {
            Stage::Due(CommandKind::Eventually) => {
                return std::mem::take(&mut self.running).into_keys().collect();
            }
            Stage::Due(CommandKind::Finally) if self.has_lost_command => {
                self.stage = Stage::Driving
            }
            _ => {}
        }
        Vec::new()
    }

    pub fn choose_command(&mut self, random: &mut impl Rng) -> Option<&'a TestCommand> {
        let has_drivers = self.count(CommandKind::is_driver) > 0;
        if let Some(serial) =
            self.next_serial.take_if(|_| !has_drivers).filter(|_| self.stage == Stage::Driving)
        {
            return Some(serial);
        }
        let allowed: Vec<_> =
            self.commands.iter().copied().filter(|it| self.may_start(it.role)).collect();
        let chosen = *allowed.choose(random)?;
        if chosen.role == CommandKind::SerialDriver && has_drivers {
            self.next_serial = Some(chosen);
            return None;
        }
        Some(chosen)
    }

    pub fn command_started(&mut self, process: ProcessId, command: &'a TestCommand) {
        self.running.insert(process, command);
        self.has_started_driver |= command.role.is_driver();
        if let Stage::Due(kind) = self.stage {
            self.stage = Stage::Alone(kind);
        }
    }

    /// A command is lost if a fault has made it fail.
    pub fn command_ended(&mut self, process: ProcessId, is_lost: bool) {
        let Some(command) = self.running.remove(&process) else { return };
        self.has_finished_driver |= command.role.is_driver();
        self.has_lost_command |= is_lost;
        if command.role == CommandKind::First {
            self.stage = Stage::Driving;
        } else if is_final(command.role) {
            self.stage = Stage::Finished;
        }
    }

    pub fn node_stopped(&mut self, node: NodeId) {
        if self.running.extract_if(.., |process, _| process.node == node).count() > 0 {
            self.has_lost_command = true;
            self.stage = match self.stage {
                Stage::Alone(CommandKind::First) => Stage::Driving,
                Stage::Alone(_) => Stage::Finished,
                other => other,
            };
        }
    }

    fn has(&self, kind: CommandKind) -> bool {
        self.commands.iter().any(|command| command.role == kind)
    }

    fn count(&self, is_counted: fn(CommandKind) -> bool) -> usize {
        self.running.values().filter(|command| is_counted(command.role)).count()
    }

    fn may_start(&self, kind: CommandKind) -> bool {
        let is_clear =
            self.count(|kind| kind == CommandKind::SerialDriver) == 0 && self.next_serial.is_none();
        match (self.stage, kind) {
            (Stage::Due(due), _) => kind == due && self.running.is_empty(),
            (Stage::Driving, CommandKind::ParallelDriver) => {
                is_clear && self.count(CommandKind::is_driver) < self.drivers_max
            }
            (Stage::Driving, CommandKind::SerialDriver) => is_clear,
            (Stage::Driving, CommandKind::SingletonDriver) => !self.has_started_driver,
            (Stage::Driving, CommandKind::Anytime) => {
                self.count(|kind| kind == CommandKind::Anytime) < ANYTIME_MAX
            }
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use rand_pcg::Pcg64Mcg;

    use super::*;

    const PROCESS: ProcessId = ProcessId { node: NodeId(0), pid: 2 };

    fn template(names: &[&str]) -> BTreeMap<String, Vec<TestCommand>> {
        let command = |&name: &&str| TestCommand {
            service: "client".into(),
            name: name.into(),
            role: CommandKind::of(name).unwrap(),
        };
        BTreeMap::from([("main".into(), names.iter().map(command).collect())])
    }

    #[test]
    fn faults_are_allowed_only_between_the_first_command_and_the_final_check() {
        let names = ["first_a", "singleton_driver_b", "finally_c"];
        let (templates, random) = (template(&names), &mut Pcg64Mcg::seed_from_u64(0));
        let mut run = TemplateRun::choose(&templates, random);
        for (name, forbids_faults) in names.into_iter().zip([true, false, true]) {
            run.choose_ending(false, random);
            let command = run.choose_command(random).unwrap();
            run.command_started(PROCESS, command);
            assert_eq!((&*command.name, run.forbids_faults()), (name, forbids_faults));
            assert!(run.choose_command(random).is_none());
            run.command_ended(PROCESS, false);
        }
        assert!(run.is_finished());
    }

    #[test]
    fn a_lost_driver_calls_off_the_finally_command() {
        let templates = template(&["parallel_driver_a", "finally_b"]);
        let random = &mut Pcg64Mcg::seed_from_u64(0);
        let mut run = TemplateRun::choose(&templates, random);
        let driver = run.choose_command(random).unwrap();
        run.command_started(PROCESS, driver);
        run.choose_ending(true, random);
        run.node_stopped(PROCESS.node);
        assert!(run.prepare_ending().is_empty());
        assert!(run.has_skipped_checks() && run.awaited(true).is_none());
    }
}
