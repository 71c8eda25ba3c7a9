//! `elsewhen explore`: many timelines, judged together.

use std::time::{Duration, SystemTime};

use elsewhen_search::{Search, Strategy, Until};
use elsewhen_world::Options;

use super::Finished;
use crate::flags::{Budget, Limits, Subject};
use crate::searching::results::{self, Unmet};
use crate::searching::{self, CoverageSummary, RunFolder};
use crate::summary::Summary;
use crate::terminal::{count, note, warn};

const LIMITS: Limits = (Some(Duration::from_secs(600)), None);

#[derive(clap::Args)]
#[command(after_help = "With neither --for nor --timelines, the search runs for 10 minutes.")]
pub struct Flags {
    #[command(flatten)]
    subject: Subject,
    #[command(flatten)]
    budget: Budget,
    /// Fixes every timeline of the search [default: a new one each time]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// How timelines are chosen
    #[arg(long, value_enum, default_value_t = StrategyName::Random)]
    strategy: StrategyName,
    /// Stop at the first finding
    #[arg(long)]
    until_failure: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum StrategyName {
    /// Not in this version: it runs independent seeds too
    Guided,
    /// Independent seeds
    Random,
}

pub fn run(flags: &Flags, options: Options) -> Finished {
    let project = flags.subject.load()?;
    if flags.strategy == StrategyName::Guided {
        warn("this version has no guided search; it runs independent seeds, as `random` does");
    }
    let interrupt = searching::catch_interrupts()?;
    let folder = RunFolder::create(flags.budget.out.as_deref(), &project.name)?;
    let seed = flags.seed.unwrap_or_else(seed_from_clock);
    let (time_max, timelines_max) = flags.budget.limits_or(LIMITS);
    let jobs = flags.budget.jobs();
    let workers = count(jobs as u64, "worker");
    note(format_args!("Exploring {} from --seed {seed}, with {workers}.", project.name));
    let search = Search {
        project,
        strategy: Strategy::Random { seed, duration_ns: flags.subject.duration_ns },
        options,
        recording: None,
        jobs,
        timelines_max,
        time_max,
        until: if flags.until_failure { Until::AnyFailure } else { Until::BudgetSpent },
        folder: folder.path.clone(),
    };
    let report = searching::watch(&search, &interrupt);
    let coverage = CoverageSummary::new(&report.coverage).filter(|_| report.timelines > 0);
    coverage.iter().for_each(CoverageSummary::print);
    let (status, summary) = results::conclude(&report, Unmet::Fails)?;
    Ok((status, Summary { coverage, ..summary }))
}

/// A search that is run again should cover new ground.
fn seed_from_clock() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64
}
