//! How well the search does: `cargo bench --bench search [-- PART...]` prints Markdown.
#![allow(clippy::disallowed_methods, reason = "the benchmark measures the search from outside")]

mod bugs;
#[path = "../common.rs"]
mod common;
mod coordinator;
mod etcd;
mod explain;
mod memory;
mod shards;
mod trial;

use common::{ELSEWHEN, ROOT, Result, median, verdict};

/// Each figure is the median over these.
const SEEDS: [u64; 5] = [1, 2, 3, 4, 5];

fn main() -> std::process::ExitCode {
    common::main(&[
        ("bugs", bugs::report_plain),
        ("chains", bugs::report_chains),
        ("explain", explain::report),
        ("edges", etcd::report_edges),
        ("workers", etcd::report_workers),
        ("coordinator", coordinator::report),
        ("shards", shards::report),
        ("memory", memory::report),
    ])
}
