//! Two shards that share only a store, against one process with two workers.

use std::{fs, thread};

use tempfile::TempDir;

use crate::trial::{Summary, Trial};
use crate::{Result, SEEDS, median, verdict};

const TIME: &str = "1m";
const SHARE_MIN: f64 = 0.9;

pub fn report() -> Result<()> {
    println!("\nCode edges of etcd after {TIME}:\n");
    println!(
        "| Seed | Two workers | Two shards | Share | Shards' instructions |\n|--:|--:|--:|--:|--:|"
    );
    let mut shares = Vec::new();
    for seed in &SEEDS[..3] {
        let (flags, store) = (format!("--seed {seed} --for {TIME}"), TempDir::new()?);
        let store = store.path().display().to_string();
        let whole = Trial::of_etcd()?.run(&format!("explore project {flags} --jobs 2"))?;
        let [reporter, _] = both(Trial::of_etcd, &flags, &store)?;
        let merged = reporter.0.run(&format!("report {store}"))?;
        let (edges, merged_edges) =
            (whole.number("/search/edges")?, merged.number("/search/edges")?);
        let work = merged.number("/instructions")? / whole.number("/instructions")?;
        shares.push(merged_edges / edges);
        println!(
            "| {seed} | {edges} | {merged_edges} | {:.1}% | {:.0}% |",
            100.0 * merged_edges / edges,
            100.0 * work
        );
    }
    let share = median(shares);
    println!(
        "\nThe median is {:.1}% (target {:.0}%: {}).",
        100.0 * share,
        100.0 * SHARE_MIN,
        verdict(share >= SHARE_MIN)
    );
    println!("Each shard replays the other's finding: {}.", verdict(findings_cross()?));
    Ok(())
}

/// Each shard has a copy of the project, in a folder of its own.
fn both(make: fn() -> Result<Trial>, flags: &str, store: &str) -> Result<[(Trial, Summary); 2]> {
    let shard = |index: usize| -> Result<_> {
        let trial = make()?;
        let summary = trial
            .run(&format!("explore project {flags} --jobs 1 --shard {index}/2 --store {store}"))?;
        Ok((trial, summary))
    };
    thread::scope(|scope| {
        let other = scope.spawn(|| shard(1));
        Ok([shard(0)?, other.join().expect("it does not panic")?])
    })
}

/// Each replays all that the store holds, after both projects are gone.
fn findings_cross() -> Result<bool> {
    let (store, make) = (TempDir::new()?, || Trial::of_bug("chain-hedged-pool"));
    let shards = both(make, "--seed 1 --until-failure", &store.path().display().to_string())?;
    shards.iter().try_for_each(|(trial, _)| fs::remove_dir_all(trial.path("project")))?;
    let mut exact = 0;
    for entry in fs::read_dir(&store)? {
        let path = entry?.path();
        for (trial, _) in shards.iter().filter(|_| path.is_file()) {
            let output = trial.command(&format!("replay {}", path.display())).output()?;
            exact += usize::from(
                String::from_utf8_lossy(&output.stderr).contains("The replay is exact"),
            );
        }
    }
    Ok(exact == 4)
}
