//! Processor-bound programs: native, simulated with fast and with wide addressing, and under qemu-user.

use std::fs;
use std::path::Path;

use tempfile::TempDir;

use crate::measure::{RUNS, measure};
use crate::{ELSEWHEN, ROOT, Result, median, verdict};

const SLOWDOWN_MAX: f64 = 1.3;
const WIDE_SLOWDOWN_MAX: f64 = 1.6;
const LEAD_OVER_QEMU_MIN: f64 = 5.0;
const TEXT_BYTES: usize = 16 << 20;

const PERL: &str = "$count{lc reverse}++; END { print scalar keys %count }";

const PROGRAMS: [(&str, &[&str]); 8] = [
    ("gzip", &["/usr/bin/gzip", "-6", "--no-name", "--stdout", "text"]),
    ("xz", &["/usr/bin/xz", "-1", "--threads=1", "--stdout", "text"]),
    ("sort", &["/usr/bin/sort", "--parallel=1", "--buffer-size=200M", "--unique", "words"]),
    ("sqlite3", &["/usr/bin/sqlite3", "-init", "/dev/null", ":memory:", ".read queries.sql"]),
    ("CPython", &["/usr/bin/python3", "-I", "records.py"]),
    ("Perl", &["/usr/bin/perl", "-lne", PERL, "words"]),
    ("Node", &["/usr/bin/node", "orders.js", "60"]),
    ("Go", &["./pipeline"]),
];

/// What goes before a program's command: nothing, the simulator in each mode, or qemu-user.
const RUNNERS: [&[&str]; 4] = [
    &[],
    &[ELSEWHEN, "exec", "--seed", "1", "--"],
    &[ELSEWHEN, "exec", "--seed", "1", "--wide", "--"],
    &["qemu-x86_64"],
];

pub fn report() -> Result<()> {
    let folder = prepare()?;
    println!("\nProcessor time (user and system), median of {RUNS} runs:\n");
    println!("| Program | Native | Elsewhen / native | Wide / Elsewhen | qemu-user / native |");
    println!("|---|--:|--:|--:|--:|");
    let mut products = [1.0; 3];
    for (name, command) in PROGRAMS {
        let [native, fast, wide, qemu] = seconds_under_each_runner(folder.path(), command)?;
        let ratios @ [fast, wide, qemu] = [fast / native, wide / fast, qemu / native];
        println!("| {name} | {native:.2} s | {fast:.2}x | {wide:.2}x | {qemu:.2}x |");
        products = std::array::from_fn(|index| products[index] * ratios[index]);
    }
    let [simulated, wide, qemu] = products.map(|product| product.powf(1.0 / PROGRAMS.len() as f64));
    let (met, wide_met) = (verdict(simulated <= SLOWDOWN_MAX), verdict(wide <= WIDE_SLOWDOWN_MAX));
    println!(
        "| Geometric mean | | {simulated:.2}x (target {SLOWDOWN_MAX}x: {met}) | {wide:.2}x (target {WIDE_SLOWDOWN_MAX}x: {wide_met}) | {qemu:.2}x |"
    );
    let lead = qemu / simulated;
    let met = verdict(lead >= LEAD_OVER_QEMU_MIN);
    println!("\nThat is {lead:.2}x as fast as qemu-user (target {LEAD_OVER_QEMU_MIN}x: {met}).");
    Ok(())
}

/// The runners take turns, so that a change in the machine's load falls on all of them.
pub fn seconds_under_each_runner(folder: &Path, command: &[&str]) -> Result<[f64; 4]> {
    let mut seconds = RUNNERS.map(|_| Vec::new());
    let mut expected = None;
    for _ in 0..RUNS {
        for (runner, seconds) in RUNNERS.iter().zip(&mut seconds) {
            let command = [&["env", "LC_ALL=C"][..], runner, command].concat();
            let run = measure(folder, &command, &[0])?;
            let printed = run.output.stdout;
            if printed.is_empty() || *expected.get_or_insert_with(|| printed.clone()) != printed {
                return Err(format!("`{}` printed the wrong output", command.join(" ")).into());
            }
            seconds.push(run.processor_seconds);
        }
    }
    Ok(seconds.map(median))
}

fn prepare() -> Result<TempDir> {
    let folder = TempDir::new()?;
    for name in ["queries.sql", "records.py", "pipeline.go", "orders.js"] {
        fs::copy(Path::new(ROOT).join("benches/programs").join(name), folder.path().join(name))?;
    }
    fs::write(folder.path().join("text"), text())?;
    let words = text().into_iter().map(|byte| if byte == b' ' { b'\n' } else { byte });
    fs::write(folder.path().join("words"), Vec::from_iter(words.take(TEXT_BYTES / 2)))?;
    measure(folder.path(), &["env", "CGO_ENABLED=0", "go", "build", "pipeline.go"], &[0])?;
    Ok(folder)
}

/// Made-up words, a few of them common and most of them rare, so that it compresses like prose.
fn text() -> Vec<u8> {
    let mut text = Vec::new();
    let mut state = 1u64;
    while text.len() < TEXT_BYTES {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        let rank = (state >> 48) >> ((state >> 32) % 14);
        let mut letters = (rank + 1) * (rank + 29);
        while letters > 0 {
            text.push(b'a' + (letters % 26) as u8);
            letters /= 26;
        }
        text.push(b' ');
    }
    text
}
