//! The coordinator's end of a worker.

use std::fmt::Display;
use std::io::{self, BufRead, BufReader, ErrorKind};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use elsewhen_world::{Baseline, BaselinePlan, Branching, LogLine, Outcome, Timeline};
use rustix::io::retry_on_intr;
use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process, waitpid};
use serde::de::DeserializeOwned;

use super::{Goal, Look, Request, Segment, Setup, WORKER_COMMAND, Weight, bytes_in, fork, send};
use crate::{Log, SearchError};

/// How soon a wait notices that it was cancelled.
const PATIENCE: Duration = Duration::from_millis(20);

/// The process ends when this is dropped, or when the thread dies that started its first ancestor.
pub struct Worker {
    /// Until it has been waited for.
    pid: Option<Pid>,
    socket: BufReader<UnixStream>,
    /// Setting it abandons a wait.
    pub cancel: Arc<AtomicBool>,
}

/// After any of these, the worker is of no further use.
pub enum Halt {
    Cancelled,
    Died(Death),
    Error(SearchError),
}

pub struct Death {
    pub message: String,
    /// Something else killed it, such as the host's out-of-memory killer. Otherwise it crashed.
    pub was_killed: bool,
}

impl From<SearchError> for Halt {
    fn from(error: SearchError) -> Self {
        Self::Error(error)
    }
}

impl Halt {
    /// `None` if it was only cancelled.
    pub fn into_error(self) -> Option<SearchError> {
        match self {
            Self::Cancelled => None,
            Self::Died(death) => Some(SearchError::Internal(death.message)),
            Self::Error(error) => Some(error),
        }
    }
}

impl Worker {
    pub fn start(setup: &Setup, cancel: &Arc<AtomicBool>) -> Result<Self, Halt> {
        Self::start_with_pins(setup, None, cancel)
    }

    /// Workers with one file of `pins` see one version of the host's files.
    pub fn start_with_pins(
        setup: &Setup,
        pins: Option<&Path>,
        cancel: &Arc<AtomicBool>,
    ) -> Result<Self, Halt> {
        let mut worker = Self::spawn(cancel).map_err(cannot_start)?;
        let coordinator = getpid().as_raw_nonzero().get();
        send(worker.socket.get_ref(), &(coordinator, setup, pins))
            .map_err(|cause| worker.lost(&cause))?;
        worker.answer::<()>().map(|()| worker)
    }

