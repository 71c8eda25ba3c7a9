//! `elsewhen xds`: the conformance of a control plane's transport.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use elsewhen_scenarios::Scenario;
use elsewhen_xds::{FEATURES, Plan, Settings, Tester, VOCABULARY, Variant, Verdict};

use super::Finished;
use crate::error::{Error, FAILED, HELD, NO_VERDICT};
use crate::flags::duration;
use crate::scenarios::{Features, Played, Stop, Stopped, rules};
use crate::searching::Ticker;
use crate::summary::Summary;
use crate::terminal::{count, say};

#[derive(clap::Args)]
#[command(after_help = "With no FEATURE it runs the built-in suite. Only a broken MUST exits 1.")]
pub struct Flags {
    #[command(flatten)]
    features: Features,
    /// The control plane: HOST:PORT, or a port on this machine
    #[arg(short = 'T', long, value_name = "ADDRESS", default_value = ":18000")]
    target: String,
    /// Its adapter, in the same form
    #[arg(short = 'A', long, value_name = "ADDRESS", default_value = ":17000")]
    adapter: String,
    /// The client's node
    #[arg(short = 'N', long = "nodeID", value_name = "ID", default_value = "test-id")]
    node: String,
    /// Such as 'sotw aggregated' or 'incremental non-aggregated' [default: all four]
    #[arg(short = 'V', long = "variant", value_name = "VARIANT", value_delimiter = ',')]
    variants: Vec<String>,
    /// YAML with nodeID, targetAddress, adapterAddress and variants, which win over the flags
    #[arg(short = 'C', long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// How long a response may take
    #[arg(long, value_name = "TIME", default_value = "1s", value_parser = duration)]
    timeout: Duration,
    /// How long a silence must last to count as no response
    #[arg(long, value_name = "TIME", default_value = "100ms", value_parser = duration)]
    quiet: Duration,
    /// Scenarios to play at once. Each job after the first has a node of its own: ID-2, ID-3 and so on
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..=64))]
    jobs: u8,
    /// Show the steps and the messages of every scenario
    #[arg(short = 'D', long)]
    debug: bool,
    /// Show the steps of every scenario
    #[arg(short = 'W', long)]
    testwriting: bool,
}

#[derive(Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Config {
    #[serde(rename = "nodeID")]
    node: Option<String>,
    #[serde(alias = "target")]
    target_address: Option<String>,
    #[serde(alias = "adapter")]
    adapter_address: Option<String>,
    variants: Vec<String>,
}

pub fn run(flags: &Flags) -> Finished {
    if flags.features.steps {
        VOCABULARY.patterns().for_each(say);
        return Ok((HELD, Summary::default()));
    }
    let (settings, variants) = flags.settings()?;
    let scenarios = flags.features.read(&FEATURES)?;
    let plans =
        scenarios.iter().map(Plan::new).collect::<Result<Vec<_>, _>>().map_err(Error::Input)?;
    let cases = scenarios.iter().zip(&plans).flat_map(|(scenario, plan)| {
        variants.iter().map(move |&variant| (scenario, plan, variant))
    });
    let cases: Vec<_> = cases.filter(|(scenario, _, variant)| variant.suits(scenario)).collect();
    if cases.is_empty() {
        return Err(Error::Input("no scenario suits these variants".into()));
    }
    let mut ticker = Ticker::new();
    let show =
        |done| ticker.show(|| format!("{done} of {}", count(cases.len() as u64, "scenario")));
    let played = play_all(&cases, &settings, flags.jobs, show);
    ticker.clear();
    let mut all = Vec::new();
    for (played, messages) in played? {
        if played.has_failed() || flags.testwriting || flags.debug {
            played.print();
        }
        messages.iter().filter(|_| flags.debug && !played.has_failed()).for_each(say);
        all.push(played);
    }
    rules::print(&variants, &cases.iter().map(|case| case.2).zip(&all).collect::<Vec<_>>());
    flags.features.write_results(&all)?;
    Ok((
        conclude(&all),
        Summary {
            properties: all.iter().filter_map(Played::summary).collect(),
            ..Summary::default()
        },
    ))
}

