//! The rest of a finding's timeline, with other faults.

use elsewhen_faults::{FaultKind, Mix};
use elsewhen_search::Finding;
use elsewhen_world::{DoubtKind, Point, Simulation, Timeline, Turn};

use crate::error::Error;
use crate::terminal::{say, time};
use crate::verdicts;

#[derive(clap::Args)]
#[command(next_help_heading = "Change what happens from that moment")]
pub struct Changes {
    /// Drop the later faults of these kinds
    #[arg(long, value_name = "LIST", value_delimiter = ',', conflicts_with = "faults")]
    without: Vec<FaultKind>,
    /// Replace the later faults with new ones of these kinds, or with `none`
    #[arg(long, value_name = "LIST", value_parser = Mix::parse_list)]
    faults: Option<Mix>,
    /// End the faults that are under way
    #[arg(long)]
    heal: bool,
    /// Draw thread schedules and random numbers from this seed
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
}

impl Changes {
    pub fn are_given(&self) -> bool {
        !self.without.is_empty() || self.faults.is_some() || self.heal || self.seed.is_some()
    }

    pub fn apply(&self, finding: &Finding, simulation: &mut Simulation) -> Result<(), Error> {
        let (timeline, at, ready_ns) =
            (&finding.timeline, simulation.point(), simulation.ready_ns());
        let past = timeline.past(at, ready_ns).faults;
        let mut future = timeline.faults[past.len()..].to_vec();
        future.retain(|fault| !self.without.contains(&fault.effect.kind()));
        if let Some(listed) = &self.faults {
            let mut project = finding.project.clone();
            project.choose_faults(listed);
            let from_ns = Timeline::future_from(at, ready_ns);
            let planner = project.planner();
            let mut drawn =
                planner.future(self.seed.unwrap_or(timeline.seed), from_ns, timeline.duration_ns);
            let wanted = drawn.fresh();
            future = drawn.settle(past, &[], wanted);
        }
        simulation.follow(match self.seed {
            Some(seed) => timeline.branch(Turn { at, seed }, ready_ns, future),
            None => Timeline { faults: [past, &future].concat(), ..timeline.clone() },
        })?;
        simulation
            .disarm(|fault| self.faults.is_some() || self.without.contains(&fault.effect.kind()));
        if self.heal {
            simulation.heal()?;
        }
        Ok(())
    }
}

/// Runs to the end, and returns the exit status.
pub fn conclude(finding: &Finding, simulation: &mut Simulation) -> Result<u8, Error> {
    let name = &finding.property.name;
    let had_failed = simulation.shows(name, &finding.property.sighting);
    simulation.run_to(Point::NEVER)?;
    let mut outcome = simulation.outcome();
    // To take faults away is the very point.
    outcome.doubts.retain(|doubt| doubt.kind != DoubtKind::NoFault);
    let status = verdicts::print_timeline(&outcome);
    match finding.failure_in(&outcome) {
        Some(_) if had_failed => say(format_args!("\"{name}\" had failed before that moment.")),
        Some(sighting) => {
            say(format_args!("\"{name}\" still fails, at {}.", time(sighting.time_ns.0)))
        }
        None => say(format_args!(
            "\"{name}\" does not fail in this one timeline. --seed tries another."
        )),
    }
    Ok(status)
}
