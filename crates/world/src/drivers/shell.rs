//! A command of the user's own, run on a node in the middle of a timeline.

use std::io::{ErrorKind, Read, Write};

use elsewhen_linux::{Ending, NodeId, Stream, Streams};
use elsewhen_project::Hook;

use super::{Driver, Reply};
use crate::WorldError;
use crate::evidence::Evidence;
use crate::nodes::{Nodes, ProcessId, blame};
use crate::status::Status;

pub struct ShellCommand<'a> {
    pub node: NodeId,
    pub command: Hook,
    /// Without these, the command gets a terminal.
    pub pipes: Option<Pipes<'a>>,
    /// Without this, no new fault starts.
    pub allows_faults: bool,
}

pub struct Pipes<'a> {
    /// Time stands still during a read.
    pub input: &'a mut dyn Read,
    pub output: &'a mut dyn Write,
    pub error: &'a mut dyn Write,
}

#[derive(Default)]
pub struct Shell<'a>(Option<Session<'a>>);

struct Session<'a> {
    process: ProcessId,
    node_name: &'a str,
    outputs: Option<[&'a mut dyn Write; 2]>,
    ending: Option<Result<Ending, WorldError>>,
}

impl<'a> Shell<'a> {
    pub fn start(
        &mut self,
        shell: ShellCommand<'a>,
        nodes: &mut Nodes<'a>,
    ) -> Result<(), WorldError> {
        let ShellCommand { node, command, pipes, .. } = shell;
        let streams = if pipes.is_some() { Streams::Shell } else { Streams::Terminal };
        let outputs = pipes.map(|Pipes { input, output, error }| {
            nodes.kernel_mut().attach_input(input);
            [output, error]
        });
        let node_name = nodes.name(node);
        let process = nodes.launch(node, &command, streams).map_err(|it| blame(node_name, it))?;
        self.0 = Some(Session { process, node_name, outputs, ending: None });
        Ok(())
    }

    pub fn has_started(&self) -> bool {
        self.0.is_some()
    }

    pub fn is_on(&self, node: NodeId) -> bool {
        self.0.as_ref().is_some_and(|session| session.process.node == node)
    }

    pub fn ending(&self) -> Option<Result<Ending, WorldError>> {
        self.0.as_ref()?.ending.clone()
    }

    pub fn pass_to_user(&mut self, stream: Stream, bytes: &[u8]) {
        let Some(Session { outputs: Some(outputs), ending, .. }) = &mut self.0 else { return };
        let output = &mut outputs[usize::from(stream == Stream::ShellError)];
        if let Err(cause) = output.write_all(bytes).and_then(|()| output.flush()) {
            *ending = Some(match cause.kind() {
                ErrorKind::BrokenPipe => Ok(Ending::Signaled(libc::SIGPIPE as u8)),
                _ => Err(WorldError::Host(format!("cannot write output: {cause}"))),
            });
        }
    }
}

/// The user starts the shell's command, so nothing is ever due.
impl Driver for Shell<'_> {
    fn next_due(&self) -> Option<u64> {
        None
    }

    fn run_due(&mut self, _: &mut Nodes, _: Status, _: &mut Evidence) -> Reply {
        Ok(None)
    }

    fn owns(&self, process: ProcessId) -> bool {
        self.0.as_ref().is_some_and(|session| session.process == process)
    }

    fn process_ended(
        &mut self,
        _: ProcessId,
        ending: Ending,
        _: &mut Nodes,
        _: Status,
        _: &mut Evidence,
    ) -> Reply {
        if let Some(session) = &mut self.0 {
            session.ending.get_or_insert(Ok(ending));
        }
        Ok(None)
    }

    fn node_stopped(&mut self, node: NodeId) {
        if let Some(session) = self.0.as_mut().filter(|it| it.process.node == node) {
            let cause = format!("a fault took {} down before the command ended", session.node_name);
            session.ending.get_or_insert(Err(WorldError::Host(cause)));
        }
    }
}
