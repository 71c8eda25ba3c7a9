//! What a debugger or an explanation asks of a worker.

use std::fs::File;
use std::path::PathBuf;

use elsewhen_faults::SinceStart;
use elsewhen_world::{Hit, NodeId, Pid, Reason, Scan, Simulation, StackId, WorldError};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Serialize, Deserialize)]
pub enum Look {
    Scan(Box<Scan>),
    FailedAt(String, SinceStart),
    /// An error if the node is down.
    Processes(usize),
    // Each of these is the kernel's method of that name.
    StartRecording,
    RecordRaces,
    TakeRecord,
    SeekHoldPoints(Vec<Pid>),
    TakeHoldPoints,
    SketchThreads(usize),
    NameStacks(Vec<StackId>),
    NameEdges(Vec<u64>),
    Signal(usize, Pid, u8),
    // These are about the process where a scan has stopped.
    State,
    Memory {
        address: u64,
        len: u64,
    },
    /// Its size, and these bytes of it.
    File {
        path: String,
        offset: u64,
        len: u64,
    },
    /// The file must exist.
    WriteCore(PathBuf),
}

pub fn answer(simulation: &mut Simulation, look: Look) -> Result<Value, WorldError> {
    let hit = simulation.kernel().hit();
    let stopped = || -> (NodeId, Pid, Hit) {
        let hit = hit.expect("a scan has stopped");
        (NodeId(hit.target.node), hit.target.pid.expect("a hit names its process"), hit)
    };
    Ok(match look {
        Look::Scan(scan) => json!(simulation.scan(*scan)?),
        Look::FailedAt(property, time_ns) => json!(simulation.failed_at(&property, time_ns)),
        Look::Processes(node) => {
            simulation.require_up(NodeId(node))?;
            json!(simulation.kernel().processes(NodeId(node)))
        }
        Look::StartRecording => json!(simulation.kernel().start_recording()),
        Look::RecordRaces => json!(simulation.kernel().record_races()),
        Look::TakeRecord => json!(simulation.kernel().take_record()),
        Look::SeekHoldPoints(runners) => json!(simulation.kernel().seek_hold_points(runners)),
        Look::TakeHoldPoints => json!(simulation.kernel().take_hold_points()),
        Look::SketchThreads(node) => json!(simulation.kernel().sketch_threads(NodeId(node))),
        Look::NameStacks(ids) => json!(simulation.kernel().name_stacks(&ids)),
        Look::NameEdges(edges) => json!(simulation.kernel().name_edges(&edges)),
        Look::Signal(node, pid, signal) => {
            json!(simulation.kernel().signal(NodeId(node), pid, signal))
        }
        Look::State => json!(simulation.kernel().process_state(stopped().0, stopped().1)),
        Look::Memory { address, len } => {
            json!(simulation.kernel().read_memory(stopped().0, stopped().1, address, len))
        }
        Look::File { path, offset, len } => {
            let mut browser = simulation.kernel().browse(stopped().0);
            let Some(file) = browser.find(&path)? else { return Ok(Value::Null) };
            let bytes = browser.read(&file, offset, len)?;
            json!(file.size().zip(bytes))
        }
        Look::WriteCore(path) => {
            let (node, _, Hit { tid, reason, .. }) = stopped();
            let signal = if let Reason::Crashed(signal) = reason { signal } else { 0 };
            let process = simulation.kernel().postmortem(node, tid);
            let written = File::create(path).and_then(|file| process.write_core(signal, &file));
            written.map_err(|cause| {
                WorldError::Host(format!("cannot write the core file: {cause}"))
            })?;
            Value::Null
        }
    })
}
