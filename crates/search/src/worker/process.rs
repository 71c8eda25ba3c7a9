//! The worker's own end.

use std::cell::RefCell;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use elsewhen_inputs::Inputs;
use elsewhen_world::{Machine, Point, SharedPages, Simulation, Timeline, WorldError};
use rustix::process::{Pid, Signal, getppid, set_parent_process_death_signal};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::audit::{Trace, audit};
use super::confine::confine;
use super::{Goal, Request, Segment, Setup, Weight, bytes_in, fork, look, send};
use crate::{Log, Recording, SearchError};

/// A goal other than a point is checked after each slice of simulated time.
const SLICE_NS: u64 = 5_000_000;

/// Answers the coordinator until it hangs up or dies.
pub fn serve() -> Result<(), SearchError> {
    match answer_requests() {
        Err(cause) if cause.kind() != io::ErrorKind::UnexpectedEof => {
            Err(SearchError::Internal(format!("in a worker: {cause}")))
        }
        _ => Ok(()),
    }
}

struct Link {
    socket: BufReader<UnixStream>,
    coordinator: Option<Pid>,
}

impl Link {
    fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        let mut line = String::new();
        match self.socket.read_line(&mut line)? {
            0 => Err(io::ErrorKind::UnexpectedEof.into()),
            _ => Ok(serde_json::from_str(&line)?),
        }
    }

    fn answer<T: Serialize>(&self, answer: Result<T, impl Into<SearchError>>) -> io::Result<()> {
        send(self.socket.get_ref(), &answer.map_err(Into::into))
    }

    fn answer_with(&self, answer: impl Serialize) -> io::Result<()> {
        self.answer(Ok::<_, SearchError>(answer))
    }

    fn die_with_coordinator(&self) -> io::Result<()> {
        set_parent_process_death_signal(Some(Signal::KILL))?;
        // It may have died before we asked.
        match getppid() == self.coordinator {
            true => Ok(()),
            false => Err(io::ErrorKind::UnexpectedEof.into()),
        }
    }

    /// Returns twice: with `false` in this process, and with `true` in the copy.
    fn fork(&mut self) -> io::Result<bool> {
        let Some(socket) = fork::fork(self.socket.get_ref())? else { return Ok(false) };
        self.socket = BufReader::new(socket);
        self.die_with_coordinator().map(|()| true)
    }
}

fn answer_requests() -> io::Result<()> {
    // `top` would otherwise call this process `exe`.
    rustix::thread::set_name(c"elsewhen")?;
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    // A copy must not keep this socket open, or the death of this process would go unnoticed.
    rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
    let mut link = Link { socket: BufReader::new(socket), coordinator: None };
    let (coordinator, setup, pins): (i32, Setup, Option<PathBuf>) = link.receive()?;
    link.coordinator = Pid::from_raw(coordinator);
    link.die_with_coordinator()?;
    let inputs = setup.recording.as_ref().map_or(Ok(Inputs::live()), Recording::open);
    let machine = inputs.and_then(|inputs| {
        let refuse = |cause| format!("cannot put a worker under a seccomp filter: {cause}");
        confine().map_err(|cause| SearchError::Internal(refuse(cause)))?;
        Ok(Machine::for_search(inputs.pinned_in(pins), setup.options.clone())?)
    });
    link.answer(machine.as_ref().map(drop).map_err(Clone::clone))?;
    let Ok(mut machine) = machine else { return link.receive() };
    let (mut request, mut logs_sites) = (link.receive()?, false);
    loop {
        match request {
            Request::Begin { timeline, keeps_lines } => {
                request =
                    simulate(&mut link, &mut machine, &setup, timeline, logs_sites, keeps_lines)?;
                continue;
            }
            Request::LogSites => {
                logs_sites = true;
                link.answer_with(())?;
            }
            Request::Baseline(plan) => link.answer(machine.baseline(&setup.project, plan))?,
            Request::RunWithLog { timeline, failed_ns } => {
                let mut log = Log::default();
                let keep = &mut |line| log.push(line, failed_ns);
                let outcome = machine.run(&setup.project, &timeline, keep);
                link.answer(outcome.map(|outcome| (outcome, log)))?;
            }
            _ => return Err(io::Error::other("no timeline has begun")),
        }
        request = link.receive()?;
    }
}

