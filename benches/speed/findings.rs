//! How soon a large report opens, and how soon `debug` answers. These are real times.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::time::Instant;

use tempfile::TempDir;

use crate::browser::Browser;
use crate::measure::{RUNS, measure};
use crate::{ELSEWHEN, ROOT, Result, median, verdict};

const MEGABYTES_MAX: f64 = 20.0;
const OPENING_SECONDS_MAX: f64 = 2.0;
const DEBUG_SECONDS_MAX: f64 = 15.0;
const FINDING: &str = "out/no-service-crashes-or-exits-non-zero.json";

pub fn report() -> Result<()> {
    open_large_report()?;
    debug_etcd()
}

fn open_large_report() -> Result<()> {
    let (folder, source) = (TempDir::new()?, format!("{ROOT}/benches/programs/flood.c"));
    measure(folder.path(), &["cc", "-O1", "-static", "-o", "flood", &source], &[0])?;
    let compose = "services: {flood: {image: host, volumes: ['./flood:/flood'], command: /flood}}";
    fs::write(folder.path().join("compose.yaml"), compose)?;
    let explore =
        [ELSEWHEN, "explore", ".", "--seed=1", "--faults=none", "--timelines=100000", "--out=out"];
    measure(folder.path(), &explore, &[1])?;
    let (page, mut browser) = (folder.path().join("out/report.html"), Browser::start());
    let open = |_| {
        let start = Instant::now();
        browser.open(&page);
        start.elapsed().as_secs_f64()
    };
    let (seconds, megabytes) =
        (median((0..RUNS).map(open).collect()), fs::metadata(&page)?.len() as f64 / 1e6);
    if !browser.complaints().is_empty()
        || browser.eval("document.body.innerText.includes('line 1000000 ')") != true
    {
        return Err("the report does not show its log".into());
    }
    println!(
        "\nThe report of 100,000 timelines, with a finding of a million log lines, has {megabytes:.1} MB \
         (target {MEGABYTES_MAX}: {}) and opens in {seconds:.2} s (target {OPENING_SECONDS_MAX}: {}).",
        verdict(megabytes <= MEGABYTES_MAX),
        verdict(seconds <= OPENING_SECONDS_MAX)
    );
    Ok(())
}

fn debug_etcd() -> Result<()> {
    let (folder, example) = (TempDir::new()?, format!("{ROOT}/examples/etcd"));
    let late = "services: {late: {image: host, command: sh -c 'sleep 59.5; exit 1'}}";
    fs::write(folder.path().join("late.yaml"), late)?;
    let explore = [
        ELSEWHEN,
        "explore",
        &example,
        "-flate.yaml",
        "--seed=1",
        "--faults=none",
        "--timelines=1",
        "--out=out",
    ];
    measure(folder.path(), &explore, &[1])?;

    let (mut debug, mut start) = (Command::new(ELSEWHEN), Instant::now());
    debug.args(["debug", FINDING, "--node=etcd1"]).current_dir(folder.path());
    let mut shell =
        debug.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    let mut answers = BufReader::new(shell.stdout.take().ok_or("no pipe")?).lines();
    let mut ask = || -> Result<f64> {
        writeln!(shell.stdin.as_ref().ok_or("no pipe")?, "etcdctl put greeting hello 2>&1")?;
        match answers.next().transpose()?.as_deref() {
            Some("OK") => Ok(std::mem::replace(&mut start, Instant::now()).elapsed().as_secs_f64()),
            other => Err(format!("etcdctl answered {other:?}").into()),
        }
    };
    let (first, second) = (ask()?, ask()?);
    shell.wait()?;
    println!(
        "\n`debug` answers a first etcdctl command at 59.5 s of examples/etcd in {first:.1} s \
         (target {DEBUG_SECONDS_MAX}: {}), and a second in {second:.2} s.",
        verdict(first <= DEBUG_SECONDS_MAX)
    );
    Ok(())
}
