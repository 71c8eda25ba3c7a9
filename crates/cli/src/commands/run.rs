//! `elsewhen run`: one timeline, with its logs.

use elsewhen_inputs::Inputs;
use elsewhen_search::Strategy;
use elsewhen_world::{Machine, Options};

use super::Finished;
use crate::flags::Subject;
use crate::summary::Summary;
use crate::verdicts;

#[derive(clap::Args)]
pub struct Flags {
    #[command(flatten)]
    subject: Subject,
    /// Fixes the faults, the thread schedules and every random number
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
}

pub fn run(flags: &Flags, options: Options) -> Finished {
    let project = flags.subject.load()?;
    let timeline = Strategy::seeded(&project, flags.seed, flags.subject.duration_ns);
    let mut machine = Machine::new(Inputs::live(), options)?;
    let outcome = machine.run(&project, &timeline, &mut verdicts::log_printer(&project))?;
    Ok((verdicts::print_timeline(&outcome), Summary::of_timeline(&outcome)))
}
