//! `elsewhen test`: reliability cases, each under many seeds.

use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use elsewhen_project::{ScriptStep, StepAction};
use elsewhen_scenarios::Scenario;
use elsewhen_search::{
    Ending, Finding, Report, Scope, Search, Seeds, Setup, Strategy, Until, judge,
};
use elsewhen_world::{Options, STEP_NOTE};

use super::Finished;
use crate::error::{Error, FAILED, HELD, NO_VERDICT};
use crate::flags::Host;
use crate::loading::ProjectChoices;
use crate::report::{self, Format, REPORT_FILE};
use crate::scenarios::cases::{self, Case, VOCABULARY};
use crate::scenarios::{Features, Played, Stop, Stopped};
use crate::searching::results::{self, nearby};
use crate::searching::{self, RunFolder};
use crate::summary::{PropertySummary, Summary};
use crate::terminal::{command, complain, count, note, say};
use crate::verdicts;

const SEEDS: u64 = 20;

#[derive(clap::Args)]
pub struct Flags {
    #[command(flatten)]
    features: Features,
    /// Timelines for each scenario [default: its tag @seeds=N, or else 20]
    #[arg(long, visible_alias = "timelines", value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    seeds: Option<u64>,
    /// The seed that they are drawn from
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// The folder for findings [default: a new one in ./elsewhen-runs]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    host: Host,
    #[command(flatten)]
    choices: ProjectChoices,
}

pub fn run(flags: &Flags, options: &Options) -> Finished {
    if flags.features.steps {
        VOCABULARY.patterns().for_each(say);
        return Ok((HELD, Summary::default()));
    }
    let scenarios = flags.features.read(&[])?;
    let meanings = scenarios.iter().map(cases::understand).collect::<Result<Vec<_>, _>>()?;
    let compile = |(scenario, meanings): (&Scenario, &Vec<_>)| {
        Ok((cases::compile(scenario, meanings, &flags.choices)?, flags.seeds_for(scenario)?))
    };
    let cases = scenarios.iter().zip(&meanings).map(compile).collect::<Result<Vec<_>, Error>>()?;
    let (interrupt, folder) =
        (searching::catch_interrupts()?, RunFolder::create(flags.out.as_deref(), "test")?);
    let (mut all, mut summary, mut ended) = (Vec::new(), Summary::default(), Ok(()));
    for (number, (scenario, (Case { project, duration_ns }, seeds))) in
        (1..).zip(scenarios.into_iter().zip(cases))
    {
        note(format_args!("Testing \"{}\" under {}.", scenario.name, count(seeds, "seed")));
        let setup = Setup { project, options: options.clone(), recording: None };
        let strategy = Strategy::Booted(Seeds { root: flags.seed, duration_ns, focus: Vec::new() });
        let search = Search::new(
            setup,
            strategy,
            flags.host.resources(),
            folder.path.join(format!("scenario-{number}")),
        );
        let search = Search { timelines_max: Some(seeds), until: Until::AnyFailure, ..search };
        match play(scenario, &search, &interrupt, &mut summary) {
            Ok(played) => all.push(played),
            Err(error) => {
                ended = Err(error);
                break;
            }
        }
    }
    flags.features.write_results(&all)?;
    ended?;
    let failed = all.iter().filter(|it| it.has_failed()).count();
    say(format_args!("{failed} of {} failed.", count(all.len() as u64, "scenario")));
    summary.no_verdict.iter().for_each(|reason| complain("no verdict", reason));
    let status = match failed {
        0 if summary.no_verdict.is_empty() => HELD,
        0 => NO_VERDICT,
        _ => FAILED,
    };
    Ok((status, summary))
}