/// Answers requests about one simulation, and returns the first that is not about it.
fn simulate(
    link: &mut Link,
    machine: &mut Machine,
    setup: &Setup,
    mut timeline: Timeline,
    logs_sites: bool,
    keeps_lines: bool,
) -> io::Result<Request> {
    let lines = RefCell::new(keeps_lines.then(Log::default));
    let mut log = |line| _ = lines.borrow_mut().as_mut().map(|it| it.push(line, 0));
    let started = machine.start(&setup.project, timeline.clone(), &mut log);
    link.answer(started.as_ref().map(drop).map_err(Clone::clone))?;
    let Ok(mut simulation) = started else { return link.receive() };
    if logs_sites {
        simulation.log_sites();
    }
    loop {
        match link.receive()? {
            Request::Fork if !link.fork()? => {}
            Request::Fork => link.answer(simulation.part_from_parent())?,
            Request::Follow(next) => {
                timeline = next;
                let followed = simulation.follow(timeline.clone());
                if setup.options.spoil_snapshots {
                    simulation.corrupt_future();
                }
                link.answer(followed)?;
            }
            Request::Run(goal) => link.answer(run(&mut simulation, &goal))?,
            Request::Look(look) => link.answer(look::answer(&mut simulation, look))?,
            Request::ObserveAccesses => {
                simulation.kernel().observe_accesses();
                link.answer_with(())?;
            }
            Request::TakeLines => {
                link.answer_with(lines.replace(Some(Log::default())).unwrap_or_default())?
            }
            Request::Programs => link.answer_with(simulation.programs())?,
            Request::Outcome => link.answer_with(simulation.outcome())?,
            Request::CutOff => link.answer(simulation.cut_off().map(|()| simulation.outcome()))?,
            Request::Weigh => link.answer_with(weigh(simulation.inputs())?)?,
            Request::SaveInputs { folder } => {
                let manifest = simulation.inputs().save(&folder);
                link.answer(manifest.map_err(|error| SearchError::Internal(error.to_string())))?;
            }
            Request::Audit => {
                let trace = Trace::of(&simulation);
                drop(simulation);
                link.answer(audit(machine, &setup.project, &timeline, &trace))?;
                return link.receive();
            }
            other => return Ok(other),
        }
    }
}

fn run(simulation: &mut Simulation, goal: &Goal) -> Result<Segment, WorldError> {
    let start_effort = simulation.effort();
    let first_slice_ns = if matches!(goal, Goal::Passes(_)) { SLICE_NS / 16 } else { SLICE_NS };
    let mut slice_ns = first_slice_ns;
    while !simulation.is_over() {
        let (effort, now_ns) = (simulation.effort(), simulation.point().time_ns);
        let tests = simulation.test_progress();
        let pause = match goal {
            Goal::Point(point) => *point,
            Goal::Time(end_ns, most) if now_ns >= *end_ns || effort >= *most => break,
            Goal::Time(end_ns, _) => Point::at(now_ns.saturating_add(slice_ns).min(*end_ns)),
            Goal::Ready if simulation.ready_ns().is_some() => break,
            Goal::Effort(more) if effort - start_effort >= *more => break,
            Goal::Recurrence(failure, last_ns)
                if simulation.shows(&failure.name, &failure.sighting) || now_ns >= *last_ns =>
            {
                break;
            }
            Goal::TestsAfterOutage(count)
                if tests.is_first_run_over || tests.passes_since_outage >= *count =>
            {
                break;
            }
            Goal::Passes(names) if tests.has_failure || simulation.has_passed(names) => break,
            _ => Point::at(now_ns.saturating_add(slice_ns)),
        };
        simulation.run_to(pause)?;
        if matches!(goal, Goal::Point(_)) {
            break;
        }
        // A year of sleep must not take a slice at a time.
        slice_ns = if simulation.effort() == effort { 2 * slice_ns } else { first_slice_ns };
    }
    Ok(Segment {
        point: simulation.point(),
        ready_ns: simulation.ready_ns(),
        effort: simulation.effort(),
        boot_effort: simulation.boot_effort(),
        is_over: simulation.is_over(),
        waking_ns: simulation.waking_ns(),
        healed_ns: simulation.healed_ns(),
        checks: simulation.checks(),
        has_own_failure: simulation.has_own_failure(),
        has_tests_left: simulation.has_tests_left(),
        test_progress: simulation.test_progress(),
        occurrences: simulation.take_occurrences(),
        hits: simulation.take_hits(),
        opened: simulation.inputs().take_opened(),
    })
}

fn weigh(inputs: &Inputs) -> io::Result<Weight> {
    let status = fs::read_to_string("/proc/self/status")?;
    let bytes = |field| bytes_in(&status, field).unwrap_or(0);
    let unshared_bytes = bytes("VmPTE:") + SharedPages::host_bytes()?;
    Ok(Weight {
        own_bytes: bytes("RssAnon:") + unshared_bytes,
        unshared_bytes,
        input_bytes: inputs.bytes(),
    })
}
