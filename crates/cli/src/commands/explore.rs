//! `elsewhen explore`: many timelines, judged together.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use elsewhen_faults::{AppliedFault, Fault};
use elsewhen_project::{Date, Project};
use elsewhen_search::{
    Analysis, Ending, Finding, Resumption, Saved, Scope, Search, Seeds, Setup, Strategy, Until,
    explaining_time,
};
use elsewhen_world::Options;

use super::Finished;
use crate::error::{self, Error};
use crate::flags::{self, Budget, Limits, Subject};
use crate::report::{self, Baseline};
use crate::searching::results::{self, nearby};
use crate::searching::{self, CoverageSummary, RunFolder, Sharding};
use crate::summary::Summary;
use crate::terminal::{complain, count, note, warn};
use crate::{explanations, roles};

const LIMITS: Limits = (Some(Duration::from_secs(600)), None);
/// A search with no limit of time counts as at least this long, when it shares time out.
const SEARCH_TIME_MIN: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
#[command(after_help = "\
With neither --for nor --timelines, the search runs for 10 minutes.
To resume a search, give its folder as --out.")]
pub struct Flags {
    #[command(flatten)]
    subject: Subject,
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
    /// Favour the faults behind this finding, with their lengths and order
    #[arg(long, value_name = "FINDING")]
    focus: Option<PathBuf>,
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

impl Flags {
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
}

pub fn run(flags: &Flags, options: Options) -> Finished {
    let (project, plan, start) = flags.subject.load()?;
    let focus = flags.focus.as_deref().map(|path| focus(path, &project)).transpose()?;
    let baseline = flags.baseline.as_deref().map(Baseline::read).transpose()?;
    let interrupt = searching::catch_interrupts()?;
    let folder = RunFolder::create(flags.budget.out.as_deref(), &project.name)?;
    let root = flags.seed.unwrap_or_else(seed_from_clock);
    let (time_max, timelines_max) = flags.budget.limits_or(LIMITS);
    let resources = flags.budget.host.resources();
    let workers = count(resources.jobs as u64, "worker");
    note(format_args!("Exploring {} from --seed {root}, with {workers}.", project.name));
    let _lock = folder.lock()?;
    let seeds = |duration_ns| Seeds { root, duration_ns, focus: focus.clone().unwrap_or_default() };
    let prepare = |date: Date| {
        start.announce(date);
        let project = Project { date: Some(date), ..project.clone() };
        let setup = Setup { project, options: options.clone(), recording: None };
        let first = roles::learn_in_worker(&setup, plan, time_max, &interrupt)?;
        let strategy = flags.strategy(seeds(first.duration_ns));
        let setup = Setup { project: first.project, ..setup };
        Ok::<_, Error>(Search {
            // What fails with no fault is found first, and with none to distract from it.
            first: first.has_trouble.then_some(first.calm),
            timelines_max,
            time_max,
            until: if flags.until_failure { Until::AnyFailure } else { Until::BudgetSpent },
            scope: if flags.sharding.is_one_of_many() { Scope::Sample } else { Scope::Search },
            is_resumable: true,
            leaves_time_to_explain: flags.explains(),
            ..Search::new(setup, strategy, resources, folder.path.clone())
        })
    };
    let new_date = flags.sharding.date_of_peers(&project, &start)?.unwrap_or(start.date);
    let date = Saved::date_in(&folder.path).filter(|&it| start.admits(it)).unwrap_or(new_date);
    let mut search = prepare(date)?;
    let earlier = resume(&search)?;
    if earlier.is_none() && date != new_date {
        search = prepare(new_date)?;
    }
    let store_sync = flags.sharding.join(&mut search)?;
    let (old_findings, began) =
        (earlier.as_ref().map_or(0, |it| it.report.failures.len()), Instant::now());
    let report = searching::watch(&search, earlier, &interrupt);
    let delivered =
        store_sync.map_or(Ok(()), |store_sync| flags.sharding.leave(store_sync, &interrupt));
    let has_ended_well = matches!(report.ending, None | Some(Ending::Found));
    let new = results::in_order(if flags.explains() && has_ended_well {
        &report.failures[old_findings..]
    } else {
        &[]
    });
    let time = explaining_time(time_max.unwrap_or(began.elapsed().max(SEARCH_TIME_MIN)), new.len());
    let stories = explanations::explain_all(&new, time, &options, resources, &interrupt);
    if report.timelines > 0 {
        note(format_args!("To search on from here, add --out {}", nearby(&folder.path).display()));
        report::update_in(&folder.path, baseline.as_ref());
    }
    let coverage = CoverageSummary::new(&report.coverage).filter(|_| report.timelines > 0);
    coverage.iter().for_each(CoverageSummary::print);
    if report.sites > 0 {
        let (tried, known) = (report.sites_tried, count(report.sites, "known place"));
        note(format_args!("Faults were aimed at {tried} of {known} in the code."));
    }
    let (mut status, summary) = results::conclude_with(&report, search.scope, &stories)?;
    if let Err(error) = delivered {
        complain("error", &error);
        status = error::status(&error);
    }
    Ok((status, Summary { coverage, ..summary.with_roles(&search.setup.project) }))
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

/// The faults that `cause` named, if it has run. Otherwise all that came before the failure.
fn focus(path: &Path, project: &Project) -> Result<Vec<Fault>, Error> {
    let finding = Finding::read(path)?;
    let analysis = Analysis::read_beside(&finding, path)?;
    let causes = analysis.as_ref().map(|it| it.causes(&finding)).unwrap_or_default();
    let is_named = |fault: &&Fault| {
        let was_playing_out = |other: &&AppliedFault| other.effect == fault.effect;
        causes.iter().any(|it| it.faults.contains(fault) || it.during.iter().any(was_playing_out))
    };
    let mut faults: Vec<_> = finding.timeline.faults.iter().filter(is_named).cloned().collect();
    if faults.is_empty() {
        faults = finding.faults_due_by_failure();
    }
    faults.retain(|fault| !fault.fixed && project.faults.weight(fault.effect.kind()) > 0);
    faults.sort_by_key(|fault| fault.start_ns);
    if faults.is_empty() {
        let path = path.display();
        return Err(Error::Input(format!(
            "--focus {path}: it has no fault that this search allows"
        )));
    }
    flags::require_services(project, &project.name, &faults)?;
    let names: Vec<_> = faults.iter().map(|fault| fault.effect.kind().name()).collect();
    note(format_args!("Focusing on {}.", names.join(", then ")));
    Ok(faults)
}

/// A search that is run again should cover new ground.
pub(super) fn seed_from_clock() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64
}
