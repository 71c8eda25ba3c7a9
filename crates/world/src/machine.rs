//! What outlives a timeline.

use elsewhen_cpu::{Cpu, Tuning, check_host};
use elsewhen_inputs::Inputs;
use elsewhen_linux::Kernel;
use elsewhen_project::Project;
use serde::{Deserialize, Serialize};

use crate::{LogLine, Outcome, Timeline, WorldError, timeline};

/// Aids for testing the simulator. None of them changes a timeline.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Options {
    /// Seeds random flushes of the translation cache and random block lengths.
    pub shake: Option<u64>,
    /// Prints every system call to standard error.
    pub trace_calls: bool,
}

/// Guest code runs on the thread that owns this, with a foreign stack. That thread must not run
/// signal handlers.
pub struct Machine {
    pub inputs: Inputs,
    cpu: Cpu,
    trace_calls: bool,
}

impl Machine {
    pub fn new(inputs: Inputs, options: Options) -> Result<Self, WorldError> {
        check_host().map_err(|error| WorldError::Host(error.to_string()))?;
        let cpu = Cpu::new(Tuning { shake: options.shake });
        let cpu = cpu.map_err(|error| WorldError::Host(error.to_string()))?;
        Ok(Self { inputs, cpu, trace_calls: options.trace_calls })
    }

    /// Runs one timeline from its start, and hands each log line to `log` as it appears.
    pub fn run(
        &mut self,
        project: &Project,
        timeline: &Timeline,
        log: &mut dyn FnMut(LogLine),
    ) -> Result<Outcome, WorldError> {
        timeline::run(self.boot(timeline.seed), project, timeline, log)
    }

    pub(crate) fn boot(&mut self, seed: u64) -> Kernel<'_> {
        let mut kernel = Kernel::new(&mut self.cpu, &mut self.inputs, seed);
        if self.trace_calls {
            kernel.trace_calls();
        }
        kernel
    }
}
