//! Searches of examples/etcd: the code that they reach, and what branching costs.

use std::thread;

use crate::trial::{Summary, Trial};
use crate::{Result, SEEDS, median, verdict};

const EDGES_TIME: &str = "10m";
const WORKERS_TIME: &str = "1m";
const BRANCH_MILLISECONDS_MAX: f64 = 20.0;
const SNAPSHOT_PERCENT_MAX: f64 = 25.0;
const TWO_WORKERS_GAIN_MIN: f64 = 1.8;

pub fn report_edges() -> Result<()> {
    println!("\nCode edges of etcd after {EDGES_TIME}, one worker each, side by side:\n");
    println!("| Seed | Guided | Random |\n|--:|--:|--:|");
    let (mut guided, mut random, mut starts, mut shares) = Default::default();
    for seed in SEEDS {
        let flags = |name| format!("--strategy {name} --seed {seed} --jobs 1 --for {EDGES_TIME}");
        let (branching, plain) = side_by_side(&flags("guided"), &flags("random"))?;
        let figure = |name| branching.number(&format!("/search/{name}"));
        let edges = (figure("edges")?, plain.number("/search/edges")?);
        println!("| {seed} | {} | {} |", edges.0, edges.1);
        Vec::push(&mut guided, edges.0);
        Vec::push(&mut random, edges.1);
        Vec::push(&mut starts, 1e3 * figure("branch_start_seconds")?);
        Vec::push(&mut shares, 100.0 * figure("snapshot_seconds")? / figure("worker_seconds")?);
    }
    let [guided, random, start, share] = [guided, random, starts, shares].map(median);
    println!("| Median | {guided} | {random} |");
    println!("\nGuided reaches more: {}.", verdict(guided > random));
    println!(
        "A branch starts in {start:.1} ms (target {BRANCH_MILLISECONDS_MAX} ms: {}).",
        verdict(start <= BRANCH_MILLISECONDS_MAX)
    );
    println!(
        "Snapshots take {share:.1}% of the time (target {SNAPSHOT_PERCENT_MAX}%: {}).",
        verdict(share <= SNAPSHOT_PERCENT_MAX)
    );
    Ok(())
}

/// Two searches that share nothing show how far the machine itself scales.
pub fn report_workers() -> Result<()> {
    println!("\nInstructions of etcd in {WORKERS_TIME}, as a multiple of one worker's:\n");
    println!("| Seed | Two workers | Two separate searches |\n|--:|--:|--:|");
    let (mut gains, mut ceilings) = (Vec::new(), Vec::new());
    for seed in SEEDS {
        let flags = |jobs| format!("--seed {seed} --jobs {jobs} --for {WORKERS_TIME}");
        let work = |summary: Summary| summary.number("/instructions");
        let alone = work(explore(&flags(1))?)?;
        let gain = work(explore(&flags(2))?)? / alone;
        let (first, second) = side_by_side(&flags(1), &flags(1))?;
        let ceiling = (work(first)? + work(second)?) / alone;
        println!("| {seed} | {gain:.2}x | {ceiling:.2}x |");
        gains.push(gain);
        ceilings.push(ceiling);
    }
    let [gain, ceiling] = [gains, ceilings].map(median);
    println!("| Median | {gain:.2}x | {ceiling:.2}x |");
    println!("\nTarget {TWO_WORKERS_GAIN_MIN}x: {}.", verdict(gain >= TWO_WORKERS_GAIN_MIN));
    Ok(())
}

fn side_by_side(first: &str, second: &str) -> Result<(Summary, Summary)> {
    thread::scope(|scope| {
        let other = scope.spawn(|| explore(second));
        Ok((explore(first)?, other.join().expect("it does not panic")?))
    })
}

fn explore(flags: &str) -> Result<Summary> {
    let trial = Trial::of_etcd()?;
    let summary = trial.run(&format!("explore project {flags}"))?;
    mention_findings(trial, &summary);
    Ok(summary)
}

/// A failure of etcd is too valuable to lose with the scratch folder.
pub fn mention_findings(trial: Trial, summary: &Summary) {
    if summary.finding().is_ok() {
        eprintln!("etcd failed a property: see {}", trial.keep().display());
    }
}
