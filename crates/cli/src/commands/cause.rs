//! `elsewhen cause`: a finding's story, and the probability of its failure against time.

use elsewhen_faults::Fault;
use elsewhen_search::{Analysis, Cause, Finding, Probe, Work};
use elsewhen_world::Options;

use super::Finished;
use crate::error::FAILED;
use crate::explanations;
use crate::flags::Experiment;
use crate::searching::Ticker;
use crate::summary::{CauseSummary, StepSummary, Summary, seconds};
use crate::terminal::{command, count, note, say, time, warn};

const BAR_WIDTH: usize = 31;
/// Away from faults and rises, the chart has at most about this many rows.
const PLAIN_ROWS_MAX: u64 = 24;

#[derive(clap::Args)]
pub struct Flags {
    #[command(flatten)]
    experiment: Experiment,
    /// Stop after about this many reruns for the curve
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    timelines: Option<u64>,
}

pub fn run(Flags { experiment: flags, timelines }: &Flags, options: Options) -> Finished {
    let (mut experiments, mut ticker) = (flags.open(options)?, Ticker::new());
    let (finding, horizon_ns) = (experiments.finding.clone(), experiments.horizon_ns());
    let summary =
        Summary::of_finding(experiments.outcome(), &finding.property.name, &flags.finding);
    let explanation = elsewhen_search::tell_story(&mut experiments)?;
    let show = &mut |work: &Work| ticker.show(|| count(work.timelines, "rerun"));
    let analysis = Analysis::make(&mut experiments, timelines.unwrap_or(u64::MAX), show);
    ticker.clear();
    let (analysis, work) = (analysis?, experiments.work);
    note(format_args!("Tried {}.", count(work.timelines, "rerun")));
    if let Err(cause) =
        analysis.write_beside(&flags.finding).and_then(|_| explanation.write_beside(&flags.finding))
    {
        warn(format_args!("cannot keep the result beside the finding, for --focus: {cause}"));
    }

    explanations::print(&finding, &explanation);
    say("");
    let causes = analysis.causes(&finding);
    draw(&finding, &analysis, horizon_ns);
    say("");
    say(match causes.is_empty() {
        true => "No rise stands out from the noise. A longer --for gives more samples.",
        false => "What raised it, the largest rise first:",
    });
    for cause in &causes {
        let [before, after] = [cause.before, cause.after].map(|probe| percent(probe.probability()));
        let at = time(cause.time_ns);
        say(format_args!("{at:>11} {before:>6} to {after:>6}  {}", describe(cause)));
    }
    let folder =
        flags.finding.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(".".as_ref());
    note(format_args!("To add this to the report: {}", command(&[&"report", &folder])));
    let causes = Some(causes.iter().flat_map(summarise).collect());
    Ok((
        FAILED,
        Summary {
            causes,
            story: Some(StepSummary::all_of(&explanation)),
            ..summary.with_work(work)
        },
    ))
}

fn draw(finding: &Finding, analysis: &Analysis, horizon_ns: Option<u64>) {
    let name = &finding.property.name;
    let by = horizon_ns.map(|ns| format!(" by {}", time(ns))).unwrap_or_default();
    say(format_args!(
        "How often \"{name}\" fails{by} in reruns with new luck and new faults, with 95% intervals:"
    ));
    say("");
    say(format_args!("{:>11} {:>6} {:>7}  0%{:>BAR_WIDTH$}", "From", "Fails", "Reruns", "100%"));
    let (rises, failed_ns) = (analysis.curve.rises(), finding.property.sighting.time_ns.0);
    let mut next_ns = 0;
    for probe in analysis.curve.0.iter().filter(|probe| probe.samples > 0) {
        let is_at_rise = rises.iter().any(|&(before, after)| before == probe || after == probe);
        if !is_at_rise && probe.faults.is_empty() && probe.point.time_ns < next_ns {
            continue;
        }
        next_ns = failed_ns.min(probe.point.time_ns + failed_ns / PLAIN_ROWS_MAX);
        let faults = probe.faults.iter().map(|&index| &finding.timeline.faults[index]);
        let mut label = faults.map(|it| it.effect.kind().name()).collect::<Vec<_>>().join(", ");
        if rises.iter().any(|&(_, after)| after == probe) {
            label = format!("▲ {label}");
        }
        let (at, share) = (time(probe.point.time_ns), percent(probe.probability()));
        let row = format!("{at:>11} {share:>6} {:>7}  │{}│ {label}", probe.samples, bar(probe));
        say(row.trim_end());
    }
}

fn bar(probe: &Probe) -> String {
    let column = |probability: f64| (probability * (BAR_WIDTH - 1) as f64).round() as usize;
    let (low, high) = probe.interval();
    let mut bar = [' '; BAR_WIDTH];
    bar[column(low)..=column(high)].fill('─');
    bar[column(probe.probability())] = '●';
    bar.iter().collect()
}

pub fn percent(probability: f64) -> String {
    format!("{:.1}%", 100.0 * probability)
}

pub fn describe(cause: &Cause) -> String {
    fn list<Time>(faults: &[&Fault<Time>]) -> String {
        faults.iter().map(|fault| fault.effect.to_string()).collect::<Vec<_>>().join("; ")
    }
    match cause.line {
        _ if !cause.faults.is_empty() => list(&cause.faults),
        _ if !cause.during.is_empty() => {
            format!("lucky timing or a random choice, during: {}", list(&cause.during))
        }
        Some(line) => {
            let (at, node) = (time(line.time_ns), line.node.as_deref().unwrap_or("*"));
            format!(
                "lucky timing or a random choice; the last line was at {at}: {node} | {}",
                line.text
            )
        }
        None => "lucky timing or a random choice, before any line was logged".into(),
    }
}

/// Faults that became due together share their rise.
fn summarise(cause: &Cause) -> Vec<CauseSummary> {
    let entry = |fault| CauseSummary {
        fault,
        during: cause.during.iter().map(|fault| fault.effect.kind().name()).collect(),
        event: describe(cause),
        time: seconds(cause.time_ns),
        before: cause.before.probability(),
        after: cause.after.probability(),
    };
    match &cause.faults[..] {
        [] => vec![entry(None)],
        faults => faults.iter().map(|fault| entry(Some(fault.effect.kind().name()))).collect(),
    }
}