type Case<'a> = (&'a Scenario, &'a Plan, Variant);
/// A scenario's result, with the messages that were exchanged.
type Record = (Played, Vec<String>);

/// The records are in the order of the cases.
fn play_all(
    cases: &[Case],
    settings: &Settings,
    jobs: u8,
    mut progress: impl FnMut(usize),
) -> Result<Vec<Record>, Error> {
    let connect = |job| {
        let node =
            if job == 1 { settings.node.clone() } else { format!("{}-{job}", settings.node) };
        Tester::connect(Settings { node, ..settings.clone() }).map_err(Error::Input)
    };
    let testers = (1..=jobs).map(connect).collect::<Result<Vec<_>, _>>()?;
    let (next, (sender, results)) = (AtomicUsize::new(0), mpsc::sync_channel(0));
    thread::scope(|scope| {
        for tester in testers {
            let (next, sender) = (&next, sender.clone());
            scope.spawn(move || {
                while let index = next.fetch_add(1, Relaxed)
                    && let Some(&case) = cases.get(index)
                    && sender.send((index, play(&tester, case))).is_ok()
                {}
            });
        }
        drop(sender);
        let mut records = BTreeMap::new();
        for (index, record) in results {
            records.insert(index, record?);
            progress(records.len());
        }
        Ok(records.into_values().collect())
    })
}

fn play(tester: &Tester, (scenario, plan, variant): Case) -> Result<Record, Error> {
    let start = Instant::now();
    let (verdict, messages) = tester.play(plan, variant).map_err(Error::Input)?;
    let stopped = match verdict {
        Verdict::Passed => None,
        Verdict::Skipped(step, cause) => {
            Some(Stopped { step, how: Stop::Skipped, lines: vec![cause] })
        }
        Verdict::Failed(step, cause) => Some(Stopped {
            step,
            how: Stop::Failed,
            lines: [vec![cause], messages.clone()].concat(),
        }),
    };
    let scenario = Scenario { name: format!("{}, {variant}", scenario.name), ..scenario.clone() };
    Ok((Played { scenario, stopped, took: start.elapsed(), finding: None }, messages))
}

fn conclude(all: &[Played]) -> u8 {
    let failed = |must| {
        all.iter().filter(|it| it.has_failed() && rules::is_must(&it.scenario) == must).count()
    };
    let (skipped, total) = (
        all.iter().filter(|it| it.status() == "skipped").count(),
        count(all.len() as u64, "scenario"),
    );
    say(format_args!(
        "Of {total}, {} broke a MUST, {} broke a SHOULD, and {skipped} were skipped.",
        failed(true),
        failed(false)
    ));
    match failed(true) {
        0 if skipped == all.len() => NO_VERDICT,
        0 => HELD,
        _ => FAILED,
    }
}

impl Flags {
    fn settings(&self) -> Result<(Settings, Vec<Variant>), Error> {
        let read = |path: &PathBuf| {
            let settings = elsewhen_project::read_settings(path);
            let parsed = serde_json::from_value::<Config>(
                settings.map_err(|it| Error::Input(it.to_string()))?,
            );
            parsed.map_err(|cause| Error::Input(format!("{}: {cause}", path.display())))
        };
        let config = self.config.as_ref().map(read).transpose()?.unwrap_or_default();
        let names = if config.variants.is_empty() { &self.variants } else { &config.variants };
        let chosen = names
            .iter()
            .map(|name| name.parse())
            .collect::<Result<Vec<Variant>, _>>()
            .map_err(Error::Input)?;
        let settings = Settings {
            target: address(config.target_address.as_ref().unwrap_or(&self.target)),
            adapter: address(config.adapter_address.as_ref().unwrap_or(&self.adapter)),
            node: config.node.unwrap_or(self.node.clone()),
            timeout: self.timeout,
            quiet: self.quiet,
        };
        Ok((
            settings,
            Variant::ALL
                .into_iter()
                .filter(|it| chosen.is_empty() || chosen.contains(it))
                .collect(),
        ))
    }
}

fn address(text: &str) -> String {
    text.trim_start_matches(':')
        .parse::<u16>()
        .map_or(text.into(), |port| format!("localhost:{port}"))
}
