//! What becomes of a finding: `shrink`, `cause`, `--focus`, and a replay somewhere else.

use std::fs;

use serde_json::Value;

use crate::trial::Trial;
use crate::{Result, SEEDS, median, verdict};

const FOCUS_GAIN_MIN: f64 = 20.0;
const PLAIN_TIMELINES: f64 = 5_000.0;
const FOCUSED_TIMELINES: f64 = 1_000.0;

pub fn report() -> Result<()> {
    println!("\n`sequence-pause-then-delay`, from each seed's first finding:\n");
    println!("| Seed | Faults | `shrink` leaves | `cause` names | Failures | With `--focus` |");
    println!("|--:|--:|---|---|--:|--:|");
    let gain = median(SEEDS.into_iter().map(print_row).collect::<Result<_>>()?);
    let verdict = verdict(gain >= FOCUS_GAIN_MIN);
    println!("\n`--focus` finds it {gain:.0}x as often (target {FOCUS_GAIN_MIN}x: {verdict}).");

    let depth = median(SEEDS.into_iter().map(replay_deep).collect::<Result<_>>()?);
    println!(
        "\nEach finding of `chain-volume-commands`, {depth} branches deep, replays exactly from a \
         moved folder after the program is deleted."
    );
    Ok(())
}

/// Returns how many times as often `--focus` finds the bug.
fn print_row(seed: u64) -> Result<f64> {
    let trial = Trial::of_bug("sequence-pause-then-delay")?;
    let found = trial.run(&format!("explore project --seed {seed} --until-failure --out out"))?;
    let found = found.finding()?;
    let before = trial.run(&format!("replay out/{found}"))?.texts("faults", "name").len();
    let shrunk = trial.run(&format!("shrink out/{found}"))?;
    let causes = trial.run(&format!("cause out/{} --timelines 6000", shrunk.finding()?))?;
    let rate = |timelines: f64, more: &str| -> Result<f64> {
        let flags = format!("--strategy random --seed {seed} --timelines {timelines}{more}");
        let summary = trial.run(&format!("explore project {flags}"))?;
        Ok(summary.number("/findings/0/count").unwrap_or(0.0) / timelines)
    };
    let plain = rate(PLAIN_TIMELINES, "")?;
    let focused = rate(FOCUSED_TIMELINES, &format!(" --focus out/{}", shrunk.finding()?))?;
    let entries = causes.0["causes"].as_array().into_iter().flatten();
    let mut named: Vec<_> = entries.map(name_of).collect();
    named.dedup();
    println!(
        "| {seed} | {before} | {} | {} | {:.2}% | {:.1}% |",
        shrunk.texts("faults", "name").join(", "),
        named.join(", "),
        100.0 * plain,
        100.0 * focused
    );
    Ok(focused / plain.max(1.0 / PLAIN_TIMELINES))
}

fn name_of(cause: &Value) -> String {
    match (cause["fault"].as_str(), cause["during"][0].as_str()) {
        (Some(fault), _) => fault.into(),
        (None, Some(fault)) => format!("chance during {fault}"),
        (None, None) => "chance".into(),
    }
}

/// Returns how many branches deep the finding is.
fn replay_deep(seed: u64) -> Result<f64> {
    let trial = Trial::of_bug("chain-volume-commands")?;
    let found = trial.run(&format!("explore project --seed {seed} --until-failure --out out"))?;
    fs::rename(trial.path("out"), trial.path("moved"))?;
    fs::remove_dir_all(trial.path("project"))?;
    let path = format!("moved/{}", found.finding()?);
    let finding: Value = serde_json::from_slice(&fs::read(trial.path(&path))?)?;
    if trial.run(&format!("replay {path}"))?.0["digest"] != finding["digest"] {
        return Err(format!("the finding of seed {seed} did not replay").into());
    }
    Ok(finding["timeline"]["turns"].as_array().map_or(0, Vec::len) as f64)
}
