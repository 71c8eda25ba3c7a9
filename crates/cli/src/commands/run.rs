//! `elsewhen run`: one timeline, with its logs.

use elsewhen_inputs::Inputs;
use elsewhen_search::Strategy;
use elsewhen_world::{Baseline, Machine, Options};

use super::Finished;
use crate::flags::Subject;
use crate::summary::Summary;
use crate::terminal::note;
use crate::{roles, verdicts};

#[derive(clap::Args)]
pub struct Flags {
    #[command(flatten)]
    subject: Subject,
    /// Fixes the faults, the thread schedules and every random number
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
}

pub fn run(flags: &Flags, options: Options) -> Finished {
    let (project, plan, start) = flags.subject.load()?;
    start.announce(start.date);
    let mut machine = Machine::new(Inputs::live(), options)?;
    let baseline = machine.baseline(&project, plan)?;
    note(roles::describe(&baseline));
    let Baseline { project, duration_ns, .. } = baseline;
    let timeline = Strategy::seeded(&project, flags.seed, duration_ns);
    let outcome = machine.run(&project, &timeline, &mut verdicts::log_printer(&project))?;
    Ok((verdicts::print_timeline(&outcome), Summary::of_timeline(&outcome).with_roles(&project)))
}