    fn spawn(cancel: &Arc<AtomicBool>) -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        // This name still reaches our own binary after a rebuild has replaced it.
        let mut command = Command::new("/proc/self/exe");
        command.arg0("elsewhen").arg(WORKER_COMMAND).stdin(OwnedFd::from(theirs));
        // In a group of its own, a worker is out of reach of the terminal's Ctrl-C.
        let process = command.stdout(io::stderr()).process_group(0).spawn()?;
        Self::adopt(Pid::from_child(&process), ours, cancel)
    }

    fn adopt(pid: Pid, socket: UnixStream, cancel: &Arc<AtomicBool>) -> io::Result<Self> {
        let worker =
            Self { pid: Some(pid), socket: BufReader::new(socket), cancel: cancel.clone() };
        worker.socket.get_ref().set_read_timeout(Some(PATIENCE)).map(|()| worker)
    }

    /// A copy of this worker and its simulation.
    pub fn fork(&mut self) -> Result<Self, Halt> {
        self.send(&Request::Fork)?;
        // This wait is short, and to cancel it would lose track of the copy.
        let (pid, socket) = loop {
            match fork::receive_copy(self.socket.get_ref()) {
                Err(cause) if is_timeout(&cause) => {}
                received => break received.map_err(|cause| self.lost(&cause))?,
            }
        };
        let mut copy = Self::adopt(pid, socket, &self.cancel).map_err(cannot_start)?;
        copy.answer::<()>().map(|()| copy)
    }

    /// Its later simulations, and their copies, report the sites that they reach.
    pub fn log_sites(&mut self) -> Result<(), Halt> {
        self.ask(&Request::LogSites)
    }

    /// Accesses to memory are sites too from here on, and the worker is slow for good.
    pub fn observe_accesses(&mut self) -> Result<(), Halt> {
        self.ask(&Request::ObserveAccesses)
    }

    /// The lines that were logged since the last call. None is kept before the first.
    pub fn take_lines(&mut self) -> Result<Vec<LogLine>, Halt> {
        self.ask::<Log>(&Request::TakeLines).map(|log| log.lines.into())
    }

    /// Its private memory, where a page that it shares with other workers counts in part.
    pub fn proportional_bytes(&self) -> Option<u64> {
        let path = format!("/proc/{}/smaps_rollup", self.pid?.as_raw_nonzero());
        bytes_in(&std::fs::read_to_string(path).ok()?, "Pss_Anon:")
    }

    /// Drops its simulation, if it has one, and sets up a new one.
    pub fn begin(&mut self, timeline: &Timeline) -> Result<(), Halt> {
        self.ask(&Request::Begin { timeline: timeline.clone(), keeps_lines: false })
    }

    /// Its very first lines can be [taken](Self::take_lines) too.
    pub fn begin_with_lines(&mut self, timeline: &Timeline) -> Result<(), Halt> {
        self.ask(&Request::Begin { timeline: timeline.clone(), keeps_lines: true })
    }

    /// Gives the simulation another future. The past must be the same.
    pub fn follow(&mut self, timeline: &Timeline) -> Result<(), Halt> {
        self.ask(&Request::Follow(timeline.clone()))
    }

    pub fn run(&mut self, goal: Goal) -> Result<Segment, Halt> {
        self.ask(&Request::Run(goal))
    }

    pub fn outcome(&mut self) -> Result<Outcome, Halt> {
        self.ask(&Request::Outcome)
    }

    /// Judges all that the simulation has recorded. It can be audited afterwards, but cannot go on.
    pub fn cut_off(&mut self) -> Result<Outcome, Halt> {
        self.ask(&Request::CutOff)
    }

    pub fn baseline(&mut self, plan: BaselinePlan) -> Result<Baseline, Halt> {
        self.ask(&Request::Baseline(plan))
    }

    pub fn programs(&mut self) -> Result<Vec<(String, Vec<Branching>)>, Halt> {
        self.ask(&Request::Programs)
    }

    pub fn weigh(&mut self) -> Result<Weight, Halt> {
        self.ask(&Request::Weigh)
    }

    /// Fails unless the simulation so far repeats from scratch. Either way, it is dropped.
    pub fn audit(&mut self) -> Result<(), Halt> {
        self.ask(&Request::Audit)
    }

    /// If the log is too long to keep, what leads up to `failed_ns` is kept.
    pub fn run_with_log(
        &mut self,
        timeline: &Timeline,
        failed_ns: u64,
    ) -> Result<(Outcome, Log), Halt> {
        self.ask(&Request::RunWithLog { timeline: timeline.clone(), failed_ns })
    }

    /// Stores all that this worker's guests have read, and returns the hash of its manifest.
    pub fn save_inputs(&mut self, folder: &Path) -> Result<String, Halt> {
        self.ask(&Request::SaveInputs { folder: folder.into() })
    }

    pub fn look<T: DeserializeOwned>(&mut self, look: Look) -> Result<T, Halt> {
        self.ask(&Request::Look(look))
    }

    pub fn is_alive(&self) -> bool {
        self.pid.is_some()
    }

    fn ask<T: DeserializeOwned>(&mut self, request: &Request) -> Result<T, Halt> {
        self.send(request)?;
        self.answer()
    }

    fn send(&mut self, request: &Request) -> Result<(), Halt> {
        send(self.socket.get_ref(), request).map_err(|cause| self.lost(&cause))
    }

    fn answer<T: DeserializeOwned>(&mut self) -> Result<T, Halt> {
        let mut line = Vec::new();
        while let Err(cause) = self.socket.read_until(b'\n', &mut line) {
            if !is_timeout(&cause) {
                return Err(self.lost(&cause));
            } else if self.cancel.load(Relaxed) {
                return Err(Halt::Cancelled);
            }
        }
        if !line.ends_with(b"\n") {
            return Err(self.lost(&"it gave no answer"));
        }
        let answer: Result<T, SearchError> =
            serde_json::from_slice(&line).map_err(|cause| self.lost(&cause))?;
        Ok(answer?)
    }

    fn lost(&mut self, cause: &dyn Display) -> Halt {
        let status = self.end();
        let signal = status.map_or(Some(libc::SIGKILL), |status| status.signal());
        let status = status.map(|status| format!(" ({status})")).unwrap_or_default();
        Halt::Died(Death {
            message: format!("a worker died{status}: {cause}"),
            was_killed: matches!(signal, Some(libc::SIGKILL | libc::SIGTERM)),
        })
    }

    /// A process that is already exiting keeps its own status.
    fn end(&mut self) -> Option<ExitStatus> {
        let pid = self.pid.take()?;
        kill_process(pid, Signal::KILL).ok()?;
        let (_, status) = retry_on_intr(|| waitpid(Some(pid), WaitOptions::empty())).ok()??;
        Some(ExitStatus::from_raw(status.as_raw()))
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.end();
    }
}

fn is_timeout(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
}

fn cannot_start(cause: io::Error) -> Halt {
    SearchError::Internal(format!("cannot start a worker: {cause}")).into()
}
