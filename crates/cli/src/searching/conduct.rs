//! A whole search as `explore` and `flaky` make it: prepared, resumed, run, explained and reported.

use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use elsewhen_faults::Fault;
use elsewhen_project::{Date, Project};
use elsewhen_search::{
    Ending, Report, Resumption, Saved, Scope, Search, Seeds, Setup, Strategy, Until,
    explaining_time,
};
use elsewhen_world::{BASELINE_SEEDS, BaselinePlan, Options};

use super::results::{self, nearby};
use super::{CoverageSummary, RunFolder, Sharding};
use crate::date::Start;
use crate::error::{self, Error};
use crate::flags::{Budget, Limits};
use crate::report::{self, Baseline};
use crate::summary::Summary;
use crate::terminal::{complain, count, note, warn};
use crate::{explanations, roles};

/// A search with no limit of time counts as at least this long, when it shares time out.
const SEARCH_TIME_MIN: Duration = Duration::from_secs(60);
/// The failure of one command is explained in this time, and that of a few more boots.
const COMMAND_EXPLAINING_TIME: Duration = Duration::from_secs(30);
const BOOTS_TO_EXPLAIN: u32 = 4;

pub enum Subject {
    Cluster { plan: BaselinePlan, focus: Vec<Fault> },
    Command { duration_ns: u64 },
}

#[derive(clap::Args)]
pub struct SearchFlags {
    #[command(flatten)]
    budget: Budget,
    #[command(flatten)]
    sharding: Sharding,
    /// Seeds the search [default: a new one each time]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// How timelines are chosen
    #[arg(long, value_enum, default_value_t = StrategyName::Guided)]
    strategy: StrategyName,
    /// In the report, show what is new or gone since the run in this folder
    #[arg(long, value_name = "DIR")]
    baseline: Option<PathBuf>,
    /// Stop at the first new finding
    #[arg(long)]
    until_failure: bool,
    /// Do not shrink and explain the new findings, which takes up to a fifth of the time
    #[arg(long)]
    no_explain: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum StrategyName {
    /// Also branch from states that show something new
    Guided,
    /// Independent seeds only
    Random,
}

impl SearchFlags {
    /// A shard's findings are explained once they are all in one place.
    fn explains(&self) -> bool {
        !self.no_explain && !self.sharding.is_one_of_many()
    }

    fn strategy(&self, seeds: Seeds) -> Strategy {
        match self.strategy {
            StrategyName::Guided => Strategy::Guided(self.sharding.divide(seeds)),
            StrategyName::Random => Strategy::Random(self.sharding.divide(seeds)),
        }
    }

