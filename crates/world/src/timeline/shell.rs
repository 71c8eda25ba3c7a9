//! A command of the user's own, run on a node in the middle of a timeline.

use std::io::{Read, Write};

use elsewhen_linux::{Ending, Launch, NodeId, Pid, Point, Stream, Streams};
use elsewhen_project::Hook;

use super::services::{Phase, describe};
use super::{Simulation, blame};
use crate::exec::status_of;
use crate::{WorldError, nodes};

/// The timeline lasts as long as the shell does, up to a year more.
const OVERTIME_NS: u64 = 365 * 24 * 3600 * 1_000_000_000;

pub struct ShellCommand<'a> {
    pub node: NodeId,
    pub command: Hook,
    /// Without these, it gets a terminal.
    pub pipes: Option<Pipes<'a>>,
    /// Otherwise no new fault starts.
    pub allows_faults: bool,
}

pub struct Pipes<'a> {
    /// Time stands still during a read.
    pub input: &'a mut dyn Read,
    pub output: &'a mut dyn Write,
    pub error: &'a mut dyn Write,
}

pub struct Shell<'a> {
    node: NodeId,
    pid: Pid,
    outputs: Option<[&'a mut dyn Write; 2]>,
    ending: Option<Result<Ending, WorldError>>,
}

impl<'a> Simulation<'a> {
    /// From here on this is a branch of its own.
    pub fn start_shell(&mut self, shell: ShellCommand<'a>) -> Result<(), WorldError> {
        let ShellCommand { node, command, pipes, allows_faults } = shell;
        self.require_up(node)?;
        let streams = if pipes.is_some() { Streams::Shell } else { Streams::Terminal };
        let outputs = pipes.map(|Pipes { input, output, error }| {
            self.kernel.attach_input(input);
            [output, error]
        });
        let launch = Launch { streams, ..nodes::launch(&self.project.services[node.0], &command) };
        let pid =
            self.kernel.launch(node, &launch).map_err(|error| blame(self.name_of(node), error))?;
        self.shell = Some(Shell { node, pid, outputs, ending: None });
        self.timeline.duration_ns += OVERTIME_NS;
        if !allows_faults {
            self.faults.quiet_until_ns = u64::MAX;
        }
        Ok(())
    }

    /// Runs on for up to `length_ns`. Gives the command's exit status once it has ended.
    pub fn continue_shell(&mut self, length_ns: u64) -> Result<Option<u8>, WorldError> {
        let now_ns = self.paused_at.time_ns.max(self.kernel.point().time_ns);
        self.run_to(Point::at(now_ns + length_ns))?;
        match self.shell.as_ref().and_then(|shell| shell.ending.clone()) {
            None if self.is_over => Err(WorldError::Host("the command would never end".into())),
            ending => ending.map(|ending| ending.map(status_of)).transpose(),
        }
    }

    pub(super) fn pass_to_user(&mut self, stream: Stream, bytes: &[u8]) {
        let Some(Shell { outputs: Some(outputs), ending, .. }) = &mut self.shell else {
            return;
        };
        let output = &mut outputs[usize::from(stream == Stream::ShellError)];
        match output.write_all(bytes).and_then(|()| output.flush()) {
            Ok(()) => {}
            Err(cause) if cause.kind() == std::io::ErrorKind::BrokenPipe => {
                *ending = Some(Ok(Ending::Signaled(libc::SIGPIPE as u8)));
            }
            Err(cause) => {
                *ending = Some(Err(WorldError::Host(format!("cannot write output: {cause}"))))
            }
        }
    }

    /// Says whether that was the shell's business. Its node outlives its service, so that the
    /// user can see what was left.
    pub(super) fn shell_takes_ending(&mut self, node: NodeId, pid: Pid, ending: Ending) -> bool {
        let Some(shell) = self.shell.as_mut().filter(|it| it.node == node) else {
            return false;
        };
        if shell.pid == pid {
            shell.ending.get_or_insert(Ok(ending));
            return true;
        }
        let is_service = self.containers[node.0].phase == Phase::Running(pid);
        if is_service {
            let (name, how) = (self.name_of(node), describe(ending));
            self.warn(format!("{name} {how} meanwhile, and its node was kept up for the command"));
        }
        is_service
    }

    pub(super) fn lose_shell(&mut self, node: NodeId) {
        let cause = format!("a fault took {} down before the command ended", self.name_of(node));
        if let Some(shell) = self.shell.as_mut().filter(|it| it.node == node) {
            shell.ending.get_or_insert(Err(WorldError::Host(cause)));
        }
    }
}
