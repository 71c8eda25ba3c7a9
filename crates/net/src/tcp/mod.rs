//! TCP. A [`Connection`] is a state machine that knows only its own socket; `calls` and `listen`
//! tie it to ports, listeners and the socket table.

mod backlog;
mod calls;
mod connection;
mod info;
mod input;
mod listen;
mod output;
mod reassembly;
mod recovery;
mod timers;

use std::ops::Range;

pub(crate) use connection::Connection;
pub(crate) use listen::Listener;
pub(crate) use timers::handshake_seconds;

use crate::settings::HOPS;

/// What Ethernet would carry in a packet. It sets thresholds; segments here are larger.
pub(crate) const MSS: usize = 1448;
/// What the timestamps take of each frame.
const OPTION_BYTES: u32 = 12;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Control {
    #[default]
    None,
    Syn,
    Fin,
    Reset,
    /// A keep-alive or window probe, which only asks for an acknowledgement.
    Probe,
}

/// Sequence numbers have 64 bits and never wrap.
#[derive(Clone, Default)]
pub(crate) struct Segment {
    pub control: Control,
    pub sequence: u64,
    /// Absent only from an opening SYN and from some resets.
    pub ack: Option<u64>,
    /// How many bytes past `ack` the sender has room for.
    pub window: u64,
    /// The most data that the sender takes in one frame.
    mss: u32,
    hops: u8,
    /// All that the sender holds beyond a hole.
    sacked: Vec<Range<u64>>,
    /// Sent before. It is acknowledged at once, as Linux does after a hole or a silence.
    resent: bool,
    sent_ns: u64,
    /// The `sent_ns` of the oldest segment that this one is the first to acknowledge.
    echo_ns: Option<u64>,
    pub bytes: Vec<u8>,
}

impl Segment {
    fn end(&self) -> u64 {
        let flag = matches!(self.control, Control::Syn | Control::Fin);
        self.sequence + self.bytes.len() as u64 + u64::from(flag)
    }

    fn frame_count(&self) -> u64 {
        self.bytes.len().div_ceil(MSS).max(1) as u64
    }

    pub fn is_reset(&self) -> bool {
        self.control == Control::Reset
    }

    fn opens(&self) -> bool {
        self.control == Control::Syn && self.ack.is_none()
    }

    /// The segment with only some of its bytes. A FIN stays with the last.
    pub fn part(&self, range: Range<usize>) -> Self {
        Self {
            control: if range.end == self.bytes.len() { self.control } else { Control::None },
            sequence: self.sequence + range.start as u64,
            bytes: self.bytes[range].to_vec(),
            sacked: self.sacked.clone(),
            ..*self
        }
    }

    /// What a firewall forges: a reset with the numbers that the receiver expects.
    pub fn turn_into_reset(&mut self) {
        self.control = Control::Reset;
        self.bytes = Vec::new();
    }

    /// The answer to a segment that belongs to no connection.
    pub fn refusal(&self) -> Option<Self> {
        (self.control != Control::Reset).then(|| Self {
            control: Control::Reset,
            sequence: self.ack.unwrap_or(0),
            ack: self.ack.is_none().then(|| self.end()),
            hops: HOPS,
            ..Self::default()
        })
    }
}