    pub fn run(
        &self,
        (project, start, subject): (Project, Start, Subject),
        limits: Limits,
        options: Options,
    ) -> Result<(u8, Summary), Error> {
        let baseline = self.baseline.as_deref().map(Baseline::read).transpose()?;
        let interrupt = super::catch_interrupts()?;
        let folder = RunFolder::create(self.budget.out.as_deref(), &project.name)?;
        let root = self.seed.unwrap_or_else(seed_from_clock);
        let (time_max, timelines_max) = self.budget.limits_or(limits);
        let resources = self.budget.host.resources();
        let workers = count(resources.jobs as u64, "worker");
        note(format_args!("Exploring {} from --seed {root}, with {workers}.", project.name));
        let _lock = folder.lock()?;
        let new_search = |setup, duration_ns, focus| Search {
            timelines_max,
            time_max,
            until: if self.until_failure { Until::AnyFailure } else { Until::BudgetSpent },
            scope: if self.sharding.is_one_of_many() { Scope::Sample } else { Scope::Search },
            is_resumable: true,
            leaves_time_to_explain: self.explains(),
            ..Search::new(
                setup,
                self.strategy(Seeds { root, duration_ns, focus }),
                resources,
                folder.path.clone(),
            )
        };
        // It also says whether a suite is broken.
        let prepare = |date: Date| {
            start.announce(date);
            let project = Project { date: Some(date), ..project.clone() };
            let setup = Setup { project, options: options.clone(), recording: None };
            let (plan, focus) = match &subject {
                Subject::Cluster { plan, focus } => (*plan, focus.clone()),
                &Subject::Command { duration_ns } => {
                    let search = new_search(setup, duration_ns, Vec::new());
                    return Ok((Search { until: Until::AnyFailure, ..search }, false));
                }
            };
            let first = roles::learn_in_worker(&setup, plan, time_max, &interrupt)?;
            let search =
                new_search(Setup { project: first.project, ..setup }, first.duration_ns, focus);
            // What fails with no fault is found first, and with none to distract from it.
            let search = Search {
                first: first.has_trouble.then_some(first.calm),
                timelines_max: if first.is_broken { Some(1) } else { timelines_max },
                ..search
            };
            Ok::<_, Error>((search, first.is_broken))
        };
        let new_date = self.sharding.date_of_peers(&project, &start)?.unwrap_or(start.date);
        let date = Saved::date_in(&folder.path).filter(|&it| start.admits(it)).unwrap_or(new_date);
        let (mut search, mut is_broken) = prepare(date)?;
        let earlier = resume(&search)?;
        if earlier.is_none() && date != new_date {
            (search, is_broken) = prepare(new_date)?;
        }
        let store_sync = self.sharding.join(&mut search)?;
        let (old_findings, began) =
            (earlier.as_ref().map_or(0, |it| it.report.failures.len()), Instant::now());
        let report = super::watch(&search, earlier, &interrupt);
        let delivered = store_sync.map_or(Ok(()), |it| self.sharding.leave(it, &interrupt));
        let failed_runs = report.command.as_ref().and_then(|it| it.failed_runs);
        let failed_runs = failed_runs.or(is_broken.then_some(BASELINE_SEEDS));
        let has_ended_well = matches!(report.ending, None | Some(Ending::Found));
        let explains = self.explains() && has_ended_well && failed_runs.is_none();
        let new = results::in_order(if explains { &report.failures[old_findings..] } else { &[] });
        let time = match &report.command {
            Some(command) => COMMAND_EXPLAINING_TIME + BOOTS_TO_EXPLAIN * command.boot_time,
            None => {
                explaining_time(time_max.unwrap_or(began.elapsed().max(SEARCH_TIME_MIN)), new.len())
            }
        };
        let stories = explanations::explain_all(&new, time, &options, resources, &interrupt);
        if report.timelines > 0 {
            note(format_args!(
                "To search on from here, add --out {}",
                nearby(&folder.path).display()
            ));
            report::update_in(&folder.path, baseline.as_ref());
        }
        let coverage = print_reach(&report);
        failed_runs.map_or(Ok(()), |runs| results::print_broken(&report, runs))?;
        let (mut status, summary) = results::conclude_with(&report, search.scope, &stories)?;
        if let Err(error) = delivered {
            complain("error", &error);
            status = error::status(&error);
        }
        Ok((status, Summary { coverage, ..summary.with_roles(&search.setup.project) }))
    }
}

fn print_reach(report: &Report) -> Option<CoverageSummary> {
    let coverage = CoverageSummary::new(&report.coverage).filter(|_| report.timelines > 0);
    coverage.iter().for_each(CoverageSummary::print);
    if report.sites > 0 {
        let (tried, known) = (report.sites_tried, count(report.sites, "known place"));
        note(format_args!("Faults were aimed at {tried} of {known} in the code."));
    }
    coverage
}

fn resume(search: &Search) -> Result<Option<Saved>, Error> {
    let folder = nearby(&search.folder).display();
    match search.resume()? {
        Resumption::New => {}
        Resumption::Refused(cause) => warn(format_args!(
            "starting afresh, and not from the search in {folder}: {cause}\nits findings stay there"
        )),
        Resumption::Resumed(saved) => {
            let timelines = count(saved.report.timelines, "timeline");
            let findings = count(saved.report.failures.len() as u64, "finding");
            note(format_args!(
                "Resuming the search in {folder}, after {timelines} and {findings}."
            ));
            return Ok(Some(*saved));
        }
    }
    Ok(None)
}

/// A search that is run again should cover new ground.
pub fn seed_from_clock() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64
}
