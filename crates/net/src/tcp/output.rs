//! Turning queued bytes into segments.

use std::ops::Range;

use super::connection::{Connection, Io, State};
use super::{Control, MSS, Segment};
use crate::inbox::copy_range;
use crate::socket::Common;
use crate::wire::{Bottleneck, Payload, SECOND_NS};

/// As large as segmentation offload makes them.
pub(super) const SEGMENT_BYTES_MAX: u64 = 64 << 10;
/// Under a bandwidth limit a segment takes about 10 ms, so that other connections get their turn.
const LIMITED_SEGMENTS_PER_SECOND: u64 = 100;

impl Connection {
    /// Sends all that there is room for. After a timeout, nothing goes until an answer comes.
    pub(super) fn flush(&mut self, io: &mut Io) {
        self.timers.resume_ns = None;
        while self.timers.backoff == 0
            && let Some(range) = self.next_range(io)
        {
            // Like Linux's small queues, this keeps a sender from flooding a slow link.
            let drained_ns = self.drained_ns(io);
            if drained_ns > io.wire.now_ns {
                self.timers.resume_ns = Some(drained_ns);
                break;
            }
            self.send_range(io, range);
        }
        self.timers.watch_cork(io.wire.now_ns, self.outgoing.corked > 0);
        self.report_room(io);
        let outgoing = &self.outgoing;
        if outgoing.highest > outgoing.acked || outgoing.bytes.len() > outgoing.corked {
            let drained_ns = self.drained_ns(io);
            self.timers.expect_answer(drained_ns);
            // The acknowledgement of a single packet may be delayed, so only more is probed for.
            let several = outgoing.highest - outgoing.acked > MSS as u64;
            self.timers.watch_tail(drained_ns, several && !outgoing.recovery.is_under_way());
        }
    }

    /// The sequence numbers of the next segment that may go: lost ones first, then new ones.
    pub(super) fn next_range(&self, io: &Io) -> Option<Range<u64>> {
        let outgoing = &self.outgoing;
        let flight = outgoing.flight();
        let data_end = (outgoing.queued_end() - outgoing.corked as u64).min(outgoing.window_end);
        let fresh = flight.end..data_end + u64::from(outgoing.fin == Some(data_end));
        let Range { start, end } = outgoing.recovery.next_lost(&flight).unwrap_or(fresh);
        if end <= start {
            return None;
        }
        let bytes_max = self.bottleneck(io).map_or(SEGMENT_BYTES_MAX, |limit| {
            let bytes = limit.bytes_per_second / LIMITED_SEGMENTS_PER_SECOND;
            bytes.clamp(MSS as u64, SEGMENT_BYTES_MAX)
        });
        let count = bytes_max.min(outgoing.recovery.allowance(&flight, start));
        (count > 0).then(|| start..end.min(start + count))
    }

    /// Sends what [`Self::next_range`] gave.
    pub(super) fn send_range(&mut self, io: &mut Io, range: Range<u64>) {
        let flight = self.outgoing.flight();
        if range.start < flight.end {
            self.outgoing.recovery.note_resent(&flight, &range);
        }
        let rate = io.common.options.pacing_bytes_per_second;
        if rate != u64::MAX {
            let takes_ns = (range.end - range.start) * SECOND_NS / rate.max(1);
            self.timers.paced_ns = self.timers.paced_ns.max(io.wire.now_ns) + takes_ns;
        }
        self.emit_range(io, range);
    }

    /// Sends the last packet again. Its acknowledgement shows what else is missing.
    pub(super) fn probe_tail(&mut self, io: &mut Io) {
        let Range { start, end } = self.outgoing.flight();
        self.emit_range(io, start.max(end - MSS as u64)..end);
    }

    fn emit_range(&mut self, io: &mut Io, Range { start, end }: Range<u64>) {
        let outgoing = &self.outgoing;
        let data_end = end.min(outgoing.queued_end());
        let offsets = (start - outgoing.acked) as usize..(data_end - outgoing.acked) as usize;
        let bytes = copy_range(&outgoing.bytes, offsets);
        self.emit(io, if end > data_end { Control::Fin } else { Control::None }, start, bytes);
        self.outgoing.highest = self.outgoing.highest.max(end);
    }

    /// The link's bandwidth limit, and the one that `SO_MAX_PACING_RATE` sets.
    fn bottleneck(&self, io: &Io) -> Option<Bottleneck> {
        let of_link = io.wire.bottleneck(io.common.host, self.flow);
        let rate = io.common.options.pacing_bytes_per_second;
        if rate == u64::MAX {
            return of_link;
        }
        Some(Bottleneck {
            bytes_per_second: of_link.map_or(rate, |it| it.bytes_per_second.min(rate)),
            drained_ns: of_link.map_or(0, |it| it.drained_ns).max(self.timers.paced_ns),
        })
    }

    /// When all that we sent has left the host. Timeouts count from then.
    pub(super) fn drained_ns(&self, io: &Io) -> u64 {
        self.bottleneck(io).map_or(0, |limit| limit.drained_ns).max(io.wire.now_ns)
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
        let queued = self.incoming.bytes.len() + self.incoming.backlog.bytes;
        let free = common.receive_capacity().saturating_sub(queued) as u64;
        let clamp = common.options.limit(libc::SOL_TCP, libc::TCP_WINDOW_CLAMP);
        let free = clamp.map_or(free, |clamp| free.min(clamp.into()));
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
            mss: self.mss,
            hops: io.common.options.for_ip(
                self.flow.remote.is_ipv4(),
                libc::IP_TTL,
                libc::IPV6_UNICAST_HOPS,
            ) as u8,
            sacked: incoming.early.runs.clone(),
            resent: sequence < self.outgoing.highest,
            sent_ns: io.wire.now_ns,
            echo_ns: incoming.echo_ns.take(),
            bytes,
        };
        incoming.acked = incoming.next;
        incoming.window_end = incoming.next + window;
        self.timers.ack_ns = None;
        self.totals.sent.add(io.wire.now_ns, &segment);
        let is_repeat = match control {
            Control::Syn => self.timers.backoff > 0,
            _ => segment.resent && segment.end() > sequence,
        };
        if is_repeat {
            self.totals.resent.add(io.wire.now_ns, &segment);
            io.wire.counters[io.common.host.0].segments_resent += segment.frame_count();
        }
        io.wire.transmit(io.common.host, self.flow, Payload::Tcp(segment));
    }
}
