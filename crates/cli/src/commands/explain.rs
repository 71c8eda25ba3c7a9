//! `elsewhen explain`: shrinks a finding, tells why it fails, and updates the report beside it.

use elsewhen_search::{Explained, Finding};
use elsewhen_world::Options;

use super::Finished;
use super::shrink::size;
use crate::error::FAILED;
use crate::flags::Experiment;
use crate::searching::RunFolder;
use crate::summary::{StepSummary, Summary};
use crate::terminal::{count, note, say};
use crate::{explanations, report};

pub fn run(flags: &Experiment, options: Options) -> Finished {
    let original = Finding::read(&flags.finding)?;
    let (folder, mut experiments) = (RunFolder::around(&flags.finding)?, flags.open(options)?);
    let Explained { shrunk, explanation } = explanations::explain(&mut experiments)?;
    let (finding, path, work) = (&experiments.finding, &experiments.path, experiments.work);
    note(format_args!("Tried {}.", count(work.timelines, "timeline")));
    if shrunk.is_smaller {
        note(format_args!(
            "Shrunk from {} to {}.",
            size(&original.timeline),
            size(&finding.timeline)
        ));
    }
    if !shrunk.is_complete {
        note(
            "The time ran out, so not every fault below may matter. A longer --for may drop more.",
        );
    }
    report::update_in(&folder.path, None);

    explanations::print(finding, &explanation);
    say("");
    say(explanations::replay_command(path));
    let summary = Summary::of_finding(experiments.outcome(), &finding.property.name, path);
    Ok((
        FAILED,
        Summary { story: Some(StepSummary::all_of(&explanation)), ..summary.with_work(work) },
    ))
}
