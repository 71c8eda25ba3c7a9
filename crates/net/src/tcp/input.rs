//! What a connection does with a segment.

use libc::{ECONNREFUSED, ECONNRESET, EPIPE};

use super::connection::{Connection, Incoming, Io, State};
use super::{Control, MSS, Segment};
use crate::poll::{READABLE, WRITABLE};
use crate::wire::Payload;

/// A sequence number further off than this belongs to another connection between the same ports.
const SEQUENCE_DISTANCE_MAX: u64 = 1 << 31;

impl Incoming {
    /// Adds what is new in a segment that has no hole before it.
    fn append(&mut self, segment: &Segment) {
        if segment.end() > self.next {
            self.bytes.extend(&segment.bytes[(self.next - segment.sequence) as usize..]);
            self.next = segment.end();
            self.finished = segment.control == Control::Fin;
        }
    }
}

impl Connection {
    pub(super) fn arrive(&mut self, io: &mut Io, segment: &Segment) {
        self.totals.received.add(io.wire.now_ns, segment);
        if self.state == State::SynSent {
            return self.arrive_first(io, segment);
        }
        let ours = segment.sequence.abs_diff(self.incoming.next) < SEQUENCE_DISTANCE_MAX;
        if segment.control == Control::Reset {
            if ours && segment.sequence >= self.incoming.next {
                self.reset_by_peer(io);
            }
            return;
        }
        if self.state == State::SynReceived {
            if segment.opens() {
                return self.send_syn(io);
            }
            if segment.ack != Some(self.outgoing.highest) {
                return self.refuse(io, segment);
            }
            // Under `TCP_DEFER_ACCEPT`, only data or the end of the wait completes the handshake.
            let defers =
                self.listener.is_some() && self.timers.backoff < io.common.options.defer_timeouts;
            if defers && segment.end() == segment.sequence {
                let sample_ns = segment.echo_ns.map(|it| io.wire.now_ns.saturating_sub(it));
                self.timers.deferred_sample_ns = self.timers.deferred_sample_ns.or(sample_ns);
                return;
            }
            self.establish(io, segment);
        }
        match segment.ack.filter(|&ack| ours && ack <= self.outgoing.highest) {
            Some(ack) if self.is_open() => self.arrive_open(io, segment, ack),
            // A bare acknowledgement gets no answer, or two confused ends would never stop.
            _ if segment.control == Control::None && segment.bytes.is_empty() => {}
            _ => self.acknowledge(io),
        }
    }

    /// Takes the peer's SYN, and answers with ours.
    pub(super) fn answer_syn(&mut self, io: &mut Io, syn: &Segment) {
        self.totals.received.add(io.wire.now_ns, syn);
        self.note_syn(syn);
        self.state = State::SynReceived;
        self.send_syn(io);
    }

    fn note_syn(&mut self, syn: &Segment) {
        self.incoming.next = syn.end();
        self.totals.received.start = syn.end();
        self.mss = self.mss.min(syn.mss);
        self.incoming.echo_ns = Some(syn.sent_ns);
    }

    fn arrive_first(&mut self, io: &mut Io, segment: &Segment) {
        match (segment.control, segment.ack) {
            (_, Some(ack)) if ack != self.outgoing.highest => self.refuse(io, segment),
            (Control::Reset, Some(_)) => self.reset_by_peer(io),
            (Control::Syn, None) => self.answer_syn(io, segment),
            (Control::Syn, Some(_)) => {
                self.note_syn(segment);
                self.establish(io, segment);
                self.acknowledge(io);
            }
            _ => {}
        }
    }

    fn establish(&mut self, io: &mut Io, segment: &Segment) {
        self.state = State::Open;
        self.outgoing.acked = self.outgoing.highest;
        self.outgoing.window_end = self.outgoing.acked + segment.window;
        self.outgoing.starved = false;
        let deferred_ns =
            self.timers.deferred_sample_ns.map(|it| io.wire.now_ns.saturating_sub(it));
        self.timers.progress(io.wire.now_ns, deferred_ns.or(segment.echo_ns));
        self.timers.hear(io.wire.now_ns);
        self.wake_all(io);
    }

