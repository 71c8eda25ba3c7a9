//! The worker's own end.

use std::io::{self, BufRead};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use elsewhen_inputs::Inputs;
use elsewhen_world::Machine;
use rustix::process::{Pid, Signal, getppid, set_parent_process_death_signal};

use super::{Request, Setup, send};
use crate::{Log, Recording, SearchError};

/// Answers the coordinator until it hangs up or dies.
pub fn serve() -> Result<(), SearchError> {
    answer_requests().map_err(|cause| SearchError::Internal(format!("in a worker: {cause}")))
}

fn answer_requests() -> io::Result<()> {
    set_parent_process_death_signal(Some(Signal::KILL))?;
    // `top` would otherwise call this process `exe`.
    rustix::thread::set_name(c"elsewhen")?;
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut lines = io::BufReader::new(&socket).lines();
    let Some(line) = lines.next() else { return Ok(()) };
    let Setup { coordinator_pid, project, options, recording } = serde_json::from_str(&line?)?;
    if getppid() != Pid::from_raw(coordinator_pid) {
        // It died before we asked to die with it.
        return Ok(());
    }
    let inputs = recording.as_ref().map_or(Ok(Inputs::live()), Recording::open);
    let mut machine = inputs.and_then(|inputs| Ok(Machine::new(inputs, options)?));
    for line in lines {
        let request = serde_json::from_str(&line?)?;
        match (&mut machine, request) {
            (Err(error), _) => send(&socket, &Err::<(), _>(error))?,
            (Ok(machine), Request::Run(timeline)) => {
                let outcome = machine.run(&project, &timeline, &mut drop);
                send(&socket, &outcome.map_err(SearchError::from))?;
            }
            (Ok(machine), Request::RunWithLog { timeline, failed_ns }) => {
                let mut log = Log::default();
                let outcome =
                    machine.run(&project, &timeline, &mut |line| log.push(line, failed_ns));
                send(&socket, &outcome.map(|outcome| (outcome, log)).map_err(SearchError::from))?;
            }
            (Ok(machine), Request::SaveInputs { folder }) => {
                let manifest = machine.inputs.save(&folder);
                send(&socket, &manifest.map_err(|error| SearchError::Internal(error.to_string())))?;
            }
        }
    }
    Ok(())
}
