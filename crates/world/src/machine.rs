//! What outlives a timeline.

use elsewhen_cpu::{Addressing, Cpu, Tuning, check_host};
use elsewhen_inputs::Inputs;
use elsewhen_linux::Kernel;
use elsewhen_project::Project;
use serde::{Deserialize, Serialize};

use crate::simulation::Extras;
use crate::{LogLine, Outcome, Point, Simulation, Timeline, WorldError};

/// Aids for testing the simulator, which must not change a timeline.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Options {
    /// Seeds random flushes of the translation cache and random block lengths.
    pub shake: Option<u64>,
    /// Gives every process wide addressing, in which a wild pointer is sure to fault.
    #[serde(default)]
    pub wide: bool,
    /// Prints every system call to standard error.
    pub trace_calls: bool,
    /// Adds the lines of `history.jsonl` to the log.
    pub show_history: bool,
    /// Unlike the others, this does harm: every snapshot goes wrong, to prove that a search notices.
    pub spoil_snapshots: bool,
}

/// Guest code runs on the thread that owns this, with a foreign stack. That thread must not run
/// signal handlers.
pub struct Machine {
    pub inputs: Inputs,
    cpu: Cpu,
    options: Options,
    searches: bool,
}

impl Machine {
    pub fn new(inputs: Inputs, options: Options) -> Result<Self, WorldError> {
        Self::build(inputs, options, false)
    }

    /// Its simulations also give [hits](Simulation::take_hits) and [marks](Simulation::marks).
    pub fn for_search(inputs: Inputs, options: Options) -> Result<Self, WorldError> {
        Self::build(inputs, options, true)
    }

    fn build(inputs: Inputs, options: Options, searches: bool) -> Result<Self, WorldError> {
        check_host().map_err(|error| WorldError::Host(error.to_string()))?;
        let addressing = if options.wide { Addressing::Wide } else { Addressing::Fast };
        // SAFETY: Elsewhen's only handlers are those of a search's coordinator, which has no
        // machine when it installs them. docs/limits.md tells users to run only guests they trust.
        #[allow(unsafe_code, reason = "guests run inside this process")]
        let cpu =
            unsafe { Cpu::new(Tuning { shake: options.shake, coverage: searches, addressing }) };
        let cpu = cpu.map_err(|error| WorldError::Host(error.to_string()))?;
        Ok(Self { inputs, cpu, options, searches })
    }

    /// Runs one timeline from its start, and hands each log line to `log` as it appears.
    pub fn run(
        &mut self,
        project: &Project,
        timeline: &Timeline,
        log: &mut dyn FnMut(LogLine),
    ) -> Result<Outcome, WorldError> {
        let mut simulation = self.start(project, timeline.clone(), log)?;
        simulation.keep_details();
        simulation.run_to(Point::NEVER)?;
        Ok(simulation.outcome())
    }

    /// A timeline that has yet to take its first step.
    pub fn start<'a>(
        &'a mut self,
        project: &'a Project,
        timeline: Timeline,
        log: &'a mut dyn FnMut(LogLine),
    ) -> Result<Simulation<'a>, WorldError> {
        let extras =
            Extras { is_for_search: self.searches, logs_history: self.options.show_history };
        Simulation::new(self.boot(timeline.seed), project, timeline, log, extras)
    }

    pub(crate) fn boot(&mut self, seed: u64) -> Kernel<'_> {
        let mut kernel = Kernel::new(&mut self.cpu, &mut self.inputs, seed);
        if self.options.trace_calls {
            kernel.trace_calls();
        }
        kernel
    }
}
