//! A three-member etcd cluster: simulated time for each processor second, and memory.

use serde_json::Value;
use tempfile::TempDir;

use crate::measure::{Measured, measure};
use crate::{ELSEWHEN, ROOT, Result, median, verdict};

const IDLE_SPEED_MIN: f64 = 150.0;
const BUSY_SPEED_MIN: f64 = 15.0;
const FAULTY_SPEED_RATIO_MIN: f64 = 0.7;
const WORKER_MEGABYTES_MAX: f64 = 400.0;

const MEMBERS: usize = 3;
const DURATION: &str = "120s";
const NATIVE_SECONDS: f64 = 60.0;
/// A seed sets each node's style of scheduling, and so its speed.
const SEEDS: u64 = 5;
const TIMELINES: u64 = 10;
/// busy.yaml asks for 100.
const ANSWERS_A_SECOND_MIN: f64 = 97.0;

struct Cluster {
    speed: f64,
    peak_megabytes: f64,
    log: String,
}

pub fn report() -> Result<()> {
    println!("\nThree etcd members, {DURATION} with boot included, median of {SEEDS} seeds:\n");
    println!("| Load | Simulated seconds per processor second | Target | Peak resident memory |");
    println!("|---|--:|--:|--:|");
    print_row("Idle", &run_cluster("idle.yaml")?, IDLE_SPEED_MIN);
    let busy = run_cluster("busy.yaml")?;
    let rate = answers_a_second(&busy.log).ok_or("the client logged no progress")?;
    if rate < ANSWERS_A_SECOND_MIN {
        return Err(format!("etcd answered only {rate:.1} requests a second").into());
    }
    print_row(&format!("{rate:.1} requests answered a second"), &busy, BUSY_SPEED_MIN);
    println!("| The same, natively | {:.1} | | |", native_speed()?);

    let [calm, stormy] = ["none", "default"].map(explore_speed);
    let (calm, stormy) = (calm?, stormy?);
    println!(
        "\nOver {TIMELINES} timelines at 100 requests a second, a processor second simulates \
         {calm:.1} s with no faults and {stormy:.1} s with the default ones: {:.2}x \
         (target {FAULTY_SPEED_RATIO_MIN}x: {}).",
        stormy / calm,
        verdict(stormy / calm >= FAULTY_SPEED_RATIO_MIN)
    );

    let peak = worker_megabytes()?;
    let verdict = verdict(peak <= WORKER_MEGABYTES_MAX);
    println!(
        "\nOne worker, over {TIMELINES} timelines of examples/etcd, peaks at {peak:.0} MB \
         (target {WORKER_MEGABYTES_MAX} MB: {verdict})."
    );
    Ok(())
}

fn print_row(load: &str, cluster: &Cluster, target: f64) {
    let Cluster { speed, peak_megabytes, .. } = cluster;
    let verdict = verdict(*speed >= target);
    println!("| {load} | {speed:.1} | {target}: {verdict} | {peak_megabytes:.0} MB |");
}

/// Real seconds for each processor second.
fn native_speed() -> Result<f64> {
    let (folder, script) = (TempDir::new()?, format!("{ROOT}/benches/etcd/native.sh"));
    let run = measure(folder.path(), &[&script, ELSEWHEN, &NATIVE_SECONDS.to_string()], &[0])?;
    match answers_a_second(&String::from_utf8_lossy(&run.output.stdout)) {
        Some(ANSWERS_A_SECOND_MIN..) => Ok(NATIVE_SECONDS / run.processor_seconds),
        rate => Err(format!("natively, etcd answered {rate:.1?} requests a second").into()),
    }
}

fn run_cluster(file: &str) -> Result<Cluster> {
    let project = format!("{ROOT}/benches/etcd/{file}");
    let arguments = ["run", &project, "--faults", "none", "--duration", DURATION];
    let (mut speeds, mut peak_megabytes, mut log) = (Vec::new(), 0f64, String::new());
    for seed in 1..=SEEDS {
        let (run, summary) = elsewhen_at(seed, &arguments, &[0])?;
        log = String::from_utf8_lossy(&run.output.stdout).into_owned();
        // A cluster that never formed would be fast for the wrong reason.
        if log.matches("ready to serve client requests").count() < MEMBERS {
            return Err(format!("not every member of {file} became ready:\n{log}").into());
        }
        let simulated = summary["simulated_seconds"].as_f64().ok_or("no simulated_seconds")?;
        speeds.push(simulated / run.processor_seconds);
        peak_megabytes = peak_megabytes.max(run.peak_megabytes);
    }
    Ok(Cluster { speed: median(speeds), peak_megabytes, log })
}

/// Reads the client's lines of the form `progress seconds=115.0 answered=11400 ...`. It counts from
/// the first, since nobody answers until an election is over.
fn answers_a_second(log: &str) -> Option<f64> {
    let mut lines = log.lines().filter(|line| line.contains("progress seconds="));
    let (first, last) = (lines.next()?, lines.next_back()?);
    let field = |line: &str, name| {
        line.split(' ').find_map(|word| word.strip_prefix(name)?.parse::<f64>().ok())
    };
    let growth = |name| Some(field(last, name)? - field(first, name)?);
    Some(growth("answered=")? / growth("seconds=")?)
}

fn explore_speed(faults: &str) -> Result<f64> {
    let (project, timelines) = (format!("{ROOT}/benches/etcd/busy.yaml"), TIMELINES.to_string());
    let flags = ["--strategy=random", "--jobs=1", "--timelines", &timelines, "--faults", faults];
    let (run, summary) = elsewhen(&[&["explore", &project], &flags[..]].concat(), &[0, 1])?;
    let simulated = summary["simulated_seconds"].as_f64().ok_or("no simulated_seconds")?;
    Ok(simulated / run.processor_seconds)
}

fn worker_megabytes() -> Result<f64> {
    let (project, timelines) = (format!("{ROOT}/examples/etcd"), TIMELINES.to_string());
    // So few timelines may leave a "sometimes" property unmet, which exits with 1.
    let arguments =
        ["explore", &project, "--strategy=random", "--jobs=1", "--timelines", &timelines];
    let (run, summary) = elsewhen(&arguments, &[0, 1])?;
    if summary["timelines"].as_u64() != Some(TIMELINES) {
        return Err(format!("explore ran {} timelines", summary["timelines"]).into());
    }
    Ok(run.peak_megabytes)
}

pub fn elsewhen(arguments: &[&str], codes: &[i32]) -> Result<(Measured, Value)> {
    elsewhen_at(1, arguments, codes)
}

fn elsewhen_at(seed: u64, arguments: &[&str], codes: &[i32]) -> Result<(Measured, Value)> {
    let (folder, seed) = (TempDir::new()?, seed.to_string());
    let command =
        [&[ELSEWHEN], arguments, &["--seed", &seed, "--summary", "summary.json"]].concat();
    let run = measure(folder.path(), &command, codes)?;
    let summary = serde_json::from_slice(&std::fs::read(folder.path().join("summary.json"))?)?;
    Ok((run, summary))
}
