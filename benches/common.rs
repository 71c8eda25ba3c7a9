//! What the benchmarks share.

use std::process::ExitCode;

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;
/// A name, and what prints its figures.
pub type Part = (&'static str, fn() -> Result<()>);

pub const ELSEWHEN: &str = env!("CARGO_BIN_EXE_elsewhen");
pub const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// Runs the parts that the arguments name, or else all.
pub fn main(parts: &[Part]) -> ExitCode {
    // Cargo adds `--bench` to the arguments.
    let names: Vec<String> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    match report(parts, &names) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn report(parts: &[Part], names: &[String]) -> Result<()> {
    let known: Vec<_> = parts.iter().map(|&(name, _)| name).collect();
    if let Some(name) = names.iter().find(|name| !known.contains(&name.as_str())) {
        return Err(format!("no part is named `{name}` (choose from {})", known.join(", ")).into());
    }
    println!("{}", hardware()?);
    let is_chosen = |(name, _): &&Part| names.is_empty() || names.iter().any(|it| it == name);
    parts.iter().filter(is_chosen).try_for_each(|(_, part)| part())
}

fn hardware() -> Result<String> {
    let processors = std::fs::read_to_string("/proc/cpuinfo")?;
    let field = |name: &str| {
        let line = processors.lines().find(|line| line.starts_with(name));
        line.and_then(|line| line.split_once(": ")).map_or("unknown", |(_, value)| value)
    };
    let (model, megahertz) = (field("model name"), field("cpu MHz"));
    let cores = std::thread::available_parallelism()?;
    let kernel = std::fs::read_to_string("/proc/sys/kernel/osrelease")?;
    Ok(format!("{model} at {megahertz} MHz, {cores} cores, Linux {}.", kernel.trim()))
}

pub fn verdict(met: bool) -> &'static str {
    if met { "met" } else { "MISSED" }
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
