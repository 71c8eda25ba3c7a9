//! Serves gdb's remote protocol from a [`Rewinder`]. gdb can read and move, and cannot write.

#![allow(clippy::disallowed_methods, reason = "this crate lives outside the simulation")]

mod files;
mod link;
mod moving;
mod threads;

use std::marker::PhantomData;
use std::net::TcpStream;

use elsewhen_search::{Rewinder, SearchError, Stops};
use elsewhen_world::{Direction, ProcessState};
use gdbstub::stub::run_blocking::{BlockingEventLoop, Event, WaitForStopReasonError};
use gdbstub::stub::{GdbStub, MultiThreadStopReason};
use gdbstub::target::Target;
use gdbstub::target::ext::{auxv, base::BaseOps, breakpoints, exec_file, host_io};

const PACKET_BYTES: usize = 128 << 10;

type StopReason = MultiThreadStopReason<u64>;

struct Session<'a> {
    rewinder: &'a mut Rewinder,
    /// The state at the point where the rewinder is.
    state: ProcessState,
    direction: Direction,
    stops: Stops,
    /// The paths that gdb has opened, by its descriptors.
    files: Vec<String>,
    on_failure: &'a dyn Fn(),
}

/// Returns when gdb leaves. `on_failure` is called when it comes to the finding's failure.
pub fn serve(
    rewinder: &mut Rewinder,
    connection: &TcpStream,
    on_failure: &dyn Fn(),
) -> Result<(), SearchError> {
    let (state, direction) = (rewinder.state()?, Direction::Forward);
    let mut session =
        Session { rewinder, state, direction, stops: Stops::NONE, files: Vec::new(), on_failure };
    let stub =
        GdbStub::builder(link::Link::new(connection)).packet_buffer_size(PACKET_BYTES).build();
    match stub.expect("the sizes agree").run_blocking::<Loop>(&mut session) {
        Err(error) if !error.is_connection_error() => {
            Err(SearchError::Internal(format!("in the gdb server: {error}")))
        }
        _ => Ok(()),
    }
}

impl Target for Session<'_> {
    type Arch = gdbstub_arch::x86::X86_64_SSE;
    type Error = SearchError;

    fn base_ops(&mut self) -> BaseOps<'_, Self::Arch, Self::Error> {
        BaseOps::MultiThread(self)
    }

    fn support_breakpoints(&mut self) -> Option<breakpoints::BreakpointsOps<'_, Self>> {
        Some(self)
    }

    fn support_auxv(&mut self) -> Option<auxv::AuxvOps<'_, Self>> {
        Some(self)
    }

    fn support_exec_file(&mut self) -> Option<exec_file::ExecFileOps<'_, Self>> {
        Some(self)
    }

    fn support_host_io(&mut self) -> Option<host_io::HostIoOps<'_, Self>> {
        Some(self)
    }
}

struct Loop<'a>(PhantomData<Session<'a>>);

impl<'a> BlockingEventLoop for Loop<'a> {
    type Target = Session<'a>;
    type Connection = link::Link<'a>;
    type StopReason = StopReason;

    fn wait_for_stop_reason(
        session: &mut Session,
        link: &mut link::Link,
    ) -> Result<Event<StopReason>, WaitForStopReasonError<SearchError, std::io::Error>> {
        let interrupt = session.rewinder.interrupt();
        let stopped = link.listen_during(&interrupt, || session.travel());
        let stopped = stopped.map_err(WaitForStopReasonError::Connection)?;
        stopped.map(Event::TargetStopped).map_err(WaitForStopReasonError::Target)
    }

    /// It came after the move had ended.
    fn on_interrupt(_: &mut Session) -> Result<Option<StopReason>, SearchError> {
        Ok(None)
    }
}

/// Copies what `buffer` has room for, from `offset` on.
fn fill(buffer: &mut [u8], bytes: &[u8], offset: u64) -> usize {
    buffer.iter_mut().zip(bytes.iter().skip(offset as usize)).map(|(to, from)| *to = *from).count()
}
