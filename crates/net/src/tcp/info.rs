//! What a connection tells of itself: `TCP_INFO`, and its line in a listing.

use bytemuck::{Pod, Zeroable};
use libc::{SOL_TCP, TCP_MAXSEG};

use super::connection::{Connection, State};
use super::{MSS, OPTION_BYTES, Segment};
use crate::listing::SocketState;
use crate::network::Network;
use crate::socket::{Common, Role, Socket, SocketId};
use crate::wire::{MILLISECOND_NS, SECOND_NS};

/// The segment size that holds until a peer has named its own.
const MSS_DEFAULT: u32 = 536;
/// Timestamps, selective acknowledgements and window scaling.
const OPTIONS: u8 = 7;
/// The shift that Linux picks for its default buffers, for each direction.
const WINDOW_SCALES: u8 = 0x77;
const INITIAL_SEGMENTS: u32 = 10;
const NO_THRESHOLD: u32 = i32::MAX as u32;
const STATE_RECOVERY: u8 = 3;
const STATE_LOSS: u8 = 4;

/// Linux 6.1's `tcp_info`. Times are in microseconds, but those since an event in milliseconds.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Info {
    state: u8,
    ca_state: u8,
    retransmits: u8,
    probes: u8,
    backoff: u8,
    options: u8,
    wscale: u8,
    flags: u8,
    rto: u32,
    ato: u32,
    pub snd_mss: u32,
    rcv_mss: u32,
    unacked: u32,
    sacked: u32,
    lost: u32,
    retrans: u32,
    fackets: u32,
    last_data_sent: u32,
    last_ack_sent: u32,
    last_data_recv: u32,
    last_ack_recv: u32,
    pmtu: u32,
    rcv_ssthresh: u32,
    rtt: u32,
    rttvar: u32,
    snd_ssthresh: u32,
    snd_cwnd: u32,
    advmss: u32,
    reordering: u32,
    rcv_rtt: u32,
    rcv_space: u32,
    total_retrans: u32,
    pacing_rate: u64,
    max_pacing_rate: u64,
    bytes_acked: u64,
    bytes_received: u64,
    segs_out: u32,
    segs_in: u32,
    notsent_bytes: u32,
    min_rtt: u32,
    data_segs_in: u32,
    data_segs_out: u32,
    delivery_rate: u64,
    busy_time: u64,
    rwnd_limited: u64,
    sndbuf_limited: u64,
    delivered: u32,
    delivered_ce: u32,
    bytes_sent: u64,
    bytes_retrans: u64,
    dsack_dups: u32,
    reord_seen: u32,
    rcv_ooopack: u32,
    snd_wnd: u32,
}

/// What has gone one way. A large segment counts as the frames that it stands for.
#[derive(Default)]
pub(super) struct Tally {
    /// The sequence number from which bytes are counted.
    pub start: u64,
    segments: u64,
    data_segments: u64,
    bytes: u64,
    /// When data last went, or else when the connection began.
    pub data_ns: u64,
}

impl Tally {
    pub fn add(&mut self, now_ns: u64, segment: &Segment) {
        self.segments += segment.frame_count();
        if !segment.bytes.is_empty() {
            self.data_segments += segment.frame_count();
            self.bytes += segment.bytes.len() as u64;
            self.data_ns = now_ns;
        }
    }
}

#[derive(Default)]
pub(super) struct Totals {
    pub sent: Tally,
    pub resent: Tally,
    pub received: Tally,
    pub out_of_order: u64,
}

impl Network {
    /// The end of a line in /proc/net/tcp: two timeouts in ticks, a mode that we lack, the
    /// congestion window, and the end of slow start or -1.
    pub fn tcp_figures(&self, now_ns: u64, id: SocketId) -> [i64; 5] {
        let Info { rto, ato, snd_cwnd, snd_ssthresh, .. } = self.tcp_info(now_ns, id);
        let threshold = if snd_ssthresh == NO_THRESHOLD { -1 } else { snd_ssthresh.into() };
        [(rto / 10_000).into(), (ato / 10_000).into(), 0, snd_cwnd.into(), threshold]
    }

    pub(crate) fn tcp_info(&self, now_ns: u64, id: SocketId) -> Info {
        let Socket { common, role } = &self.sockets[id];
        let unconnected = Info {
            state: SocketState::Closed as u8,
            snd_mss: common.options.limit(SOL_TCP, TCP_MAXSEG).unwrap_or(MSS_DEFAULT),
            snd_cwnd: INITIAL_SEGMENTS,
            reordering: 3,
            pacing_rate: u64::MAX,
            max_pacing_rate: common.options.pacing_bytes_per_second,
            ..Info::default()
        };
        match role {
            // These two fields are how a listener shows its queue and its backlog.
            Role::Listener(listener) => Info {
                state: SocketState::Listening as u8,
                unacked: listener.ready.len() as u32,
                sacked: listener.backlog as u32,
                ..unconnected
            },
            Role::Connection(connection) => {
                let info = connection.with_timing(now_ns, common, unconnected);
                connection.with_totals(connection.with_windows(common, info))
            }
            _ => unconnected,
        }
    }
}

fn frames(bytes: u64) -> u32 {
    bytes.div_ceil(MSS as u64) as u32
}

