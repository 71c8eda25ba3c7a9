//! How fast the simulator is: `cargo bench --bench speed [-- PART]` prints Markdown.
#![allow(clippy::disallowed_methods, reason = "the benchmark measures the simulator from outside")]

#[path = "../../tests/commands/browser.rs"]
mod browser;
#[path = "../common.rs"]
mod common;
mod etcd;
mod findings;
#[path = "../measure.rs"]
mod measure;
mod programs;
mod runtimes;
mod scaling;
mod starts;

use common::{ELSEWHEN, ROOT, Result, median, verdict};

fn main() -> std::process::ExitCode {
    common::main(&[
        ("programs", programs::report),
        ("starts", starts::report),
        ("etcd", etcd::report),
        ("runtimes", runtimes::report),
        ("scaling", scaling::report),
        ("findings", findings::report),
    ])
}
