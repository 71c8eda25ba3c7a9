//! `elsewhen query`: which timelines of a search logged something, and how often those failed.

use std::path::PathBuf;
use std::time::Duration;

use elsewhen_search::{Query, Question, Replayed, Run};
use elsewhen_world::Options;

use super::Finished;
use crate::error::{Error, HELD};
use crate::flags::{Host, duration};
use crate::summary::{QuerySummary, Summary};
use crate::terminal::{command, count, say, time};
use crate::{searching, verdicts};

const TIMELINES_LISTED: usize = 10;

#[derive(clap::Args)]
#[command(
    after_help = "Each TEXT is looked for as it is, anywhere in a line. `NODE | TEXT` looks at one node only."
)]
pub struct Flags {
    /// The folder of a run
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Timelines that logged this
    #[arg(long, value_name = "TEXT", required_unless_present = "show", allow_hyphen_values = true)]
    logged: Option<String>,
    /// And later logged this
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    before: Option<String>,
    /// And never logged this
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    without: Option<String>,
    /// Print the log of the timeline that an answer gave this number
    #[arg(long, value_name = "N", conflicts_with_all = ["logged", "before", "without"])]
    show: Option<usize>,
    /// The most real time in which to start replays
    #[arg(long = "for", value_name = "TIME", default_value = "1m", value_parser = duration)]
    time: Duration,
    #[command(flatten)]
    host: Host,
}

pub fn run(flags: &Flags, options: Options) -> Finished {
    let refuse = |cause: String| Error::Input(format!("{}: {cause}", flags.folder.display()));
    let saved =
        Run::read(&flags.folder)?.search.ok_or_else(|| refuse("it holds no search".into()))?;
    let query = Query::new(&saved, options)
        .map_err(|cause| refuse(format!("its logs cannot be made again: {cause}")))?;
    let interrupt = searching::catch_interrupts()?;
    if let (Some(number), Some(project)) = (flags.show, &saved.project) {
        return match query.show(number, &interrupt, &mut verdicts::log_printer(project))? {
            true => Ok((HELD, Summary::default())),
            false => {
                Err(refuse(format!("its timelines have the numbers 1 to {}", query.sample_size())))
            }
        };
    }
    let question = Question {
        logged: flags.logged.clone().unwrap_or_default(),
        before: flags.before.clone(),
        without: flags.without.clone(),
    };
    let replayed = query.ask(&question, flags.host.resources().jobs, flags.time, &interrupt)?;
    let (fitting, others): (Vec<_>, Vec<_>) = replayed.iter().partition(|it| it.line.is_some());
    let [fits, rest] = [&fitting, &others].map(|group| tally(group));
    let total = saved.report.timelines;
    let is_whole = replayed.len() as u64 == total;
    let about = if is_whole { "" } else { "about " };
    say(format_args!("Replayed {} of {}.", replayed.len(), count(total, "timeline")));
    for (label, [all, failed]) in [("fit", fits), ("do not fit", rest)] {
        let share = if all > 0 {
            format!(" ({:.0}%)", 100.0 * failed as f64 / all as f64)
        } else {
            String::new()
        };
        say(format_args!("{about}{all} {label}, and {about}{failed} of those failed{share}."));
    }
    for Replayed { number, has_failed, line, .. } in fitting.iter().take(TIMELINES_LISTED) {
        let (line, verdict) =
            (line.as_ref().expect("it fits"), if *has_failed { "failed" } else { "passed" });
        say(format_args!(
            "{number:>5} {verdict} {:>11} {} | {:.200}",
            time(line.time_ns),
            line.node.as_deref().unwrap_or("*"),
            line.text
        ));
    }
    if let Some(first) = fitting.first() {
        say(format_args!(
            "For a whole log: {}",
            command(&[&"query", &flags.folder, &"--show", &first.number.to_string()])
        ));
    }
    let query = QuerySummary {
        fitting: fits[0],
        fitting_failed: fits[1],
        others: rest[0],
        others_failed: rest[1],
    };
    Ok((
        HELD,
        Summary { timelines: replayed.len() as u64, query: Some(query), ..Summary::default() },
    ))
}

/// How many timelines of the search these stand for, and how many failures.
fn tally(group: &[&Replayed]) -> [u64; 2] {
    let sum = |counts: fn(&Replayed) -> bool| {
        group.iter().filter(|it| counts(it)).map(|it| it.weight).sum::<f64>().round() as u64
    };
    [sum(|_| true), sum(|it| it.has_failed)]
}
