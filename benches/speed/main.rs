//! How fast the simulator is: `cargo bench --bench speed [-- programs|etcd]` prints Markdown.
#![allow(clippy::disallowed_methods, reason = "the benchmark measures the simulator from outside")]

mod etcd;
mod measure;
mod programs;

use std::process::ExitCode;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const ELSEWHEN: &str = env!("CARGO_BIN_EXE_elsewhen");
const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

fn main() -> ExitCode {
    // Cargo adds `--bench` to the arguments.
    let names: Vec<String> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    match report(&names) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn report(names: &[String]) -> Result<()> {
    let parts: &[fn() -> Result<()>] = match names {
        [] => &[programs::report, etcd::report],
        [name] if name == "programs" => &[programs::report],
        [name] if name == "etcd" => &[etcd::report],
        _ => return Err("usage: cargo bench --bench speed [-- programs|etcd]".into()),
    };
    println!("{}", hardware()?);
    parts.iter().try_for_each(|part| part())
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

fn verdict(met: bool) -> &'static str {
    if met { "met" } else { "MISSED" }
}
