//! Runs a timeline again from scratch, to check that nothing but its moment decided it.

use elsewhen_project::Project;
use elsewhen_world::{Machine, Outcome, Point, Simulation, Timeline};

use crate::SearchError;

/// What a simulation did.
pub struct Trace {
    point: Point,
    digest: String,
    marks: Vec<u16>,
    has_wild_pointer: bool,
}

impl Trace {
    pub fn of(simulation: &Simulation) -> Self {
        let Outcome { digest, has_wild_pointer, .. } = simulation.outcome();
        Self {
            point: simulation.point(),
            digest,
            marks: simulation.marks().into(),
            has_wild_pointer,
        }
    }
}

/// The machine must be the one that made `first`, so that both see the same host files.
pub fn audit(
    machine: &mut Machine,
    project: &Project,
    timeline: &Timeline,
    first: &Trace,
) -> Result<(), SearchError> {
    let mut log = drop;
    let mut simulation = machine.start(project, timeline.clone(), &mut log)?;
    simulation.run_to(first.point)?;
    let again = Trace::of(&simulation);
    drop(simulation);
    // What a wild pointer meets depends on the host, and confirming a failure settles that.
    if again.digest == first.digest || again.has_wild_pointer || first.has_wild_pointer {
        return Ok(());
    }
    let agreed = first.marks.iter().zip(&again.marks).take_while(|(a, b)| a == b).count();
    let mut simulation = machine.start(project, timeline.clone(), &mut log)?;
    let place = match simulation.describe_call(agreed as u64)? {
        Some(call) => {
            format!("the first system call that differs is number {}: {call}", agreed + 1)
        }
        None => format!("it differs after its last system call, number {agreed}"),
    };
    Err(SearchError::Internal(format!(
        "a timeline did not repeat when it was run again from scratch (digest {}, then {})\n\
         {place}\n\
         this is a bug in Elsewhen, and says nothing about your system",
        first.digest, again.digest
    )))
}