    fn refuse(&self, io: &mut Io, segment: &Segment) {
        if let Some(reset) = segment.refusal() {
            io.wire.transmit(io.common.host, self.flow, Payload::Tcp(reset));
        }
    }

    pub(super) fn reset_by_peer(&mut self, io: &mut Io) {
        let error = match self.state {
            State::TimeWait => None,
            State::SynSent => Some(ECONNREFUSED),
            _ if self.incoming.finished && self.outgoing.fin.is_none() => Some(EPIPE),
            _ => Some(ECONNRESET),
        };
        self.end(io, State::Closed, error);
    }

    fn arrive_open(&mut self, io: &mut Io, segment: &Segment, ack: u64) {
        self.timers.hear(io.wire.now_ns);
        self.take_ack(io, segment, ack);
        let data_end = segment.sequence + segment.bytes.len() as u64;
        let unwanted = io.common.read_shut && self.outgoing.fin.is_some();
        if unwanted && !segment.bytes.is_empty() && data_end > self.incoming.next {
            return self.abort(io, Some(ECONNRESET));
        }
        let urgent = self.take_data(io, segment);
        if urgent {
            self.acknowledge(io);
        }
        self.flush(io);
        if self.fin_acked() && self.incoming.finished {
            let state = if self.closed_first { State::TimeWait } else { State::Closed };
            self.end(io, state, None);
        } else {
            self.await_peer_fin(io);
        }
    }

    fn take_ack(&mut self, io: &mut Io, segment: &Segment, ack: u64) {
        let outgoing = &mut self.outgoing;
        if ack < outgoing.acked {
            return;
        }
        let window_end = ack + segment.window;
        let reopened = window_end > outgoing.window_end && outgoing.acked == outgoing.highest;
        outgoing.window_end = outgoing.window_end.max(window_end);
        let gained = ack - outgoing.acked;
        let was_delivered = outgoing.fin.is_none_or(|fin| outgoing.acked > fin);
        if gained > 0 || reopened {
            outgoing.bytes.drain(..(gained as usize).min(outgoing.bytes.len()));
            outgoing.acked = ack;
            self.timers.progress(io.wire.now_ns, segment.echo_ns);
        }
        let flight = outgoing.flight();
        outgoing.recovery.note_ack(io.wire.now_ns, &flight, gained, segment);
        self.report_room(io);
        // A close that lingers waits for this.
        if io.common.options.linger && !was_delivered && self.fin_acked() {
            self.wake_all(io);
        }
    }

    pub(super) fn report_room(&mut self, io: &mut Io) {
        if self.outgoing.starved && self.is_open() && self.has_room(io.common) {
            self.outgoing.starved = false;
            io.wire.wake(io.common.id, WRITABLE);
        }
    }

    /// Queues what is new. Says whether the acknowledgement must go at once.
    fn take_data(&mut self, io: &mut Io, segment: &Segment) -> bool {
        let incoming = &mut self.incoming;
        if segment.end() == segment.sequence {
            return segment.control == Control::Probe;
        }
        if segment.sequence > incoming.next {
            self.totals.out_of_order += segment.frame_count();
            incoming.early.keep(segment);
            return true;
        }
        if segment.end() <= incoming.next {
            return true;
        }
        let irregular = segment.resent || !incoming.early.runs.is_empty();
        let known = incoming.bytes.len();
        incoming.echo_ns.get_or_insert(segment.sent_ns);
        incoming.append(segment);
        while let Some(early) = incoming.early.take(incoming.next) {
            incoming.append(&early);
        }
        if self.withhold(io, known) {
            return true;
        }
        if self.incoming.finished {
            io.common.read_shut = true;
            self.wake_all(io);
            return true;
        }
        io.wire.wake(io.common.id, READABLE);
        self.timers.delay_ack(io.wire.now_ns);
        // Over loopback an acknowledgement costs no event, and a timer would.
        self.is_local() || irregular || self.incoming.next - self.incoming.acked > MSS as u64
    }
}
