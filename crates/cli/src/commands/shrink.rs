//! `elsewhen shrink`: the same failure, with fewer and shorter faults.

use elsewhen_faults::Unit;
use elsewhen_search::{Finding, Shrunk};
use elsewhen_world::{Options, Timeline};

use super::Finished;
use crate::error::FAILED;
use crate::flags::Experiment;
use crate::searching::results::nearby;
use crate::searching::{RunFolder, Ticker};
use crate::summary::Summary;
use crate::terminal::{command, count, note, say, time};
use crate::verdicts;

pub fn run(flags: &Experiment, options: Options) -> Finished {
    Finding::read(&flags.finding)?;
    RunFolder::around(&flags.finding)?;
    let (mut experiments, mut ticker) = (flags.open(options)?, Ticker::new());
    let original = experiments.finding.clone();
    let show = &mut |best: &Timeline| ticker.show(|| format!("down to {}", size(best)));
    let shrunk = elsewhen_search::shrink(&mut experiments, show);
    ticker.clear();
    let (Shrunk { is_smaller, is_complete }, finding) = (shrunk?, &experiments.finding);
    note(format_args!("Tried {}.", count(experiments.work.timelines, "timeline")));
    if !is_complete {
        note("The time ran out. With a longer --for, the result may be smaller still.");
    }

    let name = &finding.property.name;
    match is_smaller {
        true => {
            say(format_args!("\"{name}\" still fails with {}", size(&finding.timeline)));
            say(format_args!("(down from {}):", size(&original.timeline)));
        }
        false => {
            say(format_args!("\"{name}\" did not fail with less than {}:", size(&finding.timeline)))
        }
    }
    say("");
    for fault in &finding.faults {
        let length = Unit::Nanoseconds.show(fault.length_ns());
        say(format_args!("{:>11} for {length}: {}", time(fault.start_ns.0), fault.effect));
    }
    say(format_args!("It fails {}", verdicts::describe(&finding.property.sighting)));
    let path = experiments.path.canonicalize().unwrap_or(experiments.path.clone());
    say("");
    say(command(&[&"replay", &nearby(&path)]));
    Ok((
        FAILED,
        Summary::of_finding(experiments.outcome(), name, &path).with_work(experiments.work),
    ))
}

pub fn size(timeline: &Timeline) -> String {
    let lengths = timeline.faults.iter().map(|fault| fault.length_ns());
    let mut text = count(timeline.faults.len() as u64, "fault");
    if !timeline.faults.is_empty() {
        text += &format!(" of {:.3}s in all", lengths.sum::<u64>() as f64 / 1e9);
    }
    if !timeline.turns.is_empty() {
        text += &format!(" and {}", count(timeline.turns.len() as u64, "turn"));
    }
    text
}
