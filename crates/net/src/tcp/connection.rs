//! The state of one end of a connection, and what its program can do to it.

use std::collections::VecDeque;
use std::ops::Range;

use libc::{ENOTCONN, EPIPE, SOL_TCP};

use super::backlog::Backlog;
use super::info::Totals;
use super::output::SEGMENT_BYTES_MAX;
use super::reassembly::Reassembly;
use super::recovery::Recovery;
use super::timers::Timers;
use super::{Control, MSS};
use crate::ancillary;
use crate::error::{Error, Result, fail};
use crate::host::Flow;
use crate::inbox::Received;
use crate::listing::SocketState;
use crate::poll::{READABLE, WRITABLE, when};
use crate::socket::{Common, SocketId};
use crate::wire::Wire;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    SynSent,
    SynReceived,
    /// ESTABLISHED and the closing states, which differ only in the FINs sent and received.
    Open,
    TimeWait,
    Closed,
}

/// Our direction.
#[derive(Default)]
pub(crate) struct Outgoing {
    /// Everything from `acked` on, sent or not.
    pub bytes: VecDeque<u8>,
    pub(super) acked: u64,
    /// The first sequence number that was never sent.
    pub(super) highest: u64,
    pub(super) window_end: u64,
    /// The sequence number of our FIN, once the program is done writing.
    pub(super) fin: Option<u64>,
    pub(super) recovery: Recovery,
    /// The buffer filled up, so room in it is news.
    pub(super) starved: bool,
    /// How many bytes at the end wait to fill a frame, under `TCP_CORK` or `MSG_MORE`.
    pub(super) corked: usize,
}

impl Outgoing {
    pub(super) fn flight(&self) -> Range<u64> {
        self.acked..self.highest
    }

    pub(super) fn queued_end(&self) -> u64 {
        self.acked + self.bytes.len() as u64
    }

    pub fn unsent_bytes(&self) -> usize {
        self.queued_end().saturating_sub(self.highest) as usize
    }
}

/// The peer's direction.
#[derive(Default)]
pub(crate) struct Incoming {
    pub bytes: VecDeque<u8>,
    pub(super) next: u64,
    /// The last acknowledgement and window end that we sent.
    pub(super) acked: u64,
    pub(super) window_end: u64,
    pub(super) echo_ns: Option<u64>,
    pub(super) early: Reassembly,
    pub(super) backlog: Backlog,
    pub(super) finished: bool,
}

pub(crate) struct Connection {
    pub flow: Flow,
    pub outgoing: Outgoing,
    pub incoming: Incoming,
    pub(super) state: State,
    pub(super) timers: Timers,
    pub(super) totals: Totals,
    /// The most data that both ends take in one frame.
    pub(super) mss: u32,
    /// The listener for which the handshake is under way.
    pub(super) listener: Option<SocketId>,
    /// `connect` has yet to report the outcome.
    pub(super) connecting: bool,
    /// Our FIN came first, so TIME_WAIT falls to us.
    pub(super) closed_first: bool,
    /// No program will use the socket again.
    pub(super) orphan: bool,
}

/// What a connection needs of its surroundings.
pub(super) struct Io<'a> {
    pub common: &'a mut Common,
    pub wire: &'a mut Wire,
}

impl Connection {
    pub(super) fn new(
        common: &Common,
        now_ns: u64,
        flow: Flow,
        first_sequence: u64,
        listener: Option<SocketId>,
    ) -> Self {
        let (acked, highest) = (first_sequence, first_sequence + 1);
        let mut totals = Totals::default();
        // Linux counts the SYN among the acknowledged bytes only at the end that connects.
        totals.sent.start = if listener.is_some() { highest } else { acked };
        (totals.sent.data_ns, totals.received.data_ns) = (now_ns, now_ns);
        let mut connection = Self {
            flow,
            totals,
            mss: 0,
            outgoing: Outgoing { acked, highest, ..Outgoing::default() },
            incoming: Incoming::default(),
            state: State::SynSent,
            timers: Timers::default(),
            listener,
            connecting: listener.is_none(),
            closed_first: false,
            orphan: false,
        };
        connection.mss = connection.own_mss(common);
        connection
    }

