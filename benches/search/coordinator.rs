//! How many workers one coordinator can feed.
//!
//! Its locks are held only while it computes. So its user time bounds the part of a search that
//! cannot run in parallel, and all the search's time over that bounds the workers from below.

use std::fs;
use std::process::Stdio;
use std::thread::sleep;
use std::time::Duration;

use crate::trial::Trial;
use crate::{ROOT, Result, verdict};

const TIME: &str = "2m";
const WORKERS_MIN: f64 = 64.0;
const TICKS_PER_SECOND: f64 = 100.0;

pub fn report() -> Result<()> {
    println!("\nProcessor time for each timeline, in a search of {TIME}:\n");
    println!("| Project | All | The coordinator's user time | Workers that it can feed |");
    println!("|---|--:|--:|--:|");
    for name in ["etcd", "redis-failover"] {
        let trial = Trial::empty()?;
        let mut command =
            trial.command(&format!("explore --seed 1 --jobs 1 --no-explain --for {TIME}"));
        let mut search =
            command.arg(format!("{ROOT}/examples/{name}")).stderr(Stdio::null()).spawn()?;
        let seconds = seconds_at_exit(search.id())?;
        if !matches!(search.wait()?.code(), Some(0 | 1)) {
            return Err(format!("the search of {name} had no verdict").into());
        }
        let timelines = trial.summary()?.number("/timelines")?;
        let [all, own] = [seconds.iter().sum(), seconds[0]].map(|it| 1e3 * it / timelines);
        let (workers, met) = (all / own, verdict(all / own >= WORKERS_MIN));
        println!(
            "| {name} | {all:.0} ms | {own:.1} ms | {workers:.0} (target {WORKERS_MIN}: {met}) |"
        );
    }
    Ok(())
}

/// The user and system time of a child, and then those of its own children.
fn seconds_at_exit(pid: u32) -> Result<Vec<f64>> {
    loop {
        let text = fs::read_to_string(format!("/proc/{pid}/stat"))?;
        let fields = Vec::from_iter(text.rsplit(") ").next().unwrap_or_default().split(' '));
        if fields[0] == "Z" {
            let seconds = |ticks: &&str| Ok(ticks.parse::<f64>()? / TICKS_PER_SECOND);
            return fields[11..15].iter().map(seconds).collect();
        }
        sleep(Duration::from_secs(1));
    }
}
