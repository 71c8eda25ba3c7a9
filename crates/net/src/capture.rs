//! Packets as they arrive, with the IP headers that a real network would have given them.

use std::net::IpAddr;

use etherparse::{IpNumber, Ipv4Header, Ipv6Header, PacketBuilder};

use crate::datagram::Header;
use crate::host::{Flow, HostId};
use crate::settings::HOPS;
use crate::tcp::{Control, Segment};
use crate::wire::{Packet, Payload};

/// A segment of ours may not fit in an IP packet.
const SEGMENT_BYTES_MAX: usize = 60_000;
const WINDOW_SHIFT: u8 = 10;

/// It is given the time, the host that receives, and an IP packet.
pub type Tap = Box<dyn FnMut(u64, HostId, &[u8])>;

pub(crate) fn encode(Packet { flow, payload }: &Packet) -> Vec<Vec<u8>> {
    match payload {
        Payload::Tcp(segment) if segment.bytes.is_empty() => vec![tcp(*flow, segment)],
        Payload::Tcp(segment) => {
            let (len, step) = (segment.bytes.len(), SEGMENT_BYTES_MAX);
            let parts =
                (0..len).step_by(step).map(|start| segment.part(start..len.min(start + step)));
            parts.map(|part| tcp(*flow, &part)).collect()
        }
        Payload::Udp(_, data) => {
            let (builder, mut bytes) =
                (ip(*flow).udp(flow.remote.port(), flow.local.port()), Vec::new());
            builder.write(&mut bytes, data).expect("a datagram fits in a packet");
            vec![bytes]
        }
        Payload::Icmp(header, message) => vec![icmp(*flow, *header, message)],
        Payload::Unreachable { .. } => Vec::new(),
    }
}

/// The message is taken as it is, since a raw socket may have sent anything.
pub(crate) fn icmp(Flow { local, remote }: Flow, header: Header, message: &[u8]) -> Vec<u8> {
    let len = message.len() as u16;
    if let (IpAddr::V4(from), IpAddr::V4(to)) = (remote.ip(), local.ip()) {
        let ip = Ipv4Header::new(len, header.hops, IpNumber::ICMP, from.octets(), to.octets());
        let mut ip = ip.expect("a datagram fits in a packet");
        ip.dscp = (header.class >> 2).try_into().expect("it has six bits");
        ip.ecn = (header.class & 3).try_into().expect("it has two bits");
        ip.header_checksum = ip.calc_header_checksum();
        return [&ip.to_bytes(), message].concat();
    }
    let ip = Ipv6Header {
        traffic_class: header.class,
        payload_length: len,
        next_header: IpNumber::IPV6_ICMP,
        hop_limit: header.hops,
        source: wide(remote.ip()),
        destination: wide(local.ip()),
        ..Ipv6Header::default()
    };
    [&ip.to_bytes(), message].concat()
}

fn wide(ip: IpAddr) -> [u8; 16] {
    match ip {
        IpAddr::V4(ip) => ip.to_ipv6_mapped().octets(),
        IpAddr::V6(ip) => ip.octets(),
    }
}

fn ip(Flow { local, remote }: Flow) -> etherparse::PacketBuilderStep<etherparse::IpHeaders> {
    match (remote.ip(), local.ip()) {
        (IpAddr::V4(from), IpAddr::V4(to)) => PacketBuilder::ipv4(from.octets(), to.octets(), HOPS),
        (from, to) => PacketBuilder::ipv6(wide(from), wide(to), HOPS),
    }
}

fn tcp(flow: Flow, segment: &Segment) -> Vec<u8> {
    let is_opening = segment.control == Control::Syn;
    let window = segment.window.div_ceil(if is_opening { 1 } else { 1 << WINDOW_SHIFT });
    let window = window.try_into().unwrap_or(u16::MAX);
    let builder =
        ip(flow).tcp(flow.remote.port(), flow.local.port(), segment.sequence as u32, window);
    let mut builder = match segment.control {
        Control::Syn => {
            let scale = etherparse::TcpOptionElement::WindowScale(WINDOW_SHIFT);
            builder.syn().options(&[scale]).expect("one option fits")
        }
        Control::Fin => builder.fin(),
        Control::Reset => builder.rst(),
        Control::None | Control::Probe => builder,
    };
    if let Some(ack) = segment.ack {
        builder = builder.ack(ack as u32);
    }
    let mut bytes = Vec::new();
    builder.write(&mut bytes, &segment.bytes).expect("it was cut to fit");
    bytes
}
