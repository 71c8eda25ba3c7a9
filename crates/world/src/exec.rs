//! One program on one node, joined to the caller's standard streams.

use std::io::{self, Read, Write};

use elsewhen_inputs::HostPath;
use elsewhen_linux::{Ending, Event, Launch, Progress, Stream, Streams, Volume, VolumeSource};
use elsewhen_project::Service;
use serde::{Deserialize, Serialize};

use crate::{Machine, Outcome, WorldError, nodes};

/// Nodes have their own of these, which would hide a working folder inside the host's.
const HIDDEN_FOLDERS: [&str; 3] = ["/tmp/", "/run/", "/dev/shm/"];
/// What a shell adds to the number of a fatal signal.
const SIGNALED_STATUS: u8 = 128;
const NOT_LOADED_STATUS: u8 = 127;
const BLOCKED_STATUS: u8 = 125;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Exec {
    pub seed: u64,
    pub arguments: Vec<Vec<u8>>,
    /// Each is `NAME=value`. A standard `PATH` is added unless there is one.
    pub environment: Vec<Vec<u8>>,
    /// The absolute path of the host folder to start in.
    pub directory: Vec<u8>,
}

pub struct Console<'a> {
    pub input: &'a mut dyn Read,
    pub input_is_terminal: bool,
    pub output: &'a mut dyn Write,
    pub error: &'a mut dyn Write,
}

/// Fills every read, so that the guest cannot tell how the host's pipe cut the bytes up.
struct Evenly<'a>(&'a mut dyn Read);

impl Read for Evenly<'_> {
    fn read(&mut self, mut buffer: &mut [u8]) -> io::Result<usize> {
        let mut wanted = (&mut self.0).take(buffer.len() as u64);
        io::copy(&mut wanted, &mut buffer).map(|count| count as usize)
    }
}

impl Machine {
    /// Runs a program to its end, and gives its exit status as a shell would.
    pub fn exec(&mut self, exec: &Exec, console: Console) -> Result<(u8, Outcome), WorldError> {
        let Console { input, input_is_terminal, output, error } = console;
        let mut input = Evenly(input);
        let mut kernel = self.boot(exec.seed);
        kernel.attach_input(if input_is_terminal { &mut *input.0 } else { &mut input });
        let node = kernel.add_node(specify(&exec.directory))?;
        let launch = Launch {
            arguments: exec.arguments.clone(),
            environment: environment(&exec.environment),
            streams: Streams::Attached,
            ..Launch::default()
        };
        kernel.launch(node, &launch)?;
        let mut blocked = Vec::new();
        let status = loop {
            let written = match kernel.run(u64::MAX, crate::Point::NEVER)? {
                Progress::Event(Event::Wrote { stream, bytes, .. }) => match stream {
                    Stream::Output => output.write_all(&bytes).and_then(|()| output.flush()),
                    Stream::Error => error.write_all(&bytes),
                    _ => Ok(()),
                },
                Progress::Event(Event::Ended { ending, .. }) => break status_of(ending),
                Progress::Event(Event::Unrunnable { description, .. }) => {
                    return Err(WorldError::Host(description));
                }
                Progress::Event(_) => Ok(()),
                Progress::Idle | Progress::Reached | Progress::Paused => {
                    blocked = kernel.blocked_threads(node);
                    break BLOCKED_STATUS;
                }
            };
            match written {
                Ok(()) => {}
                Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe => {
                    break status_of(Ending::Signaled(libc::SIGPIPE as u8));
                }
                Err(cause) => {
                    return Err(WorldError::Host(format!("cannot write output: {cause}")));
                }
            }
        };
        Ok((status, Outcome { blocked, ..Outcome::of(&kernel) }))
    }
}

fn specify(directory: &[u8]) -> elsewhen_linux::NodeSpec {
    let mut spec = nodes::specify(&[Service::new("elsewhen", Vec::new())], 0);
    spec.working_directory = directory.to_vec();
    let folder = [directory, b"/"].concat();
    if HIDDEN_FOLDERS.iter().any(|hidden| folder.starts_with(hidden.as_bytes())) {
        let source = VolumeSource::Host(HostPath::new(directory));
        spec.volumes.push(Volume { source, target: directory.to_vec(), read_only: false });
    }
    spec
}

/// The last value of each name wins.
fn environment(given: &[Vec<u8>]) -> Vec<Vec<u8>> {
    let name = |entry: &[u8]| entry.split(|&byte| byte == b'=').next().map(<[u8]>::to_vec);
    let mut entries = vec![format!("PATH={}", nodes::STANDARD_PATH).into_bytes()];
    for entry in given {
        entries.retain(|earlier| name(earlier) != name(entry));
        entries.push(entry.clone());
    }
    entries
}

pub(crate) fn status_of(ending: Ending) -> u8 {
    match ending {
        Ending::Exited(status) => status,
        Ending::Signaled(signal) => SIGNALED_STATUS + signal,
        Ending::NotLoaded => NOT_LOADED_STATUS,
    }
}
