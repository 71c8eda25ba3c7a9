//! Porcupine's own histories, checked by Porcupine and by us.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use elsewhen_check::{Checker, History, ModelName, Spec, Verdict};
use tempfile::TempDir;

use crate::measure::{RUNS, measure};
use crate::{ROOT, Result, median, verdict};

const SPEEDUP_MIN: f64 = 2.0;

pub fn report() -> Result<()> {
    let (source, scratch) = (Path::new(ROOT).join("benches/check/porcupine"), TempDir::new()?);
    let program = scratch.path().join("porcupine").display().to_string();
    measure(&source, &["go", "build", "-o", &program], &[0])?;
    let list = ["go", "list", "-m", "-f", "{{.Dir}}", "github.com/anishathalye/porcupine"];
    let module = String::from_utf8(measure(&source, &list, &[0])?.output.stdout)?;
    let files = |folder| -> Result<Vec<PathBuf>> {
        let entries = fs::read_dir(Path::new(module.trim()).join("test_data").join(folder))?;
        let mut paths: Vec<_> = entries.map(|it| Ok(it?.path())).collect::<Result<_>>()?;
        paths.sort();
        Ok(paths)
    };
    let logs = files("jepsen")?;
    let mut rows = vec![(format!("{} etcd logs", logs.len()), logs, ModelName::CasRegister)];
    for path in files("kv")? {
        rows.push((
            format!("`{}`", path.file_stem().unwrap_or_default().display()),
            vec![path],
            ModelName::Kv,
        ));
    }

    println!("\nMilliseconds to check, without parsing, median of {RUNS} runs:\n");
    println!("| Histories | Porcupine | Elsewhen | Faster by |\n|---|--:|--:|--:|");
    let mut totals = [0.0; 2];
    for (name, paths, model) in rows {
        let runs = (0..RUNS).map(|_| milliseconds(&program, &paths, model));
        let runs: Vec<_> = runs.collect::<Result<_>>()?;
        let [theirs, ours] = [0, 1].map(|side| median(runs.iter().map(|run| run[side]).collect()));
        println!("| {name} | {theirs:.2} | {ours:.2} | {:.1}x |", theirs / ours);
        totals = [totals[0] + theirs, totals[1] + ours];
    }
    let ([theirs, ours], speedup) = (totals, totals[0] / totals[1]);
    let verdict = verdict(speedup >= SPEEDUP_MIN);
    println!(
        "| All | {theirs:.2} | {ours:.2} | {speedup:.1}x (target {SPEEDUP_MIN}x: {verdict}) |"
    );
    Ok(())
}

/// Porcupine's and ours. The verdicts must agree.
fn milliseconds(program: &str, paths: &[PathBuf], model: ModelName) -> Result<[f64; 2]> {
    let command: Vec<_> =
        [program].into_iter().chain(paths.iter().filter_map(|it| it.to_str())).collect();
    let printed = String::from_utf8(measure(Path::new(ROOT), &command, &[0])?.output.stdout)?;
    let (spec, mut seconds) = (Spec::of(model), [0.0; 2]);
    for (path, line) in paths.iter().zip(printed.lines()) {
        let (history, start) = (History::read(path, &spec)?, Instant::now());
        let mut checker = Checker::new(&spec, u64::MAX);
        checker.advance(&history)?;
        seconds[1] += start.elapsed().as_secs_f64();
        let (is_valid, theirs) = line.split_once(' ').ok_or("Porcupine gave no time")?;
        seconds[0] += theirs.parse::<f64>()?;
        if is_valid.parse::<bool>()? != (*checker.verdict() == Verdict::Holds) {
            return Err(format!("the verdicts on {} differ", path.display()).into());
        }
    }
    Ok(seconds.map(|seconds| 1e3 * seconds))
}
