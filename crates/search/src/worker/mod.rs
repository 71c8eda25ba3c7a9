//! Worker processes. A machine needs a process to itself, with one thread and no signal handlers.
//!
//! The coordinator holds a [`Worker`] and the process runs [`serve`]. They exchange lines of JSON
//! over a socket, which is the worker's standard input: a [`Setup`], then requests, each answered.

mod handle;
mod process;

use std::io::{self, Write};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use elsewhen_project::Project;
use elsewhen_world::{Options, Timeline};
use serde::{Deserialize, Serialize};

use crate::Recording;
pub use handle::{Halt, Worker};
pub use process::serve;

/// The one argument that a worker is started with.
pub const WORKER_COMMAND: &str = "worker";

#[derive(Serialize, Deserialize)]
struct Setup {
    coordinator_pid: i32,
    project: Project,
    options: Options,
    /// Without one, guests see the host's files.
    recording: Option<Recording>,
}

/// Each answer is a `Result` with a `SearchError`.
#[derive(Serialize, Deserialize)]
enum Request {
    /// Answered with an `Outcome`.
    Run(Timeline),
    /// Answered with an `Outcome` and a `Log`.
    RunWithLog { timeline: Timeline, failed_ns: u64 },
    /// Answered with the hash of the manifest.
    SaveInputs { folder: PathBuf },
}

fn send(mut socket: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    socket.write_all(&line)
}
