//! What travels, and how many Ethernet frames it stands for.

use crate::datagram::Header;
use crate::host::Flow;
use crate::tcp::{MSS, Segment};

/// The most that a datagram holds before IP fragments it.
const UDP_FRAME_BYTES: usize = 1472;
/// Ethernet, IP and TCP with timestamps; Ethernet, IP and UDP.
const TCP_HEADER_BYTES: usize = 66;
const UDP_HEADER_BYTES: usize = 42;

#[derive(Clone)]
pub(crate) struct Packet {
    /// As the receiver sees it.
    pub flow: Flow,
    pub payload: Payload,
}

#[derive(Clone)]
pub(crate) enum Payload {
    Tcp(Segment),
    Udp(Header, Vec<u8>),
    Icmp(Header, Vec<u8>),
    /// An ICMP error about an earlier packet.
    Unreachable {
        errno: i32,
        original: Box<Payload>,
    },
}

impl Packet {
    pub(super) fn data(&self) -> &[u8] {
        match &self.payload {
            Payload::Tcp(segment) => &segment.bytes,
            Payload::Udp(_, bytes) | Payload::Icmp(_, bytes) => bytes,
            Payload::Unreachable { .. } => &[],
        }
    }

    /// The data of each frame.
    pub(super) fn frames_mut(&mut self) -> impl Iterator<Item = &mut [u8]> {
        match &mut self.payload {
            Payload::Tcp(segment) => segment.bytes.chunks_mut(MSS),
            Payload::Udp(_, bytes) | Payload::Icmp(_, bytes) => bytes.chunks_mut(UDP_FRAME_BYTES),
            Payload::Unreachable { .. } => [].chunks_mut(1),
        }
    }

    pub(super) fn is_tcp(&self) -> bool {
        matches!(self.payload, Payload::Tcp(_))
    }

    /// From 1 to 46, so a `u64` has a bit for each.
    pub fn frame_count(&self) -> usize {
        self.data().len().div_ceil(if self.is_tcp() { MSS } else { UDP_FRAME_BYTES }).max(1)
    }

    pub fn wire_bytes(&self) -> u64 {
        let header = if self.is_tcp() { TCP_HEADER_BYTES } else { UDP_HEADER_BYTES };
        (self.data().len() + self.frame_count() * header) as u64
    }

    /// What is left without the frames whose bits are set: each unbroken run of a TCP segment, and
    /// nothing of a datagram.
    pub(super) fn survivors(&self, lost_frames: u64) -> Vec<Self> {
        let Payload::Tcp(segment) = &self.payload else { return Vec::new() };
        let count = self.frame_count();
        let gaps = (0..count).filter(|frame| lost_frames >> frame & 1 == 1).chain([count]);
        let (mut runs, mut first) = (Vec::new(), 0);
        for gap in gaps {
            if first < gap {
                let part = segment.part(first * MSS..segment.bytes.len().min(gap * MSS));
                runs.push(Self { flow: self.flow, payload: Payload::Tcp(part) });
            }
            first = gap + 1;
        }
        runs
    }
}