impl Connection {
    pub fn linux_state(&self) -> SocketState {
        match (self.state, self.outgoing.fin.is_some(), self.incoming.finished) {
            (State::SynSent, ..) => SocketState::SynSent,
            (State::SynReceived, ..) => SocketState::SynReceived,
            (State::TimeWait, ..) => SocketState::TimeWait,
            (State::Closed, ..) => SocketState::Closed,
            (State::Open, false, false) => SocketState::Established,
            (State::Open, false, true) => SocketState::CloseWait,
            (State::Open, true, false) if self.fin_acked() => SocketState::FinWait2,
            (State::Open, true, false) => SocketState::FinWait1,
            (State::Open, true, true) if self.closed_first => SocketState::Closing,
            (State::Open, true, true) => SocketState::LastAck,
        }
    }

    fn with_timing(&self, now_ns: u64, common: &Common, info: Info) -> Info {
        let (timers, waiting) = (&self.timers, self.waiting(&common.options));
        let since = |then_ns| (now_ns.saturating_sub(then_ns) / MILLISECOND_NS) as u32;
        // Over loopback no time passes, and Linux keeps 0 to mean that it has no sample.
        let microseconds = |ns: u64| (ns / 1000).clamp(1, u32::MAX.into()) as u32;
        let round_trip = timers.round_trip_ns;
        Info {
            // Linux hands TIME_WAIT to a socket of its own, and calls the program's closed.
            state: match self.linux_state() {
                SocketState::TimeWait => SocketState::Closed as u8,
                state => state as u8,
            },
            retransmits: waiting.retransmits as u8,
            probes: waiting.probes as u8,
            backoff: timers.backoff as u8,
            rto: microseconds(timers.timeout_ns()),
            ato: if self.totals.received.bytes > 0 { 40_000 } else { 0 },
            last_data_sent: since(self.totals.sent.data_ns),
            last_data_recv: since(self.totals.received.data_ns),
            last_ack_recv: since(timers.heard_ns.max(self.totals.received.data_ns)),
            rtt: round_trip.map_or(0, |(mean_ns, _)| microseconds(mean_ns)),
            rttvar: round_trip.map_or(0, |(_, variation_ns)| microseconds(variation_ns)),
            min_rtt: timers.round_trip_ns_min.map_or(u32::MAX, microseconds),
            ..info
        }
    }

    fn with_windows(&self, common: &Common, info: Info) -> Info {
        let (outgoing, flight) = (&self.outgoing, self.outgoing.flight());
        let has_ended = matches!(self.state, State::TimeWait | State::Closed);
        let unacked = if has_ended { 0 } else { frames(flight.end - flight.start) };
        let [sacked, lost, retrans] = outgoing.recovery.scoreboard(&flight).map(frames);
        let congestion = outgoing.recovery.congestion().map(|sizes| sizes.map(frames));
        let [snd_cwnd, snd_ssthresh] =
            congestion.unwrap_or([unacked.max(INITIAL_SEGMENTS), NO_THRESHOLD]);
        let window_bytes = u64::from(snd_cwnd) * u64::from(self.mss);
        let rate = (window_bytes * (SECOND_NS / 1000)).checked_div(info.rtt.into());
        Info {
            ca_state: match outgoing.recovery.is_under_way() {
                true if self.timers.backoff > 0 => STATE_LOSS,
                true => STATE_RECOVERY,
                false => 0,
            },
            options: if self.in_handshake() { 0 } else { OPTIONS },
            wscale: if self.in_handshake() { 0 } else { WINDOW_SCALES },
            snd_mss: self.mss,
            rcv_mss: self.mss,
            advmss: self.mss,
            pmtu: self.path_mtu(),
            unacked,
            sacked,
            lost,
            retrans,
            snd_cwnd,
            snd_ssthresh,
            rcv_ssthresh: self.window(common) as u32,
            rcv_space: common.receive_capacity() as u32,
            pacing_rate: rate.unwrap_or(u64::MAX).min(info.max_pacing_rate),
            notsent_bytes: outgoing.unsent_bytes() as u32,
            snd_wnd: outgoing.window_end.saturating_sub(outgoing.acked) as u32,
            ..info
        }
    }

    fn with_totals(&self, info: Info) -> Info {
        let Totals { sent, resent, received, out_of_order } = &self.totals;
        let first_sent = sent.data_segments - resent.data_segments;
        Info {
            total_retrans: resent.segments as u32,
            bytes_acked: self.outgoing.acked.saturating_sub(sent.start),
            bytes_received: self.incoming.next - received.start,
            segs_out: sent.segments as u32,
            segs_in: received.segments as u32,
            data_segs_in: received.data_segments as u32,
            data_segs_out: sent.data_segments as u32,
            // The SYN counts as one.
            delivered: (first_sent as u32).wrapping_add(1).saturating_sub(info.unacked),
            bytes_sent: sent.bytes,
            bytes_retrans: resent.bytes,
            rcv_ooopack: *out_of_order as u32,
            ..info
        }
    }

    fn path_mtu(&self) -> u32 {
        if self.is_local() { u16::MAX.into() } else { 1500 }
    }

    /// The most data that this end takes in one frame.
    pub(super) fn own_mss(&self, common: &Common) -> u32 {
        let fitting = self.path_mtu() - if self.flow.remote.is_ipv4() { 40 } else { 60 };
        common.options.limit(SOL_TCP, TCP_MAXSEG).unwrap_or(fitting).min(fitting) - OPTION_BYTES
    }
}
