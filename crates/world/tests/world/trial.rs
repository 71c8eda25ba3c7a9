//! Runs a compose file's text, and answers questions about what happened.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Mutex;

use elsewhen_faults::Fault;
use elsewhen_inputs::Inputs;
use elsewhen_project::Project;
use elsewhen_world::{LogLine, Machine, Options, Outcome, Timeline, WorldError, built_in};

pub const SECOND: u64 = 1_000_000_000;
/// Trials give times to a tenth of a second, so this seed starves no thread of their first nodes.
const SEED: u64 = 2;

/// A process has one machine at a time.
pub static MACHINE: Mutex<()> = Mutex::new(());

pub struct Trial {
    pub outcome: Outcome,
    pub log: Vec<LogLine>,
}

/// Relative paths start in the folder of these tests.
pub fn run(compose: &str, seconds: u64) -> Trial {
    try_run(compose, seconds, Vec::new()).unwrap()
}

/// With the faults that the file itself asks for.
pub fn run_planned(compose: &str, seconds: u64) -> Trial {
    try_run(compose, seconds, read(compose).planner().plan(SEED, seconds * SECOND)).unwrap()
}

pub fn read(compose: &str) -> Project {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/world");
    let loaded = elsewhen_project::parse(compose, "test", &folder, &BTreeMap::new());
    loaded.unwrap_or_else(|error| panic!("{error}")).project
}

/// Runs the timeline twice, the second time shaken, and requires the same trial.
pub fn try_run(compose: &str, seconds: u64, faults: Vec<Fault>) -> Result<Trial, WorldError> {
    let project = read(compose);
    let timeline = Timeline::new(SEED, seconds * SECOND, faults);
    let _only = MACHINE.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
    let [first, second] = [None, Some(3)].map(|shake| {
        let mut machine = Machine::new(Inputs::live(), Options { shake, ..Options::default() })?;
        let mut log = Vec::new();
        let outcome = machine.run(&project, &timeline, &mut |line| log.push(line))?;
        Ok((outcome, log))
    });
    assert_eq!(first, second, "the timeline did not repeat");
    first.map(|(outcome, log)| Trial { outcome, log })
}

impl Trial {
    /// What a node wrote.
    pub fn lines_of(&self, node: &str) -> Vec<&str> {
        let lines = self.log.iter().filter(|line| line.node.as_deref() == Some(node));
        lines.map(|line| line.text.as_str()).collect()
    }

    /// When each line that contains `text` appeared, to the nearest tenth of a second.
    pub fn times_of(&self, text: &str) -> Vec<f64> {
        let lines = self.log.iter().filter(|line| line.text.contains(text));
        lines.map(|line| (line.time_ns as f64 / 1e8).round() / 10.0).collect()
    }

    /// Why the built-in property failed, if it did.
    pub fn exit_failure(&self) -> Option<&str> {
        self.outcome.properties[built_in::EXITS].violation()?.details.as_str()
    }
}
