//! Turning queued bytes into segments.

use super::connection::{Connection, Io, State};
use super::{Control, Segment};
use crate::inbox::copy_range;
use crate::socket::Common;
use crate::wire::Payload;

/// As large as segmentation offload makes them.
const SEGMENT_BYTES_MAX: u64 = 64 << 10;

impl Connection {
    /// Sends all that the peer has room for. After a timeout, nothing goes until an answer comes.
    pub(super) fn flush(&mut self, io: &mut Io) {
        while self.timers.backoff == 0 && self.send_next(io) {}
        let outgoing = &self.outgoing;
        if outgoing.highest > outgoing.acked || !outgoing.bytes.is_empty() {
            self.timers.expect_answer(io.wire.now_ns);
        }
    }

    /// Sends one segment from `next`, if there is anything that may go.
    pub(super) fn send_next(&mut self, io: &mut Io) -> bool {
        let outgoing = &mut self.outgoing;
        let start = outgoing.next;
        let queued_end = outgoing.acked + outgoing.bytes.len() as u64;
        let end = queued_end.min(outgoing.window_end).min(start + SEGMENT_BYTES_MAX).max(start);
        let fin = outgoing.fin == Some(end);
        if end == start && !fin {
            return false;
        }
        let offsets = (start - outgoing.acked) as usize..(end - outgoing.acked) as usize;
        let bytes = copy_range(&outgoing.bytes, offsets);
        outgoing.next = end + u64::from(fin);
        outgoing.highest = outgoing.highest.max(outgoing.next);
        self.emit(io, if fin { Control::Fin } else { Control::None }, start, bytes);
        true
    }

    pub(super) fn send_syn(&mut self, io: &mut Io) {
        self.emit(io, Control::Syn, self.outgoing.acked, Vec::new());
        self.timers.expect_answer(io.wire.now_ns);
    }

    pub(super) fn acknowledge(&mut self, io: &mut Io) {
        self.emit(io, Control::None, self.outgoing.highest, Vec::new());
    }

    /// The room to offer. An offer once made is never taken back.
    pub(super) fn window(&self, common: &Common) -> u64 {
        let free = common.receive_capacity().saturating_sub(self.incoming.bytes.len()) as u64;
        free.max(self.incoming.window_end.saturating_sub(self.incoming.next))
    }

    /// Every segment also acknowledges all that has arrived.
    pub(super) fn emit(&mut self, io: &mut Io, control: Control, sequence: u64, bytes: Vec<u8>) {
        let window = self.window(io.common);
        let incoming = &mut self.incoming;
        let segment = Segment {
            control,
            sequence,
            ack: (self.state != State::SynSent).then_some(incoming.next),
            window,
            hole: std::mem::take(&mut incoming.hole),
            sent_ns: io.wire.now_ns,
            echo_ns: incoming.echo_ns.take(),
            bytes,
        };
        incoming.acked = incoming.next;
        incoming.window_end = incoming.next + window;
        self.timers.ack_ns = None;
        io.wire.transmit(io.common.host, self.flow, Payload::Tcp(segment));
    }
}
