//! Real time to find each planted bug, with one worker.

use std::fs;

use crate::trial::Trial;
use crate::{ROOT, Result, SEEDS, median, verdict};

const SPEEDUP_MIN: f64 = 0.5;
const CHAIN_SPEEDUP_MIN: f64 = 100.0;
const LIMIT_SECONDS: f64 = 120.0;

pub fn report_plain() -> Result<()> {
    report(false)
}

pub fn report_chains() -> Result<()> {
    report(true)
}

fn report(is_chain: bool) -> Result<()> {
    println!("\nSeconds to the first finding, with one worker:\n");
    println!("| Program | Guided | Random | Guided is faster by | Target |");
    println!("|---|--:|--:|--:|--:|");
    for name in names()?.into_iter().filter(|name| name.starts_with("chain-") == is_chain) {
        let guided = seconds(&name, "guided", LIMIT_SECONDS)?;
        let guided = guided.ok_or(format!("guided search did not find {name}"))?;
        // A random search would take hours over a chain, so it only runs for long enough to tell.
        let limit = if is_chain { CHAIN_SPEEDUP_MIN * guided + 1.0 } else { LIMIT_SECONDS };
        let (random, over) =
            seconds(&name, "random", limit)?.map_or((limit, "over "), |it| (it, ""));
        let (speedup, target) =
            (random / guided, if is_chain { CHAIN_SPEEDUP_MIN } else { SPEEDUP_MIN });
        let verdict = verdict(speedup >= target);
        println!(
            "| `{name}` | {guided:.2} | {over}{random:.2} | {over}{speedup:.1}x | {target}x: {verdict} |"
        );
    }
    Ok(())
}

/// A chain takes up to an hour, so `ELSEWHEN_BUG` can name a single program.
fn names() -> Result<Vec<String>> {
    if let Ok(name) = std::env::var("ELSEWHEN_BUG") {
        return Ok(vec![name]);
    }
    let mut names = Vec::new();
    for entry in fs::read_dir(format!("{ROOT}/benches/bugs"))? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            names.push(entry.file_name().to_string_lossy().into_owned());
        }
    }
    names.sort();
    Ok(names)
}

/// `None` as soon as most seeds have passed the limit, since the median then has too.
fn seconds(name: &str, strategy: &str, limit: f64) -> Result<Option<f64>> {
    let (trial, mut times) = (Trial::of_bug(name)?, Vec::new());
    for seed in SEEDS {
        let flags = format!("--strategy {strategy} --seed {seed} --for {limit:.3}s");
        let summary = trial.run(&format!("explore project {flags} --jobs 1 --until-failure"))?;
        times.push(summary.number("/findings/0/first_seen").unwrap_or(f64::INFINITY));
        if times.iter().filter(|time| time.is_infinite()).count() > SEEDS.len() / 2 {
            return Ok(None);
        }
    }
    Ok(Some(median(times)))
}