    /// Whether both ends are on one host.
    pub(super) fn is_local(&self) -> bool {
        self.flow.remote.ip().is_loopback() || self.flow.remote.ip() == self.flow.local.ip()
    }

    pub fn is_open(&self) -> bool {
        self.state == State::Open
    }

    pub(super) fn in_handshake(&self) -> bool {
        matches!(self.state, State::SynSent | State::SynReceived)
    }

    pub(super) fn fin_acked(&self) -> bool {
        self.outgoing.fin.is_some_and(|fin| self.outgoing.acked > fin)
    }

    /// Linux's rule: the free space is at least half of what is queued.
    pub(super) fn has_room(&self, common: &Common) -> bool {
        let queued = self.outgoing.bytes.len();
        let unsent_max = common.options.limit(SOL_TCP, libc::TCP_NOTSENT_LOWAT);
        queued + queued / 2 <= common.send_capacity()
            && unsent_max.is_none_or(|max| 2 * self.outgoing.unsent_bytes() < max as usize)
    }

    pub fn readiness(&self, common: &Common) -> u32 {
        let writable = common.write_shut || self.has_room(common);
        when(self.incoming.bytes.len() >= common.low_water(), READABLE)
            | when(writable && !self.in_handshake(), WRITABLE)
    }

    pub fn summary(&self) -> String {
        let state = match (self.state, self.outgoing.fin.is_some(), self.incoming.finished) {
            (State::SynSent | State::SynReceived, ..) => "connecting",
            (State::Open, false, false) => "established",
            (State::Open, false, true) => "closed by the peer",
            (State::Open, true, _) => "closing",
            (State::TimeWait | State::Closed, ..) => "closed",
        };
        match self.outgoing.bytes.len() {
            0 => state.to_owned(),
            count => format!("{state}, {count} bytes unacknowledged"),
        }
    }

    pub(super) fn send(&mut self, io: &mut Io, bytes: &[u8], has_more: bool) -> Result<usize> {
        io.common.take_error()?;
        if io.common.write_shut {
            return fail(EPIPE);
        }
        if self.in_handshake() || (self.room(io.common) == 0 && !bytes.is_empty()) {
            self.outgoing.starved = true;
            return Err(Error::WouldBlock);
        }
        let is_corked = has_more || io.common.options.is_on(SOL_TCP, libc::TCP_CORK);
        let mut count = 0;
        loop {
            let part = (bytes.len() - count).min(self.room(io.common));
            self.outgoing.bytes.extend(&bytes[count..][..part]);
            count += part;
            // A sender that must wait for room cannot fill the frame.
            let holds = is_corked && self.has_room(io.common);
            self.outgoing.corked =
                if holds { (self.outgoing.corked + part) % self.mss as usize } else { 0 };
            self.flush(io);
            if count == bytes.len() || self.room(io.common) == 0 {
                break;
            }
        }
        self.outgoing.starved |= !self.has_room(io.common);
        Ok(count)
    }

    /// How many bytes a send may add. Linux looks at `TCP_NOTSENT_LOWAT` before each segment.
    fn room(&self, common: &Common) -> usize {
        let free = common.send_capacity().saturating_sub(self.outgoing.bytes.len());
        match common.options.limit(SOL_TCP, libc::TCP_NOTSENT_LOWAT) {
            Some(max) if self.outgoing.unsent_bytes() >= max as usize => 0,
            Some(_) => free.min(SEGMENT_BYTES_MAX as usize),
            None => free,
        }
    }

    pub(super) fn uncork(&mut self, io: &mut Io) {
        if std::mem::take(&mut self.outgoing.corked) > 0 {
            self.flush(io);
        }
    }

