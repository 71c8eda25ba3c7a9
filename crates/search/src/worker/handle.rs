//! The coordinator's end of a worker.

use std::io::{self, BufRead, BufReader, ErrorKind};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use elsewhen_project::Project;
use elsewhen_world::{Options, Outcome, Timeline};
use serde::de::DeserializeOwned;

use super::{Request, Setup, WORKER_COMMAND, send};
use crate::{Log, Recording, SearchError};

/// How soon a wait notices that it was cancelled.
const PATIENCE: Duration = Duration::from_millis(20);

/// The process ends when this is dropped, or when the thread that started it dies.
pub struct Worker {
    process: Child,
    socket: BufReader<UnixStream>,
}

/// After either, the worker is of no further use.
pub enum Halt {
    Cancelled,
    Error(SearchError),
}

impl From<SearchError> for Halt {
    fn from(error: SearchError) -> Self {
        Self::Error(error)
    }
}

impl Worker {
    pub fn start(
        project: &Project,
        options: &Options,
        recording: Option<Recording>,
    ) -> Result<Self, SearchError> {
        let mut worker = Self::spawn()
            .map_err(|cause| SearchError::Internal(format!("cannot start a worker: {cause}")))?;
        let coordinator_pid = rustix::process::getpid().as_raw_nonzero().get();
        let (project, options) = (project.clone(), options.clone());
        let setup = Setup { coordinator_pid, project, options, recording };
        send(worker.socket.get_ref(), &setup).map_err(|cause| worker.lost(&cause))?;
        Ok(worker)
    }

    fn spawn() -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(Some(PATIENCE))?;
        // This name still reaches our own binary after a rebuild has replaced it.
        let mut command = Command::new("/proc/self/exe");
        command.arg0("elsewhen").arg(WORKER_COMMAND).stdin(OwnedFd::from(theirs));
        // In a group of its own, a worker is out of reach of the terminal's Ctrl-C.
        let process = command.stdout(io::stderr()).process_group(0).spawn()?;
        Ok(Self { process, socket: BufReader::new(ours) })
    }

    pub fn run(&mut self, timeline: &Timeline, cancel: &AtomicBool) -> Result<Outcome, Halt> {
        self.ask(&Request::Run(timeline.clone()), cancel)
    }

    /// If the log is too long to keep, what leads up to `failed_ns` is kept.
    pub fn run_with_log(
        &mut self,
        timeline: &Timeline,
        failed_ns: u64,
        cancel: &AtomicBool,
    ) -> Result<(Outcome, Log), Halt> {
        self.ask(&Request::RunWithLog { timeline: timeline.clone(), failed_ns }, cancel)
    }

    /// Stores all that this worker's guests have read, and returns the hash of its manifest.
    pub fn save_inputs(&mut self, folder: &Path, cancel: &AtomicBool) -> Result<String, Halt> {
        self.ask(&Request::SaveInputs { folder: folder.into() }, cancel)
    }

    fn ask<T: DeserializeOwned>(
        &mut self,
        request: &Request,
        cancel: &AtomicBool,
    ) -> Result<T, Halt> {
        send(self.socket.get_ref(), request).map_err(|cause| self.lost(&cause))?;
        let mut line = Vec::new();
        while let Err(cause) = self.socket.read_until(b'\n', &mut line) {
            if cause.kind() != ErrorKind::WouldBlock {
                return Err(self.lost(&cause).into());
            } else if cancel.load(Relaxed) {
                return Err(Halt::Cancelled);
            }
        }
        if !line.ends_with(b"\n") {
            return Err(self.lost(&"it gave no answer").into());
        }
        let answer: Result<T, SearchError> =
            serde_json::from_slice(&line).map_err(|cause| self.lost(&cause))?;
        Ok(answer?)
    }

    fn lost(&mut self, cause: &dyn std::fmt::Display) -> SearchError {
        let status = self.end().map_or_else(|error| error.to_string(), |end| end.to_string());
        SearchError::Internal(format!("a worker died ({status}): {cause}"))
    }

    /// A process that is already exiting keeps its own status.
    fn end(&mut self) -> io::Result<std::process::ExitStatus> {
        self.process.kill()?;
        self.process.wait()
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // This fails only if the process is gone already.
        let _ = self.end();
    }
}
