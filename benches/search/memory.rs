//! The memory of a long search, as the host's kernel counts it.

use std::fs::{self, File};
use std::thread;
use std::time::Duration;

use crate::etcd::mention_findings;
use crate::trial::Trial;
use crate::{Result, verdict};

const TIME: &str = "1h";
const BUDGET_GIGABYTES: f64 = 4.0;
const PERIOD: Duration = Duration::from_secs(5);

pub fn report() -> Result<()> {
    let trial = Trial::of_etcd()?;
    let flags = format!("--seed 1 --for {TIME} --memory {BUDGET_GIGABYTES}GB");
    let mut command = trial.command(&format!("explore project {flags}"));
    let mut search = command.stderr(File::create(trial.path("log"))?).spawn()?;
    let mut peak = 0f64;
    let status = loop {
        match search.try_wait()? {
            Some(status) => break status,
            None => peak = peak.max(gigabytes(search.id())),
        }
        thread::sleep(PERIOD);
    };
    if !matches!(status.code(), Some(0 | 1)) {
        return Err(
            format!("the search ended with {status}: see {}", trial.keep().display()).into()
        );
    }
    let summary = trial.summary()?;
    println!(
        "\nA search of etcd for {TIME} peaks at {peak:.2} GB (budget {BUDGET_GIGABYTES} GB: {}). \
         It ran {} timelines, made {} snapshots and dropped {}, and had {} findings.",
        verdict(peak <= BUDGET_GIGABYTES),
        summary.number("/timelines")?,
        summary.number("/search/snapshots_made")?,
        summary.number("/search/snapshots_dropped")?,
        summary.texts("findings", "finding").len()
    );
    mention_findings(trial, &summary);
    Ok(())
}

/// Of a process and its children, with page tables. A page that they share counts once.
fn gigabytes(parent: u32) -> f64 {
    // A process may end at any moment, and then takes nothing.
    let read = |path: String| fs::read_to_string(path).unwrap_or_default();
    let mut pids = parent.to_string();
    for thread in fs::read_dir(format!("/proc/{parent}/task")).into_iter().flatten().flatten() {
        pids = pids + " " + &read(format!("{}/children", thread.path().display()));
    }
    let files = pids
        .split_whitespace()
        .flat_map(|pid| ["smaps_rollup", "status"].map(|name| read(format!("/proc/{pid}/{name}"))));
    let text: String = files.collect();
    let kibibytes = text.lines().filter_map(|line| {
        let value = line.strip_prefix("Pss:").or(line.strip_prefix("VmPTE:"))?;
        value.trim_end_matches("kB").trim().parse::<f64>().ok()
    });
    kibibytes.sum::<f64>() * 1024.0 / 1e9
}
