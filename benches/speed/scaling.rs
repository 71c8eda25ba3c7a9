//! Whether a larger cluster, or a longer timeline, costs more for the same work.

use std::fs;
use std::path::Path;

use serde_json::{Map, Value, json};
use tempfile::TempDir;

use crate::etcd::elsewhen;
use crate::measure::{RUNS, measure};
use crate::{ROOT, Result, median, verdict};

const GROWTH_MAX: f64 = 1.5;
/// Nodes and simulated minutes. The others are compared with the first.
const SIZES: [(usize, u64); 3] = [(3, 1), (30, 1), (3, 10)];

#[derive(Clone, Copy, PartialEq)]
enum Load {
    /// Idle clusters of three members.
    Etcd,
    /// Nodes that do nothing but pass messages on.
    Ring,
}

pub fn report() -> Result<()> {
    let folder = TempDir::new()?;
    measure(
        folder.path(),
        &["cc", "-O2", "-o", "ring", &format!("{ROOT}/benches/programs/ring.c")],
        &[0],
    )?;
    println!("\nCost against 3 nodes for 1 minute, median of {RUNS} runs:\n");
    println!(
        "| Load | Nodes | Minutes | Processor time | Growth | Memory per node | Growth | Target {GROWTH_MAX}x |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|---|");
    for (load, name, unit) in
        [(Load::Etcd, "etcd", "an instruction"), (Load::Ring, "Ring", "a packet")]
    {
        let mut first = None;
        for (nodes, minutes) in SIZES {
            let [ns, megabytes] = costs(folder.path(), load, nodes, minutes)?;
            let [first_ns, first_megabytes] = *first.get_or_insert([ns, megabytes]);
            let (time, memory) = (ns / first_ns, megabytes / first_megabytes);
            println!(
                "| {name} | {nodes} | {minutes} | {ns:.2} ns {unit} | {time:.2}x | {megabytes:.1} MB | {memory:.2}x | {} |",
                verdict(time.max(memory) <= GROWTH_MAX)
            );
        }
    }
    Ok(())
}

/// Nanoseconds for each instruction or packet, and megabytes for each node.
fn costs(folder: &Path, load: Load, nodes: usize, minutes: u64) -> Result<[f64; 2]> {
    let services: Map<_, _> =
        (0..nodes).map(|n| (format!("n{n}"), service(load, n, nodes))).collect();
    fs::write(folder.join("compose.yaml"), json!({"services": services}).to_string())?;
    let (project, duration) = (folder.to_string_lossy(), format!("{minutes}m"));
    let mut costs = [Vec::new(), Vec::new()];
    for _ in 0..RUNS {
        let (run, summary) =
            elsewhen(&["run", &project, "--faults=none", "--duration", &duration], &[0])?;
        let log = String::from_utf8_lossy(&run.output.stdout);
        let (started, work) = match load {
            Load::Etcd => (
                log.matches("ready to serve client requests").count(),
                summary["instructions"].as_f64().unwrap_or_default(),
            ),
            Load::Ring => {
                let batches = log.matches("passed 1000").count();
                (batches, 1000.0 * batches as f64)
            }
        };
        if started < nodes {
            return Err(format!("not all of {nodes} nodes got to work:\n{log}").into());
        }
        costs[0].push(1e9 * run.processor_seconds / work);
        costs[1].push(run.peak_megabytes / nodes as f64);
    }
    Ok(costs.map(median))
}

fn service(load: Load, n: usize, nodes: usize) -> Value {
    let members: Vec<_> =
        (n / 3 * 3..n / 3 * 3 + 3).map(|m| format!("n{m}=http://n{m}:2380")).collect();
    let command = match load {
        Load::Ring => format!("/app/ring n{}", (n + 1) % nodes),
        Load::Etcd => format!(
            "etcd --name=n{n} --data-dir=/data --listen-peer-urls=http://0.0.0.0:2380 \
             --initial-advertise-peer-urls=http://n{n}:2380 --initial-cluster={}",
            members.join(",")
        ),
    };
    json!({"image": "host", "volumes": [".:/app"], "command": command})
}