fn play(
    scenario: Scenario,
    search: &Search,
    interrupt: &AtomicBool,
    summary: &mut Summary,
) -> Result<Played, Error> {
    let (start, folder) =
        (Instant::now(), RunFolder::create(Some(&search.folder), "")?.until_used());
    let report = searching::watch(search, None, interrupt);
    results::print_warnings(&report);
    summary.timelines += report.timelines;
    summary.instructions += report.instructions;
    summary.simulated_seconds += report.simulated_seconds;
    summary.unsupported.extend(report.unsupported.clone());
    let mut played = Played { scenario, stopped: None, took: start.elapsed(), finding: None };
    match report.failures.iter().min_by_key(|failure| failure.sighting.time_ns) {
        None => {
            let lines = doubts(&report)?;
            summary
                .no_verdict
                .extend(lines.iter().map(|it| format!("{}: {it}", played.scenario.name)));
            played.stopped =
                (!lines.is_empty()).then_some(Stopped { step: 0, how: Stop::NotJudged, lines });
        }
        Some(failure) => {
            let (finding, page) = (Finding::read(&failure.finding)?, folder.path.join(REPORT_FILE));
            report::write(
                &page,
                &report::render(
                    &elsewhen_search::Run::read(&folder.path)?,
                    None,
                    Format::Html,
                    &folder.path,
                )?,
            )?;
            let (step, name) = (blamed_step(&finding), &failure.property);
            let what = if *name == finding.project.script[step].text {
                String::new()
            } else {
                format!("\"{name}\" failed ")
            };
            let lines = vec![
                what + &verdicts::describe(&failure.sighting),
                command(&[&"replay", &nearby(&failure.finding)]),
                format!("The report is {}", nearby(&page).display()),
            ];
            played.stopped = Some(Stopped { step, how: Stop::Failed, lines });
            played.finding = Some(failure.finding.clone());
        }
    }
    played.print();
    let checked = Some(report.tally.held + report.tally.failed);
    summary.properties.extend(played.summary().map(|it| PropertySummary { checked, ..it }));
    Ok(played)
}

/// Why a scenario in which nothing failed has not passed.
fn doubts(report: &Report) -> Result<Vec<String>, Error> {
    match &report.ending {
        Some(Ending::Error(error)) => Err(error.clone()),
        Some(_) => Err(Error::Internal("no verdict: interrupted".into())),
        None => Ok(judge(report, Scope::Sample).no_verdict),
    }
}

/// The next step that asks for what failed, or else the one that was under way.
fn blamed_step(Finding { project, property, logs, history, .. }: &Finding) -> usize {
    let notes = logs
        .lines
        .iter()
        .filter(|line| line.node.is_none() && line.time_ns <= property.sighting.time_ns.0);
    let begun = notes.rev().find_map(|line| {
        line.text.strip_prefix(STEP_NOTE)?.split_once(':')?.0.parse::<usize>().ok()
    });
    let is_own = |step: &ScriptStep| {
        step.text == property.name && Some(&step.place) == property.sighting.location.as_ref()
    };
    let asks = |step: &ScriptStep| match &step.action {
        StepAction::Holds { property: name, .. } => *name == property.name,
        StepAction::Model { .. } => !history.is_empty(),
        _ => false,
    };
    let (script, under_way) = (&project.script, begun.unwrap_or(1) - 1);
    let asking = || {
        (under_way..script.len()).chain((0..under_way).rev()).find(|&index| asks(&script[index]))
    };
    script.iter().position(is_own).or_else(asking).unwrap_or(under_way)
}

impl Flags {
    fn seeds_for(&self, scenario: &Scenario) -> Result<u64, Error> {
        let tagged = scenario.tags.iter().rev().find_map(|tag| tag.strip_prefix("seeds="));
        let tagged = tagged.map(str::parse::<std::num::NonZeroU64>).transpose();
        let tagged = tagged.map_err(|_| {
            Error::Input(scenario.error(scenario.line, "@seeds= needs a number above zero"))
        })?;
        Ok(self.seeds.or(tagged.map(u64::from)).unwrap_or(SEEDS))
    }
}