    pub(super) fn receive(&mut self, io: &mut Io, max: usize, peek: bool) -> Result<Received> {
        if !self.incoming.bytes.is_empty() {
            let mut received = Received::from_stream(&mut self.incoming.bytes, max, peek);
            received.ancillary.arrived_ns = Some(self.totals.received.data_ns);
            if io.common.options.is_on(SOL_TCP, libc::TCP_INQ) {
                // The end of the stream counts as a byte, so that the program reads on.
                let left = self.incoming.bytes.len().max(io.common.read_shut.into()) as u32;
                let (kind, data) = (libc::TCP_CM_INQ, left.to_le_bytes().into());
                received.ancillary.controls.push(ancillary::Control { level: SOL_TCP, kind, data });
            }
            self.announce_window(io);
            return Ok(received);
        }
        if !self.incoming.finished {
            io.common.take_error()?;
        }
        if io.common.read_shut { Ok(Received::default()) } else { Err(Error::WouldBlock) }
    }

    /// Tells the peer of new room, when it may be short of it and the gain is worth a packet.
    fn announce_window(&mut self, io: &mut Io) {
        let known = self.incoming.window_end.saturating_sub(self.incoming.next);
        let worthwhile = (2 * known).max(known + MSS as u64);
        if self.is_open() && !self.incoming.finished && self.window(io.common) >= worthwhile {
            self.acknowledge(io);
        }
    }

    pub(super) fn shutdown(&mut self, io: &mut Io, read: bool, write: bool) -> Result<()> {
        if !self.is_open() {
            return fail(ENOTCONN);
        }
        self.connecting = false;
        if read {
            self.hand_over_all();
        }
        io.common.shut(read, write);
        if write && self.outgoing.fin.is_none() {
            self.outgoing.fin = Some(self.outgoing.queued_end());
            self.outgoing.corked = 0;
            self.closed_first = !self.incoming.finished;
            self.flush(io);
        }
        self.wake_all(io);
        Ok(())
    }

    /// Sends the end of the stream, and says whether the peer has yet to acknowledge it.
    pub(super) fn linger(&mut self, io: &mut Io) -> bool {
        if self.outgoing.fin.is_none() || !io.common.read_shut {
            self.hand_over_all();
            // With bytes unread, closing resets the connection instead.
            if !self.incoming.bytes.is_empty() || self.shutdown(io, true, true).is_err() {
                return false;
            }
        }
        self.is_open() && !self.fin_acked() && self.incoming.bytes.is_empty()
    }

    pub(super) fn close(&mut self, io: &mut Io) {
        io.common.held = false;
        self.orphan = true;
        self.hand_over_all();
        let options = &io.common.options;
        let discards = !self.incoming.bytes.is_empty() || (options.linger && options.linger_s == 0);
        if self.in_handshake() || (self.is_open() && discards) {
            self.abort(io, None);
        } else if self.shutdown(io, true, true).is_ok() {
            self.await_peer_fin(io);
        }
    }

    /// Ends the connection and tells the peer.
    pub(super) fn abort(&mut self, io: &mut Io, error: Option<i32>) {
        if self.is_open() {
            self.emit(io, Control::Reset, self.outgoing.highest, Vec::new());
        }
        self.end(io, State::Closed, error);
    }

    /// Ends the connection in silence. What was received can still be read.
    pub(super) fn end(&mut self, io: &mut Io, state: State, error: Option<i32>) {
        let news = self.state != State::TimeWait;
        let counters = &mut io.wire.counters[io.common.host.0];
        match self.linux_state() {
            SocketState::SynSent | SocketState::SynReceived => counters.failed_opens += 1,
            SocketState::Established | SocketState::CloseWait => counters.reset_connections += 1,
            _ => {}
        }
        self.state = state;
        self.hand_over_all();
        (self.outgoing.bytes, self.outgoing.corked) = (VecDeque::new(), 0);
        self.incoming.early = Reassembly::default();
        self.timers.stop(state == State::TimeWait, io.wire.now_ns);
        io.common.error = error.or(io.common.error);
        io.common.shut(true, true);
        if news {
            self.wake_all(io);
        }
    }

    pub(super) fn wake_all(&self, io: &mut Io) {
        io.wire.wake(io.common.id, self.readiness(io.common) | io.common.readiness());
    }
}
