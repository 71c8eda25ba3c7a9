//! What all workloads use.

pub mod address;
pub mod final_reads;
pub mod history;
pub mod pace;
pub mod sdk;

use std::convert::Infallible;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use rand::TryRngCore;
use tokio::task::{JoinSet, LocalSet};

use crate::WorkloadError;

/// The result of a task that runs until the process is stopped, and returns only with an error.
pub type Endless = Result<Infallible, WorkloadError>;

/// Asks the kernel for each number, so that a branch of a timeline gets other ones.
pub fn dice() -> impl rand::Rng {
    rand::rngs::OsRng.unwrap_err()
}

/// Runs the tasks that `start` spawns on this thread, until one of them fails.
pub fn run_tasks(
    start: impl AsyncFnOnce(&mut JoinSet<Endless>) -> Result<(), WorkloadError>,
) -> Result<(), WorkloadError> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    LocalSet::new().block_on(&runtime.map_err(WorkloadError::EventLoop)?, async {
        let mut tasks = JoinSet::new();
        start(&mut tasks).await?;
        match tasks.join_next().await.expect("tasks were spawned") {
            Ok(Err(error)) => Err(error),
            Err(crash) => std::panic::resume_unwind(crash.into_panic()),
        }
    })
}

/// A file of JSON lines in the output folder. With no such folder, they are dropped.
#[derive(Default)]
pub struct Output(Option<(PathBuf, File)>);

impl Output {
    pub fn open(folder: Option<&Path>, name: &str) -> Result<Self, WorkloadError> {
        let Some(path) = folder.map(|folder| folder.join(name)) else { return Ok(Self(None)) };
        match File::options().create(true).append(true).open(&path) {
            Ok(file) => Ok(Self(Some((path, file)))),
            Err(source) => Err(WorkloadError::Report { path, source }),
        }
    }

    pub fn append(&self, message: &impl serde::Serialize) -> Result<(), WorkloadError> {
        let Some((path, file)) = &self.0 else { return Ok(()) };
        let mut line = serde_json::to_vec(message).expect("messages have text for keys");
        line.push(b'\n');
        // One write for each line, so that lines from several processes never mix.
        (&*file)
            .write_all(&line)
            .map_err(|source| WorkloadError::Report { path: path.clone(), source })
    }
}
