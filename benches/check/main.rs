//! The history checkers: `cargo bench --bench check [-- verdicts|porcupine|size]` prints Markdown.
#![allow(clippy::disallowed_methods, reason = "the benchmark measures the checkers from outside")]

#[path = "../common.rs"]
mod common;
#[path = "../measure.rs"]
mod measure;
mod rival;
mod size;
mod verdicts;

use common::{ELSEWHEN, ROOT, Result, median, verdict};

fn main() -> std::process::ExitCode {
    common::main(&[
        ("porcupine", rival::report),
        ("size", size::report),
        ("verdicts", verdicts::report),
    ])
}
